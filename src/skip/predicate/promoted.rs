//! Translates a set of values from the type that a leaf is read as to the type that is stored.
//!
//! Rows, min/max statistics and bloom filters can then be tested in the stored type. So every
//! pruner works unchanged under a target, and only the rows that pass are promoted.

use num_bigint::{BigInt, Sign};

use super::value_set::{Cut, ValueSet};
use crate::base::types::F16;
use crate::model::ordering::{Key, float_key};
use crate::model::schema::{DataType, Promotion};

/// Returns the values of type `stored` that are in `set` after promotion to `wanted`.
pub(super) fn before_promotion(set: ValueSet, stored: &DataType, wanted: &DataType) -> ValueSet {
    let promotion = match stored.conversion_to(wanted) {
        None | Some(Promotion::Relabel) => return set,
        Some(promotion) => promotion,
    };
    // Promotion preserves order, so each cut moves to just before the smallest stored value that is
    // promoted to a value after the cut.
    let moved = |cut: &Cut| match (cut, promotion) {
        (&Cut::Before(Key::Int(key)), Promotion::ToFloat) => before_float(key, stored, wanted),
        (&Cut::Before(Key::Int(key)), Promotion::Rescale { factor, divisor }) => {
            let scaled = BigInt::from(key) * divisor;
            let rounds_up = (&scaled % factor).sign() == Sign::Plus;
            Cut::before_integer(scaled / factor + u8::from(rounds_up), stored)
        }
        (Cut::Before(Key::Big(key)), _) => Cut::before_integer(key.clone(), stored),
        (other, _) => other.clone(),
    };
    ValueSet::new(set.ranges().iter().map(|range| moved(&range.start)..moved(&range.end)))
}

/// Returns the cut before the smallest value of type `stored` that is at least the float of type
/// `wanted` whose sort key is `key`.
fn before_float(key: i128, stored: &DataType, wanted: &DataType) -> Cut {
    if key > key_of(f64::NAN, wanted) {
        return Cut::End;
    }
    let magnitude = match wanted {
        DataType::Float32 => f32::from_bits(key.unsigned_abs() as u32).into(),
        _ => f64::from_bits(key.unsigned_abs() as u64),
    };
    let value: f64 = if key < 0 { -magnitude } else { magnitude };
    let nearest: f64 = match stored {
        DataType::Float16 => F16::from_f64(value).to_f32().into(),
        DataType::Float32 => (value as f32).into(),
        _ if value.is_nan() => return Cut::End,
        // An infinity saturates to a value beyond every integer type that promotes to a float.
        _ => return Cut::Before(Key::Int((value.ceil() as i64).into())),
    };
    Cut::Before(Key::Int(key_of(nearest, stored) + i128::from(nearest < value)))
}

/// Returns the sort key of `value`, which the float type must represent exactly.
fn key_of(value: f64, data_type: &DataType) -> i128 {
    let key = match data_type {
        DataType::Float16 => float_key::<16>((F16::from_f64(value).to_bits() as i16).into()),
        DataType::Float32 => float_key::<32>(((value as f32).to_bits() as i32).into()),
        _ => float_key::<64>(value.to_bits() as i64),
    };
    key.into()
}
