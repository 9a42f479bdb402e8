//! Encoders and decoders for Parquet's encodings, with one module for each encoding.
//!
//! A decoder owns its input, and reads any number of values at a time. All decoders but the one for
//! [`bit_packed`] can also skip values. An encoder appends to a `Vec<u8>`. Signed integers and
//! floats are passed as their bit patterns, except that [`alp`] takes floats.

// These modules know nothing of page headers, nulls or schemas: `cpu::deserialize` and
// `cpu::serialize` add those. The SIMD loops are in `base::kernel`, and `dispatch!` picks the
// instruction set at run time.
pub mod alp;
pub mod bit_packed;
pub mod byte_stream_split;
pub mod delta_binary_packed;
pub mod delta_byte_array;
pub mod delta_length_byte_array;
pub mod hybrid_rle;
pub mod plain;
mod varint;

use std::fmt;

use crate::base::types::PhysicalType;

/// An unsigned integer that decoders produce: `u8`, `u32` or `u64`.
pub trait Unsigned: crate::base::kernel::Lane {}
impl Unsigned for u8 {}
impl Unsigned for u32 {}
impl Unsigned for u64 {}

/// Returns how many leading values fit in `room` bytes, if each value takes its length plus `slot`
/// bytes of overhead.
pub(crate) fn count_fitting(
    lengths: impl Iterator<Item = usize>,
    slot: usize,
    room: usize,
) -> usize {
    let mut total = 0;
    let fitting = lengths.take_while(|len| {
        total += slot + len;
        total <= room
    });
    fitting.count()
}

/// The encoding of a page's values or levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Encoding {
    /// Values back to back.
    Plain,
    /// The deprecated name for the encoding of dictionary pages and dictionary indices.
    PlainDictionary,
    /// The RLE/bit-packing hybrid, for levels and booleans.
    Rle,
    /// The deprecated bit-packed encoding of levels.
    BitPacked,
    /// Bit-packed differences between consecutive integers.
    DeltaBinaryPacked,
    /// All lengths, then all bytes.
    DeltaLengthByteArray,
    /// Shared prefixes, then suffixes.
    DeltaByteArray,
    /// Indices (keys) into the chunk's dictionary, in the RLE/bit-packing hybrid.
    RleDictionary,
    /// One stream for each byte of a value.
    ByteStreamSplit,
    /// Floats as scaled integers.
    Alp,
    /// An encoding from a later version of the format.
    Unknown(i32),
}

/// Each known encoding, with its Thrift id and its name in the specification.
const KNOWN: [(Encoding, i32, &str); 10] = [
    (Encoding::Plain, 0, "PLAIN"),
    (Encoding::PlainDictionary, 2, "PLAIN_DICTIONARY"),
    (Encoding::Rle, 3, "RLE"),
    (Encoding::BitPacked, 4, "BIT_PACKED"),
    (Encoding::DeltaBinaryPacked, 5, "DELTA_BINARY_PACKED"),
    (Encoding::DeltaLengthByteArray, 6, "DELTA_LENGTH_BYTE_ARRAY"),
    (Encoding::DeltaByteArray, 7, "DELTA_BYTE_ARRAY"),
    (Encoding::RleDictionary, 8, "RLE_DICTIONARY"),
    (Encoding::ByteStreamSplit, 9, "BYTE_STREAM_SPLIT"),
    (Encoding::Alp, 10, "ALP"),
];

impl Encoding {
    /// Returns `true` if a data page in this encoding holds dictionary indices.
    pub fn is_dictionary(self) -> bool {
        matches!(self, Self::PlainDictionary | Self::RleDictionary)
    }

    /// Returns `true` if a writer can be told to use this encoding for the physical type `storage`.
    pub(crate) fn can_write(self, storage: PhysicalType) -> bool {
        use PhysicalType::*;
        match self {
            Self::Plain => !matches!(storage, Unknown(_)),
            Self::Rle => storage == Boolean,
            Self::DeltaBinaryPacked => matches!(storage, Int32 | Int64),
            Self::DeltaLengthByteArray => storage == ByteArray,
            Self::DeltaByteArray => matches!(storage, ByteArray | FixedLenByteArray(_)),
            Self::ByteStreamSplit => {
                matches!(storage, Int32 | Int64 | Float | Double | FixedLenByteArray(_))
            }
            Self::Alp => matches!(storage, Float | Double),
            _ => false,
        }
    }

    /// Returns `true` if a writer can be told to use this encoding for at least one physical type.
    pub(crate) fn suits_some_type(self) -> bool {
        !self.is_dictionary() && !matches!(self, Self::BitPacked | Self::Unknown(_))
    }

    pub(crate) fn from_thrift(stored: marquetry_format::Encoding) -> Self {
        KNOWN
            .iter()
            .find(|entry| entry.1 == stored.0)
            .map_or(Self::Unknown(stored.0), |entry| entry.0)
    }

    pub(crate) fn to_thrift(self) -> marquetry_format::Encoding {
        marquetry_format::Encoding(match self {
            Self::Unknown(id) => id,
            _ => KNOWN.iter().find(|entry| entry.0 == self).map_or(0, |entry| entry.1),
        })
    }
}

/// Prints the encoding's name in the specification, such as `RLE_DICTIONARY`.
impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KNOWN.iter().find(|entry| entry.0 == *self) {
            Some(entry) => f.pad(entry.2),
            None => write!(f, "encoding {}", self.to_thrift().0),
        }
    }
}

/// Returns the number of bits needed to hold every number up to `max`.
pub const fn bit_width(max: u64) -> usize {
    (u64::BITS - max.leading_zeros()) as usize
}

/// Appends `values` at `width` bits each, low bits first, in exactly `size` zero-padded bytes.
#[inline(always)]
fn append_packed<T: Unsigned>(
    k: impl crate::base::kernel::Kernels,
    values: &[T],
    width: usize,
    size: usize,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    // The kernel stores whole words, so it needs some slack past the end.
    out.resize(start + size + 16, 0);
    k.pack(values, width, &mut out[start..]);
    out.truncate(start + size);
}

#[cfg(test)]
mod tests;

/// Fills the first `count` slots of `out` with `value`. If `out` has room, the count is rounded up
/// to a multiple of 32, which saves a loop for the tail.
#[inline(always)]
fn fill_padded<T: Copy>(value: T, count: usize, out: &mut [T]) {
    match out.get_mut(..count.next_multiple_of(32)) {
        Some(padded) => padded.as_chunks_mut().0.iter_mut().for_each(|block| *block = [value; 32]),
        None => out[..count].fill(value),
    }
}
