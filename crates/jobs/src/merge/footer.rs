//! The footer keys of a job's output: each of its inputs' is kept, made anew, dropped with a note, or
//! refused.

use std::collections::{BTreeMap, BTreeSet};

use super::conventions::arrow::BINARY_METADATA;
use super::conventions::{Output, Report, TABLE};
use super::input::{Entries, Input, entries_of, hints_of};
use marquetry::error::{Remedy, Result};
use marquetry::metadata::{FileMetaData, KeyValue, PARTITION_PREFIX_KEY};
use marquetry::schema::Schema;
use marquetry_footer::arrow as arrow_schema;

fn convention_keys() -> impl Iterator<Item = &'static str> {
    TABLE.into_iter().flat_map(|convention| convention.keys()).copied()
}

/// What a file with the rows of all `inputs` can say.
pub(super) fn join(
    inputs: &[Input<'_>],
    schema: Schema,
    copies_chunks: bool,
    report: &mut Report,
) -> Result<Output> {
    let mut entries = Entries::new();
    let mut disputed = BTreeSet::new();
    for input in inputs {
        check_repeated_keys(input, report);
        // The writer finds out whether the prefix still holds.
        for (key, value) in
            input.entries.iter().filter(|entry| entry.0 != PARTITION_PREFIX_KEY.as_bytes())
        {
            if entries.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                disputed.insert(key);
            }
        }
    }
    entries.retain(|key, _| !disputed.contains(key) && key != arrow_schema::KEY.as_bytes());

    let mut output = Output {
        schema,
        copies_chunks,
        entries,
        arrow_schema: None,
        categories: BTreeMap::new(),
        derived: Vec::new(),
        listed: Vec::new(),
        objection_to_parts: None,
    };
    for convention in TABLE {
        convention.join(inputs, &mut output, report)?;
    }
    for key in disputed.into_iter().filter(|key| !output.entries.contains_key(*key)) {
        if convention_keys().all(|known| known.as_bytes() != key) {
            report.drop_key(&String::from_utf8_lossy(key), "the inputs differ in it");
        }
    }
    if output.arrow_schema.is_none()
        && inputs.iter().any(|input| input.value(arrow_schema::KEY).is_some())
    {
        report.drop_key(arrow_schema::KEY, "it cannot be parsed");
    }
    Ok(output)
}

/// Readers differ on which of two entries with one key counts, and a writer keeps only the last.
fn check_repeated_keys(input: &Input<'_>, report: &mut Report) {
    let mut seen = BTreeMap::new();
    for entry in input.metadata().key_values() {
        if seen.insert(entry.key(), entry.value()).is_none_or(|earlier| earlier == entry.value()) {
            continue;
        }
        match convention_keys().find(|key| key.as_bytes() == entry.key()) {
            Some(key) => {
                report.lose(key, Some(&input.name), "it stands twice, with different values")
            }
            None => {
                let key = String::from_utf8_lossy(entry.key());
                report.note(format!(
                    "the footer key {key} stands twice, and keeps only its last value"
                ));
            }
        }
    }
}

/// The entries of `output` but those that are `removed`, in the order in which the inputs' `footers`
/// have them.
pub(super) fn key_values<'a>(
    output: &Output,
    footers: impl Iterator<Item = &'a FileMetaData> + Clone,
    removed: impl Fn(&[u8]) -> bool,
) -> Result<Vec<KeyValue>> {
    let mut entries = output.entries.clone();
    entries.retain(|key, _| !removed(key));

    let mut in_copy_alone = BTreeSet::new();
    if let Some(mut hints) =
        output.arrow_schema.clone().filter(|_| !removed(arrow_schema::KEY.as_bytes()))
        && let Some((footer, original)) =
            footers.clone().find_map(|footer| Some((footer, hints_of(footer)?)))
    {
        // Its copy of the other keys follows whatever has become of them.
        let before = entries_of(footer, Some(&original));
        for key in BTreeSet::from_iter(before.keys().chain(entries.keys())) {
            let value = entries.get(key);
            if value != before.get(key) && key != arrow_schema::KEY.as_bytes() {
                hints.set_entry(key, value.map(|value| value.as_deref().unwrap_or_default()));
            }
        }
        in_copy_alone.extend(original.entries.iter().map(|entry| entry.0.clone().into_bytes()));
        let unchanged = footer.key_value(arrow_schema::KEY).filter(|_| hints == original);
        if unchanged.is_none() && hints.is_incomplete() {
            let error = error!(
                Unsupported,
                "the footer key {} cannot be carried: {BINARY_METADATA}",
                arrow_schema::KEY
            );
            return Err(error.with_remedy(Remedy::RemoveKey));
        }
        entries.insert(
            arrow_schema::KEY.into(),
            Some(unchanged.map_or_else(|| hints.to_text(), <[u8]>::to_vec)),
        );
    }

    let mut kept = Vec::new();
    for entry in footers.flat_map(FileMetaData::key_values) {
        kept.extend(entries.remove_entry(entry.key()));
    }
    kept.extend(entries.into_iter().filter(|(key, _)| !in_copy_alone.contains(key)));
    Ok(kept.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect())
}
