//! Keeps several leaves at the same row, within one byte budget.
//!
//! A row's size is known only once the row is decoded, a decoder cannot go back, and the footer's
//! sizes may be wrong. So each leaf decodes as far into a window as the [`Allowance`] permits. The
//! batch ends at the earliest row where a leaf stopped, and the other leaves keep their extra rows
//! for the next batch.

use std::collections::VecDeque;
use std::ops::Range;

use super::allowance::{Allowance, MemoryUse};
use super::assemble::LeafColumn;
use super::cursor::{Cursor, Round};
use super::window::Window;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::model::column::{Column, weight_of};

/// The cap on a batch's budget. Strings of this size still fit 32-bit offsets, even with one more
/// row and the amount by which an allowance can overshoot.
const LARGEST_BUDGET: usize = 512 << 20;

/// The cursors of all the leaves that are read from one row group.
pub(crate) struct Leaves<'a> {
    /// The cursors, in schema order.
    pub(crate) cursors: Vec<Cursor<'a>>,
    /// The rows to yield that have not been assembled yet.
    windows: VecDeque<Window>,
    /// Whether the assembled columns may be larger than their leaves, and so must be measured.
    may_grow: bool,
    budget: usize,
    limits: Limits,
}

/// The columns of one batch, and the rows that the batch holds.
pub(crate) struct Assembled {
    pub(crate) columns: Vec<Column>,
    pub(crate) window: Window,
    /// Upper bound on the decoded bytes.
    pub(crate) bytes: usize,
}

impl<'a> Leaves<'a> {
    pub(crate) fn new(cursors: Vec<Cursor<'a>>, budget: usize, limits: Limits) -> Self {
        let mut leaves =
            Self { cursors, windows: VecDeque::new(), may_grow: false, budget: 0, limits };
        leaves.set_budget(budget);
        leaves
    }

    pub(crate) fn growing(self, may_grow: bool) -> Self {
        Self { may_grow, ..self }
    }

    pub(super) fn set_budget(&mut self, bytes: usize) {
        let in_one_leaf = self.limits.batch_bytes.most;
        // The rest of `scan_bytes` is left for open pages, and for decoding several windows at
        // once.
        let in_all = self.limits.scan_bytes.most / 8;
        self.budget = bytes.min(in_one_leaf).min(in_all).min(LARGEST_BUDGET);
    }

    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    /// Returns the cursor of the leaf at `index` in the schema. That leaf must have a cursor.
    pub(crate) fn cursor(&mut self, index: usize) -> &mut Cursor<'a> {
        let position = self.cursors.partition_point(|leaf| leaf.reader.column().index() < index);
        &mut self.cursors[position]
    }

    /// Queues rows to yield. `window` must come after all earlier windows.
    pub(crate) fn push(&mut self, window: Window) {
        if window.count() > 0 {
            self.windows.push_back(window);
        }
    }

    /// Returns `true` if all queued rows have been assembled.
    pub(crate) fn is_drained(&self) -> bool {
        self.windows.is_empty()
    }

    /// Returns an allowance for the budget minus the bytes that the leaves already hold.
    pub(crate) fn allowance(&self) -> Allowance {
        self.allowance_beside(self.held())
    }

    fn allowance_beside(&self, held: MemoryUse) -> Allowance {
        Allowance::new(self.budget, self.cursors.len(), held, self.limits.scan_bytes)
    }

    fn held(&self) -> MemoryUse {
        let add = |all: MemoryUse, one: MemoryUse| MemoryUse {
            decoded: all.decoded + one.decoded,
            pages: all.pages + one.pages,
        };
        self.cursors.iter().map(Cursor::held).fold(MemoryUse::default(), add)
    }

    /// Returns the work to pass to [`Cursor::advance`] on each cursor. `end` is the row group's row
    /// count, or `None` if more windows may be queued.
    pub(crate) fn round(&self, end: Option<u64>) -> Round {
        // If a batch was cut short, decode only the first window. Leaves that ran further ahead
        // would only use more memory.
        let is_cut = self.cursors.iter().any(|cursor| cursor.next_piece().is_some());
        let count = if is_cut { 1 } else { self.windows.len() };
        let held = self.held();
        let allow = |window: &Window| (window.clone(), self.allowance_beside(held));
        Round {
            windows: self.windows.iter().take(count).map(allow).collect(),
            end: end.filter(|_| count == self.windows.len()),
        }
    }

    /// Calls `build` to make columns from the rows that every output leaf has ready.
    pub(crate) fn assemble(
        &mut self,
        build: impl Fn(&mut dyn Iterator<Item = LeafColumn>, &Window) -> Result<Vec<Column>>,
    ) -> Result<Vec<Assembled>> {
        let mut batches = Vec::new();
        while let Some((window, bytes)) = self.take_ready_window() {
            let rows = window.count();
            let outputs = self.cursors.iter_mut().filter(|cursor| cursor.is_output);
            let mut leaves = outputs.filter_map(|cursor| cursor.take(rows));
            let columns = build(&mut leaves, &window)?;
            let bytes = if self.may_grow { bytes.max(weight_of(&columns, 0..rows)) } else { bytes };
            let batch = Assembled { columns, window, bytes };
            if bytes <= self.budget {
                batches.push(batch);
            } else {
                self.halve_to_fit(&batch, 0..rows, &mut batches);
            }
        }
        Ok(batches)
    }

    /// Removes from the first window the rows that every output leaf has ready. Returns those rows,
    /// and the bytes that the leaves' ready rows keep alive.
    fn take_ready_window(&mut self) -> Option<(Window, usize)> {
        let window = self.windows.front_mut()?;
        let mut rows = window.count();
        let mut bytes = 0;
        for cursor in self.cursors.iter().filter(|cursor| cursor.is_output) {
            let piece = cursor.next_piece()?;
            rows = rows.min(piece.rows);
            bytes += piece.bytes;
        }
        if rows == window.count() {
            return Some((self.windows.pop_front()?, bytes));
        }
        let rest = window.split_off(window.nth_from(window.rows.start, rows));
        Some((std::mem::replace(window, rest), bytes))
    }

    /// Appends `rows` of `batch` to `out`, halving the range until each piece fits the budget or is
    /// a single row.
    fn halve_to_fit(&self, batch: &Assembled, rows: Range<usize>, out: &mut Vec<Assembled>) {
        let bytes = weight_of(&batch.columns, rows.clone());
        if bytes > self.budget && rows.len() > 1 {
            let middle = rows.start.midpoint(rows.end);
            self.halve_to_fit(batch, rows.start..middle, out);
            self.halve_to_fit(batch, middle..rows.end, out);
            return;
        }
        let place = |nth| batch.window.nth_from(batch.window.rows.start, nth);
        out.push(Assembled {
            columns: batch.columns.iter().map(|column| column.sliced(rows.clone())).collect(),
            window: batch.window.part(place(rows.start)..place(rows.end)),
            bytes,
        });
    }

    /// Drops the rows that filters decoded, except for rows from `untested` on and rows that have
    /// not been assembled yet.
    pub(crate) fn forget(&mut self, untested: u64) {
        let row = self.windows.front().map_or(untested, |window| window.rows.start);
        self.cursors.iter_mut().for_each(|cursor| cursor.forget_before(row));
    }
}
