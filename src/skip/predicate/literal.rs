//! The constants in a predicate, and their exact positions in the order of a column's type.

use std::ops::Range;

use num_bigint::{BigInt, Sign};

use super::origin::TextOrigin;
use super::value_set::{Cut, ValueSet};
use crate::base::error::Result;
use crate::base::types::{F16, Views};
use crate::model::column::{Column, Data, Value, calendar};
use crate::model::ordering::Key;
use crate::model::schema::{ColumnDescriptor, DataType, TimeUnit};

/// A constant to compare a column with, made from a number, a `bool`, text, bytes or a [`Value`].
/// Text is parsed as the column's type, so `"2021-12-01 00:00:00"` can be a timestamp and `"NaN"` a
/// float.
#[derive(Debug, Clone)]
pub struct Literal {
    pub(super) constant: Constant,
    pub(super) origin: TextOrigin,
    #[cfg_attr(not(feature = "variant"), expect(dead_code))]
    pub(super) text_kind: TextKind,
}

/// The kind of value that a `Constant::Text` was written as. An ordinary leaf parses the text as
/// its own type, but a Variant has no fixed type, so comparisons with a Variant use this kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    String,
    Number,
    Temporal,
}

#[derive(Debug, Clone)]
pub(super) enum Constant {
    Null,
    Boolean(bool),
    /// A number as decimal text, so that no digit is lost before the column's type is known.
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    /// Nanoseconds since 1970.
    Instant(i128),
    /// Nanoseconds since midnight.
    TimeOfDay(i128),
}

impl Literal {
    /// The number `unscaled` × 10^-`scale`, for any column of numbers.
    pub fn decimal(unscaled: i128, scale: u32) -> Self {
        Constant::Number(format!("{unscaled}e-{scale}")).into_literal()
    }

    /// A timestamp of `steps` times `unit` since 1970, for a column of dates or of timestamps in
    /// any unit. The timestamp is in UTC if the column is, and otherwise in local time.
    ///
    /// ```
    /// use marquetry::{col, predicate::Literal, schema::TimeUnit};
    ///
    /// let recent = col("start").ge(Literal::timestamp(1_638_316_800_000, TimeUnit::Millis));
    /// ```
    pub fn timestamp(steps: i64, unit: TimeUnit) -> Self {
        Constant::Instant(i128::from(steps) * i128::from(unit.nanos())).into_literal()
    }

    /// The start of the day that is `days` after 1970-01-01, for a column of dates or timestamps.
    pub fn date(days: i32) -> Self {
        Constant::Instant(i128::from(days) * calendar::DAY).into_literal()
    }

    /// A time of `steps` times `unit` since midnight, for a column of times in any unit.
    pub fn time(steps: i64, unit: TimeUnit) -> Self {
        Constant::TimeOfDay(i128::from(steps) * i128::from(unit.nanos())).into_literal()
    }
}

impl Constant {
    fn into_literal(self) -> Literal {
        Literal { constant: self, origin: TextOrigin::default(), text_kind: TextKind::String }
    }
}

macro_rules! literals {
    ($($($type:ty),+ => |$value:ident| $constant:expr;)*) => {$($(
        impl From<$type> for Literal {
            fn from($value: $type) -> Self {
                $constant.into_literal()
            }
        }
    )+)*};
}

literals! {
    bool => |value| Constant::Boolean(value);
    i8, i16, i32, i64, i128, u8, u16, u32, u64, usize => |value| Constant::Number(value.to_string());
    // The shortest form is what the caller means by 0.1, but would round a large whole number.
    f32, f64 => |value| Constant::Number(if value.fract() == 0.0 { format!("{value:.0}") } else { value.to_string() });
    &str, &String => |value| Constant::Text(value.into());
    String => |value| Constant::Text(value);
    &[u8] => |value| Constant::Bytes(value.into());
    Vec<u8> => |value| Constant::Bytes(value);
}

impl From<Value<'_>> for Literal {
    fn from(value: Value<'_>) -> Self {
        let text_kind = match value {
            Value::Date(_) | Value::Time { .. } | Value::Timestamp { .. } => TextKind::Temporal,
            Value::Int(_) | Value::UInt(_) | Value::Decimal(_) => TextKind::Number,
            Value::Float16(_) | Value::Float32(_) | Value::Float64(_) => TextKind::Number,
            _ => TextKind::String,
        };
        let constant = match value {
            Value::Null => Constant::Null,
            Value::Boolean(value) => Constant::Boolean(value),
            Value::Binary(bytes) => Constant::Bytes(bytes.to_vec()),
            Value::Interval(interval) => Constant::Bytes(bytemuck::bytes_of(&interval).to_vec()),
            other => Constant::Text(other.to_string()),
        };
        Self { text_kind, ..constant.into_literal() }
    }
}

/// An exact number: a fraction, or a value below or above all finite numbers.
enum Exact {
    Below,
    Ratio(BigInt, BigInt),
    Above,
}

impl Exact {
    /// Parses `text` and multiplies by 10^`scale`. NaN counts as above all numbers.
    fn parse(text: &str, scale: u32) -> Option<Self> {
        // Cap the exponent. Beyond this, a number is either too large for every decimal type or
        // smaller than the finest step of any.
        const MOST_DIGITS: i64 = 30_000;
        let approximate: f64 = text.parse().ok()?;
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Some(if approximate < 0.0 { Self::Below } else { Self::Above });
        }
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent = exponent.parse::<f64>().ok()?.clamp(-1e15, 1e15) as i64 + i64::from(scale)
            - fraction.len() as i64;
        let power =
            BigInt::from(10).pow(exponent.abs().min(MOST_DIGITS + text.len() as i64) as u32);
        let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
        Some(if exponent < 0 {
            Self::Ratio(digits, power)
        } else {
            Self::Ratio(digits * power, 1.into())
        })
    }

    /// Returns the range of integers that equal this number. For a fraction, the range is empty and
    /// lies between the two nearest integers.
    fn equal_integers(self, data_type: &DataType) -> Range<Cut> {
        let (numerator, denominator) = match self {
            Self::Below => return Cut::Start..Cut::Start,
            Self::Above => return Cut::End..Cut::End,
            Self::Ratio(numerator, denominator) => (numerator, denominator),
        };
        let before = |number| Cut::before_integer(number, data_type);
        let quotient = &numerator / &denominator;
        let remainder = (numerator % denominator).sign();
        before(&quotient + u8::from(remainder == Sign::Plus))
            ..before(quotient + u8::from(remainder != Sign::Minus))
    }
}

/// Returns the range of floats that equal `text` after rounding to the float type.
fn equal_floats(text: &str, data_type: &DataType) -> Option<Range<Cut>> {
    let rounded = match data_type {
        DataType::Float16 => Column::from(vec![F16::from_f64(text.parse().ok()?)]),
        DataType::Float32 => Column::from(vec![text.parse::<f32>().ok()?]),
        _ => Column::from(vec![text.parse::<f64>().ok()?]),
    };
    let Key::Int(key) = rounded.key(0)? else { return None };
    let before = |key| Cut::Before(Key::Int(key));
    let digits = text.split(['e', 'E']).next().unwrap_or(text);
    let is_nonzero = digits.contains(|c| matches!(c, '1'..='9'));
    let overflowed = is_nonzero && rounded.value(0).to_string().ends_with("Infinity");
    let underflowed = is_nonzero && key == 0;
    // A number that overflows or underflows equals no float. Its range is empty, and lies next to
    // the infinity or the zero that the number rounds to.
    let is_negative = text.starts_with('-');
    Some(match (overflowed, underflowed, is_negative) {
        (true, _, false) | (_, true, true) => before(key)..before(key),
        (true, _, true) | (_, true, false) => before(key + 1)..before(key + 1),
        _ => before(key)..before(key + 1),
    })
}

pub(super) fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    digits.chunks(2).map(|pair| Some((pair[0] * 16 + pair.get(1)?) as u8)).collect()
}

impl Literal {
    /// Returns the range of the column's values that equal the literal, which may be empty. `None`
    /// if the literal or the column's type is null.
    pub(super) fn equal_range(&self, column: &ColumnDescriptor) -> Result<Option<Range<Cut>>> {
        if matches!(self.constant, Constant::Null) || *column.data_type() == DataType::Null {
            return Ok(None);
        }
        self.place(column.data_type()).map(Some).ok_or_else(|| self.mismatch(column))
    }

    /// Returns the range of values of `data_type` that equal the literal, or `None` if the literal
    /// cannot be compared with that type.
    pub(super) fn place(&self, data_type: &DataType) -> Option<Range<Cut>> {
        if let Some(bytes) = self.bytes(data_type) {
            // The next string in byte order is the same string with a zero byte appended.
            let next = [&bytes, &[0][..]].concat();
            return Some(Cut::Before(Key::Bytes(bytes))..Cut::Before(Key::Bytes(next)));
        }
        let steps = |nanos: i128, step: i128| Exact::Ratio(nanos.into(), step.into());
        let exact = match (&self.constant, data_type) {
            (_, other) if other.is_ordered_as_bytes() => return None,
            (Constant::Boolean(value), DataType::Boolean) => steps((*value).into(), 1),
            (Constant::Text(text), DataType::Boolean) => {
                steps(text.trim().to_lowercase().parse::<bool>().ok()?.into(), 1)
            }
            (_, DataType::Boolean) => return None,
            (_, DataType::Date) => steps(self.instant()?, calendar::DAY),
            (_, DataType::Timestamp { unit, .. } | DataType::WideTimestamp { unit, .. }) => {
                steps(self.instant()?, unit.nanos().into())
            }
            (_, DataType::Int96) => steps(self.instant()?, 1),
            (_, DataType::Time { unit, .. }) => steps(self.time_of_day()?, unit.nanos().into()),
            (Constant::Number(text) | Constant::Text(text), _) => match data_type {
                DataType::Decimal { scale, .. } => Exact::parse(text.trim(), *scale)?,
                _ if data_type.is_float() => return equal_floats(text.trim(), data_type),
                _ => Exact::parse(text.trim(), 0)?,
            },
            _ => return None,
        };
        Some(exact.equal_integers(data_type))
    }

    pub(super) fn instant(&self) -> Option<i128> {
        match &self.constant {
            Constant::Instant(nanos) => Some(*nanos),
            Constant::Text(text) => calendar::parse_timestamp(text.trim()),
            _ => None,
        }
    }

    pub(super) fn time_of_day(&self) -> Option<i128> {
        match &self.constant {
            Constant::TimeOfDay(nanos) => Some(*nanos),
            Constant::Text(text) => calendar::parse_time(text.trim()),
            _ => None,
        }
    }

    /// Returns the literal's bytes, if `data_type` is ordered as bytes and the literal suits that
    /// type.
    pub(super) fn bytes(&self, data_type: &DataType) -> Option<Vec<u8>> {
        match (&self.constant, data_type) {
            _ if !data_type.is_ordered_as_bytes() => None,
            (Constant::Bytes(bytes), _) => Some(bytes.clone()),
            (Constant::Text(text), DataType::Uuid) => {
                parse_hex(&text.trim().replace('-', "")).filter(|bytes| bytes.len() == 16)
            }
            (
                Constant::Text(text),
                DataType::String | DataType::Binary | DataType::FixedBinary(_),
            ) => Some(text.as_bytes().to_vec()),
            _ => None,
        }
    }

    pub(super) fn mismatch(&self, column: &ColumnDescriptor) -> crate::base::error::Error {
        let shown = match &self.constant {
            Constant::Null => "null".to_owned(),
            Constant::Boolean(value) => value.to_string(),
            Constant::Number(text) => format!("the number {text}"),
            Constant::Text(text) => format!("{text:?}"),
            Constant::Bytes(bytes) => format!("X'{}'", Value::Binary(bytes)),
            &Constant::Instant(nanos) => Value::Timestamp { nanos, utc: false }.to_string(),
            &Constant::TimeOfDay(nanos) => Value::Time { nanos, utc: false }.to_string(),
        };
        let form = match (&self.constant, column.data_type()) {
            (Constant::Text(_) | Constant::Number(_), DataType::Date) => {
                "; write it as 'YYYY-MM-DD'"
            }
            (Constant::Text(_) | Constant::Number(_), DataType::Time { .. }) => {
                "; write it as 'HH:MM:SS'"
            }
            (
                Constant::Text(_) | Constant::Number(_),
                DataType::Timestamp { .. } | DataType::WideTimestamp { .. } | DataType::Int96,
            ) => "; write it as 'YYYY-MM-DD HH:MM:SS'",
            _ => "",
        };
        self.origin.point(error!(
            Misuse,
            "{shown} does not fit column {}, which is {}{form}",
            column.path(),
            column.data_type()
        ))
    }

    /// Converts the literal to the leaf's type, as a column with one slot. A null literal gives a
    /// null. For a float leaf, the literal is rounded to the nearest float.
    ///
    /// # Errors
    ///
    /// `Misuse` if the leaf's type cannot hold the literal.
    pub fn to_value(&self, column: &ColumnDescriptor) -> Result<Column> {
        if matches!(self.constant, Constant::Null) {
            return Column::try_nulls(column.data_type().clone(), 1);
        }
        let value = self.to_column(column)?;
        let fits = value.len() == 1 && value.first_beyond_precision().is_none();
        if fits { Ok(value) } else { Err(self.mismatch(column)) }
    }

    /// Returns a column with the one value of the leaf's type that equals the literal, or an empty
    /// column if no value does.
    pub(crate) fn to_column(&self, column: &ColumnDescriptor) -> Result<Column> {
        let keys = ValueSet::new(self.equal_range(column)?).members(1).unwrap_or_default();
        column_of_keys(column.data_type(), keys)
    }
}

/// Converts sort keys back to a column of values. Skips any key that no value of the type has.
pub(super) fn column_of_keys(data_type: &DataType, keys: Vec<Key>) -> Result<Column> {
    let value_of = |key: Key| {
        let bytes = match (&key, data_type.width()) {
            (Key::Bytes(bytes), _) => bytes.clone(),
            (Key::Big(number), None) => number.to_signed_bytes_be(),
            (Key::Big(number), Some(width)) => {
                let mut bytes = number.to_signed_bytes_le();
                bytes.resize(width, if number.sign() == Sign::Minus { 0xff } else { 0 });
                bytes
            }
            (&Key::Int(key), Some(width)) if data_type.is_float() => {
                // A float's key is its magnitude bits, negated if the sign bit is set.
                (key.abs() | i128::from(key < 0) << (width * 8 - 1)).to_le_bytes()[..width].to_vec()
            }
            (Key::Int(key), width) => key.to_le_bytes()[..width.unwrap_or(1)].to_vec(),
        };
        let data = match data_type.width() {
            Some(_) => Data::Fixed(bytes.into()),
            None if *data_type == DataType::Boolean => {
                Data::Boolean([bytes == [1]].into_iter().collect())
            }
            None => Data::Views(Views::copy_of([bytes]).ok()?),
        };
        Column::new(data_type.clone(), 1, None, data).ok().filter(|value| value.key(0) == Some(key))
    };
    let none = Column::nulls(data_type.clone(), 0);
    Column::concat(
        &[none].into_iter().chain(keys.into_iter().filter_map(value_of)).collect::<Vec<_>>(),
    )
}
