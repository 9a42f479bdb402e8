//! What an open file remembers beside its footer.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::read::SuppliedBytes;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::ranges::Loading;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::ColumnChunkMetaData;

/// What an entry takes beside its contents.
const ENTRY_BYTES: usize = 256;
/// About how many times its stored size an index takes once it is parsed.
const INDEX_GROWTH: usize = 5;

/// Parsed indexes, bloom filters, decoded dictionaries, and the pages that selective reads have
/// decompressed, within a budget of bytes. Clones share it, among any number of files and threads.
///
/// Entries belong to one opening of a file and are freed when that is closed, so a file that is
/// replaced and opened again never meets stale ones. What is used again outlasts what was used once.
///
/// ```
/// use marquetry::{Cache, OpenOptions};
///
/// let cache = Cache::new(64 << 20);
/// let file = OpenOptions::default().cache(cache.clone()).open("testdata/trips.parquet")?;
/// assert_eq!(file.scan().take([5]).batches()?.next().unwrap()?.len(), 1);
/// assert!(cache.bytes() > 0);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct Cache(Arc<Mutex<quick_cache::unsync::Cache<Key, Entry, ByBytes>>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    file: u64,
    item: Item,
}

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

#[derive(Clone)]
struct Entry {
    value: AnyValue,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Key, Entry> for ByBytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        (ENTRY_BYTES + entry.bytes) as u64
    }
}

impl Cache {
    /// An empty cache that holds about `bytes` at most. Anything larger is simply not kept.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(quick_cache::unsync::Cache::with_weighter(bytes as u64, ByBytes))))
    }

    /// What it holds now.
    pub fn bytes(&self) -> usize {
        narrow(lock(&self.0).weight())
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("bytes", &self.bytes()).finish()
    }
}

/// One open file's share of a [`Cache`]. Without one, it keeps the file's indexes and nothing else.
pub(crate) struct FileCache {
    file: u64,
    shared: Option<Cache>,
    /// What it has put into `shared`, and takes out again when the file is closed.
    inserted: Mutex<HashSet<Item>>,
    indexes: Mutex<HashMap<Item, Entry>>,
}

/// An index or a filter, if the chunk has one.
pub(crate) type Loaded<T> = Result<Loading<Option<Arc<T>>>>;

impl FileCache {
    pub(crate) fn new(shared: Option<Cache>) -> Self {
        static FILES: AtomicU64 = AtomicU64::new(0);
        Self {
            file: FILES.fetch_add(1, Relaxed),
            shared,
            inserted: Mutex::default(),
            indexes: Mutex::default(),
        }
    }

    /// Whether it keeps more than indexes.
    pub(crate) fn keeps_data(&self) -> bool {
        self.shared.is_some()
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, item: Item) -> Option<Arc<T>> {
        self.get_any(item)?.downcast().ok()
    }

    pub(crate) fn get_any(&self, item: Item) -> Option<AnyValue> {
        Some(match &self.shared {
            Some(cache) => lock(&cache.0).get(&Key { file: self.file, item })?.value.clone(),
            None => lock(&self.indexes).get(&item)?.value.clone(),
        })
    }

    pub(crate) fn insert<T: Any + Send + Sync>(&self, item: Item, value: Arc<T>, bytes: usize) {
        let entry = Entry { value, bytes };
        if let Some(cache) = &self.shared {
            let mut cache = lock(&cache.0);
            cache.insert(Key { file: self.file, item }, entry);
            let mut inserted = lock(&self.inserted);
            inserted.insert(item);
            // By now most of them have been evicted.
            if inserted.len() > 2 * cache.len() {
                inserted.retain(|&item| cache.contains_key(&Key { file: self.file, item }));
            }
        } else if matches!(item.kind, Kind::OffsetIndex | Kind::ColumnIndex) {
            lock(&self.indexes).insert(item, entry);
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

impl Drop for FileCache {
    fn drop(&mut self) {
        let Some(cache) = &self.shared else { return };
        let inserted = std::mem::take(&mut *lock(&self.inserted));
        for item in inserted {
            lock(&cache.0).remove(&Key { file: self.file, item });
        }
    }
}
