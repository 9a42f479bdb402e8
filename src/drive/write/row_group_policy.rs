//! Decides when a row group ends, unless a memory budget ends it sooner.

use super::WriteOptions;
use crate::base::sizes::narrow;

/// The size of a row group is checked after at most this many rows.
const MOST_ROWS_PER_STEP: u64 = 64 << 10;
/// The same bound for content-defined pages, where a step is sized only from the earlier rows. This
/// bound is lower, so that rows which suddenly grow cannot take the row group far past its size.
const MOST_ROWS_BETWEEN_CHECKPOINTS: u64 = 8192;

/// The state of the open row group that the policy needs.
#[derive(Clone, Copy)]
pub(super) struct OpenRowGroup {
    pub(super) rows: u64,
    pub(super) encoded_bytes: u64,
    /// How many more pages the chunk with the most pages can take.
    pub(super) room_for_pages: usize,
}

/// The writer encodes a batch in steps, and asks the policy before each step how many rows to
/// encode. The answer is 0 if the row group has to end first, which is when:
///
/// - the row group has reached the maximum number of rows or of encoded bytes;
/// - an encrypted file's chunk has as many pages as the format's page ordinals allow;
/// - the next row has to start a row group, because the partition prefix changes there, or because
///   the chunk cannot keep the order of the batch's dictionary.
pub(super) struct RowGroupPolicy {
    most_rows: u64,
    most_bytes: u64,
    /// The row count at which to check the size next, if pages are content-defined. Such pages must
    /// not depend on where the caller's batches end, so the size is checked only at row counts that
    /// follow from the data alone.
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

    /// Returns how many rows, of about `row_bytes` each, to add to the row group next.
    /// `rows_to_cut` is the number of rows before the next row that has to start a row group. An
    /// empty row group takes at least one row.
    pub(super) fn rows_to_take(
        &mut self,
        open: OpenRowGroup,
        row_bytes: u64,
        rows_to_cut: usize,
    ) -> usize {
        let OpenRowGroup { rows, encoded_bytes, room_for_pages } = open;
        let room =
            if rows == 0 { self.most_bytes } else { self.most_bytes.saturating_sub(encoded_bytes) };
        // Set a minimum step. Rows shrink when encoded, so steps that are certain to fit would
        // become tiny as the row group fills up.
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
