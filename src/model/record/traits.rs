//! The traits for the types that a record's fields can have.
//!
//! Writing fills one leaf's column at a time, by iterating over the rows. Reading builds a closure
//! for each field, once per batch. All type checks happen then, so the closure needs only a slot's
//! index.
//!
//! Both inline into the struct's own loop, so no value goes through `dyn`. The closures are
//! `#[inline(always)]`, because a real call would return each string through memory.

use super::misfit::{Fit, Misfit};
use crate::base::error::ErrorKind;
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field};

/// An iterator with one value for each slot of a column. Yields `None` where the value or one of
/// its parents is null.
pub trait Slots<'a, T: ?Sized + 'a>: Iterator<Item = Option<&'a T>> + Clone {}

impl<'a, T: ?Sized + 'a, I: Iterator<Item = Option<&'a T>> + Clone> Slots<'a, T> for I {}

/// A closure that reads the value in a slot, given the slot's index.
pub trait Read<T>: Fn(usize) -> Fit<T> {}

impl<T, F: Fn(usize) -> Fit<T>> Read<T> for F {}

/// The properties of a field's type that the derive checks at compile time.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    /// `true` only for an `Option`.
    pub is_nullable: bool,
    /// `false` for nested `Option`s, a map with optional keys, or an array of length zero.
    pub is_storable: bool,
    /// Whether the type contains times or timestamps.
    pub has_unit: bool,
    /// Whether the type contains decimals.
    pub has_scale: bool,
    /// The most list items, map keys and map values that the type has outside structs.
    pub elements: usize,
}

impl Form {
    /// The form of most types: storable and not nullable, with no unit or scale.
    pub const PLAIN: Self = Self {
        is_nullable: false,
        is_storable: true,
        has_unit: false,
        has_scale: false,
        elements: 0,
    };
}

/// A type that a field of a [`Record`](super::Record) can have. Only this crate and its derive
/// implement the trait. `docs/typed-rows.md` lists the types. For a type of your own, implement
/// [`Conversion`](super::Conversion).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Parquet form",
    label = "this field cannot be stored",
    note = "derive `Record` on it, turn on the Cargo feature for its crate, give it `#[parquet(with = …)]`, or mark the field `#[parquet(skip)]`"
)]
pub trait ToColumn {
    #[doc(hidden)]
    const FORM: Form = Form::PLAIN;

    #[doc(hidden)]
    fn data_type() -> DataType;

    /// Builds a column of `values`. `data_type` equals `Self::data_type()`, except that attributes
    /// may have changed a time unit, or a decimal's precision and scale.
    #[doc(hidden)]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a;

    /// Returns `Some` only for `u8`, whose slices are stored as binary and not as lists.
    #[doc(hidden)]
    fn as_bytes(_values: &[Self]) -> Option<&[u8]>
    where
        Self: Sized,
    {
        None
    }
}

/// A type that a field of a [`Record`](super::Record) can be read into: any [`ToColumn`] that owns
/// its data.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from Parquet",
    label = "this field cannot be read",
    note = "it needs a Parquet form, and has to own its data"
)]
pub trait FromColumn: ToColumn + Sized {
    /// The value that a null is read as, or `None` if the type cannot hold a null.
    #[doc(hidden)]
    fn null() -> Option<Self> {
        None
    }

    /// Returns a reader for the non-null slots of a column in `Layout::Offsets`.
    #[doc(hidden)]
    fn reader(column: &Column) -> Fit<impl Read<Self>>;

    /// Returns a function that copies a whole range of slots at once, if the column's values need
    /// no conversion. This is the fast path for lists.
    #[doc(hidden)]
    fn copier(_column: &Column) -> Option<impl Fn(std::ops::Range<usize>) -> Vec<Self>> {
        None::<fn(_) -> _>
    }

    /// The reverse of [`ToColumn::as_bytes`].
    #[doc(hidden)]
    fn from_bytes(_bytes: &[u8]) -> Option<Vec<Self>> {
        None
    }
}

pub(super) fn field_of<T: ToColumn + ?Sized>(name: &str) -> Field {
    Field::new(name, T::data_type(), T::FORM.is_nullable)
}

/// Returns a reader for all slots of `column`, including nulls.
#[inline]
pub(super) fn slot_reader<T: FromColumn>(column: &Column) -> Fit<impl Read<T>> {
    // Writers use the null type for a column, or a list's items, in which they saw no value. Such a
    // column can be read as any type.
    let read = (*column.data_type() != DataType::Null).then(|| T::reader(column)).transpose()?;
    let validity = column.validity();
    Ok(
        #[inline(always)]
        move |slot| match &read {
            Some(read) if validity.is_none_or(|valid| valid.get(slot)) => read(slot),
            _ => T::null().ok_or_else(|| {
                Misfit::new(ErrorKind::Unsupported, "it is null, but its type is no Option")
            }),
        },
    )
}

/// Makes a column from `data`, with a null wherever `values` yields `None`.
#[inline]
pub(super) fn with_nulls_of<T>(
    values: impl Iterator<Item = Option<T>> + Clone,
    data_type: &DataType,
    len: usize,
    data: Data,
) -> Column {
    // If no value can be null, the compiler removes this pass.
    let has_nulls = values.clone().any(|value| value.is_none());
    let validity = has_nulls.then(|| Bitmap::from_iter(values.map(|value| value.is_some())));
    Column::from_parts(data_type.clone(), len, validity, data)
}
