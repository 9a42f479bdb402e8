//! Each value's place in its type's order.

use num_bigint::BigInt;

use crate::base::types::PhysicalType;
use crate::model::column::{Column, Value};
use crate::model::schema::{ColumnDescriptor, DataType, LogicalType};

/// A value's place in its type's order. All keys of one type use one variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Int(i128),
    /// A decimal of more than 38 digits.
    Big(BigInt),
    Bytes(Vec<u8>),
}

impl Key {
    pub(crate) fn into_integer(self) -> Option<i128> {
        if let Self::Int(integer) = self { Some(integer) } else { None }
    }

    pub(crate) fn into_bytes(self) -> Option<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// The place of a float with these `bits`, sign-extended. Both zeros share one, and every NaN
/// comes straight after infinity.
#[inline(always)]
pub(crate) fn float_key<const BITS: u32>(bits: i64) -> i64 {
    let infinity = match BITS {
        16 => 0x7c00,
        32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits() as i64,
    };
    match bits & (i64::MAX >> (64 - BITS)) {
        magnitude if magnitude > infinity => infinity + 1,
        magnitude if bits < 0 => -magnitude,
        magnitude => magnitude,
    }
}

/// Whether the format gives the column's values an order at all.
pub(crate) fn is_ordered(column: &ColumnDescriptor) -> bool {
    let is_shape = matches!(
        column.field().logical_type(),
        Some(LogicalType::Geometry { .. } | LogicalType::Geography { .. })
    );
    let is_unknown = column.has_ignored_annotation()
        || matches!(column.physical_type(), PhysicalType::Unknown(_));
    !(is_shape || is_unknown || matches!(column.data_type(), DataType::Interval | DataType::Null))
}

impl Column {
    /// The key of a leaf's slot, or `None` if it is null.
    pub(crate) fn key(&self, index: usize) -> Option<Key> {
        let bytes = self.is_valid(index).then(|| self.bytes_at(index))?;
        let integer = || {
            let negative =
                !self.data_type().is_unsigned() && bytes.last().is_some_and(|&top| top >= 0x80);
            bytes
                .iter()
                .rev()
                .fold(-i128::from(negative), |value, &byte| value << 8 | i128::from(byte))
        };
        Some(match self.data_type() {
            DataType::Float16 => Key::Int(float_key::<16>(integer() as i64).into()),
            DataType::Float32 => Key::Int(float_key::<32>(integer() as i64).into()),
            DataType::Float64 => Key::Int(float_key::<64>(integer() as i64).into()),
            DataType::Decimal { precision: 39.., .. }
                if let Value::Decimal(decimal) = self.value(index) =>
            {
                Key::Big(decimal.unscaled())
            }
            _ if self.data_type().is_ordered_as_bytes() => Key::Bytes(bytes.to_vec()),
            _ => Key::Int(integer()),
        })
    }
}

impl DataType {
    pub(crate) fn is_ordered_as_bytes(&self) -> bool {
        matches!(
            self,
            Self::String | Self::Binary | Self::FixedBinary(_) | Self::Uuid | Self::Interval
        )
    }
}
