//! [`Statistics`]: columns of min/max values and counts, with an entry per row group, page or file.

use super::trust::{self, Entry, TrustedStatistics};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::{Column, Data};
use crate::model::schema::{ColumnDescriptor, DataType, Field};

/// A field's statistics, as columns of equal length with an entry for each row group or page.
///
/// A statistic that is unknown or cannot be trusted is null. The stored form is available from
/// [`ColumnChunkMetaData::raw_statistics`]. For a nested field, each column has the field's
/// nesting, with one item in every list, and the bounds, counts (`u64`) or flags at the leaves.
///
/// ```
/// use marquetry::{ParquetFile, statistics::Statistics};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let ids = Statistics::of_row_groups(file.metadata(), file.schema().field("id")?)?;
/// assert_eq!(ids.max_value().values::<i64>()?, [8]);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Statistics(TrustedStatistics);

impl Statistics {
    /// Returns the statistics of `field` for each row group. `field` must be part of the file's
    /// schema. This parses the metadata of each of the field's chunks, and does no IO.
    ///
    /// # Errors
    ///
    /// `Misuse` if `field` is from another file, `Corrupt` if a chunk's metadata is damaged, and
    /// `Limit` if a leaf's min/max values would exceed `footer_bytes`.
    pub fn of_row_groups(metadata: &FileMetaData, field: &Field) -> Result<Self> {
        let children = field.data_type().children();
        if !children.is_empty() {
            let parts: Vec<Self> = children
                .iter()
                .map(|child| Self::of_row_groups(metadata, child))
                .collect::<Result<_>>()?;
            let nested = |column: fn(&Self) -> &Column| {
                nest(field, parts.iter().map(column).cloned().collect())
            };
            return Ok(Self(TrustedStatistics {
                min_value: nested(Self::min_value),
                max_value: nested(Self::max_value),
                null_count: nested(Self::null_count),
                distinct_count: nested(Self::distinct_count),
                nan_count: nested(Self::nan_count),
                is_min_exact: nested(Self::is_min_exact),
                is_max_exact: nested(Self::is_max_exact),
                all_null: Bitmap::default(),
                inverted: Bitmap::default(),
                beyond_precision: Bitmap::default(),
            }));
        }
        let leaves = field.leaves();
        let leaf = match metadata.schema().columns().get(leaves.start) {
            Some(leaf) if leaves.len() == 1 && leaf.field().name() == field.name() => leaf,
            _ => bail!(Misuse, "field {:?} is not from this file", field.name()),
        };
        check_room(metadata, leaf, metadata.row_groups().len())?;
        let chunks: Vec<_> =
            metadata.row_groups().map(|group| group.column(leaf.index())).collect::<Result<_>>()?;
        let entries = chunks.iter().map(Entry::of_chunk).collect();
        Ok(Self(trust::leaf_statistics(metadata, leaf, entries)))
    }

    /// Returns the statistics of one chunk, as a single entry.
    ///
    /// # Errors
    ///
    /// `Limit` if one bound would exceed `footer_bytes`.
    pub fn of_chunk(chunk: &ColumnChunkMetaData) -> Result<Self> {
        check_room(chunk.file(), chunk.descriptor(), 1).map_err(|error| chunk.locate(error))?;
        Ok(Self::of_entries(chunk, vec![Entry::of_chunk(chunk)]))
    }

    /// Builds a leaf's statistics from values stored elsewhere, such as a table's manifest, for use
    /// with [`Test::may_match`](crate::predicate::Test::may_match). The min/max values have the
    /// leaf's type, the counts are `u64`, and a null means unknown.
    ///
    /// # Errors
    ///
    /// `Misuse` if the columns have other types, or differ in length.
    pub fn from_columns(
        min_value: Column,
        max_value: Column,
        null_count: Column,
        nan_count: Column,
    ) -> Result<Self> {
        let len = min_value.len();
        let bounds_fit =
            !min_value.data_type().is_nested() && min_value.data_type() == max_value.data_type();
        ensure!(bounds_fit, Misuse, "the bounds have to be leaves of one type");
        let counts_fit =
            [&null_count, &nan_count].iter().all(|counts| *counts.data_type() == DataType::UInt64);
        ensure!(counts_fit, Misuse, "the counts have to be u64");
        let lengths_fit =
            [&max_value, &null_count, &nan_count].iter().all(|column| column.len() == len);
        ensure!(lengths_fit, Misuse, "the bounds and the counts differ in length");
        let unknown = |data_type| Column::try_nulls(data_type, len);
        Ok(Self(TrustedStatistics {
            min_value,
            max_value,
            null_count,
            nan_count,
            distinct_count: unknown(DataType::UInt64)?,
            is_min_exact: unknown(DataType::Boolean)?,
            is_max_exact: unknown(DataType::Boolean)?,
            all_null: Bitmap::filled(false, len),
            inverted: Bitmap::filled(false, len),
            beyond_precision: Bitmap::filled(false, len),
        }))
    }

    pub(crate) fn of_entries(chunk: &ColumnChunkMetaData, entries: Vec<Entry<'_>>) -> Self {
        Self(trust::leaf_statistics(chunk.file(), chunk.descriptor(), entries))
    }

    /// Returns a lower bound of each entry's values, in the field's own type. NaN is excluded.
    pub fn min_value(&self) -> &Column {
        &self.0.min_value
    }

    /// Returns an upper bound of each entry's values, in the field's own type. NaN is excluded.
    pub fn max_value(&self) -> &Column {
        &self.0.max_value
    }

    /// Returns each entry's null count, which includes nulls at any level and empty lists.
    pub fn null_count(&self) -> &Column {
        &self.0.null_count
    }

    /// Returns each entry's number of distinct values.
    pub fn distinct_count(&self) -> &Column {
        &self.0.distinct_count
    }

    /// Returns each entry's number of NaN values.
    pub fn nan_count(&self) -> &Column {
        &self.0.nan_count
    }

    /// Returns, for each entry, whether the min is a value that occurs, and not just a bound.
    pub fn is_min_exact(&self) -> &Column {
        &self.0.is_min_exact
    }

    /// Returns, for each entry, whether the max is a value that occurs, and not just a bound.
    pub fn is_max_exact(&self) -> &Column {
        &self.0.is_max_exact
    }

    pub(crate) fn inverted(&self) -> &Bitmap {
        &self.0.inverted
    }

    pub(crate) fn beyond_precision(&self) -> &Bitmap {
        &self.0.beyond_precision
    }

    pub(crate) fn all_null(&self) -> &Bitmap {
        &self.0.all_null
    }
}

/// Checks that a column of `entries` bounds fits in the `footer_bytes` limit. Even an unknown bound
/// takes a full slot, and a file can declare a fixed-length type of any width.
pub(crate) fn check_room(
    file: &FileMetaData,
    leaf: &ColumnDescriptor,
    entries: usize,
) -> Result<()> {
    file.limits().footer_bytes.check(entries.saturating_mul(leaf.data_type().width().unwrap_or(0)))
}

/// Wraps the columns of a field's children in that field's nesting.
fn nest(field: &Field, mut members: Vec<Column>) -> Column {
    let len = members[0].len();
    let children = field.data_type().children();
    let typed = children.iter().zip(&members).map(|(child, member)| {
        // Any leaf's statistic may be unknown.
        let nullable = child.is_nullable() || !child.data_type().is_nested();
        child.retyped(member.data_type().clone(), nullable)
    });
    let data_type = field.data_type().with_children(typed.collect());
    let data = match data_type {
        DataType::Struct(_) => Data::Struct(members),
        _ => Data::List {
            offsets: (0..=len as i32).collect(),
            items: Box::new(members.swap_remove(0)),
        },
    };
    Column::from_parts(data_type, len, None, data)
}
