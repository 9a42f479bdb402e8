//! `rust_decimal::Decimal` as a record field. Each such value has its own scale, whereas a column
//! has one scale for all values.

use rust_decimal::Decimal;

use super::misfit::{Fit, Misfit};
use super::numbers::fixed_column;
use super::traits::{Form, FromColumn, Read, Slots, ToColumn};
use crate::model::column::Column;
use crate::model::schema::DataType;

/// Returns `value` × 10^`scale`, if that is an integer of at most `precision` digits.
fn unscaled(value: Decimal, precision: u32, scale: u32) -> Option<i128> {
    let value = if value.scale() > scale { value.normalize() } else { value };
    let count = value.mantissa().checked_mul(10i128.pow(scale.checked_sub(value.scale())?))?;
    (count.unsigned_abs() < 10u128.pow(precision)).then_some(count)
}

/// Makes a `Decimal` with the column's scale. If that does not fit, trailing zeros are dropped
/// until it does. Returns `None` if the value cannot be held exactly.
fn decimal_of(mut count: i128, mut scale: u32) -> Option<Decimal> {
    loop {
        match Decimal::try_from_i128_with_scale(count, scale) {
            Ok(decimal) => return Some(decimal),
            Err(_) if count % 10 != 0 => return None,
            Err(_) => {
                count /= 10;
                scale = scale.checked_sub(1)?;
            }
        }
    }
}

impl ToColumn for Decimal {
    const FORM: Form = Form { has_scale: true, ..Form::PLAIN };

    fn data_type() -> DataType {
        DataType::Decimal { precision: 38, scale: 18 }
    }

    #[inline]
    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        let count_of = |value: &Self| match *data_type {
            DataType::Decimal { precision, scale } => unscaled(*value, precision, scale),
            _ => None,
        };
        let mut counts = Vec::with_capacity(values.size_hint().0);
        for (slot, value) in values.enumerate() {
            let count =
                |value| count_of(value).ok_or_else(|| Misfit::unstorable(value, slot, data_type));
            counts.push(value.map(count).transpose()?);
        }
        Ok(fixed_column(counts.iter().copied(), data_type))
    }
}

impl FromColumn for Decimal {
    #[inline]
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let scale = match *column.data_type() {
            DataType::Decimal { precision: ..=38, scale } => scale,
            ref other if other.integer_range().is_some() => 0,
            _ => return Err(Misfit::of_type(column, "Decimal")),
        };
        let counts = column.integers();
        Ok(move |slot: usize| {
            decimal_of(counts[slot], scale).ok_or_else(|| Misfit::of_value(column, slot, "Decimal"))
        })
    }
}
