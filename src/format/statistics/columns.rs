//! The statistics of row groups, pages or files, with an entry for each.

use super::trust::{self, Believed, Entry};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::{Column, Data};
use crate::model::schema::{ColumnDescriptor, DataType, Field};

/// A field's statistics: columns of one length, with an entry for each row group or page.
///
/// Whatever is unknown, or cannot be trusted, is null; the stored form stays reachable through
/// [`ColumnChunkMetaData::raw_statistics`]. A nested field gives the same nesting in each column,
/// with one item in every list, and counts (`u64`) and flags at its leaves.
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
pub struct Statistics(Believed);

impl Statistics {
    /// The statistics of `field`, which is part of the file's schema, for each row group. It parses
    /// the metadata of each of the field's chunks, and reads nothing.
    ///
    /// # Errors
    ///
    /// `Misuse` if `field` is from another file, `Corrupt` if a chunk's metadata is, and `Limit` if
    /// a leaf's bounds would exceed `footer_bytes`.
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
            return Ok(Self(Believed {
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

    /// The statistics of one chunk, as one entry.
    ///
    /// # Errors
    ///
    /// `Limit` if one bound would exceed `footer_bytes`.
    pub fn of_chunk(chunk: &ColumnChunkMetaData) -> Result<Self> {
        check_room(chunk.file(), chunk.descriptor(), 1).map_err(|error| chunk.locate(error))?;
        Ok(Self::of_entries(chunk, vec![Entry::of_chunk(chunk)]))
    }

    /// A leaf's statistics that were kept elsewhere, as in a table's manifest, for
    /// [`Test::may_match`](crate::predicate::Test::may_match). The bounds have the leaf's type, the
    /// counts are `u64`, and a null stands for what is unknown.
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
        Ok(Self(Believed {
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

    /// A lower bound of the values, in the field's own type. NaN is left out.
    pub fn min_value(&self) -> &Column {
        &self.0.min_value
    }

    /// An upper bound of the values, in the field's own type. NaN is left out.
    pub fn max_value(&self) -> &Column {
        &self.0.max_value
    }

    /// How many entries have no value: nulls at any level, and empty lists.
    pub fn null_count(&self) -> &Column {
        &self.0.null_count
    }

    /// How many different values there are.
    pub fn distinct_count(&self) -> &Column {
        &self.0.distinct_count
    }

    /// How many values are NaN.
    pub fn nan_count(&self) -> &Column {
        &self.0.nan_count
    }

    /// Whether the lower bound is a value that occurs.
    pub fn is_min_exact(&self) -> &Column {
        &self.0.is_min_exact
    }

    /// Whether the upper bound is a value that occurs.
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

/// An unknown bound takes a slot like any other, and a slot can be as wide as the file says.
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
