//! Taking one chunk's rows through the four stages.

use std::fmt;

use super::collectors::{BloomCollector, StatisticsCollector};
use super::compressor::PageCompressor;
use super::cutter::{Cursor, Form, PageCutter};
use super::values::ValueEncoder;
use super::{ColumnOptions, EncodedChunk, check_values, shred};
use crate::base::error::{Error, Result};
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::ColumnDescriptor;

/// Encodes one leaf's chunk, on any thread. It holds the chunk's compressed pages, its dictionary
/// and one open page.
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
    /// After a failure the stages no longer agree, so every later call repeats it.
    failure: Option<Error>,
}

impl ColumnEncoder {
    /// Starts a chunk of `column`. Its buffers grow with the first rows.
    ///
    /// # Errors
    ///
    /// `Misuse` if the leaf's storage is too small for its type, or if an option is out of range,
    /// does not suit the leaf, or names a codec that this build lacks.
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

    /// One with the same rows, whose finished pages it shares.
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

    /// An empty encoder with the same settings.
    pub(crate) fn fresh(&self) -> Self {
        Self::checked(&self.column, self.options.clone())
    }

    /// An empty encoder for the leaf's next chunk.
    pub(crate) fn successor(&self) -> Self {
        Self { cutter: self.cutter.successor(), ..self.fresh() }
    }

    /// Appends a row for each slot of `values`, for a leaf at the top level. Like every column, it
    /// may be a dictionary and keys: an entry is then hashed once, for as long as the same `Arc` of
    /// entries recurs. Each page that fills up is compressed before this returns.
    ///
    /// # Errors
    ///
    /// `Misuse` if the leaf is nested, if `values` do not fit its type, precision or nullability, or
    /// if their ordered dictionary does not continue the chunk's. Such a call changes nothing.
    /// `Limit` if a page or an ordered dictionary grows too large, which ends the chunk.
    pub fn write(&mut self, values: &Column) -> Result<()> {
        ensure!(
            self.column.is_top_level(),
            Misuse,
            "{} is nested, so it needs write_levels()",
            self.column.path()
        );
        for batch in shred(self.column.field(), values)? {
            self.write_batch(&batch)?;
        }
        Ok(())
    }

    /// Appends whole rows, given as levels and the values that are present. Levels whose highest
    /// is zero may be left empty. Checking them takes a pass for each level.
    ///
    /// # Errors
    ///
    /// `Misuse` if the levels contradict the leaf, one another or the number of values, which
    /// changes nothing. Otherwise as [`Self::write`], but that the leaf may be nested.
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

    /// Whether this chunk can keep the order of the dictionary that `batch` came with.
    pub(crate) fn keeps_order_of(&self, batch: &LeafBatch) -> Result<bool> {
        self.values.keeps_order_of(batch)
    }

    /// About how many bytes the chunk would take if it ended now.
    pub fn encoded_size(&self) -> usize {
        self.compressor.compressed_size()
            + self.cutter.open_size(self.values.form())
            + self.values.dictionary_size()
    }

    /// The most data pages that the chunk would have if it ended now.
    pub(crate) fn most_pages(&self) -> usize {
        self.compressor.num_pages() + 1
    }

    /// About how many bytes it holds in memory.
    pub fn memory_size(&self) -> usize {
        self.compressor.memory_size() + self.values.memory_size() + self.bloom_filter.memory_size()
    }

    /// Appends the next `rows` rows of a checked batch.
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

    /// Appends as many of `rows` as the open page takes, and returns how many that is.
    fn push_piece(&mut self, batch: &LeafBatch, cursor: &mut Cursor, rows: usize) -> Result<usize> {
        self.values.take_in_order(batch)?;
        let form = self.values.form();
        let mut piece = self.cutter.next_piece(batch, *cursor, rows, form);
        if form == Form::Values {
            // One lookup serves the page, the bounds and the bloom filter.
            piece.values = piece.values.without_keys()?;
        }
        if !self.values.push(&piece.values)? {
            // The dictionary is full. Values cost more than keys, so the piece is cut afresh.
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
        // The dictionary's entries are hashed once, when the chunk ends.
        for values in self.values.outside_dictionary() {
            self.bloom_filter.add(values)?;
        }
        self.statistics.end_page(&page);
        let before = self.compressor.compressed_size();
        self.compressor.push(self.values.draft(&page)?)?;
        self.values.end_page();
        if !is_last {
            self.values.review(&page, self.compressor.compressed_size() - before);
        }
        Ok(())
    }

    /// Ends the chunk: compresses its last page and its dictionary, and builds its bloom filter.
    ///
    /// # Errors
    ///
    /// `Limit` if one of those is too large, and whatever error ended the chunk earlier.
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
