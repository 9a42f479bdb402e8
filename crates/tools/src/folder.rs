//! Which files of a folder hold a table's rows.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use marquetry::read::Source;

use crate::output::note;

/// Table formats keep their own records under such names.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

pub fn has_parquet_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        ["parquet", "parq", "pq"].contains(&&*extension.to_lowercase())
    })
}

/// Hive and Trino give their files no extension, and Spark may end them with a counter, as `.c000`.
fn lacks_extension(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, last)| {
        last.strip_prefix('c').unwrap_or(last).bytes().all(|byte| byte.is_ascii_digit())
            && !name.contains(".parq")
    })
}

/// Whether the file at `path`, whose last part is `name`, is to be read. Parquet under another
/// extension, such as the backup `a.parquet.bak`, is not, and gets a note.
pub fn is_data<S: Source>(
    path: impl Display,
    name: &str,
    open: impl FnOnce() -> io::Result<S>,
) -> io::Result<bool> {
    if has_parquet_extension(name) {
        return Ok(true);
    }
    let is_parquet = open().and_then(|source| starts_as_parquet(&source));
    if lacks_extension(name) {
        return is_parquet.map_err(|error| io::Error::other(format!("{path}: {error}")));
    }
    if is_parquet.unwrap_or(false) {
        note(&format!("{path} is passed over for its extension; name it to have it read"));
    }
    Ok(false)
}

/// By its start and not its end, so that a file that was cut short is an error and not a loss.
fn starts_as_parquet(source: &impl Source) -> io::Result<bool> {
    Ok(source.size()? >= 4 && matches!(&source.read_range(0..4)?[..], b"PAR1" | b"PARE"))
}

/// The data files at any depth beneath `folder`, in the order of their names.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())
    };
    let mut files = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        let entry = entry.map_err(io::Error::other)?;
        if !entry.file_type().is_file() {
            continue;
        }
        let name = entry.file_name().to_string_lossy();
        if is_data(entry.path().display(), &name, || std::fs::File::open(entry.path()))? {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// The folders in `path` that are named `key=value`, the innermost first.
pub fn partition_folders(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let folders = path.rsplit(['/', std::path::MAIN_SEPARATOR]).skip(1);
    folders.filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.is_empty())
}
