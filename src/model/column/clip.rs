//! Reorders, drops and adds the fields of structs to match a target type.

use super::{Batch, Column, Data};
use crate::base::error::Result;
use crate::model::schema::{DataType, Field, Fields};

impl Column {
    /// Reorders, drops and adds struct fields at any depth, so that the column has the type
    /// `target`. Fields match by name, and missing fields are filled with nulls. Each leaf must
    /// already have its target's type. Only the nulls are allocated.
    ///
    /// # Errors
    ///
    /// `Misuse` if a leaf's type or the nesting differs, and `Limit` if the memory cannot be
    /// allocated.
    pub fn clip(&self, target: &DataType) -> Result<Self> {
        let data = match (&self.data, &self.data_type, target) {
            (_, source, _) if source == target => return Ok(self.clone()),
            (Data::Struct(columns), DataType::Struct(fields), DataType::Struct(targets)) => {
                Data::Struct(clip_members(fields, columns, targets, self.len)?)
            }
            (Data::List { offsets, items }, DataType::List(_), DataType::List(item)) => {
                Data::List {
                    offsets: offsets.clone(),
                    items: Box::new(items.clip(item.data_type())?),
                }
            }
            (Data::List { offsets, items }, DataType::Map(_), DataType::Map(entry))
                if let Data::Struct(parts) = &items.data =>
            {
                let parts = parts
                    .iter()
                    .zip(entry.data_type().children())
                    .map(|(part, field)| part.clip(field.data_type()));
                let entries = Data::Struct(parts.collect::<Result<_>>()?);
                let items = Self::new(
                    entry.data_type().clone(),
                    items.len,
                    items.validity.clone(),
                    entries,
                )?;
                Data::List { offsets: offsets.clone(), items: Box::new(items) }
            }
            _ => {
                let (found, wanted) = self.data_type.contrast(target);
                bail!(Misuse, "{found} cannot be clipped to {wanted}")
            }
        };
        Ok(Self::from_parts(target.clone(), self.len, self.validity.clone(), data))
    }
}

impl Batch {
    /// Returns a batch with the columns of `targets`, in that order. Columns are matched and
    /// clipped as struct fields are by [`Column::clip`].
    ///
    /// # Errors
    ///
    /// As [`Column::clip`].
    pub fn clip(&self, targets: &Fields) -> Result<Self> {
        let columns = clip_members(self.fields(), self.columns(), targets, self.len())?;
        Ok(Self::from_parts(targets.clone(), columns, self.len()))
    }
}

fn clip_members(
    fields: &Fields,
    columns: &[Column],
    targets: &[Field],
    len: usize,
) -> Result<Vec<Column>> {
    let clip = |(target, position): (&Field, Option<usize>)| match position {
        Some(position) => columns[position].clip(target.data_type()),
        None => Column::try_nulls(target.data_type().clone(), len),
    };
    targets.iter().zip(fields.matching(targets)).map(clip).collect()
}
