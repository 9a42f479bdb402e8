//! Converts a leaf's values to another type, exactly or not at all.
//!
//! ```
//! use marquetry::{Column, schema::DataType};
//! use marquetry_jobs::cast::cast;
//!
//! let texts = Column::from_values(["7", "300"])?;
//! assert_eq!(cast(&texts, &DataType::Int16)?.values::<i16>()?, [7, 300]);
//! assert!(cast(&texts, &DataType::Int8).is_err());
//! # Ok::<(), marquetry::Error>(())
//! ```

mod slots;
mod text;

use marquetry::column::{Column, Data, Value};
use marquetry::error::Result;
use marquetry::schema::DataType;

use self::slots::Slot;

#[derive(PartialEq)]
enum Kind {
    /// Booleans too, as 0 and 1.
    Number,
    Instant,
    TimeOfDay,
    Other,
}

fn kind_of(data_type: &DataType) -> Kind {
    use DataType::*;
    match data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Kind::Number,
        Float16 | Float32 | Float64 | Decimal { .. } => Kind::Number,
        Date | Timestamp { .. } | WideTimestamp { .. } | Int96 => Kind::Instant,
        Time { .. } => Kind::TimeOfDay,
        _ => Kind::Other,
    }
}

fn is_utc(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Timestamp { utc: true, .. } | WideTimestamp { utc: true, .. })
}

/// Returns `true` if [`cast`] takes columns of `source`, though a value may still not fit `target`.
/// Besides the [promotions](DataType::promotes_to), these casts exist:
///
/// - Between numbers and booleans, between dates and timestamps, and between times of day. A
///   timestamp in UTC stays in UTC. A local one may become one in UTC, with the same digits.
/// - Each of those and a UUID to a string and back. A decimal may have up to 38 digits.
/// - Bytes of a fixed length to binary.
pub fn can_cast(source: &DataType, target: &DataType) -> bool {
    use DataType::*;
    let has_text = |data_type| kind_of(data_type) != Kind::Other || *data_type == Uuid;
    match (source, target) {
        _ if source.promotes_to(target) => true,
        (_, Decimal { precision: 39.., .. } | WideTimestamp { .. } | Int96) => false,
        (String, other) | (other, String) => has_text(other),
        (FixedBinary(_), Binary) => true,
        _ if is_utc(source) => is_utc(target),
        _ => kind_of(source) == kind_of(target) && kind_of(source) != Kind::Other,
    }
}

/// Converts the values of a leaf to `target`. Nulls stay null.
///
/// A number becomes a float only if the float equals it. Text and decimals become the nearest float,
/// if that prints with the same digits: so `0.1` does, and `9007199254740993` does not.
///
/// # Errors
///
/// `Misuse` unless [`can_cast`], and `Unsupported` at the first value that would change.
pub fn cast(column: &Column, target: &DataType) -> Result<Column> {
    let source = column.data_type();
    ensure!(can_cast(source, target), Misuse, "{source} cannot be cast to {target}");
    let values = (0..column.len()).map(|slot| column.is_valid(slot).then(|| column.value(slot)));
    match (source, target) {
        _ if source.promotes_to(target) => column.promote(target),
        (_, DataType::String) => {
            let texts = Vec::from_iter(values.map(|value| Some(value?.to_string())));
            Column::from_options(texts.iter().map(Option::as_deref))
        }
        (_, DataType::Binary) => Column::from_options(values.map(|value| match value? {
            Value::Binary(bytes) => Some(bytes),
            _ => None,
        })),
        (DataType::String, _) => {
            let parser = text::Parser::new(target)?;
            fill(
                column,
                target,
                column.iter::<&str>()?,
                |text| parser.parse(text),
                |text| format!("{text:?}"),
            )
        }
        _ => {
            let parser = text::Parser::new(target)?;
            fill(column, target, values, |value| convert(value, target, &parser), Value::to_string)
        }
    }
}

fn convert(value: &Value<'_>, target: &DataType, parser: &text::Parser) -> Option<Slot> {
    let float = |number: f64| match slots::nearest_float(number, target) {
        Some((nearest, slot)) => (nearest == number || number.is_nan()).then_some(slot),
        None if number.fract() == 0.0 && number.abs() < 2f64.powi(127) => {
            slots::of_integer(number as i128, target)
        }
        None => parser.parse(&value.to_string()),
    };
    match *value {
        Value::Boolean(value) => slots::of_integer(value.into(), target),
        Value::Int(number) => slots::of_integer(number.into(), target),
        Value::UInt(number) => slots::of_integer(number.into(), target),
        Value::Float16(number) => float(number.to_f32().into()),
        Value::Float32(number) => float(number.into()),
        Value::Float64(number) => float(number),
        Value::Decimal(number) => parser.parse(&number.to_string()),
        Value::Date(days) => slots::of_nanos(i128::from(days) * slots::DAY, target),
        Value::Time { nanos, .. } | Value::Timestamp { nanos, .. } => {
            slots::of_nanos(nanos, target)
        }
        _ => None,
    }
}

/// Makes a column of `target` with the nulls of `source`, from the slot of each of its `values`.
fn fill<V>(
    source: &Column,
    target: &DataType,
    values: impl Iterator<Item = Option<V>>,
    slot_of: impl Fn(&V) -> Option<Slot>,
    show: impl Fn(&V) -> String,
) -> Result<Column> {
    let width = target.width().unwrap_or(1);
    let mut bytes = Vec::with_capacity(source.len() * width + size_of::<Slot>());
    for value in values {
        let slot = value.map_or(Ok(0), |value| {
            slot_of(&value)
                .ok_or_else(|| error!(Unsupported, "{} does not fit {target}", show(&value)))
        })?;
        // A copy of a fixed size is quicker than one of `width` bytes.
        bytes.extend_from_slice(&slot.to_le_bytes());
        bytes.truncate(bytes.len() - size_of::<Slot>() + width);
    }
    let data = match target {
        DataType::Boolean => Data::Boolean(bytes.iter().map(|&byte| byte == 1).collect()),
        _ => Data::Fixed(bytes.into()),
    };
    Column::new(target.clone(), source.len(), source.validity().cloned(), data)
}
