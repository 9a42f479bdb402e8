//! [`ColumnReader`], which decodes the pages of a field's leaves into columns.

use std::collections::VecDeque;
use std::fmt;

use super::allowance::{BATCH_BYTES, BATCH_ROWS};
use super::assemble::assemble;
use super::cursor::Cursor;
use super::feed::{PageFeed, Sequential};
use super::leaf::LeafReader;
use super::leaves::Leaves;
use super::window::Windows;
use crate::base::error::Result;
use crate::format::metadata::RowGroupMetaData;
use crate::format::page::CompressedPage;
use crate::model::column::{Column, Layout};
use crate::model::schema::{ColumnDescriptor, Field};
use crate::model::selection::RowSelection;

/// Decodes one field of one row group into [`Column`]s, with the same code that a scan uses.
///
/// For a leaf outside lists, a page with no selected row is not decompressed. The iterator ends
/// after the first error.
///
/// ```
/// use marquetry::{ParquetFile, deserialize::ColumnReader, selection::RowSelection};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let group = file.metadata().row_group(0)?;
/// let mut ids = ColumnReader::new(group, file.schema().field("id")?, [file.pages(0, "id")?])?
///     .selection(RowSelection::from_ranges([1..3]))?;
/// assert_eq!(ids.next().unwrap()?.values::<i64>()?, [2, 3]);
/// # Ok::<(), marquetry::Error>(())
/// ```
///
/// # Errors
///
/// The iterator yields any error from the page iterators; `Corrupt` or `Unsupported` if a page
/// cannot be decoded or no page holds a selected row; `Limit` if one row exceeds the file's
/// [`Limits`](crate::Limits); and `Misuse` if a page belongs to another leaf.
#[must_use]
pub struct ColumnReader<'a> {
    field: Field,
    row_group: usize,
    group_rows: u64,
    windows: Windows,
    leaves: Leaves<'a>,
    ready: VecDeque<Column>,
    has_failed: bool,
}

impl<'a> ColumnReader<'a> {
    /// Creates a reader for a top-level `field` of the row group's schema. `pages` has one iterator
    /// for each of the field's leaves, in order. An iterator may cover a whole chunk, or
    /// [only some pages](crate::read::PageIterator::only).
    ///
    /// # Errors
    ///
    /// `Misuse` if the schema has no such field, or if the number of iterators differs from the
    /// number of leaves.
    pub fn new<P>(
        row_group: RowGroupMetaData<'_>,
        field: &Field,
        pages: impl IntoIterator<Item = P>,
    ) -> Result<Self>
    where
        P: IntoIterator<Item = Result<CompressedPage>, IntoIter: Send + 'a>,
    {
        let schema = row_group.file().schema();
        let limits = row_group.file().limits();
        let name = field.name();
        let is_own = |own: &Field| own.leaves() == field.leaves() && own == field;
        ensure!(schema.fields().iter().any(is_own), Misuse, "{name:?} is no top-level field here");
        let pages = Vec::from_iter(pages);
        let columns = &schema.columns()[field.leaves()];
        ensure!(
            pages.len() == columns.len(),
            Misuse,
            "{name:?} has {} leaves, but there are pages for {}",
            columns.len(),
            pages.len()
        );
        let cursor = |(column, pages): (&ColumnDescriptor, P)| {
            let expected = column.clone();
            let pages = pages.into_iter().map(move |page| check_leaf(page?, &expected));
            let feed: Box<dyn PageFeed + Send> = Box::new(Sequential::in_place(pages));
            Cursor::new(LeafReader::new(column, column.data_type().clone(), limits, feed), true)
        };
        let cursors = columns.iter().zip(pages).map(cursor).collect();
        let rows = RowSelection::from_range(0..row_group.num_rows());
        Ok(Self {
            field: field.clone(),
            row_group: row_group.index(),
            group_rows: row_group.num_rows(),
            windows: Windows::new(rows, BATCH_ROWS as u64),
            leaves: Leaves::new(cursors, BATCH_BYTES, limits),
            ready: VecDeque::new(),
            has_failed: false,
        })
    }

    /// Yields only these rows, numbered from the start of the row group. Default: all rows.
    ///
    /// # Errors
    ///
    /// `Misuse` if a selected row is beyond the end of the row group.
    pub fn selection(mut self, rows: RowSelection) -> Result<Self> {
        if let Some(row) = rows.next_from(self.group_rows) {
            bail!(Misuse, "row {row} is selected, but the row group has only {}", self.group_rows);
        }
        self.windows.rows = rows;
        Ok(self)
    }

    /// Sets the memory layout of every leaf. Default: [`Layout::Views`].
    pub fn layout(mut self, layout: Layout) -> Self {
        self.leaves.cursors.iter_mut().for_each(|cursor| cursor.reader.set_layout(layout));
        self
    }

    /// Sets the maximum number of rows in each column. Zero is treated as one. Default: 8,192.
    pub fn batch_size(mut self, rows: usize) -> Self {
        self.windows.batch_rows = rows.clamp(1, i32::MAX as usize) as u64;
        self
    }

    /// Sets the byte budget of each column, as
    /// [`Scan::batch_bytes`](crate::scan::Scan::batch_bytes) does for a batch.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.leaves.set_budget(bytes);
        self
    }

    /// Decodes the next columns, if any rows are left.
    fn decode(&mut self) -> Result<()> {
        if self.leaves.is_drained() {
            let Some(window) = self.windows.next() else { return Ok(()) };
            self.leaves.push(window);
        }
        let round = self.leaves.round(self.windows.is_finished().then_some(self.group_rows));
        for cursor in &mut self.leaves.cursors {
            cursor.advance(&round)?;
        }
        let fields = std::slice::from_ref(&self.field);
        let batches = self.leaves.assemble(|leaves, _| assemble(fields, leaves))?;
        self.ready.extend(batches.into_iter().flat_map(|batch| batch.columns));
        Ok(())
    }
}

/// Returns `page`, or `Misuse` if the page does not belong to `leaf`.
fn check_leaf(page: CompressedPage, leaf: &ColumnDescriptor) -> Result<CompressedPage> {
    let found = page.header().column();
    let is_own = found.is_stored_like(leaf) && found.path() == leaf.path();
    ensure!(is_own, Misuse, "the page belongs to column {}", found.path());
    Ok(page)
}

impl Iterator for ColumnReader<'_> {
    type Item = Result<Column>;

    fn next(&mut self) -> Option<Result<Column>> {
        if self.ready.is_empty()
            && !self.has_failed
            && let Err(error) = self.decode()
        {
            self.has_failed = true;
            return Some(Err(error.in_row_group(self.row_group)));
        }
        self.ready.pop_front().map(Ok)
    }
}

impl fmt::Debug for ColumnReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnReader").field("field", &self.field).finish_non_exhaustive()
    }
}
