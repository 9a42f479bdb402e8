//! The cache that files share, with a memory budget (Cargo feature `cache`).

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::fast::RandomState;
use quick_cache::unsync;

use super::item::{AnyValue, Item, Kind};
use crate::base::locks::lock;
use crate::base::sizes::narrow;

/// The memory overhead counted for each entry.
const ENTRY_BYTES: usize = 256;
/// The share of the capacity that new entries cannot displace. The rest takes any new entry at once.
const PROTECTED_SHARE: f64 = 0.5;

/// A size-limited cache of parsed indexes, bloom filters, decoded dictionaries and decompressed
/// pages. Clones share the same cache, which can serve any number of files and threads.
///
/// A scan that fits the cache leaves all its pages there, so repeating that scan takes no IO and no
/// decompression. A larger scan adds at most a sixteenth of the capacity. Half of the cache is
/// kept for entries that have been reused, so in a full cache a scan of more than the other half
/// may need a second run to settle in. `docs/reading.md` lists the pages that are not cached.
///
/// Entries belong to one opening of a file and are freed when that file is closed, so a file that
/// is replaced and opened again never sees stale entries. To keep them, give the file a
/// [`cache_key`](crate::OpenOptions::cache_key).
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
pub struct Cache(Arc<Mutex<unsync::Cache<Key, Entry, ByBytes, RandomState>>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    owner: Owner,
    item: Item,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Opening(u64),
    /// Every opening with this [`lasting_id`](super::lasting_id).
    Lasting([u64; 2]),
}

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
    /// Creates an empty cache with a capacity of about `bytes`. An entry of over half that size is
    /// not cached.
    pub fn new(bytes: usize) -> Self {
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.weight_capacity(bytes as u64).hot_allocation(PROTECTED_SHARE).build();
        let options = options.expect("the options are in range");
        let cache =
            unsync::Cache::with_options(options, ByBytes, Default::default(), Default::default());
        Self(Arc::new(Mutex::new(cache)))
    }

    /// Returns the current size of the cache's entries, in bytes.
    pub fn bytes(&self) -> usize {
        narrow(lock(&self.0).weight())
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("bytes", &self.bytes()).finish()
    }
}

/// The entries of one opening of one file, which are removed from the cache on drop.
///
/// Entries are shared between openings only by the caller's key, because an equal name, size and
/// modification time do not prove that two files are the same.
pub(super) struct CacheShare {
    cache: Cache,
    opening: u64,
    lasting: Option<[u64; 2]>,
    /// The items that belong to this opening, so that closing the file need not scan the whole cache.
    inserted: Mutex<HashSet<Item, RandomState>>,
}

impl CacheShare {
    pub(super) fn new(cache: Cache, lasting: Option<[u64; 2]>) -> Self {
        static OPENINGS: AtomicU64 = AtomicU64::new(0);
        Self { cache, opening: OPENINGS.fetch_add(1, Relaxed), lasting, inserted: Mutex::default() }
    }

    fn key(&self, item: Item) -> Key {
        let lasting = self.lasting.filter(|_| item.kind != Kind::ColumnIndex);
        Key { owner: lasting.map_or(Owner::Opening(self.opening), Owner::Lasting), item }
    }

    pub(super) fn capacity(&self) -> usize {
        narrow(lock(&self.cache.0).capacity())
    }

    pub(super) fn has_room(&self, bytes: usize) -> bool {
        let cache = lock(&self.cache.0);
        cache.weight().saturating_add(bytes as u64) <= cache.capacity()
    }

    pub(super) fn peek(&self, item: Item) -> Option<AnyValue> {
        Some(lock(&self.cache.0).peek(&self.key(item))?.value.clone())
    }

    pub(super) fn remove(&self, item: Item) -> bool {
        lock(&self.cache.0).remove(&self.key(item)).is_some()
    }

    pub(super) fn get(&self, item: Item) -> Option<AnyValue> {
        Some(lock(&self.cache.0).get(&self.key(item))?.value.clone())
    }

    pub(super) fn insert(&self, item: Item, value: AnyValue, bytes: usize) {
        let mut cache = lock(&self.cache.0);
        let key = self.key(item);
        cache.insert(key, Entry { value, bytes });
        if let Owner::Lasting(_) = key.owner {
            return;
        }
        let mut inserted = lock(&self.inserted);
        inserted.insert(item);
        // Forget the items that have been evicted, once they are the majority.
        if inserted.len() > 2 * cache.len() {
            inserted.retain(|&item| cache.contains_key(&self.key(item)));
        }
    }
}

impl Drop for CacheShare {
    fn drop(&mut self) {
        for item in std::mem::take(&mut *lock(&self.inserted)) {
            lock(&self.cache.0).remove(&self.key(item));
        }
    }
}
