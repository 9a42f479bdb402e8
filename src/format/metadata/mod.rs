//! The footer. A chunk's details are parsed when they are asked for, so opening a wide file costs
//! little more than skipping over them.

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
use std::sync::{Arc, OnceLock};

use marquetry_format::{self as format, Span};

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::base::types::PhysicalType;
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
    /// As they are in the file.
    bytes: Bytes,
    /// What the spans in `stored` point into: the same, unless the footer is encrypted.
    clear_bytes: Bytes,
    encrypted: Option<Box<Encrypted>>,
    stored: format::FileMetaData<Span>,
    schema: Schema,
    /// The number of each row group's first row, and then the number of rows.
    first_rows: Vec<u64>,
    key_values: Vec<KeyValue>,
    limits: Limits,
    leniency: Leniency,
    /// Where each chunk starts, in order. Only a chunk whose size is in doubt needs it.
    chunk_starts: OnceLock<Vec<u64>>,
    /// For each row group that has been looked at, the chunks that have been parsed.
    chunks: Vec<OnceLock<ChunkSlots>>,
}

/// What only the footer of an encrypted file has.
struct Encrypted {
    description: FileEncryption,
    keys: Option<FileKeys>,
    /// For each leaf that has been looked at, the keys that its chunks name.
    named_keys: Vec<OnceLock<Vec<format::ColumnCryptoMetaData>>>,
}

type ChunkSlots = Box<[OnceLock<Arc<StoredChunk>>]>;

#[derive(Debug)]
struct StoredChunk {
    /// Without its `meta_data`, which is in `details`.
    outer: format::ColumnChunkOutline,
    details: format::ColumnMetaDataOutline,
    /// `None` if it is not encrypted, and an error if its key is not to be had.
    cipher: Result<Option<Arc<ChunkCipher>>>,
    /// All of it. Few scans need more than the outline.
    whole: OnceLock<Result<Box<format::ColumnChunk>, format::Error>>,
}

// The error that it may hold never changes.
impl std::panic::RefUnwindSafe for StoredChunk {}
impl std::panic::UnwindSafe for StoredChunk {}

/// An entry of a file's or a chunk's key-value metadata. Both are usually text, but not always.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyValue(pub(crate) format::KeyValue);

impl KeyValue {
    /// An entry, which need not have a value.
    pub fn new(key: impl Into<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self(format::KeyValue { key: key.into(), value })
    }

    /// Its key.
    pub fn key(&self) -> &[u8] {
        &self.0.key
    }

    /// Its value.
    pub fn value(&self) -> Option<&[u8]> {
        self.0.value.as_deref()
    }
}

/// The order in which a column's bounds were found.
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
    /// The footer's own count of rows, which [`Self::num_rows`] does not rely on.
    pub(crate) fn claimed_rows(&self) -> i64 {
        self.0.stored.num_rows
    }

    pub(crate) fn leniency(&self) -> Leniency {
        self.0.leniency
    }

    pub(crate) fn writer_is_known_for(&self, fault: Fault) -> bool {
        writers::is_known_for(self.0.stored.created_by.as_deref().unwrap_or_default(), fault)
    }

    /// The bytes that it was parsed from, for caching or sending it. An encrypted footer's are
    /// still encrypted.
    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    /// The limits that it was parsed under, which its pages are held to as well.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The file's schema.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// How many rows the file holds.
    pub fn num_rows(&self) -> u64 {
        self.0.first_rows[self.0.stored.row_groups.len()]
    }

    /// The format version that the file claims, which says nothing about its features.
    pub fn version(&self) -> i32 {
        self.0.stored.version
    }

    /// The writer's name and version.
    pub fn created_by(&self) -> Option<Cow<'_, str>> {
        self.0.stored.created_by.as_deref().map(String::from_utf8_lossy)
    }

    /// Whether its writer puts the entries of an ordered dictionary of this type into dictionary
    /// pages in their order. If not, the file does not hold that order, whatever its keys claim.
    pub fn keeps_dictionary_order(&self, physical_type: PhysicalType) -> bool {
        let loses_this_type = physical_type != PhysicalType::ByteArray
            && self.writer_is_known_for(Fault::FixedWidthDictionaryOrder);
        !loses_this_type && !self.writer_is_known_for(Fault::DictionaryOrder)
    }

    /// The key-value metadata as it is stored, in order. To copy it to a file of a scan's rows, see
    /// [`Self::rebased_key_values`].
    pub fn key_values(&self) -> &[KeyValue] {
        &self.0.key_values
    }

    /// The value of the last entry with this key.
    pub fn key_value(&self, key: &str) -> Option<&[u8]> {
        self.key_values().iter().rfind(|entry| entry.key() == key.as_bytes())?.value()
    }

    /// How many leading sorting columns the file claims are constant within each row group.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the value of [`PARTITION_PREFIX_KEY`] is not a count. Without one, it is 0.
    pub fn partition_prefix_len(&self) -> Result<usize> {
        let text = String::from_utf8_lossy(self.key_value(PARTITION_PREFIX_KEY).unwrap_or(b"0"));
        text.trim().parse().map_err(|_| {
            error!(Corrupt, "{PARTITION_PREFIX_KEY} is {text:?}, which is not a count")
        })
    }

    /// The order of a column's bounds.
    pub fn column_order(&self, column: &ColumnDescriptor) -> ColumnOrder {
        let Some(orders) = &self.0.stored.column_orders else { return ColumnOrder::Undefined };
        // In a list of another length, no entry can be matched to its leaf.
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

    /// A plan that reads every row.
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
