//! One function for each subcommand.

mod footer;
mod rows;

use std::io::Write;

use clap::CommandFactory;
use marquetry::ParquetFile;

use crate::arguments::{Arguments, Command, Files};
use crate::failure::{Failure, Outcome};
use crate::{input, output};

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
        Command::Schema(files) => for_each(&files, out, footer::schema),
        Command::Meta(files) => for_each(&files, out, footer::meta),
        Command::Rowcount(files) => footer::rowcount(&files, out),
        Command::Cat(cat) => rows::cat(&cat, threads, out),
        Command::Head { mut cat, rows } => {
            cat.query.limit.get_or_insert(rows);
            rows::cat(&cat, threads, out)
        }
        Command::Scan { query, json, explain: false } => rows::scan(&query, json, threads, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "parquet-tools", &mut script);
            Ok(out.write_all(&script)?)
        }
        _ => Err(Failure::usage("not yet")),
    }
}

/// Reports on each file, under its name if there are several.
fn for_each<W: Write>(
    files: &Files,
    out: &mut W,
    report: impl Fn(&ParquetFile, &mut W) -> Outcome,
) -> Outcome {
    let inputs = input::list(files)?;
    for (index, input) in inputs.iter().enumerate() {
        if inputs.len() > 1 {
            let heading = format!("==> {} <==", output::escape(&input.name()));
            writeln!(
                out,
                "{}{}",
                if index == 0 { "" } else { "\n" },
                console::style(heading).bold()
            )?;
        }
        report(&input.open()?, out)?;
    }
    Ok(())
}
