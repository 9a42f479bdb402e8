//! What an open file remembers besides its footer: its page indexes and, with a shared [`Cache`], also
//! bloom filters, dictionaries and pages.

mod item;
#[cfg_attr(not(feature = "cache"), path = "no_shared.rs")]
mod shared;

pub(crate) use item::{AnyValue, Item, Kind};
pub use shared::Cache;

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use self::shared::CacheShare;
use super::read::SuppliedBytes;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::ColumnChunkMetaData;

/// About how many times its stored size an index takes once it is parsed.
const INDEX_GROWTH: usize = 5;

/// What one open file has cached.
pub(crate) struct FileCache {
    shared: Option<CacheShare>,
    /// Without a shared cache, the file keeps its page indexes here, and nothing else.
    indexes: Mutex<HashMap<Item, AnyValue>>,
}

/// An index or a bloom filter, `None` if the chunk has none, or the bytes that are needed to parse it.
pub(crate) type Loaded<T> = Result<Loading<Option<Arc<T>>>>;

impl FileCache {
    pub(crate) fn new(shared: Option<Cache>) -> Self {
        Self { shared: shared.map(CacheShare::new), indexes: Mutex::default() }
    }

    /// Whether it keeps more than indexes.
    pub(crate) fn keeps_data(&self) -> bool {
        self.shared.is_some()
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
        // Older files give no length, and then the range covers only the header that tells it.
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

    /// `parse` gives the value and what it takes.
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
        let Some(bytes) = supplied.get(range.clone()) else { return Ok(Loading::Needs(range)) };
        let (value, size) = parse(&bytes)?;
        let value = Arc::new(value);
        self.insert(item, value.clone(), size);
        Ok(Loading::Ready(Some(value)))
    }
}
