//! Support for the code that the derive generates. This module is not part of the API, and changes
//! with the derive.
#![allow(missing_docs)]

use std::sync::Arc;

pub use super::conversion::{converted_column, converted_reader};
pub use super::misfit::Misfit;
pub use super::std_times::{Ticks, Truncated};
pub use super::strings::text_reader;
pub use super::traits::{Form, Read, Slots};

use super::conversion::Conversion;
use super::misfit::Fit;
use super::traits::{FromColumn, ToColumn, field_of, slot_reader, with_nulls_of};
use super::whole::Record;
use crate::base::error::ErrorKind;
use crate::base::types::{Buffer, Views};
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field, TimeUnit};

/// The settings from a field's `#[parquet(...)]` attributes.
#[derive(Debug, Clone, Copy)]
pub struct Attributes {
    pub id: Option<i32>,
    pub element_ids: &'static [i32],
    pub unit: Option<TimeUnit>,
    /// The precision and the scale.
    pub digits: Option<(u32, u32)>,
}

pub fn field<T: ToColumn>(name: &str, attributes: Attributes) -> Field {
    adjusted(&field_of::<T>(name), attributes.id, attributes, &mut attributes.element_ids.iter())
}

/// Returns the fields that a flattened struct adds to the struct around it.
pub fn flattened_fields<T: Record>() -> Vec<Field> {
    T::data_type().children().to_vec()
}

/// Gives `field` its `id`, and applies the unit, precision and scale in `attributes`. Recurses into
/// lists and maps, whose elements take the next `element_ids`, but not into structs, whose fields
/// have their own attributes.
fn adjusted(
    field: &Field,
    id: Option<i32>,
    attributes: Attributes,
    element_ids: &mut std::slice::Iter<'_, i32>,
) -> Field {
    let mut element = |part: &Field| {
        let id = element_ids.next().copied();
        adjusted(part, id, attributes, element_ids)
    };
    let data_type = match (field.data_type(), attributes.unit, attributes.digits) {
        (&DataType::Timestamp { utc, .. }, Some(unit), _) => DataType::Timestamp { unit, utc },
        (&DataType::Time { utc, .. }, Some(unit), _) => DataType::Time { unit, utc },
        (DataType::Decimal { .. }, _, Some((precision, scale))) => {
            DataType::Decimal { precision, scale }
        }
        (DataType::List(item), ..) => DataType::List(element(item).into()),
        (DataType::Map(entry), ..) => {
            let parts = entry.data_type().children().iter().map(element);
            DataType::Map(entry.retyped(DataType::Struct(parts.collect()), false).into())
        }
        (other, ..) => other.clone(),
    };
    id.into_iter().fold(field.retyped(data_type, field.is_nullable()), Field::with_id)
}

/// Builds the column for the member at `position` in the struct type `data_type`.
#[inline]
pub fn member_column<'a, T: ToColumn + 'a>(
    values: impl Slots<'a, T>,
    data_type: &DataType,
    position: usize,
    name: &'static str,
) -> Fit<Column> {
    let data_type = data_type.children()[position].data_type();
    T::to_column(values, data_type).map_err(|misfit| misfit.within(name))
}

/// As [`member_column`], for a member that has a conversion.
pub fn converted_member_column<'a, T: 'a, C: Conversion<T>>(
    values: impl Slots<'a, T>,
    data_type: &DataType,
    position: usize,
    name: &'static str,
) -> Fit<Column> {
    let data_type = data_type.children()[position].data_type();
    converted_column::<T, C>(values, data_type).map_err(|misfit| misfit.within(name))
}

/// Builds the columns of the members of a flattened struct.
pub fn flattened_columns<'a, T: Record + 'a>(values: impl Slots<'a, T>) -> Fit<Vec<Column>> {
    Ok(match T::to_column(values, &T::data_type())?.into_parts().1 {
        Data::Struct(members) => members,
        _ => Vec::new(),
    })
}

/// As [`member_reader`], for a member that has a conversion.
pub fn converted_member_reader<T, C: Conversion<T>>(
    column: &Column,
    name: &'static str,
    default: Option<fn() -> T>,
) -> Fit<impl Read<T>> {
    let is_missing =
        matches!(column.data_type(), DataType::Struct(fields) if fields.positions(name).is_empty());
    let source = match default.filter(|_| is_missing) {
        Some(default) => Err(default),
        None => Ok(member_reader::<C::Stored>(column, name, None)?),
    };
    let refusal = move |cause| Misfit::new(ErrorKind::Unsupported, cause).within(name);
    Ok(move |slot| match &source {
        Ok(read) => C::load(read(slot)?).map_err(refusal),
        Err(default) => Ok(default()),
    })
}

#[inline]
pub fn struct_column<'a, T: 'a>(
    values: impl Slots<'a, T>,
    data_type: &DataType,
    members: Vec<Column>,
) -> Column {
    with_nulls_of(values, data_type, members[0].len(), Data::Struct(members))
}

/// Returns a reader for the member `name` of a struct column. If the column has no such member, the
/// reader yields `default`, or else `None` for an `Option`. Any other missing member is an error.
#[inline]
pub fn member_reader<T: FromColumn>(
    column: &Column,
    name: &'static str,
    default: Option<fn() -> T>,
) -> Fit<impl Read<T>> {
    let (DataType::Struct(fields), Data::Struct(members)) = (column.data_type(), column.data())
    else {
        return Err(Misfit::of_type(column, "a struct"));
    };
    let refusal = move |cause| Misfit::new(ErrorKind::Misuse, cause).within(name);
    let lacking =
        move || refusal("there is no such column, and the field is no Option and has no default");
    let read = match fields.positions(name) {
        &[position] => Some(slot_reader(&members[position]).map_err(|misfit| misfit.within(name))?),
        [] if default.is_some() || T::FORM.is_nullable => None,
        [] => return Err(lacking()),
        _ => return Err(refusal("more than one column has that name")),
    };
    Ok(
        #[inline(always)]
        move |slot| match (&read, default) {
            (Some(read), _) => read(slot).map_err(|misfit: Misfit| misfit.within(name)),
            (None, Some(default)) => Ok(default()),
            (None, None) => T::null().ok_or_else(lacking),
        },
    )
}

/// Builds a dictionary column of strings for an enum. `keys` are indices into `names`.
#[inline]
pub fn enum_column(keys: impl Iterator<Item = Option<u32>> + Clone, names: &[&str]) -> Fit<Column> {
    let entries = Views::copy_of(names).map_err(|error| Misfit::new(error.kind(), error))?;
    let entries = Column::from_parts(DataType::String, names.len(), None, Data::Views(entries));
    let slots = Buffer::from_iter(keys.clone().map(|key| key.unwrap_or(0)));
    let len = slots.len();
    let data = Data::Dictionary { keys: slots, values: Arc::new(entries) };
    Ok(with_nulls_of(keys, &DataType::String, len, data))
}
