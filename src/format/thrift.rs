//! Reads and writes Thrift structures, and converts Thrift errors to the library's [`Error`].

use marquetry_format::{FileMetaData, ListLimits, Span};

use crate::base::error::{Error, ErrorKind, Remedy, Result};
use crate::base::limits::Limits;

impl Error {
    /// Builds the `Corrupt` error for a Thrift structure that could not be parsed. `what` names the
    /// structure, and `offset` is the structure's position in the file.
    pub(crate) fn thrift(what: &str, offset: u64, error: marquetry_format::Error) -> Self {
        let offset = offset.saturating_add(error.offset() as u64);
        Self::wrap(ErrorKind::Corrupt, error).context(format_args!("corrupt {what}")).at(offset)
    }
}

/// Parses a footer that was stored at `offset`. Each list's claimed length is checked against
/// `limits` before the list is read.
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

/// Appends a serialized Thrift structure to `out`.
pub(crate) fn write_thrift(value: &impl marquetry_format::Wire, out: &mut Vec<u8>) -> Result<()> {
    // The encoder writes a byte at a time, and would reallocate an empty vector many times.
    out.reserve(256);
    marquetry_format::encode(value, out).map_err(|error| Error::wrap(ErrorKind::Limit, error))
}
