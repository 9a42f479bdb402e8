//! Maps each value to a key that sorts in the order of the value's type.

use num_bigint::BigInt;

use crate::base::types::PhysicalType;
use crate::model::column::{Column, Value};
use crate::model::schema::{ColumnDescriptor, DataType, LogicalType};

/// A comparable form of a value. All keys of one data type use the same variant.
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

/// Returns the sort key of a `BITS`-bit float, given the float's sign-extended `bits`. Both zeros
/// have the same key. All NaNs have the same key, just above positive infinity.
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

/// Returns `true` if the Parquet format defines a sort order for the column's values.
pub(crate) fn is_ordered(column: &ColumnDescriptor) -> bool {
    let is_geo = matches!(
        column.field().logical_type(),
        Some(LogicalType::Geometry { .. } | LogicalType::Geography { .. })
    );
    let is_unknown = column.has_ignored_annotation()
        || matches!(column.physical_type(), PhysicalType::Unknown(_));
    !(is_geo || is_unknown || matches!(column.data_type(), DataType::Interval | DataType::Null))
}

impl Column {
    /// Returns the key of the value at `index` in a leaf column, or `None` if the value is null.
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
    /// Returns `true` if values compare lexicographically, as unsigned bytes.
    pub(crate) fn is_ordered_as_bytes(&self) -> bool {
        matches!(
            self,
            Self::String | Self::Binary | Self::FixedBinary(_) | Self::Uuid | Self::Interval
        )
    }
}
