//! The runs that a [`ColumnDecoder`](super::ColumnDecoder) yields, and their physical types.

use std::borrow::Borrow;
use std::fmt::Debug;

use crate::base::types::{Bitmap, Buffer, Bytes, Int96, PhysicalType, View, Views};
use crate::model::column::{Column, Data};

/// Consecutive rows of a column, in the form that is cheapest to use. No variants will be added, so
/// a caller can match exhaustively.
///
/// In `Values` and `Keys`, `values` and `keys` hold only the non-null entries. `validity` has a bit
/// for every entry, or is `None` if there are no nulls. The levels are empty if they would add
/// nothing to `validity`: outside lists, when the maximum definition level is at most 1. A run
/// always ends at a row boundary.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are explained together above")]
pub enum Run<'a, T: Physical + ?Sized> {
    /// One value, repeated `len` times. Never used inside lists.
    Repeat { value: T::Value<'a>, len: usize },
    /// Individual values.
    #[non_exhaustive]
    Values {
        values: &'a T::Values,
        validity: Option<&'a Bitmap>,
        definition_levels: &'a [u8],
        repetition_levels: &'a [u8],
    },
    /// Indices into the chunk's dictionary. Every index is in range.
    #[non_exhaustive]
    Keys {
        keys: &'a [u32],
        dictionary: &'a T::Values,
        validity: Option<&'a Bitmap>,
        definition_levels: &'a [u8],
        repetition_levels: &'a [u8],
    },
    /// This many nulls. Used only outside lists, and only if the maximum definition level is 1.
    Nulls(usize),
}

/// The Rust type for a Parquet physical type: `bool`, `i32`, `i64`, [`Int96`], `f32`, `f64`, or
/// `[u8]` for byte arrays of variable or fixed length.
pub trait Physical: sealed::Sealed + Debug + 'static {
    /// One value: the type itself, or `&[u8]`.
    type Value<'a>: Copy + Debug;
    /// Many values: a slice, or [`Views`].
    type Values: ?Sized + Debug;
    /// One value that outlives its run: the type itself, or [`Bytes`].
    type Owned: Clone + Debug;

    #[doc(hidden)]
    type Storage: Borrow<Self::Values> + Debug + Send;
    #[doc(hidden)]
    fn holds(physical_type: PhysicalType) -> bool;
    #[doc(hidden)]
    fn store(column: &Column) -> Self::Storage;
    #[doc(hidden)]
    fn value(values: &Self::Values, index: usize) -> Self::Value<'_>;
    #[doc(hidden)]
    fn owned(values: &Self::Values, index: usize) -> Self::Owned;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! physical {
    ($($type:ty: $variant:ident, $storage:ty, $store:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Physical for $type {
            type Value<'a> = Self;
            type Values = [Self];
            type Owned = Self;
            type Storage = $storage;

            fn holds(physical_type: PhysicalType) -> bool {
                physical_type == PhysicalType::$variant
            }

            fn store(column: &Column) -> $storage {
                $store(column)
            }

            #[inline]
            fn value(values: &[Self], index: usize) -> Self {
                values[index]
            }

            #[inline]
            fn owned(values: &[Self], index: usize) -> Self {
                values[index]
            }
        }
    )*};
}

physical! {
    bool: Boolean, Vec<bool>, booleans;
    i32: Int32, Buffer<i32>, numbers;
    i64: Int64, Buffer<i64>, numbers;
    Int96: Int96, Buffer<Int96>, numbers;
    f32: Float, Buffer<f32>, numbers;
    f64: Double, Buffer<f64>, numbers;
}

fn booleans(column: &Column) -> Vec<bool> {
    if let Data::Boolean(bits) = column.data() { bits.iter().collect() } else { Vec::new() }
}

fn numbers<T: bytemuck::Pod>(column: &Column) -> Buffer<T> {
    if let Data::Fixed(bytes) = column.data() {
        Buffer::from_bytes(bytes.clone())
    } else {
        Buffer::default()
    }
}

impl sealed::Sealed for [u8] {}

impl Physical for [u8] {
    type Value<'a> = &'a [u8];
    type Values = Views;
    type Owned = Bytes;
    type Storage = Views;

    fn holds(physical_type: PhysicalType) -> bool {
        matches!(physical_type, PhysicalType::ByteArray | PhysicalType::FixedLenByteArray(_))
    }

    fn store(column: &Column) -> Views {
        if let Data::Views(strings) = column.data() { strings.clone() } else { Views::default() }
    }

    #[inline]
    fn value(values: &Views, index: usize) -> &[u8] {
        &values[index]
    }

    fn owned(values: &Views, index: usize) -> Bytes {
        let view = values.views[index];
        let owner = if view.len() <= View::INLINE {
            values.views.bytes()
        } else {
            &values.buffers[view.buffer()]
        };
        owner.slice_ref(&values[index])
    }
}
