//! Finds page boundaries for content-defined chunking.
//!
//! The hash, tables and rules match Arrow C++ and arrow-rs, so that all three implementations cut
//! the same data at the same places.

use std::sync::LazyLock;

use md5::{Digest, Md5};

use crate::base::error::Result;
use crate::model::column::{Data, LeafBatch, Levels};

/// A page ends after this many hash hits, each found with a different table. Page sizes then
/// cluster around the mean, unlike with a single rare hit.
const HITS: usize = 8;

static TABLES: LazyLock<[[u64; 256]; HITS]> = LazyLock::new(|| {
    let entry = |table: usize, byte: usize| {
        let digest = Md5::digest([[table as u8; 64], [byte as u8; 64]].as_flattened());
        u64::from_be_bytes(std::array::from_fn(|index| digest[index]))
    };
    std::array::from_fn(|table| std::array::from_fn(|byte| entry(table, byte)))
});

/// A rolling gear hash over a leaf's levels and values. The state carries over from one batch or
/// row group to the next.
#[derive(Debug, Clone, Copy)]
pub(super) struct Chunker {
    least_bytes: usize,
    most_bytes: usize,
    /// A hash below this is a hit.
    threshold: u64,
    hash: u64,
    /// The smallest hash since the last hit.
    least_hash: u64,
    hits: usize,
    /// The bytes since the last cut.
    size: usize,
}

impl Chunker {
    /// A hash is a hit if its top `hit_bits` bits are zero.
    pub(super) fn new(least_bytes: usize, most_bytes: usize, hit_bits: i64) -> Self {
        Self {
            least_bytes,
            most_bytes,
            threshold: 1 << (64 - hit_bits.clamp(1, 63)),
            hash: 0,
            least_hash: u64::MAX,
            hits: 0,
            size: 0,
        }
    }

    /// Hashes `rows`, and returns the indices of the rows that start a page.
    pub(super) fn page_starts(&mut self, rows: &LeafBatch) -> Result<Vec<usize>> {
        // Hash the values, since dictionary keys say nothing about the content.
        let values = rows.values.clone().into_flat()?;
        Ok(match (values.data(), values.data_type().width()) {
            (Data::Fixed(bytes), Some(4)) => self.scan(rows, bytes.as_chunks::<4>().0.iter()),
            (Data::Fixed(bytes), Some(8)) => self.scan(rows, bytes.as_chunks::<8>().0.iter()),
            (Data::Boolean(bits), _) => {
                self.scan(rows, (0..bits.len()).map(|index| [u8::from(bits.get(index))]))
            }
            (Data::Views(strings), _) => self.scan(rows, strings.iter()),
            _ => self.scan(rows, (0..values.len()).map(|index| values.bytes_at(index))),
        })
    }

    fn scan(
        &mut self,
        rows: &LeafBatch,
        mut values: impl Iterator<Item = impl AsRef<[u8]>>,
    ) -> Vec<usize> {
        let definition = numbers_of(&rows.definition);
        let repetition = numbers_of(&rows.repetition);
        let max_definition = rows.definition.0.len() as u8;
        let tables = &*TABLES;
        // The loop works on a copy, which the compiler keeps in registers.
        let mut state = *self;
        let mut starts = Vec::new();
        let mut row = 0;
        for entry in 0..rows.entries {
            let table = &tables[state.hits % HITS];
            let definition = definition.get(entry).copied();
            let repetition = repetition.get(entry).copied();
            if let Some(level) = definition {
                // Arrow hashes a level as a little-endian 16-bit integer.
                state.roll(table, &[level, 0]);
            }
            if let Some(level) = repetition {
                state.roll(table, &[level, 0]);
            }
            if definition.is_none_or(|level| level == max_definition)
                && let Some(value) = values.next()
            {
                state.roll(table, value.as_ref());
            }
            if repetition.is_none_or(|level| level == 0) {
                if state.ends_page() {
                    starts.push(row);
                }
                row += 1;
            }
        }
        *self = state;
        starts
    }

    #[inline(always)]
    fn roll(&mut self, table: &[u64; 256], bytes: &[u8]) {
        self.size += bytes.len();
        if self.size < self.least_bytes {
            return;
        }
        for &byte in bytes {
            self.hash = (self.hash << 1).wrapping_add(table[usize::from(byte)]);
            self.least_hash = self.least_hash.min(self.hash);
        }
    }

    #[inline(always)]
    fn ends_page(&mut self) -> bool {
        if self.least_hash < self.threshold {
            self.least_hash = u64::MAX;
            self.hits = (self.hits + 1) % HITS;
            if self.hits == 0 {
                self.size = 0;
                return true;
            }
        }
        let is_full = self.size >= self.most_bytes;
        if is_full {
            self.size = 0;
        }
        is_full
    }
}

fn numbers_of(levels: &Levels) -> Vec<u8> {
    let mut numbers = Vec::new();
    levels.append_to(&mut numbers);
    numbers
}
