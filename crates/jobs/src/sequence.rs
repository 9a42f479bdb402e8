//! Comparing each row of a stream of batches with the row before it.

use std::cmp::Ordering;

use marquetry::error::Result;
use marquetry::write::RowKeys;

/// Remembers the last row of one batch for the first of the next.
#[derive(Default)]
pub(super) struct Sequence {
    last_row: Option<RowKeys>,
    rows_seen: u64,
}

/// A row that does not follow the one before it as it should.
pub(super) struct Break {
    /// Within its batch.
    pub(super) row: usize,
    /// Within the stream.
    pub(super) number: u64,
    /// The position of the first key that differs.
    pub(super) key: usize,
}

impl Sequence {
    /// Takes in the next rows, and finds the first that should have come before its predecessor.
    pub(super) fn first_out_of_order(&mut self, keys: &RowKeys) -> Result<Option<Break>> {
        self.first_where(keys, Ordering::is_gt)
    }

    /// Takes in the next rows, and finds the first that differs from its predecessor.
    pub(super) fn first_change(&mut self, keys: &RowKeys) -> Result<Option<Break>> {
        self.first_where(keys, Ordering::is_ne)
    }

    fn first_where(
        &mut self,
        keys: &RowKeys,
        is_break: impl Fn(Ordering) -> bool,
    ) -> Result<Option<Break>> {
        let len = keys.columns().first().map_or(0, |column| column.len());
        if len == 0 {
            return Ok(None);
        }
        let before_first = match &self.last_row {
            Some(last_row) => last_row.comparator(keys)?(0, 0),
            None => None,
        };
        let compare = keys.comparator(keys)?;
        for row in 0..len {
            let difference = if row == 0 { before_first } else { compare(row - 1, row) };
            if let Some(difference) = difference
                && is_break(difference.ordering())
            {
                let number = self.rows_seen + row as u64;
                return Ok(Some(Break { row, number, key: difference.key() }));
            }
        }
        self.last_row = Some(keys.slice(len - 1..len)?);
        self.rows_seen += len as u64;
        Ok(None)
    }
}
