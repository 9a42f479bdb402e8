//! The schema's tree, as the footer stores it.

use std::sync::Arc;

use marquetry_format::{FieldRepetitionType, SchemaElement, Type};

use super::LogicalType;
use super::logical::{MOST_DIGITS, decimal_bytes};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::PhysicalType;

/// How often a node occurs in its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Repetition {
    /// Exactly once.
    Required,
    /// At most once.
    Optional,
    /// Any number of times.
    Repeated,
}

/// A group or a leaf of the stored tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub(super) name: Arc<str>,
    pub(super) repetition: Repetition,
    pub(super) id: Option<i32>,
    pub(super) logical_type: Option<LogicalType>,
    /// An annotation that this version does not know, serialized as a Thrift schema element that
    /// holds only the annotation.
    pub(super) unknown_annotation: Option<Arc<[u8]>>,
    pub(super) physical_type: Option<PhysicalType>,
    /// Whether the file omits the length of a `FIXED_LEN_BYTE_ARRAY`. The length in `physical_type`
    /// is then a placeholder.
    pub(super) lacks_length: bool,
    pub(super) children: Vec<Node>,
}

impl Node {
    pub(super) fn group(name: &str, repetition: Repetition, children: Vec<Self>) -> Self {
        Self {
            name: name.into(),
            repetition,
            id: None,
            logical_type: None,
            unknown_annotation: None,
            physical_type: None,
            lacks_length: false,
            children,
        }
    }

    /// Returns the node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns how often the node occurs in its parent.
    pub fn repetition(&self) -> Repetition {
        self.repetition
    }

    /// Returns the field id, if there is one.
    pub fn id(&self) -> Option<i32> {
        self.id
    }

    /// Returns the logical type annotation, if there is one.
    pub fn logical_type(&self) -> Option<&LogicalType> {
        self.logical_type.as_ref()
    }

    /// Returns a leaf's physical type, or `None` for a group.
    pub fn physical_type(&self) -> Option<PhysicalType> {
        self.physical_type
    }

    /// Returns a group's children. A leaf has none.
    pub fn children(&self) -> &[Self] {
        &self.children
    }

    /// Rebuilds the tree from the footer's depth-first list of elements.
    pub(super) fn from_thrift(elements: Vec<SchemaElement>, limits: &Limits) -> Result<Self> {
        let mut elements = elements.into_iter();
        let root = Self::read(&mut elements, 0, limits)?;
        ensure!(
            elements.len() == 0,
            Corrupt,
            "the schema has {} nodes outside its root",
            elements.len()
        );
        // Each leaf stores its whole path, so memory grows with the sum of the leaves' depths.
        limits.schema_width.check(root.total_depth(0) / 8)?;
        Ok(root)
    }

    /// Returns the sum of the depths of the leaves at or beneath this node, which is at `depth`.
    fn total_depth(&self, depth: usize) -> usize {
        self.children.iter().map(|child| child.total_depth(depth + 1)).sum::<usize>().max(depth)
    }

    fn read(
        elements: &mut std::vec::IntoIter<SchemaElement>,
        depth: usize,
        limits: &Limits,
    ) -> Result<Self> {
        limits.schema_depth.check(depth)?;
        let Some(element) = elements.next() else {
            bail!(Corrupt, "the schema lacks some of its nodes")
        };
        let name = &element.name;
        let repetition = match element.repetition_type {
            _ if depth == 0 => Repetition::Required,
            Some(FieldRepetitionType::REQUIRED) | None => Repetition::Required,
            Some(FieldRepetitionType::OPTIONAL) => Repetition::Optional,
            Some(FieldRepetitionType::REPEATED) => Repetition::Repeated,
            _ => bail!(Corrupt, "field {name:?} has no valid repetition"),
        };
        let count = element.num_children.unwrap_or(0);
        ensure!(count >= 0, Corrupt, "group {name:?} has {count} children");
        let logical_type = LogicalType::read(&element);
        // The root and any node with children are groups, even if the writer gave them a physical
        // type.
        let stored_type = element.physical_type.filter(|_| count == 0 && depth > 0);
        let length = element.type_length.filter(|&length| length > 0).map(|length| length as usize);
        let width = length.unwrap_or_else(|| placeholder_length(logical_type.as_ref()));
        let children =
            (0..count).map(|_| Self::read(elements, depth + 1, limits)).collect::<Result<_>>()?;
        Ok(Self {
            unknown_annotation: LogicalType::keep_unknown(&element),
            name: element.name.into(),
            repetition,
            id: element.field_id,
            logical_type,
            physical_type: stored_type.map(|stored| physical_type(stored, width)),
            lacks_length: stored_type == Some(Type::FIXED_LEN_BYTE_ARRAY) && length.is_none(),
            children,
        })
    }

    /// Removes the `STRING`, `ENUM` and `JSON` annotations throughout the tree, so that strings are
    /// read as binary.
    pub(super) fn strip_string_annotations(&mut self) {
        use LogicalType::{Enum, Json, String};
        self.logical_type.take_if(|annotation| matches!(annotation, String | Enum | Json));
        for child in &mut self.children {
            child.strip_string_annotations();
        }
    }

    /// Flattens the tree depth first, as the footer stores it. `self` must be the root.
    pub(crate) fn to_thrift(&self) -> Vec<SchemaElement> {
        let mut elements = Vec::new();
        self.write(&mut elements);
        elements[0].repetition_type = None;
        elements
    }

    fn write(&self, elements: &mut Vec<SchemaElement>) {
        let mut element = SchemaElement {
            name: self.name.to_string(),
            field_id: self.id,
            physical_type: self.physical_type.map(PhysicalType::to_thrift),
            num_children: self.physical_type.is_none().then_some(self.children.len() as i32),
            repetition_type: Some(match self.repetition {
                Repetition::Required => FieldRepetitionType::REQUIRED,
                Repetition::Optional => FieldRepetitionType::OPTIONAL,
                Repetition::Repeated => FieldRepetitionType::REPEATED,
            }),
            ..SchemaElement::default()
        };
        if let Some(PhysicalType::FixedLenByteArray(width)) = self.physical_type {
            element.type_length = Some(width as i32);
        }
        if let Some(logical_type) = &self.logical_type {
            logical_type.write(&mut element);
        }
        if let Some(unknown) = &self.unknown_annotation {
            LogicalType::restore_unknown(unknown, &mut element);
        }
        elements.push(element);
        for child in &self.children {
            child.write(elements);
        }
    }
}

/// Returns a placeholder length that suits the annotation, for a `FIXED_LEN_BYTE_ARRAY` whose
/// length the file omits.
fn placeholder_length(logical_type: Option<&LogicalType>) -> usize {
    match logical_type {
        Some(&LogicalType::Decimal { precision, .. }) => decimal_bytes(precision.min(MOST_DIGITS)),
        Some(LogicalType::Uuid) => 16,
        Some(LogicalType::Interval | LogicalType::Timestamp { .. }) => 12,
        Some(LogicalType::Float16) => 2,
        _ => 1,
    }
}

fn physical_type(stored: Type, width: usize) -> PhysicalType {
    match stored {
        Type::BOOLEAN => PhysicalType::Boolean,
        Type::INT32 => PhysicalType::Int32,
        Type::INT64 => PhysicalType::Int64,
        Type::INT96 => PhysicalType::Int96,
        Type::FLOAT => PhysicalType::Float,
        Type::DOUBLE => PhysicalType::Double,
        Type::BYTE_ARRAY => PhysicalType::ByteArray,
        Type::FIXED_LEN_BYTE_ARRAY => PhysicalType::FixedLenByteArray(width),
        Type(id) => PhysicalType::Unknown(id),
    }
}

impl PhysicalType {
    pub(crate) fn to_thrift(self) -> Type {
        match self {
            Self::Boolean => Type::BOOLEAN,
            Self::Int32 => Type::INT32,
            Self::Int64 => Type::INT64,
            Self::Int96 => Type::INT96,
            Self::Float => Type::FLOAT,
            Self::Double => Type::DOUBLE,
            Self::ByteArray => Type::BYTE_ARRAY,
            Self::FixedLenByteArray(_) => Type::FIXED_LEN_BYTE_ARRAY,
            Self::Unknown(id) => Type(id),
        }
    }
}
