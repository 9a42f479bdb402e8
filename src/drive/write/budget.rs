//! Keeps a writer's open row group within a memory budget.

use std::sync::Arc;

use super::distinct_values::DistinctValues;
use super::layout::FileLayout;
use super::spill::{SpillStore, SpilledBody};
use crate::base::error::Result;
use crate::cpu::serialize::ColumnEncoder;

#[derive(Clone)]
pub(super) struct MemoryBudget {
    pub(super) bytes: usize,
    pub(super) store: Arc<dyn SpillStore>,
}

pub(super) fn memory_of(encoders: &[Box<ColumnEncoder>]) -> usize {
    encoders.iter().map(|encoder| encoder.memory_size()).sum()
}

impl MemoryBudget {
    /// Returns how many rows of `row_bytes` each may be encoded before the budget is checked again.
    pub(super) fn rows_per_step(&self, row_bytes: usize) -> usize {
        (self.bytes / 8 / row_bytes).max(1)
    }

    /// Frees memory if `encoders` are over the budget, by the means that harm the file least.
    /// Returns `false` if the row group has to end too. What is left is then mostly dictionaries
    /// and bloom filters, which last as long as their chunks.
    pub(super) fn make_room<W>(
        &self,
        encoders: &mut [Box<ColumnEncoder>],
        layout: &mut FileLayout<W>,
        distinct_values: &DistinctValues,
    ) -> Result<bool> {
        if memory_of(encoders) <= self.bytes {
            return Ok(true);
        }
        for ends_open_pages in [false, true] {
            for (leaf, encoder) in encoders.iter_mut().enumerate() {
                encoder.shrink(ends_open_pages)?;
                // Counting a leaf's distinct values reads its pages when the row group ends.
                if !distinct_values.counts(leaf) {
                    self.spill(leaf, encoder, layout)?;
                }
            }
            // Going well below the budget keeps the next rows from ending tiny pages.
            if memory_of(encoders) <= self.bytes / 4 * 3 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn spill<W>(
        &self,
        leaf: usize,
        encoder: &mut ColumnEncoder,
        layout: &mut FileLayout<W>,
    ) -> Result<()> {
        #[cfg(feature = "encryption")]
        let cipher = layout.next_cipher(leaf);
        for (_ordinal, page) in encoder.pages_to_spill() {
            #[cfg(feature = "encryption")]
            if let Some(cipher) = &cipher {
                *page = page.encrypt(cipher, _ordinal)?;
            }
            if !page.data.is_empty() {
                let body = SpilledBody::put(&self.store, std::mem::take(&mut page.data))?;
                layout.spilled.entry(leaf).or_default().push_back(body);
            }
        }
        Ok(())
    }
}
