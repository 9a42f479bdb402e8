//! Holds a part's pages: as fetched bytes, or already decompressed in the cache.

use std::sync::Arc;

use super::cached::Cached;
use crate::drive::scan::plan::Part;
use crate::drive::scan::reader::Reader;
use crate::io::read::{RangeStore, Requests, Source};

/// The bytes of one or more parts.
pub(crate) struct PartStore {
    pub(super) bytes: Arc<dyn Source>,
    pub(super) cached: Cached,
    /// A page up to this size may be a slice of a larger read.
    pub(super) largest_slice: u64,
}

impl PartStore {
    /// Returns a store for one part of a local file. Small reads are merged, and each large page is
    /// read straight into its own buffer.
    pub(crate) fn local(reader: &Reader, part: &Part, group_rows: u64) -> Arc<Self> {
        let file = reader.scan().file();
        // The parts of a split row group share the dictionaries. A dictionary that was merged into
        // this part's reads would be read twice whenever another part decodes it first.
        let joins_dictionary = part.span == (0..group_rows);
        let mut cached = Cached::new(reader).without_pins();
        let mut wanted = Vec::with_capacity(part.chunks.len());
        for chunk in &part.chunks {
            if joins_dictionary || chunk.pages.is_none() {
                wanted.extend(cached.leading_range(reader, part.row_group, chunk));
            }
            wanted.extend(cached.page_ranges(part.row_group, chunk));
        }
        let gap = file.source().merge_gap();
        let bytes = RangeStore::new(reader.counted_source(), file.size());
        bytes.hold(&Requests::joining_small(wanted, gap), &(0..file.size()), false);
        let largest_slice = Requests::largest_joined(gap);
        Arc::new(Self { bytes: Arc::new(bytes), cached, largest_slice })
    }
}
