//! The least and greatest values, in the column's own order and in the form in which they are stored.

use crate::base::error::Result;
use crate::base::types::PhysicalType;
use crate::format::statistics::decode_bounds;
use crate::model::column::Column;
use crate::model::ordering::{Extreme, Key, is_ordered};
use crate::model::schema::{ColumnDescriptor, DataType, LogicalType};

/// A bound that cannot be shortened is left out beyond this, unless longer ones are asked for.
const LONGEST_BOUND: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(crate) struct Bounds {
    values: Option<[Extreme; 2]>,
    nans: Option<[Extreme; 2]>,
    pub(crate) nan_count: usize,
}

/// A bound as it is written.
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

    /// Takes in values that are neither null nor keys.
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

    /// The least and the greatest value that is not NaN.
    pub(crate) fn to_column(&self, column: &ColumnDescriptor) -> Result<Option<Column>> {
        self.values
            .as_ref()
            .map(|[min, max]| decode_bounds(column, &[&min.stored, &max.stored]))
            .transpose()
    }

    /// The lower and the upper bound, if both can be given. Spark and pyarrow prune by bounds and
    /// ignore the count of NaNs, so beside a NaN there are none, unless they are in `total_order`,
    /// which those readers pass over.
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
            // The format wants a zero to be -0.0 as a minimum, and +0.0 as a maximum.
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

/// A short string before all that start with `head`, or one after them if there is any. Text stays
/// text.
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
