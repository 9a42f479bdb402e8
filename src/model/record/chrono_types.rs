//! The dates and times of `chrono` as record fields.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};

use super::misfit::Fit;
use super::times::{
    CLOCK, INSTANT, Moment, SECOND, TIME_OF_DAY, moment_fields, moment_reader, moments_column,
};
use super::traits::{Form, FromColumn, Read, Slots, ToColumn};
use crate::model::column::Column;
use crate::model::column::calendar::DAY;
use crate::model::schema::DataType;

moment_fields!(DateTime<Utc>, NaiveDateTime, NaiveDate, NaiveTime);

/// Combines seconds and nanoseconds. Returns `None` for a leap second, which would be read back as
/// the following second.
fn nanos_of(seconds: i64, nanos: u32) -> Option<i128> {
    (i128::from(nanos) < SECOND).then(|| i128::from(seconds) * SECOND + i128::from(nanos))
}

impl Moment for DateTime<Utc> {
    const DATA_TYPE: DataType = INSTANT;

    fn to_nanos(&self) -> Option<i128> {
        nanos_of(self.timestamp(), self.timestamp_subsec_nanos())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
        Self::from_timestamp(seconds, nanos.rem_euclid(SECOND) as u32)
    }
}

impl Moment for NaiveDateTime {
    const DATA_TYPE: DataType = CLOCK;

    fn to_nanos(&self) -> Option<i128> {
        self.and_utc().to_nanos()
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        Some(DateTime::from_nanos(nanos)?.naive_utc())
    }
}

impl Moment for NaiveDate {
    const DATA_TYPE: DataType = DataType::Date;

    fn to_nanos(&self) -> Option<i128> {
        self.and_time(NaiveTime::MIN).to_nanos()
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        Some(NaiveDateTime::from_nanos(nanos)?.date())
    }
}

impl Moment for NaiveTime {
    const DATA_TYPE: DataType = TIME_OF_DAY;

    fn to_nanos(&self) -> Option<i128> {
        nanos_of(self.num_seconds_from_midnight().into(), self.nanosecond())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        Some(NaiveDateTime::from_nanos(nanos).filter(|_| (0..DAY).contains(&nanos))?.time())
    }
}
