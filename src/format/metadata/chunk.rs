use std::ops::Range;
use std::sync::{Arc, OnceLock};

use marquetry_format as format;

use super::parse_chunk::{self, corrupt};
use super::{Fault, FileMetaData, KeyValue, RowGroupMetaData, StoredChunk};
use crate::base::error::{Error, Result};
use crate::base::types::PhysicalType;
use crate::format::compression::Compression;
use crate::format::encoding::Encoding;
use crate::format::encryption::ChunkCipher;
use crate::format::modules::no_keys;
use crate::model::schema::ColumnDescriptor;

/// Where one leaf's pages for one row group are, and what is known about them.
#[derive(Debug, Clone)]
pub struct ColumnChunkMetaData {
    file: FileMetaData,
    row_group: usize,
    leaf: usize,
    stored: Arc<StoredChunk>,
}

/// Statistics exactly as they are stored, whether or not they can be trusted. Bounds are PLAIN
/// values without a length prefix.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the format's, under its names")]
pub struct RawStatistics<'a> {
    pub min_value: Option<&'a [u8]>,
    pub max_value: Option<&'a [u8]>,
    /// The old lower bound, always found by signed comparison.
    pub deprecated_min: Option<&'a [u8]>,
    /// The old upper bound, always found by signed comparison.
    pub deprecated_max: Option<&'a [u8]>,
    pub is_min_value_exact: Option<bool>,
    pub is_max_value_exact: Option<bool>,
    pub null_count: Option<i64>,
    pub distinct_count: Option<i64>,
    pub nan_count: Option<i64>,
}

impl<'a> RawStatistics<'a> {
    pub(crate) fn from_thrift(stored: &'a format::Statistics) -> Self {
        Self {
            min_value: stored.min_value.as_deref(),
            max_value: stored.max_value.as_deref(),
            deprecated_min: stored.min.as_deref(),
            deprecated_max: stored.max.as_deref(),
            is_min_value_exact: stored.is_min_value_exact,
            is_max_value_exact: stored.is_max_value_exact,
            null_count: stored.null_count,
            distinct_count: stored.distinct_count,
            nan_count: stored.nan_count,
        }
    }
}

/// The least and greatest coordinates of a chunk's shapes. A least `x` above the greatest wraps
/// the antimeridian.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is an axis")]
pub struct BoundingBox {
    pub x: (f64, f64),
    pub y: (f64, f64),
    pub z: (Option<f64>, Option<f64>),
    pub m: (Option<f64>, Option<f64>),
}

impl BoundingBox {
    /// The least and the greatest corner in X and Y, each as WKT writes a point: `(4.5 52)`.
    pub fn corners(&self) -> [String; 2] {
        [format!("({} {})", self.x.0, self.y.0), format!("({} {})", self.x.1, self.y.1)]
    }
}

impl<'a> RowGroupMetaData<'a> {
    /// The chunk of the leaf at `index`. It is parsed the first time, and then kept with the footer.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such leaf, and `Corrupt` if the chunk's metadata is damaged. Damage
    /// only to its statistics, encodings, bounding box or key-value metadata is no error: all four then
    /// come back empty, and `verify` reports it.
    ///
    /// For an encrypted chunk this asks for the key, and fails with `Authentication` if that is wrong.
    /// Without the key it gives what a plaintext footer shows, or else fails with `MissingKey`.
    pub fn column(self, index: usize) -> Result<ColumnChunkMetaData> {
        let spans = &self.stored().columns;
        let leaves = spans.len();
        ensure!(index < leaves, Misuse, "there is no leaf {index}: the schema has {leaves}");
        let empty_slots = || spans.iter().map(|_| OnceLock::new()).collect();
        let slot = &self.file.0.chunks[self.index].get_or_init(empty_slots)[index];
        if let Some(stored) = slot.get() {
            return Ok(self.chunk_of(index, stored.clone()));
        }
        let parsed = self.parse_chunk(index, |key| self.chunk_cipher(index, key));
        let stored = Arc::new(parsed.map_err(|error| self.in_leaf(index, error))?);
        // A key that is missing now may yet be loaded.
        if stored.cipher.is_ok() {
            _ = slot.set(stored.clone());
        }
        Ok(self.chunk_of(index, stored))
    }

    /// Every chunk as a reader with no column's key sees it, so that none is asked for.
    pub(crate) fn columns_as_stored(self) -> impl Iterator<Item = Result<ColumnChunkMetaData>> {
        (0..self.stored().columns.len()).map(move |leaf| {
            if !self.file.is_leaf_encrypted(leaf) {
                return self.column(leaf);
            }
            let parsed = self.parse_chunk(leaf, |_| Err(no_keys("the column")));
            Ok(self.chunk_of(leaf, Arc::new(parsed.map_err(|error| self.in_leaf(leaf, error))?)))
        })
    }

    fn chunk_of(self, leaf: usize, stored: Arc<StoredChunk>) -> ColumnChunkMetaData {
        ColumnChunkMetaData { file: self.file.clone(), row_group: self.index, leaf, stored }
    }

    fn in_leaf(self, leaf: usize, error: Error) -> Error {
        error.in_row_group(self.index).in_column(self.file.schema().columns()[leaf].path())
    }

    /// Every chunk in turn, as [`Self::column`] gives it.
    ///
    /// # Errors
    ///
    /// An item fails as that does. The chunks after it can still be read.
    pub fn columns(self) -> impl ExactSizeIterator<Item = Result<ColumnChunkMetaData>> + 'a {
        (0..self.stored().columns.len()).map(move |index| self.column(index))
    }
}

impl FileMetaData {
    /// Where the first chunk after `offset` starts.
    fn next_chunk_start(&self, offset: u64) -> Option<u64> {
        let starts = self.0.chunk_starts.get_or_init(|| {
            let chunks = self.row_groups().flat_map(RowGroupMetaData::columns_as_stored).flatten();
            let mut starts = Vec::from_iter(chunks.map(|chunk| chunk.byte_range().start));
            starts.sort_unstable();
            starts
        });
        starts.get(starts.partition_point(|&start| start <= offset)).copied()
    }

    /// Whether the two are clones of one parsed footer.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

impl ColumnChunkMetaData {
    /// The footer that it is part of.
    pub fn file(&self) -> &FileMetaData {
        &self.file
    }

    /// Its row group.
    pub fn row_group(&self) -> RowGroupMetaData<'_> {
        RowGroupMetaData { file: &self.file, index: self.row_group }
    }

    /// Its leaf.
    pub fn descriptor(&self) -> &ColumnDescriptor {
        &self.file.schema().columns()[self.leaf]
    }

    /// Its codec.
    pub fn compression(&self) -> Compression {
        Compression::from_thrift(self.stored.details.codec)
    }

    /// The encodings of its values and levels.
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> + '_ {
        self.extras()
            .into_iter()
            .flat_map(|extras| &extras.encodings)
            .copied()
            .map(Encoding::from_thrift)
    }

    /// How many values it holds, counting nulls and empty lists.
    pub fn num_values(&self) -> u64 {
        // Some writers leave nulls out of their count, but each row has at least one value.
        let rows = self.row_group().num_rows();
        let is_list = self.descriptor().max_repetition_level() > 0;
        if is_list && rows > 0 { self.claimed_values().max(rows) } else { rows }
    }

    /// Its count of values as stored.
    pub(crate) fn claimed_values(&self) -> u64 {
        self.stored.details.num_values as u64
    }

    /// How far its pages could reach, whatever its size says: to the next chunk, or without end.
    pub(crate) fn furthest_end(&self) -> u64 {
        self.file.next_chunk_start(self.byte_range().start).unwrap_or(u64::MAX)
    }

    /// Where its pages are in the file.
    pub fn byte_range(&self) -> Range<u64> {
        // Writers have set either offset to zero for "none", and the magic number is there.
        let offsets = [
            self.stored.details.dictionary_page_offset,
            Some(self.stored.details.data_page_offset),
        ];
        let start =
            offsets.into_iter().flatten().filter(|&offset| offset > 0).min().unwrap_or(0) as u64;
        start..start + self.compressed_size()
    }

    /// Where its dictionary page is, if the footer shows that every value is in that.
    pub fn complete_dictionary_range(&self) -> Option<Range<u64>> {
        let details = self.extras()?;
        let counts = details.encoding_stats.iter().flatten();
        let mut data_pages = counts
            .filter(|pages| pages.page_type != format::PageType::DICTIONARY_PAGE)
            .map(|pages| Encoding::from_thrift(pages.encoding))
            .peekable();
        // In the older list, PLAIN may be the dictionary's own encoding or that of later pages.
        let is_boolean = self.descriptor().physical_type() == PhysicalType::Boolean;
        let is_for_levels =
            |encoding| matches!(encoding, Encoding::Rle | Encoding::BitPacked) && !is_boolean;
        let is_all_keys = match data_pages.peek() {
            Some(_) => data_pages.all(Encoding::is_dictionary),
            None => {
                self.encodings().any(Encoding::is_dictionary)
                    && self.encodings().all(|one| one.is_dictionary() || is_for_levels(one))
            }
        };
        let start = details.dictionary_page_offset.filter(|&start| start > 0)? as u64;
        let range = start..details.data_page_offset as u64;
        (is_all_keys && !range.is_empty() && self.check_readable().is_ok()).then_some(range)
    }

    /// The bytes that its pages take in the file.
    pub fn compressed_size(&self) -> u64 {
        self.stored.details.total_compressed_size as u64
    }

    /// The bytes that its pages would take without compression.
    pub fn uncompressed_size(&self) -> u64 {
        self.stored.details.total_uncompressed_size.max(0) as u64
    }

    /// Its statistics as stored. [`statistics`](crate::statistics) has those that can be trusted.
    pub fn raw_statistics(&self) -> RawStatistics<'_> {
        let stored = self.extras().and_then(|extras| extras.statistics.as_ref());
        stored.map(RawStatistics::from_thrift).unwrap_or_default()
    }

    pub(crate) fn size_statistics(&self) -> Option<&format::SizeStatistics> {
        self.extras()?.size_statistics.as_ref()
    }

    /// Whether the total lengths in its size statistics and its offset index are to be ignored.
    pub(crate) fn miscounts_value_bytes(&self) -> bool {
        self.encodings().any(|encoding| encoding == Encoding::DeltaByteArray)
            && self.file.writer_is_known_for(Fault::DeltaValueBytes)
    }

    /// The bounds of a geometry or geography column as they are stored, whether or not they can be
    /// trusted.
    pub fn bounding_box(&self) -> Option<BoundingBox> {
        let b = self.extras()?.geospatial_statistics.as_ref()?.bbox.as_ref()?;
        Some(BoundingBox {
            x: (b.xmin, b.xmax),
            y: (b.ymin, b.ymax),
            z: (b.zmin, b.zmax),
            m: (b.mmin, b.mmax),
        })
    }

    /// Its own key-value metadata.
    pub fn key_values(&self) -> Vec<KeyValue> {
        let entries = self.extras().and_then(|extras| extras.key_value_metadata.as_ref());
        entries.into_iter().flatten().cloned().map(KeyValue).collect()
    }

    /// The file that holds its pages, if this footer is a summary of others.
    pub fn file_path(&self) -> Option<&str> {
        self.stored.outer.file_path.as_deref().filter(|path| !path.is_empty())
    }

    /// Whether its pages and indexes are encrypted.
    pub fn is_encrypted(&self) -> bool {
        !matches!(self.stored.cipher, Ok(None))
    }

    /// Whether it is encrypted with a key that was not to be had. Its pages then cannot be read, and
    /// it shows no indexes.
    pub fn is_locked(&self) -> bool {
        self.stored.cipher.is_err()
    }

    pub(crate) fn cipher(&self) -> Option<&Arc<ChunkCipher>> {
        self.stored.cipher.as_ref().ok()?.as_ref()
    }

    /// Where its column index is.
    pub fn column_index_range(&self) -> Option<Range<u64>> {
        self.index_range(
            self.stored.outer.column_index_offset?,
            self.stored.outer.column_index_length?,
        )
    }

    /// Where its offset index is.
    pub fn offset_index_range(&self) -> Option<Range<u64>> {
        self.index_range(
            self.stored.outer.offset_index_offset?,
            self.stored.outer.offset_index_length?,
        )
    }

    /// Where its bloom filter is. Older files give no length; the range then covers the header, and
    /// [`BloomFilter::stored_size`](crate::bloom_filter::BloomFilter::stored_size) tells the rest.
    pub fn bloom_filter_range(&self) -> Option<Range<u64>> {
        const SMALLEST_FILTER: i32 = 47;
        self.extra(
            self.stored.details.bloom_filter_offset?,
            self.stored.details.bloom_filter_length.unwrap_or(SMALLEST_FILTER),
        )
    }

    #[cfg(all(feature = "bloom_filter", feature = "encryption"))]
    pub(crate) fn has_bloom_filter_length(&self) -> bool {
        self.stored.details.bloom_filter_length.is_some()
    }

    fn index_range(&self, offset: i64, len: i32) -> Option<Range<u64>> {
        self.extra(offset, len).filter(|_| !self.file.leniency().ignores_page_index)
    }

    fn extra(&self, offset: i64, len: i32) -> Option<Range<u64>> {
        let usable = offset > 0 && len > 0 && !self.is_locked() && self.file_path().is_none();
        (usable && len as usize <= self.file.limits().footer_bytes.most)
            .then(|| offset as u64..offset as u64 + len as u64)
    }

    /// Fails if its pages cannot be read.
    pub(crate) fn check_readable(&self) -> Result<()> {
        let error = if let Err(error) = &self.stored.cipher {
            error.clone()
        } else if let Some(path) = self.file_path() {
            error!(Unsupported, "this is a summary file, and the pages are in {path:?}")
        } else {
            return Ok(());
        };
        Err(self.locate(error))
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        self.row_group().in_leaf(self.leaf, error)
    }

    /// All that is stored of it. It is parsed the first time.
    pub(crate) fn whole(&self) -> Result<&format::ColumnChunk> {
        let bytes = self.row_group().chunk_bytes(self.leaf);
        let parse = || parse_chunk::decode_bounded(bytes).map(Box::new);
        self.stored.whole.get_or_init(parse).as_deref().map_err(|error| self.locate(corrupt(error)))
    }

    /// What is said about its pages. That is set aside if it is damaged, as an index is.
    pub(crate) fn extras(&self) -> Option<&format::ColumnMetaData> {
        self.whole().ok()?.meta_data.as_ref()
    }
}
