//! Detects whether a file's dates and timestamps use the legacy calendar of Spark and Hive.

use super::FileMetaData;
use super::leniency::Dates;
use crate::model::column::{Rebase, calendar::parse_offset};
use crate::model::schema::{ColumnDescriptor, DataType};

const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_ZONE_KEY: &str = "org.apache.spark.timeZone";
const LEGACY_DATES_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";
const HIVE_PROLEPTIC_KEY: &str = "writer.date.proleptic";
const HIVE_ZONE_KEY: &str = "writer.time.zone";

/// The calendar that a writer used to turn dates into numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Calendar {
    /// The proleptic Gregorian calendar, which the format specifies for all years.
    Gregorian,
    /// The legacy calendar of Spark and Hive, which is Julian before 15 October 1582. Scans and
    /// statistics [rebase](crate::OpenOptions::rebase_calendar) such values to the Gregorian one.
    Hybrid,
}

impl FileMetaData {
    /// Returns the calendar of a date or timestamp column, or `None` for any other column. The
    /// calendar is hybrid if the footer says so, or if the file is from a Spark version that had no
    /// other: before 3.0, or before 3.1 for INT96.
    pub fn calendar(&self, column: &ColumnDescriptor) -> Option<Calendar> {
        let gregorian_since = match column.data_type() {
            DataType::Date | DataType::Timestamp { .. } | DataType::WideTimestamp { .. } => (3, 0),
            DataType::Int96 => (3, 1),
            _ => return None,
        };
        let is_hybrid = self.spark_is_before(gregorian_since) || self.is_marked_hybrid(column);
        Some(if is_hybrid { Calendar::Hybrid } else { Calendar::Gregorian })
    }

    /// Returns `true` if a footer key explicitly marks the leaf as using the hybrid calendar. If
    /// not, [`Self::calendar`] may still infer the hybrid calendar from Spark's version.
    pub fn is_marked_hybrid(&self, column: &ColumnDescriptor) -> bool {
        let by_spark = self.has_key(LEGACY_DATES_KEY);
        let by_hive = self.hive_is_proleptic() == Some(false);
        let spark_is_since = |version| self.spark_version() >= Some(version);
        match column.data_type() {
            DataType::Date => by_spark || by_hive,
            // Spark has written a key of its own for INT96 since 3.1.
            DataType::Int96 => {
                self.has_key(LEGACY_INT96_KEY) || by_hive || by_spark && !spark_is_since((3, 1))
            }
            // Spark's timestamps without a zone came with 3.4, and are Gregorian in every mode.
            DataType::Timestamp { utc: false, .. } => by_spark && !spark_is_since((3, 4)),
            _ => by_spark,
        }
    }

    /// Returns the same footer with rebasing turned off, so that scans and statistics give dates
    /// and timestamps as stored.
    #[must_use]
    pub(crate) fn without_rebase(&self) -> Self {
        Self(self.0.clone(), Dates::AsStored)
    }

    /// Returns the edits that make the key-value metadata describe the rebased values that a scan
    /// yields: each key with a new value, or with `None` if the key must be removed.
    ///
    /// Apply the edits before copying the metadata to another file, or readers of that file will
    /// rebase the dates a second time. The list is empty unless dates are rebased.
    pub fn rebased_key_values(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let is_old = self.spark_is_before((3, 1));
        let is_marked = self.has_key(LEGACY_DATES_KEY)
            || self.has_key(LEGACY_INT96_KEY)
            || self.hive_is_proleptic() == Some(false);
        if self.1 == Dates::AsStored || !is_old && !is_marked {
            return Vec::new();
        }
        let mut edits = vec![
            (LEGACY_DATES_KEY, None),
            (LEGACY_INT96_KEY, None),
            (HIVE_PROLEPTIC_KEY, Some("true")),
        ];
        edits.extend(is_old.then_some((SPARK_VERSION_KEY, None)));
        edits
    }

    /// Returns the calendar rebase that a scan applies to the leaf's stored values, if any.
    pub(crate) fn rebase(&self, column: &ColumnDescriptor) -> Option<Rebase> {
        if self.1 == Dates::AsStored || self.calendar(column)? != Calendar::Hybrid {
            return None;
        }
        let utc_offset = match column.data_type() {
            DataType::Date => Some(0),
            _ => {
                self.text_of(SPARK_ZONE_KEY).or(self.text_of(HIVE_ZONE_KEY)).and_then(fixed_offset)
            }
        };
        Some(Rebase { utc_offset })
    }

    fn has_key(&self, key: &str) -> bool {
        self.key_values().iter().any(|entry| entry.key() == key.as_bytes())
    }

    fn text_of(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.key_value(key)?).ok()
    }

    fn hive_is_proleptic(&self) -> Option<bool> {
        self.text_of(HIVE_PROLEPTIC_KEY)?.trim().to_lowercase().parse().ok()
    }

    fn spark_version(&self) -> Option<(u32, u32)> {
        let mut parts = self.text_of(SPARK_VERSION_KEY)?.split('.');
        let major = parts.next()?.parse().ok()?;
        let minor = parts.next()?.parse().ok()?;
        Some((major, minor))
    }

    fn spark_is_before(&self, version: (u32, u32)) -> bool {
        match self.spark_version() {
            Some(own) => own < version,
            // The oldest Spark versions write a schema key but no version key. A file that this
            // library joined from the files of later versions can look the same, so exclude it.
            None => {
                self.has_key(SPARK_SCHEMA_KEY)
                    && self.hive_is_proleptic() != Some(true)
                    && !self.created_by().is_some_and(|writer| writer.starts_with("marquetry"))
            }
        }
    }
}

/// Returns the UTC offset of a Java time zone in nanoseconds, if the name is that of a fixed
/// offset.
fn fixed_offset(zone: &str) -> Option<i128> {
    let name = zone.strip_prefix("Etc/").unwrap_or(zone);
    if ["UTC", "UCT", "UT", "GMT", "GMT0", "Greenwich", "Universal", "Zulu"].contains(&name) {
        return Some(0);
    }
    // The sign in these names is inverted: `Etc/GMT+5` is five hours behind UTC.
    if let Some(hours) = zone.strip_prefix("Etc/GMT") {
        return Some(-i128::from(hours.parse::<i8>().ok()?) * 3_600_000_000_000);
    }
    parse_offset(zone.strip_prefix("GMT").unwrap_or(zone))
}
