//! Shares a batch's byte budget among the batch's leaves.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::Result;
use crate::base::limits::Limit;
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::slot_bytes;

/// The default maximum number of rows in a batch.
pub(crate) const BATCH_ROWS: usize = 8192;
/// The default maximum number of bytes in a batch.
pub(crate) const BATCH_BYTES: usize = 32 << 20;

/// Estimates how many rows of `chunks` fit in `budget`. Returns at least 1.
///
/// The estimate uses the footer's sizes, which may be wrong, so it only serves to avoid cutting
/// batches short. The [`Allowance`] is what enforces the budget.
pub(crate) fn rows_within_budget(chunks: &[ColumnChunkMetaData], budget: usize) -> u64 {
    let row_bytes = |chunk: &ColumnChunkMetaData| {
        let data_type = chunk.descriptor().data_type();
        let slots = chunk.num_values().saturating_mul(slot_bytes(data_type) as u64);
        let strings = if data_type.is_variable() { chunk.uncompressed_size() } else { 0 };
        slots.saturating_add(strings).div_ceil(chunk.row_group().num_rows().max(1))
    };
    let row_bytes = chunks.iter().map(row_bytes).fold(0, u64::saturating_add);
    // Leave an eighth of the budget for rows that are larger than average.
    ((budget - budget / 8) as u64 / row_bytes.max(1)).max(1)
}

/// The bytes that the leaves may decode for one window.
///
/// Any leaf may continue while the common budget has room, so a batch that fits is never cut short.
/// Each leaf also has a reserved share, so that one large leaf cannot force the others to decode a
/// row at a time. The total is therefore at most twice the budget.
#[derive(Debug)]
pub(crate) struct Allowance {
    budget: usize,
    /// The bytes reserved for each leaf.
    share: usize,
    decoded: AtomicUsize,
    /// The bytes of open pages and dictionaries.
    pages: AtomicUsize,
    /// The limit on `decoded + pages`. `scan_bytes` applies to each morsel separately, because a
    /// limit on all morsels together would make errors depend on the threads.
    limit: Limit,
}

/// The bytes that leaves hold: decoded rows, and open pages with their dictionaries.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct MemoryUse {
    pub(super) decoded: usize,
    pub(super) pages: usize,
}

impl Allowance {
    pub(super) fn new(budget: usize, leaves: usize, held: MemoryUse, limit: Limit) -> Self {
        Self {
            budget,
            share: budget / leaves.max(1),
            decoded: held.decoded.into(),
            pages: held.pages.into(),
            limit,
        }
    }

    pub(super) fn share(&self) -> usize {
        self.share
    }

    /// Returns the bytes left for a leaf that has already decoded `spent` bytes.
    pub(super) fn room(&self, spent: usize) -> usize {
        let common = self.budget.saturating_sub(self.decoded.load(Relaxed));
        common.max(self.share.saturating_sub(spent))
    }

    /// Records the bytes that a leaf has decoded, and the growth of the leaf's open page and
    /// dictionary. Fails if the total exceeds the limit.
    pub(super) fn spend(&self, more: MemoryUse) -> Result<()> {
        let decoded = self.decoded.fetch_add(more.decoded, Relaxed).saturating_add(more.decoded);
        let pages = self.pages.fetch_add(more.pages, Relaxed).saturating_add(more.pages);
        self.limit.check(decoded.saturating_add(pages))
    }
}
