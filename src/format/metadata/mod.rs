//! The file's footer: [`FileMetaData`], [`RowGroupMetaData`] and [`ColumnChunkMetaData`].
//!
//! A chunk's metadata is parsed on first use, so opening a wide file costs little more than
//! skipping over those bytes.

// A query on a wide file looks at few chunks, and filters on fewer. So the footer is kept as bytes
// and parsed in three stages, each of which is cached in the shared `Footer`:
//
//   opening the file     the schema, the row groups, and each chunk's span of bytes  `parse`
//   `column(i)`          one chunk's outline: offsets, sizes, codec and cipher       `parse_chunk`
//   `raw_statistics()`   the rest of that chunk: statistics, encodings, key-values   `chunk`
//
// `row_counts` cross-checks the row counts on opening, and `leniency` has the checks that a caller
// waived. `writers` lists known writer bugs, `calendar` detects legacy dates, `keys` finds each
// chunk's encryption key, and `memory` estimates the footer's size for caches.
mod calendar;
mod chunk;
mod keys;
mod leniency;
mod memory;
mod parse;
mod parse_chunk;
mod row_counts;
mod row_group;
mod writers;

pub use calendar::Calendar;
pub use chunk::{BoundingBox, ColumnChunkMetaData, RawStatistics};
pub(crate) use leniency::{Dates, Leniency};
pub use row_group::{RowGroupMetaData, SortingColumn};
pub(crate) use writers::Fault;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use marquetry_format::{self as format, Span};

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::base::types::PhysicalType;
use crate::format::compression::{Compression, OwnCodec};
use crate::format::encryption::{ChunkCipher, FileEncryption, FileKeys};
use crate::model::schema::{ColumnDescriptor, Schema};
use crate::model::selection::AccessPlan;

/// The footer key whose value is [`FileMetaData::partition_prefix_len`].
pub const PARTITION_PREFIX_KEY: &str = "qh.rg_partition_prefix_len";

/// A file's footer. Cheap to clone and share.
///
/// ```
/// let metadata = marquetry::read::read_metadata(&std::fs::File::open("testdata/trips.parquet")?)?;
/// for row_group in metadata.row_groups() {
///     println!("{} rows in {}", row_group.num_rows(), row_group.column(0)?.compression());
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct FileMetaData(Arc<Footer>, Dates);

struct Footer {
    /// The footer's bytes as stored in the file.
    bytes: Bytes,
    /// The footer's position in the file, or 0 if that is unknown.
    offset: u64,
    codecs: OnceLock<Vec<OwnCodec>>,
    /// The plaintext that the spans in `stored` point into. The same as `bytes`, unless the footer
    /// is encrypted.
    clear_bytes: Bytes,
    encrypted: Option<Box<Encrypted>>,
    stored: format::FileMetaData<Span>,
    schema: Schema,
    /// The number of each row group's first row, followed by the file's total number of rows.
    first_rows: Vec<u64>,
    key_values: Vec<KeyValue>,
    limits: Limits,
    leniency: Leniency,
    /// The sorted start offsets of all chunks. Computed only when a chunk's size is in doubt.
    chunk_starts: OnceLock<Vec<u64>>,
    /// The cache of parsed chunks. A row group's slots are allocated when it is first used.
    chunks: Vec<OnceLock<ChunkSlots>>,
}

/// The extra state in the footer of an encrypted file.
struct Encrypted {
    description: FileEncryption,
    keys: Option<FileKeys>,
    /// For each leaf, the keys that its chunks are encrypted with. Filled in on first use.
    named_keys: Vec<OnceLock<Vec<format::ColumnCryptoMetaData>>>,
}

type ChunkSlots = Box<[OnceLock<Arc<StoredChunk>>]>;

/// A chunk's parsed metadata, as cached in the footer.
#[derive(Debug)]
struct StoredChunk {
    /// The outline of the Thrift `ColumnChunk`. Its `meta_data` has been moved to `details`.
    outer: format::ColumnChunkOutline,
    details: format::ColumnMetaDataOutline,
    /// `Ok(None)` if the chunk is not encrypted, and an error if the chunk's key is unavailable.
    cipher: Result<Option<Arc<ChunkCipher>>>,
    /// The complete Thrift `ColumnChunk`, parsed on first use. Few scans need more than the
    /// outline.
    whole: OnceLock<Result<Box<format::ColumnChunk>, format::Error>>,
}

// The error that a `StoredChunk` may hold is never mutated, so a panic cannot leave it
// inconsistent.
impl std::panic::RefUnwindSafe for StoredChunk {}
impl std::panic::UnwindSafe for StoredChunk {}

/// An entry of a file's or a chunk's key-value metadata. The key and the value are usually text,
/// but not always.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyValue(pub(crate) format::KeyValue);

impl KeyValue {
    /// Creates an entry. The value is optional.
    pub fn new(key: impl Into<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self(format::KeyValue { key: key.into(), value })
    }

    /// Returns the entry's key.
    pub fn key(&self) -> &[u8] {
        &self.0.key
    }

    /// Returns the entry's value, if there is one.
    pub fn value(&self) -> Option<&[u8]> {
        self.0.value.as_deref()
    }
}

/// The sort order in which a column's min/max statistics were computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnOrder {
    /// The file does not say.
    Undefined,
    /// The usual order of the column's type.
    TypeDefined,
    /// IEEE 754's total order of floats.
    Ieee754Total,
    /// INT96 timestamps in order of time.
    Int96Timestamp,
    /// An order from a later version of the format.
    Unknown,
}

impl FileMetaData {
    /// Returns the row count that the footer stores. [`Self::num_rows`] sums the row groups
    /// instead.
    pub(crate) fn claimed_rows(&self) -> i64 {
        self.0.stored.num_rows
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.0.encrypted.is_some()
    }

    pub(crate) fn leniency(&self) -> Leniency {
        self.0.leniency
    }

    pub(crate) fn writer_is_known_for(&self, fault: Fault) -> bool {
        writers::is_known_for(self.0.stored.created_by.as_deref().unwrap_or_default(), fault)
    }

    /// Returns the bytes that the footer was parsed from, for caching or sending elsewhere. The
    /// bytes of an encrypted footer are still encrypted.
    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    /// Returns the size of the whole file, if the footer came from a writer or from opening a
    /// source. Returns `None` if it was parsed from its bytes alone.
    pub fn file_size(&self) -> Option<u64> {
        (self.0.offset > 0).then(|| self.0.offset + self.0.bytes.len() as u64 + 8)
    }

    /// Returns the smallest range that holds the column index and the offset index of every
    /// readable chunk, for [`OpenOptions::page_index`](crate::OpenOptions::page_index).
    pub fn page_index_range(&self) -> Option<Range<u64>> {
        let leaves = self.schema().columns().len();
        let chunks =
            self.row_groups().flat_map(|group| (0..leaves).flat_map(move |at| group.column(at)));
        let ranges =
            chunks.flat_map(|chunk| [chunk.column_index_range(), chunk.offset_index_range()]);
        ranges.flatten().reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
    }

    /// Sets the caller's codecs on a footer that has just been parsed.
    pub(crate) fn with_codecs(self, codecs: &[OwnCodec]) -> Self {
        self.0.codecs.get_or_init(|| codecs.to_vec());
        self
    }

    pub(crate) fn codec_for(&self, compression: Compression) -> Option<OwnCodec> {
        self.0.codecs.get()?.iter().rfind(|codec| codec.compression() == compression).cloned()
    }

    /// Returns the limits that the footer was parsed under. They also apply to the file's pages.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Returns the file's schema.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// Returns the number of rows in the file.
    pub fn num_rows(&self) -> u64 {
        self.0.first_rows[self.0.stored.row_groups.len()]
    }

    /// Returns the format version that the file claims. The version says nothing about which
    /// features the file uses.
    pub fn version(&self) -> i32 {
        self.0.stored.version
    }

    /// Returns the writer's name and version.
    pub fn created_by(&self) -> Option<Cow<'_, str>> {
        self.0.stored.created_by.as_deref().map(String::from_utf8_lossy)
    }

    /// Returns `true` unless the file's writer is known to reorder the entries of an ordered
    /// dictionary of this type when it writes dictionary pages. If `false`, the file does not
    /// preserve that order, whatever its key-value metadata claims.
    pub fn keeps_dictionary_order(&self, physical_type: PhysicalType) -> bool {
        let loses_this_type = physical_type != PhysicalType::ByteArray
            && self.writer_is_known_for(Fault::FixedWidthDictionaryOrder);
        !loses_this_type && !self.writer_is_known_for(Fault::DictionaryOrder)
    }

    /// Returns the key-value metadata as stored, in order. Before copying it to a file of scanned
    /// rows, see [`Self::rebased_key_values`].
    pub fn key_values(&self) -> &[KeyValue] {
        &self.0.key_values
    }

    /// Returns the value of the last entry with this key.
    pub fn key_value(&self, key: &str) -> Option<&[u8]> {
        self.key_values().iter().rfind(|entry| entry.key() == key.as_bytes())?.value()
    }

    /// Returns how many leading sorting columns the file claims are constant within each row group,
    /// or 0 if the footer has no value for [`PARTITION_PREFIX_KEY`].
    ///
    /// # Errors
    ///
    /// `Corrupt` if the value of [`PARTITION_PREFIX_KEY`] is not a count.
    pub fn partition_prefix_len(&self) -> Result<usize> {
        let text = String::from_utf8_lossy(self.key_value(PARTITION_PREFIX_KEY).unwrap_or(b"0"));
        text.trim().parse().map_err(|_| {
            error!(Corrupt, "{PARTITION_PREFIX_KEY} is {text:?}, which is not a count")
        })
    }

    /// Returns the sort order of a column's min/max statistics.
    pub fn column_order(&self, column: &ColumnDescriptor) -> ColumnOrder {
        let Some(orders) = &self.0.stored.column_orders else { return ColumnOrder::Undefined };
        // Unless there is exactly one order per leaf, no order can be matched to its leaf.
        if orders.len() != self.schema().columns().len() {
            return ColumnOrder::Unknown;
        }
        match orders.get(column.index()) {
            Some(format::ColumnOrder::TypeOrder(_)) => ColumnOrder::TypeDefined,
            Some(format::ColumnOrder::Ieee754TotalOrder(_)) => ColumnOrder::Ieee754Total,
            Some(format::ColumnOrder::Int96TimestampOrder(_)) => ColumnOrder::Int96Timestamp,
            _ => ColumnOrder::Unknown,
        }
    }

    pub(crate) fn stored_orders(&self) -> Option<&Vec<format::ColumnOrder>> {
        self.0.stored.column_orders.as_ref()
    }

    /// Returns a plan that reads every row.
    pub fn access_plan(&self) -> AccessPlan {
        AccessPlan::new(self.0.stored.row_groups.iter().map(|group| group.num_rows as u64))
    }
}

impl fmt::Debug for FileMetaData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("FileMetaData");
        f.field("rows", &self.num_rows())
            .field("row_groups", &self.row_groups().len())
            .finish_non_exhaustive()
    }
}
