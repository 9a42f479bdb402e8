//! Reads selected rows of one leaf. One loop serves flat and nested columns, masked or not.

use std::ops::Range;
use std::sync::Arc;

use super::allowance::{Allowance, BATCH_BYTES, BATCH_ROWS, MemoryUse};
use super::assemble::LeafColumn;
use super::categories::Categories;
use super::dictionary::Dictionary;
use super::feed::PageFeed;
use super::gathered::Values;
use super::open_page::{Consumed, OpenPage};
use super::values::ValueDecoder;
use super::window::Window;
use crate::base::error::{Error, Result};
use crate::base::limits::{Budget, Limit, Limits};
use crate::base::sizes::narrow;
use crate::base::types::Bitmap;
use crate::model::column::{ChunkRebaser, Column, Layout, LeafBatch, Levels, Rebase};
use crate::model::schema::{ColumnDescriptor, DataType};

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
    page: Option<OpenPage>,
    /// How many rows have started so far.
    row: u64,
    /// The previous stretch's average entries per row, and total entries. Used to size buffers.
    last_density: usize,
    last_entries: usize,
    feed: Box<F>,
}

/// The selected rows of a window, up to the first row that did not fit the allowance.
#[derive(Clone)]
pub(crate) struct Stretch {
    pub(crate) batch: LeafBatch,
    /// The first selected row that did not fit, or else the window's end.
    pub(crate) end: u64,
    /// Upper bound on the decoded bytes.
    pub(super) bytes: usize,
}

/// What a read does with dictionary keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keys {
    Kept,
    /// Keys may be looked up while decoding, if the leaf's layout needs the values anyway.
    AsLaidOut,
}

/// A [`Stretch`] that is being decoded.
struct StretchBuilder {
    values: Values,
    repetition: Levels,
    definition: Levels,
    rows: usize,
    entries: usize,
    bytes: usize,
    /// The number of entries to check against `Limits::batch_bytes`.
    limited_entries: usize,
    /// Whether the last row was selected and may continue in the next block.
    row_is_open: bool,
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

    /// Reads `rows`, or only the rows that `mask` selects. Reads fewer only if the pages end. Each
    /// call must start at or after the end of the previous call.
    pub(crate) fn read(&mut self, rows: Range<u64>, mask: Option<&Bitmap>) -> Result<LeafBatch> {
        let window = Window { rows, mask: mask.cloned() };
        let stretch = self.gather(&window, None, Keys::Kept).map_err(|error| self.locate(error))?;
        Ok(self.with_all_levels(stretch.batch))
    }

    /// Like [`Self::read`], but stops before a row that does not fit `allowance`. The first row is
    /// always read.
    pub(super) fn read_within(
        &mut self,
        window: &Window,
        allowance: &Allowance,
        keys: Keys,
    ) -> Result<Stretch> {
        self.gather(window, Some(allowance), keys).map_err(|error| self.locate(error))
    }

    /// Reads from the start of `rows` until a default-sized batch is full. Reads at least one row.
    pub(crate) fn read_one_batch(&mut self, rows: Range<u64>) -> Result<LeafBatch> {
        let rows = rows.start..rows.end.min(rows.start + BATCH_ROWS as u64);
        let budget = BATCH_BYTES.min(self.limits.batch_bytes.most);
        let allowance = Allowance::new(budget, 1, MemoryUse::default(), Limit::NONE);
        let stretch =
            self.read_within(&Window { rows: rows.clone(), mask: None }, &allowance, Keys::Kept)?;
        let is_complete = rows.start + stretch.batch.rows as u64 == stretch.end;
        ensure!(is_complete, Corrupt, "the chunk ends before row {}", rows.end - 1);
        Ok(self.with_all_levels(stretch.batch))
    }

    /// Restores the definition levels, which are omitted while a flat leaf has no nulls.
    fn with_all_levels(&self, mut batch: LeafBatch) -> LeafBatch {
        if batch.definition.at_max().is_none() {
            let max = self.column.max_definition_level();
            batch.definition = Levels::repeated(max, max, batch.entries);
        }
        batch
    }

    fn locate(&self, error: Error) -> Error {
        match &self.page {
            Some(open) => open.page.header().locate(error),
            None => error.in_column(self.column.path()),
        }
    }

    fn gather(
        &mut self,
        window: &Window,
        allowance: Option<&Allowance>,
        keys: Keys,
    ) -> Result<Stretch> {
        let mut out = self.start_stretch(window);
        out.values.looks_up =
            keys == Keys::AsLaidOut && self.layout == Layout::Views && window.mask.is_none();
        let mut end = window.rows.end;
        let mut page_bytes = self.page_bytes();
        while self.seek_wanted(window, &mut out.row_is_open)? {
            let mut most = window.rows.end - self.row;
            let Some(allowance) = allowance else {
                self.take(most, window, usize::MAX, &mut out)?;
                continue;
            };
            most = self.rows_within(most, out.values.slot(), allowance.room(out.bytes))?;
            if most == 0 && !out.row_is_open {
                if out.rows > 0 {
                    end = self.row;
                    break;
                }
                most = 1;
            }
            let decoded = self.take(most, window, allowance.share() / 2, &mut out)?;
            let pages = self.page_bytes().saturating_sub(page_bytes);
            page_bytes += pages;
            allowance.spend(MemoryUse { decoded, pages })?;
            // Rows within the allowance are within the limit too, so restart the limit's count.
            if most > 0 && out.rows > 1 {
                out.limited_entries = 0;
                out.values.budget = Budget::new(self.limits.batch_bytes);
            }
        }
        out.values.budget.limit = self.limit_for(out.rows);
        self.last_density = out.entries.div_ceil(out.rows.max(1));
        self.last_entries = out.entries;
        let mut values = out.values.finish()?;
        if let Some(rebaser) = &mut self.rebaser {
            values = rebaser.values(values)?;
        }
        let batch = LeafBatch {
            rows: out.rows,
            entries: out.entries,
            repetition: out.repetition,
            definition: out.definition,
            values,
            source_dictionary: None,
        };
        Ok(Stretch { batch, end, bytes: out.bytes })
    }

    fn start_stretch(&self, window: &Window) -> StretchBuilder {
        let limit = self.limits.batch_bytes;
        let mut values = Values::new(self.data_type.clone(), self.column.physical_type(), limit);
        values.as_offsets = self.layout == Layout::Offsets;
        let rows = window.count();
        let like_last = rows.saturating_mul(self.last_density).min(self.last_entries / 8 * 9);
        values.expected = rows.min(1 << 16).max(like_last);
        let definition = match self.is_flat {
            true => Levels::default(),
            false => Levels::new(self.column.max_definition_level()),
        };
        StretchBuilder {
            values,
            repetition: Levels::new(self.column.max_repetition_level()),
            definition,
            rows: 0,
            entries: 0,
            bytes: 0,
            limited_entries: 0,
            row_is_open: false,
        }
    }

    /// Moves to the possible continuation of an open row, or else to the window's next selected
    /// row. Returns `false` if there is neither.
    fn seek_wanted(&mut self, window: &Window, row_is_open: &mut bool) -> Result<bool> {
        if *row_is_open {
            let next_row = self.row;
            if !self.fill_block(next_row)? {
                return Ok(false);
            }
            // If the feed skipped ahead, the new page holds no part of the open row.
            *row_is_open = self.row == next_row;
            if *row_is_open {
                return Ok(true);
            }
        }
        let wanted = window.nth_from(self.row, 0);
        if wanted == window.rows.end || !self.seek(wanted)? {
            return Ok(false);
        }
        if self.row != wanted {
            return Err(Error::bad_index(format!("the offset index skips row {wanted}")));
        }
        Ok(true)
    }

    /// Returns how many of the block's next `most` rows fit in `room` bytes.
    fn rows_within(&mut self, most: u64, slot: usize, room: usize) -> Result<u64> {
        let page = self.open_page()?;
        let entries = page.entries_of(most);
        let mut end = entries.start + entries.len().min(room / slot);
        let values = page.values_in(entries.start..end);
        if values > 0 && self.data_type.is_variable() {
            let fitting = self.value_decoder()?.fitting(values, slot, room)?;
            if fitting < values {
                end = self.open_page()?.entry_of_value(fitting);
            }
        }
        if end == entries.end {
            return Ok(most);
        }
        // The entry at `end` does not fit, so exclude that entry's whole row.
        Ok(self.open_page()?.rows_in(entries.start..end + 1).saturating_sub(1) as u64)
    }

    /// Consumes up to `most` rows of the block, and appends the selected rows to `out`. Returns the
    /// decoded bytes, overestimated by at most `slack` for dictionary strings.
    fn take(
        &mut self,
        most: u64,
        window: &Window,
        slack: usize,
        out: &mut StretchBuilder,
    ) -> Result<usize> {
        let first = narrow(self.row - window.rows.start);
        let is_flat = self.is_flat;
        let page = self.open_page()?;
        let Consumed { entries, rows, values } = page.consume(most);
        let continues = page.repetition.above(0);
        if out.entries == 0 && is_flat && (rows / 2 + 1..rows).contains(&values) {
            // With only a few nulls, spreading keys among the nulls is cheaper than spreading
            // values.
            out.values.looks_up = false;
        }

        // Convert the mask of rows to a mask of entries, and further down to a mask of values.
        let chosen = window.mask.as_ref().map(|mask| mask.slice(first..first + rows));
        out.rows += chosen.as_ref().map_or(rows, Bitmap::count_ones);
        let chosen = chosen.map(|chosen| match continues {
            Some(continues) => chosen.stretch(&!continues.slice(entries.clone()), out.row_is_open),
            None => chosen,
        });
        out.row_is_open = continues.is_some()
            && page.block.is_empty()
            && chosen.as_ref().is_none_or(|chosen| chosen.get(entries.len() - 1));
        let chosen_entries = chosen.as_ref().map_or(entries.len(), Bitmap::count_ones);
        out.limited_entries += chosen_entries;
        out.values.check_room(out.limited_entries)?;
        out.repetition.extend(&page.repetition, entries.clone(), chosen.as_ref());
        match (&mut out.definition.0[..], page.definition.at_max()) {
            ([], None) => {}
            ([present], None) => present.extend_filled(true, chosen_entries),
            (planes, _) => {
                if planes.is_empty() {
                    out.definition = Levels::repeated(1, 1, out.entries);
                }
                out.definition.extend(&page.definition, entries.clone(), chosen.as_ref());
            }
        }
        out.entries += chosen_entries;
        let chosen = chosen.map(|chosen| match page.definition.at_max() {
            Some(present) => chosen.filter(&present.slice(entries)),
            None => chosen,
        });

        let mut bytes = chosen_entries * out.values.slot();
        if chosen.as_ref().map_or(values > 0, Bitmap::any) {
            let decoder = self.value_decoder()?;
            let strings = decoder.append(values, chosen.as_ref(), slack, &mut out.values)?;
            bytes = bytes.saturating_add(strings);
        } else {
            page.pending_skip += values;
        }
        self.row += rows as u64;
        out.bytes = out.bytes.saturating_add(bytes);
        Ok(bytes)
    }

    /// Moves to the first entry of `row`. Returns `false` if the pages end before that row.
    fn seek(&mut self, row: u64) -> Result<bool> {
        loop {
            self.page.take_if(|page| {
                !page.is_spent() && self.row < row && page.end_row.is_some_and(|end| end <= row)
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
        while self.page.as_ref().is_none_or(OpenPage::is_spent) {
            if let Some(page) = &self.page {
                page.check_counts()?;
            }
            // Drop the page first, so that the next page can reuse the memory.
            self.page = None;
            let Some(fed) = self.feed.next_page(wanted_row)? else { return Ok(false) };
            self.row = fed.rows.as_ref().map_or(self.row, |rows| rows.start);
            self.page = Some(OpenPage::new(fed)?);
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
        self.page.as_mut().ok_or_else(|| error!(Corrupt, "the chunk has no more pages"))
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
