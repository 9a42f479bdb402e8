//! Holds a part's pages: as fetched bytes, or already decompressed in the cache.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;

use crate::drive::scan::plan::{ChunkPart, Part};
use crate::drive::scan::reader::Reader;
use crate::format::indexes::PageLocation;
use crate::io::cache::{AnyValue, FileCache, Item, Kind};
use crate::io::read::{RangeStore, Requests, Source};
use crate::model::column::Layout;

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
        let mut cached = Cached::new(reader);
        let mut wanted = Vec::new();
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

/// The file's cache, and the cache entries that a part uses instead of fetching the bytes.
pub(super) struct Cached {
    pub(super) cache: Arc<FileCache>,
    file_size: u64,
    /// Entries are pinned here because the cache might evict them before the part is decoded.
    pinned: HashMap<Item, AnyValue, RandomState>,
}

impl Cached {
    pub(super) fn new(reader: &Reader) -> Self {
        let file = reader.scan().file();
        Self { cache: file.cache.clone(), file_size: file.size(), pinned: HashMap::default() }
    }

    pub(super) fn get<T: Any + Send + Sync>(&self, item: Item) -> Option<Arc<T>> {
        if !self.cache.keeps_data() {
            return None;
        }
        self.pinned.get(&item).cloned().or_else(|| self.cache.get_any(item))?.downcast().ok()
    }

    /// Returns the range of the whole chunk or, if the pages are listed, the range of the
    /// dictionary. Returns `None` for a dictionary that is cached, and pins that dictionary.
    pub(super) fn leading_range(
        &mut self,
        reader: &Reader,
        row_group: usize,
        chunk: &ChunkPart,
    ) -> Option<Range<u64>> {
        if chunk.pages.is_some() && self.cache.keeps_data() {
            let column = reader.scan().file().schema().columns().get(chunk.leaf)?;
            let as_offsets =
                column.data_type().is_variable() && reader.layout_of(column) == Layout::Offsets;
            if self.pin(Item { row_group, leaf: chunk.leaf, kind: Kind::Dictionary { as_offsets } })
            {
                return None;
            }
        }
        self.clip(&chunk.bytes)
    }

    /// Returns the ranges of the chunk's listed pages that are not cached, and pins the cached
    /// pages.
    pub(super) fn page_ranges(
        &mut self,
        row_group: usize,
        chunk: &ChunkPart,
    ) -> impl Iterator<Item = Range<u64>> {
        chunk.pages.iter().flatten().filter_map(move |page| {
            let item = Item { row_group, leaf: chunk.leaf, kind: page_kind(page) };
            if self.cache.keeps_data() && self.pin(item) { None } else { self.clip(&page.bytes) }
        })
    }

    /// Keeps `item` alive, and returns whether the cache had it.
    fn pin(&mut self, item: Item) -> bool {
        self.cache.get_any(item).map(|value| self.pinned.insert(item, value)).is_some()
    }

    pub(super) fn clip(&self, range: &Range<u64>) -> Option<Range<u64>> {
        Some(range.start..range.end.min(self.file_size)).filter(|range| !range.is_empty())
    }
}

pub(super) fn page_kind(page: &PageLocation) -> Kind {
    Kind::Page { offset: page.bytes.start, first_row: page.rows.start, end_row: page.rows.end }
}
