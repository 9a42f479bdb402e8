//! Dynamically typed access to single values, and their text form.

use std::fmt;
use std::ops::Range;

use bytemuck::pod_read_unaligned as read;
use num_bigint::BigInt;

use super::offsets::item_range;
use super::{Column, Data, calendar};
use crate::base::types::{F16, Interval};
use crate::model::schema::{DataType, Field};

/// The value in one slot of a [`Column`]. `Display` is lossless: dates print in ISO 8601, and bytes
/// in hex.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant holds a value of the `DataType` of that name")]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// A signed integer of any width.
    Int(i64),
    /// An unsigned integer of any width.
    UInt(u64),
    Float16(F16),
    Float32(f32),
    Float64(f64),
    Decimal(Decimal<'a>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time {
        nanos: i128,
        utc: bool,
    },
    /// Nanoseconds since 1970. INT96 values are also read as this variant.
    Timestamp {
        nanos: i128,
        utc: bool,
    },
    Interval(Interval),
    Uuid([u8; 16]),
    String(&'a str),
    Binary(&'a [u8]),
    List(Items<'a>),
    /// A map's entries, each a struct of a key and a value.
    Map(Items<'a>),
    Struct(Row<'a>),
}

/// A decimal of any precision. `Display` prints every digit.
#[derive(Debug, Clone, Copy)]
pub struct Decimal<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    scale: u32,
}

/// An iterator over the items of one list, or the entries of one map.
#[derive(Debug, Clone)]
pub struct Items<'a> {
    column: &'a Column,
    range: Range<usize>,
}

/// The fields of one row or struct.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    fields: &'a [Field],
    columns: &'a [Column],
    index: usize,
}

impl Column {
    /// Returns the value at `index`, or [`Value::Null`] if `index` is out of range.
    pub fn value(&self, index: usize) -> Value<'_> {
        if !self.is_valid(index) {
            return Value::Null;
        }
        let bytes = self.bytes_at(index);
        match (&self.data_type, &self.data) {
            (DataType::Struct(fields), Data::Struct(columns)) => {
                Value::Struct(Row { fields, columns, index })
            }
            (nesting, Data::List { offsets, items }) => {
                let items = Items { column: items, range: item_range(offsets, index) };
                if matches!(nesting, DataType::Map(_)) {
                    Value::Map(items)
                } else {
                    Value::List(items)
                }
            }
            (DataType::Boolean, _) => Value::Boolean(bytes == [1]),
            (DataType::Int8, _) => Value::Int(read::<i8>(bytes).into()),
            (DataType::Int16, _) => Value::Int(read::<i16>(bytes).into()),
            (DataType::Int32, _) => Value::Int(read::<i32>(bytes).into()),
            (DataType::Int64, _) => Value::Int(read(bytes)),
            (DataType::UInt8, _) => Value::UInt(read::<u8>(bytes).into()),
            (DataType::UInt16, _) => Value::UInt(read::<u16>(bytes).into()),
            (DataType::UInt32, _) => Value::UInt(read::<u32>(bytes).into()),
            (DataType::UInt64, _) => Value::UInt(read(bytes)),
            (DataType::Float16, _) => Value::Float16(read(bytes)),
            (DataType::Float32, _) => Value::Float32(read(bytes)),
            (DataType::Float64, _) => Value::Float64(read(bytes)),
            (&DataType::Decimal { scale, .. }, _) => {
                // Decimals of over 76 digits stay as Parquet stores them: big-endian bytes.
                let big_endian = self.data_type.is_variable();
                Value::Decimal(Decimal { big_endian, ..Decimal::new(bytes, scale) })
            }
            (DataType::Date, _) => Value::Date(read(bytes)),
            (&DataType::Time { unit, utc }, _) => {
                let steps =
                    if bytes.len() == 4 { read::<i32>(bytes).into() } else { read::<i64>(bytes) };
                Value::Time { nanos: i128::from(steps) * i128::from(unit.nanos()), utc }
            }
            (&DataType::Timestamp { unit, utc }, _) => Value::Timestamp {
                nanos: i128::from(read::<i64>(bytes)) * i128::from(unit.nanos()),
                utc,
            },
            (&DataType::WideTimestamp { unit, utc }, _) => Value::Timestamp {
                nanos: read::<i128>(bytes).saturating_mul(unit.nanos().into()),
                utc,
            },
            (DataType::Int96, _) => Value::Timestamp { nanos: read(bytes), utc: false },
            (DataType::Interval, _) => Value::Interval(read(bytes)),
            (DataType::Uuid, _) => Value::Uuid(read(bytes)),
            (DataType::String, _) => {
                Value::String(simdutf8::basic::from_utf8(bytes).unwrap_or_default())
            }
            _ => Value::Binary(bytes),
        }
    }
}

impl<'a> Decimal<'a> {
    pub(crate) fn new(little_endian: &'a [u8], scale: u32) -> Self {
        Self { bytes: little_endian, big_endian: false, scale }
    }

    pub(crate) fn unscaled(self) -> BigInt {
        if self.big_endian {
            BigInt::from_signed_bytes_be(self.bytes)
        } else {
            BigInt::from_signed_bytes_le(self.bytes)
        }
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self.bytes.try_into() {
            Ok(bytes) if !self.big_endian => i128::from_le_bytes(bytes).to_string(),
            _ => self.unscaled().to_string(),
        };
        let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(self.scale as usize));
        write!(f, "{sign}{whole:0>1}")?;
        if self.scale > 0 {
            write!(f, ".{}{fraction}", "0".repeat(self.scale as usize - fraction.len()))?;
        }
        Ok(())
    }
}

impl<'a> Items<'a> {
    pub(super) fn all(column: &'a Column) -> Self {
        Self { column, range: 0..column.len }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        self.range.next().map(|index| self.column.value(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.range.size_hint()
    }
}

impl ExactSizeIterator for Items<'_> {}

impl<'a> Row<'a> {
    pub(super) fn new(fields: &'a [Field], columns: &'a [Column], index: usize) -> Self {
        Self { fields, columns, index }
    }

    /// Iterates over the name and value of each field.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> {
        self.fields
            .iter()
            .zip(self.columns)
            .map(move |(field, column)| (field.name(), column.value(self.index)))
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_all("{", self.iter(), "}", f, |(name, value), f| write!(f, "{name}: {value}"))
    }
}

fn write_all<T>(
    open: &str,
    items: impl Iterator<Item = T>,
    close: &str,
    f: &mut fmt::Formatter<'_>,
    write: impl Fn(T, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.enumerate() {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write(item, f)?;
    }
    f.write_str(close)
}

/// Writes a float through `shortest`, but spells out infinities. `class` is the same value as an
/// `f64`.
fn write_float(class: f64, shortest: impl fmt::Debug, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match class {
        f64::INFINITY => f.write_str("Infinity"),
        f64::NEG_INFINITY => f.write_str("-Infinity"),
        _ => write!(f, "{shortest:?}"),
    }
}

fn write_hex(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.clone() {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::UInt(value) => write!(f, "{value}"),
            Self::Float16(value) => write_float(value.to_f32().into(), value, f),
            Self::Float32(value) => write_float(value.into(), value, f),
            Self::Float64(value) => write_float(value, value, f),
            Self::Decimal(value) => write!(f, "{value}"),
            Self::Date(days) => calendar::write_date(days.into(), f),
            Self::Time { nanos, utc } => calendar::write_time(nanos, utc, f),
            Self::Timestamp { nanos, utc } => {
                calendar::write_date(nanos.div_euclid(calendar::DAY), f)?;
                f.write_str("T")?;
                calendar::write_time(nanos.rem_euclid(calendar::DAY), utc, f)
            }
            Self::Interval(Interval { months, days, millis }) => {
                write!(f, "P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000)
            }
            Self::Uuid(bytes) => {
                [0..4, 4..6, 6..8, 8..10, 10..16].into_iter().try_for_each(|group| {
                    f.write_str(if group.start == 0 { "" } else { "-" })?;
                    write_hex(&bytes[group], f)
                })
            }
            Self::String(text) => f.write_str(text),
            Self::Binary(bytes) => write_hex(bytes, f),
            Self::List(items) | Self::Map(items) => {
                write_all("[", items, "]", f, |item, f| write!(f, "{item}"))
            }
            Self::Struct(row) => write!(f, "{row}"),
        }
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.data_type, Value::List(Items::all(self)))
    }
}
