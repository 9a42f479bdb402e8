//! Decodes selected rows of one leaf. One loop serves flat and nested columns, masked or not.

use std::ops::Range;

use super::LeafReader;
use crate::base::error::{Error, Result};
use crate::base::limits::{Budget, Limit};
use crate::base::sizes::narrow;
use crate::base::types::Bitmap;
use crate::cpu::deserialize::allowance::{Allowance, BATCH_BYTES, BATCH_ROWS, MemoryUse};
use crate::cpu::deserialize::feed::PageFeed;
use crate::cpu::deserialize::gathered::Values;
use crate::cpu::deserialize::open_page::Consumed;
use crate::cpu::deserialize::window::Window;
use crate::model::column::{Layout, LeafBatch, Levels};

/// The selected rows of a window, up to the first row that did not fit the allowance.
#[derive(Clone)]
pub(crate) struct Stretch {
    pub(crate) batch: LeafBatch,
    /// The first selected row that did not fit, or else the window's end.
    pub(crate) end: u64,
    /// Upper bound on the decoded bytes.
    pub(crate) bytes: usize,
}

/// What a read does with dictionary keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keys {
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

impl<F: PageFeed + ?Sized> LeafReader<F> {
    /// Reads `rows`, or only the rows that `mask` selects. Reads fewer only if the pages end. Each
    /// call must start at or after the end of the previous call.
    pub(crate) fn read(&mut self, rows: Range<u64>, mask: Option<&Bitmap>) -> Result<LeafBatch> {
        let window = Window { rows, mask: mask.cloned() };
        let stretch = self.gather(&window, None, Keys::Kept).map_err(|error| self.locate(error))?;
        Ok(self.with_all_levels(stretch.batch))
    }

    /// Like [`Self::read`], but stops before a row that does not fit `allowance`. The first row is
    /// always read.
    pub(crate) fn read_within(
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

    fn gather(
        &mut self,
        window: &Window,
        allowance: Option<&Allowance>,
        keys: Keys,
    ) -> Result<Stretch> {
        let mut out = self.start_stretch(window);
        out.values.looks_up =
            keys == Keys::AsLaidOut && self.layout == Layout::Views && window.mask.is_none();
        self.wanted.likely_end = if self.has_guessed_wrong { None } else { window.cluster_end() };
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
}
