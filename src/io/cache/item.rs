//! The names of the things that can be cached.

use std::any::Any;
use std::sync::Arc;

use crate::format::metadata::ColumnChunkMetaData;

/// Something that belongs to one chunk.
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
    #[cfg(feature = "bloom_filter")]
    BloomFilter,
    /// Where the pages are by their own headers.
    WalkedPages,
    Dictionary {
        as_offsets: bool,
    },
    /// A decompressed page that was checked to hold the rows `first_row..end_row`.
    Page {
        offset: u64,
        first_row: u64,
        end_row: u64,
    },
}

impl Item {
    pub(crate) fn of(chunk: &ColumnChunkMetaData, kind: Kind) -> Self {
        Self { row_group: chunk.row_group().index(), leaf: chunk.descriptor().index(), kind }
    }
}

/// A cached value. Its item's kind determines its type.
pub(crate) type AnyValue = Arc<dyn Any + Send + Sync>;
