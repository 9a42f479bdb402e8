//! The files that a writing subcommand reads, and how its output stands to them.

use std::path::{Path, PathBuf};

use marquetry::metadata::KeyValue;
use marquetry::scan::Scan;

use super::notes::Notes;
use crate::arguments::{Choice, Files};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, shown};
use crate::origins;
use crate::table::Table;

pub struct Sources {
    pub scans: Vec<Scan>,
    /// For the output's footer, if a later listing would find it.
    pub record: Option<KeyValue>,
}

pub fn open(arguments: &Files, choice: &Choice, output: &Path) -> Outcome<Sources> {
    let table = Table::open(arguments, choice, true)?;
    let mut inputs = Vec::from_iter(&table.inputs);
    let all = || table.inputs.iter().chain(&table.ruled_out);
    let output = real_place(output);
    let is_output = |input: &Input| output.is_some() && input.real_path() == output;
    if all().any(|input| is_output(input) && !input.is_listed) {
        inputs.retain(|input| !(is_output(input) && input.is_listed));
    } else if let Some(found) = all().find(|input| is_output(input))
        && all().count() > 1
    {
        return Err(Failure::file(format_args!(
            "{}: the output is in a folder of inputs, and its rows are not known to be copies: \
             remove it to drop them, or name it as an input to keep them",
            found.name()
        )));
    }
    let mut notes = Notes::default();
    let mut scans = Vec::new();
    for input in &inputs {
        let scan = table.scan(input, &input.open()?)?;
        // A wrong column is the call's fault, while what a job refuses is the inputs'.
        scan.clone().reader()?;
        if !arguments.hive && choice.columns.is_none() {
            notes.partitions(scan.file());
        }
        scans.push(scan);
    }
    // A file that is rewritten in place keeps the record that it has.
    let needs_record = !inputs.iter().all(|input| is_output(input))
        && output
            .as_ref()
            .is_some_and(|output| arguments.files.iter().any(|input| is_near(output, input)));
    let record = needs_record.then(|| origins::record(scans.iter().map(Scan::file))).transpose()?;
    Ok(Sources { scans, record })
}

/// Refuses a folder of outputs within one of inputs. No one file of it could say whose rows it has.
pub fn check_apart(arguments: &Files, folder: &Path) -> Outcome {
    let output = real_place(folder).unwrap_or_default();
    match arguments.files.iter().find(|input| input.is_dir() && is_near(&output, input)) {
        Some(input) => Err(Failure::file(format_args!(
            "{}: it is within {}, whose rows would then be read twice",
            shown(folder),
            shown(input)
        ))),
        None => Ok(()),
    }
}

/// Whether `output` lies within the folder `input`, or beside the file.
fn is_near(output: &Path, input: &Path) -> bool {
    let Ok(real) = input.canonicalize() else { return false };
    if real.is_dir() {
        return output.starts_with(real);
    }
    // A link is listed in its own folder, and its target in another.
    real.parent() == output.parent() || real_folder(input).as_deref() == output.parent()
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
