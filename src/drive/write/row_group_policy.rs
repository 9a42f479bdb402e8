//! The one place that decides when a row group ends.

use super::WriteOptions;
use crate::base::sizes::narrow;

/// The size of a row group is checked after at most this many rows.
const MOST_ROWS_PER_STEP: u64 = 64 << 10;
/// The same under content-defined pages, where a step is sized from the rows before it alone. It is
/// lower so that rows which suddenly grow cannot take the row group far past its size.
const MOST_ROWS_BETWEEN_CHECKPOINTS: u64 = 8192;

/// What the policy looks at in the open row group.
#[derive(Clone, Copy)]
pub(super) struct OpenRowGroup {
    pub(super) rows: u64,
    pub(super) encoded_bytes: u64,
    /// How many more pages its fullest chunk can take.
    pub(super) room_for_pages: usize,
}

/// The writer encodes a batch in steps, and before each step asks how many rows it may take. The
/// answer is 0 when the row group has to end first, which is when:
///
/// - it has reached the most rows, or the most encoded bytes;
/// - a chunk has as many pages as encryption can number;
/// - the next row has to start a row group, because the partition prefix changes there or because its
///   ordered dictionary cannot continue the chunk's.
pub(super) struct RowGroupPolicy {
    most_rows: u64,
    most_bytes: u64,
    /// Content-defined pages must not depend on where the caller's batches end. So the size is then
    /// checked only at row counts that follow from the data alone, and this is the next of them.
    next_checkpoint: Option<u64>,
}

impl RowGroupPolicy {
    pub(super) fn new(options: &WriteOptions, is_content_defined: bool) -> Self {
        Self {
            most_rows: options.row_group_rows,
            most_bytes: options.row_group_bytes,
            next_checkpoint: is_content_defined.then_some(0),
        }
    }

    /// How many rows of about `row_bytes` each the row group takes next. `rows_to_cut` is how many come
    /// before one that has to start a row group. An empty row group takes at least one.
    pub(super) fn rows_to_take(
        &mut self,
        open: OpenRowGroup,
        row_bytes: u64,
        rows_to_cut: usize,
    ) -> usize {
        let OpenRowGroup { rows, encoded_bytes, room_for_pages } = open;
        let room =
            if rows == 0 { self.most_bytes } else { self.most_bytes.saturating_sub(encoded_bytes) };
        // Rows shrink as they are encoded, so steps that were sure to fit the room would get tiny.
        let least = (rows / 64).max(1);
        let by_size = match &mut self.next_checkpoint {
            Some(next) if rows == 0 => {
                *next = 1;
                1
            }
            Some(next) if rows < *next => *next - rows,
            _ if room == 0 => 0,
            Some(next) => {
                let fitting = room / (encoded_bytes / rows).max(1);
                *next += fitting.max(least).min(rows.min(MOST_ROWS_BETWEEN_CHECKPOINTS));
                *next - rows
            }
            None => (room / row_bytes).max(least).min(MOST_ROWS_PER_STEP),
        };
        // Each row may start a page.
        narrow(by_size.min(self.most_rows - rows)).min(room_for_pages).min(rows_to_cut)
    }
}
