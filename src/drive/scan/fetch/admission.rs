//! Decides how much one scan may add to the cache, so that a large scan cannot flush the cache.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::base::error::Result;
use crate::drive::scan::plan::Morsel;
use crate::format::metadata::FileMetaData;

/// A scan that does not fit the cache may add up to the capacity divided by this. That is enough if
/// a limit or a selective filter makes the scan read little after all.
const SHARE_OF_A_LARGE_SCAN: usize = 16;
/// The size at which most writers end a page.
const USUAL_PAGE: f64 = (1 << 20) as f64;

/// The bytes of pages and dictionaries that a scan may still add to the cache.
pub(crate) struct Admission {
    capacity: usize,
    room: AtomicUsize,
    fits: AtomicBool,
}

impl Admission {
    /// `capacity` is the cache's, or zero if there is none.
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, room: capacity.into(), fits: false.into() }
    }

    /// Sets the room according to whether all that `morsels` may read fits the cache.
    pub(crate) fn plan(&self, metadata: &FileMetaData, morsels: &[Morsel]) -> Result<()> {
        if self.capacity > 0 {
            let fits = decompressed_size(metadata, morsels)? <= self.capacity as f64;
            self.fits.store(fits, Relaxed);
            self.room.store(self.capacity / if fits { 1 } else { SHARE_OF_A_LARGE_SCAN }, Relaxed);
        }
        Ok(())
    }

    /// Returns `true` if the whole scan is expected to fit the cache.
    pub(super) fn takes_all(&self) -> bool {
        self.fits.load(Relaxed)
    }

    /// Uses up `bytes` of the room. Returns `false` if that much is not left.
    pub(super) fn charge(&self, bytes: usize) -> bool {
        self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_ok()
    }
}

/// Estimates the size of the morsels' pages from each chunk's compression ratio.
fn decompressed_size(metadata: &FileMetaData, morsels: &[Morsel]) -> Result<f64> {
    let mut needs = BTreeMap::new();
    for part in morsels.iter().flat_map(|morsel| &morsel.parts) {
        for chunk in &part.chunks {
            let (stored, pages) = needs.entry((part.row_group, chunk.leaf)).or_insert((0.0, 0.0));
            let sizes = chunk.byte_ranges().map(|range| range.end.saturating_sub(range.start));
            *stored += sizes.map(|size| size as f64).sum::<f64>();
            // Where no pages are listed, a few rows still need only a few pages and the dictionary.
            *pages += match chunk.pages {
                Some(_) => f64::INFINITY,
                None => part.rows.count() as f64 + 1.0,
            };
        }
    }
    let mut total = 0.0;
    for ((row_group, leaf), (stored, pages)) in needs {
        let chunk = metadata.row_group(row_group)?.column(leaf)?;
        // Each morsel of a split row group lists the dictionary, so the share could exceed 1.
        let share = (stored / chunk.compressed_size().max(1) as f64).min(1.0);
        let size = chunk.uncompressed_size().max(chunk.compressed_size());
        total += (share * size as f64).min(pages * USUAL_PAGE);
    }
    Ok(total)
}
