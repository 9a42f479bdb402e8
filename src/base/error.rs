//! The crate's one error type.

use std::fmt;
use std::sync::Arc;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, with its cause and its location in the file.
///
/// The message ends with the error's [`Remedy`], if there is one. Format with `{:#}` to omit the
/// remedy.
///
/// ```
/// use marquetry::{ParquetFile, error::ErrorKind};
///
/// let error = ParquetFile::open("Cargo.toml").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::NotParquet);
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

/// The broad cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A source or a sink failed.
    Io,
    /// The bytes are not a Parquet file.
    NotParquet,
    /// The file violates the Parquet format, or is inconsistent.
    Corrupt,
    /// The file uses a feature that this build cannot read.
    Unsupported,
    /// Reading the file would exceed the [`Limits`](crate::Limits), or memory could not be
    /// allocated.
    Limit,
    /// The caller's request is invalid.
    Misuse,
    /// Keys were given, but not the one that a footer or a column needs.
    MissingKey,
    /// A key or an AAD prefix is wrong, or the file was modified after being encrypted or signed.
    Authentication,
}

/// An option that avoids an error, for a caller who accepts the consequences.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// Turn off [`OpenOptions::verify_checksums`](crate::OpenOptions::verify_checksums).
    SkipChecksums,
    /// Turn on [`OpenOptions::string_as_binary`](crate::OpenOptions::string_as_binary).
    StringAsBinary,
    /// Turn off [`OpenOptions::check_row_count`](crate::OpenOptions::check_row_count).
    IgnoreRowCount,
    /// Turn off [`OpenOptions::use_page_index`](crate::OpenOptions::use_page_index).
    IgnorePageIndex,
    /// Raise the [`Limits`](crate::Limits).
    RaiseLimit,
    /// Choose a coarser `ReadOptions::int96_unit`, in `marquetry-arrow`.
    CoarserInt96Unit,
    /// Turn off `ReadOptions::use_stored_schema`, in `marquetry-arrow`.
    IgnoreArrowSchema,
    /// Pass keys to `OpenOptions::decryption`, which needs the Cargo feature `encryption`.
    GiveKeys,
    /// Set `Decryption::aad_prefix`.
    GiveAadPrefix,
    /// Turn on `Decryption::allow_plain_files`.
    AllowPlainFiles,
    /// Turn on `WriteOptions::allow_decryption`, to write encrypted data out unencrypted.
    AllowDecryption,
    /// Turn off [`OpenOptions::rebase_calendar`](crate::OpenOptions::rebase_calendar).
    KeepStoredCalendar,
    /// Call [`WriteOptions::remove_key_value`](crate::write::WriteOptions::remove_key_value) with
    /// the metadata key that the error names.
    RemoveKey,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SkipChecksums => "OpenOptions::verify_checksums(false) reads it unchecked",
            Self::StringAsBinary => "OpenOptions::string_as_binary(true) reads it as bytes",
            Self::IgnoreRowCount => "OpenOptions::check_row_count(false) reads what is there",
            Self::IgnorePageIndex => "OpenOptions::use_page_index(false) reads without it",
            Self::RaiseLimit => "OpenOptions::limits raises it",
            Self::CoarserInt96Unit => "ReadOptions::int96_unit takes a coarser unit",
            Self::IgnoreArrowSchema => "ReadOptions::use_stored_schema(false) reads plain types",
            Self::GiveKeys => "OpenOptions::decryption takes its keys (Cargo feature encryption)",
            Self::GiveAadPrefix => "Decryption::aad_prefix gives it",
            Self::AllowPlainFiles => "Decryption::allow_plain_files(true) reads it unchecked",
            Self::AllowDecryption => "WriteOptions::allow_decryption(true) writes it in the clear",
            Self::KeepStoredCalendar => "OpenOptions::rebase_calendar(false) reads it as stored",
            Self::RemoveKey => "WriteOptions::remove_key_value drops that key and what it says",
        })
    }
}

/// The contents of an [`Error`], boxed to keep every `Result` small.
#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    remedy: Option<Remedy>,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    file: Option<String>,
    row_group: Option<usize>,
    column: Option<String>,
    page: Option<usize>,
    offset: Option<u64>,
}

impl Error {
    /// Creates an error. Use this in your own sources, pruners and filters.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            remedy: None,
            message: message.to_string(),
            source: None,
            file: None,
            row_group: None,
            column: None,
            page: None,
            offset: None,
        }))
    }

    /// Creates an error with the message of `source`, and keeps `source` as the error's
    /// [source](std::error::Error::source).
    #[cold]
    pub fn wrap(kind: ErrorKind, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut error = Self::new(kind, &source);
        error.0.source = Some(Arc::new(source));
        error
    }

    /// Returns the broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the option that avoids this error, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// Sets the option that avoids this error.
    #[must_use]
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// Returns `true` if a reader may carry on without the optional structure, such as an index or
    /// a bloom filter, that caused this error.
    ///
    /// That excludes IO errors, since the structure itself may be valid, and authentication
    /// failures, since tampering must not go unnoticed.
    pub(crate) fn may_be_ignored(&self) -> bool {
        !matches!(self.0.kind, ErrorKind::Io | ErrorKind::Authentication)
    }

    /// Returns the row group in which the error occurred, if known.
    pub fn row_group(&self) -> Option<usize> {
        self.0.row_group
    }

    /// Returns the path of the column in which the error occurred, if known.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// Returns the ordinal of the data page in which the error occurred, if known.
    pub fn page(&self) -> Option<usize> {
        self.0.page
    }

    /// Returns the file offset of the page or structure in which the error occurred, if known.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Adds the file's name, unless the error already has one.
    #[must_use]
    pub fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| name.to_string());
        self
    }

    /// Adds the row group's index, unless the error already has one.
    #[must_use]
    pub fn in_row_group(mut self, row_group: usize) -> Self {
        self.0.row_group.get_or_insert(row_group);
        self
    }

    /// Adds the column's path, unless the error already has one.
    #[must_use]
    pub fn in_column(mut self, path: impl fmt::Display) -> Self {
        self.0.column.get_or_insert_with(|| path.to_string());
        self
    }

    /// Adds a page ordinal and a file offset, unless the error already has either.
    pub(crate) fn in_page(mut self, page: Option<usize>, offset: Option<u64>) -> Self {
        if self.0.offset.is_none() && self.0.page.is_none() {
            self.0.page = page;
            self.0.offset = offset;
        }
        self
    }

    pub(crate) fn at(self, offset: u64) -> Self {
        self.in_page(None, Some(offset))
    }

    /// Prefixes the message with `doing` and a colon.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Creates the error for an offset index that does not match the pages.
    pub(crate) fn bad_index(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message).with_remedy(Remedy::IgnorePageIndex)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, file, row_group, column, page, offset, .. } = &*self.0;
        let place = [
            row_group.map(|index| format!("row group {index}")),
            column.as_ref().map(|path| format!("column {path}")),
            match (page, offset) {
                (Some(page), Some(offset)) => Some(format!("page {page} (byte {offset})")),
                (Some(page), None) => Some(format!("page {page}")),
                (None, offset) => offset.map(|offset| format!("byte {offset}")),
            },
        ];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
        for prefix in file.iter().chain([&place]).filter(|prefix| !prefix.is_empty()) {
            write!(f, "{prefix}: ")?;
        }
        f.write_str(message)?;
        match self.0.remedy {
            Some(remedy) if !f.alternate() => write!(f, "; {remedy}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // A source can return only an `io::Error`. If it cannot allocate a buffer for a range, it
        // wraps our `Limit` error in an `OutOfMemory` one. Restore the kind here.
        let is_refusal = error.kind() == std::io::ErrorKind::OutOfMemory
            && error.get_ref().is_some_and(|cause| cause.is::<Self>());
        Self::wrap(if is_refusal { ErrorKind::Limit } else { ErrorKind::Io }, error)
    }
}

/// `error!(Corrupt, "…")` makes an error of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::base::error::Error::new($crate::base::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// `bail!(Corrupt, "…")` returns an error of that kind.
macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

/// `ensure!(condition, Corrupt, "…")` returns an error of that kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            bail!($($error)+);
        }
    }};
}
