use crate::base::error::{Remedy, Result};
use crate::base::sizes::narrow;

/// Ceilings on what a file can make the reader allocate. The defaults are above what real files
/// need, and a refusal names the limit.
///
/// ```
/// use marquetry::{Limits, OpenOptions, error::ErrorKind};
///
/// let options = OpenOptions::default().limits(Limits::default().footer_bytes(100));
/// let error = options.open("testdata/trips.parquet").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Limit);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) footer_bytes: Limit,
    pub(crate) schema_depth: Limit,
    pub(crate) schema_width: Limit,
    pub(crate) page_bytes: Limit,
    pub(crate) batch_bytes: Limit,
    pub(crate) scan_bytes: Limit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limit {
    name: &'static str,
    pub(crate) most: usize,
}

impl Limit {
    /// For work on values that the caller already holds.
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

/// A default for 64-bit targets, or for those that have 4 GiB in all.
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
    /// The size of the footer, of each index and bloom filter, and of a leaf's bounds. Default: 256 MiB,
    /// or 32 MiB on a 32-bit target.
    pub fn footer_bytes(mut self, bytes: usize) -> Self {
        self.footer_bytes.most = bytes;
        self
    }

    /// How deeply groups may nest. Default: 128. Levels are bytes, so more than 255 counts as 255.
    pub fn schema_depth(mut self, depth: usize) -> Self {
        self.schema_depth.most = depth.min(255);
        self
    }

    /// How many groups and leaves a schema may have, where a leaf counts once for every eight
    /// levels of its depth. Default: 1,048,576.
    pub fn schema_width(mut self, nodes: usize) -> Self {
        self.schema_width.most = nodes;
        self
    }

    /// The size of a page, before or after decompression. Default: 1.5 GiB, or 256 MiB on a 32-bit
    /// target, where most encodings can have no more.
    pub fn page_bytes(mut self, bytes: usize) -> Self {
        self.page_bytes.most = bytes;
        self
    }

    /// What one leaf column may decode to in one row or one dictionary, not counting strings that
    /// stay in their pages. A scan ends its batches early to stay within it. Default: 1 GiB, or
    /// 256 MiB on a 32-bit target.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.batch_bytes.most = bytes;
        self
    }

    /// What a scan may hold in all its columns together for each morsel under way: their open
    /// pages, their dictionaries and their decoded rows. Default: 4 GiB, or 1 GiB on a 32-bit target.
    pub fn scan_bytes(mut self, bytes: usize) -> Self {
        self.scan_bytes.most = bytes;
        self
    }
}
