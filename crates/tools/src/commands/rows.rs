//! The subcommands that decode rows.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use marquetry::Batch;
use marquetry::column::Value;
use marquetry::projection::Projection;
use marquetry::scan::{Batches, Scan};
use marquetry::schema::DataType;
use marquetry_jobs::merge::Agreement;

use super::arrow::Stream;
use super::query::{Interleaving, Scans};
use super::texts::{Texts, with_one_shredding};
use crate::arguments::{Cat, Choice, Files, Format, Query};
use crate::failure::{Failure, Outcome};
use crate::listing;
use crate::output::csv::Csv;
use crate::output::table::Table;
use crate::output::{self, count, json, size};

/// Shows each file's scan to `look` and checks that the files agree, before any row is printed. Then
/// it gives the scans again, opening each file only when its turn comes.
pub fn checked_scans(
    cat: &Cat,
    threads: usize,
    mut look: impl FnMut(&Scan) -> Outcome,
) -> Outcome<(impl Iterator<Item = marquetry::Result<Scan>> + Send + 'static, Interleaving)> {
    let mut scans = Scans::new(&cat.query, threads)?;
    let interleaving = scans.interleaving();
    let mut in_meaning = Agreement::default().allow_other_columns(true).compare_dictionaries(
        cat.printing.format == Format::Arrow && !cat.query.files.reading.ignore_arrow_schema,
    );
    // Formats with one header need every file to have the first one's columns.
    let mut in_columns = (cat.printing.format != Format::Jsonl).then(Agreement::default);
    let mut first = None;
    let mut adjust = with_one_shredding(&cat.printing);
    let is_several = scans.table.inputs.len() > 1;
    for index in 0..scans.count() {
        let scan = adjust(scans.open(index)?)?;
        scan.clone().reader()?;
        if is_several {
            in_meaning.add_scan(&scan).map_err(Failure::of_file)?;
            if let Some(in_columns) = &mut in_columns
                && let Err(error) = in_columns.add_scan(&scan)
            {
                let advice = "read them with --union-by-name, choose some columns with --columns, or use cat --format jsonl";
                return Err(Failure::file(format_args!("{error}; {advice}")));
            }
        }
        look(&scan)?;
        first.get_or_insert(scan);
    }
    let others = scans.starting_at(1).map(move |scan| adjust(scan?));
    Ok((first.map(Ok).into_iter().chain(others), interleaving))
}

pub fn is_number(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Int8 | Int16
            | Int32
            | Int64
            | UInt8
            | UInt16
            | UInt32
            | UInt64
            | Float16
            | Float32
            | Float64
            | Decimal { .. }
    )
}

pub fn cat(cat: &Cat, threads: usize, out: &mut impl Write) -> Outcome {
    if cat.printing.format == Format::Arrow {
        let mut stream = Stream::new(&cat.query.files.reading)?;
        let (scans, interleaving) = checked_scans(cat, threads, |scan| stream.make_room_for(scan))?;
        return stream.write(scans, interleaving, out);
    }
    let mut texts = Texts::new(&cat.printing);
    let (scans, interleaving) = checked_scans(cat, threads, |scan| {
        texts.take_note_of(scan);
        Ok(())
    })?;
    let (fields, batches) = interleaving.batches(scans)?;
    let is_terminal = std::io::stdout().is_terminal();
    let batches = batches.map(|batch| texts.convert(batch?));
    let binary_as_string = cat.printing.binary_as_string;
    if fields.is_empty() {
        return Ok(());
    }
    match cat.printing.format {
        Format::Table => {
            let mut table =
                Table::new(fields.iter().map(|field| (field.name(), is_number(field.data_type()))));
            let outcome = fill_table(&mut table, batches, binary_as_string, out);
            // The rows before an error are still shown.
            table.finish(out)?;
            outcome
        }
        Format::Csv => {
            let mut csv = Csv {
                binary_as_string,
                raw: cat.printing.raw,
                has_neutralised: false,
                escapes: is_terminal,
            };
            csv.write_row(fields.iter().map(|field| Value::String(field.name())), out)?;
            for batch in batches {
                for row in batch?.rows() {
                    csv.write_row(row.iter().map(|(_, value)| value), out)?;
                }
            }
            Ok(())
        }
        _ => {
            for batch in batches {
                let batch = batch?;
                for row in batch.rows() {
                    if is_terminal {
                        // JSON leaves some control characters as they are.
                        let mut line = Vec::new();
                        json::write_row(batch.fields(), row, binary_as_string, &mut line)?;
                        out.write_all(output::escape(&String::from_utf8_lossy(&line)).as_bytes())?;
                    } else {
                        json::write_row(batch.fields(), row, binary_as_string, out)?;
                    }
                    out.write_all(b"\n")?;
                }
            }
            Ok(())
        }
    }
}

fn fill_table(
    table: &mut Table,
    batches: impl Iterator<Item = marquetry::Result<Batch>>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Outcome {
    for batch in batches {
        for row in batch?.rows() {
            let cells = row.iter().map(|(_, value)| output::text(value, binary_as_string));
            table.row(cells, out)?;
        }
    }
    Ok(())
}

pub fn rowcount(
    files: Files,
    filter: Option<String>,
    threads: usize,
    out: &mut impl Write,
) -> Outcome {
    let mut rows = 0;
    if filter.is_none() {
        for input in listing::list(&files)? {
            rows += u128::from(input.open()?.metadata().num_rows());
        }
    } else {
        let scans = Scans::new(&Query::new(files, Choice { columns: None, filter }), threads)?;
        for scan in scans.starting_at(0) {
            for batch in scan?.projection(Projection::new()).batches()? {
                rows += batch?.len() as u128;
            }
        }
    }
    Ok(writeln!(out, "{rows}")?)
}

pub fn scan(scans: Scans, as_json: bool, out: &mut impl Write) -> Outcome {
    let started = Instant::now();
    let mut batches = Batches::of_files(scans.starting_at(0))?;
    let spinner = output::spinner();
    let mut rows = 0;
    for batch in &mut batches {
        rows += batch?.len() as u64;
        spinner.set_position(rows);
    }
    drop(spinner);
    let metrics = batches.metrics();
    let seconds = started.elapsed().as_secs_f64();
    if as_json {
        let by_pruner: serde_json::Map<_, _> = metrics
            .row_groups_pruned_by()
            .map(|(name, groups)| (name.to_owned(), groups.into()))
            .collect();
        let report = serde_json::json!({
            "rows": rows,
            "bytes_read": metrics.bytes_read,
            "reads": metrics.reads,
            "morsels": metrics.morsels,
            "row_groups_pruned": metrics.row_groups_pruned(),
            "row_groups_pruned_by": by_pruner,
            "page_index_rows_pruned": metrics.page_index_rows_pruned(),
            "rows_filtered": metrics.rows_filtered,
            "seconds": seconds,
        });
        return Ok(writeln!(out, "{report}")?);
    }
    writeln!(out, "rows: {}", count(rows))?;
    writeln!(out, "read: {} in {} reads", size(metrics.bytes_read), count(metrics.reads))?;
    writeln!(out, "morsels: {}", count(metrics.morsels))?;
    for (name, groups) in metrics.row_groups_pruned_by() {
        let pruned = metrics.rows_pruned_by(name);
        // Scripts read these lines, and few filters give this pruner anything to do.
        if name == "dictionary" && pruned == 0 {
            continue;
        }
        writeln!(
            out,
            "pruned by {name}: {} rows, {} whole row groups",
            count(pruned),
            count(groups)
        )?;
    }
    writeln!(out, "rows filtered: {}", count(metrics.rows_filtered))?;
    writeln!(out, "seconds: {seconds:.3}")?;
    Ok(())
}
