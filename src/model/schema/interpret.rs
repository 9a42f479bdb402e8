//! Derives fields and leaves from the stored tree, by the format's rules for annotations, lists and
//! maps. That includes the backward-compatibility rules for legacy lists and maps.

use std::sync::Arc;

use super::descriptor::{DescriptorParts, Layer};
use super::logical::MOST_DIGITS;
use super::{
    ColumnDescriptor, ColumnPath, DataType, Field, Fields, LogicalType, Node, Repetition, TimeUnit,
};
use crate::base::types::PhysicalType;

pub(super) fn interpret(root: &Node) -> (Fields, Vec<ColumnDescriptor>) {
    let columns = Vec::with_capacity(root.children.len());
    let mut walk = Interpreter { columns, ..Interpreter::default() };
    let fields = walk.members(root);
    (fields, walk.columns)
}

/// Walks the stored tree depth first, tracking the path from the root to the current node.
///
/// The methods return `None` for a group that contains no leaf, which drops the group from the
/// fields.
#[derive(Default)]
struct Interpreter {
    path: Vec<Arc<str>>,
    stored_path: Vec<Arc<str>>,
    layers: Vec<Layer>,
    columns: Vec<ColumnDescriptor>,
}

impl Interpreter {
    fn members(&mut self, group: &Node) -> Fields {
        let member = |node: &Node| {
            self.path.push(node.name.clone());
            let field = self.inside(node, |walk| walk.field(node));
            self.path.pop();
            field
        };
        let mut fields = Vec::with_capacity(group.children.len());
        fields.extend(group.children.iter().filter_map(member));
        fields.into_iter().collect()
    }

    /// Calls `visit` with `node` appended to the stored path.
    fn inside<T>(&mut self, node: &Node, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.stored_path.push(node.name.clone());
        let visited = visit(self);
        self.stored_path.pop();
        visited
    }

    fn field(&mut self, node: &Node) -> Option<Field> {
        if node.repetition != Repetition::Repeated {
            return self.single(node, node.repetition == Repetition::Optional);
        }
        // A repeated node that is not the middle level of a list or map is a required list of
        // required items.
        let list = self.layer(node, Layer { nullable: false, is_list: true }, |walk| {
            let item = walk.single(node, false)?;
            Some(DataType::List(Arc::new(Field { id: None, ..item })))
        })?;
        Some(Field { physical_type: None, ..list.with_logical_type(LogicalType::List) })
    }

    /// Returns the field for one occurrence of `node`, ignoring the node's repetition.
    fn single(&mut self, node: &Node, nullable: bool) -> Option<Field> {
        if let Some(physical_type) = node.physical_type {
            return Some(self.leaf(node, physical_type, nullable));
        }
        let repeated = match &node.children[..] {
            [only] if only.repetition == Repetition::Repeated => Some(only),
            _ => None,
        };
        let list = Layer { nullable, is_list: true };
        match (&node.logical_type, repeated) {
            (Some(LogicalType::List), Some(repeated)) => self.layer(node, list, |walk| {
                let item = walk.inside(repeated, |walk| match element_of(node, repeated) {
                    Some(element) => walk.inside(element, |walk| walk.field(element)),
                    None => walk.single(repeated, false),
                });
                Some(DataType::List(Arc::new(item?)))
            }),
            (Some(LogicalType::Map | LogicalType::MapKeyValue), Some(entries)) => {
                self.layer(node, list, |walk| walk.inside(entries, |walk| walk.map(entries)))
            }
            _ => self.structure(node, nullable),
        }
    }

    /// Interprets the repeated group of a map. Anything but a key and a value, such as a key alone,
    /// becomes a list.
    fn map(&mut self, entries: &Node) -> Option<DataType> {
        let entry = match &entries.children[..] {
            [] => self.single(entries, false)?,
            [key] => self.inside(key, |walk| walk.field(key))?,
            _ => self.structure(entries, false)?,
        };
        let is_pair = entries.children.len() == 2 && entry.data_type.children().len() == 2;
        Some(if is_pair { DataType::Map(Arc::new(entry)) } else { DataType::List(Arc::new(entry)) })
    }

    fn structure(&mut self, node: &Node, nullable: bool) -> Option<Field> {
        self.layer(node, Layer { nullable, is_list: false }, |walk| {
            let fields = walk.members(node);
            if fields.is_empty() { None } else { Some(DataType::Struct(fields)) }
        })
    }

    /// Builds the field for a nested `node`, with `layer` applied to every leaf that `contents`
    /// visits.
    fn layer(
        &mut self,
        node: &Node,
        layer: Layer,
        contents: impl FnOnce(&mut Self) -> Option<DataType>,
    ) -> Option<Field> {
        let first_leaf = self.columns.len();
        self.layers.push(layer);
        let data_type = contents(self);
        self.layers.pop();
        Some(field_of(node, data_type?, layer.nullable, first_leaf..self.columns.len()))
    }

    fn leaf(&mut self, node: &Node, physical_type: PhysicalType, nullable: bool) -> Field {
        let data_type = (node.logical_type.as_ref())
            .and_then(|logical_type| annotated_type(logical_type, physical_type))
            .unwrap_or_else(|| plain_type(physical_type));
        let field = field_of(node, data_type, nullable, self.columns.len()..self.columns.len() + 1);
        let layers = [&self.layers[..], &[Layer { nullable, is_list: false }]].concat();
        let lists = layers.iter().filter(|layer| layer.is_list).count();
        let optionals = layers.iter().filter(|layer| layer.nullable).count();
        let path = ColumnPath::new(self.path.iter().cloned());
        let stored_path = match self.stored_path == self.path {
            true => path.clone(),
            false => ColumnPath::new(self.stored_path.iter().cloned()),
        };
        self.columns.push(ColumnDescriptor(Arc::new(DescriptorParts {
            field: field.clone(),
            physical_type,
            lacks_length: node.lacks_length,
            path,
            stored_path,
            layers,
            max_definition_level: (lists + optionals) as u8,
            max_repetition_level: lists as u8,
        })));
        field
    }
}

fn field_of(
    node: &Node,
    data_type: DataType,
    nullable: bool,
    leaves: std::ops::Range<usize>,
) -> Field {
    Field {
        name: node.name.clone(),
        data_type,
        nullable,
        id: node.id,
        logical_type: node.logical_type.clone(),
        physical_type: node.physical_type,
        unknown_annotation: node.unknown_annotation.clone(),
        leaves,
    }
}

/// Returns the element of a three-level list, or `None` for a legacy two-level list, in which the
/// repeated node is itself the element.
fn element_of<'a>(list: &Node, repeated: &'a Node) -> Option<&'a Node> {
    let legacy_name =
        &*repeated.name == "array" || repeated.name.strip_suffix("_tuple") == Some(&list.name);
    match &repeated.children[..] {
        [only] if only.repetition != Repetition::Repeated && !legacy_name => Some(only),
        _ => None,
    }
}

/// Returns the data type of a leaf that has no annotation.
pub(super) fn plain_type(physical_type: PhysicalType) -> DataType {
    match physical_type {
        PhysicalType::Boolean => DataType::Boolean,
        PhysicalType::Int32 => DataType::Int32,
        PhysicalType::Int64 => DataType::Int64,
        PhysicalType::Int96 => DataType::Int96,
        PhysicalType::Float => DataType::Float32,
        PhysicalType::Double => DataType::Float64,
        PhysicalType::ByteArray | PhysicalType::Unknown(_) => DataType::Binary,
        PhysicalType::FixedLenByteArray(width) => DataType::FixedBinary(width),
    }
}

/// Returns the data type of an annotated leaf, or `None` if the annotation is not valid for the
/// physical type.
pub(super) fn annotated_type(
    logical_type: &LogicalType,
    physical_type: PhysicalType,
) -> Option<DataType> {
    use {LogicalType as L, PhysicalType as P};
    Some(match (logical_type, physical_type) {
        (L::Null, _) => DataType::Null,
        (L::String | L::Enum | L::Json, P::ByteArray) => DataType::String,
        (L::Bson | L::Geometry { .. } | L::Geography { .. }, P::ByteArray) => DataType::Binary,
        (L::Uuid, P::FixedLenByteArray(16)) => DataType::Uuid,
        (L::Float16, P::FixedLenByteArray(2)) => DataType::Float16,
        (L::Interval, P::FixedLenByteArray(12)) => DataType::Interval,
        (L::Date, P::Int32) => DataType::Date,
        (&L::Time { unit: unit @ TimeUnit::Millis, utc }, P::Int32)
        | (&L::Time { unit: unit @ (TimeUnit::Micros | TimeUnit::Nanos), utc }, P::Int64) => {
            DataType::Time { unit, utc }
        }
        (&L::Timestamp { unit, utc }, P::Int64) => DataType::Timestamp { unit, utc },
        (&L::Timestamp { unit, utc }, P::FixedLenByteArray(12)) => {
            DataType::WideTimestamp { unit, utc }
        }
        (&L::Integer { bits, signed }, _) => match (bits, signed, physical_type) {
            (8, true, P::Int32) => DataType::Int8,
            (16, true, P::Int32) => DataType::Int16,
            (32, true, P::Int32) => DataType::Int32,
            (64, true, P::Int64) => DataType::Int64,
            (8, false, P::Int32) => DataType::UInt8,
            (16, false, P::Int32) => DataType::UInt16,
            (32, false, P::Int32) => DataType::UInt32,
            (64, false, P::Int64) => DataType::UInt64,
            _ => return None,
        },
        (&L::Decimal { precision, scale }, _) if scale <= precision => {
            let most_digits = match physical_type {
                P::Int32 | P::Int64 => 38,
                P::ByteArray | P::FixedLenByteArray(_) => MOST_DIGITS,
                _ => return None,
            };
            (1..=most_digits)
                .contains(&precision)
                .then_some(DataType::Decimal { precision, scale })?
        }
        _ => return None,
    })
}

impl ColumnDescriptor {
    /// Returns `true` if the leaf's annotation is ignored, because the annotation is unknown or not
    /// valid for the physical type.
    pub fn has_ignored_annotation(&self) -> bool {
        let annotation = self.field().logical_type();
        annotation
            .is_some_and(|annotation| annotated_type(annotation, self.physical_type()).is_none())
    }
}
