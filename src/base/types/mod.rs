//! Parquet's physical types, and the containers that hold decoded values.
//!
//! | Type | Holds |
//! |---|---|
//! | [`Buffer`] | Fixed-width values |
//! | [`Bitmap`] | Booleans, validity and row masks |
//! | [`Views`] | Byte strings, as [`View`]s that can point straight into a page |
//! | [`F16`], [`I256`], [`Int96`], [`Interval`] | Single values for which Rust has no type |
//!
//! The containers use Arrow's memory layout. The buffers that decoders fill are recycled through
//! the [`BufferPool`].

// A decoder fills a `BufferMut`, and freezes it into a `Buffer` without copying. When the last
// clone is dropped, the memory goes back to the pool:
//
// system --> Memory --> Block --> BufferMut --> Buffer
//                         ^                       |
//                         +----- BufferPool <-----+

mod bitmap;
mod buffer;
mod memory;
mod numbers;
mod pool;
mod view;

pub use bitmap::Bitmap;
pub use buffer::Buffer;
pub(crate) use buffer::{BufferMut, try_zeros};
pub use bytes::Bytes;
pub use numbers::{F16, I256, Int96, Interval};
pub use pool::BufferPool;
pub(crate) use view::ViewsBuilder;
pub use view::{View, Views};

use std::fmt;

/// How a leaf's values are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PhysicalType {
    /// One bit.
    Boolean,
    /// A 32-bit integer.
    Int32,
    /// A 64-bit integer.
    Int64,
    /// A legacy timestamp of twelve bytes.
    Int96,
    /// A 32-bit float.
    Float,
    /// A 64-bit float.
    Double,
    /// A byte string of any length.
    ByteArray,
    /// A byte string of the given length.
    FixedLenByteArray(usize),
    /// A type from a later version of the format. The file opens, but reading this column fails.
    Unknown(i32),
}

impl PhysicalType {
    /// Returns the size of one value in bytes, or `None` for booleans, byte arrays and unknown
    /// types.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Int32 | Self::Float => Some(4),
            Self::Int64 | Self::Double => Some(8),
            Self::Int96 => Some(12),
            Self::FixedLenByteArray(width) => Some(width),
            Self::Boolean | Self::ByteArray | Self::Unknown(_) => None,
        }
    }
}

impl fmt::Display for PhysicalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::Int32 => f.write_str("int32"),
            Self::Int64 => f.write_str("int64"),
            Self::Int96 => f.write_str("int96"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::ByteArray => f.write_str("binary"),
            Self::FixedLenByteArray(width) => write!(f, "fixed_len_byte_array({width})"),
            Self::Unknown(id) => write!(f, "unknown({id})"),
        }
    }
}
