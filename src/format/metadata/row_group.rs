use marquetry_format::{self as format, Span};

use super::FileMetaData;
use crate::base::error::Result;
use crate::model::ordering::Direction;

/// A row group's part of the footer.
#[derive(Debug, Clone, Copy)]
pub struct RowGroupMetaData<'a> {
    pub(super) file: &'a FileMetaData,
    pub(super) index: usize,
}

/// One key of the order that a row group's rows are in.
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

    /// Its place in the file.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many rows it holds.
    pub fn num_rows(self) -> u64 {
        self.stored().num_rows as u64
    }

    /// The number of its first row in the file.
    pub fn first_row(self) -> u64 {
        self.file.0.first_rows[self.index]
    }

    /// The order that it claims its rows are in, as far as the claim names real leaves.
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
    /// Every row group in turn.
    pub fn row_groups(
        &self,
    ) -> impl ExactSizeIterator<Item = RowGroupMetaData<'_>> + DoubleEndedIterator + Clone {
        (0..self.0.stored.row_groups.len()).map(|index| RowGroupMetaData { file: self, index })
    }

    /// The row group at `index`.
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
