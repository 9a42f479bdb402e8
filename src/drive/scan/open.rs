//! [`OpenOptions`], and the functions that open a file by reading its footer.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::ParquetFile;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::format::compression::{Codec, OwnCodec};
#[cfg(feature = "encryption")]
use crate::format::encryption::Decryption;
use crate::format::encryption::Keyring;
use crate::format::metadata::{Dates, FileMetaData, Leniency};
use crate::io::cache::{Cache, FileCache, lasting_id};
use crate::io::read::{
    Detached, Region, Reopened, Source, Unchanged, default_merge_gap, read_footer,
};

/// Options that apply to every read of a file: limits, a cache, decryption keys, and switches that
/// relax checks. If one of these options would avoid an error, the error names the option as its
/// [`Remedy`](crate::error::Remedy).
///
/// ```
/// use marquetry::{OpenOptions, schema::DataType};
///
/// let file = OpenOptions::default().string_as_binary(true).open("testdata/trips.parquet")?;
/// assert_eq!(*file.schema().field("payment")?.data_type(), DataType::Binary);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) limits: Limits,
    pub(crate) leniency: Leniency,
    pub(crate) cache: Option<Cache>,
    #[cfg(feature = "encryption")]
    decryption: Option<Decryption>,
    name: Option<Arc<str>>,
    reopens: bool,
    pub(crate) footer_request_bytes: Option<u64>,
    pub(crate) codecs: Vec<OwnCodec>,
    cache_key: Option<Arc<str>>,
    page_index: Option<Region>,
}

impl OpenOptions {
    /// Limits how much memory a file can make the reader allocate.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the cache for indexes, bloom filters, dictionaries and decompressed pages.
    /// Default: a file keeps its indexes for as long as it is open, and caches nothing else.
    #[cfg(feature = "cache")]
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Keeps the file's entries in the [cache](Self::cache) after the file is closed, for later
    /// openings with the same `key`. The key must change whenever the file's bytes do, so build it
    /// from a path and an ETag, or from a path that is never reused. Encrypted files ignore the
    /// key, so that what one reader has decrypted cannot reach another.
    #[cfg(feature = "cache")]
    pub fn cache_key(self, key: &str) -> Self {
        Self { cache_key: Some(key.into()), ..self }
    }

    /// Supplies the file's `bytes` from `offset` on, so that the column indexes and offset indexes
    /// among them are not fetched. [`FileMetaData::page_index_range`] says which bytes to keep with
    /// a cached footer.
    pub fn page_index(self, offset: u64, bytes: Bytes) -> Self {
        Self { page_index: Some(Region::new(offset, bytes)), ..self }
    }

    /// Sets how many bytes to read from the end of the file in the hope of getting the whole footer.
    /// A larger footer takes a second read. Default: 8 KiB, or 512 KiB from a remote source.
    pub fn footer_request_bytes(self, bytes: u64) -> Self {
        Self { footer_request_bytes: Some(bytes), ..self }
    }

    /// Decompresses the pages of `codec`'s [compression](Codec::compression) with `codec`.
    pub fn codec(mut self, codec: Arc<dyn Codec>) -> Self {
        self.codecs.push(OwnCodec::new(codec));
        self
    }

    /// Sets the keys for encrypted files. Once this is set, a plaintext file is rejected unless
    /// [`Decryption::allow_plain_files`] permits it. Default: only plaintext data can be read.
    #[cfg(feature = "encryption")]
    pub fn decryption(self, decryption: Decryption) -> Self {
        Self { decryption: Some(decryption), ..self }
    }

    /// Sets the file's name in errors and in requests for keys. Default: the path, if the file is
    /// opened by path.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets whether page checksums are verified. Without verification, a damaged page can decode to
    /// wrong values. Default: `true`.
    pub fn verify_checksums(mut self, verifies: bool) -> Self {
        self.leniency.skips_checksums = !verifies;
        self
    }

    /// Sets whether every string column is read as binary, which need not be valid UTF-8. Default:
    /// `false`.
    pub fn string_as_binary(mut self, as_binary: bool) -> Self {
        self.leniency.string_as_binary = as_binary;
        self
    }

    /// Sets whether to reject a footer that counts more rows than its row groups hold, since row
    /// groups may have been lost. Default: `true`.
    pub fn check_row_count(mut self, checks: bool) -> Self {
        self.leniency.ignores_row_count = !checks;
        self
    }

    /// Sets whether the column index and the offset index are used. An index that is found to be
    /// wrong is ignored in any case. Default: `true`.
    pub fn use_page_index(mut self, uses: bool) -> Self {
        self.leniency.ignores_page_index = !uses;
        self
    }

    /// Sets whether dates and timestamps in the [legacy
    /// calendar](crate::metadata::Calendar::Hybrid) of Spark and Hive are rebased to the Gregorian
    /// calendar, in scans, filters and statistics. A value that cannot be rebased exactly is then
    /// an error. Page decoders never rebase. Default: `true`.
    pub fn rebase_calendar(mut self, rebases: bool) -> Self {
        self.leniency.dates = if rebases { Dates::Rebased } else { Dates::AsStored };
        self
    }

    /// Sets whether [`Self::open`] keeps a file descriptor open. If not, each read opens the path
    /// again, so any number of files can be in use at once. Default: `true`.
    pub fn keep_open(self, keeps: bool) -> Self {
        Self { reopens: !keeps, ..self }
    }

    /// Reads the footer of the file at `path`. Every error names the file.
    ///
    /// # Errors
    ///
    /// As [`Self::open_source`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<ParquetFile> {
        let path = path.as_ref();
        let name = self.name.clone().unwrap_or_else(|| path.to_string_lossy().into());
        let options = Self { name: Some(name), ..self.clone() };
        let unopened = |error: std::io::Error| options.locate(error.into());
        match self.reopens {
            true => options.open_source(Reopened::new(path).map_err(unopened)?),
            false => options.open_source(File::open(path).map_err(unopened)?),
        }
    }

    /// Reads the footer of `source`, in one or two reads. If the source's
    /// [version](Source::version) changes from then on, every read fails.
    ///
    /// # Errors
    ///
    /// `Io` if the source fails, `NotParquet` if the bytes are not a Parquet file, and otherwise as
    /// [`Self::parse_metadata`].
    pub fn open_source(&self, source: impl Source + 'static) -> Result<ParquetFile> {
        let open = || {
            let source = Unchanged::new(source)?;
            let Self { footer_request_bytes: bytes, limits, leniency, .. } = *self;
            let metadata = read_footer(&source, bytes, limits, leniency, self.keyring().as_ref())?;
            let metadata = metadata.with_codecs(&self.codecs);
            let size = source.size()?;
            Ok(ParquetFile::from_parts(Arc::new(source), size, metadata))
        };
        self.complete(open())
    }

    /// Pairs `source` with a footer that was read before. Only the name, the cache, its key and
    /// the page index are taken from these options. For everything else, the footer keeps the
    /// options that it was parsed with.
    ///
    /// # Errors
    ///
    /// `Io` if `source` has no size.
    pub fn with_metadata(
        &self,
        source: impl Source + 'static,
        metadata: FileMetaData,
    ) -> Result<ParquetFile> {
        self.complete(ParquetFile::with_metadata(source, metadata))
    }

    /// Returns a file of `size` bytes that has a footer but no source, to be read with
    /// [`Scan::push`](crate::scan::Scan::push). Requests are sized as for a
    /// [remote](Source::is_remote) source.
    pub fn without_source(&self, size: u64, metadata: FileMetaData) -> ParquetFile {
        let source = Detached { size, merge_gap: default_merge_gap(true), is_remote: true };
        self.name_and_cache(ParquetFile::from_parts(Arc::new(source), size, metadata))
    }

    /// Attaches the name and the cache to a newly opened file, or adds the name to the error.
    pub(crate) fn complete(&self, opened: Result<ParquetFile>) -> Result<ParquetFile> {
        opened.map(|file| self.name_and_cache(file)).map_err(|error| self.locate(error))
    }

    fn name_and_cache(&self, file: ParquetFile) -> ParquetFile {
        let key = self.cache_key.as_deref().filter(|_| !file.metadata().is_encrypted());
        let lasting = key.map(|key| lasting_id(key, file.size(), file.metadata()));
        let cache = FileCache::new(self.cache.clone(), lasting, self.page_index.clone());
        file.named(self.name.clone()).caching_in(cache)
    }

    fn locate(&self, error: Error) -> Error {
        self.name.iter().fold(error, Error::in_file)
    }

    /// Returns a new keyring for one file, or `None` if no decryption is configured.
    pub(crate) fn keyring(&self) -> Option<Arc<Keyring>> {
        cfg_select! {
            feature = "encryption" => Some(Keyring::new(self.decryption.clone()?, self.name.as_deref())),
            _ => None,
        }
    }

    /// Parses the footer, given the bytes of [`footer_range`](crate::read::footer_range). These
    /// options then apply to everything that is read with the result.
    ///
    /// # Errors
    ///
    /// - `Corrupt` if the footer is damaged.
    /// - `Limit` if the footer or the schema is too large.
    /// - `Unsupported` if the footer is encrypted and no keys were given.
    /// - `MissingKey` if the footer key is not among the keys.
    /// - `Authentication` if the footer key is wrong, the footer was modified, or keys were given
    ///   for a file that is not encrypted.
    pub fn parse_metadata(&self, bytes: Bytes) -> Result<FileMetaData> {
        FileMetaData::parse_at(bytes, 0, self.limits, self.leniency, self.keyring().as_ref())
            .map(|metadata| metadata.with_codecs(&self.codecs))
            .map_err(|error| self.locate(error))
    }
}

impl ParquetFile {
    /// Opens the file at `path` with the default options. Every error names the file.
    ///
    /// # Errors
    ///
    /// As [`OpenOptions::open_source`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::default().open(path)
    }

    /// Reads the footer of `source`, within the default [`Limits`].
    ///
    /// # Errors
    ///
    /// As [`OpenOptions::open_source`].
    pub fn new(source: impl Source + 'static) -> Result<Self> {
        OpenOptions::default().open_source(source)
    }
}
