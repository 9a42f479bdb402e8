//! An open file, and the reads that need no scan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::io::cache::{Cache, FileCache, Loaded};
use crate::io::read::{
    Detached, PageIterator, Source, SuppliedBytes, Unchanged, get_page_iterator, read_bytes,
};
use crate::model::schema::{ColumnPath, Schema};

/// An open file: its source, its footer, and the indexes that have been read. Cheap to clone and share.
///
/// ```
/// use marquetry::{ParquetFile, col};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// for batch in file.scan().columns(["fare", "stops.city"]).filter(col("fare").gt(100.0)).batches()? {
///     assert_eq!(batch?.column("fare")?.values::<f64>()?, [112.5, 240.0]);
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct ParquetFile {
    pub(super) source: Arc<dyn Source>,
    pub(super) size: u64,
    metadata: FileMetaData,
    pub(super) cache: Arc<FileCache>,
    name: Option<Arc<str>>,
    #[cfg(feature = "async")]
    pub(crate) remote: Option<crate::io::read::Fetch>,
}

/// One of the ways in which a [`FileCache`] loads.
pub(crate) type Loader<T> = fn(&FileCache, &ColumnChunkMetaData, &SuppliedBytes) -> Loaded<T>;

impl ParquetFile {
    /// Pairs `source` with a footer that was read before. For a name or a cache, see
    /// [`OpenOptions::with_metadata`](crate::OpenOptions::with_metadata).
    ///
    /// # Errors
    ///
    /// `Io` if `source` has no size.
    pub fn with_metadata(source: impl Source + 'static, metadata: FileMetaData) -> Result<Self> {
        let size = source.size()?;
        Ok(Self::from_parts(Arc::new(Unchanged::new(source)?), size, metadata))
    }

    /// A file whose bytes are fetched by an async source or by the caller.
    pub(crate) fn detached(source: Detached, metadata: FileMetaData) -> Self {
        let size = source.size;
        Self::from_parts(Arc::new(source), size, metadata)
    }

    pub(super) fn from_parts(source: Arc<dyn Source>, size: u64, metadata: FileMetaData) -> Self {
        Self {
            size,
            source,
            metadata,
            cache: Arc::new(FileCache::new(None)),
            name: None,
            #[cfg(feature = "async")]
            remote: None,
        }
    }

    #[cfg(feature = "async")]
    pub(crate) fn with_remote(self, remote: crate::io::read::Fetch) -> Self {
        Self { remote: Some(remote), ..self }
    }

    pub(crate) fn caching_in(self, cache: Option<Cache>) -> Self {
        Self { cache: Arc::new(FileCache::new(cache)), ..self }
    }

    /// The same file, as if it had been opened with
    /// [`rebase_calendar(false)`](crate::OpenOptions::rebase_calendar).
    #[must_use]
    pub fn in_stored_calendar(&self) -> Self {
        if self.metadata.rebased_key_values().is_empty() {
            return self.clone();
        }
        // Cached indexes hold on to the footer that they were read under.
        Self { metadata: self.metadata.without_rebase(), ..self.clone() }.caching_in(None)
    }

    pub(super) fn named(self, name: Option<Arc<str>>) -> Self {
        Self { name, ..self }
    }

    /// The name in its errors.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its footer.
    pub fn metadata(&self) -> &FileMetaData {
        &self.metadata
    }

    /// Its schema.
    pub fn schema(&self) -> &Schema {
        self.metadata.schema()
    }

    /// Its bytes.
    pub fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The compressed pages of the leaf at `path` in one row group. They are read as they are
    /// asked for.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such row group or leaf, and otherwise as [`get_page_iterator`].
    pub fn pages(
        &self,
        row_group: usize,
        path: impl Into<ColumnPath>,
    ) -> Result<PageIterator<Arc<dyn Source>>> {
        let pages = || {
            let chunk =
                self.metadata.row_group(row_group)?.column(self.schema().column(path)?.index())?;
            get_page_iterator(&chunk, self.source.clone(), Vec::new())
        };
        pages().map_err(|error| self.locate(error))
    }

    /// A chunk's offset index, if it has one that [can be trusted](OffsetIndex::is_trusted). It is
    /// read the first time, and then remembered.
    ///
    /// # Errors
    ///
    /// `Io` if it cannot be read, as from a file that was opened async, and `Corrupt` if it is
    /// damaged.
    pub fn offset_index(&self, chunk: &ColumnChunkMetaData) -> Result<Option<OffsetIndex>> {
        Ok(self.stored_offset_index(chunk)?.filter(OffsetIndex::is_trusted))
    }

    pub(crate) fn stored_offset_index(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<OffsetIndex>> {
        self.load(chunk, FileCache::offset_index)
    }

    /// A chunk's column index, if it has one. It is read the first time, and then remembered.
    ///
    /// # Errors
    ///
    /// As [`Self::offset_index`], and `Limit` if its bounds are too large.
    pub fn column_index(&self, chunk: &ColumnChunkMetaData) -> Result<Option<ColumnIndex>> {
        self.load(chunk, FileCache::column_index)
    }

    /// A chunk's bloom filter, if it has one. It takes one or two reads, unless it is in the cache.
    ///
    /// # Errors
    ///
    /// As [`Self::offset_index`]; `Limit` if it is too large; `Unsupported` if it is of another kind.
    #[cfg(feature = "bloom_filter")]
    pub fn bloom_filter(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<crate::format::bloom_filter::BloomFilter>> {
        self.load(chunk, FileCache::bloom_filter)
    }

    fn load<T: Clone>(&self, chunk: &ColumnChunkMetaData, loader: Loader<T>) -> Result<Option<T>> {
        let mut supplied = SuppliedBytes::new(self.size);
        loop {
            match self.try_load(chunk, loader, &supplied)? {
                Loading::Ready(value) => return Ok(value),
                Loading::Needs(range) => {
                    let bytes = self.read(range.clone());
                    supplied
                        .insert(range.start, bytes.map_err(|error| self.in_chunk(chunk, error))?);
                }
            }
        }
    }

    /// One step of loading, for a caller that does the IO.
    pub(crate) fn try_load<T: Clone>(
        &self,
        chunk: &ColumnChunkMetaData,
        loader: Loader<T>,
        supplied: &SuppliedBytes,
    ) -> Result<Loading<Option<T>>> {
        // A chunk of another footer must not leave its index under the name of one of ours.
        let loaded = match chunk.file().is_same(&self.metadata) {
            true => loader(&self.cache, chunk, supplied),
            false => loader(&FileCache::new(None), chunk, supplied),
        };
        Ok(match loaded.map_err(|error| self.in_chunk(chunk, error))? {
            Loading::Ready(value) => Loading::Ready(value.map(Arc::unwrap_or_clone)),
            Loading::Needs(range) => Loading::Needs(range),
        })
    }

    pub(crate) fn in_chunk(&self, chunk: &ColumnChunkMetaData, error: Error) -> Error {
        self.locate(chunk.locate(error))
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        ensure!(range.end <= self.size, Corrupt, "bytes {range:?} lie beyond the end of the file");
        read_bytes(&self.source, range)
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        self.name.iter().fold(error, Error::in_file)
    }
}

/// Sets a damaged index or filter aside, but not one that could not be read or was tampered with.
pub(crate) fn if_sound<T>(loaded: Result<Option<T>>) -> Result<Option<T>> {
    match loaded {
        Err(error) if error.may_be_ignored() => Ok(None),
        other => other,
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile")
            .field("name", &self.name)
            .field("metadata", &self.metadata)
            .finish_non_exhaustive()
    }
}
