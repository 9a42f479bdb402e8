use std::fmt;

/// Why a structure could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<(Fault, usize)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Truncated,
    Missing(&'static str),
    Invalid(&'static str),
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
        }
    }
}

impl std::error::Error for Error {}
