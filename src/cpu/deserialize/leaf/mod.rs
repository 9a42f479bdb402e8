//! [`LeafReader`], which keeps a position in the pages of one leaf. This file opens pages and
//! seeks. `stretch` has the loop that decodes rows from that position.

mod stretch;

use std::ops::Range;
use std::sync::Arc;

use super::assemble::LeafColumn;
use super::categories::Categories;
use super::dictionary::Dictionary;
use super::feed::{PageFeed, Wanted};
use super::open_page::OpenPage;
use super::values::ValueDecoder;
use crate::base::error::{Error, Result};
use crate::base::limits::{Limit, Limits};
use crate::model::column::{ChunkRebaser, Column, Layout, LeafBatch, Rebase};
use crate::model::schema::{ColumnDescriptor, DataType};
use crate::model::selection::RowSelection;
pub(super) use stretch::{Keys, Stretch};

pub(crate) struct LeafReader<F: ?Sized> {
    column: ColumnDescriptor,
    data_type: DataType,
    limits: Limits,
    layout: Layout,
    /// Whether to yield a slot for each row and no levels for parent fields, as at the top level.
    is_flat: bool,
    dictionary: Option<Dictionary>,
    categories: Option<Categories>,
    rebaser: Option<ChunkRebaser>,
    page: Option<Box<OpenPage>>,
    /// How many rows have started so far.
    row: u64,
    /// The previous stretch's average entries per row, and total entries. Used to size buffers.
    last_density: usize,
    last_entries: usize,
    wanted: Wanted,
    /// Whether a page had to be decompressed again, after a wrong guess at its last wanted row.
    has_guessed_wrong: bool,
    feed: Box<F>,
}

/// The result of [`LeafReader::peek`].
pub(super) struct Lookahead {
    pub(super) run: Option<UniformRun>,
    /// How many rows start in the current block.
    pub(super) rows_in_block: usize,
}

/// A count of consecutive rows that are all null, or all the same value.
pub(super) enum UniformRun {
    Nulls(usize),
    Values(usize),
}

impl<F: PageFeed + ?Sized> LeafReader<F> {
    /// `data_type` is the column's own type, or a type that holds the physical values unchanged.
    pub(crate) fn new(
        column: &ColumnDescriptor,
        data_type: DataType,
        limits: Limits,
        feed: Box<F>,
    ) -> Self {
        Self {
            column: column.clone(),
            data_type,
            limits,
            layout: Layout::default(),
            is_flat: column.is_top_level(),
            dictionary: None,
            categories: None,
            rebaser: None,
            page: None,
            row: 0,
            last_density: 0,
            last_entries: 0,
            wanted: Wanted::default(),
            has_guessed_wrong: false,
            feed,
        }
    }

    pub(crate) fn set_layout(&mut self, layout: Layout) {
        // Only strings have offsets. Checking that here saves later code from checking again.
        let is_no_op = layout == Layout::Offsets && !self.data_type.is_variable();
        self.layout = if is_no_op { Layout::Views } else { layout };
    }

    /// Converts legacy-calendar values while decoding, so that callers see only Gregorian values.
    pub(crate) fn set_rebase(&mut self, rebase: Option<Rebase>) {
        self.rebaser = rebase.map(ChunkRebaser::new);
    }

    /// Skips the levels of parent structs that will not be built, so that a leaf outside lists
    /// costs no more than a top-level one. Afterwards, read only with [`Self::read_within`].
    pub(crate) fn flatten(&mut self) {
        self.is_flat = self.column.max_repetition_level() == 0;
    }

    /// Sizes the first read's buffers for `entries_per_row`, up to about `most` entries in total.
    pub(crate) fn expect(&mut self, entries_per_row: usize, most: usize) {
        self.last_density = entries_per_row;
        self.last_entries = most;
    }

    /// Promises that only `rows` will be read, so that decompression can stop after the last of
    /// them in each page.
    pub(crate) fn read_only(&mut self, rows: RowSelection) {
        self.wanted.rows = Some(rows);
    }

    pub(crate) fn column(&self) -> &ColumnDescriptor {
        &self.column
    }

    /// Returns the memory used by the open page and the dictionary.
    pub(super) fn page_bytes(&self) -> usize {
        let page = self.page.as_ref().map_or(0, |open| open.page.header().uncompressed_size());
        page + self.dictionary.as_ref().map_or(0, Dictionary::bytes)
    }

    /// Converts a batch from this reader to the leaf's layout.
    pub(crate) fn finish(&mut self, batch: LeafBatch) -> Result<LeafColumn> {
        self.lay_out(batch).map_err(|error| error.in_column(self.column.path()))
    }

    fn lay_out(&mut self, mut batch: LeafBatch) -> Result<LeafColumn> {
        if self.layout == Layout::Categories && self.data_type != DataType::Null {
            batch.values = self.categories()?.keys_of(batch.values)?;
        }
        let limit = self.limit_for(batch.rows);
        LeafColumn::new(batch, (!self.is_flat).then_some(&self.column), self.layout, limit)
    }

    /// Returns the byte limit for `rows` rows. Several rows need none: an allowance bounds them.
    fn limit_for(&self, rows: usize) -> Limit {
        if rows > 1 { Limit::NONE } else { self.limits.batch_bytes }
    }

    fn categories(&mut self) -> Result<&mut Categories> {
        if self.dictionary.is_none() && self.feed.has_dictionary() {
            self.dictionary = Some(self.feed.dictionary(&self.data_type, self.layout)?);
        }
        let categories = match self.categories.take() {
            Some(categories) => categories,
            None => Categories::new(match (&self.dictionary, &mut self.rebaser) {
                (Some(dictionary), Some(rebaser)) => rebaser.entries(&dictionary.entries)?,
                (Some(dictionary), None) => dictionary.entries.clone(),
                (None, _) => Arc::new(Column::nulls(self.data_type.clone(), 0)),
            }),
        };
        Ok(self.categories.insert(categories))
    }

    fn locate(&self, error: Error) -> Error {
        match &self.page {
            Some(open) => open.page.header().locate(error),
            None => error.in_column(self.column.path()),
        }
    }

    /// Moves to the first entry of `row`. Returns `false` if the pages end before that row.
    fn seek(&mut self, row: u64) -> Result<bool> {
        loop {
            self.page.take_if(|page| {
                let is_before = page.rows.as_ref().is_some_and(|rows| rows.end <= row);
                !page.is_spent() && self.row < row && is_before
            });
            if !self.fill_block(row)? {
                return Ok(false);
            }
            let Some(page) = &mut self.page else { return Ok(false) };
            let consumed = page.consume(row.saturating_sub(self.row));
            page.pending_skip += consumed.values;
            self.row += consumed.rows as u64;
            if !page.block.is_empty() && self.row >= row {
                return Ok(true);
            }
        }
    }

    /// Ensures that the block has entries left. Returns `false` if the pages have ended.
    fn fill_block(&mut self, wanted_row: u64) -> Result<bool> {
        while self.page.as_deref().is_none_or(OpenPage::is_spent) {
            let mut completed = None;
            if let Some(page) = &self.page {
                page.check_counts()?;
                completed = page.completed_for(wanted_row)?;
                self.has_guessed_wrong |= completed.is_some();
            }
            // Drop the page first, so that the next page can reuse the memory.
            self.page = None;
            let next = match completed {
                Some(fed) => Some(fed),
                None => self.feed.next_page(wanted_row, &self.wanted)?,
            };
            let Some(fed) = next else { return Ok(false) };
            self.row = fed.rows.as_ref().map_or(self.row, |rows| rows.start);
            self.page = Some(Box::new(OpenPage::new(fed, &self.wanted)?));
        }
        if let Some(page) = self.page.as_mut().filter(|page| page.block.is_empty()) {
            page.next_block(self.is_flat)?;
            let starts_inside_a_row =
                self.row == 0 && page.repetition.above(0).is_some_and(|continues| continues.get(0));
            ensure!(
                !starts_inside_a_row,
                Corrupt,
                "the chunk's first repetition level is not zero"
            );
        }
        Ok(true)
    }

    fn open_page(&mut self) -> Result<&mut OpenPage> {
        self.page.as_deref_mut().ok_or_else(|| error!(Corrupt, "the chunk has no more pages"))
    }

    /// Returns the open page's value decoder, after applying any pending skip.
    fn value_decoder(&mut self) -> Result<&mut ValueDecoder> {
        let Some(page) = &mut self.page else { bail!(Corrupt, "the chunk has no more pages") };
        let dictionary = || match &self.dictionary {
            Some(dictionary) => Ok(dictionary.clone()),
            None => {
                let dictionary = self.feed.dictionary(&self.data_type, self.layout)?;
                Ok(self.dictionary.insert(dictionary).clone())
            }
        };
        let decoder = match &mut page.values {
            Some(decoder) => decoder,
            unopened => unopened.insert(ValueDecoder::new(&page.page, dictionary)?),
        };
        if page.pending_skip > 0 {
            decoder.skip(std::mem::take(&mut page.pending_skip))?;
        }
        Ok(decoder)
    }

    /// Moves to `row`. Returns `false` if the pages end before that row.
    pub(crate) fn has_row(&mut self, row: u64) -> Result<bool> {
        self.seek(row).map_err(|error| self.locate(error))
    }

    /// Checks that the chunk has no more than `rows` rows.
    pub(crate) fn check_end(&mut self, rows: u64) -> Result<()> {
        // If the last rows were skipped, the end of the chunk was never read, so do not check it.
        if self.row < rows || !self.has_row(rows)? {
            return Ok(());
        }
        Err(self.locate(error!(Corrupt, "the chunk holds more than the row group's {rows} rows")))
    }

    /// Moves to `row` and describes what follows. Returns `None` if the pages end before that row.
    pub(super) fn peek(&mut self, row: u64) -> Result<Option<Lookahead>> {
        self.look_ahead(row).map_err(|error| self.locate(error))
    }

    fn look_ahead(&mut self, row: u64) -> Result<Option<Lookahead>> {
        if !self.seek(row)? {
            return Ok(None);
        }
        let page = self.open_page()?;
        let Range { start, end } = page.block;
        let rows_in_block = page.rows_in(start..end);
        if page.repetition.above(0).is_some() {
            return Ok(Some(Lookahead { run: None, rows_in_block }));
        }
        let present = page.definition.at_max();
        let is_present = present.is_none_or(|present| present.get(start));
        let alike = present.and_then(|present| present.find(!is_present, start, 0)).unwrap_or(end);
        let run = if !is_present {
            // Nulls at different depths have different levels, which a run of nulls would lose.
            (self.column.max_definition_level() == 1).then_some(UniformRun::Nulls(alike - start))
        } else if let ValueDecoder::Keys(keys, _) | ValueDecoder::RleBits(keys) =
            self.value_decoder()?
        {
            keys.peek_repeat()?.map(|(_, len)| UniformRun::Values(len.min(alike - start)))
        } else {
            None
        };
        Ok(Some(Lookahead { run, rows_in_block }))
    }
}
