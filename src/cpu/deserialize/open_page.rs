//! Tracks the read position within one decompressed page.

use std::ops::Range;

use super::feed::{Cut, FedPage, Wanted};
use super::levels::{BLOCK, LevelDecoder};
use super::values::ValueDecoder;
use crate::base::error::{Error, Result};
use crate::base::sizes::narrow;
use crate::format::page::Page;
use crate::model::column::Levels;

/// A block has at least this many levels, unless the page ends first.
const SMALLEST_BLOCK: usize = 256;

pub(super) struct OpenPage {
    pub(super) page: Page,
    /// The rows that start in this page, if known.
    pub(super) rows: Option<Range<u64>>,
    cut: Option<Box<Cut>>,
    repetition_decoder: LevelDecoder,
    definition_decoder: LevelDecoder,
    /// The number of entries whose levels have not been decoded yet.
    undecoded: usize,
    /// About how many entries at the end of the page follow the last wanted row.
    unwanted: usize,
    pub(super) repetition: Levels,
    pub(super) definition: Levels,
    /// The entries of the current block of levels that have not been consumed yet.
    pub(super) block: Range<usize>,
    pub(super) values: Option<ValueDecoder>,
    /// The number of values that the decoder has yet to skip. Skipping waits for the next read, and
    /// so costs nothing if the reader leaves the page first.
    pub(super) pending_skip: usize,
}

/// The entries that [`OpenPage::consume`] moved past.
pub(super) struct Consumed {
    pub(super) entries: Range<usize>,
    /// How many rows start in `entries`.
    pub(super) rows: usize,
    pub(super) values: usize,
}

impl OpenPage {
    pub(super) fn new(FedPage { page, rows, cut }: FedPage, wanted: &Wanted) -> Result<Self> {
        let entries = page.header().num_values();
        let unwanted = rows.as_ref().filter(|_| cut.is_none()).map_or(0, |rows| {
            let all = rows.end.saturating_sub(rows.start);
            let after = all.saturating_sub(wanted.reach_in(rows) as u64);
            narrow(after.saturating_mul(entries as u64) / all.max(1))
        });
        let column = page.header().column();
        let [repetition, definition] = page.header().level_encodings();
        Ok(Self {
            rows,
            repetition_decoder: LevelDecoder::new(
                page.repetition_levels(),
                repetition,
                column.max_repetition_level(),
            )?,
            definition_decoder: LevelDecoder::new(
                page.definition_levels(),
                definition,
                column.max_definition_level(),
            )?,
            undecoded: cut.as_ref().map_or(entries, |cut| cut.rows),
            unwanted,
            cut,
            repetition: Levels::default(),
            definition: Levels::default(),
            block: 0..0,
            values: None,
            pending_skip: 0,
            page,
        })
    }

    pub(super) fn next_block(&mut self, is_flat: bool) -> Result<()> {
        let column = self.page.header().column();
        // Stop where the wanted rows probably end. Past that point, the blocks double in size.
        let likely = self.undecoded.abs_diff(self.unwanted);
        let count = self.undecoded.min(likely.clamp(SMALLEST_BLOCK, BLOCK));
        let in_levels = |error: Error| error.context("in the levels");
        self.repetition = self
            .repetition_decoder
            .read(count, column.max_repetition_level())
            .map_err(in_levels)?;
        let max = column.max_definition_level();
        let definition = match is_flat {
            true => self.definition_decoder.read_flat(count, max),
            false => self.definition_decoder.read(count, max),
        };
        self.definition = definition.map_err(in_levels)?;
        self.block = 0..count;
        self.undecoded -= count;
        Ok(())
    }

    /// Returns the block's entries for the rest of the current row and up to `most` further rows.
    pub(super) fn entries_of(&self, most: u64) -> Range<usize> {
        let Range { start, end } = self.block;
        let most = narrow(most).min(BLOCK);
        match self.repetition.above(0) {
            Some(continues) => start..continues.find(false, start, most).unwrap_or(end),
            None => start..end.min(start + most),
        }
    }

    pub(super) fn rows_in(&self, entries: Range<usize>) -> usize {
        let continues = self.repetition.above(0);
        entries.len() - continues.map_or(0, |continues| continues.count_ones_in(entries))
    }

    pub(super) fn values_in(&self, entries: Range<usize>) -> usize {
        self.definition.at_max().map_or(entries.len(), |present| present.count_ones_in(entries))
    }

    /// Returns the entry of the `nth` non-null value from the current position, counting from zero.
    pub(super) fn entry_of_value(&self, nth: usize) -> usize {
        match self.definition.at_max() {
            Some(present) => present.find(true, self.block.start, nth).unwrap_or(self.block.end),
            None => self.block.start + nth,
        }
    }

    /// Moves past the entries that [`Self::entries_of`] returns.
    pub(super) fn consume(&mut self, most: u64) -> Consumed {
        let entries = self.entries_of(most);
        self.block.start = entries.end;
        Consumed {
            rows: self.rows_in(entries.clone()),
            values: self.values_in(entries.clone()),
            entries,
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.block.is_empty() && self.undecoded == 0
    }

    /// Returns the whole page, if only a part was decompressed and `row` is in the page.
    pub(super) fn completed_for(&self, row: u64) -> Result<Option<FedPage>> {
        let has_row = self.rows.as_ref().is_some_and(|rows| row < rows.end);
        let Some(cut) = self.cut.as_ref().filter(|_| has_row) else { return Ok(None) };
        Ok(Some(FedPage::whole(cut.compressed.decompress()?, self.rows.clone())))
    }

    /// Checks that a fully consumed page had as many values as the levels call for.
    pub(super) fn check_counts(&self) -> Result<()> {
        let stored = self.values.as_ref().and_then(ValueDecoder::remaining);
        ensure!(
            self.cut.is_some() || stored.is_none_or(|stored| stored == self.pending_skip),
            Corrupt,
            "the page's values and its levels disagree in number"
        );
        Ok(())
    }
}
