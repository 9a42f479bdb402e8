//! Computes min/max statistics in the column's sort order, and converts them to their stored form.

use crate::base::error::Result;
use crate::base::types::PhysicalType;
use crate::format::statistics::decode_bounds;
use crate::model::column::Column;
use crate::model::ordering::{Extreme, Key, is_ordered};
use crate::model::schema::{ColumnDescriptor, DataType, LogicalType};

/// Min and max are omitted if either cannot be truncated and is longer than both this and
/// `bound_bytes`.
const LONGEST_BOUND: usize = 1024;

/// The min and max of the values so far. NaNs are tracked separately from other values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bounds {
    values: Option<[Extreme; 2]>,
    nans: Option<[Extreme; 2]>,
    pub(crate) nan_count: usize,
}

/// A min or a max, in the form written to the file.
pub(super) struct StoredBound {
    pub(super) key: Key,
    pub(super) bytes: Vec<u8>,
    pub(super) is_exact: bool,
}

fn widen(into: &mut Option<[Extreme; 2]>, other: Option<[Extreme; 2]>) {
    *into = match (into.take(), other) {
        (Some([min, max]), Some([low, high])) => Some([
            if low.key < min.key { low } else { min },
            if high.key > max.key { high } else { max },
        ]),
        (one, other) => one.or(other),
    };
}

impl Bounds {
    pub(crate) fn merge(&mut self, other: Self) {
        widen(&mut self.values, other.values);
        widen(&mut self.nans, other.nans);
        self.nan_count += other.nan_count;
    }

    /// Updates min and max with `values`, which must have no nulls and no dictionary keys.
    pub(crate) fn add(&mut self, values: &Column, column: &ColumnDescriptor) -> Result<()> {
        if let Some(floats) = values.float_extremes() {
            widen(&mut self.values, floats.numbers);
            widen(&mut self.nans, floats.nans);
            self.nan_count += floats.nan_count;
            return Ok(());
        }
        if *values.data_type() == DataType::Int96 || !is_ordered(column) {
            return Ok(());
        }
        let Some(ends) = values.ends()? else { return Ok(()) };
        let stored = ends.to_stored(column.physical_type())?;
        let extreme = |index| {
            Some(Extreme { key: ends.key(index)?, stored: stored.bytes_at(index).to_vec() })
        };
        widen(&mut self.values, extreme(0).zip(extreme(1)).map(Into::into));
        Ok(())
    }

    /// Returns the min and the max, ignoring NaNs, as a column of two values.
    pub(crate) fn to_column(&self, column: &ColumnDescriptor) -> Result<Option<Column>> {
        self.values
            .as_ref()
            .map(|[min, max]| decode_bounds(column, &[&min.stored, &max.stored]))
            .transpose()
    }

    /// Returns the min and max to write, or `None` unless both can be given.
    ///
    /// If there is a NaN, min and max are omitted. The format excludes NaN from min/max, and Spark
    /// and pyarrow prune without checking the NaN count. Under `total_order` min and max are kept,
    /// because those readers ignore statistics in that order.
    pub(super) fn to_stored(
        &self,
        column: &ColumnDescriptor,
        total_order: bool,
        bound_bytes: Option<usize>,
    ) -> Option<[StoredBound; 2]> {
        let most = bound_bytes.unwrap_or(usize::MAX);
        let extremes = self
            .values
            .as_ref()
            .or(self.nans.as_ref().filter(|_| total_order))
            .filter(|_| is_ordered(column) && (total_order || self.nan_count == 0))?;
        let [mut min, mut max] = extremes.clone().map(|Extreme { key, stored }| StoredBound {
            key,
            bytes: stored,
            is_exact: true,
        });
        let is_document =
            matches!(column.field().logical_type(), Some(LogicalType::Json | LogicalType::Bson));
        if column.data_type().is_float() && !total_order {
            // The format requires a zero to be -0.0 as a min, and +0.0 as a max. The sort keys of
            // the two zeros are -1 and 0, and the sign bit is in the last byte.
            for (bound, sign) in [(&mut min, 0x80), (&mut max, 0)] {
                if let (Key::Int(-1 | 0), Some(top)) = (&bound.key, bound.bytes.last_mut()) {
                    bound.is_exact = std::mem::replace(top, sign) == sign;
                }
            }
        } else if column.physical_type() == PhysicalType::ByteArray
            && column.data_type().is_ordered_as_bytes()
            && !is_document
        {
            let is_text = *column.data_type() == DataType::String;
            for (bound, rounds_up) in [(&mut min, false), (&mut max, true)] {
                if let Some(bytes) = (bound.bytes.len() > most)
                    .then(|| shorten(&bound.bytes[..most], is_text, rounds_up))
                    .flatten()
                {
                    *bound = StoredBound { key: Key::Bytes(bytes.clone()), bytes, is_exact: false };
                }
            }
        }
        (min.bytes.len().max(max.bytes.len()) <= LONGEST_BOUND.max(most)).then_some([min, max])
    }
}

/// Returns a short lower bound for all strings that start with `head` or, with `rounds_up`, an
/// upper bound. Returns `None` if there is no such bound. With `is_text`, the result is valid
/// UTF-8.
fn shorten(head: &[u8], is_text: bool, rounds_up: bool) -> Option<Vec<u8>> {
    if !is_text {
        let last =
            if rounds_up { head.iter().rposition(|&byte| byte < u8::MAX)? } else { head.len() - 1 };
        return Some([&head[..last], &[head[last] + u8::from(rounds_up)]].concat());
    }
    let mut text = head.utf8_chunks().next()?.valid().to_owned();
    if rounds_up {
        let next = std::iter::from_fn(|| text.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
        text.push(next);
    }
    Some(text.into_bytes())
}
