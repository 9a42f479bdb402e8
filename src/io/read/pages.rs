//! A chunk's pages: walked a window at a time, or read by their locations.

use std::ops::Range;

use super::{MutStreamingIterator, Region, Source, State, read_bytes};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::format::indexes::{OffsetIndex, PageLocation};
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{CompressedPage, PageHeader, PageKind, Parsed, Place};

/// Early parquet-mr left the dictionary's header out of a chunk's size. Fetching this much more
/// spares its files a second request.
pub(crate) const UNDERSTATED: u64 = 100;
/// A page this large is worth a read of its own, which keeps it from being read twice.
const LARGE_PAGE: usize = 8 << 10;

/// Starts on a chunk's pages. `scratch` is for headers that outgrow a read, and comes back at the
/// end. For owned pages, use the result as an [`IntoIterator`]. It reads nothing yet.
///
/// # Errors
///
/// `Unsupported` if the chunk is in another file, or is encrypted and no keys were given, and
/// `MissingKey` if its own was not. `Corrupt` if it lies beyond the end of `source`, and `Io` if that
/// has no size.
pub fn get_page_iterator<S: Source>(
    chunk: &ColumnChunkMetaData,
    source: S,
    scratch: Vec<u8>,
) -> Result<PageIterator<S>> {
    Ok(PageIterator::new(Pages::new(chunk, source, scratch)?))
}

/// The pages in `bytes`, which were read from the chunk's
/// [`byte_range`](ColumnChunkMetaData::byte_range). More may follow, as far as the next chunk, for
/// writers that leave the dictionary or its header out of that range.
///
/// # Errors
///
/// `Misuse` if `bytes` has another length, and otherwise as [`get_page_iterator`].
pub fn pages_from_bytes(chunk: &ColumnChunkMetaData, bytes: Bytes) -> Result<Pages<Region>> {
    let range = chunk.byte_range();
    let len = bytes.len() as u64;
    let has_room = |spare: u64| spare <= UNDERSTATED || range.end + spare <= chunk.furthest_end();
    let fits = len.checked_sub(range.end - range.start).is_some_and(has_room);
    if !fits {
        return Err(
            chunk.locate(error!(Misuse, "{len} bytes are not those of its range {range:?}"))
        );
    }
    Pages::new(chunk, Region::new(range.start, bytes), Vec::new())
}

fn first_place(chunk: &ColumnChunkMetaData) -> Place {
    Place {
        column: chunk.descriptor().clone(),
        row_group: chunk.row_group().index(),
        ordinal: 0,
        offset: chunk.byte_range().start,
        limits: chunk.file().limits(),
        rows: None,
        cipher: chunk.cipher().cloned(),
    }
}

fn page_of(chunk: &ColumnChunkMetaData, header: PageHeader, data: Bytes) -> CompressedPage {
    let page = CompressedPage { header, compression: chunk.compression(), data };
    if chunk.file().leniency().skips_checksums { page.without_checksum() } else { page }
}

/// The pages that are left to read by their locations.
#[derive(Debug)]
struct Located {
    /// Empty if there is none, or once it has been read.
    dictionary: Range<u64>,
    data: std::vec::IntoIter<PageLocation>,
}

/// A chunk's compressed pages, as owned values. It ends after the first error.
///
/// Writers get a chunk's size and its count of values wrong in both directions, so neither ends the
/// walk alone. It goes on until every row has a value, but never into the next chunk.
#[derive(Debug)]
pub struct Pages<S> {
    source: S,
    chunk: ColumnChunkMetaData,
    /// Where the next page is.
    place: Place,
    /// What has been read from there on.
    window: Bytes,
    file_size: u64,
    declared_end: u64,
    values_seen: u64,
    has_ended: bool,
    located: Option<Located>,
    skips_bodies: bool,
    scratch: Vec<u8>,
}

impl<S: Source> Pages<S> {
    fn new(chunk: &ColumnChunkMetaData, source: S, scratch: Vec<u8>) -> Result<Self> {
        chunk.check_readable()?;
        let range = chunk.byte_range();
        let size = source.size()?;
        if range.start >= size && chunk.num_values() > 0 {
            return Err(chunk.locate(error!(
                Corrupt,
                "the chunk's bytes {range:?} lie beyond the end, at {size}"
            )));
        }
        Ok(Self {
            source,
            chunk: chunk.clone(),
            place: first_place(chunk),
            window: Bytes::new(),
            file_size: size,
            declared_end: range.end.min(size),
            values_seen: 0,
            has_ended: chunk.num_values() == 0,
            located: None,
            skips_bodies: false,
            scratch,
        })
    }

    /// As [`PageIterator::only`].
    ///
    /// # Errors
    ///
    /// As there.
    pub fn only(
        self,
        offsets: &OffsetIndex,
        pages: impl IntoIterator<Item = PageLocation>,
    ) -> Result<Self> {
        let chunk = self.chunk.byte_range();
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
        Err(self.chunk.locate(error!(Misuse, "{fault}")))
    }

    fn located(self, dictionary: Range<u64>, data: Vec<PageLocation>) -> Self {
        Self { located: Some(Located { dictionary, data: data.into_iter() }), ..self }
    }

    /// Reads only headers, and gives pages with no data.
    pub(crate) fn without_bodies(self) -> Self {
        Self { skips_bodies: true, ..self }
    }

    /// In a walk, a call whose read fails changes nothing, and can be made again.
    pub(crate) fn try_next(&mut self) -> Result<Option<CompressedPage>> {
        let page = if self.located.is_some() { self.next_located() } else { self.next_page() };
        page.map_err(|error| self.place.locate(error))
    }

    fn next_located(&mut self) -> Result<Option<CompressedPage>> {
        let Some(located) = self.located.as_mut().filter(|_| !self.has_ended) else {
            return Ok(None);
        };
        let is_dictionary = !located.dictionary.is_empty();
        let (range, rows) = if is_dictionary {
            (std::mem::take(&mut located.dictionary), None)
        } else if let Some(page) = located.data.next() {
            self.place.ordinal = page.ordinal;
            (page.bytes, Some(page.rows))
        } else {
            return Ok(None);
        };
        self.place.offset = range.start;
        self.place.rows = rows;
        let page = self.page_filling(range)?;
        match (is_dictionary, page.header().kind() == PageKind::Dictionary) {
            (true, false) => Err(Error::bad_index("the offset index leaves out the first page")),
            (false, true) => Err(Error::bad_index("the offset index expects a data page here")),
            _ => Ok(Some(page)),
        }
    }

    /// Reads the one page that an offset index says fills `range`.
    fn page_filling(&self, range: Range<u64>) -> Result<CompressedPage> {
        if range.start > range.end || range.end > self.file_size {
            return Err(Error::bad_index("the page lies beyond the end of the file"));
        }
        self.place.limits.page_bytes.check(narrow(range.end - range.start))?;
        let bytes = read_bytes(&self.source, range)?;
        match PageHeader::parse(&bytes, &self.place) {
            Ok(Parsed::Complete { header: Some(header), header_len, body_len })
                if header_len + body_len == bytes.len() =>
            {
                Ok(page_of(&self.chunk, header, bytes.slice(header_len..)))
            }
            Err(error) if !error.may_be_set_aside() => Err(error),
            _ => Err(Error::bad_index("there is no whole page where the offset index says")),
        }
    }

    fn next_page(&mut self) -> Result<Option<CompressedPage>> {
        while !self.has_ended {
            let lacking = self.chunk.num_values().saturating_sub(self.values_seen);
            if lacking == 0 && !self.has_uncounted_page()? {
                self.has_ended = true;
                break;
            }
            ensure!(
                self.has_room_until(self.place.offset + 1),
                Corrupt,
                "the chunk's pages end {lacking} values short"
            );
            let (header, data, end) = self.read_page()?;
            if let Some(header) = &header
                && header.kind() != PageKind::Dictionary
            {
                let values = header.num_values() as u64;
                ensure!(
                    values <= lacking || self.is_list(),
                    Corrupt,
                    "the chunk holds more than the row group's {} rows",
                    self.chunk.num_values()
                );
                self.values_seen += values;
                self.place.ordinal += 1;
            }
            self.place.offset = end;
            if let Some(header) = header {
                return Ok(Some(page_of(&self.chunk, header, data)));
            }
        }
        Ok(None)
    }

    /// The next page's header, unless it is of a kind to skip; its body; and where it ends.
    fn read_page(&mut self) -> Result<(Option<PageHeader>, Bytes, u64)> {
        let (header, header_len, body_len) = self.header()?;
        let start = self.place.offset + header_len as u64;
        let end = start + body_len as u64;
        ensure!(
            self.has_room_until(end),
            Corrupt,
            "the page's {body_len} bytes run past the end of its chunk"
        );
        if header_len + body_len <= self.window.len() {
            _ = self.window.split_to(header_len);
        } else if self.skips_bodies {
            self.window.clear();
            return Ok((header, Bytes::new(), end));
        } else {
            self.fill(start..end, body_len < LARGE_PAGE)?;
        }
        Ok((header, self.window.split_to(body_len), end))
    }

    fn is_list(&self) -> bool {
        self.place.column.max_repetition_level() > 0
    }

    /// The furthest that a page may reach.
    fn end(&self) -> u64 {
        self.chunk.furthest_end().clamp(self.declared_end, self.file_size)
    }

    fn has_room_until(&self, offset: u64) -> bool {
        offset <= self.declared_end || offset <= self.end()
    }

    /// Whether a data page follows although the values are all there. A list's count may leave out
    /// its nulls, and a flat chunk that claims more values than rows may have them.
    fn has_uncounted_page(&mut self) -> Result<bool> {
        let is_in_doubt = self.is_list() || self.chunk.claimed_values() > self.values_seen;
        let offset = self.place.offset;
        if !is_in_doubt || offset >= self.declared_end || offset >= self.chunk.furthest_end() {
            return Ok(false);
        }
        match self.header() {
            Ok((header, ..)) => Ok(header.is_some_and(|next| next.kind() != PageKind::Dictionary)),
            Err(error) if !error.may_be_set_aside() => Err(error),
            // It is the size that is wrong.
            Err(_) => Ok(false),
        }
    }

    /// Reads `needed` and the next header, or many more pages if they are small.
    fn fill(&mut self, needed: Range<u64>, pages_are_small: bool) -> Result<()> {
        let least_ahead = if pages_are_small { 64 << 10 } else { 256 };
        let ahead = self.source.merge_gap().saturating_mul(8).max(least_ahead);
        let stop = if needed.start < self.declared_end { self.declared_end } else { self.end() };
        let end = needed.end.saturating_add(ahead).min(stop).max(needed.end);
        self.window = read_bytes(&self.source, needed.start..end)?;
        Ok(())
    }

    fn header(&mut self) -> Result<(Option<PageHeader>, usize, usize)> {
        let start = self.place.offset;
        if self.window.is_empty() {
            self.fill(start..start, self.declared_end.saturating_sub(start) <= 64 << 10)?;
        }
        let mut parsed = PageHeader::parse(&self.window, &self.place)?;
        let mut tried = self.window.len() as u64;
        loop {
            if let Parsed::Complete { header, header_len, body_len } = parsed {
                return Ok((header, header_len, body_len));
            }
            let is_declared = start + tried < self.declared_end;
            let room = if is_declared { self.declared_end } else { self.end() } - start;
            if tried >= room {
                // An encrypted header's length stands in the clear before it.
                let is_sealed = self.place.cipher.is_some();
                let kind = if is_sealed { ErrorKind::Authentication } else { ErrorKind::Corrupt };
                return Err(Error::new(kind, "the page header runs past the end of its chunk"));
            }
            tried = (tried * 4).max(256).min(room);
            self.place.limits.page_bytes.check(narrow(tried / 4))?;
            self.scratch.resize(narrow(tried), 0);
            self.source.read_at(start, &mut self.scratch)?;
            parsed = PageHeader::parse(&self.scratch, &self.place)?;
        }
    }
}

impl<S: Source> Iterator for Pages<S> {
    type Item = Result<CompressedPage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().inspect_err(|_| self.has_ended = true).transpose()
    }
}

/// A chunk's compressed pages, lent one at a time.
#[derive(Debug)]
pub struct PageIterator<S>(Box<Lending<S>>);

/// It is boxed, since each step moves the iterator, and that tells on small pages.
#[derive(Debug)]
struct Lending<S> {
    pages: Pages<S>,
    current: Option<CompressedPage>,
}

impl<S> PageIterator<S> {
    fn new(pages: Pages<S>) -> Self {
        Self(Box::new(Lending { pages, current: None }))
    }
}

impl<S: Source> PageIterator<S> {
    /// Reads only these data `pages` of `offsets`, and before them the dictionary if there is one.
    /// Each costs one read of exactly its bytes, and knows its [rows](PageHeader::rows).
    /// `examples/page_filter.rs` chooses pages by the column index.
    ///
    /// # Errors
    ///
    /// `Misuse` if `offsets` is not [trusted](OffsetIndex::is_trusted) or is another chunk's, or if
    /// `pages` are not in order. A page that is not where `offsets` says is `Corrupt` when it is
    /// reached.
    pub fn only(
        self,
        offsets: &OffsetIndex,
        pages: impl IntoIterator<Item = PageLocation>,
    ) -> Result<Self> {
        Ok(Self::new(self.0.pages.only(offsets, pages)?))
    }

    /// As [`Self::only`], for locations that need no check.
    pub(crate) fn located(self, dictionary: Range<u64>, data: Vec<PageLocation>) -> Self {
        Self::new(self.0.pages.located(dictionary, data))
    }

    /// The locations of the data pages to come, if it reads by locations.
    pub(crate) fn locations(&self) -> &[PageLocation] {
        self.0.pages.located.as_ref().map_or(&[], |located| located.data.as_slice())
    }

    /// Passes over the next `count` of [`Self::locations`], without reading them.
    pub(crate) fn skip_locations(&mut self, count: usize) {
        if let Some((located, last)) = self.0.pages.located.as_mut().zip(count.checked_sub(1)) {
            located.data.nth(last);
        }
    }

    /// Takes the current page.
    pub(crate) fn take(&mut self) -> Option<CompressedPage> {
        self.0.current.take()
    }
}

impl<S: Source> MutStreamingIterator for PageIterator<S> {
    type Item = CompressedPage;
    type Error = Error;

    fn advance(mut self) -> Result<State<Self>> {
        // Dropped first, so that the next read can reuse its memory.
        self.0.current = None;
        self.0.current = self.0.pages.next().transpose()?;
        Ok(if self.0.current.is_some() {
            State::Some(self)
        } else {
            State::Finished(self.0.pages.scratch)
        })
    }

    fn get(&mut self) -> Option<&mut CompressedPage> {
        self.0.current.as_mut()
    }
}

impl<S: Source> IntoIterator for PageIterator<S> {
    type Item = Result<CompressedPage>;
    type IntoIter = Pages<S>;

    fn into_iter(self) -> Pages<S> {
        self.0.pages
    }
}

impl<S> Pages<S> {
    pub(super) fn into_scratch(self) -> Vec<u8> {
        self.scratch
    }
}
