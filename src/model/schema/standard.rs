//! Builds the stored tree from fields, in the standard form that the format tells writers to use.

use super::interpret::{annotated_type, plain_type};
use super::logical::decimal_bytes;
use super::{DataType, Field, LogicalType, Node, Repetition, TimeUnit};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::PhysicalType;

pub(super) fn node_of(field: &Field, depth: usize) -> Result<Node> {
    Limits::default().schema_depth.check(depth + 1)?;
    let name = field.name();
    let renamed = |child: &Field, name: &str| {
        Ok::<_, crate::base::error::Error>(Node { name: name.into(), ..node_of(child, depth + 2)? })
    };
    let (physical_type, logical_type, children) = match &field.data_type {
        DataType::List(item) => {
            let list = Node::group("list", Repetition::Repeated, vec![renamed(item, "element")?]);
            (None, Some(LogicalType::List), vec![list])
        }
        DataType::Map(entry) => {
            let DataType::Struct(parts) = &entry.data_type else {
                bail!(Misuse, "map {name:?} has no struct of entries")
            };
            let [key, value] = &parts[..] else {
                bail!(Misuse, "map {name:?} needs a key and a value")
            };
            let key = Node { repetition: Repetition::Required, ..renamed(key, "key")? };
            let entries =
                Node::group("key_value", Repetition::Repeated, vec![key, renamed(value, "value")?]);
            (None, Some(LogicalType::Map), vec![entries])
        }
        DataType::Struct(fields) => {
            ensure!(
                !fields.is_empty(),
                Misuse,
                "struct {name:?} has no fields, so it cannot be stored"
            );
            let children =
                fields.iter().map(|child| node_of(child, depth + 1)).collect::<Result<_>>()?;
            let kept = |kind: &LogicalType| {
                matches!(kind, LogicalType::Variant { .. } | LogicalType::File)
            };
            (None, field.logical_type.clone().filter(kept), children)
        }
        _ => {
            let (physical_type, logical_type) = storage_of(field)?;
            (Some(physical_type), logical_type, Vec::new())
        }
    };
    let repetition = if field.nullable { Repetition::Optional } else { Repetition::Required };
    Ok(Node {
        name: field.name.clone(),
        repetition,
        id: field.id,
        logical_type: logical_type
            .or(field.unknown_annotation.as_ref().map(|_| LogicalType::Unrecognized)),
        unknown_annotation: field.unknown_annotation.clone(),
        physical_type,
        lacks_length: false,
        children,
    })
}

/// Chooses a leaf's physical and logical type: the field's own choices where they suit the data
/// type, and otherwise the defaults.
fn storage_of(field: &Field) -> Result<(PhysicalType, Option<LogicalType>)> {
    let Field { name, data_type, .. } = field;
    let (usual_storage, usual_annotation) = usual_storage(data_type);
    let physical_type = field
        .physical_type
        .filter(|&storage| data_type.has_room_in(storage))
        .unwrap_or(usual_storage);
    let fits = |annotation: &LogicalType| {
        annotated_type(annotation, physical_type).as_ref() == Some(data_type)
    };
    let logical_type = field.logical_type.clone().filter(fits).or(usual_annotation);
    let is_storable = match physical_type {
        PhysicalType::Unknown(_) => false,
        PhysicalType::FixedLenByteArray(width) if width == 0 || width > i32::MAX as usize => false,
        _ => logical_type.as_ref().map_or(plain_type(physical_type) == *data_type, fits),
    };
    ensure!(
        is_storable,
        Misuse,
        "field {name:?} of type {data_type} cannot be stored as {physical_type}"
    );
    Ok((physical_type, logical_type))
}

impl DataType {
    /// Returns `false` if `self` is a decimal whose precision is too large for `storage`. The
    /// format forbids that, so the writer checks. The reader is more lenient.
    pub(crate) fn has_room_in(&self, storage: PhysicalType) -> bool {
        let (&Self::Decimal { precision, .. }, Some(width)) = (self, storage.width()) else {
            return true;
        };
        decimal_bytes(precision) <= width
    }
}

/// Returns the default physical and logical type for a leaf of `data_type`.
fn usual_storage(data_type: &DataType) -> (PhysicalType, Option<LogicalType>) {
    use {LogicalType as L, PhysicalType as P};
    let integer = |bits, signed| {
        (if bits == 64 { P::Int64 } else { P::Int32 }, Some(L::Integer { bits, signed }))
    };
    match *data_type {
        DataType::Null => (P::Int32, Some(L::Null)),
        DataType::Boolean => (P::Boolean, None),
        DataType::Int8 => integer(8, true),
        DataType::Int16 => integer(16, true),
        DataType::Int32 => (P::Int32, None),
        DataType::Int64 => (P::Int64, None),
        DataType::UInt8 => integer(8, false),
        DataType::UInt16 => integer(16, false),
        DataType::UInt32 => integer(32, false),
        DataType::UInt64 => integer(64, false),
        DataType::Float16 => (P::FixedLenByteArray(2), Some(L::Float16)),
        DataType::Float32 => (P::Float, None),
        DataType::Float64 => (P::Double, None),
        DataType::Decimal { precision, scale } => {
            let storage = match precision {
                ..=9 => P::Int32,
                10..=18 => P::Int64,
                19..=76 => P::FixedLenByteArray(decimal_bytes(precision)),
                _ => P::ByteArray,
            };
            (storage, Some(L::Decimal { precision, scale }))
        }
        DataType::Date => (P::Int32, Some(L::Date)),
        DataType::Time { unit, utc } => (
            if unit == TimeUnit::Millis { P::Int32 } else { P::Int64 },
            Some(L::Time { unit, utc }),
        ),
        DataType::Timestamp { unit, utc } => (P::Int64, Some(L::Timestamp { unit, utc })),
        DataType::WideTimestamp { unit, utc } => {
            (P::FixedLenByteArray(12), Some(L::Timestamp { unit, utc }))
        }
        DataType::Int96 => (P::Int96, None),
        DataType::Interval => (P::FixedLenByteArray(12), Some(L::Interval)),
        DataType::Uuid => (P::FixedLenByteArray(16), Some(L::Uuid)),
        DataType::String => (P::ByteArray, Some(L::String)),
        DataType::FixedBinary(width) => (P::FixedLenByteArray(width), None),
        DataType::Binary | DataType::List(_) | DataType::Map(_) | DataType::Struct(_) => {
            (P::ByteArray, None)
        }
    }
}
