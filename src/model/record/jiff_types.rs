//! The dates and times of `jiff` as record fields.

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};

use super::misfit::Fit;
use super::times::{
    CLOCK, INSTANT, Moment, SECOND, TIME_OF_DAY, moment_fields, moment_reader, moments_column,
};
use super::traits::{Form, FromColumn, Read, Slots, ToColumn};
use crate::model::column::Column;
use crate::model::column::calendar::DAY;
use crate::model::schema::DataType;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

moment_fields!(Timestamp, DateTime, Date, Time);

fn duration_of(nanos: i128) -> Option<SignedDuration> {
    Some(SignedDuration::new((nanos / SECOND).try_into().ok()?, (nanos % SECOND) as i32))
}

impl Moment for Timestamp {
    const DATA_TYPE: DataType = INSTANT;

    fn to_nanos(&self) -> Option<i128> {
        Some(self.as_nanosecond())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        Self::from_duration(duration_of(nanos)?).ok()
    }
}

impl Moment for DateTime {
    const DATA_TYPE: DataType = CLOCK;

    fn to_nanos(&self) -> Option<i128> {
        Some(self.duration_since(EPOCH).as_nanos())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        EPOCH.checked_add(duration_of(nanos)?).ok()
    }
}

impl Moment for Date {
    const DATA_TYPE: DataType = DataType::Date;

    fn to_nanos(&self) -> Option<i128> {
        Some(self.duration_since(EPOCH.date()).as_nanos())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        DateTime::from_nanos(nanos).map(DateTime::date)
    }
}

impl Moment for Time {
    const DATA_TYPE: DataType = TIME_OF_DAY;

    fn to_nanos(&self) -> Option<i128> {
        Some(self.duration_since(Self::midnight()).as_nanos())
    }

    fn from_nanos(nanos: i128) -> Option<Self> {
        DateTime::from_nanos(nanos).filter(|_| (0..DAY).contains(&nanos)).map(DateTime::time)
    }
}
