//! Decides, after each page, whether a dictionary that won the encoding trial still saves space.

use super::pages::PageLevels;

/// A dictionary counts as filling up if a page's share of new values is at most this fraction of
/// the previous page's share. Such a dictionary is kept, because later pages will add even less.
const FILLING_UP: f64 = 0.93;

/// The ratios that the trial measured, and the dictionary's state after the previous page.
#[derive(Clone)]
pub(super) struct Trial {
    /// The compressed size in the best non-dictionary encoding, divided by the PLAIN size.
    pub(super) values_ratio: f64,
    /// The compressed size of the dictionary page, divided by the uncompressed size.
    pub(super) entries_ratio: f64,
    pub(super) last: Growth,
}

#[derive(Clone, Default)]
pub(super) struct Growth {
    size: usize,
    /// The bytes that a page added to the dictionary, divided by the page's PLAIN size.
    novelty: Option<f64>,
}

impl Trial {
    /// Records a page of keys that compressed to `compressed_size` and grew the dictionary to
    /// `size`. Returns `true` if the dictionary should be kept.
    ///
    /// The first page alone can mislead: in sorted data only neighbours repeat, so later pages do
    /// not reuse the entries.
    pub(super) fn should_keep(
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
