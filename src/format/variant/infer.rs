//! Choosing how to shred from a sample of values.

use std::collections::BTreeMap;

use super::column::for_each_valid;
use super::typed::type_of;
use super::value::{Content, Variant};
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{DataType, Field};

/// A field is shredded if one in this many of its objects has it.
const RAREST: usize = 10;
/// Each takes two leaves.
const MOST_SCALARS: usize = 256;
const MOST_DEPTH: usize = 16;
/// Names beyond this many in one place are data, as in a map, and are not counted.
const MOST_NAMES: usize = 1024;

/// A shape for [`field`](super::field) that suits `sample`, such as the first batch to be written.
/// Each place gets its most common type, and an object the fields that a tenth of its kind have.
/// `None` if there is nothing to shred.
///
/// # Errors
///
/// As [`unshred`](super::unshred).
pub fn infer_shape(sample: &Column) -> Result<Option<DataType>> {
    let mut census = Census::default();
    for_each_valid(sample, |value| value.map_or(Ok(()), |value| census.add(value, 0)))?;
    Ok(census.shape(&mut { MOST_SCALARS }))
}

/// What has been seen in one place.
#[derive(Default)]
struct Census {
    values: usize,
    scalars: Vec<(DataType, usize)>,
    objects: usize,
    fields: BTreeMap<String, Census>,
    arrays: usize,
    items: Option<Box<Census>>,
}

impl Census {
    fn add(&mut self, value: Variant<'_>, depth: usize) -> Result<()> {
        self.values += 1;
        match value.content()? {
            Content::Object(object) if depth < MOST_DEPTH => {
                self.objects += 1;
                for field in object.iter() {
                    let (name, value) = field?;
                    if self.fields.len() < MOST_NAMES || self.fields.contains_key(name) {
                        self.fields.entry(name.into()).or_default().add(value, depth + 1)?;
                    }
                }
            }
            Content::Array(array) if depth < MOST_DEPTH => {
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
        // Some readers take names that differ only in letter case for one column.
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
