//! `parquet-tools`: look inside, check and rewrite Parquet files.
#![forbid(unsafe_code)]

mod arguments;
mod call;
mod commands;
mod failure;
mod folder;
mod hive;
mod import;
mod input;
mod interrupt;
mod keys;
mod listing;
mod output;
mod remote;
mod stage;
mod table;

use std::io::{BufWriter, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = match call::parse() {
        Ok(arguments) => arguments,
        Err(error) => return refuse(&error),
    };
    let mut out = BufWriter::with_capacity(64 << 10, std::io::stdout());
    let outcome = commands::run(arguments, &mut out);
    interrupt::wait_for_any();
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

/// Prints help, or what is wrong with the call. That may quote a URL, but not its secrets.
fn refuse(error: &clap::Error) -> ExitCode {
    let plain = error.render().to_string();
    let mut safe = plain.clone();
    for word in std::env::args_os() {
        let word = word.to_string_lossy();
        let value =
            word.split_once('=').filter(|_| word.starts_with("--")).map_or(&*word, |pair| pair.1);
        if remote::may_hold_secrets(value) {
            safe = safe.replace(value, &remote::without_secrets(value));
        }
    }
    _ = if safe == plain { error.print() } else { write!(std::io::stderr(), "{safe}") };
    ExitCode::from(error.exit_code() as u8)
}
