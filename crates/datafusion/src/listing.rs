//! Which files make a table, and how long the session's caches keep them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result, TableReference, plan_datafusion_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::cache::cache_manager::{
    CacheManager, CacheManagerConfig, CachedFileList, FileStatisticsCache, TableScopedPath,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::session_state::SessionState;
use datafusion::object_store::path::Path;
use datafusion::object_store::{self, ObjectMeta, ObjectStore, ObjectStoreExt};
use futures::{StreamExt, TryStreamExt, stream};
use marquetry_object_store::v0_13::to_io_error;

use crate::files::Footers;

/// The place of one table's files.
#[derive(Debug)]
pub struct Listing {
    /// Its table reference is the table's own, so that it never finds another's entries in a cache.
    /// A name would not do: a table may be opened without one, and dropped under another spelling.
    pub url: ListingTableUrl,
    caches: Arc<CacheManager>,
}

/// `url` without its user, password, query and fragment, any of which may be a secret.
pub fn without_secrets(url: &ListingTableUrl) -> String {
    let url = url.get_url();
    let host = url.authority().rsplit('@').next().unwrap_or_default();
    format!("{}://{host}{}", url.scheme(), url.path())
}

/// A store's own error may quote a signed URL.
fn store_error(store: &dyn ObjectStore, error: object_store::Error) -> DataFusionError {
    // The variant is kept, since callers match on it.
    to_io_error(store, error).downcast::<object_store::Error>().map_or_else(Into::into, Into::into)
}

fn find_store(session: &dyn Session, url: &ListingTableUrl) -> Result<Arc<dyn ObjectStore>> {
    session.runtime_env().object_store(url).map_err(|error| {
        // The registry quotes the URL that it does not know.
        let message = error.message().replace(url.as_str(), &without_secrets(url));
        plan_datafusion_err!("{message}")
    })
}

/// Adds the slash that the URL of a folder in an object store may lack.
pub async fn resolve(session: &dyn Session, url: &str) -> Result<ListingTableUrl> {
    let url = ListingTableUrl::parse(url)?;
    if url.is_collection() {
        return Ok(url);
    }
    let store = find_store(session, &url)?;
    match store.head(url.prefix()).await {
        Ok(_) => Ok(url),
        Err(object_store::Error::NotFound { .. }) => {
            let mut folder = url.get_url().clone();
            folder.set_path(&format!("{}/", folder.path()));
            ListingTableUrl::try_new(folder, url.get_glob().clone())
        }
        Err(error) => Err(store_error(&*store, error)),
    }
}

impl Listing {
    pub fn new(url: ListingTableUrl, runtime: &RuntimeEnv) -> Self {
        static TABLES: AtomicU64 = AtomicU64::new(0);
        let number = TABLES.fetch_add(1, Ordering::Relaxed);
        Self {
            url: url.with_table_ref(TableReference::bare(format!("marquetry table {number}"))),
            caches: runtime.cache_manager.clone(),
        }
    }

    /// The cache does not compare entity tags. [`Self::list`] does that for a folder, and a lone
    /// file has its statistics worked out from its footer each time.
    pub fn statistics_cache(&self) -> Option<Arc<FileStatisticsCache>> {
        self.caches.get_file_statistic_cache().filter(|_| self.url.is_collection())
    }

    /// A session like `session`, in which the folder holds only the table's files. DataFusion can
    /// choose files only by how their names end, but it believes its cache of listings.
    pub async fn view(&self, session: &dyn Session) -> Result<SessionState> {
        let unbounded = CacheManagerConfig::default().with_list_files_cache_limit(usize::MAX);
        let mut runtime = RuntimeEnv::clone(session.runtime_env());
        runtime.cache_manager = CacheManager::try_new(&unbounded)?;
        if self.url.is_collection()
            && let Some(cache) = runtime.cache_manager.get_list_files_cache()
        {
            cache.put(&self.key(self.url.prefix()), self.files(session).await?);
        }
        let config = session.config().clone().with_create_default_catalog_and_schema(false);
        Ok(SessionStateBuilder::new()
            .with_config(config)
            .with_table_options(session.table_options().clone())
            .with_execution_props(session.execution_props().clone())
            .with_runtime_env(Arc::new(runtime))
            .build())
    }

    /// DataFusion passes on a store's error about a lone file, and quotes an empty folder's URL.
    pub fn redact(&self, session: &dyn Session, error: DataFusionError) -> DataFusionError {
        match (error, find_store(session, &self.url)) {
            (DataFusionError::ObjectStore(error), Ok(store)) => store_error(&*store, *error),
            (DataFusionError::Plan(message), Ok(_)) => DataFusionError::Plan(
                message.replace(self.url.as_str(), &without_secrets(&self.url)),
            ),
            (error, Ok(_)) => error,
            (_, Err(no_store)) => no_store,
        }
    }

    /// Whether it is a folder with none of a table's files.
    pub async fn is_empty(&self, session: &dyn Session) -> Result<bool> {
        Ok(self.url.is_collection() && self.files(session).await?.is_empty())
    }

    fn key(&self, path: &Path) -> TableScopedPath {
        TableScopedPath { table: self.url.get_table_ref().clone(), path: path.clone() }
    }

    async fn files(&self, session: &dyn Session) -> Result<CachedFileList> {
        let Some(cache) = session.runtime_env().cache_manager.get_list_files_cache() else {
            return self.list(session).await;
        };
        let key = self.key(self.url.prefix());
        if let Some(files) = cache.get(&key) {
            return Ok(files);
        }
        let files = self.list(session).await?;
        cache.put(&key, files.clone());
        Ok(files)
    }

    async fn list(&self, session: &dyn Session) -> Result<CachedFileList> {
        let store = find_store(session, &self.url)?;
        let store = store.as_ref();
        let objects =
            store.list(Some(self.url.prefix())).map_err(|error| store_error(store, error));
        let objects: Vec<_> = objects.try_collect().await?;
        let choose = |object| async move {
            let is_data = self.is_data(session, store, &object).await;
            is_data.map(|is_data| is_data.then_some(object))
        };
        let concurrency = session.config_options().execution.meta_fetch_concurrency.get();
        let chosen: Vec<_> =
            stream::iter(objects).map(choose).buffered(concurrency).try_collect().await?;
        let files = Vec::from_iter(chosen.into_iter().flatten());

        if let Some(cache) = self.statistics_cache() {
            for file in &files {
                let key = self.key(&file.location);
                if cache.get(&key).is_some_and(|known| known.meta.e_tag != file.e_tag) {
                    cache.remove(&key);
                }
            }
        }
        Ok(files.into())
    }

    async fn is_data(
        &self,
        session: &dyn Session,
        store: &dyn ObjectStore,
        object: &ObjectMeta,
    ) -> Result<bool> {
        // A glob names its files itself.
        if self.url.get_glob().is_some() {
            return Ok(true);
        }
        let parts = Vec::from_iter(self.url.strip_prefix(&object.location).into_iter().flatten());
        let Some((name, folders)) = parts.split_last() else { return Ok(false) };
        if name.starts_with('.') || folders.iter().any(|folder| is_hidden_folder(folder)) {
            return Ok(false);
        }
        if has_parquet_extension(name) {
            return Ok(true);
        }
        let skips_folders = session.config_options().execution.listing_table_ignore_subdirectory;
        if name.starts_with('_')
            || !lacks_extension(name)
            || object.size < 4
            || !self.url.contains(&object.location, skips_folders)
        {
            return Ok(false);
        }
        if Footers::of(session.runtime_env()).has(object) {
            return Ok(true);
        }
        // The start and not the end, so that a file that was cut short is reported.
        match store.get_range(&object.location, 0..4).await {
            Ok(magic) => Ok(matches!(&magic[..], b"PAR1" | b"PARE")),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(store_error(store, error)),
        }
    }
}

fn has_parquet_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        ["parquet", "parq", "pq"].contains(&&*extension.to_lowercase())
    })
}

/// Hive and Trino give their files no extension, and Spark may end them with a counter, as `.c000`.
/// Any other ending may mark a backup or an unfinished copy, whose rows are in another file too.
fn lacks_extension(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, last)| {
        last.strip_prefix('c').unwrap_or(last).bytes().all(|byte| byte.is_ascii_digit())
            && !name.contains(".parq")
    })
}

/// Writers stage their work in such folders. `_key=value` is a partition all the same.
fn is_hidden_folder(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

impl Drop for Listing {
    fn drop(&mut self) {
        // This only frees memory early: no other table can find these entries.
        if let Some(cache) = self.caches.get_list_files_cache() {
            cache.remove(&self.key(self.url.prefix()));
        }
        if let Some(cache) = self.statistics_cache()
            && let Some(table) = self.url.get_table_ref()
        {
            _ = cache.drop_table_entries(table);
        }
    }
}
