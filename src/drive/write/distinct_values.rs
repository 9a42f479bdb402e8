//! Counts the distinct values of leaves that readers will load with 8-bit or 16-bit dictionary
//! keys. Each batch may fit such keys while the whole file does not, and those readers then reject
//! the file.

use std::collections::{BTreeMap, HashSet};

use super::decode::{batch_rows, decode};
use crate::base::error::Result;
use crate::cpu::deserialize::read_dictionary;
use crate::cpu::serialize::{ColumnOptions, EncodedChunk};
use crate::model::column::{Column, Layout};

/// A counter for each such leaf, by the leaf's index.
#[derive(Debug)]
pub(super) struct DistinctValues(BTreeMap<usize, Counter>);

/// Collects a leaf's distinct values until there are more than `capacity`.
struct Counter {
    capacity: usize,
    values: HashSet<Vec<u8>>,
}

impl DistinctValues {
    pub(super) fn new(columns: &[ColumnOptions]) -> Self {
        let counter = |(leaf, options): (usize, &ColumnOptions)| {
            let bits = options.dictionary_key_bits.filter(|&bits| bits <= 16)?;
            // arrow-rs needs the number of entries to fit in a key too, hence the `- 1`.
            Some((leaf, Counter { capacity: (1 << bits) - 1, values: HashSet::new() }))
        };
        Self(columns.iter().enumerate().filter_map(counter).collect())
    }

    /// Returns `true` if `leaf` is one of those whose values are counted.
    pub(super) fn counts(&self, leaf: usize) -> bool {
        self.0.contains_key(&leaf)
    }

    /// Counts the values of a chunk of `leaf`. A chunk that cannot be decoded is not counted.
    pub(super) fn count(&mut self, leaf: usize, chunk: &EncodedChunk) {
        if let Some(counter) = self.0.get_mut(&leaf) {
            _ = counter.count(chunk);
        }
    }

    pub(super) fn is_over_capacity(&self, leaf: usize) -> bool {
        self.0.get(&leaf).is_some_and(Counter::is_over_capacity)
    }
}

/// Prints no values, since the column may be encrypted.
impl std::fmt::Debug for Counter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.values.len(), self.capacity)
    }
}

impl Counter {
    fn is_over_capacity(&self) -> bool {
        self.values.len() > self.capacity
    }

    fn count(&mut self, chunk: &EncodedChunk) -> Result<()> {
        if chunk.data_pages().count() < chunk.pages.len() && !self.is_over_capacity() {
            let page = chunk.pages.first().cloned();
            self.add(&*read_dictionary(page, chunk.column.data_type(), Layout::Views)?);
        }
        if !chunk.data_pages().all(|page| page.header().encoding().is_dictionary()) {
            let mut batches = decode(chunk, batch_rows(chunk));
            while !self.is_over_capacity()
                && let Some(batch) = batches.next()
            {
                self.add(&batch?.values);
            }
        }
        Ok(())
    }

    fn add(&mut self, values: &Column) {
        for value in (0..values.len()).map(|index| values.bytes_at(index)) {
            if !self.is_over_capacity() && !self.values.contains(value) {
                self.values.insert(value.to_vec());
            }
        }
    }
}
