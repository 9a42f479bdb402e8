//! Caches what an open file reads after its footer.
//!
//! Each open file has a `FileCache`, which maps an `Item` to a value. By default only page indexes
//! are kept. With a shared [`Cache`], entries go there instead, within one memory budget for all
//! files, and bloom filters, dictionaries and pages are kept too.
//!
//! Nothing here does IO. On a miss, a loader parses the bytes that the caller has supplied, or
//! returns the range that is needed, so the same code serves blocking, async and push readers.

mod item;
#[cfg_attr(not(feature = "cache"), path = "no_shared.rs")]
mod shared;

pub(crate) use item::{AnyValue, Item, Kind};
pub use shared::Cache;

use std::any::Any;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::fast::RandomState;

use self::shared::CacheShare;
use super::read::{Region, Source, SuppliedBytes};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};

/// The approximate ratio of an index's parsed size to its stored size.
const INDEX_GROWTH: usize = 5;

/// Identifies the entries that outlive an opening of a file. Besides the caller's key, the hash
/// covers the footer, in case a key is reused by mistake, and the options that change what is read.
pub(crate) fn lasting_id(key: &str, file_size: u64, metadata: &FileMetaData) -> [u64; 2] {
    let footer = crc32fast::hash(metadata.bytes());
    [0u8, 1].map(|half| {
        let mut hasher = DefaultHasher::new();
        (half, key, file_size, footer, metadata.leniency(), metadata.limits()).hash(&mut hasher);
        hasher.finish()
    })
}

/// The cache of one open file.
#[derive(Default)]
pub(crate) struct FileCache {
    shared: Option<CacheShare>,
    /// The page indexes, if there is no shared cache. Nothing else is cached in that case.
    indexes: Mutex<HashMap<Item, AnyValue, RandomState>>,
    /// Whether the entries of the shared cache outlive this opening of the file.
    is_lasting: bool,
    /// The bytes of page indexes that the caller gave when opening the file.
    given: Option<Region>,
}

/// The result of loading an index or a bloom filter: the value, `None` if the chunk has none, or
/// the byte range that has to be supplied first.
pub(crate) type Loaded<T> = Result<Loading<Option<Arc<T>>>>;

impl FileCache {
    pub(crate) fn new(
        shared: Option<Cache>,
        lasting: Option<[u64; 2]>,
        given: Option<Region>,
    ) -> Self {
        let shared = shared.map(|cache| CacheShare::new(cache, lasting));
        Self { shared, indexes: Mutex::default(), is_lasting: lasting.is_some(), given }
    }

    /// Returns `true` if the cache keeps more than page indexes.
    pub(crate) fn keeps_data(&self) -> bool {
        self.shared.is_some()
    }

    /// Returns the shared cache's capacity in bytes, or zero if there is none.
    pub(crate) fn capacity(&self) -> usize {
        self.shared.as_ref().map_or(0, CacheShare::capacity)
    }

    /// Returns `true` if the shared cache can take `bytes` more without evicting anything.
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.has_room(bytes))
    }

    /// Looks `item` up in the shared cache, without counting that as a use.
    pub(crate) fn peek(&self, item: Item) -> Option<AnyValue> {
        self.shared.as_ref()?.peek(item)
    }

    /// Removes `item` from the shared cache. Returns `false` if the item was not there.
    pub(crate) fn remove(&self, item: Item) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.remove(item))
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, item: Item) -> Option<Arc<T>> {
        self.get_any(item)?.downcast().ok()
    }

    pub(crate) fn get_any(&self, item: Item) -> Option<AnyValue> {
        match &self.shared {
            Some(shared) => shared.get(item),
            None => lock(&self.indexes).get(&item).cloned(),
        }
    }

    pub(crate) fn insert(&self, item: Item, value: AnyValue, bytes: usize) {
        if let Some(shared) = &self.shared {
            shared.insert(item, value, bytes);
        } else if matches!(item.kind, Kind::OffsetIndex | Kind::ColumnIndex) {
            lock(&self.indexes).insert(item, value);
        }
    }

    pub(crate) fn offset_index(
        &self,
        chunk: &ColumnChunkMetaData,
        supplied: &SuppliedBytes,
    ) -> Loaded<OffsetIndex> {
        let range = chunk.offset_index_range();
        self.load(Item::of(chunk, Kind::OffsetIndex), range, supplied, |bytes| {
            Ok((OffsetIndex::parse(chunk, bytes)?, bytes.len() * INDEX_GROWTH))
        })
    }

    pub(crate) fn column_index(
        &self,
        chunk: &ColumnChunkMetaData,
        supplied: &SuppliedBytes,
    ) -> Loaded<ColumnIndex> {
        let range = chunk.column_index_range();
        self.load(Item::of(chunk, Kind::ColumnIndex), range, supplied, |bytes| {
            Ok((ColumnIndex::parse(chunk, bytes)?, bytes.len() * INDEX_GROWTH))
        })
    }

    #[cfg(feature = "bloom_filter")]
    pub(crate) fn bloom_filter(
        &self,
        chunk: &ColumnChunkMetaData,
        supplied: &SuppliedBytes,
    ) -> Loaded<BloomFilter> {
        let mut range = chunk.bloom_filter_range();
        // Older files do not store the filter's length. The range then covers only the header, and
        // is extended once the header gives the size.
        while let Some(range) = &mut range
            && let Some(start) = supplied.get(range.clone())
            && !start.is_empty()
        {
            let size = BloomFilter::least_size(chunk, &start)?;
            chunk.file().limits().footer_bytes.check(size)?;
            if range.end == range.start + size as u64 {
                break;
            }
            range.end = range.start + size as u64;
        }
        self.load(Item::of(chunk, Kind::BloomFilter), range, supplied, |bytes| {
            Ok((BloomFilter::parse(chunk, bytes)?, bytes.len()))
        })
    }

    /// Returns the bytes of an index, if the caller gave them or an earlier opening left them.
    fn index_bytes(&self, item: Item, range: Range<u64>) -> Option<Bytes> {
        let given = || self.given.as_ref()?.read_range(range).ok();
        match item.kind {
            Kind::OffsetIndex => given(),
            Kind::ColumnIndex => given().or_else(|| {
                self.get(Item { kind: Kind::ColumnIndexBytes, ..item }).map(Arc::unwrap_or_clone)
            }),
            _ => None,
        }
    }

    /// Returns the cached `item`, or else parses and caches the bytes of `range` if they have been
    /// supplied. `parse` returns the value and its size in memory.
    fn load<T: Any + Send + Sync>(
        &self,
        item: Item,
        range: Option<Range<u64>>,
        supplied: &SuppliedBytes,
        parse: impl FnOnce(&Bytes) -> Result<(T, usize)>,
    ) -> Loaded<T> {
        let Some(range) = range else { return Ok(Loading::Ready(None)) };
        if let Some(known) = self.get(item) {
            return Ok(Loading::Ready(Some(known)));
        }
        let is_inside = supplied.clip(range.clone()) == range;
        ensure!(is_inside, Corrupt, "bytes {range:?} lie beyond the end of the file");
        let bytes = supplied.get(range.clone()).or_else(|| self.index_bytes(item, range.clone()));
        let Some(bytes) = bytes else { return Ok(Loading::Needs(range)) };
        let (value, size) = parse(&bytes)?;
        if self.is_lasting && item.kind == Kind::ColumnIndex {
            let copy = Arc::new(Bytes::copy_from_slice(&bytes));
            self.insert(Item { kind: Kind::ColumnIndexBytes, ..item }, copy, bytes.len());
        }
        let value = Arc::new(value);
        self.insert(item, value.clone(), size);
        Ok(Loading::Ready(Some(value)))
    }
}
