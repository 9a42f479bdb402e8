//! Parquet's numeric types that have no equivalent in Rust.

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A 16-bit IEEE float. Equality compares bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct F16(u16);

impl F16 {
    /// Creates a float from its raw bits.
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    /// Returns the raw bits.
    pub const fn to_bits(self) -> u16 {
        self.0
    }

    /// Rounds `value` to the nearest 16-bit float, with ties to even.
    pub fn from_f64(value: f64) -> Self {
        let sign = u16::from(value.is_sign_negative()) << 15;
        let magnitude = if value.is_nan() {
            0x7e00
        } else if value.abs() >= 65520.0 {
            // Infinity. 65520 is halfway between the largest finite value and 2^16.
            0x7c00
        } else {
            let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(-14);
            let steps = (value.abs() * 2f64.powi(10 - exponent)).round_ties_even();
            // For a normal number, `steps` includes the implicit leading 1024, which brings the
            // exponent's bias from 14 to 15.
            ((exponent + 14) as u16) * 1024 + steps as u16
        };
        Self(sign | magnitude)
    }

    /// Converts to an `f32`. The conversion is exact.
    pub fn to_f32(self) -> f32 {
        let exponent = i32::from(self.0 >> 10 & 31);
        let fraction = f32::from(self.0 & 1023);
        let magnitude = match exponent {
            0 => fraction * 2f32.powi(-24),
            31 if fraction == 0.0 => f32::INFINITY,
            31 => f32::NAN,
            _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
        };
        if self.0 >> 15 == 1 { -magnitude } else { magnitude }
    }
}

/// Prints the shortest decimal that parses back to the same 16-bit float.
impl fmt::Debug for F16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = f64::from(self.to_f32());
        let shortest = (0..5)
            .filter_map(|digits| format!("{exact:.digits$e}").parse().ok())
            .find(|&rounded| Self::from_f64(rounded) == *self);
        fmt::Debug::fmt(&shortest.unwrap_or(exact), f)
    }
}

/// A signed 256-bit integer: the unscaled value of a decimal of 39 to 76 digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct I256([u128; 2]);

impl I256 {
    /// Creates an integer from little-endian two's complement bytes.
    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        bytemuck::cast(bytes)
    }

    /// Returns the little-endian two's complement bytes.
    pub fn to_le_bytes(self) -> [u8; 32] {
        bytemuck::cast(self)
    }
}

impl fmt::Debug for I256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&num_bigint::BigInt::from_signed_bytes_le(&self.to_le_bytes()), f)
    }
}

/// A legacy INT96 timestamp in its stored form: nanoseconds within the day, then a Julian day
/// number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Int96([u8; 12]);

impl Int96 {
    const EPOCH_DAY: i128 = 2_440_588;
    const DAY: i128 = 86_400_000_000_000;

    /// Returns the nanoseconds since 1970. The result needs more than 64 bits outside the years
    /// 1677 to 2262.
    pub fn to_nanos(self) -> i128 {
        let [low, high, day]: [u32; 3] = bytemuck::cast(self.0);
        let of_day = (u64::from(high) << 32 | u64::from(low)) as i64;
        let nanos = (i128::from(day as i32) - Self::EPOCH_DAY) * Self::DAY + i128::from(of_day);
        // Spark adds the Julian epoch to 64-bit microseconds, which overflows for the latest dates
        // that Spark supports. Undo that wraparound.
        let wrapped = of_day <= 0 && nanos < i128::from(i64::MIN) * 1000;
        if wrapped { nanos + (1000 << 64) } else { nanos }
    }

    /// Returns [`Self::to_nanos`] and `true` for the years 1678 to 2261, without a branch. The
    /// number has no meaning if it comes with `false`.
    #[inline(always)]
    pub(crate) fn to_short_nanos(self) -> (i64, bool) {
        const FURTHEST_DAY: u32 = 106_740;
        let [low, high, day]: [u32; 3] = bytemuck::cast(self.0);
        let days = day.wrapping_sub(Self::EPOCH_DAY as u32);
        let of_day = (u64::from(high) << 32 | u64::from(low)) as i64;
        // The time of day is allowed 48 bits, which is under four days.
        let fits = (days.wrapping_add(FURTHEST_DAY) <= 2 * FURTHEST_DAY) & (high >> 16 == 0);
        (i64::from(days as i32).wrapping_mul(Self::DAY as i64).wrapping_add(of_day), fits)
    }

    /// Creates the timestamp `nanos` nanoseconds after 1970. Returns `None` if the value would not
    /// round-trip through [`Self::to_nanos`].
    pub fn from_nanos(nanos: i128) -> Option<Self> {
        let day = i32::try_from(nanos.div_euclid(Self::DAY) + Self::EPOCH_DAY).ok()?;
        let of_day = nanos.rem_euclid(Self::DAY) as u64;
        let stored = Self(bytemuck::cast([of_day as u32, (of_day >> 32) as u32, day as u32]));
        (stored.to_nanos() == nanos).then_some(stored)
    }
}

/// A span of calendar time, whose three parts are independent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Interval {
    /// Whole months.
    pub months: u32,
    /// Whole days.
    pub days: u32,
    /// Milliseconds.
    pub millis: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_form_of_a_timestamp_is_exact_where_it_applies() {
        for days in [-106_753, -106_741, -106_740, -1, 0, 20_000, 106_740, 106_741, 106_752] {
            for of_day in [0, 1, Int96::DAY - 1] {
                let nanos = days * Int96::DAY + of_day;
                let (short, fits) = Int96::from_nanos(nanos).unwrap().to_short_nanos();
                assert_eq!(fits.then_some(short.into()), (days.abs() <= 106_740).then_some(nanos));
            }
        }
    }

    #[test]
    fn every_half_survives_its_text() {
        for half in (0..=u16::MAX).map(F16).filter(|half| !half.to_f32().is_nan()) {
            assert_eq!(F16::from_f64(format!("{half:?}").parse().unwrap()), half);
        }
        assert_eq!(F16(0x3c00).to_f32(), 1.0);
        assert_eq!(F16(0x7bff).to_f32(), 65504.0);
        assert_eq!(format!("{:?}", F16(0x2e66)), "0.1");
    }
}
