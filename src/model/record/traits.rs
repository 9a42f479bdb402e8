//! The types that a record's fields can have.
//!
//! Writing takes one pass over the rows for each leaf, which fills its column. Reading makes a
//! closure for each field, once for each batch, that has settled all but the slot. Both inline into
//! the struct's own loop, so no value goes through `dyn`. The closures are forced to, since a
//! call returns each string through memory.

use super::misfit::{Fit, Misfit};
use crate::base::error::ErrorKind;
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field};

/// A value for each slot of a column, with `None` where it or something above it is null.
pub trait Slots<'a, T: ?Sized + 'a>: Iterator<Item = Option<&'a T>> + Clone {}

impl<'a, T: ?Sized + 'a, I: Iterator<Item = Option<&'a T>> + Clone> Slots<'a, T> for I {}

/// Gives the value in a slot.
pub trait Read<T>: Fn(usize) -> Fit<T> {}

impl<T, F: Fn(usize) -> Fit<T>> Read<T> for F {}

/// What the derive checks of a field's type while it compiles.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    /// Only so for an `Option`.
    pub is_nullable: bool,
    /// Not so with two ways to be null, or with a key that may be null.
    pub is_storable: bool,
    /// Whether it holds times or timestamps.
    pub has_unit: bool,
    /// Whether it holds decimals.
    pub has_scale: bool,
}

impl Form {
    /// That of most types.
    pub const PLAIN: Self =
        Self { is_nullable: false, is_storable: true, has_unit: false, has_scale: false };
}

/// A type that a field of a [`Record`](super::Record) can have. Only this crate and its derive
/// implement it. `docs/typed-rows.md` lists the types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Parquet form",
    label = "this field cannot be stored",
    note = "derive `Record` on it, turn on the Cargo feature for its crate, or mark the field `#[parquet(skip)]`"
)]
pub trait ToColumn {
    #[doc(hidden)]
    const FORM: Form = Form::PLAIN;

    #[doc(hidden)]
    fn data_type() -> DataType;

    /// `data_type` is its own, but perhaps for a unit or a scale.
    #[doc(hidden)]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column>
    where
        Self: 'a;

    /// Whether a slice of it is bytes, and not a list. Only so for `u8`.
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
    /// What a null reads as.
    #[doc(hidden)]
    fn null() -> Option<Self> {
        None
    }

    /// For slots that are not null, of a column in `Layout::Offsets`.
    #[doc(hidden)]
    fn reader(column: &Column) -> Fit<impl Read<Self>>;

    /// The values of such a column as they lie in it, where a list can be copied from that at once.
    #[doc(hidden)]
    fn copier(_column: &Column) -> Option<impl Fn(std::ops::Range<usize>) -> Vec<Self>> {
        None::<fn(_) -> _>
    }

    /// As [`ToColumn::as_bytes`].
    #[doc(hidden)]
    fn from_bytes(_bytes: &[u8]) -> Option<Vec<Self>> {
        None
    }
}

pub(super) fn field_of<T: ToColumn + ?Sized>(name: &str) -> Field {
    Field::new(name, T::data_type(), T::FORM.is_nullable)
}

/// For any slot of `column`, null or not.
#[inline]
pub(super) fn slot_reader<T: FromColumn>(column: &Column) -> Fit<impl Read<T>> {
    // Writers give the null type to a column, or to a list's items, where they saw no value.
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

/// A column of `data`, with the nulls of `values`.
#[inline]
pub(super) fn with_nulls_of<T>(
    values: impl Iterator<Item = Option<T>> + Clone,
    data_type: &DataType,
    len: usize,
    data: Data,
) -> Column {
    // Where no value can be null, the compiler knows it and drops this pass.
    let has_nulls = values.clone().any(|value| value.is_none());
    let validity = has_nulls.then(|| Bitmap::from_iter(values.map(|value| value.is_some())));
    Column::from_parts(data_type.clone(), len, validity, data)
}
