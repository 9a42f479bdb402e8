//! The cache of pages and dictionaries that the queries of a session share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::catalog::Session;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::prelude::{SessionConfig, SessionContext};
use marquetry::Cache;

const DEFAULT_CAPACITY: usize = 256 << 20;

struct SessionCache {
    cache: Cache,
    capacity: usize,
    is_default: bool,
}

/// Gives `context` a new cache of decompressed pages and dictionaries, of about `bytes`. Zero turns
/// caching off. The cache does not count towards the session's memory pool.
///
/// Without this call, a session has a cache of 256 MiB, or none if its memory pool has a limit.
pub fn set_cache_capacity(context: &SessionContext, bytes: usize) {
    let cache = SessionCache { cache: Cache::new(bytes), capacity: bytes, is_default: false };
    context.state_ref().write().config_mut().set_extension(Arc::new(cache));
}

/// Adds the default cache, unless `config` has a cache.
pub fn add_default(config: &mut SessionConfig) {
    if config.get_extension::<SessionCache>().is_none() {
        let cache = Cache::new(DEFAULT_CAPACITY);
        config.set_extension(Arc::new(SessionCache {
            cache,
            capacity: DEFAULT_CAPACITY,
            is_default: true,
        }));
    }
}

/// One scan's use of the session's cache. The library keeps a large file from flushing the cache,
/// and this does the same for many small files: only the first that fit use it.
#[derive(Clone)]
pub struct ScanCache {
    session: Arc<SessionCache>,
    planned_bytes: Arc<AtomicU64>,
}

impl ScanCache {
    /// `None` if `session` is not to cache.
    pub fn new(session: &dyn Session) -> Option<Self> {
        let has_limit =
            matches!(session.runtime_env().memory_pool.memory_limit(), MemoryLimit::Finite(_));
        let session = session.config().get_extension::<SessionCache>()?;
        let is_used = session.capacity > 0 && !(session.is_default && has_limit);
        is_used.then(|| Self { session, planned_bytes: Arc::default() })
    }

    /// The cache for the next file, if the files so far have left room in it.
    pub fn for_next_file(&self) -> Option<&Cache> {
        (self.planned_bytes.load(Relaxed) < self.session.capacity as u64)
            .then_some(&self.session.cache)
    }

    /// Counts the decompressed `bytes` that the scan is going to read of a file.
    pub fn add_planned(&self, bytes: u64) {
        self.planned_bytes.fetch_add(bytes, Relaxed);
    }
}
