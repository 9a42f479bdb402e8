//! The files that a writing subcommand reads, and how its output stands to them.

use std::path::{Path, PathBuf};

use marquetry::scan::Scan;

use crate::arguments::{Choice, Files};
use crate::failure::{Failure, Outcome};
use crate::hive::Partitions;
use crate::input::shown;
use crate::keys::Keys;
use crate::listing;
use crate::table::{Purpose, Table};

pub fn open(
    arguments: &Files,
    choice: &Choice,
    purpose: Purpose,
    output: &Path,
) -> Outcome<Vec<Scan>> {
    // Copied chunks have no room for the columns that stand in folders' names.
    let copied = matches!(purpose, Purpose::CopyChunks);
    check_is_no_key_file(output, arguments.reading.keys.as_ref())?;
    let table = Table::open(arguments, choice, true, purpose)?;

    // A link in a folder may lead anywhere.
    let real = real_place(output);
    let mut listed = table.inputs.iter().chain(&table.ruled_out).filter(|input| input.is_listed);
    if let Some(link) = listed.find(|input| real.is_some() && input.real_path() == real) {
        return Err(Failure::file(format_args!(
            "{}: it is {}, in a folder of inputs",
            shown(output),
            link.name()
        )));
    }

    let mut scans = Vec::new();
    for input in &table.inputs {
        let file = input.open()?;
        if copied && let Some(key) = Partitions::first_unstored(input, file.schema())? {
            return Err(Failure::file(format_args!(
                "{}: column {key} stands only in the name of its folder: rewrite keeps it, and --no-hive drops it",
                input.name()
            )));
        }
        let scan = table.scan(input, &file)?;
        // A wrong column is the call's fault, while what a job refuses is the inputs'.
        scan.clone().reader()?;
        scans.push(scan);
    }
    Ok(scans)
}

/// Refuses an output within a folder or a pattern of inputs, whose rows would from then on be read twice.
pub fn check_apart(arguments: &Files, output: &Path, is_folder: bool) -> Outcome {
    if output == Path::new("-") {
        return Ok(());
    }
    // A link is listed in its own folder, and its target in another.
    let mut places = vec![real_place(output), real_folder(output)];
    // The way to it may lead through a link in an input folder.
    let typed = std::path::absolute(output)?;
    let since_turning_back = typed.ancestors().skip(1).scan(false, |has_turned, folder| {
        (!std::mem::replace(has_turned, folder.ends_with(".."))).then_some(folder)
    });
    places.extend(since_turning_back.map(|folder| folder.canonicalize().ok()));
    let holds_it = |input: &&PathBuf| {
        real_place(output).is_some_and(|place| listing::would_match(input, &place, is_folder))
            || input.is_dir()
                && input.canonicalize().is_ok_and(|folder| {
                    places.iter().flatten().any(|place| place.starts_with(&folder))
                })
    };
    match arguments.files.iter().find(holds_it) {
        Some(input) => Err(Failure::file(format_args!(
            "{}: it is within {}, whose rows would then be read twice: write it elsewhere",
            shown(output),
            shown(input)
        ))),
        None => Ok(()),
    }
}

/// Parquet in the place of the text that it was made of would be a loss that nobody asked for.
pub fn check_is_no_input(output: &Path, inputs: &[PathBuf]) -> Outcome {
    let real = real_place(output);
    match inputs.iter().any(|input| real.is_some() && real_place(input) == real) {
        true => Err(Failure::usage(format_args!(
            "{}: the output would replace its input",
            shown(output)
        ))),
        false => Ok(()),
    }
}

/// Without its keys, nobody could read the output that took their place.
pub fn check_is_no_key_file(output: &Path, keys: Option<&Keys>) -> Outcome {
    match keys.and_then(|keys| keys.real_path.as_ref()) {
        Some(path) if Some(path) == real_place(output).as_ref() => Err(Failure::usage(
            format_args!("{}: the output would replace the file of keys", shown(output)),
        )),
        _ => Ok(()),
    }
}

fn real_folder(path: &Path) -> Option<PathBuf> {
    std::path::absolute(path).ok()?.parent()?.canonicalize().ok()
}

/// Where a file is or will be, with links followed.
fn real_place(path: &Path) -> Option<PathBuf> {
    if path == Path::new("-") {
        return None;
    }
    path.canonicalize().ok().or_else(|| Some(real_folder(path)?.join(path.file_name()?)))
}
