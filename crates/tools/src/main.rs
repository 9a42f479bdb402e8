//! `parquet-tools`: look inside, check and rewrite Parquet files.
#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod failure;
mod input;
mod output;
mod remote;

use std::io::{BufWriter, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = arguments::parse();
    let mut out = BufWriter::with_capacity(64 << 10, std::io::stdout());
    let outcome = commands::run(arguments, &mut out);
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
