//! The counters of a scan: bytes read, and rows pruned or filtered out.

use std::io;
use std::ops::{AddAssign, Range};
use std::sync::{Arc, Mutex};

use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::io::read::Source;
use crate::skip::prune::{PageIndexPruner, Pruner};

/// Counts of a scan's work so far. The footer was read before the scan, and is not counted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// The number of bytes requested from the source.
    pub bytes_read: u64,
    /// The number of reads from the source.
    pub reads: u64,
    /// The number of morsels planned.
    pub morsels: u64,
    /// The number of rows that were decoded for a filter, and did not pass.
    pub rows_filtered: u64,
    /// One entry for each pruner that has run.
    pruned: Vec<Pruned>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Pruned {
    pruner: String,
    row_groups: u64,
    rows: u64,
}

impl Metrics {
    /// Returns each pruner's name, with the number of whole row groups that the pruner removed.
    pub fn row_groups_pruned_by(&self) -> impl Iterator<Item = (&str, u64)> {
        self.pruned.iter().map(|entry| (&*entry.pruner, entry.row_groups))
    }

    /// Returns the number of whole row groups that all pruners removed.
    pub fn row_groups_pruned(&self) -> u64 {
        self.pruned.iter().map(|entry| entry.row_groups).sum()
    }

    /// Returns the number of rows that the pruner with this name removed.
    pub fn rows_pruned_by(&self, pruner: &str) -> u64 {
        self.pruned.iter().find(|entry| entry.pruner == pruner).map_or(0, |entry| entry.rows)
    }

    /// Returns the number of rows that the page index removed.
    pub fn page_index_rows_pruned(&self) -> u64 {
        self.rows_pruned_by(PageIndexPruner.name())
    }

    pub(super) fn add_pruned(&mut self, pruner: &str, row_groups: u64, rows: u64) {
        match self.pruned.iter_mut().find(|entry| entry.pruner == pruner) {
            Some(entry) => {
                entry.row_groups += row_groups;
                entry.rows = entry.rows.saturating_add(rows);
            }
            None => self.pruned.push(Pruned { pruner: pruner.to_owned(), row_groups, rows }),
        }
    }

    pub(crate) fn add_read(&mut self, bytes: u64) {
        self.reads += 1;
        self.bytes_read += bytes;
    }
}

impl AddAssign<&Metrics> for Metrics {
    fn add_assign(&mut self, other: &Self) {
        self.bytes_read += other.bytes_read;
        self.reads += other.reads;
        self.morsels += other.morsels;
        self.rows_filtered += other.rows_filtered;
        for entry in &other.pruned {
            self.add_pruned(&entry.pruner, entry.row_groups, entry.rows);
        }
    }
}

/// A source whose reads are counted.
#[derive(Clone)]
pub(super) struct Counted {
    pub(super) source: Arc<dyn Source>,
    pub(super) metrics: Arc<Mutex<Metrics>>,
}

impl Source for Counted {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        lock(&self.metrics).add_read(buffer.len() as u64);
        self.source.read_at(offset, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        lock(&self.metrics).add_read(range.end - range.start);
        self.source.read_range(range)
    }

    fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    fn merge_gap(&self) -> u64 {
        self.source.merge_gap()
    }
}
