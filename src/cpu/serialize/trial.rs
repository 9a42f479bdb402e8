//! Whether a dictionary that won the trial on its chunk's first page goes on paying.

use super::pages::PageLevels;

/// A dictionary that is filling up takes in fewer new values with each page: at most this share of
/// those of the page before.
const FILLING_UP: f64 = 0.93;

/// What the trial measured, and the dictionary as of the last page.
#[derive(Clone)]
pub(super) struct Trial {
    /// What the best encoding of values leaves of their PLAIN size.
    pub(super) values_ratio: f64,
    /// What compression leaves of the entries.
    pub(super) entries_ratio: f64,
    pub(super) last: Growth,
}

#[derive(Clone, Default)]
pub(super) struct Growth {
    size: usize,
    /// The share of a page's PLAIN size that was new.
    novelty: Option<f64>,
}

impl Trial {
    /// Takes in a page of keys, which took `compressed_size` and brought the dictionary to `size`. In
    /// sorted data only neighbours repeat, so the first page promises a reuse that never comes.
    pub(super) fn still_pays(
        &mut self,
        page: &PageLevels,
        compressed_size: usize,
        size: usize,
    ) -> bool {
        let added = (size - self.last.size) as f64;
        let novelty = added / page.plain_size.max(1) as f64;
        let is_filling_up = self.last.novelty.is_none_or(|last| novelty <= last * FILLING_UP);
        self.last = Growth { size, novelty: Some(novelty) };
        let as_keys = compressed_size as f64 + added * self.entries_ratio;
        is_filling_up || as_keys <= page.plain_size as f64 * self.values_ratio
    }
}
