//! Thrift's errors as the library's.

use crate::base::error::{Error, ErrorKind, Result};

impl Error {
    /// A Thrift structure called `what`, which starts at `offset`, could not be read.
    pub(crate) fn thrift(what: &str, offset: u64, error: marquetry_format::Error) -> Self {
        let offset = offset.saturating_add(error.offset() as u64);
        Self::wrap(ErrorKind::Corrupt, error).context(format_args!("corrupt {what}")).at(offset)
    }
}

/// Appends a Thrift structure.
pub(crate) fn write_thrift(value: &impl marquetry_format::Wire, out: &mut Vec<u8>) -> Result<()> {
    // It is written a byte at a time, which would grow an empty vector over and over.
    out.reserve(256);
    marquetry_format::encode(value, out).map_err(|error| Error::wrap(ErrorKind::Limit, error))
}
