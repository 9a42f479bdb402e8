//! Infers a shredding shape from a sample of Variant values.

use std::collections::BTreeMap;

use super::column::for_each_valid;
use super::typed::type_of;
use super::value::{Content, Variant};
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{DataType, Field};

/// A field is shredded if at least one in this many of the objects at its path has the field.
const RAREST: usize = 10;
/// The maximum number of scalars in a shape. Each takes two leaves: `value` and `typed_value`.
const MAX_SCALARS: usize = 256;
const MAX_DEPTH: usize = 16;
/// The maximum number of field names counted at one path. Any more are probably data, like the keys
/// of a map, and are ignored.
const MAX_NAMES: usize = 1024;

/// Infers a shape for [`field`](super::field) from `sample`, such as the first batch to be written.
///
/// Each path gets its most common type. An object gets the fields that appear in at least a tenth
/// of the objects at that path. Returns `None` if there is nothing to shred.
///
/// # Errors
///
/// The same as [`unshred`](super::unshred).
pub fn infer_shape(sample: &Column) -> Result<Option<DataType>> {
    let mut counts = TypeCounts::default();
    for_each_valid(sample, |value| value.map_or(Ok(()), |value| counts.add(value, 0)))?;
    Ok(counts.shape(&mut { MAX_SCALARS }))
}

/// Counts of the values seen at one path, by type.
#[derive(Default)]
struct TypeCounts {
    values: usize,
    scalars: Vec<(DataType, usize)>,
    objects: usize,
    fields: BTreeMap<String, TypeCounts>,
    arrays: usize,
    items: Option<Box<TypeCounts>>,
}

impl TypeCounts {
    fn add(&mut self, value: Variant<'_>, depth: usize) -> Result<()> {
        self.values += 1;
        match value.content()? {
            Content::Object(object) if depth < MAX_DEPTH => {
                self.objects += 1;
                for field in object.iter() {
                    let (name, value) = field?;
                    if self.fields.len() < MAX_NAMES || self.fields.contains_key(name) {
                        self.fields.entry(name.into()).or_default().add(value, depth + 1)?;
                    }
                }
            }
            Content::Array(array) if depth < MAX_DEPTH => {
                self.arrays += 1;
                let items = self.items.get_or_insert_default();
                array.iter().try_for_each(|item| items.add(item?, depth + 1))?;
            }
            other => type_of(other).into_iter().for_each(|data_type| self.count(data_type)),
        }
        Ok(())
    }

    fn count(&mut self, data_type: DataType) {
        match self.scalars.iter_mut().find(|(seen, _)| *seen == data_type) {
            Some((_, count)) => *count += 1,
            None => self.scalars.push((data_type, 1)),
        }
    }

    /// Returns the shape for this path. Each scalar in the shape uses up one of `scalars_left`.
    fn shape(&self, scalars_left: &mut usize) -> Option<DataType> {
        let commonest = self.scalars.iter().max_by_key(|(_, count)| *count);
        if let Some((data_type, count)) = commonest
            && *count >= self.objects.max(self.arrays)
        {
            *scalars_left = scalars_left.checked_sub(1)?;
            return Some(data_type.clone());
        }
        if self.arrays > self.objects {
            return Some(DataType::list(self.items.as_ref()?.shape(scalars_left)?, true));
        }
        // Some readers treat names that differ only in letter case as the same column.
        let mut taken = std::collections::BTreeSet::new();
        let common = self.fields.iter().filter(|(name, field)| {
            field.values * RAREST >= self.objects
                && !name.is_empty()
                && taken.insert(name.to_lowercase())
        });
        let shaped = |(name, field): (&String, &Self)| {
            Some(Field::new(&**name, field.shape(scalars_left)?, true))
        };
        let fields = Vec::from_iter(common.filter_map(shaped));
        (!fields.is_empty()).then(|| DataType::Struct(fields.into_iter().collect()))
    }
}
