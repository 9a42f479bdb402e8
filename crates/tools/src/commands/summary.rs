//! A file on one screen.

use std::io::Write;

use console::{Term, style};

use marquetry::geometry::ShapeStatistics;
use marquetry::metadata::ColumnChunkMetaData;
use marquetry::schema::{ColumnDescriptor, DataType, LogicalType};
use marquetry::statistics::ColumnSummary;
use marquetry::{Column, ParquetFile};

use super::footer::{LOCKED, describe_encryption, describe_order, joined, visible_chunk};
use super::shapes;
use crate::failure::Outcome;
use crate::output::table::Table;
use crate::output::{count, escape, size};

const BAR_WIDTH: usize = 7;

pub fn summary(file: &ParquetFile, out: &mut impl Write) -> Outcome {
    let metadata = file.metadata();
    let leaves = file.schema().columns();
    let rows = count(metadata.num_rows());
    let groups = metadata.row_groups().len();
    let shape = format!(
        "{rows} rows in {groups} row group{}, {} columns, {}",
        if groups == 1 { "" } else { "s" },
        leaves.len(),
        size(file.size())
    );
    writeln!(
        out,
        "{}\nwritten by {}",
        style(shape).bold(),
        escape(metadata.created_by().as_deref().unwrap_or("an unnamed writer"))
    )?;
    if let Some(order) = metadata
        .row_groups()
        .map(|group| group.sorting_columns())
        .next()
        .filter(|order| !order.is_empty())
    {
        writeln!(out, "sorted by {}", escape(&describe_order(file, &order)))?;
    }
    if let Some(encryption) = describe_encryption(file) {
        writeln!(out, "encrypted by {encryption}")?;
    }
    writeln!(out)?;

    let shown = Term::stdout()
        .size_checked()
        .map_or(usize::MAX, |(lines, _)| usize::from(lines).saturating_sub(9).max(20));
    let headings = [
        ("column", false),
        ("type", false),
        ("share", false),
        ("ratio", true),
        ("nulls", true),
        ("encodings", false),
        ("range", false),
    ];
    let mut table = Table::new(headings);
    for leaf in leaves.iter().take(shown) {
        table.row(describe(file, leaf)?, out)?;
    }
    table.finish(out)?;
    if leaves.len() > shown {
        writeln!(
            out,
            "{}",
            style(format!("and {} more; a pipe or a file gets them all", leaves.len() - shown))
                .dim()
        )?;
    }
    Ok(())
}

/// The sums over several files.
#[derive(Default)]
pub struct Total {
    files: u64,
    rows: u64,
    row_groups: u64,
    bytes: u64,
}

impl Total {
    pub fn add(&mut self, file: &ParquetFile) {
        self.files += 1;
        self.rows = self.rows.saturating_add(file.metadata().num_rows());
        self.row_groups += file.metadata().row_groups().len() as u64;
        self.bytes = self.bytes.saturating_add(file.size());
    }

    pub fn write(&self, out: &mut impl Write) -> Outcome {
        let total = format!(
            "total: {} rows in {} and {}, {}",
            count(self.rows),
            counted(self.row_groups, "row group"),
            counted(self.files, "file"),
            size(self.bytes)
        );
        Ok(writeln!(out, "\n{}", style(total).bold())?)
    }
}

fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

fn describe(file: &ParquetFile, leaf: &ColumnDescriptor) -> Outcome<[String; 7]> {
    let chunks = file.metadata().row_groups().map(|group| visible_chunk(group, leaf.index()));
    let Some(chunks) = chunks.collect::<Outcome<Option<Vec<_>>>>()? else {
        return Ok(
            [&leaf.path().to_string(), &type_of(leaf), "", "", "", "", LOCKED].map(Into::into)
        );
    };
    let is_locked = chunks.iter().any(ColumnChunkMetaData::is_locked);
    let whole = ColumnSummary::new(file.metadata(), leaf)?;
    let stored = whole.compressed_size() as f64;
    let raw = whole.uncompressed_size() as f64;
    let share = (stored / file.size() as f64).clamp(0.0, 1.0).abs();
    // Levels are always RLE, which says nothing about the column.
    let encodings = chunks
        .iter()
        .flat_map(ColumnChunkMetaData::encodings)
        .map(|encoding| encoding.to_string().to_lowercase());
    let encodings = encodings.filter(|name| {
        name != "bit_packed" && (name != "rle" || *leaf.data_type() == DataType::Boolean)
    });
    let range = if shapes::is_annotated(leaf.field()) {
        Some(shapes_range(&ShapeStatistics::of_column(file.metadata(), leaf)?))
    } else {
        range(&whole)
    };
    Ok([
        leaf.path().to_string(),
        type_of(leaf),
        format!("{:>3.0}% {}", share * 100.0, bar(share)),
        if stored > 0.0 { format!("{:.1}×", raw / stored) } else { String::new() },
        whole.null_count().map(count).unwrap_or_default(),
        joined(
            encodings
                .map(|name| if name.ends_with("dictionary") { "dict".to_owned() } else { name }),
        ),
        if is_locked { LOCKED.to_owned() } else { range.unwrap_or_default() },
    ])
}

/// The leaf's type, with `[]` for each list or map above it and `!` if it is never null.
fn type_of(leaf: &ColumnDescriptor) -> String {
    let lists = "[]".repeat(leaf.max_repetition_level().into());
    let name = match leaf.field().logical_type().filter(|_| shapes::is_annotated(leaf.field())) {
        Some(LogicalType::Geography { .. }) => "geography".to_owned(),
        Some(_) => "geometry".to_owned(),
        None => leaf.data_type().to_string(),
    };
    format!("{name}{}{lists}", if leaf.field().is_nullable() { "" } else { "!" })
}

fn bar(share: f64) -> String {
    let eighths = (share * 8.0 * BAR_WIDTH as f64).ceil() as usize;
    (0..BAR_WIDTH)
        .filter_map(|cell| " ▏▎▍▌▋▊▉█".chars().nth(eighths.saturating_sub(cell * 8).min(8)))
        .collect()
}

fn range(whole: &ColumnSummary) -> Option<String> {
    let end = |bound: &Column| {
        let text = bound.is_valid(0).then(|| bound.value(0).to_string())?;
        Some(console::truncate_str(&escape(&text), 30, "…").into_owned())
    };
    Some(format!("{} to {}", end(whole.min_value())?, end(whole.max_value())?))
}

/// As in `(0 0) to (9 4): Point, Polygon`.
fn shapes_range(statistics: &ShapeStatistics) -> String {
    let corners = statistics.bounding_box().map(|bounds| bounds.corners().join(" to "));
    let types = Some(shapes::type_names(statistics).join(", ")).filter(|names| !names.is_empty());
    Vec::from_iter(corners.into_iter().chain(types)).join(": ")
}
