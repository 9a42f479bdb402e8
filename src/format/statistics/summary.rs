//! What a footer says of a whole file, as a table format keeps it for each of its files.

use super::Statistics;
use crate::base::error::Result;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::{Column, Value};
use crate::model::schema::ColumnDescriptor;

/// The sizes, counts and bounds of a whole file.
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

/// One leaf's part of a [`FileSummary`]. What any row group leaves unknown, or says in a way that
/// [cannot be trusted](Statistics), is unknown for the file.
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
    /// Parses the metadata of every chunk, and reads nothing.
    ///
    /// # Errors
    ///
    /// As [`Statistics::of_row_groups`].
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

    /// How many rows the file holds.
    pub fn num_rows(&self) -> u64 {
        self.num_rows
    }

    /// Where each row group's first page is in the file.
    pub fn row_group_offsets(&self) -> &[u64] {
        &self.row_group_offsets
    }

    /// One for each leaf of the schema.
    pub fn columns(&self) -> &[ColumnSummary] {
        &self.columns
    }
}

impl ColumnSummary {
    /// As [`FileSummary::new`], for one `leaf` of the file's schema.
    ///
    /// # Errors
    ///
    /// As [`Statistics::of_row_groups`].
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

    /// The leaf, with its path and its field id.
    pub fn descriptor(&self) -> &ColumnDescriptor {
        &self.descriptor
    }

    /// The bytes that its pages take in the file.
    pub fn compressed_size(&self) -> u64 {
        self.compressed_size
    }

    /// The bytes that its pages would take without compression.
    pub fn uncompressed_size(&self) -> u64 {
        self.uncompressed_size
    }

    /// How many values it holds, counting nulls and empty lists.
    pub fn num_values(&self) -> u64 {
        self.num_values
    }

    /// How many of those are nulls at any level, or empty lists.
    pub fn null_count(&self) -> Option<u64> {
        self.null_count
    }

    /// How many are NaN.
    pub fn nan_count(&self) -> Option<u64> {
        self.nan_count
    }

    /// One slot of the leaf's type: a lower bound that leaves NaN out. It is null if that is unknown
    /// or there is no value.
    pub fn min_value(&self) -> &Column {
        &self.min_value
    }

    /// As [`Self::min_value`], for the upper bound.
    pub fn max_value(&self) -> &Column {
        &self.max_value
    }
}

/// Of one chunk.
struct Counts {
    values: u64,
    nulls: Option<u64>,
    nans: Option<u64>,
}

impl Counts {
    /// `statistics` are those of all the leaf's row groups.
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

    /// A chunk of nothing but nulls and NaNs has no bounds, and needs none.
    fn needs_bounds(&self) -> bool {
        self.nulls.unwrap_or(0).saturating_add(self.nans.unwrap_or(0)) != self.values
    }
}

fn sum(mut counts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    counts.try_fold(0u64, |sum, count| sum.checked_add(count?))
}

/// The least of the lower bounds, and the greatest of the upper.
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
