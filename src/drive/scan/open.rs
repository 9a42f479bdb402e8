//! How a file is opened.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::ParquetFile;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::types::Bytes;
#[cfg(feature = "encryption")]
use crate::format::encryption::Decryption;
use crate::format::encryption::Keyring;
use crate::format::metadata::{Dates, FileMetaData, Leniency};
use crate::io::cache::Cache;
use crate::io::read::{Detached, Reopened, Source, Unchanged, default_merge_gap, read_footer};

/// What holds for every read of a file: its limits, its cache, its keys, and the ways past a refusal. An error that one
/// of these would avoid names it, as its [`Remedy`](crate::error::Remedy).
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
}

impl OpenOptions {
    /// What the file can make the reader allocate.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Where the file keeps indexes, bloom filters, dictionaries and the pages of selective reads.
    /// Default: it keeps its indexes for as long as it is open, and nothing else.
    #[cfg(feature = "cache")]
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// The keys of encrypted files. With any, a file that is not encrypted is refused, unless they
    /// [allow it](Decryption::allow_plain_files). Default: only what is not encrypted can be read.
    #[cfg(feature = "encryption")]
    pub fn decryption(self, decryption: Decryption) -> Self {
        Self { decryption: Some(decryption), ..self }
    }

    /// What the file is called in errors and in requests for its keys. Default: its path, if it is
    /// opened by one.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Whether pages are held to their checksums. Without that, damage can pass for values.
    /// Default: they are.
    pub fn verify_checksums(mut self, verifies: bool) -> Self {
        self.leniency.skips_checksums = !verifies;
        self
    }

    /// Whether every column of text is taken for one of bytes, which need not be UTF-8. Default: it
    /// is not.
    pub fn string_as_binary(mut self, as_binary: bool) -> Self {
        self.leniency.string_as_binary = as_binary;
        self
    }

    /// Whether a footer that counts more rows than its row groups hold is refused, since some may
    /// have been lost. Default: it is.
    pub fn check_row_count(mut self, checks: bool) -> Self {
        self.leniency.ignores_row_count = !checks;
        self
    }

    /// Whether the column index and the offset index are looked at. Default: they are, and each is
    /// set aside if it is seen to be wrong.
    pub fn use_page_index(mut self, uses: bool) -> Self {
        self.leniency.ignores_page_index = !uses;
        self
    }

    /// Whether dates and timestamps in the [legacy calendar](crate::metadata::Calendar::Hybrid) of
    /// Spark and Hive are rebased to the Gregorian one, in scans, filters and statistics. A value
    /// that cannot be rebased exactly is then an error. Page decoders never rebase. Default: they are.
    pub fn rebase_calendar(mut self, rebases: bool) -> Self {
        self.leniency.dates = if rebases { Dates::Rebased } else { Dates::AsStored };
        self
    }

    /// Whether [`Self::open`] holds a descriptor. If not, each read opens the path again, so any
    /// number of files can be in use at once. Default: it does.
    pub fn keep_open(self, keeps: bool) -> Self {
        Self { reopens: !keeps, ..self }
    }

    /// Reads the footer of the file at `path`, and names the file in every error.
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
    /// `Io` if the source fails, `NotParquet` if it holds something else, and otherwise as
    /// [`Self::parse_metadata`].
    pub fn open_source(&self, source: impl Source + 'static) -> Result<ParquetFile> {
        let open = || {
            let source = Unchanged::new(source)?;
            let metadata =
                read_footer(&source, self.limits, self.leniency, self.keyring().as_ref())?;
            let size = source.size()?;
            Ok(ParquetFile::from_parts(Arc::new(source), size, metadata))
        };
        self.complete(open())
    }

    /// Pairs `source` with a footer that was read before, under this name and with this cache. The
    /// footer keeps the other options that it was read with.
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

    /// A file of `size` bytes that has a footer but no source, to be read with
    /// [`Scan::push`](crate::scan::Scan::push). Its requests are sized for a
    /// [remote](Source::is_remote) source.
    pub fn without_source(&self, size: u64, metadata: FileMetaData) -> ParquetFile {
        let source = Detached { size, merge_gap: default_merge_gap(true), is_remote: true };
        self.name_and_cache(ParquetFile::detached(source, metadata))
    }

    /// Gives a file that was just opened its name and its cache, or names it in the error.
    pub(crate) fn complete(&self, opened: Result<ParquetFile>) -> Result<ParquetFile> {
        opened.map(|file| self.name_and_cache(file)).map_err(|error| self.locate(error))
    }

    fn name_and_cache(&self, file: ParquetFile) -> ParquetFile {
        file.named(self.name.clone()).caching_in(self.cache.clone())
    }

    fn locate(&self, error: Error) -> Error {
        self.name.iter().fold(error, Error::in_file)
    }

    /// A place for the keys of one file.
    pub(crate) fn keyring(&self) -> Option<Arc<Keyring>> {
        cfg_select! {
            feature = "encryption" => Some(Keyring::new(self.decryption.clone()?, self.name.as_deref())),
            _ => None,
        }
    }

    /// Parses the bytes that [`footer_range`](crate::read::footer_range) names. The options hold for
    /// whatever is read with the result.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the footer is damaged, and `Limit` if it or its schema is too large.
    /// `Unsupported` if it is encrypted and there are no keys, `MissingKey` if they lack the footer's,
    /// and `Authentication` if that is wrong, or the footer was changed or is not encrypted at all.
    pub fn parse_metadata(&self, bytes: Bytes) -> Result<FileMetaData> {
        FileMetaData::parse_at(bytes, 0, self.limits, self.leniency, self.keyring().as_ref())
            .map_err(|error| self.locate(error))
    }
}

impl ParquetFile {
    /// Opens the file at `path`, and names it in every error.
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
