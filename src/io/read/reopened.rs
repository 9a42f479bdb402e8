//! A file that holds no descriptor between reads.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::source::{Source, read_into_pool};
use crate::base::types::Bytes;

/// Opens its path for each read, and fails if another file has taken its place.
pub(crate) struct Reopened {
    path: PathBuf,
    version: Version,
}

#[derive(PartialEq)]
struct Version {
    size: u64,
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        Self { size: file.len(), modified: file.modified().ok(), created: file.created().ok() }
    }
}

impl Reopened {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, version: path.metadata()?.into() })
    }
}

impl Source for Reopened {
    fn size(&self) -> io::Result<u64> {
        Ok(self.version.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let file = File::open(&self.path)?;
        if Version::from(file.metadata()?) != self.version {
            return Err(io::Error::other("the file was changed while it was being read"));
        }
        file.read_at(offset, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        read_into_pool(range, |offset, buffer| self.read_at(offset, buffer))
    }
}
