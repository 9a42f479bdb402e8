//! Limits on the memory that a corrupt or hostile file can make the reader allocate.

use crate::base::error::{Remedy, Result};
use crate::base::sizes::narrow;

/// Limits on the memory that a file can make the reader allocate. The defaults are above what real
/// files need. The error for an exceeded limit names that limit.
///
/// ```
/// use marquetry::{Limits, OpenOptions, error::ErrorKind};
///
/// let options = OpenOptions::default().limits(Limits::default().footer_bytes(100));
/// let error = options.open("testdata/trips.parquet").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Limit);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Limits {
    pub(crate) footer_bytes: Limit,
    pub(crate) schema_depth: Limit,
    pub(crate) schema_width: Limit,
    pub(crate) page_bytes: Limit,
    pub(crate) batch_bytes: Limit,
    pub(crate) scan_bytes: Limit,
}

/// One limit, with the name that its error shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    name: &'static str,
    pub(crate) most: usize,
}

impl Limit {
    /// No limit. Used for work on values that are already in memory.
    pub(crate) const NONE: Self = Self { name: "", most: usize::MAX };

    #[inline]
    pub(crate) fn check(self, needed: usize) -> Result<()> {
        let Self { name, most } = self;
        if needed > most {
            let error = error!(Limit, "{needed} exceeds the {name} limit of {most}");
            return Err(error.with_remedy(Remedy::RaiseLimit));
        }
        Ok(())
    }
}

/// A limit on a running total.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) limit: Limit,
    spent: usize,
}

impl Budget {
    pub(crate) fn new(limit: Limit) -> Self {
        Self { limit, spent: 0 }
    }

    pub(crate) fn spend(&mut self, more: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(more);
        self.limit.check(self.spent)
    }
}

/// Returns `large` on 64-bit targets, and `small` on targets with a 4 GiB address space.
fn by_target(large: u64, small: u64) -> usize {
    narrow(if usize::BITS == 64 { large } else { small })
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            footer_bytes: Limit { name: "footer_bytes", most: by_target(256 << 20, 32 << 20) },
            schema_depth: Limit { name: "schema_depth", most: 128 },
            schema_width: Limit { name: "schema_width", most: 1 << 20 },
            page_bytes: Limit { name: "page_bytes", most: by_target(3 << 29, 256 << 20) },
            batch_bytes: Limit { name: "batch_bytes", most: by_target(1 << 30, 256 << 20) },
            scan_bytes: Limit { name: "scan_bytes", most: by_target(4 << 30, 1 << 30) },
        }
    }
}

impl Limits {
    /// Sets the maximum size of the footer, of each index and bloom filter, and of a leaf's min/max
    /// values. Default: 256 MiB, or 32 MiB on a 32-bit target.
    pub fn footer_bytes(mut self, bytes: usize) -> Self {
        self.footer_bytes.most = bytes;
        self
    }

    /// Sets how deeply groups may nest. Default: 128. Repetition and definition levels are held in
    /// one byte each, so a depth above 255 is treated as 255.
    pub fn schema_depth(mut self, depth: usize) -> Self {
        self.schema_depth.most = depth.min(255);
        self
    }

    /// Sets the maximum number of groups and leaves in a schema. Each leaf stores its whole path,
    /// so the sum of the leaves' depths, divided by eight, must also be within this limit. Default:
    /// 1,048,576.
    pub fn schema_width(mut self, nodes: usize) -> Self {
        self.schema_width.most = nodes;
        self
    }

    /// Sets the maximum size of a page, compressed or uncompressed. Default: 1.5 GiB, or 256 MiB on
    /// a 32-bit target, where most decoders cannot handle a larger page.
    pub fn page_bytes(mut self, bytes: usize) -> Self {
        self.page_bytes.most = bytes;
        self
    }

    /// Sets the maximum decoded size of one row, or of one dictionary, of a leaf column. Strings
    /// that are not copied out of their pages do not count. A scan ends a batch early to stay
    /// within this limit. Default: 1 GiB, or 256 MiB on a 32-bit target.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.batch_bytes.most = bytes;
        self
    }

    /// Sets the maximum memory for each morsel that a scan has in progress: the open pages,
    /// dictionaries and decoded rows of all columns together. Default: 4 GiB, or 1 GiB on a 32-bit
    /// target.
    ///
    /// The limit is per morsel because, with a limit on the whole scan, whether a file fails would
    /// depend on the number and timing of the threads.
    pub fn scan_bytes(mut self, bytes: usize) -> Self {
        self.scan_bytes.most = bytes;
        self
    }
}
