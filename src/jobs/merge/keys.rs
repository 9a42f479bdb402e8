//! The footer keys of a job's output: each of its inputs' is kept, made anew, or dropped with a note.

use std::collections::BTreeSet;

use super::input::{Entries, Input};
use super::meaning::{SPARK_ZONE_KEY, calendar_that_matters};
use super::{geo, hints, pandas};
use crate::base::json::Json;
use crate::format::metadata::arrow_schema::{self, ArrowSchema};
use crate::metadata::{Calendar, KeyValue, PARTITION_PREFIX_KEY};
use crate::schema::Schema;

const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
const LEGACY_DATES_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";

/// Spark reads the calendar from all of these together.
const CALENDAR_KEYS: [&str; 4] =
    [SPARK_VERSION_KEY, LEGACY_DATES_KEY, LEGACY_INT96_KEY, SPARK_ZONE_KEY];

/// What the output is, besides the rows of its inputs.
pub(super) struct Output<'a> {
    pub(super) schema: &'a Schema,
    /// Whether each input's rows follow those of the one before.
    pub(super) keeps_row_order: bool,
    /// The leaves whose dictionaries can no longer be called ordered.
    pub(super) unordered: BTreeSet<usize>,
}

pub(super) fn join(
    inputs: &[Input<'_>],
    output: &Output<'_>,
    notes: &mut Vec<String>,
) -> Vec<KeyValue> {
    let mut entries = match inputs {
        [only] => only.entries.clone(),
        _ => join_entries(inputs, output, notes),
    };
    // The writer finds out whether the prefix still holds.
    entries.remove(PARTITION_PREFIX_KEY.as_bytes());
    unorder_for_pandas(&mut entries, output);
    let hints = hints::join(inputs, notes);
    match &hints {
        Some(hints) if let Some(text) = changed_hints(hints, &inputs[0], &entries, output) => {
            entries.insert(arrow_schema::KEY.into(), Some(text));
        }
        Some(_) => {
            let text = inputs[0].value(arrow_schema::KEY).map(<[u8]>::to_vec);
            entries.insert(arrow_schema::KEY.into(), text);
        }
        None => {}
    }

    let in_footers = inputs.iter().flat_map(|input| input.metadata().key_values());
    let all_keys = in_footers.map(KeyValue::key);
    let within_hints = inputs.iter().flat_map(|input| input.entries.keys().map(Vec::as_slice));
    let mut kept = Vec::new();
    let mut seen = BTreeSet::from([PARTITION_PREFIX_KEY.as_bytes()]);
    let footer_keys = BTreeSet::from_iter(all_keys.clone());
    for key in all_keys.chain(within_hints).filter(|&key| seen.insert(key)) {
        match entries.remove(key) {
            Some(_) if hints.is_some() && !footer_keys.contains(key) => {}
            Some(value) => kept.push(KeyValue::new(key, value)),
            None => {
                let is_outdated = inputs.iter().any(|input| input.outdated.contains(key));
                let reason = if is_outdated {
                    "it describes other columns"
                } else {
                    "the inputs differ in it"
                };
                let key = String::from_utf8_lossy(key);
                notes.push(format!("the footer key {key} is dropped, since {reason}"));
            }
        }
    }
    kept
}

fn join_entries(inputs: &[Input<'_>], output: &Output<'_>, notes: &mut Vec<String>) -> Entries {
    let mut entries = Entries::new();
    let mut disputed = BTreeSet::new();
    for (key, value) in inputs.iter().flat_map(|input| &input.entries) {
        if entries.entry(key.clone()).or_insert_with(|| value.clone()) != value {
            disputed.insert(key);
        }
    }
    // These would say something of the rows of a file that lacks them.
    for key in [arrow_schema::KEY, geo::KEY, SPARK_VERSION_KEY] {
        if !inputs.iter().all(|input| input.entries.contains_key(key.as_bytes())) {
            entries.remove(key.as_bytes());
        }
    }
    disputed.extend(inputs.iter().flat_map(|input| &input.outdated));
    entries.retain(|key, _| !disputed.contains(key));

    let is_hybrid = |input: &&Input<'_>| {
        let mut leaves = input.sources.iter().flatten();
        leaves.any(|leaf| calendar_that_matters(input, leaf) == Some(Calendar::Hybrid))
    };
    if let Some(hybrid) = inputs.iter().find(is_hybrid) {
        for key in CALENDAR_KEYS.map(str::as_bytes) {
            entries.remove(key);
            entries.extend(hybrid.entries.get(key).map(|value| (key.to_vec(), value.clone())));
        }
    }
    if let Some(key) = geo::join(inputs, notes) {
        entries.insert(geo::KEY.into(), Some(key.to_string().into()));
    }
    if let Some(key) = pandas::join(inputs, output.keeps_row_order, notes) {
        entries.insert(pandas::KEY.into(), Some(key.to_string().into()));
    }
    entries
}

fn unorder_for_pandas(entries: &mut Entries, output: &Output<'_>) {
    if let Some(Some(text)) = entries.get_mut(pandas::KEY.as_bytes())
        && !output.unordered.is_empty()
        && let Some(mut key) = Json::parse(text)
    {
        for &leaf in &output.unordered {
            let top = output.schema.columns()[leaf].path().names().next();
            pandas::unorder(&mut key, top.unwrap_or_default());
        }
        *text = key.to_string().into();
    }
}

/// The Arrow schema of the output, unless the first input's will do as it is.
fn changed_hints(
    joined: &ArrowSchema,
    first: &Input<'_>,
    entries: &Entries,
    output: &Output<'_>,
) -> Option<Vec<u8>> {
    let mut hints = joined.clone();
    hints.visit(output.schema.fields(), &mut |field, hint| {
        hints::fit(field, hint);
        if let Some(keys) = &mut hint.keys {
            keys.ordered &= !output.unordered.contains(&field.leaves().start);
        }
    });
    // Its copy of the other keys follows whatever has become of them.
    for key in BTreeSet::from_iter(first.entries.keys().chain(entries.keys())) {
        let value = entries.get(key);
        if value != first.entries.get(key) && key != arrow_schema::KEY.as_bytes() {
            hints.entries.retain(|entry| entry.0 != *key);
            hints
                .entries
                .extend(value.map(|value| (key.clone(), value.clone().unwrap_or_default())));
        }
    }
    (Some(&hints) != first.hints.as_ref()).then(|| hints.to_text())
}

/// Makes `entries` true of `output`, whose fields at `positions` have a new type.
#[cfg(feature = "variant")]
pub(super) fn follow_retyping(
    entries: &mut Vec<KeyValue>,
    positions: &[usize],
    output: &Schema,
    notes: &mut Vec<String>,
) {
    let retype = |text: &[u8]| {
        let mut hints = arrow_schema::ArrowSchema::parse(text)?;
        for &position in positions {
            let field = &output.fields()[position];
            *hints.fields.get_mut(position)? = arrow_schema::Hint::untyped(field.name());
        }
        hints.visit(output.fields(), &mut hints::fit);
        hints.entries.retain(|(key, _)| !super::reshape::describes_columns(key));
        Some(hints.to_text())
    };
    entries.retain_mut(|entry| {
        let is_hints = entry.key() == arrow_schema::KEY.as_bytes();
        if let Some(text) = entry.value().filter(|_| is_hints).and_then(retype) {
            *entry = KeyValue::new(arrow_schema::KEY, Some(text));
        } else if is_hints || super::reshape::describes_columns(entry.key()) {
            let key = String::from_utf8_lossy(entry.key());
            notes
                .push(format!("the footer key {key} is dropped, since it describes other columns"));
            return false;
        }
        true
    });
}
