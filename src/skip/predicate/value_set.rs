//! Sets of values, held as sorted ranges in the order of a column's type.
//!
//! Values are represented by their sort keys (`Key`). A range runs between two *cuts*, which lie
//! between values, so inclusive and exclusive bounds need no separate cases. On integers, `x > 5`
//! is `Before(6)..End`, and `x = 5` is `Before(5)..Before(6)`.

use std::ops::Range;

use num_bigint::{BigInt, Sign};

use crate::model::ordering::Key;
use crate::model::schema::DataType;

/// A position between values: before all values, just before a key, or after all values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cut {
    Start,
    Before(Key),
    End,
}

impl Cut {
    /// Returns the cut before `number`, for a type whose sort keys are integers. A number too large
    /// for the kind of key saturates to `Start` or `End`.
    pub(super) fn before_integer(number: BigInt, data_type: &DataType) -> Self {
        match i128::try_from(&number) {
            _ if matches!(data_type, DataType::Decimal { precision: 39.., .. }) => {
                Self::Before(Key::Big(number))
            }
            Ok(number) => Self::Before(Key::Int(number)),
            Err(_) if number.sign() == Sign::Minus => Self::Start,
            Err(_) => Self::End,
        }
    }
}

/// Sorted half-open ranges that neither overlap nor touch.
#[derive(Debug, Clone, Default)]
pub(super) struct ValueSet(Vec<Range<Cut>>);

impl ValueSet {
    pub(super) fn new(ranges: impl IntoIterator<Item = Range<Cut>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins && next.end > last.end {
                last.end = next.end.clone();
            }
            joins
        });
        Self(ranges)
    }

    /// Returns the union of the `ranges` of some comparisons, or its complement if `negated`.
    /// `None` is a comparison with null. Its result is unknown even under `NOT`, so
    /// `x NOT IN (1, NULL)` passes nothing.
    pub(super) fn of_comparisons(ranges: Vec<Option<Range<Cut>>>, negated: bool) -> Self {
        if negated && ranges.contains(&None) {
            return Self::default();
        }
        let set = Self::new(ranges.into_iter().flatten());
        if negated { set.complement() } else { set }
    }

    pub(super) fn ranges(&self) -> &[Range<Cut>] {
        &self.0
    }

    pub(super) fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        Self::new(sets.flat_map(|set| set.0.iter().cloned()))
    }

    pub(super) fn intersection<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        Self::new(sets.flat_map(|set| set.complement().0)).complement()
    }

    pub(super) fn complement(&self) -> Self {
        let starts = [Cut::Start].into_iter().chain(self.0.iter().map(|range| range.end.clone()));
        let ends = self.0.iter().map(|range| range.start.clone()).chain([Cut::End]);
        Self::new(starts.zip(ends).map(|(start, end)| start..end))
    }

    /// Returns `true` if the set contains any value in `min..=max`. `None` means unbounded.
    pub(super) fn overlaps(&self, min: Option<Key>, max: Option<Key>) -> bool {
        let min = min.map_or(Cut::Start, Cut::Before);
        let max = max.map_or(Cut::End, Cut::Before);
        self.0
            .get(self.0.partition_point(|range| range.end <= min))
            .is_some_and(|range| range.start <= max)
    }

    /// Returns `true` if the set contains every value in `min..=max`.
    pub(super) fn covers(&self, min: Key, max: Key) -> bool {
        let min = Cut::Before(min);
        let max = Cut::Before(max);
        self.0
            .get(self.0.partition_point(|range| range.end <= min))
            .is_some_and(|range| range.start <= min && max < range.end)
    }

    pub(super) fn contains_bytes(&self, value: &[u8]) -> bool {
        let is_behind = |cut: &Cut| match cut {
            Cut::Before(Key::Bytes(key)) => **key <= *value,
            _ => *cut == Cut::Start,
        };
        self.0
            .get(self.0.partition_point(|range| is_behind(&range.end)))
            .is_some_and(|range| is_behind(&range.start))
    }

    /// Returns the set's ranges of integer keys as inclusive pairs, clipped to `least..=most`.
    pub(super) fn integer_ranges(
        &self,
        least: i128,
        most: i128,
    ) -> impl Iterator<Item = (i128, i128)> + '_ {
        let ends = move |range: &Range<Cut>| {
            let low = if let Cut::Before(Key::Int(low)) = range.start { low } else { least };
            let high =
                if let Cut::Before(Key::Int(end)) = range.end { end.checked_sub(1)? } else { most };
            Some((low.max(least), high.min(most))).filter(|(low, high)| low <= high)
        };
        self.0.iter().filter_map(ends)
    }

    /// Lists the set's members, or returns `None` if there are more than `most`.
    pub(super) fn members(&self, most: usize) -> Option<Vec<Key>> {
        let mut members = Vec::new();
        for range in &self.0 {
            let (Cut::Before(start), Cut::Before(end)) = (&range.start, &range.end) else {
                return None;
            };
            // A range of strings is finite only if its end is its start followed by zero bytes.
            if let (Key::Bytes(start), Key::Bytes(end)) = (start, end)
                && end
                    .strip_prefix(&start[..])
                    .is_none_or(|added| added.iter().any(|&byte| byte > 0))
            {
                return None;
            }
            let mut key = start.clone();
            while key < *end {
                if members.len() == most {
                    return None;
                }
                let next = match &key {
                    Key::Int(key) => Key::Int(key + 1),
                    Key::Big(key) => Key::Big(key + 1),
                    Key::Bytes(key) => Key::Bytes([key, &[0][..]].concat()),
                };
                members.push(std::mem::replace(&mut key, next));
            }
        }
        Some(members)
    }
}
