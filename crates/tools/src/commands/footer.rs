//! The subcommands that read nothing but the footer.

use std::collections::BTreeSet;
use std::io::Write;

use marquetry::ParquetFile;
use marquetry::column::Value;
use marquetry::error::ErrorKind;
use marquetry::geometry::GeometryStatistics;
use marquetry::metadata::{ColumnChunkMetaData, RowGroupMetaData, SortingColumn};
use marquetry::projection::Projection;
use marquetry::schema::{ColumnDescriptor, Schema};
use marquetry::statistics::Statistics;

use super::shapes;
use crate::arguments::split_paths;
use crate::failure::Outcome;

use crate::output::table::Table;
use crate::output::{count, escape, note, size};

pub const LOCKED: &str = "needs a key";

pub fn schema(schema: &Schema, out: &mut impl Write) -> Outcome {
    // A line break within a quoted name is part of the name.
    let mut is_quoted = false;
    let ends_line = |c| {
        is_quoted ^= c == '"';
        c == '\n' && !is_quoted
    };
    for line in schema.to_string().split_terminator(ends_line) {
        writeln!(out, "{}", escape(line))?;
    }
    Ok(())
}

pub fn describe_order(file: &ParquetFile, keys: &[SortingColumn]) -> String {
    let describe = |key: &SortingColumn| {
        let direction = if key.descending { " desc" } else { "" };
        let nulls = if key.nulls_first { " nulls first" } else { "" };
        format!("{}{direction}{nulls}", file.schema().columns()[key.column].path())
    };
    keys.iter().map(describe).collect::<Vec<_>>().join(", ")
}

pub fn joined(names: impl Iterator<Item: ToString>) -> String {
    Vec::from_iter(names.map(|name| name.to_string()).collect::<BTreeSet<_>>()).join(",")
}

/// As in "AES_GCM_V1, with a plaintext footer".
pub fn describe_encryption(file: &ParquetFile) -> Option<String> {
    let encryption = file.metadata().encryption()?;
    let algorithm =
        encryption.algorithm().map_or("an unknown algorithm".into(), |it| it.to_string());
    let footer = match (encryption.has_plaintext_footer(), encryption.is_authenticated()) {
        (false, _) => "an encrypted footer",
        (true, true) => "a signed plaintext footer",
        (true, false) => "a plaintext footer whose signature was not checked",
    };
    Some(format!("{algorithm}, with {footer}"))
}

/// `None` for a chunk of which nothing shows without a key that is missing.
pub fn visible_chunk(
    group: RowGroupMetaData<'_>,
    leaf: usize,
) -> Outcome<Option<ColumnChunkMetaData>> {
    match group.column(leaf) {
        Err(error) if error.kind() == ErrorKind::MissingKey => Ok(None),
        chunk => Ok(Some(chunk?)),
    }
}

/// An unknown statistic is shown as nothing, since `null` could be a string's bound.
pub fn known(value: Value<'_>) -> String {
    if matches!(value, Value::Null) { String::new() } else { value.to_string() }
}

pub fn meta(file: &ParquetFile, out: &mut impl Write) -> Outcome {
    let metadata = file.metadata();
    writeln!(out, "created by: {}", escape(&metadata.created_by().unwrap_or_default()))?;
    writeln!(
        out,
        "version: {}\nrows: {}\nrow groups: {}",
        metadata.version(),
        metadata.num_rows(),
        metadata.row_groups().len()
    )?;
    if let Some(encryption) = describe_encryption(file) {
        writeln!(out, "encryption: {encryption}")?;
    }
    for entry in metadata.key_values() {
        let key = String::from_utf8_lossy(entry.key());
        let value = String::from_utf8_lossy(entry.value().unwrap_or_default());
        writeln!(
            out,
            "metadata: {} = {}",
            escape(&key),
            console::truncate_str(&escape(&value), 200, "…")
        )?;
    }
    for group in metadata.row_groups() {
        let order = describe_order(file, &group.sorting_columns());
        let order =
            if order.is_empty() { order } else { format!(", sorted by {}", escape(&order)) };
        writeln!(out, "\nrow group {}: {} rows{order}", group.index(), count(group.num_rows()))?;
        let names = ["column", "type", "codec", "encodings", "values", "nulls", "stored", "raw"];
        let mut table = Table::new(names.into_iter().zip((0..).map(|index| index >= 4)));
        for leaf in file.schema().columns() {
            let path = leaf.path().to_string();
            let storage = leaf.physical_type().to_string();
            let Some(chunk) = visible_chunk(group, leaf.index())? else {
                table.row([&path, &storage, "", LOCKED, "", "", "", ""], out)?;
                continue;
            };
            let cells = [
                path,
                storage,
                chunk.compression().to_string(),
                joined(chunk.encodings()),
                count(chunk.num_values()),
                known(Statistics::of_chunk(&chunk)?.null_count().value(0)),
                size(chunk.compressed_size()),
                size(chunk.uncompressed_size()),
            ];
            table.row(cells, out)?;
        }
        table.finish(out)?;
    }
    Ok(())
}

/// The leaves beneath `columns`, or all that no missing key hides.
pub fn chosen_leaves<'a>(
    file: &'a ParquetFile,
    columns: Option<&str>,
) -> Outcome<Vec<&'a ColumnDescriptor>> {
    let leaves = file.schema().columns();
    let Some(list) = columns else {
        let (hidden, shown): (Vec<_>, _) = leaves.iter().partition(|leaf| is_hidden(file, leaf));
        for leaf in hidden {
            note(&format!("column {} {LOCKED}, and is left out", leaf.path()));
        }
        return Ok(shown);
    };
    let mut chosen = Vec::new();
    let mut is_new = vec![true; leaves.len()];
    for path in split_paths(list)? {
        let projected = Projection::from_iter([path]).resolve(file.metadata())?;
        let new = projected.leaves().iter().filter(|&&leaf| std::mem::take(&mut is_new[leaf]));
        chosen.extend(new.map(|&leaf| &leaves[leaf]));
    }
    Ok(chosen)
}

fn is_hidden(file: &ParquetFile, leaf: &ColumnDescriptor) -> bool {
    let mut groups = file.metadata().row_groups();
    groups.any(|group| matches!(visible_chunk(group, leaf.index()), Ok(None)))
}

pub fn stats(file: &ParquetFile, leaves: &[&ColumnDescriptor], out: &mut impl Write) -> Outcome {
    let metadata = file.metadata();
    let headings = [
        ("column", false),
        ("row group", true),
        ("min", false),
        ("max", false),
        ("nulls", true),
        ("NaNs", true),
        ("distinct", true),
    ];
    let has_shapes = leaves.iter().any(|leaf| shapes::is_annotated(leaf.field()));
    let mut table = Table::new(headings.into_iter().chain(has_shapes.then_some(("shapes", false))));
    for leaf in leaves {
        let all = Statistics::of_row_groups(metadata, leaf.field())?;
        for group in 0..metadata.row_groups().len() {
            let mut known = [
                all.min_value(),
                all.max_value(),
                all.null_count(),
                all.nan_count(),
                all.distinct_count(),
            ]
            .map(|column| known(column.value(group)));
            let mut types = has_shapes.then(String::new);
            if shapes::is_annotated(leaf.field()) {
                let chunk = metadata.row_group(group)?.column(leaf.index())?;
                let statistics = GeometryStatistics::of_chunk(&chunk);
                if let Some(bounds) = statistics.bounding_box() {
                    [known[0], known[1]] = bounds.corners();
                }
                types = Some(shapes::type_names(&statistics).join(", "));
            }
            let place = [leaf.path().to_string(), group.to_string()];
            table.row(place.into_iter().chain(known).chain(types), out)?;
        }
    }
    Ok(table.finish(out)?)
}
