//! An open file, and the reads that need no scan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::io::cache::{FileCache, Loaded};
use crate::io::read::{
    PageIterator, Source, SuppliedBytes, Unchanged, get_page_iterator, read_bytes,
};
use crate::model::schema::{ColumnPath, Schema};

/// An open file: a source of bytes, the parsed footer, and the indexes read so far. Cheap to clone
/// and share.
///
/// ```
/// use marquetry::{ParquetFile, col};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let scan = file.scan().columns(["fare", "stops.city"]).filter(col("fare").gt(100.0));
/// for batch in scan.batches()? {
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
    /// The async source, if the file was opened with one. `source` then waits for it.
    #[cfg(feature = "async")]
    pub(crate) remote: Option<crate::io::read::Fetch>,
}

/// A method of [`FileCache`] that loads a chunk's offset index, column index or bloom filter.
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

    pub(crate) fn from_parts(source: Arc<dyn Source>, size: u64, metadata: FileMetaData) -> Self {
        Self {
            size,
            source,
            metadata,
            cache: Arc::default(),
            name: None,
            #[cfg(feature = "async")]
            remote: None,
        }
    }

    #[cfg(feature = "async")]
    pub(crate) fn with_remote(self, remote: crate::io::read::Fetch) -> Self {
        Self { remote: Some(remote), ..self }
    }

    pub(crate) fn caching_in(self, cache: FileCache) -> Self {
        Self { cache: Arc::new(cache), ..self }
    }

    /// Returns the same file, as if opened with
    /// [`rebase_calendar(false)`](crate::OpenOptions::rebase_calendar).
    #[must_use]
    pub fn in_stored_calendar(&self) -> Self {
        if self.metadata.rebased_key_values().is_empty() {
            return self.clone();
        }
        // A cached index refers to the footer that it was read with, so the cache cannot be shared.
        Self { metadata: self.metadata.without_rebase(), ..self.clone() }
            .caching_in(FileCache::default())
    }

    pub(super) fn named(self, name: Option<Arc<str>>) -> Self {
        Self { name, ..self }
    }

    /// Returns the name that errors use for the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns the file's footer.
    pub fn metadata(&self) -> &FileMetaData {
        &self.metadata
    }

    /// Returns the file's schema.
    pub fn schema(&self) -> &Schema {
        self.metadata.schema()
    }

    /// Returns the source of the file's bytes.
    pub fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    /// Returns the file's size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns an iterator that lazily reads the compressed pages of the leaf at `path` in one row
    /// group.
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

    /// Returns the chunk's offset index, if there is one that [can be
    /// trusted](OffsetIndex::is_trusted). The index is read on first use, and then cached.
    ///
    /// # Errors
    ///
    /// `Io` if the index cannot be read, as when the file has no source. `Corrupt` if
    /// the index is damaged.
    pub fn offset_index(&self, chunk: &ColumnChunkMetaData) -> Result<Option<OffsetIndex>> {
        Ok(self.stored_offset_index(chunk)?.filter(OffsetIndex::is_trusted))
    }

    /// Returns the chunk's offset index even if it cannot be trusted.
    pub(crate) fn stored_offset_index(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<OffsetIndex>> {
        self.load(chunk, FileCache::offset_index)
    }

    /// Returns the chunk's column index, if any. The index is read on first use, and then cached.
    ///
    /// # Errors
    ///
    /// As [`Self::offset_index`], and `Limit` if the min/max values are too large.
    pub fn column_index(&self, chunk: &ColumnChunkMetaData) -> Result<Option<ColumnIndex>> {
        self.load(chunk, FileCache::column_index)
    }

    /// Returns the chunk's bloom filter, if any. Takes one or two reads, unless the filter is
    /// cached.
    ///
    /// # Errors
    ///
    /// As [`Self::offset_index`]. Also `Limit` if the filter is too large, and `Unsupported` if the
    /// filter is of an unknown kind.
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

    /// Returns the loaded value, or the byte range that the caller has to add to `supplied` first.
    pub(crate) fn try_load<T: Clone>(
        &self,
        chunk: &ColumnChunkMetaData,
        loader: Loader<T>,
        supplied: &SuppliedBytes,
    ) -> Result<Loading<Option<T>>> {
        // The cache is keyed by row group and leaf, so a chunk of another footer must bypass it.
        let loaded = match chunk.file().is_same(&self.metadata) {
            true => loader(&self.cache, chunk, supplied),
            false => loader(&FileCache::default(), chunk, supplied),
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

/// Turns a damaged index or bloom filter into `None`, since a read can do without it. IO and
/// authentication errors are still returned: tampering must not go unnoticed.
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
