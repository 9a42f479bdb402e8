//! The footer key from which pandas rebuilds a frame's types and index.

use std::collections::{BTreeMap, BTreeSet};

use super::range_index::{IndexColumn, RangeIndex, UNNAMED};
use super::{Convention, Output, Report, is_same_in_all};
use crate::merge::input::Input;
use marquetry::error::Result;
use marquetry::schema::{DataType, TimeUnit};
use marquetry_footer::Json;

pub(super) const KEY: &str = "pandas";

pub(super) struct Pandas;

impl Convention for Pandas {
    fn keys(&self) -> &'static [&'static str] {
        &[KEY]
    }

    fn follow_scan(&self, input: &mut Input<'_>, _: &mut Report) {
        if let Some(mut key) = input.json(KEY).filter(|_| !input.keeps_columns) {
            project(&mut key, input);
            input.set(KEY, Some(key));
        }
    }

    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        let keys = Vec::from_iter(inputs.iter().filter_map(|input| input.json(KEY)));
        let range = joined_range(inputs);
        if range.as_ref().is_some_and(|range| !is_default(range)) {
            let reason = "the pandas index is a range of them all: call the job's in_parts";
            output.objection_to_parts = Some(reason.to_owned());
        }
        if matches!(inputs, [only] if only.keeps_row_numbers) && is_same_in_all(inputs, KEY) {
            return Ok(());
        }
        if let Some(mut joined) = join_columns(&keys, report) {
            let index = match range {
                Some(range) => vec![range],
                None => stored_index(inputs, report),
            };
            joined.set("index_columns", Json::Array(index));
            output.set_json(KEY, &joined);
        }
        Ok(())
    }

    fn follow_variant(
        &self,
        field: &marquetry::schema::Field,
        output: &mut Output,
        _: &mut Report,
    ) {
        output.edit_json(KEY, |key| {
            let columns = key.get_mut("columns").map_or(&mut [][..], Json::items_mut);
            for column in columns
                .iter_mut()
                .filter(|column| column["field_name"].text() == Some(field.name()))
            {
                retype(column, field.data_type());
            }
        });
    }
}

fn range_of(input: &Input<'_>) -> Option<RangeIndex> {
    RangeIndex::of(&input.json(KEY)?, input.metadata().num_rows())
}

/// For each input, the column that its index has to become. There is none if the output can have a
/// range, or if every range only numbers the rows from 0.
pub(crate) fn index_columns(inputs: &[Input<'_>]) -> Vec<Option<IndexColumn>> {
    let ranges = Vec::from_iter(inputs.iter().map(range_of));
    let meaningful = ranges.iter().flatten().find(|&range| *range != RangeIndex::DEFAULT);
    let Some(model) = meaningful.filter(|_| joined_range(inputs).is_none()) else {
        return vec![None; inputs.len()];
    };
    let has_stored_index =
        |input: &Input<'_>| input.json(KEY).is_some_and(|key| !stored_levels(&key).is_empty());
    let is_taken = |name| inputs.iter().any(|input| input.stores(name) && !has_stored_index(input));
    let name = model.name.text().filter(|name| !is_taken(name)).unwrap_or(UNNAMED);
    let column = |(input, range): (&Input<'_>, &Option<RangeIndex>)| {
        let index = range.clone().or((!has_stored_index(input)).then_some(RangeIndex::DEFAULT))?;
        let mut fields = input.fields.iter();
        let has_room = !input.stores(name)
            && fields.all(|field| field.name() != name || *field.data_type() == DataType::Int64);
        (index.name == model.name && has_room).then(|| IndexColumn { index, name: name.to_owned() })
    };
    inputs.iter().zip(&ranges).map(column).collect()
}

/// One range for the output, if each input's starts where the one before stops.
fn joined_range(inputs: &[Input<'_>]) -> Option<Json> {
    let first = range_of(&inputs[0])?;
    let mut next = i128::from(first.start);
    for input in inputs {
        let range = range_of(input).filter(|_| input.keeps_row_numbers)?;
        if (&range.name, range.step, range.start.into()) != (&first.name, first.step, next) {
            return None;
        }
        next = range.label(input.metadata().num_rows());
    }
    let mut joined = inputs[0].json(KEY)?["index_columns"].items()[0].clone();
    joined.set("stop", Json::Number(next.to_string()));
    Some(joined)
}

/// The names of the columns that make up the index.
fn stored_levels(key: &Json) -> Vec<Json> {
    key["index_columns"].items().iter().filter(|level| level.text().is_some()).cloned().collect()
}

/// The index of the inputs that have one in columns. Any other index but the default one is lost.
fn stored_index(inputs: &[Input<'_>], report: &mut Report) -> Vec<Json> {
    let mut joined = Vec::new();
    for input in inputs {
        let levels = stored_levels(&input.json(KEY).unwrap_or_default());
        if range_of(input).is_some_and(|range| range != RangeIndex::DEFAULT) {
            report.lose(
                KEY,
                Some(&input.name),
                "its index is a range that would count other rows, and cannot become a column here",
            );
        } else if joined.is_empty() {
            joined = levels;
        } else if !levels.is_empty() && levels != joined {
            report.lose(KEY, Some(&input.name), "the inputs have different indexes");
        }
    }
    joined
}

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

/// Keeps only the columns that the scan yields, under their new names and types.
fn project(key: &mut Json, input: &Input<'_>) {
    let kept = input.kept_columns();
    let mut has_new_name = false;
    let mut columns = Vec::new();
    for column in key["columns"].items() {
        // Old writers gave only the name.
        let old = column["field_name"].text().or(column["name"].text());
        let Some(kept) = old.and_then(|old| kept.get(old)) else { continue };
        let new = &kept.name;
        let mut column = column.clone();
        if let Some(data_type) = &kept.changed_to {
            retype(&mut column, data_type);
        }
        if old != Some(new) {
            column.set("name", Json::Text(new.clone()));
            column.set("field_name", Json::Text(new.clone()));
            has_new_name = true;
        }
        columns.push(column);
    }
    let mut index = Vec::new();
    for level in key["index_columns"].items() {
        match level.text() {
            Some(old) => index.extend(kept.get(old).map(|column| Json::Text(column.name.clone()))),
            None => index.push(level.clone()),
        }
    }
    if let Some(IndexColumn { index: range, name }) = &input.index_column {
        let int64 = Json::Text("int64".to_owned());
        index = vec![Json::Text(name.clone())];
        columns.push(Json::object([
            ("name", range.name.clone()),
            ("field_name", Json::Text(name.clone())),
            ("pandas_type", int64.clone()),
            ("numpy_type", int64),
            ("metadata", Json::Null),
        ]));
    }
    key.set("columns", Json::Array(columns));
    key.set("index_columns", Json::Array(index));
    // pandas would parse the new name as it does the old ones, such as numbers or tuples.
    let has_text_names = matches!(key["column_indexes"].items(), [only] if only["pandas_type"].text() == Some("unicode"));
    if has_new_name && !has_text_names {
        key.set("column_indexes", Json::Array(Vec::new()));
    }
}

/// Makes a column's entry fit the type that it has been promoted to.
fn retype(column: &mut Json, data_type: &DataType) {
    let name = data_type.to_string();
    let is_number = ["int", "uint", "float"].iter().any(|kind| name.starts_with(kind));
    // pandas writes the types of numbers that can be null with capitals, as UInt8.
    let can_be_null = dtype(column).starts_with(char::is_uppercase);
    let (pandas_type, numpy_type) = match data_type {
        DataType::Timestamp { unit, .. }
            if let Some(old) = dtype(column).strip_prefix("datetime64[") =>
        {
            let unit = match unit {
                TimeUnit::Millis => "ms",
                TimeUnit::Micros => "us",
                _ => "ns",
            };
            // The zone follows the unit, and stays.
            let name = format!("datetime64[{unit}{}", old.trim_start_matches(char::is_alphabetic));
            return column.set("numpy_type", Json::Text(name));
        }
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

/// One key with the columns of all `keys`.
fn join_columns(keys: &[Json], report: &mut Report) -> Option<Json> {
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
                join_column(column, other, report);
            }
        }
    }
    if others.iter().any(|key| attributes(key) != attributes(first)) {
        joined.set("attributes", Json::Object(BTreeMap::new()));
        report.note(format!("the attributes in the key {KEY} are dropped, since they differ"));
    }
    Some(joined)
}

/// The frame's `attrs`. An empty object is the same as none.
fn attributes(key: &Json) -> Option<&Json> {
    match key.get("attributes")? {
        Json::Object(members) if members.is_empty() => None,
        attributes => Some(attributes),
    }
}

/// Keeps whichever of two entries for one column can hold the values of both.
fn join_column(column: &mut Json, other: &Json, report: &mut Report) {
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
        report.note(format!(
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

/// Whether a level of an index only numbers the rows from 0, as pandas does without one.
fn is_default(level: &Json) -> bool {
    level["start"].number() == Some(0)
        && level["step"].number() == Some(1)
        && level["name"] == Json::Null
}
