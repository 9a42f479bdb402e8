//! The metadata of one column chunk, and the lookup that parses and caches it.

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

/// The metadata of a column chunk, which is one leaf's pages in one row group.
#[derive(Debug, Clone)]
pub struct ColumnChunkMetaData {
    file: FileMetaData,
    row_group: usize,
    leaf: usize,
    stored: Arc<StoredChunk>,
}

/// Statistics exactly as stored, whether or not they can be trusted. Min/max values are PLAIN
/// encoded, without a length prefix.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the format's, under its names")]
pub struct RawStatistics<'a> {
    pub min_value: Option<&'a [u8]>,
    pub max_value: Option<&'a [u8]>,
    /// The deprecated `min` field, which was always computed by signed comparison.
    pub deprecated_min: Option<&'a [u8]>,
    /// The deprecated `max` field, which was always computed by signed comparison.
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

/// The `(min, max)` coordinates of a chunk's geometries on each axis. If the min of `x` is greater
/// than the max, the box wraps around the antimeridian.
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
    /// Returns the min corner and the max corner in X and Y, each formatted as in WKT: `(4.5 52)`.
    pub fn corners(&self) -> [String; 2] {
        [format!("({} {})", self.x.0, self.y.0), format!("({} {})", self.x.1, self.y.1)]
    }
}

impl<'a> RowGroupMetaData<'a> {
    /// Returns the chunk of the leaf at `index`. The chunk's metadata is parsed on first use, and
    /// then cached with the footer.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such leaf, and `Corrupt` if the chunk's metadata is damaged. Damage
    /// confined to the statistics, encodings, bounding box or key-value metadata is not an error:
    /// all four then come back empty, and `verify` reports the damage.
    ///
    /// For an encrypted chunk this requests the key, and fails with `Authentication` if the key is
    /// wrong. Without the key, it returns the metadata that a plaintext footer exposes, or else
    /// fails with `MissingKey`.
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
        // Do not cache a chunk whose key is missing, since the key may be loaded later.
        if stored.cipher.is_ok() {
            _ = slot.set(stored.clone());
        }
        Ok(self.chunk_of(index, stored))
    }

    pub(crate) fn columns_at(self, leaves: &[usize]) -> Result<Vec<ColumnChunkMetaData>> {
        let mut chunks = Vec::with_capacity(leaves.len());
        for &leaf in leaves {
            chunks.push(self.column(leaf)?);
        }
        Ok(chunks)
    }

    /// Iterates over the chunks as a reader without column keys sees them. No key is requested.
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

    /// Iterates over the chunks, calling [`Self::column`] for each leaf.
    ///
    /// # Errors
    ///
    /// An item has the errors of [`Self::column`]. The chunks after a failed one can still be read.
    pub fn columns(self) -> impl ExactSizeIterator<Item = Result<ColumnChunkMetaData>> + 'a {
        (0..self.stored().columns.len()).map(move |index| self.column(index))
    }
}

impl FileMetaData {
    /// Returns the start of the first chunk after `offset`. The first call parses every chunk's
    /// outline.
    fn next_chunk_start(&self, offset: u64) -> Option<u64> {
        let starts = self.0.chunk_starts.get_or_init(|| {
            let chunks = self.row_groups().flat_map(RowGroupMetaData::columns_as_stored).flatten();
            let mut starts = Vec::from_iter(chunks.map(|chunk| chunk.byte_range().start));
            starts.sort_unstable();
            starts
        });
        starts.get(starts.partition_point(|&start| start <= offset)).copied()
    }

    /// Returns `true` if both are clones of one parsed footer, and treat legacy dates the same way.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

impl ColumnChunkMetaData {
    /// Returns the footer that the chunk belongs to.
    pub fn file(&self) -> &FileMetaData {
        &self.file
    }

    /// Returns the chunk's row group.
    pub fn row_group(&self) -> RowGroupMetaData<'_> {
        RowGroupMetaData { file: &self.file, index: self.row_group }
    }

    /// Returns the chunk's leaf column.
    pub fn descriptor(&self) -> &ColumnDescriptor {
        &self.file.schema().columns()[self.leaf]
    }

    /// Returns the chunk's compression codec.
    pub fn compression(&self) -> Compression {
        Compression::from_thrift(self.stored.details.codec)
    }

    /// Returns the encodings of the chunk's values and levels.
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> + '_ {
        self.extras()
            .into_iter()
            .flat_map(|extras| &extras.encodings)
            .copied()
            .map(Encoding::from_thrift)
    }

    /// Returns the number of values in the chunk, counting nulls and empty lists.
    pub fn num_values(&self) -> u64 {
        // Some writers leave nulls out of their count, but each row has at least one value.
        let rows = self.row_group().num_rows();
        let is_list = self.descriptor().max_repetition_level() > 0;
        if is_list && rows > 0 { self.claimed_values().max(rows) } else { rows }
    }

    /// Returns the value count that the footer stores, which may be wrong.
    pub(crate) fn claimed_values(&self) -> u64 {
        self.stored.details.num_values as u64
    }

    /// Returns the furthest offset that the chunk's pages could reach if the stored size is wrong:
    /// the start of the next chunk, or `u64::MAX` for the last chunk.
    pub(crate) fn furthest_end(&self) -> u64 {
        self.file.next_chunk_start(self.byte_range().start).unwrap_or(u64::MAX)
    }

    /// Returns the byte range of the chunk's pages in the file.
    pub fn byte_range(&self) -> Range<u64> {
        // Writers have set either offset to zero to mean "none". No page can start there, since the
        // file starts with the magic number.
        let offsets = [
            self.stored.details.dictionary_page_offset,
            Some(self.stored.details.data_page_offset),
        ];
        let start =
            offsets.into_iter().flatten().filter(|&offset| offset > 0).min().unwrap_or(0) as u64;
        start..start + self.compressed_size()
    }

    /// Returns the byte range of the dictionary page, if the footer shows that every data page is
    /// dictionary encoded. The dictionary then contains every value in the chunk.
    pub fn complete_dictionary_range(&self) -> Option<Range<u64>> {
        let details = self.extras()?;
        let counts = details.encoding_stats.iter().flatten();
        let mut data_pages = counts
            .filter(|pages| pages.page_type != format::PageType::DICTIONARY_PAGE)
            .map(|pages| Encoding::from_thrift(pages.encoding))
            .peekable();
        // Without `encoding_stats`, fall back on the `encodings` list. There, PLAIN may describe
        // the dictionary page or data pages that fell back from it, so PLAIN has to count as a
        // fallback.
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

    /// Returns the total size of the chunk's pages in the file.
    pub fn compressed_size(&self) -> u64 {
        self.stored.details.total_compressed_size as u64
    }

    /// Returns the total size of the chunk's pages before compression.
    pub fn uncompressed_size(&self) -> u64 {
        self.stored.details.total_uncompressed_size.max(0) as u64
    }

    /// Returns the chunk's statistics exactly as stored. The [`statistics`](crate::statistics)
    /// module gives only the ones that can be trusted.
    pub fn raw_statistics(&self) -> RawStatistics<'_> {
        let stored = self.extras().and_then(|extras| extras.statistics.as_ref());
        stored.map(RawStatistics::from_thrift).unwrap_or_default()
    }

    pub(crate) fn size_statistics(&self) -> Option<&format::SizeStatistics> {
        self.extras()?.size_statistics.as_ref()
    }

    /// Returns `true` if `unencoded_byte_array_data_bytes`, in the size statistics and in the
    /// offset index, must be ignored because the writer is known to miscount it.
    pub(crate) fn miscounts_value_bytes(&self) -> bool {
        self.encodings().any(|encoding| encoding == Encoding::DeltaByteArray)
            && self.file.writer_is_known_for(Fault::DeltaValueBytes)
    }

    /// Returns the bounding box of a geometry or geography chunk as stored, whether or not the box
    /// can be trusted.
    pub fn bounding_box(&self) -> Option<BoundingBox> {
        let b = self.extras()?.geospatial_statistics.as_ref()?.bbox.as_ref()?;
        Some(BoundingBox {
            x: (b.xmin, b.xmax),
            y: (b.ymin, b.ymax),
            z: (b.zmin, b.zmax),
            m: (b.mmin, b.mmax),
        })
    }

    /// Returns the chunk's own key-value metadata.
    pub fn key_values(&self) -> Vec<KeyValue> {
        let entries = self.extras().and_then(|extras| extras.key_value_metadata.as_ref());
        entries.into_iter().flatten().cloned().map(KeyValue).collect()
    }

    /// Returns the path of the file that holds the chunk's pages, if this footer is a summary of
    /// other files.
    pub fn file_path(&self) -> Option<&str> {
        self.stored.outer.file_path.as_deref().filter(|path| !path.is_empty())
    }

    /// Returns `true` if the chunk's pages and indexes are encrypted.
    pub fn is_encrypted(&self) -> bool {
        !matches!(self.stored.cipher, Ok(None))
    }

    /// Returns `true` if the chunk is encrypted and its key is unavailable. The pages then cannot
    /// be read, and the chunk reports no page index or bloom filter.
    pub fn is_locked(&self) -> bool {
        self.stored.cipher.is_err()
    }

    pub(crate) fn cipher(&self) -> Option<&Arc<ChunkCipher>> {
        self.stored.cipher.as_ref().ok()?.as_ref()
    }

    /// Returns the byte range of the chunk's column index.
    pub fn column_index_range(&self) -> Option<Range<u64>> {
        self.index_range(
            self.stored.outer.column_index_offset?,
            self.stored.outer.column_index_length?,
        )
    }

    /// Returns the byte range of the chunk's offset index.
    pub fn offset_index_range(&self) -> Option<Range<u64>> {
        self.index_range(
            self.stored.outer.offset_index_offset?,
            self.stored.outer.offset_index_length?,
        )
    }

    /// Returns the byte range of the chunk's bloom filter. Older files store no length. The range
    /// then covers at least the header, from which
    /// [`BloomFilter::stored_size`](crate::bloom_filter::BloomFilter::stored_size) gets the full
    /// size.
    pub fn bloom_filter_range(&self) -> Option<Range<u64>> {
        // A 15-byte header and one 32-byte block.
        const SMALLEST_FILTER: i32 = 47;
        self.usable_range(
            self.stored.details.bloom_filter_offset?,
            self.stored.details.bloom_filter_length.unwrap_or(SMALLEST_FILTER),
        )
    }

    #[cfg(all(feature = "bloom_filter", feature = "encryption"))]
    pub(crate) fn has_bloom_filter_length(&self) -> bool {
        self.stored.details.bloom_filter_length.is_some()
    }

    fn index_range(&self, offset: i64, len: i32) -> Option<Range<u64>> {
        self.usable_range(offset, len).filter(|_| !self.file.leniency().ignores_page_index)
    }

    /// Returns the byte range of an index or a bloom filter, or `None` if the range is invalid,
    /// exceeds `footer_bytes`, or belongs to a chunk that cannot be read.
    fn usable_range(&self, offset: i64, len: i32) -> Option<Range<u64>> {
        let usable = offset > 0 && len > 0 && !self.is_locked() && self.file_path().is_none();
        (usable && len as usize <= self.file.limits().footer_bytes.most)
            .then(|| offset as u64..offset as u64 + len as u64)
    }

    /// Fails if the chunk's pages cannot be read: the key is unavailable, or they are in another
    /// file.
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

    /// Adds the chunk's row group and column to `error`.
    pub(crate) fn locate(&self, error: Error) -> Error {
        self.row_group().in_leaf(self.leaf, error)
    }

    /// Returns the complete Thrift `ColumnChunk`, which is parsed on first use.
    pub(crate) fn whole(&self) -> Result<&format::ColumnChunk> {
        let bytes = self.row_group().chunk_bytes(self.leaf);
        let parse = || parse_chunk::decode_bounded(bytes).map(Box::new);
        self.stored.whole.get_or_init(parse).as_deref().map_err(|error| self.locate(corrupt(error)))
    }

    /// Returns the complete Thrift `ColumnMetaData`, with the statistics and encodings that the
    /// outline omits. Damaged metadata gives `None`: like a damaged index, it is ignored.
    pub(crate) fn extras(&self) -> Option<&format::ColumnMetaData> {
        self.whole().ok()?.meta_data.as_ref()
    }
}
