//! From the flags of `import`, `rewrite` and `merge` to the writer's options.

use std::collections::BTreeSet;

use marquetry::metadata::KeyValue;
use marquetry::scan::Scan;
use marquetry::schema::ColumnPath;
use marquetry::write::{ColumnOptions, PageVersion, SortKey, StatisticsLevel, WriteOptions};

use crate::arguments::{Reshaping, Writing, split_list, split_paths};
use crate::failure::{Failure, Outcome};

const BLOOM_FILTER_RATE: f64 = 0.01;
/// Under `--memory`, row groups are no larger than that, within these bounds.
const ROW_GROUP_BYTES: [u64; 2] = [8 << 20, 128 << 20];

fn column_options(settings: &Writing, mut column: ColumnOptions) -> ColumnOptions {
    column = column.compression(settings.compression).dictionary(!settings.no_dictionary);
    if settings.content_defined {
        column = column.content_defined();
    }
    if settings.random_access {
        column = column.random_access();
    }
    if let Some(level) = settings.compression_level {
        column = column.compression_level(level);
    }
    if let Some(rows) = settings.page_rows {
        column = column.page_rows(rows.get());
    }
    if settings.page_version == 2 {
        column = column.page_version(PageVersion::V2);
    }
    if settings.no_page_index {
        column = column.statistics(StatisticsLevel::Chunk);
    }
    if settings.no_bloom_filter {
        column = column.no_bloom_filter();
    }
    column.smallest_encoding(settings.smallest)
}

pub fn sort_keys(list: &str) -> Outcome<Vec<SortKey>> {
    Ok(split_list(list).map(str::parse).collect::<Result<_, _>>()?)
}

pub fn partition_columns(reshaping: &Reshaping) -> Outcome<Vec<ColumnPath>> {
    reshaping.partition_by.as_deref().map_or(Ok(Vec::new()), split_paths)
}

pub fn options(settings: &Writing, reshaping: &Reshaping, threads: usize) -> Outcome<WriteOptions> {
    let mut options = WriteOptions::default()
        .threads(threads)
        .allow_decryption(settings.decrypt)
        .all_columns(|column| column_options(settings, column));
    for path in settings.bloom_filter.as_deref().map(split_paths).transpose()?.unwrap_or_default() {
        options = options.column(path, |column| column.bloom_filter(BLOOM_FILTER_RATE));
    }
    if let Some(keys) = &settings.encrypt_with {
        options = options.encryption(keys.encryption(&partition_columns(reshaping)?)?);
    }
    if let Some(list) = &reshaping.sorted_by {
        options = options.sorted_by(sort_keys(list)?);
    }
    if let Some(rows) = settings.row_group_rows {
        options = options.row_group_rows(rows.get() as u64);
    }
    if let Some(bytes) = reshaping.memory {
        options = options.row_group_bytes(bytes.clamp(ROW_GROUP_BYTES[0], ROW_GROUP_BYTES[1]));
    }
    if let Some(len) = reshaping.prefix_len {
        options = options.partition_prefix(len);
    }
    Ok(options)
}

/// Refuses an edit that would miss its key, and so leave in the output what was meant to go.
pub fn check_edits(settings: &Writing, scans: &[Scan]) -> Outcome {
    if settings.remove_metadata.is_empty() && settings.set_metadata.is_empty() {
        return Ok(());
    }
    let mut keys = BTreeSet::new();
    for footer in scans.iter().map(|scan| scan.file().metadata()) {
        keys.extend(
            footer
                .key_values()
                .iter()
                .map(|entry| String::from_utf8_lossy(entry.key()).into_owned()),
        );
        let arrow = marquetry_arrow::v60::ReadOptions::default().file_schema(footer);
        keys.extend(arrow.metadata().iter().map(|(key, _)| key.clone()));
    }
    if let Some(missed) = settings.remove_metadata.iter().find(|key| !keys.contains(*key)) {
        let distance =
            |key: &&String| strsim::osa_distance(&key.to_lowercase(), &missed.to_lowercase());
        let advice =
            keys.iter().min_by_key(distance).map(|key| format!("; the nearest is {key:?}"));
        return Err(Failure::usage(format_args!(
            "no input has the footer key {missed:?}{}",
            advice.unwrap_or_default()
        )));
    }
    for (new, _) in settings.set_metadata.iter().filter(|(key, _)| !keys.contains(key)) {
        let is_twin = |key: &&String| {
            key.eq_ignore_ascii_case(new) && !settings.remove_metadata.contains(key)
        };
        if let Some(old) = keys.iter().find(is_twin) {
            return Err(Failure::usage(format_args!(
                "the footer key is spelled {old:?}, not {new:?}: set that, or remove it"
            )));
        }
    }
    Ok(())
}

/// Before a job adds its inputs' metadata, this lets it drop the keys that it could not carry.
/// Afterwards, it edits the copy within `ARROW:schema` too.
pub fn edit_metadata(settings: &Writing, mut options: WriteOptions) -> WriteOptions {
    for key in &settings.remove_metadata {
        options = options.remove_key_value(key);
    }
    for (key, value) in &settings.set_metadata {
        options = options.replace_key_value(KeyValue::new(&**key, Some(value.clone().into())));
    }
    options
}
