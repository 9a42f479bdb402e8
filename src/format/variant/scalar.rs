//! Encodes a scalar: a Variant value that is neither an object nor an array.

use super::bytes::{kind, push_number, width_for};
use super::value::{Content, decimal, id};
use crate::base::error::Result;
use crate::model::schema::TimeUnit;

/// A short string stores its length in the upper six bits of its first byte.
const LONGEST_SHORT_STRING: usize = 63;

/// Appends the encoding of `content` to `out`. Appends nothing on an error.
pub(super) fn write_scalar(content: Content<'_>, out: &mut Vec<u8>) -> Result<()> {
    let mut primitive = |id: u8, bytes: &[u8]| {
        out.push(id << 2 | kind::PRIMITIVE);
        out.extend_from_slice(bytes);
    };
    match content {
        Content::Null => primitive(id::NULL, &[]),
        Content::Boolean(value) => primitive(if value { id::TRUE } else { id::FALSE }, &[]),
        Content::Int8(value) => primitive(id::INT8, &value.to_le_bytes()),
        Content::Int16(value) => primitive(id::INT16, &value.to_le_bytes()),
        Content::Int32(value) => primitive(id::INT32, &value.to_le_bytes()),
        Content::Int64(value) => primitive(id::INT64, &value.to_le_bytes()),
        Content::Float32(value) => primitive(id::FLOAT, &value.to_le_bytes()),
        Content::Float64(value) => primitive(id::DOUBLE, &value.to_le_bytes()),
        Content::Date(days) => primitive(id::DATE, &days.to_le_bytes()),
        Content::Time(micros) => primitive(id::TIME, &micros.to_le_bytes()),
        Content::Uuid(bytes) => primitive(id::UUID, &bytes),
        Content::Timestamp { steps, unit, utc } => {
            let id = match (unit, utc) {
                (TimeUnit::Micros, true) => id::UTC_MICROS,
                (TimeUnit::Micros, false) => id::LOCAL_MICROS,
                (TimeUnit::Nanos, true) => id::UTC_NANOS,
                (TimeUnit::Nanos, false) => id::LOCAL_NANOS,
                _ => bail!(Misuse, "a Variant's timestamps count microseconds or nanoseconds"),
            };
            primitive(id, &steps.to_le_bytes());
        }
        Content::Decimal { unscaled, scale } => {
            let is_possible = decimal(scale, unscaled).is_ok();
            ensure!(is_possible, Misuse, "a Variant's decimals have at most 38 digits");
            let digits = unscaled.unsigned_abs().max(1).ilog10() + 1;
            let (id, width) = match digits.max(scale.into()) {
                ..=9 => (id::DECIMAL4, 4),
                10..=18 => (id::DECIMAL8, 8),
                _ => (id::DECIMAL16, 16),
            };
            primitive(id, &[scale]);
            out.extend_from_slice(&unscaled.to_le_bytes()[..width]);
        }
        Content::String(text) if text.len() <= LONGEST_SHORT_STRING => {
            out.push((text.len() as u8) << 2 | kind::SHORT_STRING);
            out.extend_from_slice(text.as_bytes());
        }
        Content::String(text) => write_sized(id::STRING, text.as_bytes(), out)?,
        Content::Binary(bytes) => write_sized(id::BINARY, bytes, out)?,
        Content::Object(_) | Content::Array(_) => bail!(Misuse, "it is not a scalar"),
    }
    Ok(())
}

/// Appends a primitive whose bytes are preceded by a four-byte length.
fn write_sized(id: u8, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    width_for(bytes.len())?;
    out.push(id << 2 | kind::PRIMITIVE);
    push_number(bytes.len(), 4, out);
    out.extend_from_slice(bytes);
    Ok(())
}
