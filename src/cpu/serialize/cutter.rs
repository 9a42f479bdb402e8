//! The first stage: decides where pages end.

use std::ops::Range;

use super::ColumnOptions;
#[cfg(feature = "content_defined")]
use super::chunker::Chunker;
use super::pages::PageLevels;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::base::types::PhysicalType;
use crate::format::encoding;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::ColumnDescriptor;

/// The assumed size of a dictionary key, since the bit width is known only when the page ends.
const KEY_BYTES: usize = 2;

/// The maximum PLAIN size of the values held under [`Form::Both`], unless `page_bytes` is larger.
const HELD_BYTES: usize = 32 << 20;

/// An encoder's position in a [`LeafBatch`].
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    entry: usize,
    value: usize,
}

/// How the open page holds values, which determines how the page's size is estimated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Values,
    Keys,
    /// Keys, and also the values in case the dictionary is abandoned.
    Both,
}

/// A piece: whole rows of a batch that go into one page.
pub(super) struct PageSlice {
    entries: Range<usize>,
    pub(super) rows: usize,
    /// The non-null values, in the input's layout.
    pub(super) values: Column,
    /// The PLAIN-encoded size of the values.
    pub(super) plain_size: u64,
    /// Whether these rows bring the page to its byte limit.
    fills_page: bool,
}

/// Ends a page at the row limit, after the row that reaches the byte limit, or at a content-defined
/// boundary. The cutter also keeps the open page's levels, since levels say where rows start.
#[derive(Clone)]
pub(super) struct PageCutter {
    column: ColumnDescriptor,
    page_rows: usize,
    page_bytes: usize,
    #[cfg(feature = "content_defined")]
    chunker: Option<Chunker>,
    open: PageLevels,
    is_full: bool,
}

impl PageCutter {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            page_rows: options.page_rows,
            page_bytes: options.page_bytes,
            #[cfg(feature = "content_defined")]
            chunker: options
                .content_sizes
                .map(|(least, most)| Chunker::new(least, most, options.content_hit_bits())),
            open: PageLevels::new(column),
            is_full: false,
        }
    }

    /// Returns a cutter for the leaf's next chunk. The rolling hash carries over, so that
    /// content-defined boundaries do not depend on where this chunk ended.
    pub(super) fn successor(&self) -> Self {
        Self { open: PageLevels::new(&self.column), is_full: false, ..self.clone() }
    }

    /// Returns the indices, among the next `rows` rows, of the rows that start a content-defined
    /// page. This advances the rolling hash, so pass each row exactly once.
    #[cfg_attr(not(feature = "content_defined"), expect(unused_variables))]
    pub(super) fn content_cuts(
        &mut self,
        batch: &LeafBatch,
        cursor: Cursor,
        rows: usize,
    ) -> Result<Vec<usize>> {
        #[cfg(feature = "content_defined")]
        if let Some(chunker) = &mut self.chunker {
            let entries = cursor.entry..batch.entry_after(cursor.entry, rows);
            return chunker.page_starts(&batch.slice(entries, cursor.value));
        }
        Ok(Vec::new())
    }

    /// Estimates the open page's size before compression.
    pub(super) fn open_size(&self, form: Form) -> usize {
        let values = match form {
            // Each piece's size is rounded to bytes, so the sum would depend on the batch sizes.
            _ if self.column.physical_type() == PhysicalType::Boolean => self.open.values / 8,
            Form::Values => narrow(self.open.plain_size),
            Form::Keys | Form::Both => self.open.values * KEY_BYTES,
        };
        values.saturating_add(self.open.entries / 8)
    }

    /// Returns as many of the next `rows` rows as fit in the open page, and at least one row.
    /// Nothing changes until the piece is passed to [`Self::accept`].
    pub(super) fn next_piece(
        &self,
        batch: &LeafBatch,
        cursor: Cursor,
        rows: usize,
        form: Form,
    ) -> PageSlice {
        let values_until = |end: usize| {
            let count = batch.values_in(cursor.entry..end);
            batch.values.sliced(cursor.value..cursor.value + count)
        };
        let storage = self.column.physical_type();
        let rows = rows.min(self.page_rows - self.open.rows);
        let mut end = batch.entry_after(cursor.entry, rows);
        let mut values = values_until(end);
        let mut size = plain_size(&values, storage);

        let room = self.page_bytes.saturating_sub(self.open_size(form));
        let fitting = match form {
            Form::Values => count_fitting(&values, storage, size, room),
            Form::Keys => room / KEY_BYTES,
            Form::Both => {
                let spare =
                    HELD_BYTES.max(self.page_bytes).saturating_sub(narrow(self.open.plain_size));
                count_fitting(&values, storage, size, spare).min(room / KEY_BYTES)
            }
        };
        if fitting < values.len() {
            end = end_of_row_with(batch, cursor.entry, fitting.saturating_sub(1));
            values = values_until(end);
            size = plain_size(&values, storage);
        }
        PageSlice {
            entries: cursor.entry..end,
            rows: batch.rows_in(cursor.entry..end),
            plain_size: size,
            fills_page: fitting <= values.len(),
            values,
        }
    }

    /// Adds `piece` to the open page, and moves `cursor` past the piece.
    pub(super) fn accept(&mut self, batch: &LeafBatch, piece: &PageSlice, cursor: &mut Cursor) {
        let open = &mut self.open;
        open.repetition.extend(&batch.repetition, piece.entries.clone(), None);
        open.definition.extend(&batch.definition, piece.entries.clone(), None);
        open.rows += piece.rows;
        open.entries += piece.entries.len();
        open.values += piece.values.len();
        open.plain_size += piece.plain_size;
        self.is_full = piece.fills_page || open.rows == self.page_rows;
        cursor.entry = piece.entries.end;
        cursor.value += piece.values.len();
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    /// Ends the open page and returns its levels, or returns `None` if the page has no rows.
    pub(super) fn cut(&mut self) -> Option<PageLevels> {
        if self.open.rows == 0 {
            return None;
        }
        self.is_full = false;
        Some(std::mem::replace(&mut self.open, PageLevels::new(&self.column)))
    }
}

/// Finds the `nth` value from entry `start`, and returns the first entry after that value's row.
fn end_of_row_with(batch: &LeafBatch, start: usize, nth: usize) -> usize {
    let present = batch.definition.at_max();
    let entry = present.and_then(|present| present.find(true, start, nth)).unwrap_or(start + nth);
    batch.entry_after(entry + 1, 0)
}

/// Returns the bytes per value, if fixed. A decimal stored as a byte array is assumed to be as wide
/// as in memory.
fn width_of(values: &Column, storage: PhysicalType) -> Option<usize> {
    storage.width().or(values.data_type().width())
}

fn plain_size(values: &Column, storage: PhysicalType) -> u64 {
    let count = values.len() as u64;
    match width_of(values, storage) {
        Some(width) => count * width as u64,
        None if values.data_type().is_variable() => 4 * count + values.string_bytes(),
        None => count / 8,
    }
}

/// Returns how many of `values`, whose PLAIN size is `size`, fit in `room` bytes. The result may
/// exceed `values.len()` if there is room left over.
fn count_fitting(values: &Column, storage: PhysicalType, size: u64, room: usize) -> usize {
    match width_of(values, storage) {
        Some(width) => room / width,
        None if !values.data_type().is_variable() => room.saturating_mul(8),
        None if size < room as u64 => usize::MAX,
        None => {
            let lengths = (0..values.len()).map(|index| values.bytes_at(index).len());
            encoding::count_fitting(lengths, 4, room)
        }
    }
}
