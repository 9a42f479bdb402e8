//! Sorts rows by their sort keys.
//!
//! Comparing two rows through their columns costs a call and two cache misses. So each value of the
//! first key is reduced to a 64-bit *rank*, and the `(rank, row)` pairs are sorted. Only rows with
//! tied ranks go on to the next key, or to a full comparison.

use super::rows::{Direction, row_comparator};
use super::{Key, float_key};
use crate::base::kernel::zero_padded;
use crate::model::column::Column;
use crate::model::schema::DataType;

/// With fewer tied rows than this, a full comparison is cheaper than ranking the next key.
const FEW_ROWS: usize = 16;

/// Returns the row numbers in sorted order. The sort is stable. The columns in `keys` must be
/// leaves without dictionary keys.
pub(crate) fn sorted_rows(keys: &[Column], directions: &[Direction], len: u32) -> Vec<u32> {
    let mut entries = Vec::from_iter((0..len).map(|row| Entry { rank: 0, row }));
    let compare = row_comparator(keys, keys, directions);
    let in_full = |a: &Entry, b: &Entry| match compare(a.row as usize, b.row as usize) {
        Some(difference) => difference.ordering(),
        None => a.row.cmp(&b.row),
    };
    // Each item is a range of entries that are tied so far, and the index of the next key to sort
    // by.
    let mut pending = vec![(0..entries.len(), 0)];
    while let Some((range, key)) = pending.pop() {
        let tied = &mut entries[range.clone()];
        if key == keys.len() {
            continue;
        }
        let is_exact = set_ranks(tied, &keys[key], directions[key]);
        tied.sort_unstable();
        let mut start = range.start;
        for run in tied.chunk_by_mut(|a, b| a.rank == b.rank) {
            // Ranks 0 and `u64::MAX` do not prove equality: nulls share them with the most extreme
            // values.
            let are_equal =
                is_exact && !matches!(run[0].rank, 0 | u64::MAX) || are_all_null(run, &keys[key]);
            if are_equal && run.len() >= FEW_ROWS {
                pending.push((start..start + run.len(), key + 1));
            } else {
                run.sort_unstable_by(in_full);
            }
            start += run.len();
        }
    }
    entries.iter().map(|entry| entry.row).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// An order-preserving summary of one key. A lower rank sorts first, but different values may
    /// have the same rank.
    rank: u64,
    row: u32,
}

fn are_all_null(entries: &[Entry], key: &Column) -> bool {
    entries.iter().all(|entry| !key.is_valid(entry.row as usize))
}

/// Sets each entry's rank from `key`. Returns `true` if equal ranks imply equal values, except at
/// ranks 0 and `u64::MAX`.
fn set_ranks(entries: &mut [Entry], key: &Column, direction: Direction) -> bool {
    let of_null = if direction.nulls_first { 0 } else { u64::MAX };
    let flip = if direction.descending { u64::MAX } else { 0 };
    let mut set = |rank_of: &dyn Fn(usize) -> u64| {
        for entry in entries.iter_mut() {
            let row = entry.row as usize;
            entry.rank = if key.is_valid(row) { rank_of(row) ^ flip } else { of_null };
        }
    };
    // Flipping the sign bit maps signed order to unsigned order.
    let signed = |value: i64| value as u64 ^ 1 << 63;
    let data_type = key.data_type();
    match data_type {
        _ if data_type.is_ordered_as_bytes() => {
            let head = |bytes: &[u8]| {
                bytes.first_chunk().copied().unwrap_or_else(|| zero_padded(bytes, 0))
            };
            set(&|row| u64::from_be_bytes(head(key.bytes_at(row))));
            return false;
        }
        DataType::Float64 => set(&|row| signed(float_key::<64>(key.fixed()[row]))),
        DataType::Int32 | DataType::Date => set(&|row| signed(key.fixed::<i32>()[row].into())),
        DataType::Int64 | DataType::Timestamp { .. } => set(&|row| signed(key.fixed()[row])),
        DataType::Decimal { precision: 39.., .. } => {
            set(&|_| 0);
            return false;
        }
        _ => set(&|row| {
            let value = key.key(row).and_then(Key::into_integer).unwrap_or(0);
            signed(value.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        }),
    }
    true
}
