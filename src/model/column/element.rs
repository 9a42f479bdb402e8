//! The Rust types that a column's values can be read as and built from.

use super::{Column, Data};
use crate::base::error::Result;
use crate::base::types::{Buffer, F16, I256, Interval, Views};
use crate::model::schema::DataType;

/// A type that [`Column::iter`] yields and [`Column::from_options`] takes: a [`Native`] type,
/// `bool`, `&str` or `&[u8]`.
pub trait Element<'a>: sealed::Element<'a> {}
impl<'a, T: sealed::Element<'a>> Element<'a> for T {}

/// A type whose values a column holds as a plain slice. The documentation of [`DataType`] gives the
/// Rust type for each data type.
pub trait Native: for<'a> Element<'a> + bytemuck::Pod + Send {}

pub(super) mod sealed {
    use super::{Column, Data, DataType, Result};

    pub trait Element<'a>: Sized + Default {
        /// The type of a column that is built from these values.
        const USUAL_TYPE: DataType;
        /// Returns `true` if a column of `data_type` can be read as this type.
        fn holds(data_type: &DataType) -> bool;
        fn read(column: &'a Column, index: usize) -> Self;
        fn collect(values: Vec<Self>) -> Result<Data>;
    }
}

macro_rules! natives {
    ($($native:ty: $holds:pat => $usual:expr;)*) => {$(
        impl Native for $native {}

        impl sealed::Element<'_> for $native {
            const USUAL_TYPE: DataType = { use DataType::*; $usual };

            fn holds(data_type: &DataType) -> bool {
                use DataType::*;
                matches!(data_type, $holds) && data_type.width() == Some(size_of::<Self>())
            }

            #[inline]
            fn read(column: &Column, index: usize) -> Self {
                column.fixed()[index]
            }

            fn collect(values: Vec<Self>) -> Result<Data> {
                Ok(Data::Fixed(Buffer::from(values).into_bytes()))
            }
        }
    )*};
}

natives! {
    i8: Int8 => Int8;
    i16: Int16 => Int16;
    i32: Int32 | Date | Time { .. } => Int32;
    i64: Int64 | Time { .. } | Timestamp { .. } => Int64;
    i128: Decimal { .. } | Int96 | WideTimestamp { .. } => Decimal { precision: 38, scale: 0 };
    I256: Decimal { .. } => Decimal { precision: 76, scale: 0 };
    u8: UInt8 => UInt8;
    u16: UInt16 => UInt16;
    u32: UInt32 => UInt32;
    u64: UInt64 => UInt64;
    F16: Float16 => Float16;
    f32: Float32 => Float32;
    f64: Float64 => Float64;
    Interval: Interval => Interval;
    [u8; 16]: Uuid | FixedBinary(_) => Uuid;
}

impl sealed::Element<'_> for bool {
    const USUAL_TYPE: DataType = DataType::Boolean;

    fn holds(data_type: &DataType) -> bool {
        *data_type == DataType::Boolean
    }

    fn read(column: &Column, index: usize) -> Self {
        column.bytes_at(index) == [1]
    }

    fn collect(values: Vec<Self>) -> Result<Data> {
        Ok(Data::Boolean(values.into_iter().collect()))
    }
}

impl<'a> sealed::Element<'a> for &'a str {
    const USUAL_TYPE: DataType = DataType::String;

    fn holds(data_type: &DataType) -> bool {
        *data_type == DataType::String
    }

    #[inline]
    fn read(column: &'a Column, index: usize) -> Self {
        // The bytes are known to be UTF-8, but safe Rust cannot make a `str` without checking.
        simdutf8::basic::from_utf8(column.bytes_at(index)).unwrap_or_default()
    }

    fn collect(values: Vec<Self>) -> Result<Data> {
        Views::copy_of(values).map(Data::Views)
    }
}

impl<'a> sealed::Element<'a> for &'a [u8] {
    const USUAL_TYPE: DataType = DataType::Binary;

    fn holds(data_type: &DataType) -> bool {
        data_type.is_variable() || matches!(data_type, DataType::FixedBinary(_) | DataType::Uuid)
    }

    #[inline]
    fn read(column: &'a Column, index: usize) -> Self {
        column.bytes_at(index)
    }

    fn collect(values: Vec<Self>) -> Result<Data> {
        Views::copy_of(values).map(Data::Views)
    }
}
