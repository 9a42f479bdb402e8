//! The footer key `ARROW:schema`, which has the units of durations, time zones and extension types.

use std::collections::HashMap;

use super::{Convention, Output, Report, Statement, geo, is_same_in_all};
use crate::base::json::Json;
use crate::error::Result;
use crate::format::metadata::arrow_schema::{ArrowSchema, Hint, KEY, kind, positions};
use crate::jobs::merge::input::{Input, InputField, Place, hints_by_place, place_of};
use crate::schema::{DataType, Field, LogicalType};

pub(super) struct ArrowTypes;

impl Convention for ArrowTypes {
    fn keys(&self) -> &'static [&'static str] {
        &[KEY]
    }

    fn describe(&self, input: &Input<'_>, fields: &[InputField<'_>]) -> Vec<Statement> {
        let hints = hints_by_place(input, &input.fields);
        let geo_key = input.json(geo::KEY).unwrap_or_default();
        let mut statements = Vec::new();
        for (position, InputField { field, stored, way, .. }) in fields.iter().enumerate() {
            let mut state =
                |aspect, words| statements.push(Statement { field: position, aspect, words });
            let hint = hints.get(&place_of(field));
            // GeoArrow's extension types only repeat what is compared for geometries.
            let is_geometry =
                geo::is_annotated(stored) || geo_key["columns"].get(way[0].name()).is_some();
            state("extension", extension(field, hint.filter(|_| !is_geometry)));
            if !field.data_type().is_nested() {
                state("type", format!("is {}", refined_type(field.data_type(), hint)));
            }
        }
        statements
    }

    /// Leaves a hint for each column that the file stores, and none for those that a target fills in.
    fn follow_scan(&self, input: &mut Input<'_>, report: &mut Report) {
        if input.keeps_columns || input.hints.is_none() {
            return;
        }
        let stored = input.file.schema().fields();
        let by_place = hints_by_place(input, stored);
        let is_stored = |field: &&Field| input.first_source(field).is_some();
        let hint = |field| hint_for(input, field, stored, &by_place, report);
        let fields = Vec::from_iter(input.fields.iter().filter(is_stored).map(hint));
        input.hints = input.hints.take().map(|hints| ArrowSchema { fields, ..hints });
    }

    /// Loosens the types until they fit every input. An input with no hints has the plain types.
    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        let Some(first) = inputs.iter().find_map(|input| input.hints.as_ref()) else {
            return Ok(());
        };
        let mut joined = first.clone();
        let fields = output.schema.fields();
        if !is_same_in_all(inputs, KEY) {
            joined.fields = fields.iter().map(untyped).collect();
            for input in inputs {
                loosen_for(input, &mut joined.fields, report);
            }
        }
        joined.visit(fields, &mut fit);
        output.arrow_schema = Some(joined);
        Ok(())
    }

    #[cfg(feature = "variant")]
    fn follow_variant(&self, field: &Field, output: &mut Output, _: &mut Report) {
        if let Some(hints) = &mut output.arrow_schema
            && let [Some(position)] = positions(std::slice::from_ref(field), &hints.fields)[..]
        {
            hints.fields[position] = untyped(field);
            hints.visit(output.schema.fields(), &mut fit);
        }
    }
}

/// A hint of the shape of `field`, whose leaves say nothing yet.
fn untyped(field: &Field) -> Hint {
    let mut hint = Hint::untyped(field.name());
    hint.nullable = field.is_nullable();
    hint.children = field.data_type().children().iter().map(untyped).collect();
    hint
}

/// Loosens the hint of each column of the output until it fits `input` too.
fn loosen_for(input: &Input<'_>, held: &mut [Hint], report: &mut Report) {
    let hints = input.hints.as_ref().map_or(&[][..], |hints| &hints.fields);
    for ((field, held), position) in
        input.fields.iter().zip(held).zip(positions(&input.fields, hints))
    {
        if input.first_source(field).is_none() {
            continue;
        }
        let new = position.map_or_else(|| plain(input, field), |position| hints[position].clone());
        let name = field.name();
        let mut lost = Vec::new();
        if loosen(held, &new, &mut lost).is_none() {
            report.lose(
                KEY,
                Some(&input.name),
                format_args!("the inputs nest column {name} in different ways"),
            );
        }
        for what in lost {
            report.note(format!("column {name} loses its {what}, since the inputs differ in that"));
        }
    }
}

/// What Arrow makes of `field` without a hint.
fn plain(input: &Input<'_>, field: &Field) -> Hint {
    if input.first_source(field).is_none() {
        return untyped(field);
    }
    let mut hint = Hint::plain(field.name(), field.data_type());
    hint.nullable = field.is_nullable();
    hint.children = field.data_type().children().iter().map(|child| plain(input, child)).collect();
    hint
}

fn hint_for(
    input: &Input<'_>,
    field: &Field,
    siblings: &[Field],
    by_place: &HashMap<Place, Hint>,
    report: &mut Report,
) -> Hint {
    let stored = input.source_among(field, siblings);
    let said =
        stored.and_then(|stored| Some((stored.data_type(), by_place.get(&place_of(stored))?)));
    let mut hint = match (field.data_type(), said) {
        (DataType::Struct(_), Some((DataType::Struct(_), hint)))
        | (DataType::List(_), Some((DataType::List(_), hint)))
        | (DataType::Map(_), Some((DataType::Map(_), hint))) => hint.clone(),
        (wanted, Some((found, hint))) if wanted == found => hint.clone(),
        (wanted @ DataType::Timestamp { utc: true, .. }, Some((_, hint)))
            if !hint.time_zone.is_empty() =>
        {
            Hint::plain(field.name(), wanted).in_zone_of(hint)
        }
        (wanted, Some((found, hint))) if refined_type(found, Some(hint)) != found.to_string() => {
            let cause = format_args!(
                "field {:?} is {}, and would become {wanted}",
                field.name(),
                refined_type(found, Some(hint))
            );
            report.lose(KEY, Some(&input.name), cause);
            Hint::untyped(field.name())
        }
        (wanted, _) if wanted.is_nested() => Hint::plain(field.name(), wanted),
        // Another input may know more of it.
        _ => Hint::untyped(field.name()),
    };
    hint.nullable = field.is_nullable();
    // Readers take the id from the file's own schema.
    hint.entries.retain(|entry| entry.0 != b"PARQUET:field_id");

    // Readers refuse an extension type on any other storage than its own.
    if let Some((_, said)) = said
        && let Some(name) = said.entry("ARROW:extension:name")
        && !stored.is_some_and(|stored| input.is_unchanged(field, stored))
    {
        hint.entries.retain(|entry| !entry.0.starts_with(b"ARROW:extension:"));
        if !is_implied(field) {
            let name = String::from_utf8_lossy(name);
            let cause = format_args!(
                "field {:?} has the extension type {name}, and would change",
                field.name()
            );
            report.lose(KEY, Some(&input.name), cause);
        }
    }
    let stored_children = stored.map_or(&[][..], |stored| stored.data_type().children());
    for child in field.data_type().children() {
        hint.children.push(hint_for(input, child, stored_children, by_place, report));
    }
    hint.named(field.name())
}

/// Arrow stores some types as bare numbers or bytes.
fn refined_type(stored: &DataType, hint: Option<&Hint>) -> String {
    let Some(hint) = hint else { return stored.to_string() };
    let units = ["seconds", "millis", "micros", "nanos"];
    let unit = hint
        .parameters
        .first()
        .and_then(|&unit| units.get(usize::try_from(unit).ok()?))
        .unwrap_or(&"");
    match (stored, hint.kind, &hint.parameters[..]) {
        (DataType::Int64, kind::DURATION, _) => format!("duration({unit})"),
        (DataType::Int64, kind::TIMESTAMP, _) if hint.time_zone.is_empty() => {
            format!("timestamp({unit})")
        }
        (DataType::Int64, kind::TIMESTAMP, _) => format!("timestamp({unit}, utc)"),
        (DataType::Int64, kind::DATE, _) => "date(millis)".to_owned(),
        (DataType::Int32, kind::TIME, _) => format!("time({unit})"),
        (DataType::FixedBinary(_), kind::INT, [bits, 0]) => format!("uint{bits}"),
        (DataType::FixedBinary(_), kind::INT, [bits, _]) => format!("int{bits}"),
        _ => stored.to_string(),
    }
}

/// Whether an extension type would only repeat the annotation, so that a file may leave it out.
fn is_implied(field: &Field) -> bool {
    matches!(
        field.logical_type(),
        Some(LogicalType::Uuid | LogicalType::Json | LogicalType::Variant { .. })
    )
}

fn extension(field: &Field, hint: Option<&Hint>) -> String {
    let entry = |key| hint.filter(|_| !is_implied(field))?.entry(key);
    let Some(name) = entry("ARROW:extension:name") else {
        return "has no Arrow extension type".to_owned();
    };
    let details = entry("ARROW:extension:metadata").unwrap_or_default();
    let details = Json::parse(details)
        .map_or_else(|| String::from_utf8_lossy(details).into_owned(), |json| json.to_string());
    format!("has the Arrow extension type {}({details})", String::from_utf8_lossy(name))
}

fn loosen(held: &mut Hint, new: &Hint, lost: &mut Vec<&'static str>) -> Option<()> {
    let nullable = held.nullable || new.nullable;
    if held.kind == kind::NONE {
        *held = new.clone();
    }
    held.nullable = nullable;
    if new.kind == kind::NONE {
        return Some(());
    }
    if (held.kind, &held.parameters) != (new.kind, &new.parameters) {
        loosen_type(held, new, lost);
    }
    if held.time_zone != new.time_zone {
        // Only INT96 can have a zone in one file and none in another.
        held.time_zone = if held.time_zone.is_empty() { Vec::new() } else { b"UTC".to_vec() };
        lost.push("time zone");
    }
    match (&mut held.keys, new.keys) {
        (Some(held), Some(new)) => {
            held.bits = held.bits.max(new.bits);
            held.ordered &= new.ordered;
        }
        (None, None) => {}
        _ => {
            held.keys = None;
            lost.push("dictionary type");
        }
    }
    let is_shared = |entry: &_| new.entries.contains(entry);
    if !held.entries.iter().all(is_shared) || held.entries.len() != new.entries.len() {
        // Extension types have been compared already, however they are spelled.
        held.entries.retain(|entry| is_shared(entry) || entry.0.starts_with(b"ARROW:extension:"));
        lost.push("Arrow metadata");
    }
    let mut children = held.children.iter_mut().zip(&new.children);
    children.try_for_each(|(held, new)| loosen(held, new, lost))?;
    (held.children.len() == new.children.len()).then_some(())
}

fn loosen_type(held: &mut Hint, new: &Hint, lost: &mut Vec<&'static str>) {
    match (held.kind, new.kind) {
        (kind::FIXED_SIZE_LIST, _) => {
            held.kind = kind::LIST;
            held.parameters.clear();
            lost.push("fixed size");
        }
        // Its keys are sorted only if they are in both.
        (kind::MAP, kind::MAP) => held.parameters = vec![0],
        // The finer unit, or the wider number, holds the values of both.
        _ if held.kind == new.kind => {
            held.parameters = held.parameters.clone().max(new.parameters.clone())
        }
        // Strings and lists fit any of their layouts.
        _ => {}
    }
}

/// Makes `hint` fit a field of the output that is not quite what its inputs stored.
fn fit(field: &Field, hint: &mut Hint) {
    if hint.kind == kind::NONE {
        let children = std::mem::take(&mut hint.children);
        *hint = Hint::plain(field.name(), field.data_type());
        hint.nullable = field.is_nullable();
        hint.children = children;
    }
    if *field.data_type() == DataType::Binary {
        let as_binary = match hint.kind {
            kind::UTF8 => kind::BINARY,
            kind::LARGE_UTF8 => kind::LARGE_BINARY,
            kind::UTF8_VIEW => kind::BINARY_VIEW,
            _ => return,
        };
        // It was text that has been read as bytes, and what else was said of it was said of text.
        hint.kind = as_binary;
        hint.entries.retain(|entry| entry.0 == b"PARQUET:field_id");
    }
}
