//! One function for each subcommand.

mod advice;
mod arrow;
mod check;
mod destination;
mod diff;
mod explain;
mod footer;
mod footer_json;
mod job;
mod pages;
mod parts;
mod query;
mod rows;
mod shapes;
mod sources;
mod summary;
mod summary_table;
mod tally;
mod texts;
mod write_options;
mod writing;

use std::io::Write;

use marquetry::ParquetFile;
use marquetry::evolution::Target;
use marquetry::schema::Schema;

use self::check::Persistent;
use self::query::Scans;
use self::writing::Output;
use crate::arguments::{Arguments, Cat, Choice, Command, Files, Query, Report, Reshaping};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::table::{Purpose, Table};
use crate::{call, listing, output};

pub fn run(arguments: Arguments, out: &mut (impl Write + Send)) -> Outcome {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = arguments.threads.map_or(cores, |threads| threads.get().min(cores * 4));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    // A pool of one is this thread, so that no other is started.
    let pool = if threads == 1 { pool.use_current_thread() } else { pool };
    pool.build_global().map_err(Failure::file)?;
    match arguments.command {
        Command::Summary(files) => summary::summary(&files, out),
        Command::Schema(report) => schema(&report, out),
        Command::Meta(Report { files, json: true }) => {
            for_each_as_json(&files, out, footer_json::meta)
        }
        Command::Meta(Report { files, .. }) => for_each(&files, out, footer::meta),
        Command::Rowcount { files, filter } => rows::rowcount(files, filter, threads, out),
        Command::Cat(cat) => rows::cat(&cat, threads, out),
        Command::Head { mut cat, rows } => {
            cat.query.limit.get_or_insert(rows);
            rows::cat(&cat, threads, out)
        }
        Command::Tail { files, choice, printing, rows } => {
            let query = Query {
                limit: Some(rows),
                reverse: true,
                is_tail: true,
                ..Query::new(files, choice)
            };
            rows::cat(&Cat { query, printing }, threads, out)
        }
        Command::Scan { query, json, explain } => {
            let scans = Scans::new(&query, threads)?;
            for index in (0..scans.count()).filter(|_| explain) {
                heading(&scans.input(index).name(), index, scans.count(), out)?;
                explain::explain(scans.open(index)?, out)?;
            }
            rows::scan(scans, json, out)
        }
        Command::Stats { report: Report { files, json: true }, columns } => {
            for_each_as_json(&files, out, |file, out| {
                footer_json::stats(file, &footer::chosen_leaves(file, columns.as_deref())?, out)
            })
        }
        Command::Stats { report, columns } => for_each(&report.files, out, |file, out| {
            footer::stats(file, &footer::chosen_leaves(file, columns.as_deref())?, out)
        }),
        Command::Dump(dump) => {
            for_each(&dump.files, out, |file, out| pages::dump(file, &dump, out))
        }
        Command::Probe { files, column, value } => {
            for_each(&files, out, |file, out| pages::probe(file, &column, &value, out))
        }
        Command::Inspect { files, json, all_pages, verify_prefix: true } => {
            let out = &mut Persistent(out);
            let report = |file: &_, out: &mut Persistent<_>| {
                check::inspect(file, json, all_pages, true, out)
            };
            if json { for_each_as_json(&files, out, report) } else { for_each(&files, out, report) }
        }
        Command::Inspect { files, json: true, all_pages, verify_prefix } => {
            for_each_as_json(&files, out, |file, out| {
                check::inspect(file, true, all_pages, verify_prefix, out)
            })
        }
        Command::Inspect { files, all_pages, verify_prefix, .. } => {
            for_each(&files, out, |file, out| {
                check::inspect(file, false, all_pages, verify_prefix, out)
            })
        }
        Command::Verify(files) => check::verify(&files, &mut Persistent(out)),
        Command::Diff(arguments) => diff::diff(&arguments, threads, &mut Persistent(out)),
        Command::Import { foreign, choice, reshaping, writing } => {
            Output::new(&choice, &writing, &reshaping, threads)?.import(&foreign, threads)
        }
        Command::Rewrite { files, choice, reshaping, writing } => {
            Output::new(&choice, &writing, &reshaping, threads)?.rewrite(&files)
        }
        Command::Merge { files, choice, by_size, writing } => {
            Output::new(&choice, &writing, &Reshaping::default(), threads)?.merge(&files, by_size)
        }
        Command::Concat { files, output } => writing::concat(&files, &output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut call::grammar(), "parquet-tools", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

/// Prints what each file is read as, or with `--union-by-name` what all are.
fn schema(report: &Report, out: &mut impl Write) -> Outcome {
    let table = Table::open(&report.files, &Choice::default(), false, Purpose::Read)?;
    let inputs = if table.is_union() { &table.inputs[..1] } else { &table.inputs[..] };
    let schema_of = |input: &Input, file: &ParquetFile| -> Outcome<Schema> {
        Ok(table.scan(input, file)?.target().map_or(file.schema(), Target::schema).clone())
    };
    // Each distinct schema, with the first input that has it and the number of others.
    let mut distinct: Vec<(Schema, &Input, u64)> = Vec::new();
    for input in inputs {
        let file = input.open()?;
        let schema = schema_of(input, &file)?;
        if report.json {
            footer_json::schema(file.name().filter(|_| !table.is_union()), &schema, out)?;
        } else if let Some((.., others)) = distinct.iter_mut().find(|(known, ..)| *known == schema)
        {
            *others += 1;
        } else {
            distinct.push((schema, input, 0));
        }
    }
    for (index, (schema, input, others)) in distinct.iter().enumerate() {
        let name = match others {
            0 => input.name(),
            _ => format!("{} and {}", input.name(), output::counted(*others, "other file")),
        };
        heading(&name, index, distinct.len(), out)?;
        footer::schema(schema, out)?;
    }
    Ok(())
}

/// Reports on each file, under its name if there are several.
fn for_each<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    let inputs = listing::list(files)?;
    for (index, input) in inputs.iter().enumerate() {
        heading(&input.name(), index, inputs.len(), out)?;
        report(&input.open()?, out)?;
    }
    Ok(())
}

fn for_each_as_json<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    listing::list(files)?.iter().try_for_each(|input| report(&input.open()?, out))
}

/// For the report at `index` among `count`.
fn heading(name: &str, index: usize, count: usize, out: &mut impl Write) -> Outcome {
    if index > 0 {
        writeln!(out)?;
    }
    if count > 1 {
        let heading = format!("==> {} <==", output::escape(name));
        writeln!(out, "{}", console::style(heading).bold())?;
    }
    Ok(())
}
