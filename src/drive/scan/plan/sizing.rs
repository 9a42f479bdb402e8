//! How much work a morsel is given.

use super::split::Cost;
use crate::cpu::deserialize::{BATCH_ROWS, rows_within_budget};
use crate::drive::scan::builder::{Order, Scan};
use crate::format::metadata::ColumnChunkMetaData;

const MORSEL_ROWS: u64 = 100_000;
const MORSEL_BYTES: u64 = 64 << 20;
/// What a morsel aims to decode to. In order, its batches wait for their turn, and a worker stops
/// once a queue's read-ahead of them do.
const DECODED_BYTES: usize = 16 << 20;
/// A morsel that could not be cut below this has its columns spread over the threads.
const LARGE_BYTES: usize = 28 << 20;

impl Scan {
    /// Tells it how many threads run its morsels.
    pub(crate) fn shared_among(self, threads: usize) -> Self {
        Self { runs_alone: threads == 1, ..self }
    }

    /// What a morsel aims to stay within, whatever its columns.
    pub(crate) fn most_in_morsel(&self) -> Cost {
        Cost {
            rows: self.morsel_rows.unwrap_or(MORSEL_ROWS),
            bytes: self.morsel_bytes.unwrap_or(MORSEL_BYTES),
        }
    }

    /// What a morsel of these chunks aims to stay within.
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
            // Small pages that are read by their locations are held until their morsel ends.
            return Cost {
                rows: u64::MAX,
                bytes: if may_skip_pages { most.bytes } else { u64::MAX },
            };
        }
        let batch = self.batch_size.unwrap_or(1) as u64;
        let rows = rows_within_budget(chunks, DECODED_BYTES).max(batch).min(most.rows);
        // The pieces of a row group wait for each other's dictionaries, and may decompress a page
        // twice. That does not pay where a cut would take only a little off. A third more still
        // fits the read-ahead.
        let group_rows = chunks.first().map_or(0, |chunk| chunk.row_group().num_rows());
        let is_barely_over = (rows..=rows.saturating_add(rows / 3)).contains(&group_rows);
        Cost { rows: if is_barely_over { group_rows } else { rows }, ..most }
    }

    /// Each cut costs a new start for every leaf. Besides sharing out work, cuts bound what is
    /// fetched or reversed at once, and let a dynamic filter prune.
    fn gains_nothing_from_cuts(&self) -> bool {
        self.runs_alone
            && self.morsel_bytes.is_none()
            && self.dynamic_filters.is_empty()
            && self.order != Order::Reverse
            && !self.file.source().is_remote()
    }

    /// Whether so many `rows` of these chunks are too much to leave to one thread: the next would
    /// soon have to stop, and wait for its turn.
    pub(crate) fn is_large(&self, rows: u64, chunks: &[ColumnChunkMetaData]) -> bool {
        let batch = self.batch_size.unwrap_or(BATCH_ROWS) as u64;
        let fitting = || rows_within_budget(chunks, LARGE_BYTES).max(batch);
        rows > self.morsel_rows.unwrap_or_else(fitting)
    }
}
