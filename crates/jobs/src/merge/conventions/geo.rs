//! What the coordinates of geometries mean: their annotation, and GeoParquet's footer key.

use std::collections::{BTreeMap, BTreeSet};

use super::{Convention, Output, Report, Statement, is_same_in_all, replace_fields};
use crate::merge::input::{Input, InputField};
use marquetry::error::Result;
use marquetry::schema::{ColumnDescriptor, DataType, EdgeAlgorithm, Field, LogicalType, Schema};
use marquetry_footer::Json;

pub(super) const KEY: &str = "geo";
const DEFAULT_CRS: &str = "OGC:CRS84";

pub(super) struct GeoParquet;

impl Convention for GeoParquet {
    fn keys(&self) -> &'static [&'static str] {
        &[KEY]
    }

    fn describe(&self, input: &Input<'_>, fields: &[InputField<'_>]) -> Vec<Statement> {
        let key = input.json(KEY).unwrap_or_default();
        let mut statements = Vec::new();
        for (position, InputField { field, stored, way, .. }) in fields.iter().enumerate() {
            let entry = key["columns"].get(field.name()).filter(|_| way.len() == 1);
            let may_be_native = way.len() == 1 && field.data_type().is_nested();
            if may_be_native || *stored.data_type() == DataType::Binary {
                // A target's annotation does not change what the file's geometries mean.
                let words = reference_system(input, stored, entry);
                statements.push(Statement { field: position, aspect: "geometry", words });
            }
        }
        statements
    }

    fn follow_scan(&self, input: &mut Input<'_>, report: &mut Report) {
        if input.value(KEY).is_none() || input.keeps_columns && input.keeps_rows {
            return;
        }
        match input.json(KEY) {
            Some(key) => input.set(KEY, project(key, input, report)),
            None => report.lose(KEY, Some(&input.name), "it is not a JSON object"),
        }
    }

    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        inputs.iter().for_each(|input| note_coverings(input, output));
        restore_annotations(inputs, output)?;
        carry_definitions(inputs, output)?;
        if is_same_in_all(inputs, KEY) {
            return Ok(());
        }
        for input in
            inputs.iter().filter(|input| input.value(KEY).is_some() && input.json(KEY).is_none())
        {
            report.lose(KEY, Some(&input.name), "it is not a JSON object");
        }
        output.entries.remove(KEY.as_bytes());
        if let Some(key) = join_keys(inputs, report) {
            output.set_json(KEY, &key);
        }
        Ok(())
    }
}

pub(super) fn is_annotated(field: &Field) -> bool {
    matches!(
        field.logical_type(),
        Some(LogicalType::Geometry { .. } | LogicalType::Geography { .. })
    )
}

fn annotated_crs(field: &Field) -> Option<&str> {
    match field.logical_type()? {
        LogicalType::Geometry { crs } | LogicalType::Geography { crs, .. } => crs.as_deref(),
        _ => None,
    }
}

/// What a column's coordinates mean, by its annotation and by its `entry` under the key.
fn reference_system(input: &Input<'_>, field: &Field, entry: Option<&Json>) -> String {
    let said = entry.unwrap_or(&Json::Null);
    let edges = match field.logical_type() {
        Some(LogicalType::Geometry { .. }) => "planar".to_owned(),
        Some(LogicalType::Geography { algorithm: None | Some(EdgeAlgorithm(0)), .. }) => {
            "spherical".to_owned()
        }
        Some(LogicalType::Geography { algorithm: Some(EdgeAlgorithm(id)), .. }) => {
            format!("geodesic (kind {id})")
        }
        _ if entry.is_some() => said["edges"].text().unwrap_or("planar").to_owned(),
        _ => return "holds no shapes".to_owned(),
    };
    let crs = match said.get("crs") {
        _ if is_annotated(field) => name_of_annotated_crs(input, annotated_crs(field)),
        Some(crs) => name_of_crs(crs),
        None => DEFAULT_CRS.to_owned(),
    };
    let mut words = format!("holds {edges} shapes in {crs}");
    if let Some(epoch) = said["epoch"].number::<f64>() {
        words += &format!(" at {epoch}");
    }
    if let Some(encoding) = said["encoding"].text().filter(|encoding| *encoding != "WKB") {
        words += &format!(", each a {encoding}");
    }
    // Off the plane, the direction of a ring says which of its sides is inside.
    if let Some(orientation) = said["orientation"].text().filter(|_| edges != "planar") {
        words += &format!(", with {orientation} rings");
    }
    words
}

/// The leaves of the output that hold an input's shapes, each with those that hold their covering. The
/// output's own key may no longer say so.
fn note_coverings(input: &Input<'_>, output: &mut Output) {
    let key = input.metadata().key_value(KEY).and_then(Json::parse).unwrap_or_default();
    let path_of = |names: &[&str]| {
        let is_read_from = |source: &Option<ColumnDescriptor>| {
            source.as_ref().is_some_and(|leaf| leaf.path().names().eq(names.iter().copied()))
        };
        let leaf = &output.schema.columns()[input.sources.iter().position(is_read_from)?];
        Some(leaf.path().clone())
    };
    let mut derived = Vec::new();
    for (name, column) in key["columns"].members() {
        let is_shape = |source: &Option<ColumnDescriptor>| {
            source.as_ref().is_some_and(|leaf| leaf.path().names().next() == Some(name))
        };
        let Some(shapes) = input.sources.iter().position(is_shape) else { continue };
        for (_, side) in column["covering"]["bbox"].members() {
            let covering = path_of(&Vec::from_iter(side.items().iter().filter_map(Json::text)));
            derived.extend(
                covering.map(|path| (output.schema.columns()[shapes].path().clone(), path)),
            );
        }
    }
    derived.retain(|pair| !output.derived.contains(pair));
    output.derived.extend(derived);
}

/// A union leaves a column plain if its inputs spell one reference system in different ways.
fn restore_annotations(inputs: &[Input<'_>], output: &mut Output) -> Result<()> {
    let mut lost = BTreeMap::new();
    for input in inputs.iter().rev().filter(|_| !output.copies_chunks) {
        for (leaf, stored) in output.schema.columns().iter().zip(&input.sources) {
            let stored =
                stored.as_ref().map(|stored| stored.field()).filter(|stored| is_annotated(stored));
            if let Some(annotation) = stored.and_then(Field::logical_type)
                && leaf.field().logical_type().is_none()
            {
                lost.insert(leaf.index(), annotation.clone());
            }
        }
    }
    if !lost.is_empty() {
        let restore = |field: &Field| {
            let annotation =
                lost.get(&field.leaves().start).filter(|_| !field.data_type().is_nested())?;
            Some(field.clone().with_logical_type(annotation.clone()))
        };
        output.schema = Schema::new(replace_fields(output.schema.fields(), &restore))?;
    }
    Ok(())
}

/// Keeps each footer key that an annotation of the output names, though inputs may spell it differently.
fn carry_definitions(inputs: &[Input<'_>], output: &mut Output) -> Result<()> {
    let mut carried = BTreeMap::new();
    for leaf in output.schema.columns() {
        let crs = annotated_crs(leaf.field());
        let Some(key) = crs.and_then(|crs| crs.strip_prefix("projjson:")) else { continue };
        let defines_it = |input: &&Input<'_>| {
            input.sources[leaf.index()]
                .as_ref()
                .is_some_and(|stored| annotated_crs(stored.field()) == crs)
        };
        let Some(input) = inputs.iter().find(defines_it) else { continue };
        let name = name_of_annotated_crs(input, crs);
        if *carried.entry(key).or_insert_with(|| name.clone()) != name {
            let refusal = error!(
                Misuse,
                "column {} needs the footer key {key} for {name}, and another for another",
                leaf.path()
            );
            return input.locate(Err(refusal));
        }
        output.entries.extend(input.value(key).map(|value| (key.into(), Some(value.to_vec()))));
    }
    Ok(())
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
        None => usual_name(text.to_owned()),
    }
}

/// Versions of PROJ spell one system differently, so its id stands for it if it has one.
fn name_of_crs(crs: &Json) -> String {
    let unquoted = |value: &Json| match value {
        Json::Text(text) => text.clone(),
        other => other.to_string(),
    };
    usual_name(match crs.get("id") {
        Some(id) => format!("{}:{}", unquoted(&id["authority"]), unquoted(&id["code"])),
        None if *crs == Json::Null => "an unknown reference system".to_owned(),
        None => unquoted(crs),
    })
}

/// Coordinates are stored longitude first, whatever the order of the system's axes.
fn usual_name(name: String) -> String {
    if name.eq_ignore_ascii_case("EPSG:4326") { DEFAULT_CRS.to_owned() } else { name }
}

/// The key for only the columns that the scan yields as they are, if any of them holds shapes.
/// Unless the scan keeps all rows, what the key says of them all is no longer exact.
fn project(mut key: Json, input: &Input<'_>, report: &mut Report) -> Option<Json> {
    let kept = input.kept_columns();
    let has_all_rows = input.keeps_rows;
    let new_name = |old: &str| {
        kept.get(old).filter(|column| column.changed_to.is_none()).map(|column| &column.name)
    };
    let mut columns = BTreeMap::new();
    for (old, mut column) in std::mem::take(key.get_mut("columns")?.members_mut()?) {
        let Some(name) = new_name(&old) else {
            if kept.contains_key(&old) {
                report.lose(
                    KEY,
                    Some(&input.name),
                    format_args!("column {old} would no longer hold whole shapes"),
                );
            }
            continue;
        };
        let covering = column["covering"]["bbox"]["xmin"].items().first().and_then(Json::text);
        let keeps_covering =
            covering.is_some_and(|old| new_name(old).is_some_and(|new| new == old));
        let members = column.members_mut()?;
        for (member, is_kept) in [("covering", keeps_covering), ("bbox", has_all_rows)] {
            if !is_kept && members.remove(member).is_some() {
                report.note(format!("the {member} of column {name} is dropped from the key {KEY}"));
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

/// The key for the rows of all `inputs`, whose reference systems agree.
fn join_keys(inputs: &[Input<'_>], report: &mut Report) -> Option<Json> {
    // A file without rows has no box to give.
    let mut keys =
        Vec::from_iter(inputs.iter().map(|input| (input, input.json(KEY).unwrap_or_default())));
    keys.sort_by_key(|(input, _)| input.metadata().num_rows() == 0);
    let mut columns = BTreeMap::new();
    for (name, column) in keys.iter().flat_map(|(_, key)| key["columns"].members()) {
        columns.entry(name.clone()).or_insert_with(|| column.clone());
    }
    for (name, column) in &mut columns {
        // Under a target, each file may lack some of the columns.
        let adds_shapes = |(input, _): &&(&Input<'_>, Json)| {
            input.stores(name) && input.metadata().num_rows() > 0
        };
        for (_, key) in keys.iter().filter(adds_shapes) {
            for member in join_column(column, &key["columns"][name]).unwrap_or_default() {
                report.note(format!("the {member} of column {name} is dropped from the key {KEY}"));
            }
        }
    }
    let mut joined =
        keys.into_iter().map(|(_, key)| key).find(|key| key.get("columns").is_some())?;
    joined.set("columns", Json::Object(columns));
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
    if one == other && one.items().iter().all(|side| side.number::<f64>().is_some()) {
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
