//! Which types can be read as which others with no value lost.

use std::ops::RangeInclusive;

use super::DataType;
use crate::model::column::calendar;

/// How values of one leaf type become those of another. Each keeps the order of values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Promotion {
    /// The slots stay as they are.
    Relabel,
    /// Each whole number is multiplied by `factor`, and has to divide by `divisor`.
    Rescale {
        factor: i128,
        divisor: i128,
    },
    /// To a decimal of more than 38 digits, at the same scale.
    ToBigDecimal,
    ToFloat,
}

impl DataType {
    /// Whether a leaf of this type can be read as `target` with nothing lost. That is so for a number
    /// that `target` has room for whatever its value, for a finer unit of time, and for a date or
    /// INT96 as a timestamp. Text and bytes pass for each other, as do a UUID and sixteen bytes, and
    /// the null type for anything. A timestamp, and bytes as text, can still fail by their values.
    pub fn promotes_to(&self, target: &Self) -> bool {
        *self == Self::Null || self.promotion_to(target).is_some()
    }

    pub(crate) fn promotion_to(&self, target: &Self) -> Option<Promotion> {
        use DataType::*;
        let rescale = |from: i128, to: i128| Promotion::Rescale {
            factor: (from / to).max(1),
            divisor: (to / from).max(1),
        };
        match (self, target) {
            _ if self.is_nested() => None,
            _ if self == target => Some(Promotion::Relabel),
            (String, Binary) | (Binary, String) => Some(Promotion::Relabel),
            (Uuid, FixedBinary(16)) | (FixedBinary(16), Uuid) => Some(Promotion::Relabel),
            (Float16, Float32 | Float64) | (Float32, Float64) => Some(Promotion::ToFloat),
            (Int8 | UInt8 | Int16 | UInt16, Float32 | Float64) | (Int32 | UInt32, Float64) => {
                Some(Promotion::ToFloat)
            }
            (_, Decimal { .. }) => self.promotion_to_decimal(target),
            (Time { unit: from, .. }, Time { unit: to, .. }) if from.nanos() >= to.nanos() => {
                // Old writers had no way to say that a time is local, so the flag is not compared.
                Some(rescale(from.nanos().into(), to.nanos().into()))
            }
            (Timestamp { unit: from, utc }, Timestamp { unit: to, utc: wanted })
                if utc == wanted && from.nanos() > to.nanos() =>
            {
                Some(rescale(from.nanos().into(), to.nanos().into()))
            }
            (Date, Timestamp { unit, utc: false }) => {
                Some(rescale(calendar::DAY, unit.nanos().into()))
            }
            (Int96, Timestamp { unit, .. }) => Some(rescale(1, unit.nanos().into())),
            _ => {
                let own = self.integer_range()?;
                let other = target.integer_range()?;
                let fits = other.contains(own.start()) && other.contains(own.end());
                fits.then(|| rescale(1, 1))
            }
        }
    }

    fn promotion_to_decimal(&self, target: &Self) -> Option<Promotion> {
        let own = self.digits()?;
        let other = target.digits()?;
        if other.whole < own.whole || other.scale < own.scale {
            return None;
        }
        let is_decimal = matches!(self, Self::Decimal { .. });
        let keeps_digits = is_decimal && other.scale == own.scale;
        match target.width() {
            width if keeps_digits && width == self.width() => Some(Promotion::Relabel),
            Some(16) => {
                let factor = 10i128.pow(other.scale - own.scale);
                Some(Promotion::Rescale { factor, divisor: 1 })
            }
            _ => keeps_digits.then_some(Promotion::ToBigDecimal),
        }
    }

    /// The narrowest type that it and `other` both promote to.
    pub(crate) fn common_type(&self, other: &Self) -> Option<Self> {
        use DataType::*;
        // Text is always bytes, but bytes need not be text.
        if matches!((self, other), (String, Binary) | (Binary, String)) {
            return Some(Binary);
        }
        let mut candidates = vec![self.clone(), other.clone(), Int16, Int32, Int64];
        if let Some((own, other)) = self.digits().zip(other.digits()) {
            let scale = own.scale.max(other.scale);
            candidates.push(Decimal { precision: own.whole.max(other.whole) + scale, scale });
        }
        candidates.extend([Float32, Float64]);
        candidates.into_iter().find(|common| self.promotes_to(common) && other.promotes_to(common))
    }

    /// The values of a plain integer type.
    pub(crate) fn integer_range(&self) -> Option<RangeInclusive<i128>> {
        use DataType::*;
        let bits = 8 * self.width()?;
        match self {
            Int8 | Int16 | Int32 | Int64 => Some(-1 << (bits - 1)..=(1 << (bits - 1)) - 1),
            UInt8 | UInt16 | UInt32 | UInt64 => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }

    fn digits(&self) -> Option<Digits> {
        match *self {
            Self::Decimal { precision, scale } => {
                Some(Digits { whole: precision.checked_sub(scale)?, scale })
            }
            _ => Some(Digits { whole: self.integer_range()?.end().ilog10() + 1, scale: 0 }),
        }
    }
}

/// How many decimal digits an exact number has before its point, and after it.
#[derive(Clone, Copy)]
struct Digits {
    whole: u32,
    scale: u32,
}
