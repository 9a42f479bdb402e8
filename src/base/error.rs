//! The crate's one error type.

use std::fmt;
use std::sync::Arc;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where. It prints with its [`Remedy`], which `{:#}` leaves out.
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
    /// The file breaks the format, or contradicts itself.
    Corrupt,
    /// The file uses something that this build cannot read.
    Unsupported,
    /// The file needs more than [`Limits`](crate::Limits) allow.
    Limit,
    /// The caller asked for something that cannot be done.
    Misuse,
    /// Keys were given, but not the one that a footer or a column needs.
    MissingKey,
    /// A key or an AAD prefix is wrong, or the file is not as its writer sealed it.
    Authentication,
}

/// An option that gets past a refusal, for a caller who accepts what it costs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// [`OpenOptions::verify_checksums`](crate::OpenOptions::verify_checksums), turned off.
    SkipChecksums,
    /// [`OpenOptions::string_as_binary`](crate::OpenOptions::string_as_binary).
    StringAsBinary,
    /// [`OpenOptions::check_row_count`](crate::OpenOptions::check_row_count), turned off.
    IgnoreRowCount,
    /// [`OpenOptions::use_page_index`](crate::OpenOptions::use_page_index), turned off.
    IgnorePageIndex,
    /// Higher [`Limits`](crate::Limits).
    RaiseLimit,
    /// A coarser `ReadOptions::int96_unit`, in `marquetry-arrow`.
    CoarserInt96Unit,
    /// `ReadOptions::use_stored_schema`, in `marquetry-arrow`, turned off.
    IgnoreArrowSchema,
    /// `OpenOptions::decryption`, under the Cargo feature `encryption`.
    GiveKeys,
    /// `Decryption::aad_prefix`.
    GiveAadPrefix,
    /// `Decryption::allow_plain_files`.
    AllowPlainFiles,
    /// `WriteOptions::allow_decryption`.
    AllowDecryption,
    /// [`OpenOptions::rebase_calendar`](crate::OpenOptions::rebase_calendar), turned off.
    KeepStoredCalendar,
    /// [`WriteOptions::remove_key_value`](crate::write::WriteOptions::remove_key_value), with the key
    /// that the error names.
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
    /// An error of the caller's own, for sources, pruners and filters.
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

    /// An error with the message of `source`, which stays reachable.
    #[cold]
    pub fn wrap(kind: ErrorKind, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut error = Self::new(kind, &source);
        error.0.source = Some(Arc::new(source));
        error
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The option that gets past it, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// Names the option that gets past it.
    #[must_use]
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// Whether an index or a filter that gave it may be done without. One that could not be read may
    /// be sound, and one that was tampered with must not go unnoticed.
    pub(crate) fn may_be_ignored(&self) -> bool {
        !matches!(self.0.kind, ErrorKind::Io | ErrorKind::Authentication)
    }

    /// The row group in which it happened.
    pub fn row_group(&self) -> Option<usize> {
        self.0.row_group
    }

    /// The path of the column in which it happened.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The ordinal of the data page in which it happened.
    pub fn page(&self) -> Option<usize> {
        self.0.page
    }

    /// The file offset of the page or structure in which it happened.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| name.to_string());
        self
    }

    /// Names the row group that it is about, unless it names one already.
    #[must_use]
    pub fn in_row_group(mut self, row_group: usize) -> Self {
        self.0.row_group.get_or_insert(row_group);
        self
    }

    /// Names the column that it is about, unless it names one already.
    #[must_use]
    pub fn in_column(mut self, path: impl fmt::Display) -> Self {
        self.0.column.get_or_insert_with(|| path.to_string());
        self
    }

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

    /// Puts `doing` and a colon before its message.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// The offset index says something that the pages contradict.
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
        // A source can only say so in this way when no buffer is to be had for a range.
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
