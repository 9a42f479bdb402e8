//! Which files beneath a folder hold a table's rows. It goes by names, so it serves any store.
//!
//! ```
//! use marquetry_object_store::folders::{Role, role_of};
//!
//! assert_eq!(role_of(&["year=2026", "part-0.parquet"]), Role::Data);
//! assert_eq!(role_of(&["_temporary", "part-1.parquet"]), Role::Hidden);
//! assert_eq!(role_of(&["_delta_log", "0.json"]), Role::Log("Delta"));
//! ```

use std::path::{Path, PathBuf};

/// What a file is to the table in whose folder it lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Its extension is Parquet's.
    Data,
    /// It is data if it [starts as Parquet](starts_as_parquet).
    Unknown,
    /// Its name marks a backup or an unfinished copy. If it starts as Parquet, its rows may or may
    /// not be in another file too, so the folder has to be refused.
    Doubtful,
    /// Writers stage their work, and keep their own records, under such names.
    Hidden,
    /// It belongs to the log of this table format, which alone says which rows are in the table.
    Log(&'static str),
}

/// What may follow Parquet's extension in the name of a data file.
const CODEC_ENDINGS: [&str; 9] =
    ["snappy", "gz", "gzip", "zst", "zstd", "lz4", "br", "brotli", "encrypted"];
const COPY_ENDINGS: [&str; 10] =
    ["bak", "backup", "old", "orig", "copy", "tmp", "temp", "part", "partial", "crdownload"];

/// The role of the file to which `names` lead from the table's folder.
pub fn role_of(names: &[&str]) -> Role {
    let Some((name, folders)) = names.split_last() else { return Role::Hidden };
    if let Some(format) = folders.iter().find_map(|folder| format_with_log_in(folder)) {
        return Role::Log(format);
    }
    if folders.iter().any(|folder| is_hidden_folder(folder)) {
        return Role::Hidden;
    }
    if name.starts_with('.') {
        return if name.starts_with(".hoodie_partition_metadata") {
            Role::Log("Hudi")
        } else {
            Role::Hidden
        };
    }
    if folders.last() == Some(&"metadata") && is_iceberg_metadata(name) {
        return Role::Log("Iceberg");
    }
    let name = name.to_lowercase();
    let ending = name.rsplit_once('.').unwrap_or_default().1;
    let is_renamed =
        [".parquet.", ".parq.", ".pq."].iter().any(|extension| name.contains(extension))
            && !CODEC_ENDINGS.contains(&ending);
    match ending {
        "parquet" | "parq" | "pq" => Role::Data,
        // Hadoop writes a file under this ending until it is whole.
        "_copying_" => Role::Hidden,
        _ if name.starts_with('_') => Role::Hidden,
        _ if COPY_ENDINGS.contains(&ending) || name.ends_with('~') || is_renamed => Role::Doubtful,
        _ => Role::Unknown,
    }
}

/// Whether no file beneath a folder of this name is data. `_key=value` is a partition all the same.
pub fn is_hidden_folder(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// The table format that keeps its log in a hidden folder of this name.
pub fn format_with_log_in(folder: &str) -> Option<&'static str> {
    match folder {
        "_delta_log" => Some("Delta"),
        ".hoodie" => Some("Hudi"),
        _ => None,
    }
}

pub(crate) fn is_iceberg_metadata(name: &str) -> bool {
    name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")
}

/// Whether these first bytes of a file are Parquet's. Going by its end would take a file that was cut
/// short for no data, and lose its rows without an error.
pub fn starts_as_parquet(start: &[u8]) -> bool {
    start.starts_with(b"PAR1") || start.starts_with(b"PARE")
}

/// The format and the folder of the table among whose data a local `folder` lies.
pub fn table_above(folder: &Path) -> Option<(&'static str, PathBuf)> {
    let folder = folder.canonicalize().ok()?;
    folder.ancestors().find_map(|inner| {
        let table = inner.parent()?;
        let by_log = ["_delta_log", ".hoodie"].into_iter().find(|log| table.join(log).is_dir());
        let by_metadata = || {
            let mut entries =
                inner.ends_with("data").then(|| table.join("metadata"))?.read_dir().ok()?.flatten();
            entries
                .any(|entry| is_iceberg_metadata(&entry.file_name().to_string_lossy()))
                .then_some("Iceberg")
        };
        Some((by_log.and_then(format_with_log_in).or_else(by_metadata)?, table.to_owned()))
    })
}
