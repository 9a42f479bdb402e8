//! Compares rows by their sort keys, and checks that a sequence of batches is sorted.

use std::cmp::Ordering;

use super::float_key;
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::DataType;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Direction {
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// The first sort key in which two rows differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyDifference {
    key: usize,
    ordering: Ordering,
}

impl KeyDifference {
    /// Returns the key's position in the list of sort keys. This need not be the index of the key's
    /// leaf.
    pub fn key(self) -> usize {
        self.key
    }

    /// Returns `Less` if the first row comes before the second in the declared order, and `Greater`
    /// otherwise.
    pub fn ordering(self) -> Ordering {
        self.ordering
    }
}

type Comparator<'a> = Box<dyn Fn(usize, usize) -> Ordering + 'a>;

/// Returns a function that compares a value of `a` with a value of `b`, by index. Both columns must
/// be leaves of the same type, without dictionary keys.
fn comparator<'a>(a: &'a Column, b: &'a Column, direction: Direction) -> Comparator<'a> {
    fn by<'a, K: Ord>(
        a: &'a Column,
        b: &'a Column,
        direction: Direction,
        keys: impl Fn(usize, usize) -> (K, K) + 'a,
    ) -> Comparator<'a> {
        Box::new(move |i, j| match (a.is_valid(i), b.is_valid(j)) {
            (true, true) => {
                let (left, right) = keys(i, j);
                if direction.descending { right.cmp(&left) } else { left.cmp(&right) }
            }
            (left, right) if direction.nulls_first => left.cmp(&right),
            (left, right) => right.cmp(&left),
        })
    }
    macro_rules! numbers {
        ($key:expr) => {{
            let left = a.fixed();
            let right = b.fixed();
            by(a, b, direction, move |i, j| ($key(left[i]), $key(right[j])))
        }};
    }
    // The common types are compared in place, since making a `Key` for each comparison is slow.
    match (a.data_type(), a.data_type().width()) {
        (data_type, _) if data_type.is_ordered_as_bytes() => {
            by(a, b, direction, |i, j| (a.bytes_at(i), b.bytes_at(j)))
        }
        (DataType::Float64, _) => numbers!(float_key::<64>),
        (data_type, Some(4 | 8)) if data_type.is_float() || data_type.is_unsigned() => {
            by(a, b, direction, |i, j| (a.key(i), b.key(j)))
        }
        (_, Some(4)) => numbers!(|value: i32| value),
        (_, Some(8)) => numbers!(|value: i64| value),
        _ => by(a, b, direction, |i, j| (a.key(i), b.key(j))),
    }
}

/// Returns a function that compares a row of the key columns `a` with a row of `b`. The function
/// gives the first key that differs, or `None` if the rows are equal.
pub(crate) fn row_comparator<'a>(
    a: &'a [Column],
    b: &'a [Column],
    directions: &[Direction],
) -> impl Fn(usize, usize) -> Option<KeyDifference> + use<'a> {
    let keys: Vec<_> = a
        .iter()
        .zip(b)
        .zip(directions)
        .map(|((a, b), &direction)| comparator(a, b, direction))
        .collect();
    move |i, j| {
        let orderings = keys.iter().map(|compare| compare(i, j));
        let (key, ordering) = orderings.enumerate().find(|(_, ordering)| ordering.is_ne())?;
        Some(KeyDifference { key, ordering })
    }
}

/// Checks that rows are sorted, both within a batch and from one batch to the next.
#[derive(Debug, Clone)]
pub(crate) struct OrderCheck {
    directions: Vec<Direction>,
    last_row: Option<Vec<Column>>,
}

/// The rows of a batch whose sort keys differ from the previous row's in a way that matters.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// Each row that sorts before the previous row, with the position of the deciding sort key.
    pub(crate) out_of_order: Vec<(usize, usize)>,
    /// The rows that differ from the previous row in one of the first `prefix_len` sort keys.
    pub(crate) new_prefix: Vec<usize>,
}

impl OrderCheck {
    pub(crate) fn new(directions: impl Iterator<Item = Direction>) -> Self {
        Self { directions: directions.collect(), last_row: None }
    }

    /// Compares each row of a batch's `keys` with the previous row. The state does not advance
    /// until [`Self::accept`] is called.
    pub(crate) fn examine(&self, keys: &[Column], prefix_len: usize) -> Changes {
        let mut changes = Changes::default();
        let len = keys.first().map_or(0, Column::len);
        let mut note = |row: usize, difference: Option<KeyDifference>| {
            let Some(KeyDifference { key, ordering }) = difference else { return };
            if ordering.is_gt() {
                changes.out_of_order.push((row, key));
            }
            if key < prefix_len {
                changes.new_prefix.push(row);
            }
        };
        if let Some(last_row) = &self.last_row
            && len > 0
        {
            note(0, row_comparator(last_row, keys, &self.directions)(0, 0));
        }
        let compare = row_comparator(keys, keys, &self.directions);
        for row in 1..len {
            note(row, compare(row - 1, row));
        }
        changes
    }

    /// Remembers the last row of `keys`, to compare with the first row of the next batch.
    pub(crate) fn accept(&mut self, keys: &[Column]) -> Result<()> {
        if let Some(last) = keys.first().and_then(|key| key.len().checked_sub(1)) {
            self.last_row =
                Some(keys.iter().map(|key| key.slice(last..last + 1)).collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub(crate) fn restart(&mut self) {
        self.last_row = None;
    }
}
