//! One file to read, wherever it is.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use marquetry::error::ErrorKind;
use marquetry::types::Bytes;
use marquetry::{OpenOptions, ParquetFile};

use crate::remote;

/// A file that has been named but not yet opened.
#[derive(Debug)]
pub struct Input {
    place: Place,
    /// Whether it was found in a folder.
    pub is_listed: bool,
    /// The folders above it whose names may give columns, the outermost first.
    pub folders: Vec<OsString>,
    options: OpenOptions,
    /// What it was when it was first opened.
    fingerprint: OnceLock<u64>,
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
    pub fn new(
        place: Place,
        is_listed: bool,
        folders: Vec<OsString>,
        options: OpenOptions,
    ) -> Self {
        Self {
            place,
            is_listed,
            folders,
            options,
            fingerprint: OnceLock::new(),
            previewed: Mutex::default(),
        }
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
        if outcome.is_err() || self.is_remote() {
            *self.previewed.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        }
        file
    }

    /// As [`Self::open`], but a remote footer is kept for the next call.
    pub fn peek(&self) -> marquetry::Result<ParquetFile> {
        self.preview().map_or_else(|| self.open(), Ok)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Remote(_))
    }

    /// A timeout in the preview of a later file must not fail the reads of this one.
    pub fn end_preview(&self) {
        if let Place::Remote(object) = &self.place {
            object.forget_timeout();
        }
    }

    /// What was learnt from an earlier opening has to hold, so a file that has changed is an error.
    pub fn open(&self) -> marquetry::Result<ParquetFile> {
        if let Some(outcome) = self.previewed.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            return outcome;
        }
        let options = self.options.clone().name(&self.name());
        let file = match &self.place {
            Place::Path(path) => options.open(path),
            Place::Held(_, bytes) => options.open_source(bytes.clone()),
            Place::Remote(object) => options.open_source(object.clone()),
        }?;
        let mut hasher = DefaultHasher::new();
        (file.source().version()?, file.metadata().bytes()).hash(&mut hasher);
        if *self.fingerprint.get_or_init(|| hasher.finish()) != hasher.finish() {
            let error = marquetry::Error::new(
                ErrorKind::Io,
                "the file was changed while it was being read",
            );
            return Err(error.in_file(self.name()));
        }
        Ok(file)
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
