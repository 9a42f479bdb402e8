//! Putting rows in the order of their keys.
//!
//! Comparing two rows through their columns costs a call and two cache misses. So each key is cut
//! down to a number beside its row, those pairs are sorted, and only ties go on to the next key.

use super::rows::{Direction, row_comparator};
use super::{Key, float_key};
use crate::base::kernel::zero_padded;
use crate::model::column::Column;
use crate::model::schema::DataType;

/// Fewer tied rows than this are not worth cutting their keys down.
const FEW_ROWS: usize = 16;

/// The rows of the flat `keys` in order. Equal rows keep theirs.
pub(crate) fn sorted_rows(keys: &[Column], directions: &[Direction], len: u32) -> Vec<u32> {
    let mut entries = Vec::from_iter((0..len).map(|row| Entry { rank: 0, row }));
    let compare = row_comparator(keys, keys, directions);
    let in_full = |a: &Entry, b: &Entry| match compare(a.row as usize, b.row as usize) {
        Some(difference) => difference.ordering(),
        None => a.row.cmp(&b.row),
    };
    // Stretches of entries that are equal in all keys before the one given with them.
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
            // Nulls share a rank with the most extreme value.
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
    /// Never greater than that of a row that comes later.
    rank: u64,
    row: u32,
}

fn are_all_null(entries: &[Entry], key: &Column) -> bool {
    entries.iter().all(|entry| !key.is_valid(entry.row as usize))
}

/// Returns whether values of one rank are equal, but for the lowest and the highest rank.
fn set_ranks(entries: &mut [Entry], key: &Column, direction: Direction) -> bool {
    let of_null = if direction.nulls_first { 0 } else { u64::MAX };
    let flip = if direction.descending { u64::MAX } else { 0 };
    let mut set = |rank_of: &dyn Fn(usize) -> u64| {
        for entry in entries.iter_mut() {
            let row = entry.row as usize;
            entry.rank = if key.is_valid(row) { rank_of(row) ^ flip } else { of_null };
        }
    };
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
