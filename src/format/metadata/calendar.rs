//! Which calendar a file's dates count in.

use super::FileMetaData;
use crate::model::schema::{ColumnDescriptor, DataType};

pub(crate) const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
pub(crate) const LEGACY_DATES_KEY: &str = "org.apache.spark.legacyDateTime";
pub(crate) const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";

/// How a writer turned dates into numbers. Values are read as they are stored, and print as
/// Gregorian dates, whichever it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Calendar {
    /// Gregorian for all years, as the format has it.
    Gregorian,
    /// Spark's legacy calendar, which is Julian before 15 October 1582. Earlier dates are some days
    /// off, and timestamps before 1900 can be some minutes off.
    Hybrid,
}

impl FileMetaData {
    /// The calendar of a column of dates or timestamps, or `None` for any other. It is the hybrid
    /// one if Spark says so in the footer, or is of a version that had no other.
    pub fn calendar(&self, column: &ColumnDescriptor) -> Option<Calendar> {
        let gregorian_since = match column.data_type() {
            DataType::Date | DataType::Timestamp { .. } | DataType::WideTimestamp { .. } => (3, 0),
            DataType::Int96 => (3, 1),
            _ => return None,
        };
        let is_old = self.spark_version().is_some_and(|version| version < gregorian_since);
        Some(if is_old || self.is_marked_hybrid(column) {
            Calendar::Hybrid
        } else {
            Calendar::Gregorian
        })
    }

    /// Whether a footer key says that the leaf is in the hybrid calendar. If not, [`Self::calendar`]
    /// may still infer that from Spark's version.
    pub fn is_marked_hybrid(&self, column: &ColumnDescriptor) -> bool {
        let is_int96 = *column.data_type() == DataType::Int96;
        if is_int96 && self.has_key(LEGACY_INT96_KEY) {
            return true;
        }
        // Spark has written a key of its own for INT96 since 3.1.
        let has_own_key = is_int96 && self.spark_version() >= Some((3, 1));
        !has_own_key && self.has_key(LEGACY_DATES_KEY)
    }

    fn has_key(&self, key: &str) -> bool {
        self.key_values().iter().any(|entry| entry.key() == key.as_bytes())
    }

    fn spark_version(&self) -> Option<(u32, u32)> {
        let version = str::from_utf8(self.key_value(SPARK_VERSION_KEY)?).ok()?;
        let mut parts = version.split('.');
        let major = parts.next()?.parse().ok()?;
        let minor = parts.next()?.parse().ok()?;
        Some((major, minor))
    }
}
