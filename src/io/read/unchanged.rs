//! Detects a file that is overwritten while being read.

use std::io;
use std::ops::Range;

use super::source::Source;
use crate::base::types::Bytes;

/// Wraps a source, and fails any read after which the source's version differs from the initial
/// one.
pub(crate) struct Unchanged<S> {
    source: S,
    version: Option<u64>,
}

impl<S: Source> Unchanged<S> {
    pub(crate) fn new(source: S) -> io::Result<Self> {
        Ok(Self { version: source.version()?, source })
    }

    /// Compares the versions. This must run after the read, because a write updates the
    /// modification time before the bytes.
    fn check<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        if self.version.is_some() && self.source.version()? != self.version {
            return Err(io::Error::other("the file was changed while it was being read"));
        }
        outcome
    }
}

impl<S: Source> Source for Unchanged<S> {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.check(self.source.read_at(offset, buffer))
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.check(self.source.read_range(range))
    }

    fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    fn merge_gap(&self) -> u64 {
        self.source.merge_gap()
    }

    fn version(&self) -> io::Result<Option<u64>> {
        Ok(self.version)
    }
}
