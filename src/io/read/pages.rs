//! Reads a chunk's pages from a source: all of them in order, or only some, by their locations.

use std::ops::Range;

use super::page_walk::{PageWalk, Walked};
use super::{MutStreamingIterator, Region, Source, State, read_bytes};
use crate::base::error::{Error, Result};
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::format::indexes::{OffsetIndex, PageLocation};
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{CompressedPage, PageHeader, PageKind, Parsed};

/// Early parquet-mr left the dictionary page's header out of a chunk's size. Fetching this many
/// extra bytes saves a second request on such files.
pub(crate) const UNDERSTATED: u64 = 100;

/// Returns an iterator over a chunk's pages, without reading any yet. `scratch` is the buffer for
/// very long headers, and is handed back at the end.
///
/// # Errors
///
/// `Unsupported` if the chunk is in another file, or is encrypted and no keys were given.
/// `MissingKey` if the chunk's key was not given. `Corrupt` if the chunk lies beyond the end of
/// `source`, and `Io` if the size of `source` cannot be read.
pub fn get_page_iterator<S: Source>(
    chunk: &ColumnChunkMetaData,
    source: S,
    scratch: Vec<u8>,
) -> Result<PageIterator<S>> {
    let walk = PageWalk::new(chunk, source.size()?, source.merge_gap())?;
    Ok(PageIterator(Box::new(Inner { source, walk, located: None, current: None, scratch })))
}

/// Returns the pages in `bytes`, which were read from the chunk's
/// [`byte_range`](ColumnChunkMetaData::byte_range). `bytes` may extend as far as the next chunk,
/// for writers that leave the dictionary page or its header out of that range.
///
/// # Errors
///
/// `Misuse` if `bytes` has any other length, and otherwise the same as [`get_page_iterator`].
pub fn pages_from_bytes(chunk: &ColumnChunkMetaData, bytes: Bytes) -> Result<PageIterator<Region>> {
    let range = chunk.byte_range();
    let len = bytes.len() as u64;
    let has_room = |spare: u64| spare <= UNDERSTATED || range.end + spare <= chunk.furthest_end();
    let fits = len.checked_sub(range.end - range.start).is_some_and(has_room);
    if !fits {
        return Err(
            chunk.locate(error!(Misuse, "{len} bytes are not those of its range {range:?}"))
        );
    }
    get_page_iterator(chunk, Region::new(range.start, bytes), Vec::new())
}

/// Reads a chunk's compressed pages on demand. Iteration ends after the first error.
///
/// Use this type as a [`MutStreamingIterator`] to borrow each page, or as an [`Iterator`] to own
/// each page.
#[derive(Debug)]
pub struct PageIterator<S>(Box<Inner<S>>);

/// Boxed, because `advance` moves the iterator, and a large move is slow for small pages.
#[derive(Debug)]
struct Inner<S> {
    source: S,
    walk: PageWalk,
    /// The pages to read, if only some are wanted.
    located: Option<Located>,
    /// The page that `get` lends.
    current: Option<CompressedPage>,
    scratch: Vec<u8>,
}

/// The pages that are left to read by their locations.
#[derive(Debug)]
struct Located {
    /// The dictionary page's byte range. Empty if there is no dictionary, or once the page is read.
    dictionary: Range<u64>,
    data: std::vec::IntoIter<PageLocation>,
}

impl<S: Source> PageIterator<S> {
    /// Restricts the iterator to the dictionary page, if any, and the given data `pages` of
    /// `offsets`. Each page costs one read of exactly its bytes, and has its
    /// [rows](PageHeader::rows) set. `examples/page_filter.rs` chooses pages by the column index.
    ///
    /// # Errors
    ///
    /// `Misuse` if `offsets` is not [trusted](OffsetIndex::is_trusted) or belongs to another chunk,
    /// or if `pages` are not in order. A page that is not where `offsets` says gives `Corrupt` when
    /// the iterator reaches that page.
    pub fn only(
        self,
        offsets: &OffsetIndex,
        pages: impl IntoIterator<Item = PageLocation>,
    ) -> Result<Self> {
        let chunk = self.0.walk.chunk.byte_range();
        let all = offsets.pages();
        let pages = Vec::from_iter(pages);
        let is_listed = |page: &PageLocation| all.get(page.ordinal) == Some(page);
        let is_own = all.first().is_none_or(|first| chunk.contains(&first.bytes.start));
        let fault = if !offsets.is_trusted() {
            "the offset index is not to be trusted: read the whole chunk"
        } else if !is_own || !pages.iter().all(is_listed) {
            "the pages are another chunk's"
        } else if !pages.is_sorted_by(|page, next| page.ordinal < next.ordinal) {
            "the pages are not in order"
        } else {
            let first = all.first().filter(|_| !pages.is_empty());
            let dictionary = chunk.start..first.map_or(chunk.start, |first| first.bytes.start);
            return Ok(self.located(dictionary, pages));
        };
        Err(self.0.walk.chunk.locate(error!(Misuse, "{fault}")))
    }

    /// Like [`Self::only`], for locations that have been checked already.
    pub(crate) fn located(mut self, dictionary: Range<u64>, data: Vec<PageLocation>) -> Self {
        self.0.located = Some(Located { dictionary, data: data.into_iter() });
        self
    }

    /// Reads only the headers. The pages' data must not be used.
    pub(crate) fn without_bodies(mut self) -> Self {
        self.0.walk.skips_bodies = true;
        self
    }

    /// Returns the locations of the remaining data pages. Empty unless reading by location.
    pub(crate) fn locations(&self) -> &[PageLocation] {
        self.0.located.as_ref().map_or(&[], |located| located.data.as_slice())
    }

    /// Skips the next `count` of [`Self::locations`], without reading them.
    pub(crate) fn skip_locations(&mut self, count: usize) {
        if let Some((located, last)) = self.0.located.as_mut().zip(count.checked_sub(1)) {
            located.data.nth(last);
        }
    }

    pub(super) fn into_scratch(self) -> Vec<u8> {
        self.0.scratch
    }
}

impl<S: Source> Inner<S> {
    fn next_walked(&mut self) -> Result<Option<CompressedPage>> {
        loop {
            match self.walk.next()? {
                Walked::Page(page) => return Ok(Some(page)),
                Walked::End => return Ok(None),
                Walked::Needs(range) => self.walk.supply(read_bytes(&self.source, range)?),
                Walked::NeedsHeader(range) => {
                    self.scratch.resize(narrow(range.end - range.start), 0);
                    self.source.read_at(range.start, &mut self.scratch)?;
                    self.walk.supply_header(&self.scratch)?;
                }
            }
        }
    }

    fn next_located(&mut self) -> Result<Option<CompressedPage>> {
        let Some(located) = self.located.as_mut().filter(|_| !self.walk.has_ended) else {
            return Ok(None);
        };
        let place = &mut self.walk.place;
        let is_dictionary = !located.dictionary.is_empty();
        let (range, rows) = if is_dictionary {
            (std::mem::take(&mut located.dictionary), None)
        } else if let Some(page) = located.data.next() {
            place.ordinal = page.ordinal;
            (page.bytes, Some(page.rows))
        } else {
            return Ok(None);
        };
        place.offset = range.start;
        place.rows = rows;
        let page = self.read_located(range)?;
        match (is_dictionary, page.header().kind() == PageKind::Dictionary) {
            (true, false) => Err(Error::bad_index("the offset index leaves out the first page")),
            (false, true) => Err(Error::bad_index("the offset index expects a data page here")),
            _ => Ok(Some(page)),
        }
    }

    /// Reads the page that, according to the offset index, fills `range` exactly.
    fn read_located(&self, range: Range<u64>) -> Result<CompressedPage> {
        let walk = &self.walk;
        if range.start > range.end || range.end > walk.file_size {
            return Err(Error::bad_index("the page lies beyond the end of the file"));
        }
        walk.place.limits.page_bytes.check(narrow(range.end - range.start))?;
        let bytes = read_bytes(&self.source, range)?;
        match PageHeader::parse(&bytes, &walk.place) {
            Ok(Parsed::Complete { header: Some(header), header_len, body_len })
                if header_len + body_len == bytes.len() =>
            {
                Ok(walk.page(header, bytes.slice(header_len..)))
            }
            Err(error) if !error.may_be_ignored() => Err(error),
            _ => Err(Error::bad_index("there is no whole page where the offset index says")),
        }
    }
}

impl<S: Source> Iterator for PageIterator<S> {
    type Item = Result<CompressedPage>;

    fn next(&mut self) -> Option<Result<CompressedPage>> {
        let inner = &mut *self.0;
        // Dropped first, so that the next read can reuse its memory.
        inner.current = None;
        let page = if inner.located.is_some() { inner.next_located() } else { inner.next_walked() };
        inner.walk.has_ended |= page.is_err();
        page.map_err(|error| inner.walk.locate(error)).transpose()
    }
}

impl<S: Source> MutStreamingIterator for PageIterator<S> {
    type Item = CompressedPage;
    type Error = Error;

    fn advance(mut self) -> Result<State<Self>> {
        self.0.current = self.next().transpose()?;
        Ok(match self.0.current {
            Some(_) => State::Some(self),
            None => State::Finished(self.into_scratch()),
        })
    }

    fn get(&mut self) -> Option<&mut CompressedPage> {
        self.0.current.as_mut()
    }
}
