//! Comparing rows as a file's declared order does.

use std::ops::Range;

use crate::base::error::Result;
use crate::format::metadata::SortingColumn;
use crate::model::column::{Batch, Column};
use crate::model::ordering::{Direction, KeyDifference, row_comparator, sorted_rows};

/// The sort keys of a batch's rows. They compare exactly as the writer checks a declared order.
///
/// ```
/// use marquetry::{ParquetFile, metadata::SortingColumn, write::RowKeys};
///
/// let batch = ParquetFile::open("testdata/trips.parquet")?.scan().batches()?.next().unwrap()?;
/// let keys = RowKeys::new(&batch, &[SortingColumn { column: 0, descending: true, nulls_first: false }])?;
/// let compare = keys.comparator(&keys)?;
/// let difference = compare(0, 1).unwrap();
/// assert_eq!(difference.key(), 0);
/// assert!(difference.ordering().is_gt());
/// assert_eq!(compare(1, 1), None);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct RowKeys {
    columns: Vec<Column>,
    directions: Vec<Direction>,
}

impl RowKeys {
    /// Picks the keys out of a batch whose fields are a schema's, or a scan's of it. Keys that come
    /// as a dictionary are looked up; the others share the batch's buffers.
    ///
    /// # Errors
    ///
    /// `Unsupported` if a key is inside a list, or the batch lacks it. Fields that are no schema's,
    /// as those of [`Batch::from_columns`], have no leaves to find.
    pub fn new(batch: &Batch, order: &[SortingColumn]) -> Result<Self> {
        Ok(Self {
            columns: batch.flat_leaves(order.iter().map(|key| key.column))?,
            directions: order.iter().map(SortingColumn::direction).collect(),
        })
    }

    /// A column for each key.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The keys of these rows, sharing its buffers.
    ///
    /// # Errors
    ///
    /// `Misuse` if it has no such rows.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        let columns = self.columns.iter().map(|column| column.slice(rows.clone()));
        Ok(Self { columns: columns.collect::<Result<_>>()?, directions: self.directions.clone() })
    }

    /// Its rows in order, for [`Column::take`]. Equal rows keep theirs. It holds 20 bytes for each.
    ///
    /// # Errors
    ///
    /// `Limit` if they are too many for 32 bits.
    pub fn sorted_rows(&self) -> Result<Vec<u32>> {
        let len = self.columns.first().map_or(0, Column::len);
        let len =
            u32::try_from(len).map_err(|_| error!(Limit, "{len} rows are too many to sort"))?;
        Ok(sorted_rows(&self.columns, &self.directions, len))
    }

    /// A function that compares one of its rows with one of `other`'s, in its own directions. That
    /// gives `None` if all their keys are equal, and may panic if there is no such row. Making one
    /// allocates, and calling it does not.
    ///
    /// # Errors
    ///
    /// `Misuse` if the keys of `other` have other types.
    pub fn comparator<'a>(
        &'a self,
        other: &'a Self,
    ) -> Result<impl Fn(usize, usize) -> Option<KeyDifference> + use<'a>> {
        let types = |keys: &'a Self| keys.columns.iter().map(Column::data_type);
        ensure!(types(self).eq(types(other)), Misuse, "keys of different types have no order");
        Ok(row_comparator(&self.columns, &other.columns, &self.directions))
    }
}
