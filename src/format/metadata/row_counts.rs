//! Holding a footer's counts of rows against one another.

use super::{FileMetaData, RowGroupMetaData};
use crate::base::error::{Remedy, Result};

impl FileMetaData {
    /// Refuses counts that could lose or invent a row in a read that opens no page.
    pub(super) fn check_row_counts(&self) -> Result<()> {
        let claimed = self.claimed_rows();
        let total = self.num_rows() as i64;
        // A count that is too low is common: zero from early writers, or stale after an append.
        if claimed > total && !self.0.leniency.ignores_row_count {
            let error = error!(
                Corrupt,
                "the footer claims {claimed} rows, but its row groups hold {total}"
            );
            return Err(error.with_remedy(Remedy::IgnoreRowCount));
        }
        // No scan opens a row group that claims to be empty, so that claim needs a second witness too.
        for group in self.row_groups() {
            if claimed != total || group.num_rows() == 0 {
                group.check_against_chunks()?;
            }
        }
        Ok(())
    }
}

impl RowGroupMetaData<'_> {
    /// Fails unless a chunk confirms its count of rows. A list's chunk only bounds that count, so it
    /// is heard only where there is no other.
    fn check_against_chunks(self) -> Result<()> {
        let rows = self.num_rows();
        let mut contradiction = None;
        let leaves = self.file.schema().columns();
        let all_are_lists = leaves.iter().all(|leaf| leaf.max_repetition_level() > 0);
        for chunk in self.columns_as_stored().flatten() {
            let values = chunk.claimed_values();
            let is_bounded = all_are_lists && values > rows && rows > 0;
            if values == rows || is_bounded {
                return Ok(());
            }
            contradiction.get_or_insert_with(|| {
                chunk.locate(error!(Corrupt, "the chunk claims {values} values for {rows} rows"))
            });
        }
        contradiction.map_or(Ok(()), Err)
    }
}
