//! Physical types, the Rust types that hold values, and the memory that they live in.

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
    /// Any number of bytes.
    ByteArray,
    /// This many bytes.
    FixedLenByteArray(usize),
    /// A type from a later version of the format. Only reading its column fails.
    Unknown(i32),
}

impl PhysicalType {
    /// The bytes in one value, if that is a fixed number.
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
