//! Where the IO layer meets the CPU layer: a page iterator feeds a leaf's decoder, unless a
//! neighbouring morsel or the cache already has the page decompressed.

use std::ops::Range;
use std::sync::Arc;

use super::shared::SharedChunk;
use super::store::{PartStore, page_kind};
use crate::base::error::{Error, Result};
use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::cpu::deserialize::{Dictionary, FedPage, PageFeed, Sequential, read_dictionary};
use crate::drive::scan::plan::ChunkPart;
use crate::format::compression::Compression;
use crate::format::indexes::PageLocation;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{CompressedPage, PageKind};
use crate::io::cache::{Item, Kind};
use crate::io::read::{PageIterator, Source, get_page_iterator};
use crate::model::column::Layout;
use crate::model::schema::DataType;

/// How many pages that straddle a morsel boundary are kept, per chunk, for neighbouring morsels.
const MOST_STRADDLING: usize = 4;

/// How the leaves of one part get their pages.
#[derive(Clone)]
pub(crate) struct PageSourceConfig {
    pub(crate) store: Arc<PartStore>,
    /// The range of the row group that the part covers.
    pub(crate) span: Range<u64>,
    /// Whether the part reads so few rows that its pages are worth caching.
    pub(crate) is_selective: bool,
}

impl PageSourceConfig {
    pub(crate) fn feed(
        &self,
        chunk: &ColumnChunkMetaData,
        part: &ChunkPart,
        shared: Arc<SharedChunk>,
    ) -> Result<Box<dyn PageFeed + Send>> {
        let source = ChunkSource { config: self.clone(), chunk: chunk.clone(), shared };
        let pages = source.pages()?;
        Ok(match &part.pages {
            Some(locations) => Box::new(ListedPages {
                pages: pages.located(0..0, locations.clone()),
                dictionary: part.bytes.clone(),
                source,
            }),
            None => {
                let detach = self.detacher();
                let pages = Sequential::new(pages.map(move |page| page.map(&detach)));
                Box::new(WholeChunk { source, pages })
            }
        })
    }

    /// Returns a function that copies a page out of a larger read, if the cache may keep the page.
    /// Otherwise a small cache entry would keep the whole read alive.
    fn detacher(&self) -> impl Fn(CompressedPage) -> CompressedPage + use<> {
        let store = &self.store;
        let largest = if store.cached.cache.keeps_data() { store.largest_slice } else { 0 };
        let caches_data_pages = self.is_selective;
        move |mut page| {
            let kind = page.header().kind();
            // Decompressing or decrypting makes a copy anyway, except of a V2 page's levels.
            let is_stored =
                page.compression == Compression::Uncompressed || kind == PageKind::DataV2;
            let may_be_cached = caches_data_pages || kind == PageKind::Dictionary;
            if page.data.len() as u64 <= largest
                && is_stored
                && may_be_cached
                && !page.is_encrypted()
            {
                page.data = Bytes::copy_from_slice(&page.data);
            }
            page
        }
    }
}

/// The sources of one chunk's pages.
struct ChunkSource {
    config: PageSourceConfig,
    chunk: ColumnChunkMetaData,
    shared: Arc<SharedChunk>,
}

impl ChunkSource {
    fn pages(&self) -> Result<PageIterator<Arc<dyn Source>>> {
        get_page_iterator(&self.chunk, self.config.store.bytes.clone(), Vec::new())
    }

    /// Returns the dictionary that another morsel or an earlier scan decoded, or else calls
    /// `decode`.
    fn dictionary(
        &self,
        layout: Layout,
        decode: impl FnOnce() -> Result<Dictionary>,
    ) -> Result<Dictionary> {
        // Hold the lock while decoding: any morsel that waits for the lock wants the same
        // dictionary.
        let mut shared = lock(&self.shared.dictionary);
        if let Some(dictionary) = &*shared {
            return Ok(dictionary.clone());
        }
        let cached = &self.config.store.cached;
        let item =
            Item::of(&self.chunk, Kind::Dictionary { as_offsets: layout == Layout::Offsets });
        if let Some(dictionary) = cached.get::<Dictionary>(item) {
            return Ok(shared.insert(Dictionary::clone(&dictionary)).clone());
        }
        let dictionary = shared.insert(decode()?);
        if cached.cache.keeps_data() {
            cached.cache.insert(item, Arc::new(dictionary.clone()), dictionary.bytes());
        }
        Ok(dictionary.clone())
    }
}

/// Feeds all the pages of a chunk.
struct WholeChunk<I> {
    source: ChunkSource,
    pages: Sequential<I>,
}

impl<I: Iterator<Item = Result<CompressedPage>>> PageFeed for WholeChunk<I> {
    fn next_page(&mut self, row: u64) -> Result<Option<FedPage>> {
        self.pages.next_page(row)
    }

    fn has_dictionary(&self) -> bool {
        self.pages.has_dictionary()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        self.source.dictionary(layout, || self.pages.dictionary(data_type, layout))
    }
}

/// Feeds the pages that a part lists. A page is read only if the decoder asks for it.
struct ListedPages {
    source: ChunkSource,
    pages: PageIterator<Arc<dyn Source>>,
    dictionary: Range<u64>,
}

impl ListedPages {
    /// Returns how many of the two neighbouring morsels need this page too.
    fn neighbours(&self, location: &PageLocation) -> usize {
        let span = &self.source.config.span;
        // In a repeated column, the previous morsel reads one page past its last row, since real
        // files let a list continue into the next page despite the offset index.
        let look_ahead = u64::from(self.source.chunk.descriptor().max_repetition_level() > 0);
        let before = span.start > 0 && location.rows.start < span.start + look_ahead;
        let after = span.end < location.rows.end;
        usize::from(before) + usize::from(after)
    }

    /// Returns the page at `location` if a neighbouring morsel or an earlier scan has decompressed
    /// it.
    fn recall(&self, location: &PageLocation) -> Option<FedPage> {
        let neighbours = self.neighbours(location);
        if neighbours > 0 {
            let mut straddling = lock(&self.source.shared.straddling);
            let is_it = |fed: &FedPage| {
                fed.page.header().offset() == location.bytes.start
                    && fed.rows == Some(location.rows())
            };
            match straddling.iter().position(is_it) {
                Some(index) if neighbours == 1 => return Some(straddling.remove(index)),
                Some(index) => return Some(straddling[index].clone()),
                None => {}
            }
        }
        let item = Item::of(&self.source.chunk, page_kind(location));
        self.source.config.store.cached.get(item).map(Arc::unwrap_or_clone)
    }

    /// Keeps a decompressed page for any neighbouring morsel that needs it and, in a selective
    /// read, in the cache.
    fn remember(&self, location: &PageLocation, fed: &FedPage) {
        let ChunkSource { config, chunk, shared } = &self.source;
        if self.neighbours(location) > 0 {
            let mut straddling = lock(&shared.straddling);
            if straddling.len() == MOST_STRADDLING {
                straddling.remove(0);
            }
            straddling.push(fed.clone());
        }
        let cache = &config.store.cached.cache;
        if config.is_selective && cache.keeps_data() {
            let header = fed.page.header();
            // A V2 page's levels are a slice of the compressed page, which therefore stays in
            // memory.
            let kept = if header.kind() == PageKind::DataV2 { header.compressed_size() } else { 0 };
            let bytes = header.uncompressed_size() + kept;
            cache.insert(Item::of(chunk, page_kind(location)), Arc::new(fed.clone()), bytes);
        }
    }
}

impl PageFeed for ListedPages {
    fn next_page(&mut self, row: u64) -> Result<Option<FedPage>> {
        // A page in which no row starts may still hold the end of the row before.
        let is_past = |page: &PageLocation| page.rows.start < row && page.rows.end <= row;
        if self.pages.locations().first().is_some_and(is_past) {
            self.pages.skip_locations(self.pages.locations().partition_point(is_past));
        }
        let Some(location) = self.pages.locations().first().cloned() else { return Ok(None) };
        if let Some(fed) = self.recall(&location) {
            self.pages.skip_locations(1);
            return Ok(Some(fed));
        }
        let Some(page) = self.pages.next().transpose()? else { return Ok(None) };
        let fed = FedPage::located(&self.source.config.detacher()(page), location.rows())?;
        self.remember(&location, &fed);
        Ok(Some(fed))
    }

    fn has_dictionary(&self) -> bool {
        !self.dictionary.is_empty()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        let source = &self.source;
        source.dictionary(layout, || {
            let mut pages = source.pages()?.located(self.dictionary.clone(), Vec::new());
            let Some(page) = pages.next().transpose()? else {
                return Err(Error::bad_index("the offset index leaves no room for the dictionary"));
            };
            let page = source.config.detacher()(page);
            read_dictionary(Some(page), data_type, layout).map(Dictionary::new)
        })
    }
}
