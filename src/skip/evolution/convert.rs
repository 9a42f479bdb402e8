//! Converts the columns read from a file to the fields of a target.

use std::sync::Arc;

use super::mapping::{Mapped, Mapping, Supply, member_with};
use crate::base::error::{Error, Result};
use crate::base::types::{Bitmap, Buffer};
use crate::format::metadata::FileMetaData;
use crate::format::variant;
use crate::model::column::{Batch, Column, Data, Layout, slot_bytes};
use crate::model::schema::{DataType, Field, Fields};
use crate::skip::projection::{Projected, Projection, cheapest_leaf};

/// The leaves to read from a file for some fields of a target, and the conversion to those fields.
#[derive(Debug)]
pub(crate) struct Conversion {
    mapping: Arc<Mapping>,
    /// The target's fields to produce.
    wanted: Fields,
    /// The file's fields to read.
    stored: Projected,
    /// The layout for each leaf of the target.
    layouts: Arc<[Layout]>,
}

/// The batch, struct or list whose children are being converted. `len` and `validity` describe the
/// slots that each child has to fill.
#[derive(Clone, Copy)]
struct Parent<'a> {
    len: usize,
    validity: Option<&'a Bitmap>,
    /// The children that were read from the file, in the file's order.
    fields: &'a [Field],
    columns: &'a [Column],
}

impl<'a> Parent<'a> {
    fn column_of(self, stored: &Field) -> &'a Column {
        let first = stored.leaves().start;
        &self.columns[self.fields.partition_point(|read| read.leaves().end <= first)]
    }
}

impl Conversion {
    /// Plans the conversion for the target's fields in `projection`, or for all fields if `None`.
    pub(crate) fn new(
        mapping: &Arc<Mapping>,
        projection: Option<&Projection>,
        metadata: &FileMetaData,
        layouts: Arc<[Layout]>,
    ) -> Result<Self> {
        let wanted = match projection {
            Some(projection) => projection.resolve_in(&mapping.target, None)?.fields().clone(),
            None => mapping.target.fields().clone(),
        };
        let mut leaves = Vec::new();
        add_stored_leaves(&wanted, &mapping.members, metadata, &mut leaves)?;
        let stored = leaves.into_iter().fold(Projection::new(), Projection::leaf);
        Ok(Self { mapping: mapping.clone(), wanted, stored: stored.resolve(metadata)?, layouts })
    }

    pub(crate) fn wanted(&self) -> &Fields {
        &self.wanted
    }

    pub(crate) fn stored(&self) -> &Projected {
        &self.stored
    }

    /// Estimates the bytes that nulls, defaults and constants add to each row, assuming one item in
    /// each list.
    pub(crate) fn added_bytes(&self) -> usize {
        added_bytes(&self.wanted, &self.mapping.members)
    }

    /// Builds the wanted columns. The first columns of `batch` must be the stored fields.
    pub(crate) fn apply(&self, batch: &Batch) -> Result<Vec<Column>> {
        let fields = self.stored.fields();
        let columns = &batch.columns()[..fields.len()];
        let rows = Parent { len: batch.len(), validity: None, fields, columns };
        self.children(&self.wanted, &self.mapping.members, rows)
    }

    fn children(
        &self,
        wanted: &[Field],
        members: &[Mapped],
        parent: Parent<'_>,
    ) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(wanted.len());
        for field in wanted {
            let leaf = &self.mapping.target.columns()[field.leaves().start];
            let locate = |error: Error| error.in_column(leaf.path());
            let mapped = member_with(members, leaf.index());
            let column = self.column(field, mapped, parent).map_err(locate)?;
            if !field.is_nullable() && has_nulls_of_its_own(&column, parent) {
                let name = field.name();
                let refusal = error!(Unsupported, "field {name:?} is required, but holds a null");
                return Err(locate(refusal));
            }
            columns.push(column);
        }
        Ok(columns)
    }

    fn column(&self, field: &Field, mapped: &Mapped, parent: Parent<'_>) -> Result<Column> {
        let data_type = field.data_type();
        let layout = self.layouts[field.leaves().start];
        let filled = |data| {
            Column::from_parts(data_type.clone(), parent.len, parent.validity.cloned(), data)
        };
        match &mapped.supply {
            Supply::Null => self.nulls(field, parent.len),
            Supply::Value(value) if data_type.is_nested() => {
                let repeated = value.clip(data_type)?.taken(&Buffer::try_zeroed(parent.len)?)?;
                filled(repeated.into_parts().1).with_layout(layout)
            }
            Supply::Value(value) => {
                // Repeat the value by pointing every key at a dictionary of one entry.
                let keys = Buffer::try_zeroed(parent.len)?;
                let column = filled(Data::Dictionary { keys, values: Arc::new(value.clone()) });
                column.with_layout(layout)
            }
            Supply::Members => {
                let members = self.children(data_type.children(), &mapped.children, parent)?;
                Ok(filled(Data::Struct(members)))
            }
            Supply::Stored(stored) => self.converted(field, mapped, parent.column_of(stored)),
            Supply::Reshredded(stored) => {
                let column = parent.column_of(stored);
                variant::shred(&mapped.field, column)?
                    .as_ref()
                    .unwrap_or(column)
                    .clip(data_type)?
                    .with_layout(layout)
            }
        }
    }

    fn converted(&self, field: &Field, mapped: &Mapped, stored: &Column) -> Result<Column> {
        let data_type = field.data_type();
        let children = |len, validity, columns| {
            let parent = Parent { len, validity, fields: stored.data_type().children(), columns };
            self.children(data_type.children(), &mapped.children, parent)
        };
        let data = match stored.data() {
            Data::Struct(members) => {
                Data::Struct(children(stored.len(), stored.validity(), members)?)
            }
            Data::List { offsets, items } => {
                let mut items = children(items.len(), None, std::slice::from_ref(items))?;
                Data::List { offsets: offsets.clone(), items: Box::new(items.swap_remove(0)) }
            }
            _ if stored.data_type() == data_type => return Ok(stored.clone()),
            _ => {
                let layout = self.layouts[field.leaves().start];
                return stored.convert_to(data_type)?.with_layout(layout);
            }
        };
        Ok(Column::from_parts(data_type.clone(), stored.len(), stored.validity().cloned(), data))
    }

    /// Makes a column of nulls, with each leaf in its requested layout.
    fn nulls(&self, field: &Field, len: usize) -> Result<Column> {
        let data_type = field.data_type();
        let (validity, data) = Column::try_nulls(data_type.clone(), len)?.into_parts();
        let data = match data {
            Data::Struct(_) => {
                let members = data_type.children().iter().map(|member| self.nulls(member, len));
                Data::Struct(members.collect::<Result<_>>()?)
            }
            Data::List { offsets, .. } => {
                Data::List { offsets, items: Box::new(self.nulls(&data_type.children()[0], 0)?) }
            }
            leaf => {
                let column = Column::from_parts(data_type.clone(), len, validity, leaf);
                return column.with_layout(self.layouts[field.leaves().start]);
            }
        };
        Ok(Column::from_parts(data_type.clone(), len, validity, data))
    }
}

/// Returns `true` if `column` has a null in a slot where its parent is not null.
fn has_nulls_of_its_own(column: &Column, parent: Parent<'_>) -> bool {
    match (column.validity(), parent.validity) {
        (Some(valid), Some(reached)) => !valid.filter(reached).all(),
        (valid, _) => valid.is_some(),
    }
}

/// Appends to `leaves` the file's leaves that the `wanted` fields are read from.
fn add_stored_leaves(
    wanted: &[Field],
    members: &[Mapped],
    metadata: &FileMetaData,
    leaves: &mut Vec<usize>,
) -> Result<()> {
    for field in wanted {
        let mapped = member_with(members, field.leaves().start);
        if let Supply::Reshredded(stored) = &mapped.supply {
            leaves.extend(stored.leaves());
        }
        let Supply::Stored(stored) = &mapped.supply else { continue };
        let before = leaves.len();
        add_stored_leaves(field.data_type().children(), &mapped.children, metadata, leaves)?;
        // Either the field is a leaf, or it is a group with no wanted child in the file. Such a
        // group still needs one leaf, whose levels give the nulls and the list lengths.
        if leaves.len() == before {
            leaves.push(cheapest_leaf(stored, Some(metadata))?);
        }
    }
    Ok(())
}

fn added_bytes(wanted: &[Field], members: &[Mapped]) -> usize {
    let of_field = |field: &Field| {
        let mapped = member_with(members, field.leaves().start);
        match &mapped.supply {
            Supply::Value(value) => value.weight(0..1),
            Supply::Null | Supply::Reshredded(_) => null_bytes(field.data_type()),
            _ => added_bytes(field.data_type().children(), &mapped.children),
        }
    };
    wanted.iter().map(of_field).fold(0, usize::saturating_add)
}

fn null_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(members) => {
            members.iter().map(|one| null_bytes(one.data_type())).fold(0, usize::saturating_add)
        }
        other => slot_bytes(other),
    }
}
