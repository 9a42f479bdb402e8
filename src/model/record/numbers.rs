//! Booleans, integers and floats as record fields.

use std::ops::Range;

use bytemuck::Pod;

use super::misfit::{Fit, Misfit};
use super::traits::{FromColumn, Read, Slots, ToColumn, with_nulls_of};
use crate::base::types::{Bitmap, Buffer};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

/// Builds a fixed-width column from `values`.
#[inline]
pub(super) fn fixed_column<T: Pod + Send>(
    values: impl Iterator<Item = Option<T>> + Clone,
    data_type: &DataType,
) -> Column {
    let slots = Vec::from_iter(values.clone().map(|value| value.unwrap_or_else(T::zeroed)));
    let len = slots.len();
    with_nulls_of(values, data_type, len, Data::Fixed(Buffer::from(slots).into_bytes()))
}

/// Borrows the slots of `column`, if the column's type is exactly that of `T`.
fn own_slots<T: Pod + ToColumn>(column: &Column) -> Option<&[T]> {
    (*column.data_type() == T::data_type()).then(|| column.fixed())
}

/// Returns a reader of numbers. A column of exactly `T` is read directly. Any other is converted by
/// value: `wide` widens the whole column to `i128` or `f64`, and `narrow` converts one value to `T`
/// if that is exact.
#[inline]
fn number_reader<'a, T: Pod + ToColumn, W: Copy>(
    column: &'a Column,
    wide: impl FnOnce() -> Option<Vec<Option<W>>>,
    narrow: impl Fn(W) -> Option<T> + 'a,
) -> Fit<impl Read<T>> {
    let name = std::any::type_name::<T>();
    let own = own_slots::<T>(column);
    let wide = match own {
        Some(_) => Vec::new(),
        None => wide().ok_or_else(|| Misfit::of_type(column, name))?,
    };
    Ok(
        #[inline(always)]
        move |slot: usize| match own {
            Some(own) => Ok(own[slot]),
            None => {
                wide[slot].and_then(&narrow).ok_or_else(|| Misfit::of_value(column, slot, name))
            }
        },
    )
}

/// Converts each slot to an integer, or to `None` if it has a fraction. Floats are accepted because
/// pandas stores integers with nulls as doubles. Returns `None` for a column of neither floats nor
/// integers.
fn integers(column: &Column) -> Option<Vec<Option<i128>>> {
    if column.data_type().is_float() {
        let whole = |&float: &f64| (float.fract() == 0.0).then_some(float as i128);
        return Some(column.floats().iter().map(whole).collect());
    }
    column.data_type().integer_range()?;
    Some(column.integers().iter().copied().map(Some).collect())
}

/// Converts each slot to a double, or to `None` if that would be inexact. Returns `None` for a
/// column of neither floats nor integers.
fn floats(column: &Column) -> Option<Vec<Option<f64>>> {
    if column.data_type().is_float() {
        return Some(column.floats().iter().copied().map(Some).collect());
    }
    column.data_type().integer_range()?;
    let exact = |&integer: &i128| (integer as f64 as i128 == integer).then_some(integer as f64);
    Some(column.integers().iter().map(exact).collect())
}

fn exact_float(value: f64) -> Option<f32> {
    (f64::from(value as f32) == value || value.is_nan()).then_some(value as f32)
}

macro_rules! numbers {
    ($($number:ty: $data_type:ident, $wide:expr, $narrow:expr $(, { $($to:item)* }, { $($from:item)* })?;)*) => {$(
        impl ToColumn for $number {
            fn data_type() -> DataType {
                DataType::$data_type
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
                Ok(fixed_column(values.map(|value| value.copied()), data_type))
            }

            $($($to)*)?
        }

        impl FromColumn for $number {
            #[inline]
            fn reader(column: &Column) -> Fit<impl Read<Self>> {
                number_reader(column, || $wide(column), $narrow)
            }

            #[inline]
            fn copier(column: &Column) -> Option<impl Fn(Range<usize>) -> Vec<Self>> {
                let slots = own_slots::<Self>(column).filter(|_| column.validity().is_none())?;
                Some(move |range| Vec::from(&slots[range]))
            }

            $($($from)*)?
        }
    )*};
}

fn exact_integer<T: TryFrom<i128>>(value: i128) -> Option<T> {
    value.try_into().ok()
}

numbers! {
    i8: Int8, integers, exact_integer;
    i16: Int16, integers, exact_integer;
    i32: Int32, integers, exact_integer;
    i64: Int64, integers, exact_integer;
    u8: UInt8, integers, exact_integer, {
        #[inline]
        fn as_bytes(values: &[Self]) -> Option<&[u8]> {
            Some(values)
        }
    }, {
        #[inline]
        fn from_bytes(bytes: &[u8]) -> Option<Vec<Self>> {
            Some(bytes.to_vec())
        }
    };
    u16: UInt16, integers, exact_integer;
    u32: UInt32, integers, exact_integer;
    u64: UInt64, integers, exact_integer;
    f32: Float32, floats, exact_float;
    f64: Float64, floats, Some;
}

impl ToColumn for usize {
    fn data_type() -> DataType {
        DataType::UInt64
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        Ok(fixed_column(values.map(|value| value.map(|&value| value as u64)), data_type))
    }
}

impl FromColumn for usize {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let read = u64::reader(column)?;
        Ok(move |slot| read(slot)?.try_into().map_err(|_| Misfit::of_value(column, slot, "usize")))
    }
}

/// The widest integer that other readers know is a decimal of 38 digits.
impl ToColumn for i128 {
    fn data_type() -> DataType {
        DataType::Decimal { precision: 38, scale: 0 }
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        for (slot, value) in values.clone().enumerate() {
            if let Some(value) = value.filter(|value| value.unsigned_abs() >= 10u128.pow(38)) {
                return Err(Misfit::unstorable(value, slot, data_type));
            }
        }
        Ok(fixed_column(values.map(|value| value.copied()), data_type))
    }
}

impl FromColumn for i128 {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let wide = || match column.data_type() {
            DataType::Decimal { precision: ..=38, scale: 0 } => {
                Some(column.integers().iter().copied().map(Some).collect())
            }
            _ => integers(column),
        };
        // A float beyond this type's range has saturated.
        number_reader(column, wide, |value| {
            (value != Self::MAX && value != Self::MIN).then_some(value)
        })
    }
}

impl ToColumn for bool {
    fn data_type() -> DataType {
        DataType::Boolean
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        let bits = Bitmap::from_iter(values.clone().map(|value| value == Some(&true)));
        Ok(with_nulls_of(values, data_type, bits.len(), Data::Boolean(bits)))
    }
}

impl FromColumn for bool {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let Data::Boolean(bits) = column.data() else {
            return Err(Misfit::of_type(column, "bool"));
        };
        Ok(move |slot| Ok(bits.get(slot)))
    }
}
