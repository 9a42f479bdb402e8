//! What the footer says of a column's values that their type does not.

use super::geo;
use super::input::Input;
use crate::base::json::Json;
use crate::column::Value;
use crate::error::Result;
use crate::format::metadata::arrow_schema::{Hint, kind};
use crate::metadata::Calendar;
use crate::schema::{ColumnDescriptor, DataType, Field, LogicalType, Schema};
use crate::statistics::Statistics;

pub(super) const SPARK_ZONE_KEY: &str = "org.apache.spark.timeZone";
/// Hive's keys for how it turned dates and local times into numbers.
const HIVE_KEYS: [&str; 3] =
    ["writer.date.proleptic", "writer.time.zone", "writer.zone.conversion.legacy"];

/// One thing that is said of a column, as the words that follow its name in a message. Files agree
/// if they use the same words for each `aspect` that both speak of.
pub(super) struct Statement {
    pub(super) aspect: &'static str,
    pub(super) words: String,
}

pub(super) fn statements(
    input: &Input<'_>,
    field: &Field,
    hint: Option<&Hint>,
    geo_column: Option<&Json>,
) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut state = |aspect, words| statements.push(Statement { aspect, words });
    // A target's annotation does not change what the file's shapes mean.
    let annotated = input.first_source(field).filter(|_| !field.data_type().is_nested());
    let annotated = annotated.map_or(field, ColumnDescriptor::field);
    let is_shape = geo_column.is_some() || geo::is_annotated(annotated);
    state("extension", extension(field, hint.filter(|_| !is_shape)));
    if field.data_type().is_nested() {
        return statements;
    }
    state("type", format!("is {}", refined_type(field.data_type(), hint)));
    if *field.data_type() == DataType::Binary || is_shape {
        state("shapes", geo::reference_system(input, annotated, geo_column));
    }
    if let Some(leaf) = input.first_source(field)
        && input.metadata().calendar(leaf).is_some()
    {
        if let Some(calendar) = calendar_that_matters(input, leaf) {
            state("calendar", describe_calendar(input, calendar, leaf));
        }
        for key in HIVE_KEYS {
            if let Some(value) = input.value(key) {
                state(key, format!("was written with {key} = {}", String::from_utf8_lossy(value)));
            }
        }
    }
    statements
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

fn extension(field: &Field, hint: Option<&Hint>) -> String {
    // These only repeat the annotation, so a file may as well leave them out.
    let is_implied = matches!(
        field.logical_type(),
        Some(LogicalType::Uuid | LogicalType::Json | LogicalType::Variant { .. })
    );
    let entry = |key| hint.filter(|_| !is_implied)?.entry(key);
    let Some(name) = entry("ARROW:extension:name") else {
        return "has no Arrow extension type".to_owned();
    };
    let details = entry("ARROW:extension:metadata").unwrap_or_default();
    let details = Json::parse(details)
        .map_or_else(|| String::from_utf8_lossy(details).into_owned(), |json| json.to_string());
    format!("has the Arrow extension type {}({details})", String::from_utf8_lossy(name))
}

/// `None` where only Spark's version implies the hybrid calendar, and no value is seen to be old
/// enough for that to matter. Tables that outlived an upgrade of Spark mix such files with others.
pub(super) fn calendar_that_matters(
    input: &Input<'_>,
    leaf: &ColumnDescriptor,
) -> Option<Calendar> {
    const DAYS_AT_1900: i32 = -25_567;
    const NANOS_IN_A_DAY: i128 = 86_400_000_000_000;
    let metadata = input.metadata();
    let calendar = metadata.calendar(leaf)?;
    if calendar == Calendar::Gregorian || metadata.is_marked_hybrid(leaf) {
        return Some(calendar);
    }
    let statistics = Statistics::of_row_groups(metadata, leaf.field()).ok()?;
    let is_old = |group| match statistics.min_value().value(group) {
        Value::Date(days) => days < DAYS_AT_1900,
        Value::Timestamp { nanos, .. } => nanos < i128::from(DAYS_AT_1900) * NANOS_IN_A_DAY,
        _ => false,
    };
    (0..metadata.row_groups().len()).any(is_old).then_some(calendar)
}

/// Spark marks INT96 and other timestamps apart, so one that is promoted to the other may be taken
/// to count in another calendar. That is refused where it is known to matter, and otherwise noted.
pub(super) fn check_promoted_calendars(
    input: &Input<'_>,
    output: &Schema,
    notes: &mut Vec<String>,
) -> Result<()> {
    for (leaf, stored) in output.columns().iter().zip(&input.sources) {
        let Some(stored) = stored else { continue };
        if input.metadata().calendar(stored) == input.metadata().calendar(leaf) {
            continue;
        }
        let fault = format!(
            "column {} would count in another of Spark's calendars as {}",
            leaf.path(),
            leaf.data_type()
        );
        if calendar_that_matters(input, stored).is_some() {
            return input.locate(Err(error!(Misuse, "{fault}")));
        }
        notes.push(format!("{fault}, which moves any time before 1900"));
    }
    Ok(())
}

fn describe_calendar(input: &Input<'_>, calendar: Calendar, leaf: &ColumnDescriptor) -> String {
    let zone = input.value(SPARK_ZONE_KEY).filter(|_| *leaf.data_type() != DataType::Date);
    match (calendar, zone.map(String::from_utf8_lossy)) {
        (Calendar::Gregorian, _) => "counts in the Gregorian calendar".to_owned(),
        (_, Some(zone)) => format!("counts in Spark's legacy calendar, for {zone}"),
        (_, None) => "counts in Spark's legacy calendar".to_owned(),
    }
}
