//! Keeps a writer's open row group within a memory budget.

use std::io::Write;
use std::sync::Arc;

use super::FileWriter;
use crate::base::error::Result;
use crate::drive::write::spill::{SpillStore, SpilledBody};

impl<W: Write> FileWriter<W> {
    /// Returns how many rows of `row_bytes` each may be encoded before the budget is checked again.
    pub(super) fn rows_within_budget(&self, row_bytes: usize) -> usize {
        let budget = self.options.memory_budget.as_ref();
        budget.map_or(usize::MAX, |(bytes, _)| (bytes / 8 / row_bytes).max(1))
    }

    /// Frees memory if the encoders are over the budget, by the means that harm the file least.
    pub(super) fn keep_to_budget(&mut self) -> Result<()> {
        let Some((budget, store)) = self.options.memory_budget.clone() else { return Ok(()) };
        if self.encoders_memory() <= budget {
            return Ok(());
        }
        // Going well below the budget keeps the next rows from ending tiny pages.
        let goal = budget / 4 * 3;
        for ends_open_pages in [false, true] {
            for leaf in 0..self.encoders.len() {
                self.spill(leaf, ends_open_pages, &store).map_err(|error| self.fail(error))?;
            }
            if self.encoders_memory() <= goal {
                return Ok(());
            }
        }
        // What is left is mostly dictionaries and bloom filters, which last as long as their chunks.
        self.end_row_group(true)
    }

    pub(super) fn encoders_memory(&self) -> usize {
        self.encoders.iter().map(|encoder| encoder.memory_size()).sum()
    }

    fn spill(&mut self, leaf: usize, ends_page: bool, store: &Arc<dyn SpillStore>) -> Result<()> {
        let encoder = &mut self.encoders[leaf];
        encoder.shrink(ends_page)?;
        // Counting a leaf's distinct values reads its pages when the row group ends.
        if self.distinct_values.counts(leaf) {
            return Ok(());
        }
        #[cfg(feature = "encryption")]
        let cipher = self.layout.next_cipher(leaf);
        for (_ordinal, page) in encoder.pages_to_spill() {
            #[cfg(feature = "encryption")]
            if let Some(cipher) = &cipher {
                *page = page.encrypt(cipher, _ordinal)?;
            }
            if !page.data.is_empty() {
                let body = SpilledBody::put(store, std::mem::take(&mut page.data))?;
                self.layout.spilled.entry(leaf).or_default().push_back(body);
            }
        }
        Ok(())
    }
}
