//! Chooses the size of morsels.

use super::split::Cost;
use crate::cpu::deserialize::{BATCH_ROWS, rows_within_budget};
use crate::drive::scan::builder::{Order, Scan};
use crate::format::metadata::ColumnChunkMetaData;

const MORSEL_ROWS: u64 = 100_000;
const MORSEL_BYTES: u64 = 64 << 20;
/// The decoded size that a morsel aims for. In an ordered scan, a morsel's batches wait until
/// earlier morsels have been consumed, and the worker stalls once the waiting batches fill the
/// queue's read-ahead. So this is a little below the default read-ahead of 20 MiB.
const DECODED_BYTES: usize = 16 << 20;
/// If a part cannot be split below this decoded size, the morsel's columns are decoded in parallel.
const LARGE_BYTES: usize = 28 << 20;

impl Scan {
    /// Tells the scan how many threads will run the morsels.
    pub(crate) fn shared_among(self, threads: usize) -> Self {
        Self { runs_alone: threads == 1, ..self }
    }

    /// Returns the morsel budget from the options alone, regardless of the columns.
    pub(crate) fn most_in_morsel(&self) -> Cost {
        Cost {
            rows: self.morsel_rows.unwrap_or(MORSEL_ROWS),
            bytes: self.morsel_bytes.unwrap_or(MORSEL_BYTES),
        }
    }

    /// Returns the budget for a morsel of these chunks.
    pub(super) fn morsel_budget(
        &self,
        chunks: &[ColumnChunkMetaData],
        may_skip_pages: bool,
    ) -> Cost {
        let most = self.most_in_morsel();
        if self.morsel_rows.is_some() {
            return most;
        }
        if self.gains_nothing_from_cuts() {
            // Small pages that are read by their locations stay in memory until the morsel ends, so
            // a scan that skips pages still needs a bound on bytes.
            return Cost {
                rows: u64::MAX,
                bytes: if may_skip_pages { most.bytes } else { u64::MAX },
            };
        }
        let batch = self.batch_size.unwrap_or(1) as u64;
        let rows = rows_within_budget(chunks, DECODED_BYTES).max(batch).min(most.rows);
        // The morsels of a split row group wait for each other's dictionaries, and may decompress a
        // page twice. That is not worth it for a row group that is only slightly too large. A third
        // more still fits the read-ahead.
        let group_rows = chunks.first().map_or(0, |chunk| chunk.row_group().num_rows());
        let is_barely_over = (rows..=rows.saturating_add(rows / 3)).contains(&group_rows);
        Cost { rows: if is_barely_over { group_rows } else { rows }, ..most }
    }

    /// Returns `true` if splitting row groups would only add the cost of restarting every leaf's
    /// decoder. Splits are useful to share work among threads, to bound how much is fetched or
    /// reversed at once, and to let a dynamic filter prune.
    fn gains_nothing_from_cuts(&self) -> bool {
        self.runs_alone
            && self.morsel_bytes.is_none()
            && self.dynamic_filters.is_empty()
            && self.order != Order::Reverse
            && !self.file.source().is_remote()
    }

    /// Returns `true` if `rows` rows of these chunks are too many to leave to one thread. The
    /// thread with the next morsel would fill its read-ahead, and then sit idle.
    pub(crate) fn is_large(&self, rows: u64, chunks: &[ColumnChunkMetaData]) -> bool {
        let batch = self.batch_size.unwrap_or(BATCH_ROWS) as u64;
        let fitting = || rows_within_budget(chunks, LARGE_BYTES).max(batch);
        rows > self.morsel_rows.unwrap_or_else(fitting)
    }
}
