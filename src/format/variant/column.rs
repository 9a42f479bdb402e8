//! Columns of whole values: structs of a `metadata` and a `value`.

use super::bytes::malformed;
use super::encoder::Encoder;
use super::group::{Group, METADATA, TYPED_VALUE, VALUE, binary, member};
use super::json::read_json;
use super::names::Names;
use super::typed::TypedBuilder;
use super::value::{Content, Variant};
use crate::base::error::{Error, Result};
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field};

/// Whether `field` is annotated as a Variant, shredded or not.
pub fn is_variant(field: &Field) -> bool {
    field.is_variant()
}

pub(super) fn whole_type() -> DataType {
    let fields = [METADATA, VALUE].map(|name| Field::new(name, DataType::Binary, false));
    DataType::Struct(fields.into_iter().collect())
}

/// Names the row that `error` is about, unless it is the only one of `rows`.
pub(super) fn in_row(error: Error, row: usize, rows: usize) -> Error {
    if rows > 1 { error.context(format_args!("row {row}")) } else { error }
}

pub(super) fn metadata_of(column: &Column) -> Result<&Column> {
    binary(column, METADATA)?.ok_or_else(|| malformed("its group has no metadata"))
}

/// Makes a column of what `write` appends for each of `rows`. It says whether that is a value.
fn build<T>(
    rows: impl ExactSizeIterator<Item = T>,
    mut write: impl FnMut(T, &mut Encoder) -> Result<bool>,
) -> Result<Column> {
    let len = rows.len();
    let mut encoder = Encoder::default();
    let mut metadata = TypedBuilder::new(DataType::Binary);
    let mut values = TypedBuilder::new(DataType::Binary);
    let mut validity = Bitmap::default();
    for (index, row) in rows.enumerate() {
        validity.push(write(row, &mut encoder).map_err(|error| in_row(error, index, len))?);
        encoder.names.finish(&mut metadata.bytes)?;
        values.bytes.append(&mut encoder.out);
        metadata.end_slot(true);
        values.end_slot(true);
        metadata.check_size().and(values.check_size())?;
    }
    let members = vec![metadata.finish()?, values.finish()?];
    Column::new(whole_type(), len, Some(validity), Data::Struct(members))
}

/// A column of whole values, with a null for each `None`.
///
/// # Errors
///
/// As [`Variant::validate`], with the row named, and `Limit` if they take more than 2 GiB.
pub fn from_values<'a>(
    values: impl IntoIterator<Item = Option<Variant<'a>>, IntoIter: ExactSizeIterator>,
) -> Result<Column> {
    build(values.into_iter(), |value, out| {
        value.map_or(Ok(false), |it| out.copy(it).map(|()| true))
    })
}

/// A column of whole values, from one of JSON strings. A null stays a null.
///
/// # Errors
///
/// `Misuse` if they are not strings, and as [`Slot::json`](super::Slot::json), with the row named.
pub fn from_json(texts: &Column) -> Result<Column> {
    let texts = Vec::from_iter(texts.iter::<&str>()?);
    build(texts.into_iter(), |text, out| {
        text.map_or(Ok(false), |it| read_json(it, out).map(|()| true))
    })
}

/// A column of whole values, from one that is shredded in any way or in none. It checks them all.
///
/// # Errors
///
/// As [`Variant::validate`], with the row named. `Corrupt` too if the shredding breaks the format's
/// rules, and `Unsupported` if it has a type that Variant lacks.
pub fn unshred(column: &Column) -> Result<Column> {
    let metadata = metadata_of(column)?;
    let group = Group::new(column)?;
    build(0..column.len(), |row, out| {
        if column.is_valid(row) {
            group.write(row, Names::new(metadata.bytes_at(row))?, out)?;
        }
        Ok(column.is_valid(row))
    })
}

/// Checks the shredding of each row. A reader can put an object together whose remainder holds one
/// of its shredded fields, but a filter looks for that field in its own column alone.
///
/// # Errors
///
/// `Corrupt`, with the row named, for such a remainder. Otherwise as [`unshred`].
pub fn verify(column: &Column) -> Result<()> {
    unshred(column)?;
    let metadata = metadata_of(column)?;
    let group = Group::new(column)?;
    for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
        let checked = group.check_remainders(row, Names::new(metadata.bytes_at(row))?);
        checked.map_err(|error| in_row(error, row, column.len()))?;
    }
    Ok(())
}

/// Each row of a column of whole values, with no copy.
///
/// # Errors
///
/// `Misuse` if it is shredded, `Corrupt` if it lacks a part, and for a row as [`Variant::new`].
pub fn values(
    column: &Column,
) -> Result<impl ExactSizeIterator<Item = Result<Option<Variant<'_>>>>> {
    ensure!(
        member(column, TYPED_VALUE).is_none(),
        Misuse,
        "the Variants have to be unshredded first"
    );
    let metadata = metadata_of(column)?;
    let values = binary(column, VALUE)?.ok_or_else(|| malformed("its group has no value"))?;
    Ok((0..column.len()).map(move |row| {
        // A missing value reads as Variant's null, which is one zero byte.
        let value = if values.is_valid(row) { values.bytes_at(row) } else { &[0] };
        column.is_valid(row).then(|| Variant::new(metadata.bytes_at(row), value)).transpose()
    }))
}

/// Shows `visit` each row's whole value, which has passed [`Variant::validate`].
pub(super) fn for_each_valid(
    column: &Column,
    mut visit: impl FnMut(Option<Variant<'_>>) -> Result<()>,
) -> Result<()> {
    let column = if member(column, TYPED_VALUE).is_some() { &unshred(column)? } else { column };
    for (row, value) in values(column)?.enumerate() {
        let check = |value: Option<Variant<'_>>| {
            // Unshredding checks the parts, but not how large the names make the whole.
            value.map(Variant::validate).transpose()?;
            visit(value)
        };
        value.and_then(check).map_err(|error| in_row(error, row, column.len()))?;
    }
    Ok(())
}

/// A column of JSON strings, from Variants that are shredded or not. A null stays a null.
///
/// # Errors
///
/// As [`unshred`].
pub fn to_json(column: &Column) -> Result<Column> {
    let mut texts = TypedBuilder::new(DataType::String);
    for_each_valid(column, |value| {
        match value {
            Some(value) => _ = texts.try_push(Content::String(&value.json_of_valid()?)),
            None => texts.push_null(),
        }
        texts.check_size()
    })?;
    texts.finish()
}
