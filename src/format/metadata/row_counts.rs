//! Checks that the row counts of the file, the row groups and the chunks agree.

use super::{FileMetaData, RowGroupMetaData};
use crate::base::error::{Remedy, Result};

impl FileMetaData {
    /// Rejects row counts that could lose or invent rows in a read that opens no page, such as a
    /// count of the rows.
    pub(super) fn check_row_counts(&self) -> Result<()> {
        let claimed = self.claimed_rows();
        let total = self.num_rows() as i64;
        // A file total that is too low is common, and allowed: early writers stored zero, and an
        // append can leave the total stale.
        if claimed > total && !self.0.leniency.ignores_row_count {
            let error = error!(
                Corrupt,
                "the footer claims {claimed} rows, but its row groups hold {total}"
            );
            return Err(error.with_remedy(Remedy::IgnoreRowCount));
        }
        // If the totals disagree, a chunk must confirm each row group's count. So must it for a row
        // group that claims to be empty, since no scan would open that group and notice.
        for group in self.row_groups() {
            if claimed != total || group.num_rows() == 0 {
                group.check_against_chunks()?;
            }
        }
        Ok(())
    }
}

impl RowGroupMetaData<'_> {
    /// Fails unless some chunk's value count confirms the row group's row count. A repeated leaf's
    /// value count is only an upper bound on the rows, so a higher count is accepted only if every
    /// leaf is repeated.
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
