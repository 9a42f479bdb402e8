//! The footer key from which pandas rebuilds a frame's types and index.

use std::collections::{BTreeMap, BTreeSet};

use super::input::{Input, KeptColumn};
use crate::base::json::Json;
use crate::schema::DataType;

pub(super) const KEY: &str = "pandas";

fn entry<'a>(key: &'a Json, field: &str) -> Option<&'a Json> {
    key["columns"].items().iter().find(|column| column["field_name"].text() == Some(field))
}

/// Whether the key says that this top-level column is an ordered categorical.
pub(super) fn is_ordered(key: &Json, field: &str) -> bool {
    entry(key, field).is_some_and(|column| column["metadata"]["ordered"] == Json::Boolean(true))
}

/// Takes back the claim that this top-level column's categories are in order.
pub(super) fn unorder(key: &mut Json, field: &str) {
    let Some(columns) = key.get_mut("columns") else { return };
    for column in columns.items_mut() {
        if column["field_name"].text() == Some(field)
            && let Some(metadata) = column.get_mut("metadata")
            && let Some(ordered) = metadata.get_mut("ordered")
        {
            *ordered = Json::Boolean(false);
        }
    }
}

/// Keeps only the columns that are `kept`, under their new names and types. Without `keeps_numbers`, the rows are no
/// longer those that a range index counts.
pub(super) fn reshape(
    key: &mut Json,
    kept: &BTreeMap<String, KeptColumn>,
    keeps_numbers: bool,
    notes: &mut Vec<String>,
) {
    let mut columns = Vec::new();
    for column in key["columns"].items() {
        // Old writers gave only the name.
        let old = column["field_name"].text().or(column["name"].text());
        let Some(KeptColumn { name: new, changed_to }) = old.and_then(|old| kept.get(old)) else {
            continue;
        };
        let mut column = column.clone();
        if let Some(data_type) = changed_to {
            retype(&mut column, data_type);
        }
        if old != Some(new) {
            column.set("name", Json::Text(new.clone()));
            column.set("field_name", Json::Text(new.clone()));
        }
        columns.push(column);
    }
    let mut index = Vec::new();
    for level in key["index_columns"].items() {
        match level.text() {
            Some(old) => index.extend(kept.get(old).map(|column| Json::Text(column.name.clone()))),
            None if keeps_numbers => index.push(level.clone()),
            None if is_default(level) => {}
            None => notes
                .push(format!("the index in the key {KEY} is dropped, since it counts other rows")),
        }
    }
    key.set("columns", Json::Array(columns));
    key.set("index_columns", Json::Array(index));
}

/// Makes a column's entry fit the type that it has been promoted to.
fn retype(column: &mut Json, data_type: &DataType) {
    let name = data_type.to_string();
    let is_number = ["int", "uint", "float"].iter().any(|kind| name.starts_with(kind));
    // pandas writes the types of numbers that can be null with capitals, as UInt8.
    let can_be_null = dtype(column).starts_with(char::is_uppercase);
    let (pandas_type, numpy_type) = match data_type {
        // Readers take the unit from the file, and the zone stays.
        DataType::Timestamp { .. } if dtype(column).starts_with("datetime64") => return,
        _ if is_number && can_be_null => {
            let (capitals, rest) = name.split_at(if name.starts_with('u') { 2 } else { 1 });
            (name.clone(), capitals.to_uppercase() + rest)
        }
        _ if is_number => (name.clone(), name),
        _ => ("object".to_owned(), "object".to_owned()),
    };
    column.set("pandas_type", Json::Text(pandas_type));
    column.set("numpy_type", Json::Text(numpy_type));
    column.set("metadata", Json::Null);
}

/// The key for the rows of all `inputs`. Without `keeps_row_order`, no row keeps its number.
pub(super) fn join(
    inputs: &[Input<'_>],
    keeps_row_order: bool,
    notes: &mut Vec<String>,
) -> Option<Json> {
    let keys: Vec<Json> = inputs.iter().filter_map(|input| input.json(KEY)).collect();
    let (first, others) = keys.split_first()?;
    let mut joined = first.clone();
    // Under a target, each file may lack some of the columns.
    let mut columns = first.get("columns")?.items().to_vec();
    let mut names = BTreeSet::from_iter(
        first["columns"].items().iter().map(|column| column["field_name"].text()),
    );
    let of_others = others.iter().flat_map(|key| key["columns"].items());
    columns.extend(of_others.filter(|column| names.insert(column["field_name"].text())).cloned());
    joined.set("columns", Json::Array(columns));
    for column in joined.get_mut("columns")?.items_mut() {
        for key in others {
            if let Some(name) = column["field_name"].text()
                && let Some(other) = entry(key, name)
            {
                join_column(column, other, notes);
            }
        }
    }
    if others.iter().any(|key| attributes(key) != attributes(first)) {
        joined.set("attributes", Json::Object(BTreeMap::new()));
        notes.push(format!("the attributes in the key {KEY} are dropped, since they differ"));
    }
    let index = join_indexes(&keys, inputs, keeps_row_order, notes);
    joined.set("index_columns", Json::Array(index));
    Some(joined)
}

/// The frame's `attrs`. An empty object is the same as none.
fn attributes(key: &Json) -> Option<&Json> {
    match key.get("attributes")? {
        Json::Object(members) if members.is_empty() => None,
        attributes => Some(attributes),
    }
}

/// The levels of the index. Each is the name of a stored column, or an object that gives a range.
fn join_indexes(
    keys: &[Json],
    inputs: &[Input<'_>],
    keeps_row_order: bool,
    notes: &mut Vec<String>,
) -> Vec<Json> {
    let indexes: Vec<&[Json]> = keys.iter().map(|key| key["index_columns"].items()).collect();
    let first = indexes[0];
    let is_stored = first.iter().all(|level| level.text().is_some());
    if is_stored && indexes.iter().all(|index| *index == first) {
        return first.to_vec();
    }
    let each_input_has_key = keys.len() == inputs.len();
    if keeps_row_order
        && each_input_has_key
        && let Some(range) = join_ranges(&indexes, inputs)
    {
        return vec![range];
    }
    let mut levels = indexes.iter().copied().flatten();
    if !levels.all(is_default) {
        notes.push(format!("the index in the key {KEY} is dropped, since it differs"));
    }
    Vec::new()
}

/// Keeps whichever of two entries for one column can hold the values of both.
fn join_column(column: &mut Json, other: &Json, notes: &mut Vec<String>) {
    let held = dtype(column).to_owned();
    let new = dtype(other);
    let takes_other = match (held.as_str(), new) {
        ("category", "category") => num_categories(other) > num_categories(column),
        ("category", _) => true,
        // The type that can be null holds the values of both: boolean beside bool, and Int64
        // beside int64. Capitals sort first.
        ("bool", "boolean") => true,
        (held, new) => held.eq_ignore_ascii_case(new) && new < held,
    };
    if takes_other {
        *column = other.clone();
    }
    if let Some(held_zone) = column["metadata"]["timezone"].text()
        && let Some(new_zone) = other["metadata"]["timezone"].text()
        && held_zone != new_zone
        && let Some(metadata) = column.get_mut("metadata")
    {
        metadata.set("timezone", Json::Text("UTC".to_owned()));
    }
    if held != new {
        let name = column["field_name"].text().unwrap_or_default();
        let kept = dtype(column);
        notes.push(format!(
            "pandas knew column {name} as {held} and as {new}, and will read {kept}"
        ));
    }
}

fn dtype(column: &Json) -> &str {
    match column["pandas_type"].text() {
        // A categorical's `numpy_type` is that of its codes.
        Some("categorical") => "category",
        _ => column["numpy_type"].text().unwrap_or_default(),
    }
}

fn num_categories(column: &Json) -> Option<u64> {
    column["metadata"]["num_categories"].number()
}

/// One range index, if each of these starts where the one before stops.
fn join_ranges(indexes: &[&[Json]], inputs: &[Input<'_>]) -> Option<Json> {
    let mut joined = indexes[0].first()?.clone();
    let step: i64 = joined["step"].number()?;
    let mut next: i64 = joined["start"].number()?;
    for (index, input) in indexes.iter().zip(inputs) {
        let [range] = index else { return None };
        let is_alike = range["step"] == joined["step"] && range["name"] == joined["name"];
        if !is_alike || range["start"].number() != Some(next) {
            return None;
        }
        let rows = input.metadata().num_rows() as i64;
        let span = step.checked_mul(rows)?;
        next = next.checked_add(span)?;
    }
    joined.set("stop", Json::Number(next.to_string()));
    Some(joined)
}

/// Whether a level of an index only numbers the rows from 0, as pandas does without one.
fn is_default(level: &Json) -> bool {
    level["start"].number() == Some(0)
        && level["step"].number() == Some(1)
        && level["name"] == Json::Null
}
