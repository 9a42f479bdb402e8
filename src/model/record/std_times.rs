//! Times that need no other crate: `SystemTime`, `Duration`, and an `i64` that is a timestamp.

use std::time::{Duration, SystemTime};

use super::conversion::{Conversion, ConversionError};
use super::misfit::{Fit, Misfit};
use super::numbers::fixed_column;
use super::times::{INSTANT, Moment, SECOND, moment_fields, moment_reader, moments_column};
use super::traits::{
    Form, FromColumn, Read, Slots, ToColumn, field_of, slot_reader, with_nulls_of,
};
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, TimeUnit};

moment_fields!(SystemTime);

impl Moment for SystemTime {
    const DATA_TYPE: DataType = INSTANT;

    fn to_nanos(&self) -> Option<i128> {
        match self.duration_since(Self::UNIX_EPOCH) {
            Ok(after) => after.as_nanos().try_into().ok(),
            Err(before) => i128::try_from(before.duration().as_nanos()).ok().map(|nanos| -nanos),
        }
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        let seconds = (nanos / SECOND).unsigned_abs().try_into().ok()?;
        let span = Duration::new(seconds, (nanos % SECOND).unsigned_abs() as u32);
        let epoch = Self::UNIX_EPOCH;
        let time = if nanos < 0 { epoch.checked_sub(span) } else { epoch.checked_add(span) };
        // Windows counts in steps of 100 nanoseconds.
        time.filter(|time| time.to_nanos() == Some(nanos))
    }
}

/// Parquet has no type for a duration, and a bare integer would not tell its unit. So a `Duration`
/// is a struct of `secs` and `nanos`.
impl ToColumn for Duration {
    fn data_type() -> DataType {
        DataType::Struct([field_of::<u64>("secs"), field_of::<u32>("nanos")].into_iter().collect())
    }

    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        let secs = values.clone().map(|value| value.map(Self::as_secs));
        let nanos = values.clone().map(|value| value.map(Self::subsec_nanos));
        let members =
            vec![fixed_column(secs, &DataType::UInt64), fixed_column(nanos, &DataType::UInt32)];
        Ok(with_nulls_of(values, data_type, members[0].len(), Data::Struct(members)))
    }
}

impl FromColumn for Duration {
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        let member = |name| match (column.data_type(), column.data()) {
            (DataType::Struct(fields), Data::Struct(members))
                if let &[position] = fields.positions(name) =>
            {
                Ok(&members[position])
            }
            _ => Err(Misfit::of_type(column, "Duration, a struct of secs and nanos")),
        };
        let secs = slot_reader::<u64>(member("secs")?)?;
        let nanos = slot_reader::<u32>(member("nanos")?)?;
        Ok(move |slot| {
            let sum = Self::from_secs(secs(slot)?).checked_add(Self::new(0, nanos(slot)?));
            sum.ok_or_else(|| Misfit::of_value(column, slot, "Duration"))
        })
    }
}

/// A timestamp that counts steps of `STEP` nanoseconds. This is the conversion behind the
/// attributes `timestamp` and `local_timestamp`.
#[derive(Debug)]
pub struct Ticks<const STEP: i128, const UTC: bool>(i64);

impl<const STEP: i128, const UTC: bool> Moment for Ticks<STEP, UTC> {
    const DATA_TYPE: DataType = DataType::Timestamp { unit: TimeUnit::Nanos, utc: UTC };

    fn to_nanos(&self) -> Option<i128> {
        Some(i128::from(self.0) * STEP)
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        (nanos / STEP).try_into().ok().filter(|_| nanos % STEP == 0).map(Self)
    }
}

impl<const STEP: i128, const UTC: bool> ToColumn for Ticks<STEP, UTC> {
    const FORM: Form = Form { has_unit: true, ..Form::PLAIN };

    fn data_type() -> DataType {
        Self::DATA_TYPE
    }

    fn to_column<'a>(values: impl Slots<'a, Self>, data_type: &DataType) -> Fit<Column> {
        moments_column(values, data_type)
    }
}

impl<const STEP: i128, const UTC: bool> FromColumn for Ticks<STEP, UTC> {
    fn reader(column: &Column) -> Fit<impl Read<Self>> {
        moment_reader(column)
    }
}

impl<const STEP: i128, const UTC: bool> Conversion<i64> for Ticks<STEP, UTC> {
    type Stored = Self;

    fn store(count: &i64) -> Result<Self, ConversionError> {
        Ok(Self(*count))
    }

    fn load(ticks: Self) -> Result<i64, ConversionError> {
        Ok(ticks.0)
    }
}

/// The conversion behind the attribute `truncate`: rounds down to a multiple of `STEP` nanoseconds.
#[derive(Debug)]
pub struct Truncated<const STEP: i128>;

impl<T: Moment + FromColumn, const STEP: i128> Conversion<T> for Truncated<STEP> {
    type Stored = T;

    fn store(value: &T) -> Result<T, ConversionError> {
        let nanos = value.to_nanos().map(|nanos| nanos - nanos.rem_euclid(STEP));
        nanos.and_then(T::from_nanos).ok_or_else(|| format!("{value:?} cannot be stored").into())
    }

    fn load(stored: T) -> Result<T, ConversionError> {
        Ok(stored)
    }
}
