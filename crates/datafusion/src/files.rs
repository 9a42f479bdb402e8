//! Opening an object as a file, with its footer from the session's cache.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{HashMap, Result};
use datafusion::config::ParquetEncryptionOptions;
use datafusion::execution::cache::cache_manager::{
    CacheManager, CacheManagerConfig, CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use marquetry::metadata::FileMetaData;
use marquetry::{Cache, Error, OpenOptions, ParquetFile};
use marquetry_object_store::v0_13::ObjectSource;

use crate::crypto::Decryptor;
use crate::external;

#[derive(Clone)]
pub struct Footers {
    cache: Arc<FileMetadataCache>,
    keys: Option<Decryptor>,
    /// Whether dates in the legacy calendar are read as they are stored.
    pub keeps_stored_calendar: bool,
}

#[derive(Clone)]
struct Footer {
    metadata: FileMetaData,
    /// Names the file's pages in the session's cache. It is new whenever the footer is read, so
    /// that cached pages are never older than the footer.
    cache_key: String,
}

impl Footer {
    fn options(&self, object: &ObjectMeta, pages: Option<&Cache>) -> OpenOptions {
        match pages {
            Some(cache) => naming(object).cache(cache.clone()).cache_key(&self.cache_key),
            None => naming(object),
        }
    }
}

impl FileMetadata for Footer {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn memory_size(&self) -> usize {
        // Its bytes, and about as much again for the schema and the table of chunks.
        self.metadata.bytes().len() * 2
    }

    fn extra_info(&self) -> HashMap<String, String> {
        HashMap::default()
    }
}

impl Footers {
    pub fn of(runtime: &RuntimeEnv) -> Self {
        Self {
            cache: runtime.cache_manager.get_file_metadata_cache(),
            keys: None,
            keeps_stored_calendar: false,
        }
    }

    /// With the keys that DataFusion's encryption settings give, if any.
    pub fn with_settings(options: &ParquetEncryptionOptions, runtime: &RuntimeEnv) -> Result<Self> {
        Decryptor::new(options, runtime)?.map_or_else(|| Ok(Self::of(runtime)), Self::encrypted)
    }

    /// A footer holds its keys, so these go into a cache of their own, where no other table looks.
    pub fn encrypted(keys: Decryptor) -> Result<Self> {
        Ok(Self {
            cache: CacheManager::try_new(&CacheManagerConfig::default())?.get_file_metadata_cache(),
            keys: Some(keys),
            keeps_stored_calendar: false,
        })
    }

    pub fn has_keys(&self) -> bool {
        self.keys.is_some()
    }

    /// A file for the async API, which keeps its pages in `pages`.
    pub async fn open(
        &self,
        store: &Arc<dyn ObjectStore>,
        object: &ObjectMeta,
        pages: Option<&Cache>,
    ) -> Result<ParquetFile> {
        let footer = match self.get(object) {
            Some(footer) => footer,
            None => self.fetch(store, object).await?,
        };
        let source = ObjectSource::from_meta(store.clone(), object.clone());
        let file = footer.options(object, pages).with_metadata_async(source, footer.metadata).await;
        Ok(self.in_its_calendar(file.map_err(external)?))
    }

    async fn fetch(&self, store: &Arc<dyn ObjectStore>, object: &ObjectMeta) -> Result<Footer> {
        let options = match &self.keys {
            Some(keys) => keys.apply(naming(object), &object.location).await?,
            None => naming(object),
        };
        let source = ObjectSource::from_meta(store.clone(), object.clone());
        Ok(self.put(object, &options.open_async(source).await.map_err(external)?))
    }

    /// A file for the blocking API, if the store hands out open files. Reading one in place spares
    /// a change of threads and fresh memory for each range.
    pub async fn open_local(
        &self,
        store: &Arc<dyn ObjectStore>,
        object: &ObjectMeta,
        pages: Option<&Cache>,
    ) -> Result<Option<ParquetFile>> {
        let failed = |error: std::io::Error| external(Error::from(error).in_file(&object.location));
        let found = store.get(&object.location).await.map_err(|error| failed(error.into()))?;
        let GetResultPayload::File(source, _) = found.payload else { return Ok(None) };
        if (found.meta.size, found.meta.last_modified) != (object.size, object.last_modified) {
            let message = "the file was replaced after it was listed; register the table again";
            return Err(failed(std::io::Error::other(message)));
        }
        // The tag of the open file tells it from another of the same size and time.
        let footer = match self.get(&found.meta) {
            Some(footer) => footer,
            // Its keys may have to be awaited.
            None if self.has_keys() => self.fetch(store, &found.meta).await?,
            None => {
                let file = naming(object).open_source(source.try_clone().map_err(failed)?);
                self.put(&found.meta, &file.map_err(external)?)
            }
        };
        let file = footer.options(object, pages).with_metadata(source, footer.metadata);
        Ok(Some(self.in_its_calendar(file.map_err(external)?)))
    }

    fn in_its_calendar(&self, file: ParquetFile) -> ParquetFile {
        if self.keeps_stored_calendar { file.in_stored_calendar() } else { file }
    }

    pub fn has(&self, object: &ObjectMeta) -> bool {
        self.get(object).is_some()
    }

    pub fn forget(&self, object: &ObjectMeta) {
        self.cache.remove(&object.location);
    }

    fn get(&self, object: &ObjectMeta) -> Option<Footer> {
        let entry = self.cache.get(&object.location);
        let entry =
            entry.filter(|entry| entry.is_valid_for(object) && entry.meta.e_tag == object.e_tag)?;
        entry.file_metadata.as_any().downcast_ref().cloned()
    }

    fn put(&self, object: &ObjectMeta, file: &ParquetFile) -> Footer {
        let cache_key = uuid::Uuid::new_v4().to_string();
        let footer = Footer { metadata: file.metadata().clone(), cache_key };
        let entry = CachedFileMetadataEntry::new(object.clone(), Arc::new(footer.clone()));
        self.cache.put(&object.location, entry);
        footer
    }
}

impl fmt::Debug for Footers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Footers")
    }
}

fn naming(object: &ObjectMeta) -> OpenOptions {
    OpenOptions::default().name(object.location.as_ref())
}
