//! One function for each subcommand.

mod arrow;
mod check;
mod explain;
mod footer;
mod notes;
mod pages;
mod rows;
mod sources;
mod summary;
mod writing;

use std::io::Write;

use clap::CommandFactory;
use marquetry::ParquetFile;

use crate::arguments::{Arguments, Command, Files};
use crate::failure::{Failure, Outcome};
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
        Command::Summary(files) => for_each(&files, out, summary::summary),
        Command::Schema(files) => for_each(&files, out, footer::schema),
        Command::Meta(files) => for_each(&files, out, footer::meta),
        Command::Rowcount(files) => footer::rowcount(&files, out),
        Command::Cat(cat) => rows::cat(&cat, threads, out),
        Command::Head { mut cat, rows } => {
            cat.query.limit.get_or_insert(rows);
            rows::cat(&cat, threads, out)
        }
        Command::Scan { query, json, explain: false } => rows::scan(&query, json, threads, out),
        Command::Scan { query, .. } => {
            let scanner = rows::scanner(&query, threads)?;
            for_each(&query.files, out, |file, out| explain::explain(scanner(file), out))?;
            rows::scan(&query, false, threads, out)
        }
        Command::Stats { files, columns } => {
            for_each(&files, out, |file, out| footer::stats(file, columns.as_deref(), out))
        }
        Command::Dump(dump) => {
            for_each(&dump.files, out, |file, out| pages::dump(file, &dump, out))
        }
        Command::Probe { files, column, value } => {
            for_each(&files, out, |file, out| pages::probe(file, &column, &value, out))
        }
        Command::Inspect { files, json: true, all_pages, verify_prefix } => {
            for input in listing::list(&files)? {
                check::inspect(&input.open()?, true, all_pages, verify_prefix, out)?;
            }
            Ok(())
        }
        Command::Inspect { files, all_pages, verify_prefix, .. } => {
            for_each(&files, out, |file, out| {
                check::inspect(file, false, all_pages, verify_prefix, out)
            })
        }
        Command::Verify(files) => check::verify(&files, out),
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

/// Reports on each file, under its name if there are several.
fn for_each<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    let inputs = listing::list(files)?;
    let mut notes = notes::Notes::default();
    for (index, input) in inputs.iter().enumerate() {
        if inputs.len() > 1 {
            let heading = format!("==> {} <==", output::escape(&input.name()));
            if index > 0 {
                writeln!(out)?;
            }
            writeln!(out, "{}", console::style(heading).bold())?;
        }
        let file = input.open()?;
        notes.calendar(&file, 0..file.schema().columns().len());
        report(&file, out)?;
    }
    Ok(())
}
