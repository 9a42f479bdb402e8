//! The keys that identify cache entries within a file.

use std::any::Any;
use std::sync::Arc;

use crate::format::metadata::ColumnChunkMetaData;

/// Identifies a cache entry, each of which belongs to one chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub(crate) row_group: usize,
    pub(crate) leaf: usize,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    OffsetIndex,
    ColumnIndex,
    /// A column index as stored. The parsed one refers to its footer, so it cannot outlive the
    /// opening of the file.
    ColumnIndexBytes,
    #[cfg(feature = "bloom_filter")]
    BloomFilter,
    /// The page locations found by reading the page headers instead of the offset index.
    WalkedPages,
    /// A decoded dictionary. One that was decoded for the offsets layout is a separate entry.
    Dictionary {
        as_offsets: bool,
    },
    /// A decompressed page that was checked to hold the rows `first_row..end_row`.
    Page {
        offset: u64,
        first_row: u64,
        end_row: u64,
    },
    /// The bytes `start..end` of the file: a page that was fetched, but has not been decoded.
    Stored {
        start: u64,
        end: u64,
    },
    /// A mark with no value, which says that the page at `offset` was wanted and not cached.
    Missed {
        offset: u64,
    },
}

impl Item {
    pub(crate) fn of(chunk: &ColumnChunkMetaData, kind: Kind) -> Self {
        Self { row_group: chunk.row_group().index(), leaf: chunk.descriptor().index(), kind }
    }
}

/// A cached value, whose concrete type is determined by the item's [`Kind`].
pub(crate) type AnyValue = Arc<dyn Any + Send + Sync>;
