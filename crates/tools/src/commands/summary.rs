//! A file on one screen.

use std::io::Write;

use console::{Term, style, truncate_str};
use marquetry::column::Value;
use marquetry::geometry::GeometryStatistics;
use marquetry::metadata::ColumnChunkMetaData;
use marquetry::schema::{ColumnDescriptor, DataType, LogicalType};
use marquetry::statistics::ColumnSummary;
use marquetry::{Column, ParquetFile};

use super::footer::{LOCKED, describe_encryption, describe_order, joined, visible_chunk};
use super::shapes;
use super::summary_table::{Leaf, SummaryTable};
use crate::failure::Outcome;
use crate::output::table::{Table, screen_width};
use crate::output::{count, escape, size};

/// A string in a range is cut to this width.
const WIDEST_TEXT: usize = 24;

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
        .map_or(usize::MAX, |(lines, _)| usize::from(lines).saturating_sub(11).max(20));
    let described = leaves.iter().take(shown).map(|leaf| describe(file, leaf));
    write_table(&described.collect::<Outcome<Vec<_>>>()?, out)?;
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

fn write_table(leaves: &[Leaf], out: &mut impl Write) -> Outcome {
    let screen = screen_width();
    let fitted = SummaryTable::new(leaves, screen);
    let mut table = Table::new(fitted.headings());
    for cells in fitted.lines() {
        table.row(cells, out)?;
    }
    table.finish(out)?;
    let legend = textwrap::fill(&fitted.legend().join("; "), screen.unwrap_or(usize::MAX));
    Ok(writeln!(out, "\n{}", style(legend).dim())?)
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

fn describe(file: &ParquetFile, leaf: &ColumnDescriptor) -> Outcome<Leaf> {
    let named = Leaf {
        name: escape(&leaf.path().to_string()).into_owned(),
        data_type: type_of(leaf),
        ..Leaf::default()
    };
    let chunks = file.metadata().row_groups().map(|group| visible_chunk(group, leaf.index()));
    let Some(chunks) = chunks.collect::<Outcome<Option<Vec<_>>>>()? else {
        return Ok(Leaf { range: vec![LOCKED.to_owned()], ..named });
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
    let range = if is_locked {
        vec![LOCKED.to_owned()]
    } else if shapes::is_annotated(leaf.field()) {
        shapes_range(&GeometryStatistics::of_column(file.metadata(), leaf)?)
    } else {
        range(&whole).unwrap_or_default()
    };
    Ok(Leaf {
        share: Some(share),
        ratio: if stored > 0.0 { format!("{:.1}×", raw / stored) } else { String::new() },
        nulls: whole.null_count().map(count).unwrap_or_default(),
        encodings: joined(
            encodings
                .map(|name| if name.ends_with("dictionary") { "dict".to_owned() } else { name }),
        ),
        range,
        ..named
    })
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

fn range(whole: &ColumnSummary) -> Option<Vec<String>> {
    let end = |bound: &Column| match bound.value(0) {
        Value::Null => None,
        value @ (Value::String(_) | Value::Binary(_)) => {
            Some(truncate_str(&escape(&value.to_string()), WIDEST_TEXT, "…").into_owned())
        }
        value => Some(value.to_string()),
    };
    Some(vec![format!("{} to", end(whole.min_value())?), end(whole.max_value())?])
}

/// As in `(0 0) to (9 4): Point, Polygon`.
fn shapes_range(statistics: &GeometryStatistics) -> Vec<String> {
    let types = shapes::type_names(statistics).join(", ");
    let mut pieces = Vec::new();
    if let Some([low, high]) = statistics.bounding_box().map(|bounds| bounds.corners()) {
        pieces.push(format!("{low} to"));
        pieces.push(if types.is_empty() { high } else { high + ":" });
    }
    pieces.extend(types.split_inclusive(", ").map(|name| name.trim_end().to_owned()));
    pieces
}
