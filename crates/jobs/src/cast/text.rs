//! Parses text as a type, if no digit and no zone is lost.

use jiff::civil::{Date, DateTime, Time};
use marquetry::column::Data;
use marquetry::error::Result;
use marquetry::predicate::Literal;
use marquetry::schema::{ColumnDescriptor, DataType, Field, Schema};

use super::slots::{self, Slot};

/// Every decimal number of this many digits comes back from a normal `f64` as it was.
const SAFE_DIGITS: usize = f64::DIGITS as usize;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Takes the spellings that a filter's literals have. Those are slow to parse, so the usual
/// spellings are tried first.
pub(super) struct Parser(ColumnDescriptor);

impl Parser {
    pub(super) fn new(target: &DataType) -> Result<Self> {
        Ok(Self(Schema::new([Field::new("", target.clone(), true)])?.columns()[0].clone()))
    }

    pub(super) fn parse(&self, text: &str) -> Option<Slot> {
        use DataType::*;
        let text = text.trim_ascii();
        let target = self.0.data_type();
        let usual = match *target {
            Float16 | Float32 | Float64 => return float(text, target),
            Boolean if text.eq_ignore_ascii_case("true") => Some(1),
            Boolean if text.eq_ignore_ascii_case("false") => Some(0),
            Decimal { precision, scale } => {
                unscaled(text, scale).and_then(|number| slots::of_unscaled(number, precision))
            }
            Date | Time { .. } | Timestamp { utc: false, .. } if has_zone(text) => return None,
            Time { .. } => time_of_day(text).and_then(|nanos| slots::of_nanos(nanos, target)),
            Date | Timestamp { .. } => {
                instant(text).and_then(|nanos| slots::of_nanos(nanos, target))
            }
            Uuid => None,
            _ => (text.parse::<i64>().ok().map(i128::from).or_else(|| unscaled(text, 0)))
                .and_then(|number| slots::of_integer(number, target)),
        };
        usual.or_else(|| self.as_literal(text))
    }

    fn as_literal(&self, text: &str) -> Option<Slot> {
        let value = Literal::from(text).to_value(&self.0).ok()?;
        let Data::Fixed(bytes) = value.data() else { return None };
        Some(bytes.iter().rfold(0, |slot, &byte| slot << 8 | Slot::from(byte)))
    }
}

/// A number with no exponent, times 10^`scale`.
fn unscaled(text: &str, scale: u32) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    let mut number = whole.parse::<i128>().ok()?;
    let sign = if whole.starts_with('-') { -1 } else { 1 };
    for digit in fraction.chars() {
        number = number.checked_mul(10)?.checked_add(sign * i128::from(digit.to_digit(10)?))?;
    }
    number.checked_mul(10i128.checked_pow(scale.checked_sub(fraction.len().try_into().ok()?)?)?)
}

fn float(text: &str, target: &DataType) -> Option<Slot> {
    let number: f64 = text.parse().ok()?;
    let (nearest, slot) = slots::nearest_float(number, target)?;
    if text.len() <= SAFE_DIGITS && nearest == number && number.is_normal() {
        return Some(slot);
    }
    let written = digits(text);
    if written.is_empty() || !nearest.is_finite() || nearest == 0.0 {
        // Only a zero may become zero, and only a word may become an infinity or NaN.
        return written.is_empty().then_some(slot);
    }
    let without_point =
        |digits: &'_ [u8]| Vec::from_iter(digits.iter().copied().filter(u8::is_ascii_digit));
    let prints_as = |printed: &str| {
        digits(printed) == written || without_point(digits(printed)) == without_point(written)
    };
    // Programs print either the fewest digits that tell a float from the others, or a fixed number.
    let rounded = || format!("{nearest:.*e}", without_point(written).len().min(800) - 1);
    (prints_as(zmij::Buffer::new().format_finite(nearest)) || prints_as(&rounded())).then_some(slot)
}

/// The significant digits of a number, from the first to the last that is not 0, with any point between.
fn digits(text: &str) -> &[u8] {
    let mantissa =
        text.as_bytes().split(|byte| byte.eq_ignore_ascii_case(&b'e')).next().unwrap_or_default();
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let ends =
        mantissa.iter().position(is_significant).zip(mantissa.iter().rposition(is_significant));
    ends.map_or(&[], |(first, last)| &mantissa[first..=last])
}

fn has_zone(text: &str) -> bool {
    let mut clock = text.bytes().skip_while(|&byte| byte != b':');
    clock.any(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'))
}

/// `jiff` would read a leap second as the second before it.
fn is_leap_second(text: &str) -> bool {
    text.as_bytes().array_windows().any(|three| three == b":60")
}

fn instant(text: &str) -> Option<i128> {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => {
            Some(DateTime::from(text.parse::<Date>().ok()?).duration_since(EPOCH).as_nanos())
        }
        [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', ..] if !is_leap_second(text) => {
            match has_zone(text) {
                true => Some(text.parse::<jiff::Timestamp>().ok()?.as_nanosecond()),
                false => Some(text.parse::<DateTime>().ok()?.duration_since(EPOCH).as_nanos()),
            }
        }
        _ => None,
    }
}

fn time_of_day(text: &str) -> Option<i128> {
    let is_usual = text.as_bytes().get(2) == Some(&b':') && !is_leap_second(text);
    Some(text.parse::<Time>().ok().filter(|_| is_usual)?.duration_since(Time::MIN).as_nanos())
}
