//! GeoParquet's footer key, which describes each column of shapes.

use std::collections::{BTreeMap, BTreeSet};

use super::input::{Input, KeptColumn};
use crate::base::json::Json;
use crate::schema::{EdgeAlgorithm, Field, LogicalType};

pub(super) const KEY: &str = "geo";
const DEFAULT_CRS: &str = "OGC:CRS84";

pub(super) fn is_annotated(field: &Field) -> bool {
    matches!(
        field.logical_type(),
        Some(LogicalType::Geometry { .. } | LogicalType::Geography { .. })
    )
}

/// What a leaf's coordinates mean, by its annotation or else by its entry under the key.
pub(super) fn reference_system(input: &Input<'_>, field: &Field, column: Option<&Json>) -> String {
    match (field.logical_type(), column) {
        (Some(LogicalType::Geometry { crs }), _) => {
            let crs = name_of_annotated_crs(input, crs.as_deref());
            format!("holds planar shapes in {crs}")
        }
        (Some(LogicalType::Geography { crs, algorithm }), _) => {
            let crs = name_of_annotated_crs(input, crs.as_deref());
            match algorithm {
                None | Some(EdgeAlgorithm(0)) => format!("holds spherical shapes in {crs}"),
                Some(EdgeAlgorithm(id)) => format!("holds shapes with edges of kind {id} in {crs}"),
            }
        }
        (_, Some(column)) => {
            let edges = column["edges"].text().unwrap_or("planar");
            let crs = column.get("crs").map_or(DEFAULT_CRS.to_owned(), name_of_crs);
            match column.get("epoch") {
                Some(epoch) => format!("holds {edges} shapes in {crs} at {epoch}"),
                None => format!("holds {edges} shapes in {crs}"),
            }
        }
        _ => "holds no shapes".to_owned(),
    }
}

/// An annotation gives the footer key of a PROJJSON definition, the definition itself, or a name.
fn name_of_annotated_crs(input: &Input<'_>, crs: Option<&str>) -> String {
    let text = crs.unwrap_or(DEFAULT_CRS);
    if text == "srid:0" {
        return name_of_crs(&Json::Null);
    }
    if let Some(key) = text.strip_prefix("projjson:")
        && let Some(definition) = input.json(key)
    {
        return name_of_crs(&definition);
    }
    match Json::parse(text.as_bytes()) {
        Some(definition) => name_of_crs(&definition),
        None => text.to_owned(),
    }
}

/// Versions of PROJ spell one system differently, so its id stands for it if it has one.
fn name_of_crs(crs: &Json) -> String {
    let unquoted = |value: &Json| match value {
        Json::Text(text) => text.clone(),
        other => other.to_string(),
    };
    match crs.get("id") {
        Some(id) => format!("{}:{}", unquoted(&id["authority"]), unquoted(&id["code"])),
        None if *crs == Json::Null => "an unknown reference system".to_owned(),
        None => unquoted(crs),
    }
}

/// The key for only the columns that are `kept` as they were, if any of them holds shapes. Unless
/// it `has_all_rows`, what it says of them all is no longer exact.
pub(super) fn reshape(
    mut key: Json,
    kept: &BTreeMap<String, KeptColumn>,
    has_all_rows: bool,
    notes: &mut Vec<String>,
) -> Option<Json> {
    let new_name = |old: &str| {
        kept.get(old).filter(|column| column.changed_to.is_none()).map(|column| &column.name)
    };
    let mut columns = BTreeMap::new();
    for (old, mut column) in std::mem::take(key.get_mut("columns")?.members_mut()?) {
        let Some(name) = new_name(&old) else { continue };
        let covering = column["covering"]["bbox"]["xmin"].items().first().and_then(Json::text);
        let keeps_covering =
            covering.is_some_and(|old| new_name(old).is_some_and(|new| new == old));
        let members = column.members_mut()?;
        for (member, is_kept) in [("covering", keeps_covering), ("bbox", has_all_rows)] {
            if !is_kept && members.remove(member).is_some() {
                notes.push(format!("the {member} of column {name} is dropped from the key {KEY}"));
            }
        }
        if !has_all_rows {
            // An empty list stands for any type.
            members.insert("geometry_types".to_owned(), Json::Array(Vec::new()));
        }
        columns.insert(name.clone(), column);
    }
    let primary = key["primary_column"].text().and_then(new_name);
    let primary = primary.or(columns.keys().next())?.clone();
    key.set("primary_column", Json::Text(primary));
    key.set("columns", Json::Object(columns));
    Some(key)
}

/// The key for the rows of all `inputs`, whose reference systems agree. `None` unless each has it.
pub(super) fn join(inputs: &[Input<'_>], notes: &mut Vec<String>) -> Option<Json> {
    // A file without rows has no box to give.
    let has_rows = |input: &&Input<'_>| input.metadata().num_rows() > 0;
    let mut keys = inputs.iter().filter(has_rows).map(|input| input.json(KEY));
    let mut joined = match keys.next() {
        Some(first) => first?,
        None => inputs[0].json(KEY)?,
    };
    for key in keys {
        let mut key = key?;
        let columns = joined.get_mut("columns")?.members_mut()?;
        // Under a target, each file may lack some of the columns.
        for (name, other) in key.get_mut("columns")?.members_mut()? {
            let Some(column) = columns.get_mut(name) else {
                columns.insert(name.clone(), other.clone());
                continue;
            };
            for member in join_column(column, other)? {
                notes.push(format!("the {member} of column {name} is dropped from the key {KEY}"));
            }
        }
    }
    Some(joined)
}

/// Widens a column's entry to cover `other`, and returns the members that had to be dropped.
/// `None` if the entry is not an object.
fn join_column(column: &mut Json, other: &Json) -> Option<Vec<&'static str>> {
    let types = union_of_types(&column["geometry_types"], &other["geometry_types"]);
    let members = column.members_mut()?;
    members.insert("geometry_types".to_owned(), types);

    let mut dropped = Vec::new();
    if let Some(bbox) = members.get_mut("bbox") {
        match union_of_boxes(bbox, &other["bbox"]) {
            Some(union) => *bbox = union,
            None => dropped.push("bbox"),
        }
    }
    // These are claims about every row, so they hold only if both inputs make them.
    for claim in ["covering", "orientation"] {
        if members.get(claim).is_some_and(|value| *value != other[claim]) {
            dropped.push(claim);
        }
    }
    for &member in &dropped {
        members.remove(member);
    }
    Some(dropped)
}

/// `None` unless they are equal, or both have [`coordinates`] in the same dimensions.
fn union_of_boxes(one: &Json, other: &Json) -> Option<Json> {
    if one == other {
        return Some(one.clone());
    }
    let held = coordinates(one)?;
    let new = coordinates(other)?;
    if held.len() != new.len() {
        return None;
    }
    let dimensions = held.len() / 2;
    let mut union = one.items().to_vec();
    for (at, coordinate) in union.iter_mut().enumerate() {
        let is_further = if at < dimensions { new[at] < held[at] } else { new[at] > held[at] };
        if is_further {
            // The JSON is copied, not the float, so that the digits stay as they were written.
            *coordinate = other.items()[at].clone();
        }
    }
    Some(Json::Array(union))
}

/// A box's least coordinates, then its greatest. `None` for what is not a box, and for one that
/// wraps the antimeridian, whose western edge is not its least longitude.
fn coordinates(bbox: &Json) -> Option<Vec<f64>> {
    let numbers: Vec<f64> = bbox.items().iter().map(Json::number).collect::<Option<_>>()?;
    if !matches!(numbers.len(), 4 | 6 | 8) {
        return None;
    }
    let west = numbers[0];
    let east = numbers[numbers.len() / 2];
    (west <= east).then_some(numbers)
}

/// An empty list stands for any type.
fn union_of_types(one: &Json, other: &Json) -> Json {
    if one.items().is_empty() || other.items().is_empty() {
        return Json::Array(Vec::new());
    }
    let both = one.items().iter().chain(other.items());
    let names: BTreeSet<&str> = both.filter_map(Json::text).collect();
    Json::Array(names.into_iter().map(|name| Json::Text(name.to_owned())).collect())
}
