//! [`EncodedChunk`], a finished column chunk that has no position in a file yet.

use marquetry_format as format;

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::cpu::deserialize::{LeafReader, PageFeed, Sequential};
use crate::format::compression::Compression;
use crate::format::page::{CompressedPage, PageKind};
use crate::model::schema::ColumnDescriptor;

/// One leaf's pages for one row group, with statistics, indexes and bloom filter, ready for
/// [`FileWriter::append_row_group`](crate::write::FileWriter::append_row_group). Get one from a
/// [`ColumnEncoder`](super::ColumnEncoder), from [`Self::from_pages`], or from
/// [`copy_chunk`](crate::write::copy_chunk).
#[derive(Debug, Clone)]
pub struct EncodedChunk {
    pub(crate) column: ColumnDescriptor,
    pub(crate) rows: u64,
    pub(crate) pages: Vec<CompressedPage>,
    /// Each data page's first row, or `None` if no offset index will be written.
    pub(crate) first_rows: Option<Vec<u64>>,
    /// Whether the min/max statistics follow the IEEE 754 total order.
    pub(crate) total_order: bool,
    pub(crate) statistics: Option<format::Statistics>,
    pub(crate) size_statistics: Option<format::SizeStatistics>,
    /// For byte arrays: the total length of each data page's values.
    pub(crate) page_value_bytes: Option<Vec<i64>>,
    pub(crate) geospatial_statistics: Option<format::GeospatialStatistics>,
    pub(crate) key_values: Option<Vec<format::KeyValue>>,
    pub(crate) column_index: Option<format::ColumnIndex>,
    pub(crate) bloom_filter: Option<Bytes>,
}

impl EncodedChunk {
    /// Creates a chunk with no statistics from pages that hold `rows` rows of `column`. The pages
    /// are decompressed only for a leaf inside a list, where the headers do not give the row count.
    ///
    /// # Errors
    ///
    /// `Misuse` if a page is encrypted or stored differently from `column`, if the pages use
    /// different codecs, if the dictionary page is missing or not first, or if the pages do not
    /// hold `rows` rows.
    pub fn from_pages(
        column: &ColumnDescriptor,
        rows: u64,
        pages: impl IntoIterator<Item = CompressedPage>,
    ) -> Result<Self> {
        let chunk = Self::from_counted_pages(column, rows, pages)?;
        ensure!(
            !chunk.pages.iter().any(CompressedPage::is_encrypted),
            Misuse,
            "an encrypted page is bound to its place in its file: decrypt it first"
        );
        if column.max_repetition_level() > 0 {
            chunk
                .check_rows()
                .map_err(|error| error!(Misuse, "the pages do not hold {rows} rows: {error}"))?;
        }
        Ok(chunk)
    }

    fn check_rows(&self) -> Result<()> {
        let mut reader = self.reader();
        let has_last = self.rows == 0 || reader.has_row(self.rows - 1)?;
        ensure!(has_last, Misuse, "they hold fewer");
        ensure!(!reader.has_row(self.rows)?, Misuse, "they hold more");
        Ok(())
    }

    /// Returns a reader of the chunk's pages.
    pub(crate) fn reader(&self) -> LeafReader<dyn PageFeed + Send + '_> {
        // Use the same feed type as a scan, so that `LeafReader` is not compiled a second time.
        let feed: Box<dyn PageFeed + Send> =
            Box::new(Sequential::new(self.pages.iter().cloned().map(Ok)));
        LeafReader::new(&self.column, self.column.data_type().clone(), Limits::default(), feed)
    }

    /// Like [`Self::from_pages`], but trusts a row count that comes from an encoder or a footer,
    /// and so decompresses nothing.
    pub(crate) fn from_counted_pages(
        column: &ColumnDescriptor,
        rows: u64,
        pages: impl IntoIterator<Item = CompressedPage>,
    ) -> Result<Self> {
        let pages = Vec::from_iter(pages);
        let has_dictionary =
            pages.first().is_some_and(|page| page.header().kind() == PageKind::Dictionary);
        for page in &pages[usize::from(has_dictionary)..] {
            ensure!(
                page.header().kind() != PageKind::Dictionary,
                Misuse,
                "a dictionary must be its chunk's first page"
            );
            let lacks_dictionary = page.header().encoding().is_dictionary() && !has_dictionary;
            ensure!(
                !lacks_dictionary,
                Misuse,
                "a page holds dictionary keys, but there is no dictionary"
            );
        }
        for page in &pages {
            ensure!(
                page.header().column().is_stored_like(column),
                Misuse,
                "a page of {} does not fit {}",
                page.header().column().path(),
                column.path()
            );
            ensure!(
                page.compression() == pages[0].compression(),
                Misuse,
                "a chunk's pages must share one codec"
            );
        }
        let chunk = Self {
            column: column.clone(),
            rows,
            pages,
            first_rows: None,
            total_order: false,
            statistics: None,
            size_statistics: None,
            page_value_bytes: None,
            geospatial_statistics: None,
            key_values: None,
            column_index: None,
            bloom_filter: None,
        };
        let values = chunk.num_values();
        ensure!(
            values == rows || values > rows && rows > 0 && column.max_repetition_level() > 0,
            Misuse,
            "{values} values cannot be {rows} rows"
        );
        Ok(chunk)
    }

    /// Returns the number of rows in the chunk.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// Returns the chunk's pages, starting with the dictionary page if there is one.
    pub fn pages(&self) -> &[CompressedPage] {
        &self.pages
    }

    pub(crate) fn data_pages(&self) -> impl Iterator<Item = &CompressedPage> {
        self.pages.iter().filter(|page| page.header().kind() != PageKind::Dictionary)
    }

    pub(crate) fn num_values(&self) -> u64 {
        self.data_pages().map(|page| page.header().num_values() as u64).sum()
    }

    pub(crate) fn compression(&self) -> Compression {
        self.pages.first().map_or(Compression::Uncompressed, CompressedPage::compression)
    }

    /// Encrypts the pages and the bloom filter, for the row group and column that `cipher` is bound
    /// to.
    #[cfg(feature = "encryption")]
    pub(crate) fn encrypt(
        mut self,
        cipher: &std::sync::Arc<crate::format::encryption::ChunkCipher>,
    ) -> Result<Self> {
        let mut ordinal = 0;
        for page in &mut self.pages {
            // A page that was spilled has been encrypted already.
            if !page.is_encrypted() {
                *page = page.encrypt(cipher, ordinal)?;
            }
            ordinal += usize::from(page.header().kind() != PageKind::Dictionary);
        }
        if let Some(filter) = &mut self.bloom_filter {
            *filter = cipher.seal_bloom_filter(filter)?;
        }
        Ok(self)
    }

    /// Removes min/max and the column index, but keeps the counts. Used when readers of the new
    /// file could be misled, as by min/max in a different sort order than the file declares.
    pub(crate) fn drop_bounds(&mut self) {
        self.column_index = None;
        if let Some(statistics) = &mut self.statistics {
            let format::Statistics { null_count, distinct_count, nan_count, .. } = *statistics;
            *statistics =
                format::Statistics { null_count, distinct_count, nan_count, ..Default::default() };
        }
    }
}
