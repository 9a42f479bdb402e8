//! Strings, bytes and UUIDs as record fields.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::misfit::{Fit, Misfit};
use super::traits::{FromColumn, Read, Slots, ToColumn, with_nulls_of};
use crate::base::error::ErrorKind;
use crate::base::types::{Buffer, BufferMut, Bytes};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

/// Builds the offsets of strings or lists with these `lengths`.
#[inline]
pub(super) fn offsets_of(lengths: impl Iterator<Item = usize>) -> Fit<Buffer<i32>> {
    let mut offsets = Vec::with_capacity(lengths.size_hint().0 + 1);
    let mut end = 0;
    offsets.push(0);
    offsets.extend(lengths.map(|len| {
        end += len;
        end as i32
    }));
    if end > i32::MAX as usize {
        return Err(Misfit::new(ErrorKind::Limit, "it is too large for 32-bit offsets"));
    }
    Ok(offsets.into())
}

/// Builds a string or binary column. For a string column, `values` must be UTF-8.
#[inline]
pub(super) fn bytes_column<'a>(values: impl Slots<'a, [u8]>, data_type: &DataType) -> Fit<Column> {
    let offsets = offsets_of(values.clone().map(|value| value.map_or(0, <[u8]>::len)))?;
    let len = offsets.len() - 1;
    let mut bytes = BufferMut::with_len(offsets[len] as usize);
    let mut rest = &mut bytes[..];
    values.clone().flatten().for_each(|value| {
        let (slot, after) = std::mem::take(&mut rest).split_at_mut(value.len());
        slot.copy_from_slice(value);
        rest = after;
    });
    let data = Data::Offsets { offsets, bytes: bytes.into_bytes() };
    Ok(with_nulls_of(values, data_type, len, data))
}

/// Returns `true` if the column can be read as raw bytes: binary, strings or UUIDs.
pub(super) fn holds_bytes(column: &Column) -> bool {
    use DataType::*;
    matches!(column.data_type(), Binary | FixedBinary(_) | String | Uuid)
}

/// Returns all of a column's strings as one `str`, and a function from a slot to its range in that
/// `str`.
#[inline]
fn text_of<'a>(
    column: &'a Column,
    wanted: &str,
) -> Fit<(&'a str, impl Fn(usize) -> Range<usize> + use<'a>)> {
    let (Data::Offsets { offsets, bytes }, DataType::String) = (column.data(), column.data_type())
    else {
        return Err(Misfit::of_type(column, wanted));
    };
    let offsets = &offsets[..];
    let start = offsets[0] as usize;
    // The bytes are known to be UTF-8, but safe Rust cannot make a `str` without checking. One
    // check of the whole buffer is far faster than one for each string.
    let text = simdutf8::basic::from_utf8(&bytes[start..offsets[column.len()] as usize]);
    let text = text.map_err(|_| Misfit::of_type(column, wanted))?;
    Ok((text, move |slot: usize| {
        offsets[slot] as usize - start..offsets[slot + 1] as usize - start
    }))
}

/// Returns a function from a slot to its string. `wanted` names the field's type in the error for a
/// column that does not hold strings.
#[inline]
pub fn text_reader<'a>(
    column: &'a Column,
    wanted: &str,
) -> Fit<impl Fn(usize) -> &'a str + use<'a>> {
    let (text, range_of) = text_of(column, wanted)?;
    Ok(move |slot| &text[range_of(slot)])
}

/// Copies `text[range]`. For a short string, copies 16 bytes and truncates, since a fixed-size copy
/// needs no call to `memcpy`. Allocators hand out no smaller block anyway.
#[inline(always)]
fn copy_of(text: &str, range: Range<usize>) -> String {
    const SHORT: usize = 16;
    match text.get(range.start..range.start + SHORT) {
        Some(padded) if (1..=SHORT).contains(&range.len()) => {
            let mut copy = String::from(padded);
            copy.truncate(range.len());
            copy
        }
        _ => String::from(&text[range]),
    }
}

/// Copies `text[range]` exactly, for types such as `Box<str>` that would need a second copy to shed
/// spare capacity.
#[inline(always)]
fn exact_copy_of<T: for<'a> From<&'a str>>(text: &str, range: Range<usize>) -> T {
    T::from(&text[range])
}

impl ToColumn for str {
    fn data_type() -> DataType {
        DataType::String
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, _: &DataType) -> Fit<Column> {
        bytes_column(values.map(|value| value.map(str::as_bytes)), &DataType::String)
    }
}

macro_rules! strings {
    ($($string:ty: $copy:expr;)*) => {$(
        impl ToColumn for $string {
            fn data_type() -> DataType {
                DataType::String
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
            where
                Self: 'a,
            {
                str::to_column(values.map(|value| value.map(|text| &**text)), data_type)
            }
        }

        impl FromColumn for $string {
            #[inline]
            fn reader(column: &Column) -> Fit<impl Read<Self>> {
                let (text, range_of) = text_of(column, "text")?;
                Ok(#[inline(always)] move |slot| Ok($copy(text, range_of(slot))))
            }
        }
    )*};
}

strings! {
    String: copy_of;
    Cow<'_, str>: |text, range| Cow::Owned(copy_of(text, range));
    Box<str>: exact_copy_of;
    Arc<str>: exact_copy_of;
}

impl ToColumn for Bytes {
    fn data_type() -> DataType {
        DataType::Binary
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, _: &DataType) -> Fit<Column> {
        bytes_column(values.map(|value| value.map(|bytes| &**bytes)), &DataType::Binary)
    }
}

impl FromColumn for Bytes {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        if !holds_bytes(column) {
            return Err(Misfit::of_type(column, "bytes"));
        }
        // A copy, since a slice would keep the whole batch alive.
        Ok(move |slot| Ok(Bytes::copy_from_slice(column.bytes_at(slot))))
    }
}

#[cfg(feature = "uuid")]
impl ToColumn for uuid::Uuid {
    fn data_type() -> DataType {
        DataType::Uuid
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        let slots = values.map(|value| value.map(|id| id.into_bytes()));
        Ok(super::numbers::fixed_column(slots, data_type))
    }
}

#[cfg(feature = "uuid")]
impl FromColumn for uuid::Uuid {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        // Polars has no UUID type, and writes UUIDs as variable-length binary.
        if !matches!(
            column.data_type(),
            DataType::Uuid | DataType::FixedBinary(16) | DataType::Binary
        ) {
            return Err(Misfit::of_type(column, "Uuid"));
        }
        Ok(move |slot| {
            Self::from_slice(column.bytes_at(slot))
                .map_err(|_| Misfit::of_value(column, slot, "Uuid"))
        })
    }
}
