//! Resolves a Variant path against one file's shredding, and reads the values at that path.

use super::column::{in_row, is_variant, metadata_of};
use super::encoder::Encoder;
use super::group::{Group, METADATA, TYPED_VALUE, VALUE, binary, child, member};
use super::names::Names;
use super::path::{Step, VariantPath};
use super::typed::{TypedBuilder, check_typed, content_at};
use super::value::{Content, Variant};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::model::column::Column;
use crate::model::schema::{DataType, Field};

/// Where a file stores the values at a path. The path is split into a prefix that runs through
/// shredded objects, and the rest, which is looked up in each row's value.
///
/// The format requires an object to go into `typed_value` if that is shredded as an object, so no
/// `value` column before the end of the prefix has to be read.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    /// The field names that lead from the Variant's group to the last group of the prefix.
    shredded: Vec<String>,
    /// The steps that follow the prefix.
    rest: Vec<Step>,
    /// The last group's `typed_value`, if the path ends at that group.
    pub(crate) typed: Option<Field>,
    /// The last group's `value`.
    pub(crate) value: Option<Field>,
    /// Whether the path continues into a shredded array, which then has to be unshredded.
    pub(crate) enters_array: bool,
    /// The leaves that [`Self::for_each_untyped`] reads.
    pub(crate) untyped_leaves: Vec<usize>,
}

impl Route {
    pub(crate) fn new(variant: &Field, path: &VariantPath) -> Result<Self> {
        ensure!(is_variant(variant), Misuse, "column {} is not a Variant", variant.name());
        let mut group = variant;
        let mut shredded = Vec::new();
        let mut rest = &path.0[..];
        while let [Step::Field(name), after @ ..] = rest
            && let Some(typed) = child(group.data_type(), TYPED_VALUE)
            && let Some(next) = child(typed.data_type(), name)
        {
            shredded.extend([TYPED_VALUE.to_owned(), name.clone()]);
            group = next;
            rest = after;
        }
        let typed = child(group.data_type(), TYPED_VALUE);
        let value = child(group.data_type(), VALUE);
        let metadata = child(variant.data_type(), METADATA);
        let is_bytes = |part: &Field| *part.data_type() == DataType::Binary;
        let is_sound = metadata.is_some_and(is_bytes) && value.map_or(typed.is_some(), is_bytes);
        ensure!(is_sound, Corrupt, "column {} lacks a part of a Variant", variant.name());
        if let Some(scalar) = typed.map(Field::data_type).filter(|typed| !typed.is_nested()) {
            check_typed(scalar)?;
        }

        let enters_array = matches!(rest, [Step::Index(_), ..])
            && typed.is_some_and(|typed| matches!(typed.data_type(), DataType::List(_)));
        let read = if enters_array { Some(group) } else { value };
        // The metadata is needed only to follow further steps: a scalar has no field names.
        let metadata = metadata.filter(|_| read.is_some() && !rest.is_empty());
        Ok(Self {
            shredded,
            rest: rest.to_vec(),
            typed: typed.filter(|_| rest.is_empty()).cloned(),
            value: value.cloned(),
            enters_array,
            untyped_leaves: read.into_iter().chain(metadata).flat_map(Field::leaves).collect(),
        })
    }

    /// Returns [`Self::typed`] if that field is a leaf.
    pub(crate) fn typed_leaf(&self) -> Option<&Field> {
        self.typed.as_ref().filter(|typed| !typed.data_type().is_nested())
    }

    fn group_in<'a>(&self, variant: &'a Column) -> Option<&'a Column> {
        self.shredded.iter().try_fold(variant, |above, name| member(above, name))
    }

    /// Calls `visit` with the row number and the value, for each row of `variant` whose value at
    /// the path is stored outside [`Self::typed`]. Errors include the row number.
    pub(crate) fn for_each_untyped(
        &self,
        variant: &Column,
        mut visit: impl FnMut(usize, Content<'_>),
    ) -> Result<()> {
        let Some(group) = self.group_in(variant).filter(|_| !self.untyped_leaves.is_empty()) else {
            return Ok(());
        };
        let metadata = (!self.rest.is_empty()).then(|| metadata_of(variant)).transpose()?;
        let array = self.enters_array.then(|| Group::new(group)).transpose()?;
        let Some(source) = (if self.enters_array { Some(group) } else { binary(group, VALUE)? })
        else {
            return Ok(());
        };
        let mut encoder = Encoder::default();
        let mut rebuilt_names = Vec::new();
        let mut look_at = |row: usize| {
            let names =
                metadata.map_or(Ok(Names::default()), |all| Names::new(all.bytes_at(row)))?;
            let value = match &array {
                Some(array) => {
                    encoder.out.clear();
                    rebuilt_names.clear();
                    array.write(row, names, &mut encoder)?;
                    encoder.names.finish(&mut rebuilt_names)?;
                    Variant::new(&rebuilt_names, &encoder.out)?
                }
                None => Variant::with_names(names, source.bytes_at(row)),
            };
            if let Some(found) = value.follow(&self.rest)? {
                visit(row, found.content()?);
            }
            Ok(())
        };
        let mut look_at = |row| look_at(row).map_err(|error| in_row(error, row, variant.len()));
        match source.validity() {
            Some(valid) => valid.ones().try_for_each(&mut look_at),
            None => (0..source.len()).try_for_each(&mut look_at),
        }
    }

    /// Returns the values that [`Self::for_each_untyped`] finds, as a column of type `wanted`. A
    /// row is null if it has no such value, or if `wanted` cannot represent the value exactly.
    pub(crate) fn untyped_as(&self, variant: &Column, wanted: &DataType) -> Result<Column> {
        let mut values = TypedBuilder::new(wanted.clone());
        let mut is_found = Bitmap::filled(false, variant.len());
        self.for_each_untyped(variant, |row, content| {
            if values.try_push(content) {
                is_found.set_range(row..row + 1);
            }
        })?;
        values.finish()?.spread(is_found)
    }
}

/// Converts a `typed` leaf to `wanted`. Values that `wanted` cannot represent exactly become null.
pub(crate) fn typed_as(typed: Column, wanted: &DataType) -> Result<Column> {
    use DataType::{Int8, Int16, Int32, Int64};
    match (typed.data_type(), wanted) {
        (stored, _) if stored == wanted => return Ok(typed),
        (Int8, Int16) | (Int8 | Int16, Int32) | (Int8 | Int16 | Int32, Int64) => {
            return typed.promote(wanted);
        }
        _ => {}
    }
    let mut values = TypedBuilder::new(wanted.clone());
    for row in 0..typed.len() {
        if !typed.is_valid(row) || !values.try_push(content_at(&typed, row)?) {
            values.push_null();
        }
    }
    values.finish()
}
