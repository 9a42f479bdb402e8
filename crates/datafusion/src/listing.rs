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
use marquetry_object_store::folders::{self, Role};
use marquetry_object_store::v0_13::{table_above, to_io_error};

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

/// DataFusion itself finds a glob only in a local path.
fn parse(url: &str) -> Result<ListingTableUrl> {
    let before_star = url
        .split_once('*')
        .map(|(before, _)| before)
        .filter(|before| before.contains("://") && !before.contains('?'));
    let Some(slash) = before_star.and_then(|before| before.rfind('/')) else {
        return ListingTableUrl::parse(url);
    };
    let (folder, glob) = url.split_at(slash + 1);
    ListingTableUrl::parse(folder)?.with_glob(glob)
}

fn names_of<'a>(url: &'a ListingTableUrl, path: &'a Path) -> Vec<&'a str> {
    url.strip_prefix(path).into_iter().flatten().collect()
}

/// `*` stays within one name, but `key=value` folders need not be spelled out. Hidden names count only
/// for a glob that has one.
fn matches_glob(url: &ListingTableUrl, path: &Path, skips_folders: bool) -> bool {
    let Some(glob) = url.get_glob() else { return false };
    let names = names_of(url, path);
    let is_hidden = matches!(folders::role_of(&names), Role::Hidden | Role::Log(_));
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    (!is_hidden || glob.as_str().split('/').any(folders::is_hidden_folder))
        && (glob.matches_with(&names.join("/"), options) || url.contains(path, skips_folders))
}

/// Whether what is written to `output`, a file or a folder, would from then on be read with `table`.
pub fn would_take_in(table: &ListingTableUrl, output: &ListingTableUrl) -> bool {
    let path = output.prefix();
    let is_within = table.is_collection()
        && output.object_store() == table.object_store()
        && path.prefix_matches(table.prefix());
    let in_folder = Path::from_iter(path.parts().chain(["0_0.parquet".into()]));
    let is_folder = output.is_collection() || output.file_extension().is_none();
    is_within
        && (table.get_glob().is_none()
            || matches_glob(table, if is_folder { &in_folder } else { path }, true))
}

/// Adds the slash that the URL of a folder in an object store may lack.
pub async fn resolve(session: &dyn Session, url: &str) -> Result<ListingTableUrl> {
    let url = parse(url)?;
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

    /// Where DataFusion is to look. It matches a glob without the `key=value` folders, and by default
    /// in no other folder, so it is given only the files that match.
    pub fn top(&self) -> Result<ListingTableUrl> {
        let top = ListingTableUrl::try_new(self.url.get_url().clone(), None)?;
        Ok(self.url.get_table_ref().iter().cloned().fold(top, ListingTableUrl::with_table_ref))
    }

    /// The files of a folder or a glob that a query reads.
    pub async fn visible_files(&self, session: &dyn Session) -> Result<Vec<ObjectMeta>> {
        if !self.url.is_collection() {
            return Ok(Vec::new());
        }
        let is_visible = |file: &&ObjectMeta| {
            self.url.get_glob().is_some()
                || self.url.contains(&file.location, skips_folders(session))
        };
        Ok(self.files(session).await?.iter().filter(is_visible).cloned().collect())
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
        let mut config = session.config().clone().with_create_default_catalog_and_schema(false);
        config.options_mut().execution.listing_table_ignore_subdirectory &=
            self.url.get_glob().is_none();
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
        let format = match self.url.get_url().to_file_path() {
            _ if self.url.get_glob().is_some() => None,
            Ok(folder) if self.url.scheme() == "file" => {
                folders::table_above(&folder).map(|(format, _)| format)
            }
            _ => table_above(store, self.url.prefix()).await,
        };
        if let Some(format) = format {
            return Err(self.table_refusal(format));
        }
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
            return Ok(matches_glob(&self.url, &object.location, skips_folders(session)));
        }
        let names = names_of(&self.url, &object.location);
        let is_visible = self.url.contains(&object.location, skips_folders(session));
        let is_near =
            !skips_folders(session) || names.iter().filter(|name| !name.contains('=')).count() <= 2;
        match folders::role_of(&names) {
            Role::Data => Ok(true),
            Role::Log(format) if is_near => Err(self.table_refusal(format)),
            Role::Unknown if is_visible => starts_as_parquet(session, store, object).await,
            Role::Doubtful if is_visible && starts_as_parquet(session, store, object).await? => {
                Err(plan_datafusion_err!(
                    "{} is Parquet, but is named as a backup or an unfinished copy: rename it to have it read, or move it away",
                    object.location
                ))
            }
            _ => Ok(false),
        }
    }

    fn table_refusal(&self, format: &str) -> DataFusionError {
        plan_datafusion_err!(
            "{} holds a table of {format}, whose log says which rows count; a glob such as **/*.parquet reads \
         every file, with removed rows too",
            without_secrets(&self.url)
        )
    }
}

fn skips_folders(session: &dyn Session) -> bool {
    session.config_options().execution.listing_table_ignore_subdirectory
}

async fn starts_as_parquet(
    session: &dyn Session,
    store: &dyn ObjectStore,
    object: &ObjectMeta,
) -> Result<bool> {
    if object.size < 4 {
        return Ok(false);
    }
    if Footers::of(session.runtime_env()).has(object) {
        return Ok(true);
    }
    match store.get_range(&object.location, 0..4).await {
        Ok(start) => Ok(folders::starts_as_parquet(&start)),
        Err(object_store::Error::NotFound { .. }) => Ok(false),
        Err(error) => Err(store_error(store, error)),
    }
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
