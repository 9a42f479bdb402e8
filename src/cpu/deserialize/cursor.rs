//! One leaf's reader within `Leaves`, and the rows decoded ahead of the other leaves.

use std::collections::VecDeque;

use super::allowance::{Allowance, MemoryUse};
use super::assemble::LeafColumn;
use super::feed::PageFeed;
use super::leaf::{Keys, LeafReader, Stretch};
use super::window::Window;
use crate::base::error::Result;

pub(crate) struct Cursor<'a> {
    pub(crate) reader: LeafReader<dyn PageFeed + Send + 'a>,
    /// Whether the leaf is part of the output, rather than read only for a filter.
    pub(super) is_output: bool,
    /// The rows that filters have decoded. A reader cannot go back, so later reads of the same rows
    /// are served from here.
    kept: VecDeque<Kept>,
    /// Finished rows that wait for the other leaves. No element spans two windows.
    ready: VecDeque<ReadyRows>,
    /// One past the last row that has been made ready.
    next_row: u64,
}

struct Kept {
    window: Window,
    stretch: Stretch,
}

pub(super) struct ReadyRows {
    column: LeafColumn,
    pub(super) rows: usize,
    /// The bytes that `column` keeps alive, including rows that have already been taken.
    pub(super) bytes: usize,
}

/// The windows that every leaf decodes next. Leaves may decode on different threads.
pub(crate) struct Round {
    pub(super) windows: Vec<(Window, Allowance)>,
    /// The row group's row count, or `None` if more windows may follow.
    pub(super) end: Option<u64>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(reader: LeafReader<dyn PageFeed + Send + 'a>, is_output: bool) -> Self {
        Self {
            reader,
            is_output,
            kept: VecDeque::new(),
            ready: VecDeque::with_capacity(1),
            next_row: 0,
        }
    }

    pub(super) fn held(&self) -> MemoryUse {
        let kept = self.kept.iter().map(|kept| kept.stretch.bytes);
        let ready = self.ready.iter().map(|piece| piece.bytes);
        MemoryUse { decoded: kept.chain(ready).sum(), pages: self.reader.page_bytes() }
    }

    /// Reads the selected rows of `window`, as far as `allowance` permits. Keeps the result, so
    /// that a later read can ask for a subset of the same rows.
    pub(crate) fn read_and_keep(
        &mut self,
        window: &Window,
        allowance: &Allowance,
    ) -> Result<Stretch> {
        if let Some(stretch) = self.read_kept(window)? {
            return Ok(stretch);
        }
        let stretch = self.decode(window, allowance, Keys::Kept)?;
        let window = window.part(window.rows.start..stretch.end);
        self.kept.push_back(Kept { window, stretch: stretch.clone() });
        Ok(stretch)
    }

    /// Returns the leading selected rows of `window` from `kept`, or `None` if the first selected
    /// row is not there.
    fn read_kept(&self, window: &Window) -> Result<Option<Stretch>> {
        let first = window.nth_from(window.rows.start, 0);
        let Some(kept) = self.kept.iter().find(|kept| kept.window.rows.contains(&first)) else {
            return Ok(None);
        };
        if kept.window == *window {
            return Ok(Some(Stretch { end: window.rows.end, ..kept.stretch.clone() }));
        }
        Ok(Some(Stretch {
            batch: kept.stretch.batch.filter(&window.within(&kept.window))?,
            end: window.nth_from(kept.window.rows.end, 0),
            bytes: kept.stretch.bytes,
        }))
    }

    fn decode(&mut self, window: &Window, allowance: &Allowance, keys: Keys) -> Result<Stretch> {
        let stretch = self.reader.read_within(window, allowance, keys)?;
        let is_complete = window.nth_from(window.rows.start, stretch.batch.rows) == stretch.end;
        if !is_complete {
            let error = error!(Corrupt, "the chunk ends before row {}", window.rows.end - 1);
            return Err(error.in_column(self.reader.column().path()));
        }
        Ok(stretch)
    }

    /// Drops the kept stretches that lie entirely before `row`.
    pub(super) fn forget_before(&mut self, row: u64) {
        self.kept.retain(|kept| kept.window.rows.end > row);
    }

    /// Decodes the windows of `round` into `ready`, unless earlier rows are still waiting there.
    pub(crate) fn advance(&mut self, round: &Round) -> Result<()> {
        let is_idle = self.ready.is_empty();
        for (window, allowance) in &round.windows {
            if !self.is_output || self.next_row >= window.rows.end {
                continue;
            }
            if !is_idle {
                return Ok(());
            }
            self.make_ready(window, allowance)?;
            if self.next_row < window.rows.end {
                return Ok(());
            }
        }
        match round.end {
            Some(rows) => self.reader.check_end(rows),
            None => Ok(()),
        }
    }

    fn make_ready(&mut self, window: &Window, allowance: &Allowance) -> Result<()> {
        let is_begun = self.next_row > window.rows.start;
        let rest = is_begun.then(|| window.part(self.next_row..window.rows.end));
        let window = rest.as_ref().unwrap_or(window);
        let Stretch { batch, end, bytes } = match self.read_kept(window)? {
            Some(stretch) => stretch,
            None => self.decode(window, allowance, Keys::AsLaidOut)?,
        };
        self.next_row = end;
        let rows = batch.rows;
        self.ready.push_back(ReadyRows { column: self.reader.finish(batch)?, rows, bytes });
        Ok(())
    }

    pub(super) fn next_piece(&self) -> Option<&ReadyRows> {
        self.ready.front()
    }

    /// Takes the first `rows` rows of [`Self::next_piece`].
    pub(super) fn take(&mut self, rows: usize) -> Option<LeafColumn> {
        let piece = self.ready.front_mut()?;
        if rows == piece.rows {
            return self.ready.pop_front().map(|piece| piece.column);
        }
        let first = piece.column.slice(0..rows);
        piece.column = piece.column.slice(rows..piece.rows);
        piece.rows -= rows;
        Some(first)
    }
}
