//! Size statistics, which let a reader allocate buffers before decoding.

use marquetry_format as format;

use crate::base::error::Result;
use crate::base::types::PhysicalType;
use crate::model::column::{Column, Levels};

/// The size statistics of a page or a chunk. A level histogram is empty if the maximum level is
/// zero.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sizes {
    /// The total length of the values. `None` unless the physical type is `BYTE_ARRAY`.
    pub(crate) value_bytes: Option<i64>,
    pub(crate) repetition: Vec<i64>,
    pub(crate) definition: Vec<i64>,
}

impl Sizes {
    pub(crate) fn of_levels(repetition: &Levels, definition: &Levels, entries: usize) -> Self {
        Self {
            value_bytes: None,
            repetition: repetition.histogram(entries),
            definition: definition.histogram(entries),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        if let Some(bytes) = other.value_bytes {
            *self.value_bytes.get_or_insert(0) += bytes;
        }
        add_counts(&mut self.repetition, &other.repetition);
        add_counts(&mut self.definition, &other.definition);
    }

    /// Converts to the Thrift structure, or returns `None` if every field would be empty.
    pub(crate) fn into_thrift(self) -> Option<format::SizeStatistics> {
        let unless_empty = |counts: Vec<i64>| (!counts.is_empty()).then_some(counts);
        let stored = format::SizeStatistics {
            unencoded_byte_array_data_bytes: self.value_bytes,
            repetition_level_histogram: unless_empty(self.repetition),
            definition_level_histogram: unless_empty(self.definition),
        };
        (stored != format::SizeStatistics::default()).then_some(stored)
    }
}

fn add_counts(totals: &mut Vec<i64>, counts: &[i64]) {
    totals.resize(totals.len().max(counts.len()), 0);
    for (total, count) in totals.iter_mut().zip(counts) {
        *total += count;
    }
}

/// Returns the total length of `values`, which must have no nulls, when stored as byte arrays.
pub(crate) fn stored_length(values: &Column) -> Result<u64> {
    Ok(values.to_stored_or_offsets(PhysicalType::ByteArray)?.string_bytes())
}
