//! The footer key `ARROW:schema`, which has the units of durations, time zones and extension types.

use std::collections::HashMap;

use super::{Convention, Output, Report, Statement, geo, is_same_in_all};
use crate::merge::hints::{blank_hint, plain_hint, positions, time_zone, visit_hints};
use crate::merge::input::{Input, InputField, Place, hints_by_place, place_of};
use marquetry::error::Result;
use marquetry::schema::{DataType, Field, LogicalType};
use marquetry_footer::Json;
use marquetry_footer::arrow::ipc::{TimeUnit, Type};
use marquetry_footer::arrow::{ArrowSchema, Hint, KEY};

/// Why a schema that [is incomplete](ArrowSchema::is_incomplete) can only be copied as it is.
pub(crate) const BINARY_METADATA: &str =
    "a field's metadata is not UTF-8, and the schema would have to change";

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
                if input.hints.as_ref().is_some_and(ArrowSchema::is_incomplete) {
                    report.lose(KEY, Some(&input.name), BINARY_METADATA);
                }
            }
        }
        visit_hints(&mut joined.fields, fields, &mut fit);
        output.arrow_schema = Some(joined);
        Ok(())
    }

    fn follow_variant(&self, field: &Field, output: &mut Output, _: &mut Report) {
        if let Some(hints) = &mut output.arrow_schema
            && let [Some(position)] = positions(std::slice::from_ref(field), &hints.fields)[..]
        {
            hints.fields[position] = untyped(field);
            visit_hints(&mut hints.fields, output.schema.fields(), &mut fit);
        }
    }
}

/// The type of the output's top-level leaf `field`, if only its Arrow schema tells that.
pub(crate) fn own_type(field: &Field, output: &Output) -> Option<String> {
    let hint =
        output.arrow_schema.as_ref()?.fields.iter().find(|hint| hint.name == field.name())?;
    let extension = hint.entry("ARROW:extension:name").filter(|_| !is_implied(field));
    let refined = refined_type(field.data_type(), Some(hint));
    extension.map(str::to_owned).or((refined != field.data_type().to_string()).then_some(refined))
}

/// A hint of the shape of `field`, whose leaves say nothing yet.
fn untyped(field: &Field) -> Hint {
    let children = field.data_type().children().iter().map(untyped).collect();
    Hint { children, ..blank_hint(field) }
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
    let children = field.data_type().children().iter().map(|child| plain(input, child)).collect();
    Hint { children, ..plain_hint(field) }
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
        (DataType::Timestamp { utc: true, .. }, Some((_, hint)))
            if let Some(Type::Timestamp(stored)) = &hint.data_type
                && stored.timezone.is_some() =>
        {
            let mut hint = plain_hint(field);
            time_zone(&mut hint).into_iter().for_each(|zone| zone.clone_from(&stored.timezone));
            hint
        }
        // The target has converted a bare integer, so the annotation now says what the hint did.
        (
            DataType::Timestamp { .. } | DataType::Time { .. } | DataType::Date,
            Some((DataType::Int32 | DataType::Int64, _)),
        ) => plain_hint(field),
        (wanted, Some((found, hint))) if refined_type(found, Some(hint)) != found.to_string() => {
            let cause = format_args!(
                "field {:?} is {}, and would become {wanted}",
                field.name(),
                refined_type(found, Some(hint))
            );
            report.lose(KEY, Some(&input.name), cause);
            blank_hint(field)
        }
        (wanted, _) if wanted.is_nested() => plain_hint(field),
        // Another input may know more of it.
        _ => blank_hint(field),
    };
    hint.nullable = field.is_nullable();
    // Readers take the id from the file's own schema.
    hint.entries.retain(|entry| entry.0 != "PARQUET:field_id");

    // Readers refuse an extension type on any other storage than its own.
    if let Some((_, said)) = said
        && let Some(name) = said.entry("ARROW:extension:name")
        && !stored.is_some_and(|stored| input.is_unchanged(field, stored))
    {
        hint.entries.retain(|entry| !entry.0.starts_with("ARROW:extension:"));
        if !is_implied(field) {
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
    Hint { name: field.name().into(), ..hint }
}

/// Arrow stores some types as bare numbers or bytes.
fn refined_type(stored: &DataType, hint: Option<&Hint>) -> String {
    let name = |unit| match unit {
        TimeUnit::Second => "seconds",
        TimeUnit::Millisecond => "millis",
        TimeUnit::Microsecond => "micros",
        TimeUnit::Nanosecond => "nanos",
    };
    match (stored, hint.and_then(|hint| hint.data_type.as_ref())) {
        (DataType::Int64, Some(Type::Duration(duration))) => {
            format!("duration({})", name(duration.unit))
        }
        (DataType::Int64, Some(Type::Timestamp(timestamp))) => {
            let zone = if timestamp.timezone.is_some() { ", utc" } else { "" };
            format!("timestamp({}{zone})", name(timestamp.unit))
        }
        (DataType::Int64, Some(Type::Date(_))) => "date(millis)".to_owned(),
        (DataType::Int32, Some(Type::Time(time))) => format!("time({})", name(time.unit)),
        (DataType::FixedBinary(_), Some(Type::Int(int))) => {
            format!("{}int{}", if int.is_signed { "" } else { "u" }, int.bit_width)
        }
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
    let details =
        Json::parse(details.as_bytes()).map_or(details.to_owned(), |json| json.to_string());
    format!("has the Arrow extension type {name}({details})")
}

fn loosen(held: &mut Hint, new: &Hint, lost: &mut Vec<&'static str>) -> Option<()> {
    let nullable = held.nullable || new.nullable;
    if held.data_type.is_none() {
        *held = new.clone();
    }
    held.nullable = nullable;
    let Some((held_type, new_type)) = held.data_type.as_mut().zip(new.data_type.as_ref()) else {
        return Some(());
    };
    if held_type != new_type {
        loosen_type(held_type, new_type, lost);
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
        held.entries.retain(|entry| is_shared(entry) || entry.0.starts_with("ARROW:extension:"));
        lost.push("Arrow metadata");
    }
    let mut children = held.children.iter_mut().zip(&new.children);
    children.try_for_each(|(held, new)| loosen(held, new, lost))?;
    (held.children.len() == new.children.len()).then_some(())
}

/// Changes `held` to a type that fits the values of `new` too.
fn loosen_type(held: &mut Type, new: &Type, lost: &mut Vec<&'static str>) {
    match (&mut *held, new) {
        (Type::FixedSizeList(_), _) => {
            *held = Type::List(Box::default());
            lost.push("fixed size");
        }
        (Type::Map(held), Type::Map(new)) => held.keys_sorted &= new.keys_sorted,
        (Type::Timestamp(held), Type::Timestamp(new)) => {
            held.unit = held.unit.max(new.unit);
            if held.timezone != new.timezone {
                // Only INT96 can have a zone in one file and none in another.
                held.timezone = held.timezone.as_ref().map(|_| "UTC".into());
                lost.push("time zone");
            }
        }
        // The finer unit, or the wider number, compares greater and holds the values of both.
        (old, _) if std::mem::discriminant(old) == std::mem::discriminant(new) => {
            *held = new.max(held).clone();
        }
        // Strings and lists fit any of their layouts.
        _ => {}
    }
}

/// Makes `hint` fit a field of the output that is not quite what its inputs stored.
fn fit(field: &Field, hint: &mut Hint) {
    if hint.data_type.is_none() {
        *hint = Hint { children: std::mem::take(&mut hint.children), ..plain_hint(field) };
    }
    if *field.data_type() == DataType::Binary {
        let as_binary = match hint.data_type {
            Some(Type::Utf8(_)) => Type::Binary(Box::default()),
            Some(Type::LargeUtf8(_)) => Type::LargeBinary(Box::default()),
            Some(Type::Utf8View(_)) => Type::BinaryView(Box::default()),
            _ => return,
        };
        // It was text that has been read as bytes, and what else was said of it was said of text.
        hint.data_type = Some(as_binary);
        hint.entries.retain(|entry| entry.0 == "PARQUET:field_id");
    }
}
