//! [`ColumnEncoder`], which takes one chunk's rows through the four stages.

use std::fmt;

use super::collectors::{BloomCollector, StatisticsCollector};
use super::compressor::PageCompressor;
use super::cutter::{Cursor, Form, PageCutter};
use super::shred::shred_leaf;
use super::values::ValueEncoder;
use super::{ColumnOptions, EncodedChunk, check_values};
use crate::base::error::{Error, Result};
use crate::format::page::CompressedPage;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::ColumnDescriptor;

/// Encodes one leaf's chunk, on any thread. The encoder holds the chunk's compressed pages, the
/// dictionary and one open page in memory.
///
/// ```
/// use marquetry::serialize::{ColumnEncoder, ColumnOptions};
/// use marquetry::{Column, schema::Schema};
///
/// let schema: Schema = "message m { repeated int32 scores; }".parse()?;
/// let mut encoder = ColumnEncoder::new(schema.column("scores")?, ColumnOptions::default())?;
/// encoder.write_levels(&Column::from(vec![7, 8, 9]), &[1, 1, 0, 1], &[0, 1, 0, 0])?; // [7, 8], [], [9]
/// assert_eq!(encoder.finish()?.num_rows(), 3);
/// # Ok::<(), marquetry::Error>(())
/// ```
pub struct ColumnEncoder {
    column: ColumnDescriptor,
    options: ColumnOptions,
    cutter: PageCutter,
    values: ValueEncoder,
    statistics: StatisticsCollector,
    bloom_filter: BloomCollector,
    compressor: PageCompressor,
    /// The first error. A failure leaves the stages inconsistent, so later calls return this too.
    failure: Option<Error>,
}

impl ColumnEncoder {
    /// Creates an encoder for a chunk of `column`. Buffers are allocated as rows arrive.
    ///
    /// # Errors
    ///
    /// `Misuse` if the leaf's physical type is too small for its logical type, or if an option is
    /// out of range, does not suit the leaf, or names a codec that this build lacks.
    pub fn new(column: &ColumnDescriptor, options: ColumnOptions) -> Result<Self> {
        let data_type = column.data_type();
        let storage = column.physical_type();
        ensure!(
            data_type.has_room_in(storage),
            Misuse,
            "column {}: {storage} is too small for {data_type}",
            column.path()
        );
        options.check(column).map_err(|error| error.in_column(column.path()))?;
        Ok(Self::checked(column, options))
    }

    fn checked(column: &ColumnDescriptor, options: ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            cutter: PageCutter::new(column, &options),
            values: ValueEncoder::new(column, &options),
            statistics: StatisticsCollector::new(column, &options),
            bloom_filter: BloomCollector::new(column, &options),
            compressor: PageCompressor::new(column, &options),
            options,
            failure: None,
        }
    }

    /// Returns an encoder with the same rows, sharing the finished pages. The writer finishes such
    /// a copy to estimate a chunk's size.
    pub(crate) fn copy(&self) -> Self {
        Self {
            column: self.column.clone(),
            options: self.options.clone(),
            cutter: self.cutter.clone(),
            values: self.values.clone(),
            statistics: self.statistics.clone(),
            bloom_filter: self.bloom_filter.clone(),
            compressor: self.compressor.clone(),
            failure: self.failure.clone(),
        }
    }

    /// Returns an empty encoder with the same settings.
    pub(crate) fn fresh(&self) -> Self {
        Self::checked(&self.column, self.options.clone())
    }

    /// Returns an empty encoder for the leaf's next chunk. Content-defined chunking carries over.
    pub(crate) fn successor(&self) -> Self {
        Self { cutter: self.cutter.successor(), ..self.fresh() }
    }

    /// Appends one row for each value or null in `values`. For a nested leaf, `values` is the whole
    /// top-level column, of which only this leaf is used. Each page that fills up is compressed before this method returns.
    ///
    /// `values` may be a dictionary column. Each dictionary entry is then hashed only once, for as
    /// long as successive calls share the same `Arc` of entries.
    ///
    /// # Errors
    ///
    /// `Misuse` if `values` do not match the leaf's type, precision or
    /// nullability, or if an ordered dictionary does not continue the order of the chunk's
    /// dictionary. Such a call changes nothing. `Limit` if a page or an ordered dictionary grows
    /// too large, after which the encoder is unusable.
    pub fn write(&mut self, values: &Column) -> Result<()> {
        for batch in shred_leaf(&self.column, values)? {
            self.write_batch(&batch)?;
        }
        Ok(())
    }

    /// Appends whole rows, given as the non-null values and the definition and repetition levels. A
    /// slice of levels may be empty if the leaf's maximum level is zero. Validation takes one pass
    /// for each level.
    ///
    /// # Errors
    ///
    /// `Misuse` if the levels contradict the leaf, one another or the number of values. Such a call
    /// changes nothing. Otherwise the same as [`Self::write`].
    pub fn write_levels(
        &mut self,
        values: &Column,
        definition_levels: &[u8],
        repetition_levels: &[u8],
    ) -> Result<()> {
        let column = &self.column;
        let batch = LeafBatch::from_levels(column, values, definition_levels, repetition_levels)
            .map_err(|error| error.in_column(column.path()))?;
        self.write_batch(&batch)
    }

    fn write_batch(&mut self, batch: &LeafBatch) -> Result<()> {
        check_values(&self.column, batch, self.options.checks_precision)?;
        ensure!(
            self.keeps_order_of(batch)?,
            Misuse,
            "column {}: the dictionary's order does not continue that of the chunk",
            self.column.path()
        );
        self.push(batch, &mut Cursor::default(), batch.rows)
    }

    /// Returns `true` if this chunk can preserve the order of the dictionary that came with
    /// `batch`.
    pub(crate) fn keeps_order_of(&self, batch: &LeafBatch) -> Result<bool> {
        self.values.keeps_order_of(batch)
    }

    /// Estimates the chunk's size in bytes if the chunk ended now.
    pub fn encoded_size(&self) -> usize {
        self.compressor.compressed_size()
            + self.cutter.open_size(self.values.form())
            + self.values.dictionary_size()
    }

    /// Returns an upper bound on the number of data pages if the chunk ended now.
    pub(crate) fn most_pages(&self) -> usize {
        self.compressor.num_pages() + 1
    }

    /// Estimates the encoder's memory use in bytes.
    pub fn memory_size(&self) -> usize {
        self.compressor.memory_size() + self.values.memory_size() + self.bloom_filter.memory_size()
    }

    /// Frees the buffers that are kept for reuse. If `ends_page`, first ends the open page, unless
    /// the content decides where pages end.
    pub(crate) fn shrink(&mut self, ends_page: bool) -> Result<()> {
        if ends_page && !self.options.is_content_defined() {
            // As on a chunk's last page, a new dictionary is kept only if it has paid already. One
            // that merely might pay would grow until the row group had to end.
            self.end_page(true).map_err(|error| error.in_column(self.column.path()))?;
        }
        self.values.free_scratch();
        self.compressor.free_scratch();
        Ok(())
    }

    /// Returns the pages that were finished since the last call, with their ordinals. The caller
    /// takes their bodies, and must write those in place of the empty ones.
    pub(crate) fn pages_to_spill(&mut self) -> impl Iterator<Item = (usize, &mut CompressedPage)> {
        self.compressor.pages_to_spill()
    }

    /// Appends the next `rows` rows of a batch that has already been validated.
    pub(crate) fn push(
        &mut self,
        batch: &LeafBatch,
        cursor: &mut Cursor,
        rows: usize,
    ) -> Result<()> {
        self.check_intact()?;
        let outcome = self.push_pages(batch, cursor, rows);
        self.failure = outcome.err().map(|error| error.in_column(self.column.path()));
        self.check_intact()
    }

    fn push_pages(&mut self, batch: &LeafBatch, cursor: &mut Cursor, rows: usize) -> Result<()> {
        let cuts = self.cutter.content_cuts(batch, *cursor, rows)?;
        let mut row = 0;
        for end in cuts.into_iter().chain([rows]) {
            while row < end {
                row += self.push_piece(batch, cursor, end - row)?;
            }
            if end < rows {
                self.end_page(false)?;
            }
        }
        Ok(())
    }

    fn check_intact(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Appends as many of `rows` rows as fit in the open page, and returns that number. Returns 0
    /// if the dictionary turns out to be full, and the caller then tries again.
    fn push_piece(&mut self, batch: &LeafBatch, cursor: &mut Cursor, rows: usize) -> Result<usize> {
        self.values.add_ordered_entries(batch)?;
        let form = self.values.form();
        let mut piece = self.cutter.next_piece(batch, *cursor, rows, form);
        if form == Form::Values {
            // Look the keys up once, for the page, the min/max and the bloom filter together.
            piece.values = piece.values.without_keys()?;
        }
        if !self.values.push(&piece.values)? {
            // The dictionary is full. Values are larger than keys, so the piece must be cut again.
            if !self.values.is_first_page() {
                self.end_page(false)?;
            }
            self.values.stop_interning();
            return Ok(0);
        }
        self.statistics.add(&piece, self.values.last_keys(piece.values.len()))?;
        self.cutter.accept(batch, &piece, cursor);
        if self.cutter.is_full() {
            self.end_page(false)?;
        }
        Ok(piece.rows)
    }

    fn end_page(&mut self, is_last: bool) -> Result<()> {
        let Some(page) = self.cutter.cut() else { return Ok(()) };
        self.values.choose_encoding(&page, is_last, |draft| self.compressor.measure(draft))?;
        // Values in the dictionary are hashed for the bloom filter only once, when the chunk ends.
        for values in self.values.outside_dictionary() {
            self.bloom_filter.add(values)?;
        }
        self.statistics.end_page(&page);
        let before = self.compressor.compressed_size();
        self.compressor.push(self.values.draft(&page)?)?;
        self.values.end_page();
        if !is_last {
            self.values.review_dictionary(&page, self.compressor.compressed_size() - before);
        }
        Ok(())
    }

    /// Ends the chunk: compresses the last page and the dictionary, and builds the bloom filter.
    ///
    /// # Errors
    ///
    /// `Limit` if the page, the dictionary or the bloom filter is too large, or any earlier error
    /// that left the encoder unusable.
    pub fn finish(self) -> Result<EncodedChunk> {
        self.check_intact()?;
        let column = self.column.clone();
        self.into_chunk().map_err(|error| error.in_column(column.path()))
    }

    fn into_chunk(mut self) -> Result<EncodedChunk> {
        self.end_page(true)?;
        let mut dictionary_page = None;
        let mut distinct_count = None;
        if let Some(entries) = self.values.entries()? {
            self.bloom_filter.add(&entries)?;
            distinct_count = self.values.entries_are_exact().then_some(entries.len());
            dictionary_page = Some(self.values.dictionary_page(&entries)?);
        }
        let pages = self.compressor.finish(dictionary_page)?;
        let mut chunk =
            EncodedChunk::from_counted_pages(&self.column, self.statistics.rows(), pages)?;
        self.statistics.finish(distinct_count, &mut chunk);
        self.bloom_filter.finish(&mut chunk)?;
        Ok(chunk)
    }
}

impl fmt::Debug for ColumnEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnEncoder").field("column", self.column.path()).finish_non_exhaustive()
    }
}
