//! Where the IO layer meets the CPU layer: a page iterator feeds a leaf's decoder, unless a
//! neighbouring morsel or the cache already has the page decompressed.

use std::ops::Range;
use std::sync::Arc;

use super::cached::page_kind;
use super::shared::{SharedChunk, SharedChunks};
use super::store::PartStore;
use crate::base::error::{Error, Result};
use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::cpu::deserialize::{Dictionary, FedPage, PageFeed, Sequential, Wanted, read_dictionary};
use crate::drive::scan::plan::ChunkPart;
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
pub(crate) struct PageSourceConfig {
    pub(crate) store: Arc<PartStore>,
    /// The range of the row group that the part covers.
    pub(crate) span: Range<u64>,
    pub(crate) shared: SharedChunks,
    /// Whether the part is a `take` of a small share of its span's rows.
    pub(crate) is_lookup: bool,
}

impl PageSourceConfig {
    /// Returns the feed of `chunk`, which is at `position` among the part's chunks.
    pub(crate) fn feed(
        self: &Arc<Self>,
        chunk: &ColumnChunkMetaData,
        part: &ChunkPart,
        position: usize,
    ) -> Result<Box<dyn PageFeed + Send>> {
        let leading = part.bytes.clone();
        let source = ChunkSource { config: self.clone(), chunk: chunk.clone(), leading, position };
        let pages = source.pages()?;
        Ok(match &part.pages {
            Some(locations) => {
                Box::new(ListedPages { pages: pages.located(0..0, locations.clone()), source })
            }
            None => {
                let detach = self.dictionary_detacher();
                let pages = Sequential::new(pages.map(move |page| page.map(&detach)));
                Box::new(WholeChunk { source, pages })
            }
        })
    }

    /// Returns a function that copies a dictionary page out of a larger read, if the cache may keep
    /// the dictionary. Otherwise a small cache entry would keep the whole read alive.
    fn dictionary_detacher(&self) -> impl Fn(CompressedPage) -> CompressedPage + use<> {
        let largest = if self.store.cached.keeps_data() { self.store.largest_slice } else { 0 };
        move |mut page| {
            if page.header().kind() == PageKind::Dictionary && page.data.len() as u64 <= largest {
                page.data = Bytes::copy_from_slice(&page.data);
            }
            page
        }
    }
}

/// The sources of one chunk's pages.
struct ChunkSource {
    config: Arc<PageSourceConfig>,
    chunk: ColumnChunkMetaData,
    /// The whole chunk or, if the pages are listed, the dictionary page.
    leading: Range<u64>,
    position: usize,
}

impl ChunkSource {
    fn shared(&self) -> &SharedChunk {
        &self.config.shared[self.position]
    }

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
        let mut shared = lock(&self.shared().dictionary);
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
        cached.keep_dictionary(item, &self.leading, dictionary);
        Ok(dictionary.clone())
    }
}

/// Feeds all the pages of a chunk.
struct WholeChunk<I> {
    source: ChunkSource,
    pages: Sequential<I>,
}

impl<I: Iterator<Item = Result<CompressedPage>>> PageFeed for WholeChunk<I> {
    fn next_page(&mut self, row: u64, wanted: &Wanted) -> Result<Option<FedPage>> {
        self.pages.next_page(row, wanted)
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
            let mut straddling = lock(&self.source.shared().straddling);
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

    /// Decompresses a page. If the cache or a neighbouring morsel gets the page too, it is
    /// decompressed whole.
    fn decompress(
        &self,
        page: CompressedPage,
        location: &PageLocation,
        wanted: &Wanted,
    ) -> Result<FedPage> {
        let ChunkSource { config, chunk, .. } = &self.source;
        let cached = &config.store.cached;
        let is_cached = cached.admits(chunk, page.header(), config.is_lookup);
        let is_shared = self.neighbours(location) > 0;

        let wanted = if is_cached || is_shared { &Wanted::default() } else { wanted };
        let fed = FedPage::located(page, location.rows(), wanted)?;
        if is_shared {
            let mut straddling = lock(&self.source.shared().straddling);
            if straddling.len() == MOST_STRADDLING {
                straddling.remove(0);
            }
            straddling.push(fed.clone());
        }
        if is_cached {
            cached.keep_page(chunk, location, &fed.page);
        }
        Ok(fed)
    }
}

impl PageFeed for ListedPages {
    fn next_page(&mut self, row: u64, wanted: &Wanted) -> Result<Option<FedPage>> {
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
        self.decompress(page, &location, wanted).map(Some)
    }

    fn has_dictionary(&self) -> bool {
        !self.source.leading.is_empty()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        let source = &self.source;
        source.dictionary(layout, || {
            let mut pages = source.pages()?.located(source.leading.clone(), Vec::new());
            let Some(page) = pages.next().transpose()? else {
                return Err(Error::bad_index("the offset index leaves no room for the dictionary"));
            };
            let page = source.config.dictionary_detacher()(page);
            read_dictionary(Some(page), data_type, layout).map(Dictionary::new)
        })
    }
}
