//! A scan's use of the file's cache: what need not be fetched, and what to keep.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::admission::Admission;
use crate::base::types::{BufferPool, Bytes};
use crate::cpu::deserialize::{Dictionary, FedPage};
use crate::drive::scan::plan::ChunkPart;
use crate::drive::scan::reader::Reader;
use crate::format::indexes::PageLocation;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{Page, PageHeader};
use crate::io::cache::{AnyValue, FileCache, Item, Kind};
use crate::io::read::{RangeStore, Request, Requests, Source};
use crate::model::column::Layout;

/// The file's cache, and the cache entries that a part uses instead of fetching the bytes.
pub(super) struct Cached {
    cache: Arc<FileCache>,
    admission: Arc<Admission>,
    file_size: u64,
    /// Entries are pinned here because the cache might evict them before the part is decoded.
    /// `None` for a local file, from which such entries are simply read again.
    pinned: Option<HashMap<Item, AnyValue, RandomState>>,
    /// The pinned pages that are cached as stored, in the form of answered requests.
    stored: Vec<Arc<Request>>,
}

impl Cached {
    pub(super) fn new(reader: &Reader) -> Self {
        let file = reader.scan().file();
        Self {
            cache: file.cache.clone(),
            admission: reader.admission().clone(),
            file_size: file.size(),
            pinned: Some(HashMap::default()),
            stored: Vec::new(),
        }
    }

    pub(super) fn without_pins(self) -> Self {
        Self { pinned: None, ..self }
    }

    pub(super) fn keeps_data(&self) -> bool {
        self.cache.keeps_data()
    }

    pub(super) fn get<T: Any + Send + Sync>(&self, item: Item) -> Option<Arc<T>> {
        if !self.keeps_data() {
            return None;
        }
        let pinned = || self.pinned.as_ref()?.get(&item).cloned();
        self.cache.get_any(item).or_else(pinned)?.downcast().ok()
    }

    /// Returns the range of the whole chunk or, if the pages are listed, the range of the
    /// dictionary. Returns `None` for a dictionary that is cached, and pins that dictionary.
    pub(super) fn leading_range(
        &mut self,
        reader: &Reader,
        row_group: usize,
        chunk: &ChunkPart,
    ) -> Option<Range<u64>> {
        if chunk.pages.is_some() && self.keeps_data() && !chunk.bytes.is_empty() {
            let column = reader.scan().file().schema().columns().get(chunk.leaf)?;
            let as_offsets =
                column.data_type().is_variable() && reader.layout_of(column) == Layout::Offsets;
            let item = Item { row_group, leaf: chunk.leaf, kind: Kind::Dictionary { as_offsets } };
            if self.pin(item, &chunk.bytes) {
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
            let is_cached = self.keeps_data() && self.pin(item, &page.bytes);
            if is_cached { None } else { self.clip(&page.bytes) }
        })
    }

    /// Returns `true` if the cache has `item`, or else the stored bytes of its `range`. Keeps what
    /// it finds alive, unless there are [no pins](Self::without_pins).
    fn pin(&mut self, item: Item, range: &Range<u64>) -> bool {
        let Some(pinned) = &mut self.pinned else { return self.cache.peek(item).is_some() };
        if let Some(value) = self.cache.peek(item) {
            pinned.insert(item, value);
        } else if let Some(bytes) =
            self.cache.get::<Bytes>(stored(item.row_group, item.leaf, range))
        {
            let request = self.stored.push_mut(Request::new(range.clone()));
            request.answer(Ok(Bytes::clone(&bytes)));
        } else {
            return false;
        }
        true
    }

    /// Returns `source` behind the pinned pages that are cached as stored.
    pub(super) fn in_front_of(&mut self, source: Arc<dyn Source>) -> Arc<dyn Source> {
        if self.stored.is_empty() {
            return source;
        }
        let mut requests = Requests::default();
        requests.extend(self.stored.drain(..));
        let store = RangeStore::new(source, self.file_size);
        store.hold(&requests, &(0..self.file_size), false);
        Arc::new(store)
    }

    pub(super) fn clip(&self, range: &Range<u64>) -> Option<Range<u64>> {
        Some(range.start..range.end.min(self.file_size)).filter(|range| !range.is_empty())
    }

    /// Returns `true` if the page is to be cached.
    ///
    /// A page that is not cached need only be decompressed as far as the last wanted row. So once
    /// the cache is full, a lookup caches only a page that was recently wanted before.
    pub(super) fn admits(
        &self,
        chunk: &ColumnChunkMetaData,
        page: &PageHeader,
        is_lookup: bool,
    ) -> bool {
        if !self.keeps_data() {
            return false;
        }
        let bytes = memory_of(page);
        if is_lookup && !self.cache.has_room(bytes) {
            let mark = Item::of(chunk, Kind::Missed { offset: page.offset() });
            if !self.cache.remove(mark) {
                self.cache.insert(mark, Arc::new(()), 0);
                return false;
            }
        }
        self.admission.charge(bytes)
    }

    pub(super) fn keep_page(
        &self,
        chunk: &ColumnChunkMetaData,
        location: &PageLocation,
        page: &Page,
    ) {
        let fed = FedPage::whole(page.compacted(), Some(location.rows()));
        let item = Item::of(chunk, page_kind(location));
        self.cache.remove(stored(item.row_group, item.leaf, &location.bytes));
        self.cache.insert(item, Arc::new(fed), memory_of(page.header()));
    }

    /// Caches the `dictionary` that was decoded from `range`, if the scan has room for it.
    pub(super) fn keep_dictionary(&self, item: Item, range: &Range<u64>, dictionary: &Dictionary) {
        let bytes = BufferPool::footprint(dictionary.bytes());
        if self.keeps_data() && self.admission.charge(bytes) {
            self.cache.remove(stored(item.row_group, item.leaf, range));
            self.cache.insert(item, Arc::new(dictionary.clone()), bytes);
        }
    }

    /// Caches a copy of `range` of `source`, which is a page of the leaf.
    pub(super) fn keep_stored(
        &self,
        row_group: usize,
        leaf: usize,
        range: Range<u64>,
        source: &impl Source,
    ) {
        let item = stored(row_group, leaf, &range);
        if let Ok(bytes) = source.read_range(range) {
            self.cache.insert(item, Arc::new(Bytes::copy_from_slice(&bytes)), bytes.len());
        }
    }
}

pub(super) fn page_kind(page: &PageLocation) -> Kind {
    Kind::Page { offset: page.bytes.start, first_row: page.rows.start, end_row: page.rows.end }
}

/// Returns the item for the stored bytes in `range` of a chunk.
fn stored(row_group: usize, leaf: usize, range: &Range<u64>) -> Item {
    Item { row_group, leaf, kind: Kind::Stored { start: range.start, end: range.end } }
}

/// Returns the memory that a page takes once it is decompressed.
fn memory_of(page: &PageHeader) -> usize {
    const HEADER_BYTES: usize = 768;
    page.uncompressed_size() + HEADER_BYTES
}
