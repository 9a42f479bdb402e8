//! Checks the rows against the declared sort order and partition prefix.

use super::WriteOptions;
use super::decode::{batch_rows, decode};
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::cpu::serialize::EncodedChunk;
use crate::format::metadata::SortingColumn;
use crate::model::column::Column;
use crate::model::ordering::OrderCheck;
use crate::model::schema::Schema;

/// The sort order and partition prefix that the options declare, and whether the rows so far
/// satisfy them.
pub(super) struct SortCheck {
    schema: Schema,
    pub(super) keys: Vec<SortingColumn>,
    requires_order: bool,
    cuts_at_prefix: bool,
    /// The length of the partition prefix. Becomes 0 once a row group violates the prefix.
    pub(super) prefix_len: Option<usize>,
    check: OrderCheck,
    /// Whether the open row group is in order so far.
    is_sorted: bool,
}

/// The rows of a batch that are out of order or start a new partition prefix. Both lists are
/// ascending.
#[derive(Default)]
pub(super) struct Breaks {
    out_of_order: Vec<usize>,
    new_prefix: Vec<usize>,
}

impl SortCheck {
    pub(super) fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let keys: Vec<_> =
            options.sort_keys.iter().map(|key| key.resolve(schema)).collect::<Result<_>>()?;
        let WriteOptions { requires_order, cuts_at_prefix, mut prefix_len, .. } = *options;
        if let Some(len) = prefix_len.as_mut().filter(|len| **len > keys.len()) {
            ensure!(
                !cuts_at_prefix,
                Misuse,
                "a prefix of {len} needs as many sorting columns, but there are {}",
                keys.len()
            );
            *len = 0;
        }
        let check = OrderCheck::new(keys.iter().map(SortingColumn::direction));
        Ok(Self {
            schema: schema.clone(),
            keys,
            requires_order,
            cuts_at_prefix,
            prefix_len,
            check,
            is_sorted: true,
        })
    }

    /// Checks the sort keys of the next rows, and remembers the last row for the next call.
    /// `first_row` numbers the rows in errors. An error leaves the state unchanged.
    pub(super) fn admit(&mut self, keys: &[Column], first_row: u64) -> Result<Breaks> {
        let changes = self.check.examine(keys, self.prefix_len.unwrap_or(0));
        if self.requires_order
            && let Some(&(row, key)) = changes.out_of_order.first()
        {
            let number = first_row + row as u64;
            let path = self.schema.columns()[self.keys[key].column].path();
            bail!(
                Misuse,
                "row {number} of the output is out of the declared order, where {path} is {}",
                keys[key].value(row)
            );
        }
        self.check.accept(keys)?;
        Ok(Breaks {
            out_of_order: changes.out_of_order.into_iter().map(|(row, _)| row).collect(),
            new_prefix: changes.new_prefix,
        })
    }

    /// Returns the first row at or after `from` that has to start a row group.
    pub(super) fn next_cut(&self, breaks: &Breaks, from: usize) -> Option<usize> {
        if self.cuts_at_prefix { first_from(&breaks.new_prefix, from) } else { None }
    }

    /// Records any breaks in `rows`, each of which follows another row in the open row group.
    pub(super) fn follow(&mut self, breaks: &Breaks, rows: std::ops::Range<usize>) {
        let occurs =
            |breaks: &[usize]| first_from(breaks, rows.start).is_some_and(|row| row < rows.end);
        self.is_sorted &= !occurs(&breaks.out_of_order);
        if occurs(&breaks.new_prefix) {
            self.prefix_len = Some(0);
        }
    }

    /// Ends the row group, and returns its sorting columns, which are empty if the rows were not
    /// sorted.
    pub(super) fn end_row_group(&mut self) -> Vec<SortingColumn> {
        let is_sorted = std::mem::replace(&mut self.is_sorted, true);
        // Without the sorting columns, a reader cannot tell which columns the prefix refers to.
        self.prefix_len = self.prefix_len.map(|len| if is_sorted { len } else { 0 });
        if is_sorted { self.keys.clone() } else { Vec::new() }
    }

    /// Forgets the last row, so that the next row cannot be out of order.
    pub(super) fn restart(&mut self) {
        self.check.restart();
    }

    /// Decodes and checks the sort keys of a row group that is already encoded.
    pub(super) fn admit_chunks<'a>(
        &mut self,
        chunk_of: impl Fn(usize) -> &'a EncodedChunk,
        first_row: u64,
    ) -> Result<()> {
        let key_chunks = self.keys.iter().map(|key| chunk_of(key.column));
        let step = key_chunks.clone().map(batch_rows).min().unwrap_or(1);
        let mut readers = Vec::from_iter(key_chunks.map(|chunk| decode(chunk, step)));
        let rows = self.keys.first().map_or(0, |key| chunk_of(key.column).rows);
        let outcome = (0..rows).step_by(narrow(step)).try_for_each(|start| {
            let batches = readers.iter_mut().filter_map(Iterator::next);
            let keys: Vec<_> = batches.map(|batch| batch?.to_flat()).collect::<Result<_>>()?;
            let breaks = self.admit(&keys, first_row + start)?;
            ensure!(
                self.next_cut(&breaks, 0).is_none(),
                Misuse,
                "the partition prefix changes within the row group"
            );
            self.follow(&breaks, 0..usize::MAX);
            Ok(())
        });
        self.restart();
        if outcome.is_err() {
            // The row group is rejected, so it must not affect the next row group.
            self.is_sorted = true;
        }
        outcome
    }
}

/// Returns the first of the ascending `rows` that is at least `from`.
fn first_from(rows: &[usize], from: usize) -> Option<usize> {
    rows.get(rows.partition_point(|&row| row < from)).copied()
}
