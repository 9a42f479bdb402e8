//! The slot that holds a number or a time in a column, if the column's type holds it exactly.

use marquetry::schema::{DataType, TimeUnit};
use marquetry::types::F16;

/// A value of up to 16 bytes. A column keeps as many of the low bytes as its type is wide.
pub(super) type Slot = i128;

/// Nanoseconds in a day.
pub(super) const DAY: i128 = 86_400_000_000_000;

fn if_fits<T: TryFrom<i128>>(number: i128) -> Option<Slot> {
    T::try_from(number).is_ok().then_some(number)
}

pub(super) fn of_integer(number: i128, target: &DataType) -> Option<Slot> {
    use DataType::*;
    match *target {
        Boolean => matches!(number, 0 | 1).then_some(number),
        Int8 => if_fits::<i8>(number),
        Int16 => if_fits::<i16>(number),
        Int32 => if_fits::<i32>(number),
        Int64 => if_fits::<i64>(number),
        UInt8 => if_fits::<u8>(number),
        UInt16 => if_fits::<u16>(number),
        UInt32 => if_fits::<u32>(number),
        UInt64 => if_fits::<u64>(number),
        Decimal { precision, scale } => {
            of_unscaled(number.checked_mul(10i128.checked_pow(scale)?)?, precision)
        }
        _ => {
            let (nearest, slot) = nearest_float(number as f64, target)?;
            (nearest as i128 == number).then_some(slot)
        }
    }
}

pub(super) fn of_unscaled(number: i128, precision: u32) -> Option<Slot> {
    (number.unsigned_abs() < 10u128.pow(precision)).then_some(number)
}

/// The value of `target` that is nearest to `number`, and its slot. `None` if `target` is no float.
pub(super) fn nearest_float(number: f64, target: &DataType) -> Option<(f64, Slot)> {
    match target {
        DataType::Float16 => {
            let half = F16::from_f64(number);
            Some((half.to_f32().into(), half.to_bits().into()))
        }
        DataType::Float32 => Some(((number as f32).into(), (number as f32).to_bits().into())),
        DataType::Float64 => Some((number, number.to_bits().into())),
        _ => None,
    }
}

/// For nanoseconds since 1970, or since midnight if `target` is a time of day.
pub(super) fn of_nanos(nanos: i128, target: &DataType) -> Option<Slot> {
    let step = match target {
        DataType::Time { unit, .. } | DataType::Timestamp { unit, .. } => match unit {
            TimeUnit::Millis => 1_000_000,
            TimeUnit::Micros => 1_000,
            _ => 1,
        },
        _ => DAY,
    };
    let steps = Some(nanos / step).filter(|steps| steps * step == nanos)?;
    if target.width() == Some(4) { if_fits::<i32>(steps) } else { if_fits::<i64>(steps) }
}
