//! What is known of one leaf.

use std::sync::Arc;

use super::{ColumnPath, DataType, Field};
use crate::base::types::PhysicalType;

/// What one field on the way to a leaf adds to its levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layer {
    pub(crate) nullable: bool,
    pub(crate) is_list: bool,
}

/// A leaf of the schema: all that is needed to decode its pages. Cheap to clone.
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
    /// Its place among the schema's leaves.
    pub fn index(&self) -> usize {
        self.0.field.leaves().start
    }

    /// The path by which it is selected, such as `items.price`.
    pub fn path(&self) -> &ColumnPath {
        &self.0.path
    }

    /// The path through the stored tree, such as `items.list.element.price`.
    pub fn stored_path(&self) -> &ColumnPath {
        &self.0.stored_path
    }

    /// The leaf as a field.
    pub fn field(&self) -> &Field {
        &self.0.field
    }

    /// What its values mean.
    pub fn data_type(&self) -> &DataType {
        self.0.field.data_type()
    }

    /// How its values are stored.
    pub fn physical_type(&self) -> PhysicalType {
        self.0.physical_type
    }

    /// Whether it is of fixed length, but its file does not say which. Only nulls can be read.
    pub(crate) fn lacks_length(&self) -> bool {
        self.0.lacks_length
    }

    /// The definition level of a value that is present.
    pub fn max_definition_level(&self) -> u8 {
        self.0.max_definition_level
    }

    /// How many lists it lies within.
    pub fn max_repetition_level(&self) -> u8 {
        self.0.max_repetition_level
    }

    /// Whether pages of one can be read as pages of the other.
    pub fn is_stored_like(&self, other: &Self) -> bool {
        (self.physical_type(), self.layers()) == (other.physical_type(), other.layers())
    }

    /// Its type and how it is stored, with all that [`Self::is_stored_like`] compares. It is for
    /// messages, and its wording may change.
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

    /// Whether it is in no struct, list or map.
    pub(crate) fn is_top_level(&self) -> bool {
        self.layers().len() == 1
    }

    /// One layer for each field from the top down to the leaf itself.
    pub(crate) fn layers(&self) -> &[Layer] {
        &self.0.layers
    }
}
