//! The calendar of dates and timestamps. Scans rebase them, so an output is Gregorian, unless it
//! copies chunks or its inputs are read as they are stored.

use super::{Convention, Output, Report, Statement, spark};
use crate::merge::input::{Input, InputField, leaf_values};
use marquetry::column::{Column, Value};
use marquetry::error::Result;
use marquetry::metadata::Calendar;
use marquetry::projection::Projection;
use marquetry::schema::{ColumnDescriptor, DataType};
use marquetry::statistics::Statistics;

const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
const SPARK_ZONE_KEY: &str = "org.apache.spark.timeZone";
const LEGACY_DATES_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";
const HIVE_PROLEPTIC_KEY: &str = "writer.date.proleptic";
/// Readers find the calendar from all of these together.
const KEYS: [&str; 5] =
    [SPARK_VERSION_KEY, SPARK_ZONE_KEY, LEGACY_DATES_KEY, LEGACY_INT96_KEY, HIVE_PROLEPTIC_KEY];
/// Hive's keys for how it turned local times into instants.
const HIVE_ZONE_KEYS: [&str; 2] = ["writer.time.zone", "writer.zone.conversion.legacy"];
const GREGORIAN: &str = "the Gregorian calendar";

pub(super) struct Calendars;

impl Convention for Calendars {
    fn keys(&self) -> &'static [&'static str] {
        &KEYS
    }

    fn describe(&self, input: &Input<'_>, fields: &[InputField<'_>]) -> Vec<Statement> {
        let mut statements = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            if !matches!(field.stored.data_type(), DataType::Int96 | DataType::Timestamp { .. }) {
                continue;
            }
            for key in HIVE_ZONE_KEYS {
                let Some(value) = input.value(key) else { continue };
                let words = format!("was written with {key} = {}", String::from_utf8_lossy(value));
                statements.push(Statement { field: position, aspect: key, words });
            }
        }
        statements
    }

    fn join(&self, inputs: &[Input<'_>], output: &mut Output, _: &mut Report) -> Result<()> {
        let schema = output.schema.clone();
        let mut leaves = Vec::new();
        for input in inputs {
            for (leaf, stored) in schema.columns().iter().zip(&input.sources) {
                let stored =
                    stored.as_ref().filter(|stored| input.metadata().calendar(stored).is_some());
                leaves.extend(stored.map(|stored| (input, leaf, stored)));
            }
        }
        let fits = |model: Option<&Input<'_>>, &(input, leaf, stored): &(&Input<'_>, _, _)| {
            calendar_of(input, stored)
                == model.map_or(GREGORIAN.into(), |model| calendar_of(model, leaf))
        };

        // The output takes the keys of one input in the legacy calendar, if it needs any.
        let mut legacy = leaves.iter().filter(|leaf| !fits(None, leaf)).peekable();
        let mut model = legacy.peek().map(|&&(input, ..)| input);
        if !leaves.iter().all(|leaf| fits(model, leaf)) {
            model = None;
            for &(input, _, stored) in legacy {
                if has_old_values(input, stored)? {
                    model = Some(input);
                    break;
                }
            }
        }
        for &(input, leaf, stored) in leaves.iter().filter(|leaf| !fits(model, leaf)) {
            if has_old_values(input, stored)? {
                let refusal = error!(
                    Misuse,
                    "column {} has values before 1900 in {}, but the output would be in {}: only a \
                     rewrite that rebases them can join those",
                    leaf.path(),
                    calendar_of(input, stored),
                    model.map_or(GREGORIAN.into(), |model| calendar_of(model, leaf))
                );
                return input.locate(Err(refusal));
            }
        }
        match model {
            Some(model) => take_keys_of(model, output),
            None => mark_gregorian(inputs, output),
        }
        Ok(())
    }
}

/// The calendar in which the input's scan would yield `leaf`, in words.
fn calendar_of(input: &Input<'_>, leaf: &ColumnDescriptor) -> String {
    let is_rebased = !input.metadata().rebased_key_values().is_empty();
    if is_rebased || input.metadata().calendar(leaf) != Some(Calendar::Hybrid) {
        return GREGORIAN.to_owned();
    }
    match input.value(SPARK_ZONE_KEY).filter(|_| *leaf.data_type() != DataType::Date) {
        Some(zone) => format!("the legacy calendar for {}", String::from_utf8_lossy(zone)),
        None => "the legacy calendar".to_owned(),
    }
}

/// Whether the calendars may differ for a value of `leaf`. It is read unless its bounds tell.
fn has_old_values(input: &Input<'_>, leaf: &ColumnDescriptor) -> Result<bool> {
    const FIRST_GREGORIAN_DAY: i32 = -141_427;
    const NANOS_AT_1900: i128 = -25_567 * 86_400_000_000_000;
    let has_old = |values: &Column| {
        (0..values.len()).any(|slot| match values.value(slot) {
            Value::Date(days) => days < FIRST_GREGORIAN_DAY,
            Value::Timestamp { nanos, .. } => nanos < NANOS_AT_1900,
            _ => false,
        })
    };
    let statistics = input.locate(Statistics::of_row_groups(input.metadata(), leaf.field()))?;
    if statistics.min_value().null_count() == 0 {
        return Ok(has_old(statistics.min_value()));
    }
    let scan =
        input.file.in_stored_calendar().scan().projection(Projection::new().leaf(leaf.index()));
    for batch in scan.threads(1).batches()? {
        if has_old(&leaf_values(&batch?.columns()[0])?) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn take_keys_of(model: &Input<'_>, output: &mut Output) {
    for key in KEYS.map(str::as_bytes) {
        output.entries.remove(key);
        output.entries.extend(model.entries.get(key).map(|value| (key.to_vec(), value.clone())));
    }
    // The oldest versions of Spark are known by their schema key, but not in a file of ours.
    let says_legacy =
        KEYS.iter().any(|&key| key != SPARK_ZONE_KEY && model.entries.contains_key(key.as_bytes()));
    if !says_legacy {
        output.entries.insert(LEGACY_DATES_KEY.into(), Some(Vec::new()));
    }
}

/// Leaves no key from which a reader would infer the legacy calendar.
fn mark_gregorian(inputs: &[Input<'_>], output: &mut Output) {
    let entries = &mut output.entries;
    entries.remove(LEGACY_DATES_KEY.as_bytes());
    entries.remove(LEGACY_INT96_KEY.as_bytes());
    let is_recent = |input: &Input<'_>| {
        let version = String::from_utf8_lossy(input.value(SPARK_VERSION_KEY).unwrap_or_default());
        Vec::from_iter(version.split('.').map_while(|part| part.parse::<u32>().ok())) >= vec![3, 1]
    };
    if !inputs.iter().all(is_recent) {
        entries.remove(SPARK_VERSION_KEY.as_bytes());
    }
    let any_has = |key| inputs.iter().any(|input| input.value(key).is_some());
    if any_has(HIVE_PROLEPTIC_KEY)
        || any_has(spark::KEY) && !entries.contains_key(SPARK_VERSION_KEY.as_bytes())
    {
        entries.insert(HIVE_PROLEPTIC_KEY.into(), Some(b"true".to_vec()));
    }
}
