use std::fmt;

/// Why a structure could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<(Fault, usize)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Truncated,
    Missing(&'static str),
    Invalid(&'static str),
    /// A list of this many items exceeds the caller's limits.
    LongList(usize),
    LongSchema(usize),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(fault: Fault, offset: usize) -> Self {
        Self(Box::new((fault, offset)))
    }

    /// Whether the input ended early, so that more bytes could complete it.
    pub fn is_truncated(&self) -> bool {
        self.0.0 == Fault::Truncated
    }

    /// Whether a list would take more memory than [`ListLimits`](crate::ListLimits) allow.
    pub fn is_long_list(&self) -> bool {
        matches!(self.0.0, Fault::LongList(_))
    }

    /// The schema's count of elements, if that exceeds [`ListLimits`](crate::ListLimits).
    pub fn long_schema(&self) -> Option<usize> {
        if let Fault::LongSchema(len) = self.0.0 { Some(len) } else { None }
    }

    /// How far into the input the fault lies.
    pub fn offset(&self) -> usize {
        self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.0 {
            Fault::Truncated => f.write_str("the Thrift data ends early"),
            Fault::Missing(field) => write!(f, "the required field {field} is missing"),
            Fault::Invalid(what) => f.write_str(what),
            Fault::LongList(len) => {
                write!(f, "a list of {len} items would take far more memory than its bytes")
            }
            Fault::LongSchema(len) => write!(f, "the schema has {len} elements"),
        }
    }
}

impl std::error::Error for Error {}
