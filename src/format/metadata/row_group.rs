//! The metadata of one row group.

use marquetry_format::{self as format, Span};

use super::FileMetaData;
use crate::base::error::Result;
use crate::model::ordering::Direction;

/// The metadata of one row group, borrowed from the footer.
#[derive(Debug, Clone, Copy)]
pub struct RowGroupMetaData<'a> {
    pub(super) file: &'a FileMetaData,
    pub(super) index: usize,
}

/// One of the sort keys of a row group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SortingColumn {
    /// The leaf's index in the schema.
    pub column: usize,
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether nulls come before values.
    pub nulls_first: bool,
}

impl SortingColumn {
    pub(crate) fn direction(&self) -> Direction {
        Direction { descending: self.descending, nulls_first: self.nulls_first }
    }
}

impl<'a> RowGroupMetaData<'a> {
    pub(crate) fn stored(self) -> &'a format::RowGroup<Span> {
        &self.file.0.stored.row_groups[self.index]
    }

    pub(crate) fn file(self) -> &'a FileMetaData {
        self.file
    }

    /// Returns the row group's index in the file.
    pub fn index(self) -> usize {
        self.index
    }

    /// Returns the number of rows in the row group.
    pub fn num_rows(self) -> u64 {
        self.stored().num_rows as u64
    }

    /// Returns the number of the row group's first row, counted from the start of the file.
    pub fn first_row(self) -> u64 {
        self.file.0.first_rows[self.index]
    }

    /// Returns the sort keys that the row group claims, up to the first key that names no leaf.
    pub fn sorting_columns(self) -> Vec<SortingColumn> {
        let known = |key: &format::SortingColumn| {
            let column = usize::try_from(key.column_idx)
                .ok()
                .filter(|&leaf| leaf < self.stored().columns.len())?;
            Some(SortingColumn { column, descending: key.descending, nulls_first: key.nulls_first })
        };
        self.stored().sorting_columns.iter().flatten().map_while(known).collect()
    }
}

impl FileMetaData {
    /// Iterates over the row groups in order.
    pub fn row_groups(
        &self,
    ) -> impl ExactSizeIterator<Item = RowGroupMetaData<'_>> + DoubleEndedIterator + Clone {
        (0..self.0.stored.row_groups.len()).map(|index| RowGroupMetaData { file: self, index })
    }

    /// Returns the row group at `index`.
    ///
    /// # Errors
    ///
    /// `Misuse` if the file has no such row group.
    pub fn row_group(&self, index: usize) -> Result<RowGroupMetaData<'_>> {
        let count = self.0.stored.row_groups.len();
        ensure!(index < count, Misuse, "there is no row group {index}: the file has {count}");
        Ok(RowGroupMetaData { file: self, index })
    }
}
