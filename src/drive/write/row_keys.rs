//! [`RowKeys`], which compares and sorts rows by a file's declared sort order.

use std::ops::Range;

use crate::base::error::Result;
use crate::format::metadata::SortingColumn;
use crate::model::column::{Batch, Column};
use crate::model::ordering::{Direction, KeyDifference, row_comparator, sorted_rows};

/// The sort keys of a batch's rows. Rows compare exactly as in the writer's check of a declared
/// order.
///
/// ```
/// use marquetry::{ParquetFile, metadata::SortingColumn, write::RowKeys};
///
/// let batch = ParquetFile::open("testdata/trips.parquet")?.scan().batches()?.next().unwrap()?;
/// let order = [SortingColumn { column: 0, descending: true, nulls_first: false }];
/// let keys = RowKeys::new(&batch, &order)?;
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
    /// Extracts the key columns from a batch whose fields come from a schema, or from a scan.
    /// Dictionary-encoded columns are expanded, and other columns share the batch's buffers.
    ///
    /// # Errors
    ///
    /// `Unsupported` if a key is inside a list, or is not in the batch. Fields that do not come
    /// from a schema, such as the fields of [`Batch::from_columns`], have no leaf indexes, so no
    /// key is found.
    pub fn new(batch: &Batch, order: &[SortingColumn]) -> Result<Self> {
        Ok(Self {
            columns: batch.flat_leaves(order.iter().map(|key| key.column))?,
            directions: order.iter().map(SortingColumn::direction).collect(),
        })
    }

    /// Returns a column for each key.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Returns the keys of these rows, without copying.
    ///
    /// # Errors
    ///
    /// `Misuse` if `rows` is out of range.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        let columns = self.columns.iter().map(|column| column.slice(rows.clone()));
        Ok(Self { columns: columns.collect::<Result<_>>()?, directions: self.directions.clone() })
    }

    /// Returns the row indices in sorted order, for [`Column::take`]. The sort is stable, and uses
    /// 20 bytes of memory for each row.
    ///
    /// # Errors
    ///
    /// `Limit` if the number of rows does not fit in 32 bits.
    pub fn sorted_rows(&self) -> Result<Vec<u32>> {
        let len = self.columns.first().map_or(0, Column::len);
        let len =
            u32::try_from(len).map_err(|_| error!(Limit, "{len} rows are too many to sort"))?;
        Ok(sorted_rows(&self.columns, &self.directions, len))
    }

    /// Returns a function that compares a row of `self` with a row of `other`, using the directions
    /// of `self`. The function returns `None` if all the keys are equal, and may panic if a row is
    /// out of range. Creating the function allocates, but calling it does not.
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
