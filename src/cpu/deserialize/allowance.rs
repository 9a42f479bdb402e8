//! How the leaves of a batch share its budget.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::error::Result;
use crate::base::limits::Limit;
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::slot_bytes;

/// The most rows in a batch, unless the caller says otherwise.
pub(crate) const BATCH_ROWS: usize = 8192;
/// The most bytes in a batch, unless the caller says otherwise.
pub(crate) const BATCH_BYTES: usize = 32 << 20;

/// About how many rows of these chunks fit in `budget`, and at least one. It rests on the footer's
/// sizes, so it only spares batches from being cut: the [`Allowance`] is what bounds them.
pub(crate) fn rows_within_budget(chunks: &[ColumnChunkMetaData], budget: usize) -> u64 {
    let row_bytes = |chunk: &ColumnChunkMetaData| {
        let data_type = chunk.descriptor().data_type();
        let slots = chunk.num_values().saturating_mul(slot_bytes(data_type) as u64);
        let strings = if data_type.is_variable() { chunk.uncompressed_size() } else { 0 };
        slots.saturating_add(strings).div_ceil(chunk.row_group().num_rows().max(1))
    };
    let row_bytes = chunks.iter().map(row_bytes).fold(0, u64::saturating_add);
    // An eighth is left for rows above the average.
    ((budget - budget / 8) as u64 / row_bytes.max(1)).max(1)
}

/// What leaves may decode of one window. Each may go on while the budget has room, so a batch that
/// fits is never cut. Each also has a share that no other can take, so that one large leaf does not
/// leave the others a row at a time. Together that is at most twice the budget.
#[derive(Debug)]
pub(crate) struct Allowance {
    budget: usize,
    share: usize,
    decoded: AtomicUsize,
    /// The bytes of open pages and dictionaries.
    pages: AtomicUsize,
    /// On those two together.
    limit: Limit,
}

/// What leaves hold.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Held {
    pub(super) decoded: usize,
    pub(super) pages: usize,
}

impl Allowance {
    pub(super) fn new(budget: usize, leaves: usize, held: Held, limit: Limit) -> Self {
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

    /// What is left for a leaf that has `spent` this much.
    pub(super) fn room(&self, spent: usize) -> usize {
        let common = self.budget.saturating_sub(self.decoded.load(Relaxed));
        common.max(self.share.saturating_sub(spent))
    }

    /// Counts what a leaf has decoded, and by how much its open page and dictionary have grown.
    pub(super) fn spend(&self, more: Held) -> Result<()> {
        let decoded = self.decoded.fetch_add(more.decoded, Relaxed).saturating_add(more.decoded);
        let pages = self.pages.fetch_add(more.pages, Relaxed).saturating_add(more.pages);
        self.limit.check(decoded.saturating_add(pages))
    }
}
