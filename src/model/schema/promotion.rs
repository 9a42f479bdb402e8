//! Type promotion: which types can be read as which other types without losing information.

use std::ops::RangeInclusive;

use super::DataType;
use crate::model::column::calendar;

/// How to convert values from one leaf type to another. Every promotion preserves the sort order,
/// so min/max statistics stay valid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Promotion {
    /// Only the type changes. The bytes of the values stay the same.
    Relabel,
    /// Each integer is multiplied by `factor` and divided by `divisor`. The division must be exact.
    Rescale { factor: i128, divisor: i128 },
    /// A decimal is widened to more than 38 digits, at the same scale.
    ToBigDecimal,
    /// An integer or a float is converted to a float type that represents every value exactly.
    ToFloat,
}

impl DataType {
    /// Returns `true` if a leaf of this type can be read as `target` without losing information.
    /// Besides reading a type as itself, these promotions are allowed:
    ///
    /// - An integer to any integer, `Float32`, `Float64` or decimal of up to 38 digits that holds
    ///   every possible value.
    /// - A float to a wider float.
    /// - A decimal to one with at least as many digits before and after the point. If the target
    ///   has more than 38 digits, the scale must stay the same.
    /// - A time or a timestamp to a finer unit. A time may also change `utc`, but a timestamp may
    ///   not.
    /// - A date to a local timestamp, and INT96 to any timestamp.
    /// - A string to binary and back, and a UUID to sixteen fixed bytes and back.
    /// - The null type to any type.
    ///
    /// Converting to a timestamp, or from binary to a string, can still fail for particular values.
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
                // Old writers could not mark a time as local, so `utc` is not compared.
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

    /// As [`Self::promotion_to`], and also the conversions that are right only if the caller of a
    /// [`Target`](crate::evolution::Target) has said what the stored values mean.
    pub(crate) fn conversion_to(&self, target: &Self) -> Option<Promotion> {
        use DataType::*;
        match (self, target) {
            (&Timestamp { unit, utc: false }, Timestamp { utc: true, .. }) => {
                Timestamp { unit, utc: true }.promotion_to(target)
            }
            (Int64, Timestamp { unit, .. }) | (Int32, Time { unit, .. }) => {
                let factor = 1_000_000_000 / i128::from(unit.nanos());
                Some(Promotion::Rescale { factor, divisor: 1 })
            }
            (Int64, Date) => {
                Some(Promotion::Rescale { factor: 1, divisor: calendar::DAY / 1_000_000 })
            }
            _ => self.promotion_to(target),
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

    /// Returns the narrowest type that both `self` and `other` promote to.
    pub(crate) fn common_type(&self, other: &Self) -> Option<Self> {
        use DataType::*;
        // Each promotes to the other, but only binary is safe, since bytes need not be valid UTF-8.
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

    /// Returns the range of values of an integer type, or `None` for any other type.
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

/// The number of digits that an integer or decimal type has before and after the decimal point.
#[derive(Clone, Copy)]
struct Digits {
    whole: u32,
    scale: u32,
}
