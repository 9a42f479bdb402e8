//! Keeping several leaves in step, within one budget.
//!
//! How large a row is shows only as it is decoded, and a reader cannot go back. So each leaf decodes
//! as far into a window as its allowance lets it, a batch ends where the first of them stopped, and
//! the others keep the rest for the next batch.

use std::collections::VecDeque;
use std::ops::Range;

use super::allowance::{Allowance, Held};
use super::assemble::LeafColumn;
use super::cursor::{Cursor, Round};
use super::window::Window;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::model::column::{Column, weight_of};

/// Strings up to this size and one more row still fit 32-bit offsets, with an allowance's overshoot.
const LARGEST_BUDGET: usize = 512 << 20;

pub(crate) struct Leaves<'a> {
    /// In the order of the schema.
    pub(crate) cursors: Vec<Cursor<'a>>,
    /// The rows to yield that have not been assembled.
    windows: VecDeque<Window>,
    /// Whether the columns that are built may be larger than their leaves, and have to be weighed.
    may_grow: bool,
    budget: usize,
    limits: Limits,
}

/// The columns of one batch, and their rows.
pub(crate) struct Assembled {
    pub(crate) columns: Vec<Column>,
    pub(crate) window: Window,
    /// At least what the rows count for.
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
        // The rest of the limit on all leaves is for their pages, and for several windows at once.
        let in_all = self.limits.scan_bytes.most / 8;
        self.budget = bytes.min(in_one_leaf).min(in_all).min(LARGEST_BUDGET);
    }

    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    /// The cursor of the leaf at `index` in the schema, which must be among them.
    pub(crate) fn cursor(&mut self, index: usize) -> &mut Cursor<'a> {
        let position = self.cursors.partition_point(|leaf| leaf.reader.column().index() < index);
        &mut self.cursors[position]
    }

    /// Adds rows to yield. They must follow all earlier ones.
    pub(crate) fn push(&mut self, window: Window) {
        if window.count() > 0 {
            self.windows.push_back(window);
        }
    }

    /// Whether all rows that were added have been assembled.
    pub(crate) fn is_drained(&self) -> bool {
        self.windows.is_empty()
    }

    /// What is left of the budget beside what the leaves hold.
    pub(crate) fn allowance(&self) -> Allowance {
        self.allowance_beside(self.held())
    }

    fn allowance_beside(&self, held: Held) -> Allowance {
        Allowance::new(self.budget, self.cursors.len(), held, self.limits.scan_bytes)
    }

    fn held(&self) -> Held {
        let add = |all: Held, one: Held| Held {
            decoded: all.decoded + one.decoded,
            pages: all.pages + one.pages,
        };
        self.cursors.iter().map(Cursor::held).fold(Held::default(), add)
    }

    /// What each cursor is to [advance](Cursor::advance) by. `end` is the row group's count of rows,
    /// if no more windows will be added.
    pub(crate) fn round(&self, end: Option<u64>) -> Round {
        // While a batch has been cut, leaves that ran further ahead would only add to what is held.
        let is_cut = self.cursors.iter().any(|cursor| cursor.next_piece().is_some());
        let count = if is_cut { 1 } else { self.windows.len() };
        let held = self.held();
        let allow = |window: &Window| (window.clone(), self.allowance_beside(held));
        Round {
            windows: self.windows.iter().take(count).map(allow).collect(),
            end: end.filter(|_| count == self.windows.len()),
        }
    }

    /// Has `build` make columns of the rows that every output leaf has ready.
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

    /// The rows of the first window that every leaf has ready, and their pieces' bytes.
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

    /// Appends `rows` of `batch` to `out`, in halves until each fits the budget or is one row.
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

    /// Drops what filters decoded, but for rows from `untested` on and those yet to be assembled.
    pub(crate) fn forget(&mut self, untested: u64) {
        let row = self.windows.front().map_or(untested, |window| window.rows.start);
        self.cursors.iter_mut().for_each(|cursor| cursor.forget_before(row));
    }
}
