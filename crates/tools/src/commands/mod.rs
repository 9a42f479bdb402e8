//! One function for each subcommand.

mod arrow;
mod check;
mod explain;
mod footer;
mod footer_json;
mod pages;
mod parts;
mod query;
mod rows;
mod shapes;
mod sources;
mod summary;
mod summary_table;
mod texts;
mod write_options;
mod writing;

use std::io::Write;

use clap::CommandFactory;
use marquetry::ParquetFile;
use marquetry::evolution::Target;
use marquetry::schema::Schema;

use self::check::Persistent;
use self::query::Scans;
use crate::arguments::{Arguments, Choice, Command, Files, Report};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::table::Table;
use crate::{listing, output};

pub fn run(arguments: Arguments, out: &mut (impl Write + Send)) -> Outcome {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = arguments.threads.map_or(cores, |threads| threads.get().min(cores * 4));
    if threads > 1 {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global()
            .map_err(Failure::file)?;
    }
    match arguments.command {
        Command::Summary(files) => summary(&files, out),
        Command::Schema(report) => schema(&report, out),
        Command::Meta(Report { files, json: true }) => {
            for_each_as_json(&files, out, footer_json::meta)
        }
        Command::Meta(Report { files, .. }) => for_each(&files, out, footer::meta),
        Command::Rowcount(files) => footer::rowcount(&files, out),
        Command::Cat(cat) => rows::cat(&cat, threads, out),
        Command::Head { mut cat, rows } => {
            cat.query.limit.get_or_insert(rows);
            rows::cat(&cat, threads, out)
        }
        Command::Scan { query, json, explain } => {
            let scans = Scans::new(&query, threads)?;
            for index in (0..scans.count()).filter(|_| explain) {
                heading(scans.input(index), index, scans.count(), out)?;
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
        Command::Rewrite(settings) => writing::rewrite(&settings, threads),
        Command::Merge { rewrite, by_size } => writing::merge(&rewrite, by_size, threads),
        Command::Concat { files, output } => writing::concat(&files, &output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "parquet-tools", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

fn summary(files: &Files, out: &mut impl Write) -> Outcome {
    let inputs = listing::list(files)?;
    let mut total = summary::Total::default();
    report_on(&inputs, out, |_, file, out| {
        total.add(file);
        summary::summary(file, out)
    })?;
    if inputs.len() > 1 || inputs[0].is_listed { total.write(out) } else { Ok(()) }
}

/// Prints what each file is read as, or with `--union-by-name` what all are.
fn schema(report: &Report, out: &mut impl Write) -> Outcome {
    let table = Table::open(&report.files, &Choice::default(), false)?;
    let inputs = if table.is_union() { &table.inputs[..1] } else { &table.inputs[..] };
    let schema_of = |input: &Input, file: &ParquetFile| -> Outcome<Schema> {
        Ok(table.scan(input, file)?.target().map_or(file.schema(), Target::schema).clone())
    };
    if !report.json {
        return report_on(inputs, out, |input, file, out| {
            footer::schema(&schema_of(input, file)?, out)
        });
    }
    for input in inputs {
        let file = input.open()?;
        let name = file.name().filter(|_| !table.is_union());
        footer_json::schema(name, &schema_of(input, &file)?, out)?;
    }
    Ok(())
}

fn for_each<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    report_on(&listing::list(files)?, out, |_, file, out| report(file, out))
}

fn for_each_as_json<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    listing::list(files)?.iter().try_for_each(|input| report(&input.open()?, out))
}

/// Reports on each file, under its name if there are several.
fn report_on<W: Write>(
    inputs: &[Input],
    out: &mut W,
    mut report: impl FnMut(&Input, &ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    for (index, input) in inputs.iter().enumerate() {
        heading(input, index, inputs.len(), out)?;
        let file = input.open()?;
        report(input, &file, out)?;
    }
    Ok(())
}

/// For the input at `index` among `count`.
fn heading(input: &Input, index: usize, count: usize, out: &mut impl Write) -> Outcome {
    if index > 0 {
        writeln!(out)?;
    }
    if count > 1 {
        let heading = format!("==> {} <==", output::escape(&input.name()));
        writeln!(out, "{}", console::style(heading).bold())?;
    }
    Ok(())
}
