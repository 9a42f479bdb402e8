//! Splits a row selection into windows, each of which normally yields one batch.

use std::ops::Range;

use crate::base::sizes::narrow;
use crate::base::types::Bitmap;
use crate::model::selection::RowSelection;

/// A window of scattered rows spans at most this many times the batch size.
const WIDEST_IN_BATCHES: u64 = 32;
/// A window of scattered rows also spans at most this many rows, or the batch size if that is
/// larger. This bounds the size of the mask.
const WIDEST_IN_ROWS: u64 = 1 << 24;

/// A range of a row group's rows, and which rows in the range are selected.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Window {
    pub(crate) rows: Range<u64>,
    /// A bit for each row in `rows`, or `None` if all rows are selected.
    pub(crate) mask: Option<Bitmap>,
}

impl Window {
    pub(crate) fn masked(rows: Range<u64>, mask: Bitmap) -> Self {
        Self { rows, mask: (!mask.all()).then_some(mask) }
    }

    /// Returns the number of selected rows.
    pub(crate) fn count(&self) -> usize {
        self.mask.as_ref().map_or(self.bit(self.rows.end), Bitmap::count_ones)
    }

    fn bit(&self, row: u64) -> usize {
        narrow(row - self.rows.start)
    }

    /// Returns the `nth` selected row at or after `row`, counting from zero, or else the window's
    /// end.
    pub(crate) fn nth_from(&self, row: u64, nth: usize) -> u64 {
        let row = row.max(self.rows.start);
        match &self.mask {
            Some(mask) if row < self.rows.end => mask
                .find(true, self.bit(row), nth)
                .map_or(self.rows.end, |bit| self.rows.start + bit as u64),
            _ => self.rows.end.min(row + nth as u64),
        }
    }

    /// Returns the row after the last selected one, if the selected rows lie close together and a
    /// far longer gap follows. A filter that leaves such a cluster has often found all its matches.
    pub(super) fn cluster_end(&self) -> Option<u64> {
        const GAP_IN_CLUSTERS: usize = 8;
        let mask = self.mask.as_ref()?;
        let first = mask.find(true, 0, 0)?;
        let last_word = mask.words().iter().rposition(|&word| word != 0)?;
        let end = last_word * 64 + mask.words()[last_word].ilog2() as usize + 1;
        ((mask.len() - end) / GAP_IN_CLUSTERS >= end - first).then(|| self.rows.start + end as u64)
    }

    /// Returns the selected rows in order, numbered so that the row group starts at `first_row`.
    pub(crate) fn wanted(&self, first_row: u64) -> Vec<u64> {
        let rows = first_row + self.rows.start..first_row + self.rows.end;
        match &self.mask {
            Some(mask) => mask.ones().map(|bit| rows.start + bit as u64).collect(),
            None => rows.collect(),
        }
    }

    /// Keeps the rows before `row`, and returns the rest.
    pub(crate) fn split_off(&mut self, row: u64) -> Self {
        let rest = self.part(row..self.rows.end);
        *self = self.part(self.rows.start..row);
        rest
    }

    pub(super) fn part(&self, rows: Range<u64>) -> Self {
        match &self.mask {
            Some(mask) => {
                let mask = mask.slice(self.bit(rows.start)..self.bit(rows.end));
                Self::masked(rows, mask)
            }
            None => Self { rows, mask: None },
        }
    }

    /// Returns a bit for each selected row of `wider`, set if `self` selects that row too. The two
    /// windows must overlap.
    pub(super) fn within(&self, wider: &Self) -> Bitmap {
        let start = self.rows.start.max(wider.rows.start);
        let end = self.rows.end.min(wider.rows.end);
        let mut bits = Bitmap::filled(false, wider.bit(start));
        match &self.mask {
            Some(mask) => bits.extend_from(mask, self.bit(start)..self.bit(end)),
            None => bits.extend_filled(true, narrow(end - start)),
        }
        bits.extend_filled(false, narrow(wider.rows.end - end));
        match &wider.mask {
            Some(mask) => bits.filter(mask),
            None => bits,
        }
    }
}

/// An iterator over the windows of a selection, in order.
#[derive(Debug)]
pub(crate) struct Windows {
    pub(crate) rows: RowSelection,
    /// The end of the previous window.
    pub(crate) next_row: u64,
    pub(crate) batch_rows: u64,
    /// Whether a window without gaps extends past `batch_rows`, to the end of the selected range.
    pub(crate) spans_runs: bool,
}

impl Windows {
    pub(crate) fn new(rows: RowSelection, batch_rows: u64) -> Self {
        Self { rows, next_row: 0, batch_rows, spans_runs: false }
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.rows.next_from(self.next_row).is_none()
    }
}

impl Iterator for Windows {
    type Item = Window;

    fn next(&mut self) -> Option<Window> {
        let start = self.rows.next_from(self.next_row)?;
        let widest = self.batch_rows.saturating_mul(WIDEST_IN_BATCHES).min(WIDEST_IN_ROWS);
        let furthest = start.saturating_add(widest.max(self.batch_rows));
        let count = self.rows.count_in(start..furthest).min(self.batch_rows);
        self.next_row = self.rows.nth_from(start, count - 1)? + 1;
        let has_gaps = count < self.next_row - start;
        if self.spans_runs && !has_gaps {
            // A batch counts its rows in a `usize`.
            self.next_row = self.rows.run_end(start).min(start.saturating_add(isize::MAX as u64));
        }
        let rows = start..self.next_row;
        Some(Window { mask: has_gaps.then(|| self.rows.mask(rows.clone())), rows })
    }
}
