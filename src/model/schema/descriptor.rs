//! Describes one leaf column: its paths, types and maximum levels.

use std::sync::Arc;

use super::{ColumnPath, DataType, Field};
use crate::base::types::PhysicalType;

/// What one field on the path to a leaf adds to the leaf's maximum levels. Being nullable adds a
/// definition level. Being a list or a map adds a definition level and a repetition level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layer {
    pub(crate) nullable: bool,
    pub(crate) is_list: bool,
}

/// A leaf of the schema, with everything needed to decode the leaf's pages. Cheap to clone.
#[derive(Debug, Clone)]
pub struct ColumnDescriptor(pub(super) Arc<DescriptorParts>);

#[derive(Debug)]
pub(super) struct DescriptorParts {
    pub(super) field: Field,
    pub(super) physical_type: PhysicalType,
    pub(super) lacks_length: bool,
    pub(super) path: ColumnPath,
    pub(super) stored_path: ColumnPath,
    pub(super) layers: Vec<Layer>,
    pub(super) max_definition_level: u8,
    pub(super) max_repetition_level: u8,
}

impl ColumnDescriptor {
    /// Returns the leaf's index among the schema's leaves.
    pub fn index(&self) -> usize {
        self.0.field.leaves().start
    }

    /// Returns the path that selects this leaf, such as `items.price`.
    pub fn path(&self) -> &ColumnPath {
        &self.0.path
    }

    /// Returns the path through the stored tree, such as `items.list.element.price`.
    pub fn stored_path(&self) -> &ColumnPath {
        &self.0.stored_path
    }

    /// Returns the leaf as a field.
    pub fn field(&self) -> &Field {
        &self.0.field
    }

    /// Returns the type of the decoded values.
    pub fn data_type(&self) -> &DataType {
        self.0.field.data_type()
    }

    /// Returns the type in which the values are stored.
    pub fn physical_type(&self) -> PhysicalType {
        self.0.physical_type
    }

    /// Returns `true` for a `FIXED_LEN_BYTE_ARRAY` leaf whose length the file omits. Only nulls can
    /// be read from such a leaf.
    pub(crate) fn lacks_length(&self) -> bool {
        self.0.lacks_length
    }

    /// Returns the maximum definition level, which is the level of a non-null value.
    pub fn max_definition_level(&self) -> u8 {
        self.0.max_definition_level
    }

    /// Returns the maximum repetition level, which is the number of lists and maps around the leaf.
    pub fn max_repetition_level(&self) -> u8 {
        self.0.max_repetition_level
    }

    /// Returns `true` if both leaves have the same physical type, nesting and nullability, so that
    /// pages of one can be read as pages of the other.
    pub fn is_stored_like(&self, other: &Self) -> bool {
        (self.physical_type(), self.layers()) == (other.physical_type(), other.layers())
    }

    /// Describes the leaf's data type, and everything that [`Self::is_stored_like`] compares. The
    /// text is meant for messages, and its wording may change.
    pub fn describe_storage(&self) -> String {
        let describe = |layer: &Layer| match (layer.nullable, layer.is_list) {
            (true, true) => "optional list",
            (false, true) => "required list",
            (true, false) => "optional",
            (false, false) => "required",
        };
        let layers = Vec::from_iter(self.layers().iter().map(describe)).join(" > ");
        format!("{} stored as {layers} {}", self.data_type(), self.physical_type())
    }

    /// Returns `true` if the leaf is not inside a struct, list or map.
    pub(crate) fn is_top_level(&self) -> bool {
        self.layers().len() == 1
    }

    /// Returns the top-level field with only this leaf in it. A map becomes a list of its entries.
    pub(crate) fn lone_field(&self) -> Field {
        let mut names = Vec::from_iter(self.path().names());
        let mut below = None;
        for (depth, layer) in self.layers().iter().enumerate().rev() {
            let data_type = match below {
                None => self.data_type().clone(),
                Some(item) if layer.is_list => DataType::List(Arc::new(item)),
                Some(member) => DataType::Struct([member].into_iter().collect()),
            };
            // A path has no name for the item of a list.
            let is_item = depth > 0 && self.layers()[depth - 1].is_list;
            let name = if is_item { None } else { names.pop() };
            below = Some(Field::new(name.unwrap_or("element"), data_type, layer.nullable));
        }
        below.unwrap_or_else(|| self.field().clone())
    }

    /// Returns one layer for each field from the top level down to the leaf itself.
    pub(crate) fn layers(&self) -> &[Layer] {
        &self.0.layers
    }
}
