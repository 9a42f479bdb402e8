//! From what the user typed to open files.

use std::io::Read;
use std::path::{Path, PathBuf};

use marquetry::ParquetFile;
use marquetry::types::Bytes;

use crate::arguments::Files;
use crate::failure::{Failure, Outcome};
use crate::remote;

/// A file that has been named but not yet opened, so that a large folder needs few descriptors.
#[derive(Debug, Clone)]
pub enum Input {
    Path(PathBuf),
    /// Parquet is read from its end, so what cannot seek is held in memory.
    Held(String, Bytes),
    Remote(remote::Object),
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Held(name, _) => name.clone(),
            Self::Remote(object) => object.name.clone(),
        }
    }

    pub fn open(&self) -> marquetry::Result<ParquetFile> {
        let name = self.name();
        let file = match self {
            Self::Path(path) => ParquetFile::open(path),
            Self::Held(_, bytes) => ParquetFile::new(bytes.clone()),
            Self::Remote(object) => ParquetFile::new(object.clone()),
        };
        file.map(|file| file.named(&name)).map_err(|error| error.in_file(&name))
    }
}

/// Every file that `files` stands for. There is at least one.
pub fn list(files: &Files) -> Outcome<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in &files.files {
        let before = inputs.len();
        let failed = |error: &dyn std::fmt::Display| {
            Failure::file(format_args!("{}: {error}", path.display()))
        };
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            inputs.push(Input::Held("standard input".to_owned(), bytes.into()));
        } else if let Some(url) =
            path.to_str().filter(|text| text.contains("://") && !path.exists())
        {
            inputs.extend(remote::list(url)?.into_iter().map(Input::Remote));
        } else if path.is_dir() {
            let entries =
                walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            for entry in entries.filter_entry(|entry| {
                entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())
            }) {
                let entry = entry.map_err(|error| failed(&error))?;
                if entry.file_type().is_file() && is_parquet(&entry.file_name().to_string_lossy()) {
                    inputs.push(Input::Path(entry.into_path()));
                }
            }
        } else if path.exists() && !path.is_file() {
            inputs.push(Input::Held(
                path.display().to_string(),
                std::fs::read(path).map_err(|error| failed(&error))?.into(),
            ));
        } else {
            inputs.push(Input::Path(path.clone()));
        }
        if inputs.len() == before {
            return Err(failed(&"there is no .parquet file in it"));
        }
    }
    Ok(inputs)
}

/// Table formats keep their own records under such names.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

pub fn is_parquet(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        ["parquet", "parq", "pq"].contains(&&*extension.to_lowercase())
    })
}
