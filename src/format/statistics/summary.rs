//! Aggregates a footer's statistics for the whole file, as a table format records for each file.

use super::Statistics;
use crate::base::error::Result;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::{Column, Value};
use crate::model::schema::ColumnDescriptor;

/// The sizes, counts and min/max values of a whole file.
///
/// ```
/// use marquetry::{ParquetFile, statistics::FileSummary};
///
/// let summary = FileSummary::new(ParquetFile::open("testdata/trips.parquet")?.metadata())?;
/// let id = &summary.columns()[0];
/// assert_eq!((id.num_values(), id.null_count()), (8, Some(0)));
/// assert_eq!(id.max_value().values::<i64>()?, [8]);
/// assert_eq!(summary.row_group_offsets(), [4]);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct FileSummary {
    num_rows: u64,
    row_group_offsets: Vec<u64>,
    columns: Vec<ColumnSummary>,
}

/// The summary of one leaf in a [`FileSummary`]. A statistic that is missing or [cannot be
/// trusted](Statistics) in any row group is unknown for the file.
#[derive(Debug, Clone)]
pub struct ColumnSummary {
    descriptor: ColumnDescriptor,
    compressed_size: u64,
    uncompressed_size: u64,
    num_values: u64,
    null_count: Option<u64>,
    nan_count: Option<u64>,
    min_value: Column,
    max_value: Column,
}

impl FileSummary {
    /// Summarises a file. This parses the metadata of every chunk, and does no IO.
    ///
    /// # Errors
    ///
    /// The same as [`Statistics::of_row_groups`].
    pub fn new(metadata: &FileMetaData) -> Result<Self> {
        let mut row_group_offsets = Vec::new();
        for group in metadata.row_groups() {
            let starts = group.columns().map(|chunk| Ok(chunk?.byte_range().start));
            let starts: Vec<u64> = starts.collect::<Result<_>>()?;
            row_group_offsets.push(starts.into_iter().min().unwrap_or(0));
        }
        let leaves = metadata.schema().columns().iter();
        let columns = leaves.map(|leaf| ColumnSummary::new(metadata, leaf));
        Ok(Self {
            num_rows: metadata.num_rows(),
            row_group_offsets,
            columns: columns.collect::<Result<_>>()?,
        })
    }

    /// Returns the number of rows in the file.
    pub fn num_rows(&self) -> u64 {
        self.num_rows
    }

    /// Returns the file offset of each row group's first page.
    pub fn row_group_offsets(&self) -> &[u64] {
        &self.row_group_offsets
    }

    /// Returns a summary for each leaf of the schema.
    pub fn columns(&self) -> &[ColumnSummary] {
        &self.columns
    }
}

impl ColumnSummary {
    /// Like [`FileSummary::new`], but summarises only one `leaf` of the file's schema.
    ///
    /// # Errors
    ///
    /// The same as [`Statistics::of_row_groups`].
    pub fn new(metadata: &FileMetaData, leaf: &ColumnDescriptor) -> Result<Self> {
        let statistics = Statistics::of_row_groups(metadata, leaf.field())?;
        let chunks = metadata.row_groups().map(|group| group.column(leaf.index()));
        let chunks: Vec<_> = chunks.collect::<Result<_>>()?;
        let total = |of: fn(&ColumnChunkMetaData) -> u64| {
            chunks.iter().map(of).fold(0, u64::saturating_add)
        };
        let groups = Vec::from_iter(chunks.iter().map(|chunk| Counts::of(chunk, &statistics)));
        let [min_value, max_value] = bounds(&statistics, &groups)?;
        Ok(Self {
            descriptor: leaf.clone(),
            compressed_size: total(ColumnChunkMetaData::compressed_size),
            uncompressed_size: total(ColumnChunkMetaData::uncompressed_size),
            num_values: total(ColumnChunkMetaData::num_values),
            null_count: sum(groups.iter().map(|counts| counts.nulls)),
            nan_count: sum(groups.iter().map(|counts| counts.nans)),
            min_value,
            max_value,
        })
    }

    /// Returns the leaf's descriptor, which has the path and the field id.
    pub fn descriptor(&self) -> &ColumnDescriptor {
        &self.descriptor
    }

    /// Returns the total size of the leaf's pages in the file.
    pub fn compressed_size(&self) -> u64 {
        self.compressed_size
    }

    /// Returns the total size of the leaf's pages before compression.
    pub fn uncompressed_size(&self) -> u64 {
        self.uncompressed_size
    }

    /// Returns the number of values in the leaf, counting nulls and empty lists.
    pub fn num_values(&self) -> u64 {
        self.num_values
    }

    /// Returns the number of nulls at any level and empty lists, if known.
    pub fn null_count(&self) -> Option<u64> {
        self.null_count
    }

    /// Returns the number of NaN values, if known.
    pub fn nan_count(&self) -> Option<u64> {
        self.nan_count
    }

    /// Returns a lower bound that excludes NaN, as a one-row column of the leaf's type. The row is
    /// null if the bound is unknown or the leaf has no values.
    pub fn min_value(&self) -> &Column {
        &self.min_value
    }

    /// Like [`Self::min_value`], but returns the upper bound.
    pub fn max_value(&self) -> &Column {
        &self.max_value
    }
}

/// The counts of one chunk.
struct Counts {
    values: u64,
    nulls: Option<u64>,
    nans: Option<u64>,
}

impl Counts {
    /// Looks up the counts of `chunk` in `statistics`, which has an entry for every row group.
    fn of(chunk: &ColumnChunkMetaData, statistics: &Statistics) -> Self {
        let group = chunk.row_group().index();
        let values = chunk.num_values();
        let count_in = |counts: &Column| match counts.value(group) {
            _ if values == 0 => Some(0),
            Value::UInt(count) => Some(count),
            _ => None,
        };
        let nulls = count_in(statistics.null_count());
        let nans = if nulls == Some(values) { Some(0) } else { count_in(statistics.nan_count()) };
        Self { values, nulls, nans }
    }

    /// Returns `false` for a chunk of only nulls and NaNs. Such a chunk has no min/max, but that
    /// does not make the file's min/max unknown.
    fn needs_bounds(&self) -> bool {
        self.nulls.unwrap_or(0).saturating_add(self.nans.unwrap_or(0)) != self.values
    }
}

fn sum(mut counts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    counts.try_fold(0u64, |sum, count| sum.checked_add(count?))
}

/// Returns the smallest min and the largest max of all row groups. Either is null if some row group
/// needs that bound and lacks it.
fn bounds(statistics: &Statistics, groups: &[Counts]) -> Result<[Column; 2]> {
    let extreme = |bounds: &Column, side: usize| {
        let mut groups = groups.iter().enumerate();
        let is_known =
            groups.all(|(group, counts)| bounds.is_valid(group) || !counts.needs_bounds());
        match bounds.extremes().filter(|_| is_known) {
            Some(ends) => bounds.take(&[ends[side] as u32]),
            None => Column::try_nulls(bounds.data_type().clone(), 1),
        }
    };
    Ok([extreme(statistics.min_value(), 0)?, extreme(statistics.max_value(), 1)?])
}
