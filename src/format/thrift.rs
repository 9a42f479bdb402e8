//! Thrift's errors as the library's.

use marquetry_format::{FileMetaData, ListLimits, Span};

use crate::base::error::{Error, ErrorKind, Remedy, Result};
use crate::base::limits::Limits;

impl Error {
    /// A Thrift structure called `what`, which starts at `offset`, could not be read.
    pub(crate) fn thrift(what: &str, offset: u64, error: marquetry_format::Error) -> Self {
        let offset = offset.saturating_add(error.offset() as u64);
        Self::wrap(ErrorKind::Corrupt, error).context(format_args!("corrupt {what}")).at(offset)
    }
}

/// Parses a footer that was stored at `offset`. No list is read before it is checked against `limits`.
pub(crate) fn read_footer_thrift(
    bytes: &[u8],
    offset: u64,
    limits: Limits,
) -> Result<FileMetaData<Span>> {
    let lists = ListLimits {
        spare_bytes: limits.footer_bytes.most / 16,
        schema_elements: limits.schema_width.most,
    };
    let error = match marquetry_format::decode_within(bytes, lists) {
        Ok((footer, _)) => return Ok(footer),
        Err(error) => error,
    };
    limits.schema_width.check(error.long_schema().unwrap_or(0))?;
    if error.is_long_list() {
        let refusal = error!(Limit, "the footer exceeds the footer_bytes limit: {error}");
        return Err(refusal.with_remedy(Remedy::RaiseLimit));
    }
    Err(Error::thrift("footer", offset, error))
}

/// Appends a Thrift structure.
pub(crate) fn write_thrift(value: &impl marquetry_format::Wire, out: &mut Vec<u8>) -> Result<()> {
    // It writes a byte at a time, and would grow an empty vector over and over.
    out.reserve(256);
    marquetry_format::encode(value, out).map_err(|error| Error::wrap(ErrorKind::Limit, error))
}
