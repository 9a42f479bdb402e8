//! Code shared by the types of dates and times, which all convert through a count of nanoseconds.

use std::fmt::Debug;

use super::misfit::{Fit, Misfit};
use super::numbers::fixed_column;
use super::traits::{Read, Slots};
use crate::model::column::Column;
use crate::model::column::calendar::DAY;
use crate::model::schema::{DataType, TimeUnit};

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const INSTANT: DataType = DataType::Timestamp { unit: TimeUnit::Nanos, utc: true };
#[cfg(any(feature = "chrono", feature = "jiff"))]
pub(super) const CLOCK: DataType = DataType::Timestamp { unit: TimeUnit::Nanos, utc: false };
#[cfg(any(feature = "chrono", feature = "jiff"))]
pub(super) const TIME_OF_DAY: DataType = DataType::Time { unit: TimeUnit::Nanos, utc: false };

/// A date, a time of day or a timestamp.
pub trait Moment: Sized + Debug {
    /// The column's type. An attribute may change the unit.
    const DATA_TYPE: DataType;

    /// Returns the nanoseconds since 1970, or since midnight for a time of day. `None` if the value
    /// has no such count, as for a leap second.
    fn to_nanos(&self) -> Option<i128>;

    fn from_nanos(nanos: i128) -> Option<Self>;
}

/// Returns the nanoseconds in one unit of `found`, or `None` if `found` cannot be read as `wanted`.
fn step_of(found: &DataType, wanted: &DataType) -> Option<i128> {
    use DataType::*;
    match (found, wanted) {
        (Date, Date) => Some(DAY),
        (Int96, Timestamp { .. }) => Some(1),
        // The UTC flag is ignored, since old writers had no way to say that a time is local.
        (Time { unit, .. }, Time { .. }) => Some(unit.nanos().into()),
        (Timestamp { unit, utc } | WideTimestamp { unit, utc }, Timestamp { utc: wanted, .. }) => {
            (utc == wanted).then(|| unit.nanos().into())
        }
        _ => None,
    }
}

#[inline]
pub(super) fn moments_column<'a, T: Moment + 'a>(
    values: impl Slots<'a, T>,
    data_type: &DataType,
) -> Fit<Column> {
    let step = step_of(data_type, &T::DATA_TYPE).unwrap_or(1);
    let count_of = |value: &T| {
        let nanos = value.to_nanos().filter(|nanos| step == 1 || nanos % step == 0)?;
        i64::try_from(if step == 1 { nanos } else { nanos / step }).ok()
    };
    let mut counts = Vec::with_capacity(values.size_hint().0);
    for (slot, value) in values.enumerate() {
        let unstorable = |value| Misfit::unstorable(format_args!("{value:?}"), slot, data_type);
        let count = |value| count_of(value).ok_or_else(|| unstorable(value));
        counts.push(value.map(count).transpose()?);
    }
    let counts = counts.iter().copied();
    Ok(match data_type.width() {
        // The cast is lossless: `i32` holds every date of these types, and a day's milliseconds.
        Some(4) => fixed_column(counts.map(|count| count.map(|count| count as i32)), data_type),
        _ => fixed_column(counts, data_type),
    })
}

#[inline]
pub(super) fn moment_reader<T: Moment>(column: &Column) -> Fit<impl Read<T>> {
    let name = std::any::type_name::<T>();
    let step = step_of(column.data_type(), &T::DATA_TYPE);
    let step = step.ok_or_else(|| Misfit::of_type(column, name))?;
    let counts = column.integers();
    Ok(move |slot: usize| {
        let moment = counts[slot].checked_mul(step).and_then(T::from_nanos);
        moment.ok_or_else(|| Misfit::of_value(column, slot, name))
    })
}

/// Implements `ToColumn` and `FromColumn` for each of these [`Moment`] types.
macro_rules! moment_fields {
    ($($moment:ty),*) => {$(
        impl ToColumn for $moment {
            const FORM: Form = {
                let data_type = <Self as Moment>::DATA_TYPE;
                let has_unit = !matches!(data_type, DataType::Date);
                // `DataType` may hold an `Arc`, so it cannot be dropped in a constant.
                std::mem::forget(data_type);
                Form { has_unit, ..Form::PLAIN }
            };

            fn data_type() -> DataType {
                Self::DATA_TYPE
            }

            #[inline]
            fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
                moments_column(values, data_type)
            }
        }

        impl FromColumn for $moment {
            #[inline]
            fn reader(column: &Column) -> Fit<impl Read<Self>> {
                moment_reader(column)
            }
        }
    )*};
}

pub(super) use moment_fields;
