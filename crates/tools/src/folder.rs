//! The files of a folder that hold a table's rows.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use marquetry::read::Source;
use marquetry_object_store::folders::{self, Role};

/// Whether the file at `path`, to which `names` lead from the listed folder, is to be read. With
/// `all_files`, the folder of a table format is not refused.
pub fn is_data<S: Source>(
    path: impl Display,
    names: &[&str],
    all_files: bool,
    open: impl FnOnce() -> io::Result<S>,
) -> io::Result<bool> {
    let is_parquet = || {
        let start = open().and_then(|source| source.read_range(0..source.size()?.min(4)));
        let start = start.map_err(|error| io::Error::other(format!("{path}: {error}")))?;
        Ok::<_, io::Error>(folders::starts_as_parquet(&start))
    };
    match folders::role_of(names) {
        Role::Data => Ok(true),
        Role::Unknown => is_parquet(),
        Role::Doubtful if is_parquet()? => Err(io::Error::other(format!(
            "{path} is Parquet, but is named as a backup or an unfinished copy: rename it to have it \
             read, or move it away"
        ))),
        Role::Log(format) if !all_files => {
            Err(table_refusal(format, &format_args!("{path} shows that it is")))
        }
        _ => Ok(false),
    }
}

pub fn table_refusal(format: &str, evidence: &dyn Display) -> io::Error {
    io::Error::other(format!(
        "{evidence} a table of {format}, whose log says which rows count; --all-files reads every \
         file, with removed rows too"
    ))
}

fn check_is_in_no_table(folder: &Path, all_files: bool) -> io::Result<()> {
    match folders::table_above(folder).filter(|_| !all_files) {
        Some((format, table)) => Err(table_refusal(
            format,
            &format_args!("it lies within {}, which is", table.display()),
        )),
        None => Ok(()),
    }
}

fn is_data_beneath(folder: &Path, path: &Path, all_files: bool) -> io::Result<bool> {
    let names = Vec::from_iter(
        path.strip_prefix(folder).unwrap_or(path).iter().map(|name| name.to_string_lossy()),
    );
    let names = Vec::from_iter(names.iter().map(|name| &**name));
    is_data(path.display(), &names, all_files, || std::fs::File::open(path))
}

/// The data files among or beneath the `matches` of a pattern that starts at `folder`, each once.
pub fn list_matches(
    folder: &Path,
    matches: &[PathBuf],
    all_files: bool,
) -> io::Result<Vec<PathBuf>> {
    let mut files = BTreeSet::new();
    for path in matches {
        let found = if path.is_dir() { list(path, all_files)? } else { vec![path.clone()] };
        for file in found {
            if is_data_beneath(folder, &file, all_files)? {
                check_is_in_no_table(&file, all_files)?;
                files.insert(file);
            }
        }
    }
    Ok(Vec::from_iter(files))
}

/// The data files at any depth beneath `folder`, in the order of their names.
pub fn list(folder: &Path, all_files: bool) -> io::Result<Vec<PathBuf>> {
    check_is_in_no_table(folder, all_files)?;
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let shows_table = !all_files && folders::format_with_log_in(&name).is_some();
        entry.depth() == 0
            || !entry.file_type().is_dir()
            || !folders::is_hidden_folder(&name)
            || shows_table
    };
    let mut files = Vec::new();
    let mut entered = HashMap::new();
    for entry in entries.filter_entry(is_entered) {
        let entry = match entry {
            // An editor's lock is a link to nowhere.
            Err(error)
                if error
                    .path()
                    .and_then(Path::file_name)
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) =>
            {
                continue;
            }
            entry => entry.map_err(io::Error::other)?,
        };
        if entry.file_type().is_dir()
            && let Some(other) =
                entered.insert(entry.path().canonicalize()?, entry.path().to_owned())
        {
            return Err(io::Error::other(format!(
                "{} and {} are one folder, whose rows would be read twice",
                other.display(),
                entry.path().display()
            )));
        }
        if entry.file_type().is_file() && is_data_beneath(folder, entry.path(), all_files)? {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
