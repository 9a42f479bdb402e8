//! Rebases dates and timestamps from the hybrid Julian calendar of old Spark and Hive.
//!
//! A date keeps its year, month and day, and a timestamp keeps its local date and time.
//!
//! Values are rebased as a leaf is decoded and as its min/max are read, so every reader and pruner
//! above sees only Gregorian values. Rebasing preserves order, so a min or max stays valid.

use std::sync::Arc;

use super::calendar::DAY;
use super::{Column, Data};
use crate::base::error::{Remedy, Result};
use crate::base::types::{Bitmap, BufferMut};
use crate::model::schema::DataType;

/// 15 October 1582, in days since 1970. From then on the two calendars agree.
const FIRST_GREGORIAN_DAY: i128 = -141_427;
/// 1 January 1900. For earlier times, Java's old time zone rules differ from today's by some
/// minutes.
const FIRST_DAY_OF_ZONES: i128 = -25_567;

/// The order-preserving conversion of one leaf's stored values to the Gregorian calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rebase {
    /// The writer's offset from UTC in nanoseconds. `None` if the writer's time zone is unknown or
    /// is not a fixed offset. No time before 1900 can then be rebased exactly.
    pub(crate) utc_offset: Option<i128>,
}

/// Returns the Gregorian day that has the same year, month and day as `julian_day`. Both count days
/// since 1970. Returns `None` for 29 February of a year such as 1500, which is a leap year only in
/// the Julian calendar.
fn gregorian_day(julian_day: i128) -> Option<i128> {
    // Years start on 1 March here, so that a leap day is the last day of its year.
    const JULIAN_YEAR_ZERO: i128 = -719_470;
    const GREGORIAN_YEAR_ZERO: i128 = -719_468;
    let days = julian_day - JULIAN_YEAR_ZERO;
    let year = (4 * days + 3).div_euclid(1461);
    let day_of_year = days - (1461 * year).div_euclid(4);
    let start_of = |year: i128| {
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        GREGORIAN_YEAR_ZERO + 365 * year + leap_days
    };
    Some(start_of(year) + day_of_year).filter(|&day| day < start_of(year + 1))
}

/// The nanoseconds in one unit of a date or a timestamp.
fn step_of(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Timestamp { unit, .. } | DataType::WideTimestamp { unit, .. } => {
            unit.nanos().into()
        }
        DataType::Date => DAY,
        _ => 1,
    }
}

impl Rebase {
    /// Returns the smallest value that needs no rebasing.
    fn first_unchanged(self, data_type: &DataType) -> i128 {
        let nanos = match self.utc_offset {
            Some(offset) => FIRST_GREGORIAN_DAY * DAY - offset,
            None => FIRST_DAY_OF_ZONES * DAY,
        };
        nanos / step_of(data_type)
    }

    /// Returns `true` if any value of a flat column is old enough to need rebasing.
    pub(crate) fn affects(self, values: &Column) -> bool {
        let first = self.first_unchanged(values.data_type());
        match values.data_type().width() {
            Some(4) => {
                values.fixed::<i32>().iter().min().is_some_and(|&min| i128::from(min) < first)
            }
            Some(8) => {
                values.fixed::<i64>().iter().min().is_some_and(|&min| i128::from(min) < first)
            }
            _ => values.fixed::<i128>().iter().any(|&value| value < first),
        }
    }

    /// Rebases a flat column. A value that cannot be rebased exactly becomes null.
    pub(crate) fn where_exact(self, stored: Column) -> Column {
        if !self.affects(&stored) {
            return stored;
        }
        let first = self.first_unchanged(stored.data_type());
        let step = step_of(stored.data_type());
        let rebase = |value: i128| {
            if value >= first {
                return Some(value);
            }
            let day = (value * step + self.utc_offset?).div_euclid(DAY);
            Some(value + (gregorian_day(day)? - day) * (DAY / step))
        };
        let width = stored.data_type().width().unwrap_or(16);
        let mut slots = BufferMut::<u8>::with_len(stored.len() * width);
        let mut valid = Bitmap::default();
        for (&value, slot) in stored.integers().iter().zip(slots.chunks_exact_mut(width)) {
            let rebased = rebase(value).filter(|_| stored.is_valid(valid.len()));
            valid.push(rebased.is_some());
            slot.copy_from_slice(&rebased.unwrap_or(0).to_le_bytes()[..width]);
        }
        let data = Data::Fixed(slots.into_bytes());
        Column::from_parts(stored.data_type().clone(), stored.len(), Some(valid), data)
    }

    /// Rebases a flat column, or fails and names the first value that cannot be rebased exactly.
    pub(crate) fn apply(self, stored: &Column) -> Result<Column> {
        let rebased = self.where_exact(stored.clone());
        if rebased.null_count() == stored.null_count() {
            return Ok(rebased);
        }
        let is_lost = |&slot: &usize| stored.is_valid(slot) && !rebased.is_valid(slot);
        let value = stored.value((0..stored.len()).find(is_lost).unwrap_or(0));
        let cause = match self.utc_offset {
            Some(_) => "is a Julian leap day that the Gregorian calendar lacks",
            None => "depends before 1900 on the writer's time zone rules",
        };
        let error = error!(
            Unsupported,
            "the value stored as {value} counts in the legacy calendar of Spark and Hive, and \
             cannot be rebased exactly: it {cause}"
        );
        Err(error.with_remedy(Remedy::KeepStoredCalendar))
    }
}

/// Rebases the batches of one chunk. The chunk's dictionary is rebased only once.
#[derive(Debug)]
pub(crate) struct ChunkRebaser {
    rebase: Rebase,
    /// The stored dictionary, and the result of rebasing it.
    dictionary: Option<(Arc<Column>, Result<Arc<Column>>)>,
}

impl ChunkRebaser {
    pub(crate) fn new(rebase: Rebase) -> Self {
        Self { rebase, dictionary: None }
    }

    pub(crate) fn entries(&mut self, stored: &Arc<Column>) -> Result<Arc<Column>> {
        self.dictionary.take_if(|(known, _)| !Arc::ptr_eq(known, stored));
        let rebase = || (stored.clone(), self.rebase.apply(stored).map(Arc::new));
        self.dictionary.get_or_insert_with(rebase).1.clone()
    }

    pub(crate) fn values(&mut self, stored: Column) -> Result<Column> {
        if let Data::Dictionary { keys, values } = &stored.data
            && let Ok(values) = self.entries(values)
        {
            let data = Data::Dictionary { keys: keys.clone(), values };
            return Ok(Column { data, ..stored });
        }
        // An entry that cannot be rebased is an error only for the rows that use it.
        self.rebase.apply(&stored.without_keys()?)
    }
}
