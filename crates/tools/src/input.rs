//! One file to read, wherever it is.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use marquetry::types::Bytes;
use marquetry::{OpenOptions, ParquetFile};

use crate::remote;

/// A file that has been named but not yet opened.
#[derive(Debug)]
pub struct Input {
    place: Place,
    /// Whether it was found in a folder.
    pub is_listed: bool,
    options: OpenOptions,
    /// What a preview found, until it is opened.
    previewed: Mutex<Option<marquetry::Result<ParquetFile>>>,
}

#[derive(Debug, Clone)]
pub enum Place {
    Path(PathBuf),
    /// Parquet is read from its end, so what cannot seek is held in memory.
    Held(String, Bytes),
    Remote(remote::Object),
}

impl Input {
    pub fn new(place: Place, is_listed: bool, options: OpenOptions) -> Self {
        Self { place, is_listed, options, previewed: Mutex::default() }
    }

    pub fn name(&self) -> String {
        match &self.place {
            Place::Path(path) => shown(path),
            Place::Held(name, _) => name.clone(),
            Place::Remote(object) => object.name.clone(),
        }
    }

    /// Where it is on this machine, with links followed.
    pub fn real_path(&self) -> Option<PathBuf> {
        if let Place::Path(path) = &self.place { path.canonicalize().ok() } else { None }
    }

    /// Opens it ahead of its turn. An error waits for that turn, and so does a remote footer,
    /// which would be slow to fetch again.
    pub fn preview(&self) -> Option<ParquetFile> {
        let outcome = self.open();
        let file = outcome.as_ref().ok().cloned();
        if outcome.is_err() || matches!(self.place, Place::Remote(_)) {
            *self.previewed.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        }
        file
    }

    /// As [`Self::open`], but a remote footer is kept for the next call.
    pub fn peek(&self) -> marquetry::Result<ParquetFile> {
        self.preview().map_or_else(|| self.open(), Ok)
    }

    /// A timeout in the preview of a later file must not fail the reads of this one.
    pub fn end_preview(&self) {
        if let Place::Remote(object) = &self.place {
            object.forget_timeout();
        }
    }

    pub fn open(&self) -> marquetry::Result<ParquetFile> {
        if let Some(outcome) = self.previewed.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            return outcome;
        }
        let options = self.options.clone().name(&self.name());
        match &self.place {
            Place::Path(path) => options.open(path),
            Place::Held(_, bytes) => options.open_source(bytes.clone()),
            Place::Remote(object) => options.open_source(object.clone()),
        }
    }
}

/// A path for a message. One that was meant as a URL may hold secrets.
pub fn shown(path: &Path) -> String {
    let text = path.display().to_string();
    if remote::may_hold_secrets(&text) && !path.exists() {
        remote::without_secrets(&text)
    } else {
        text
    }
}
