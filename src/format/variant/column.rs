//! Builds and reads columns of whole (unshredded) Variants: structs of a `metadata` and a `value`.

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

/// Returns `true` if `field` is annotated as a Variant, shredded or not.
pub fn is_variant(field: &Field) -> bool {
    field.is_variant()
}

pub(super) fn whole_type() -> DataType {
    let fields = [METADATA, VALUE].map(|name| Field::new(name, DataType::Binary, false));
    DataType::Struct(fields.into_iter().collect())
}

/// Adds the row number to `error`, unless the column has only one row.
pub(super) fn in_row(error: Error, row: usize, rows: usize) -> Error {
    if rows > 1 { error.context(format_args!("row {row}")) } else { error }
}

pub(super) fn metadata_of(column: &Column) -> Result<&Column> {
    binary(column, METADATA)?.ok_or_else(|| malformed("its group has no metadata"))
}

/// Builds a column by calling `write` for each of `rows`. `write` either appends a value and
/// returns `true`, or returns `false` for a null.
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

/// Builds a column of whole values, with a null for each `None`.
///
/// # Errors
///
/// The errors of [`Variant::validate`], with the row number, and `Limit` if the values exceed 2
/// GiB.
pub fn from_values<'a>(
    values: impl IntoIterator<Item = Option<Variant<'a>>, IntoIter: ExactSizeIterator>,
) -> Result<Column> {
    build(values.into_iter(), |value, out| {
        value.map_or(Ok(false), |it| out.copy(it).map(|()| true))
    })
}

/// Parses a column of JSON strings into a column of whole values. Nulls stay null.
///
/// # Errors
///
/// `Misuse` if `texts` is not a string column, and the errors of [`Slot::json`](super::Slot::json),
/// with the row number.
pub fn from_json(texts: &Column) -> Result<Column> {
    let texts = Vec::from_iter(texts.iter::<&str>()?);
    build(texts.into_iter(), |text, out| {
        text.map_or(Ok(false), |it| read_json(it, out).map(|()| true))
    })
}

/// Converts a Variant column, shredded or not, to a column of whole values. Validates every value.
///
/// # Errors
///
/// The errors of [`Variant::validate`], with the row number. Also `Corrupt` if the shredding breaks
/// the format's rules, and `Unsupported` if a typed leaf has a type that Variant lacks.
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

/// Checks that every row is shredded correctly.
///
/// This is stricter than [`unshred`], which accepts an object that keeps a shredded field in its
/// remainder instead of in the field's own columns. A filter looks only in those columns, and would
/// miss the value.
///
/// # Errors
///
/// `Corrupt`, with the row number, for such a remainder. Otherwise the same as [`unshred`].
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

/// Iterates over the rows of a column of whole values, without copying.
///
/// # Errors
///
/// `Misuse` if the column is shredded, and `Corrupt` if `metadata` or `value` is missing. Each row
/// has the errors of [`Variant::new`].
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

/// Calls `visit` with each row's whole value, or `None` for a null. Unshreds the column if
/// necessary, and runs [`Variant::validate`] on each value first.
pub(super) fn for_each_valid(
    column: &Column,
    mut visit: impl FnMut(Option<Variant<'_>>) -> Result<()>,
) -> Result<()> {
    let column = if member(column, TYPED_VALUE).is_some() { &unshred(column)? } else { column };
    for (row, value) in values(column)?.enumerate() {
        let check = |value: Option<Variant<'_>>| {
            // Unshredding validates each piece, but not how far field names expand the whole value.
            value.map(Variant::validate).transpose()?;
            visit(value)
        };
        value.and_then(check).map_err(|error| in_row(error, row, column.len()))?;
    }
    Ok(())
}

/// Formats a Variant column, shredded or not, as a column of JSON strings. Nulls stay null.
///
/// # Errors
///
/// The same as [`unshred`].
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
