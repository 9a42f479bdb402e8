//! A file source that keeps no descriptor open between reads.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::source::{Source, read_into_pool, version_of};
use crate::base::types::Bytes;

/// A source that opens a path for each read. The version comes from whichever file is at the path,
/// so a replaced file is detected.
pub(crate) struct Reopened(PathBuf);

impl Reopened {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        std::path::absolute(path).map(Self)
    }
}

impl Source for Reopened {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        File::open(&self.0)?.read_at(offset, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        read_into_pool(range, |offset, buffer| self.read_at(offset, buffer))
    }

    fn version(&self) -> io::Result<Option<u64>> {
        Ok(Some(version_of(&self.0.metadata()?)))
    }
}
