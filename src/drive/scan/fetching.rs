//! Which requests a scan makes for its pages.

use std::ops::Range;
use std::sync::Arc;

use super::metrics::Counted;
use super::morsel::{ChunkPart, Part};
use super::{Order, Reader};
use crate::io::cache::{Item, Kind};
use crate::io::read::{Fetched, Requests, Source, UNDERSTATED, is_remote};
use crate::model::column::Layout;

const SHORTEST_REQUEST: u64 = 1 << 20;
const LONGEST_REQUEST: u64 = 16 << 20;

pub(super) type Store = Fetched<Counted>;

/// When a morsel's bytes are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fetching {
    /// By the thread that decodes, when it gets to them.
    AsNeeded,
    /// All of them, before it is decoded.
    #[cfg(feature = "async")]
    Ahead,
}

impl Reader {
    pub(super) fn counted_source(&self) -> Counted {
        Counted { source: self.scan().file.source.clone(), metrics: self.counters().clone() }
    }

    /// A store for each morsel's parts. They share large requests, so that no byte is fetched twice.
    /// There are none if requests are so cheap that each part had better have [its own](Self::store).
    pub(super) fn shared_stores(&self, morsels: &[&[Part]], fetching: Fetching) -> Vec<Arc<Store>> {
        let scan = self.scan();
        if fetching == Fetching::AsNeeded && !is_remote(&scan.file.source) {
            return Vec::new();
        }
        let ranges_of = |parts: &&[Part]| {
            Vec::from_iter(parts.iter().flat_map(|part| self.ranges_to_fetch(part, fetching)))
        };
        let wanted = Vec::from_iter(morsels.iter().map(ranges_of));
        let gap = scan.file.source.merge_gap();
        let requests =
            Requests::covering(wanted.iter().flatten().cloned(), gap, self.request_bytes(fetching));
        let is_read_once = scan.order != Order::Reverse || self.picks().is_some();
        let store_of = |wanted: &Vec<Range<u64>>| {
            let store = Fetched::new(self.counted_source(), scan.file.size);
            wanted.iter().for_each(|range| store.hold(&requests, range, is_read_once));
            Arc::new(store)
        };
        wanted.iter().map(store_of).collect()
    }

    /// A store for one part of a local file. Large pages are read straight into buffers of their own.
    pub(super) fn store(&self, part: &Part, group_rows: u64) -> Arc<Store> {
        let file = &self.scan().file;
        // The parts of a split row group share its dictionaries. Joined to one part's pages, they
        // would be read again by another that got to them first.
        let joins_dictionary = part.span == (0..group_rows);
        let mut wanted = Vec::new();
        for chunk in &part.chunks {
            self.add_ranges(part.row_group, chunk, joins_dictionary, &mut wanted);
        }
        let requests = Requests::joining_small(wanted.into_iter(), file.source.merge_gap());
        let store = Fetched::new(self.counted_source(), file.size);
        store.hold(&requests, &(0..file.size), false);
        Arc::new(store)
    }

    fn request_bytes(&self, fetching: Fetching) -> u64 {
        let scan = self.scan();
        // Each leaf may hold two: the one with its dictionary, and the one that it is reading.
        let each = scan.fetch_bytes / (2 * self.leaves().count().max(1) as u64);
        let may_stop_early = scan.limit.is_some() || self.drops_rows();
        if may_stop_early && fetching == Fetching::AsNeeded {
            return 2 * SHORTEST_REQUEST;
        }
        each.clamp(SHORTEST_REQUEST.min(scan.fetch_bytes / 2).max(1 << 10), LONGEST_REQUEST)
    }

    /// The ranges that `part` may read, but for those whose contents are in the cache.
    pub(super) fn ranges_to_fetch(&self, part: &Part, fetching: Fetching) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for chunk in &part.chunks {
            self.add_ranges(part.row_group, chunk, true, &mut ranges);
            if chunk.pages.is_none() && fetching != Fetching::AsNeeded {
                let end = chunk.bytes.end;
                ranges.push(end..end.saturating_add(UNDERSTATED).min(self.scan().file.size));
            }
        }
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    fn add_ranges(
        &self,
        row_group: usize,
        ChunkPart { leaf, bytes, pages }: &ChunkPart,
        with_dictionary: bool,
        ranges: &mut Vec<Range<u64>>,
    ) {
        let file = &self.scan().file;
        let mut add = |range: &Range<u64>| {
            let inside = range.start..range.end.min(file.size);
            ranges.extend(Some(inside).filter(|range| !range.is_empty()));
        };
        let Some(pages) = pages else { return add(bytes) };
        let is_cached = |kind| file.cache.contains(Item { row_group, leaf: *leaf, kind });
        if with_dictionary && !(file.cache.keeps_data() && is_cached(self.dictionary_kind(*leaf))) {
            add(bytes);
        }
        for page in pages {
            if !is_cached(Kind::Page { offset: page.bytes.start }) {
                add(&page.bytes);
            }
        }
    }

    fn dictionary_kind(&self, leaf: usize) -> Kind {
        let scan = self.scan();
        let as_offsets = scan.file.schema().columns().get(leaf).is_some_and(|column| {
            column.data_type().is_variable() && self.layout_of(column) == Layout::Offsets
        });
        Kind::Dictionary { as_offsets }
    }
}
