//! Opening an object as a file, with its footer from the session's cache.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::HashMap;
use datafusion::execution::cache::cache_manager::{
    CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use marquetry::metadata::FileMetaData;
use marquetry::{Error, OpenOptions, ParquetFile, Result};
use marquetry_object_store::v0_13::ObjectSource;

#[derive(Clone)]
pub struct Footers {
    cache: Arc<FileMetadataCache>,
    /// With the keys, for an encrypted table.
    options: Option<OpenOptions>,
    /// Whether dates in the legacy calendar are read as they are stored.
    pub keeps_stored_calendar: bool,
}

struct Footer(FileMetaData);

impl FileMetadata for Footer {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn memory_size(&self) -> usize {
        // Its bytes, and about as much again for the schema and the table of chunks.
        self.0.bytes().len() * 2
    }

    fn extra_info(&self) -> HashMap<String, String> {
        HashMap::default()
    }
}

impl Footers {
    pub fn of(runtime: &RuntimeEnv) -> Self {
        Self {
            cache: runtime.cache_manager.get_file_metadata_cache(),
            options: None,
            keeps_stored_calendar: false,
        }
    }

    /// A footer holds its keys, so these go into a cache of their own, where no other table looks.
    #[cfg(feature = "encryption")]
    pub fn encrypted(
        decryption: marquetry::encryption::Decryption,
    ) -> datafusion::common::Result<Self> {
        use datafusion::execution::cache::cache_manager::{CacheManager, CacheManagerConfig};
        Ok(Self {
            cache: CacheManager::try_new(&CacheManagerConfig::default())?.get_file_metadata_cache(),
            options: Some(OpenOptions::default().decryption(decryption)),
            keeps_stored_calendar: false,
        })
    }

    pub fn has_keys(&self) -> bool {
        self.options.is_some()
    }

    /// A file for the async API.
    pub async fn open(
        &self,
        store: &Arc<dyn ObjectStore>,
        object: &ObjectMeta,
    ) -> Result<ParquetFile> {
        let source = ObjectSource::from_meta(store.clone(), object.clone());
        let file = match self.get(object) {
            Some(footer) => naming(object).with_metadata_async(source, footer).await,
            None => {
                let options =
                    self.options.clone().unwrap_or_default().name(object.location.as_ref());
                let opened = options.open_async(source).await;
                opened.inspect(|file| self.put(object, file))
            }
        };
        Ok(self.in_its_calendar(file?))
    }

    /// A file for the blocking API, if the store hands out open files. Reading one in place spares
    /// a change of threads and fresh memory for each range.
    pub async fn open_local(
        &self,
        store: &Arc<dyn ObjectStore>,
        object: &ObjectMeta,
    ) -> Result<Option<ParquetFile>> {
        let failed = |error: std::io::Error| Error::from(error).in_file(&object.location);
        let found = store.get(&object.location).await.map_err(|error| failed(error.into()))?;
        let GetResultPayload::File(source, _) = found.payload else { return Ok(None) };
        if (found.meta.size, found.meta.last_modified) != (object.size, object.last_modified) {
            let message = "the file was replaced after it was listed; register the table again";
            return Err(failed(std::io::Error::other(message)));
        }
        // The tag of the open file tells it from another of the same size and time.
        let file = match self.get(&found.meta) {
            Some(footer) => naming(object).with_metadata(source, footer),
            // Its keys may have to be awaited.
            None if self.has_keys() => return Ok(None),
            None => naming(object).open_source(source).inspect(|file| self.put(&found.meta, file)),
        };
        Ok(Some(self.in_its_calendar(file?)))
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

    fn get(&self, object: &ObjectMeta) -> Option<FileMetaData> {
        let entry = self.cache.get(&object.location);
        let entry =
            entry.filter(|entry| entry.is_valid_for(object) && entry.meta.e_tag == object.e_tag)?;
        Some(entry.file_metadata.as_any().downcast_ref::<Footer>()?.0.clone())
    }

    fn put(&self, object: &ObjectMeta, file: &ParquetFile) {
        let footer = Arc::new(Footer(file.metadata().clone()));
        self.cache.put(&object.location, CachedFileMetadataEntry::new(object.clone(), footer));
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
