//! `inspect` and `verify`.

use std::io::{self, Write};

use console::style;
use marquetry::ParquetFile;
use marquetry_jobs::inspect::{self, BoundsReport, ColumnReport, Report};

use super::footer::LOCKED;
use crate::arguments::Files;
use crate::failure::{Failure, Outcome};
use crate::listing;
use crate::output::table::Table;
use crate::output::{count, escape, progress, size};

const MOST_PAGES: usize = 6;

/// An output that takes whatever is written after its reader has gone. The exit status of a check
/// has to speak of every file, whether or not anyone listens.
pub struct Persistent<W>(pub W);

impl<W: Write> Write for Persistent<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn inspect(
    file: &ParquetFile,
    as_json: bool,
    all_pages: bool,
    verifies_prefix: bool,
    out: &mut impl Write,
) -> Outcome {
    let report = inspect::inspect(file, (!all_pages).then_some(MOST_PAGES))?;
    if as_json {
        serde_json::to_writer(&mut *out, &report)?;
        writeln!(out)?;
    } else {
        print(&report, out)?;
    }
    if verifies_prefix {
        inspect::verify_prefix(file)?;
        if !as_json {
            writeln!(
                out,
                "\nthe partition prefix of {} holds",
                report.partition_prefix_len.unwrap_or(0)
            )?;
        }
    }
    Ok(())
}

fn print(report: &Report, out: &mut impl Write) -> Outcome {
    let writer = escape(report.created_by.as_deref().unwrap_or("an unnamed writer"));
    writeln!(out, "{} rows, {}, written by {writer}", count(report.num_rows), size(report.size))?;
    if let Some(len @ 1..) = report.partition_prefix_len {
        writeln!(out, "partition prefix: {len}")?;
    }
    for (index, group) in report.row_groups.iter().enumerate() {
        let order = if group.sorting_columns.is_empty() {
            String::new()
        } else {
            format!(", sorted by {}", group.sorting_columns.join(", "))
        };
        let heading = format!(
            "row group {index}: {} rows from row {}{}",
            count(group.num_rows),
            count(group.first_row),
            escape(&order)
        );
        writeln!(out, "\n{}", style(heading).bold())?;
        let headings = [
            ("column", false),
            ("first row", true),
            ("size", true),
            ("nulls", true),
            ("min", false),
            ("max", false),
            ("storage", false),
        ];
        let mut table = Table::new(headings);
        for column in &group.columns {
            print_column(column, &mut table, out)?;
        }
        table.finish(out)?;
    }
    Ok(())
}

/// A row for the chunk, then one for each page or run of pages left out.
fn print_column(column: &ColumnReport, table: &mut Table, out: &mut impl Write) -> Outcome {
    let name = column.path.clone();
    let mut bounds = column.bounds.clone();
    let mut storage = storage(column);
    if let Some(shapes) = &column.geometry {
        if let Some(corners) = shapes.corners.clone() {
            [bounds.min, bounds.max] = corners.map(Some);
        }
        storage = [&[storage], &shapes.types[..]].concat().join(", ");
    }
    let row = cells(name, String::new(), column.compressed_size, &bounds, storage);
    table.row(row, out)?;
    let mut next = 0;
    for page in &column.pages {
        if page.ordinal > next {
            let left_out = format!("  … {} more", page.ordinal - next);
            table.row([&left_out, "", "", "", "", "", "see --all-pages"], out)?;
        }
        let name = format!("  page {}", page.ordinal);
        let first_row = count(page.first_row);
        let row = cells(name, first_row, page.compressed_size, &page.bounds, String::new());
        table.row(row, out)?;
        next = page.ordinal + 1;
    }
    Ok(())
}

fn cells(
    name: String,
    first_row: String,
    bytes: u64,
    bounds: &BoundsReport,
    storage: String,
) -> [String; 7] {
    let nulls = bounds.null_count.map(count).unwrap_or_default();
    let min = bounds.min.clone().unwrap_or_default();
    let max = bounds.max.clone().unwrap_or_default();
    [name, first_row, size(bytes), nulls, min, max, storage]
}

fn storage(column: &ColumnReport) -> String {
    if column.is_locked {
        return format!("{}, encrypted, {LOCKED}", column.data_type);
    }
    let encrypted = if column.is_encrypted { ", encrypted" } else { "" };
    let bloom_filter = if column.has_bloom_filter { ", bloom filter" } else { "" };
    format!(
        "{}, {}, {}{bloom_filter}{encrypted}",
        column.data_type,
        column.compression,
        column.encodings.join(" ")
    )
}

/// Goes on after a bad file, so that one run reports on them all.
pub fn verify(files: &Files, out: &mut impl Write) -> Outcome {
    let mut faults = Vec::new();
    for input in listing::list(files)? {
        let found = match input.open() {
            Ok(file) => {
                let bar = progress(file.metadata().num_rows());
                inspect::verify(&file, |rows| bar.inc(rows))
            }
            Err(error) => vec![error],
        };
        if found.is_empty() {
            writeln!(out, "{}: ok", escape(&input.name()))?;
        }
        faults.extend(found);
    }
    // The last fault is the command's outcome, which the caller reports.
    let Some(last) = faults.pop() else { return Ok(()) };
    for fault in faults {
        _ = Failure::of_file(fault).report();
    }
    Err(Failure::of_file(last))
}
