//! An output that lies among its inputs is found with them the next time, and reading it would
//! double their rows. Passing over it blindly could lose rows, so it records which files it holds.

use std::collections::BTreeMap;

use marquetry::ParquetFile;
use marquetry::metadata::KeyValue;

use crate::failure::Outcome;
use crate::input::Input;
use crate::output::note;

/// A JSON list of [`Origin`]s.
pub const MADE_FROM_KEY: &str = "parquet-tools.made_from";

/// A file's fingerprint and its count of rows.
type Origin = (String, u64);

/// For the footer of a file that holds the rows of `files`.
pub fn record<'a>(files: impl Iterator<Item = &'a ParquetFile>) -> Outcome<KeyValue> {
    let origins = Vec::from_iter(files.map(origin).filter(|(_, rows)| *rows > 0));
    Ok(KeyValue::new(MADE_FROM_KEY, Some(serde_json::to_vec(&origins)?)))
}

/// Drops each listed file whose rows all come from other inputs.
pub fn without_copies(inputs: Vec<Input>) -> Vec<Input> {
    if inputs.len() < 2 || !inputs.iter().any(|input| input.is_listed) {
        return inputs;
    }
    let mut present = BTreeMap::new();
    let mut records = Vec::new();
    for input in &inputs {
        let file = input.preview();
        if let Some(file) = &file {
            *present.entry(origin(file)).or_default() += 1;
        }
        records.push(file.filter(|_| input.is_listed).and_then(|file| made_from(&file)));
    }
    inputs.iter().for_each(Input::end_preview);

    let mut kept = Vec::new();
    for (input, record) in inputs.into_iter().zip(records) {
        let origins = record.unwrap_or_default();
        let found = count_present(&origins, &present);
        let all = origins.len();
        if found == 0 {
            kept.push(input);
        } else if found == all {
            let name = input.name();
            note(&format!(
                "{name} is passed over, since it was made from files that are also read"
            ));
        } else {
            let name = input.name();
            note(&format!(
                "{name} was made from {all} files, of which this also reads {found}: \
                 their rows come twice"
            ));
            kept.push(input);
        }
    }
    kept
}

/// Files may be alike, and each that is present stands for only one of `origins`.
fn count_present(origins: &[Origin], present: &BTreeMap<Origin, usize>) -> usize {
    let mut wanted = BTreeMap::<_, usize>::new();
    for origin in origins {
        *wanted.entry(origin).or_default() += 1;
    }
    wanted.into_iter().filter_map(|(origin, count)| Some(count.min(*present.get(origin)?))).sum()
}

fn made_from(file: &ParquetFile) -> Option<Vec<Origin>> {
    let record = file.metadata().key_value(MADE_FROM_KEY)?;
    let origins: Vec<Origin> = serde_json::from_slice(record).ok()?;
    // A join of this file with others inherits the key, but has more rows than it accounts for.
    let rows = origins.iter().try_fold(0u64, |rows, origin| rows.checked_add(origin.1))?;
    (rows == file.metadata().num_rows()).then_some(origins)
}

/// The hash is FNV-1a, since it is stored and the standard library's may change.
fn origin(file: &ParquetFile) -> Origin {
    let hash = file.metadata().bytes().iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    (format!("{hash:016x}-{}", file.size()), file.metadata().num_rows())
}
