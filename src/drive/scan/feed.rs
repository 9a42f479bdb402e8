//! Where the IO layer meets the CPU layer: a page iterator feeds a leaf, unless a neighbouring morsel
//! or the cache already has what it needs.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::morsel::ChunkPart;
use crate::base::error::{Error, Result};
use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::cpu::deserialize::{Dictionary, FedPage, PageFeed, Sequential, read_dictionary};
use crate::format::compression::Compression;
use crate::format::indexes::PageLocation;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{CompressedPage, PageKind};
use crate::io::cache::{FileCache, Item, Kind};
use crate::io::read::{MutStreamingIterator, PageIterator, Source, State, get_page_iterator};
use crate::model::column::Layout;
use crate::model::schema::DataType;

const MOST_STRADDLING: usize = 4;

/// What the morsels of one chunk have in common.
#[derive(Debug, Default)]
pub(super) struct SharedChunk {
    dictionary: Mutex<Option<Dictionary>>,
    /// Pages that straddle two morsels, left by the first to decompress them for the second.
    straddling: Mutex<Vec<FedPage>>,
}

/// How the leaves of one part get their pages.
#[derive(Clone)]
pub(super) struct Feeding {
    pub(super) source: Arc<dyn Source>,
    pub(super) cache: Arc<FileCache>,
    pub(super) span: Range<u64>,
    /// Whether so few rows are read that their pages are worth keeping.
    pub(super) is_selective: bool,
    /// A page up to this size may be a slice of a larger read.
    pub(super) largest_joined: u64,
}

impl Feeding {
    pub(super) fn feed(
        &self,
        chunk: &ColumnChunkMetaData,
        part: &ChunkPart,
        shared: Arc<SharedChunk>,
    ) -> Result<Box<dyn PageFeed + Send>> {
        let pages = get_page_iterator(chunk, self.source.clone(), Vec::new())?;
        let leaf = Leaf { feeding: self.clone(), chunk: chunk.clone(), shared };
        Ok(match &part.pages {
            Some(locations) => Box::new(Located {
                pages: leaf.advancing(pages.located(0..0, locations.clone())),
                dictionary: part.bytes.clone(),
                leaf,
            }),
            None => Box::new(Walking { pages: Sequential::new(leaf.advancing(pages)), leaf }),
        })
    }
}

/// A page iterator that gives its pages away.
struct Advancing {
    /// `None` once it has ended.
    pages: Option<PageIterator<Arc<dyn Source>>>,
    /// A page up to this size is copied if the cache may keep it, and with it all of a larger read.
    copies_up_to: u64,
    copies_data_pages: bool,
}

impl Advancing {
    fn advance(&mut self) -> Result<Option<CompressedPage>> {
        let Some(State::Some(pages)) = self.pages.take().map(PageIterator::advance).transpose()?
        else {
            return Ok(None);
        };
        let Some(mut page) = self.pages.insert(pages).take() else { return Ok(None) };
        let kind = page.header().kind();
        let is_sliced = page.compression == Compression::Uncompressed || kind == PageKind::DataV2;
        let stays_in_its_read = is_sliced && !page.is_encrypted();
        let may_be_kept = self.copies_data_pages || kind == PageKind::Dictionary;
        if stays_in_its_read && may_be_kept && page.data.len() as u64 <= self.copies_up_to {
            page.data = Bytes::copy_from_slice(&page.data);
        }
        Ok(Some(page))
    }
}

impl Iterator for Advancing {
    type Item = Result<CompressedPage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

struct Leaf {
    feeding: Feeding,
    chunk: ColumnChunkMetaData,
    shared: Arc<SharedChunk>,
}

impl Leaf {
    fn advancing(&self, pages: PageIterator<Arc<dyn Source>>) -> Advancing {
        let feeding = &self.feeding;
        Advancing {
            pages: Some(pages),
            copies_up_to: if feeding.cache.keeps_data() { feeding.largest_joined } else { 0 },
            copies_data_pages: feeding.is_selective,
        }
    }

    /// The dictionary that another morsel or an earlier scan decoded, or else the one from `decode`.
    fn dictionary(
        &self,
        layout: Layout,
        decode: impl FnOnce() -> Result<Dictionary>,
    ) -> Result<Dictionary> {
        // Held while decoding: a morsel that waits here would otherwise do the same work.
        let mut shared = lock(&self.shared.dictionary);
        if let Some(dictionary) = &*shared {
            return Ok(dictionary.clone());
        }
        let cache = &self.feeding.cache;
        let item =
            Item::of(&self.chunk, Kind::Dictionary { as_offsets: layout == Layout::Offsets });
        if let Some(dictionary) = cache.get::<Dictionary>(item) {
            return Ok(shared.insert(Dictionary::clone(&dictionary)).clone());
        }
        let dictionary = shared.insert(decode()?);
        if self.feeding.cache.keeps_data() {
            cache.insert(item, Arc::new(dictionary.clone()), dictionary.bytes());
        }
        Ok(dictionary.clone())
    }
}

/// Feeds a whole chunk.
struct Walking {
    leaf: Leaf,
    pages: Sequential<Advancing>,
}

impl PageFeed for Walking {
    fn next_page(&mut self, row: u64) -> Result<Option<FedPage>> {
        self.pages.next_page(row)
    }

    fn has_dictionary(&self) -> bool {
        self.pages.has_dictionary()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        self.leaf.dictionary(layout, || self.pages.dictionary(data_type, layout))
    }
}

/// Feeds the pages that a morsel lists, and reads only those that are asked for.
struct Located {
    leaf: Leaf,
    pages: Advancing,
    dictionary: Range<u64>,
}

impl Located {
    fn page_item(&self, location: &PageLocation) -> Item {
        Item::of(&self.leaf.chunk, Kind::Page { offset: location.bytes.start })
    }

    /// How many of the two neighbouring morsels need this page too.
    fn neighbours(&self, location: &PageLocation) -> usize {
        let span = &self.leaf.feeding.span;
        // The morsel before looks one page ahead in a repeated column.
        let look_ahead = u64::from(self.leaf.chunk.descriptor().max_repetition_level() > 0);
        let before = span.start > 0 && location.rows.start < span.start + look_ahead;
        let after = span.end < location.rows.end;
        usize::from(before) + usize::from(after)
    }

    /// The page at `location`, if a neighbouring morsel or an earlier scan has decompressed it.
    fn recall(&self, location: &PageLocation) -> Option<FedPage> {
        let is_it = |fed: &FedPage| {
            fed.page.header().offset() == location.bytes.start && fed.rows == Some(location.rows())
        };
        let neighbours = self.neighbours(location);
        if neighbours > 0 {
            let mut straddling = lock(&self.leaf.shared.straddling);
            match straddling.iter().position(is_it) {
                Some(index) if neighbours == 1 => return Some(straddling.remove(index)),
                Some(index) => return Some(straddling[index].clone()),
                None => {}
            }
        }
        let cache = Some(&self.leaf.feeding.cache).filter(|cache| cache.keeps_data())?;
        cache.get::<FedPage>(self.page_item(location)).map(Arc::unwrap_or_clone).filter(is_it)
    }

    fn remember(&self, location: &PageLocation, fed: &FedPage) {
        if self.neighbours(location) > 0 {
            let mut straddling = lock(&self.leaf.shared.straddling);
            if straddling.len() == MOST_STRADDLING {
                straddling.remove(0);
            }
            straddling.push(fed.clone());
        }
        let feeding = &self.leaf.feeding;
        if feeding.is_selective && feeding.cache.keeps_data() {
            let header = fed.page.header();
            // The levels of such a page stay in its compressed bytes.
            let kept = if header.kind() == PageKind::DataV2 { header.compressed_size() } else { 0 };
            let bytes = header.uncompressed_size() + kept;
            feeding.cache.insert(self.page_item(location), Arc::new(fed.clone()), bytes);
        }
    }
}

impl PageFeed for Located {
    fn next_page(&mut self, row: u64) -> Result<Option<FedPage>> {
        let Some(pages) = &mut self.pages.pages else { return Ok(None) };
        // A page in which no row starts may still hold the end of the row before.
        let is_past = |page: &PageLocation| page.rows.start < row && page.rows.end <= row;
        if pages.locations().first().is_some_and(is_past) {
            pages.skip_locations(pages.locations().partition_point(is_past));
        }
        let Some(location) = pages.locations().first().cloned() else { return Ok(None) };
        if let Some(fed) = self.recall(&location)
            && let Some(pages) = &mut self.pages.pages
        {
            pages.skip_locations(1);
            return Ok(Some(fed));
        }
        let Some(page) = self.pages.advance()? else { return Ok(None) };
        let fed = FedPage::located(&page, location.rows())?;
        self.remember(&location, &fed);
        Ok(Some(fed))
    }

    fn has_dictionary(&self) -> bool {
        !self.dictionary.is_empty()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        let leaf = &self.leaf;
        leaf.dictionary(layout, || {
            let pages = get_page_iterator(&leaf.chunk, leaf.feeding.source.clone(), Vec::new())?;
            let pages = pages.located(self.dictionary.clone(), Vec::new());
            let Some(page) = leaf.advancing(pages).advance()? else {
                return Err(Error::bad_index("the offset index leaves no room for the dictionary"));
            };
            read_dictionary(Some(page), data_type, layout).map(Dictionary::new)
        })
    }
}
