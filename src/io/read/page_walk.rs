//! Finds a chunk's pages one after another, from their headers. The walk does no IO: it says which
//! bytes it needs, so that the blocking iterator and the async stream can share it.

use std::ops::Range;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::{CompressedPage, PageHeader, PageKind, Parsed, Place};

/// After a page of at least this size, only the next header is read ahead. Reading more would read
/// the start of the next large page twice.
const LARGE_PAGE: usize = 8 << 10;
/// How far to read ahead among small pages.
const SMALL_PAGES_AHEAD: u64 = 64 << 10;

/// The result of [`PageWalk::next`].
#[allow(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub(crate) enum Walked {
    Page(CompressedPage),
    End,
    /// Read these bytes, and pass them to [`PageWalk::supply`].
    Needs(Range<u64>),
    /// A header is longer than the bytes read so far. Read this range, and pass the bytes to
    /// [`PageWalk::supply_header`].
    NeedsHeader(Range<u64>),
}

/// The position of a walk through one chunk.
///
/// Writers get both a chunk's size and its value count wrong, in both directions, so neither ends
/// the walk alone. The walk goes on until every row has a value, but never into the next chunk.
#[derive(Debug)]
pub(crate) struct PageWalk {
    pub(super) chunk: ColumnChunkMetaData,
    /// The position of the next page.
    pub(super) place: Place,
    pub(super) file_size: u64,
    pub(super) has_ended: bool,
    /// Whether only headers are read. The pages then have no data.
    pub(crate) skips_bodies: bool,
    /// The bytes read so far of the next header or, once that is parsed, of the next body.
    window: Bytes,
    merge_gap: u64,
    /// The end of the chunk according to the footer.
    declared_end: u64,
    values_seen: u64,
    /// How many bytes have proved too few for the next header, or 0 before the first attempt.
    header_bytes_tried: u64,
    /// The next page, once its header is parsed.
    next_page: Option<FoundPage>,
}

#[derive(Debug)]
struct FoundPage {
    /// `None` for a kind of page that readers skip.
    header: Option<PageHeader>,
    body: Range<u64>,
}

impl PageWalk {
    pub(crate) fn new(chunk: &ColumnChunkMetaData, file_size: u64, merge_gap: u64) -> Result<Self> {
        chunk.check_readable()?;
        let range = chunk.byte_range();
        if range.start >= file_size && chunk.num_values() > 0 {
            return Err(chunk.locate(error!(
                Corrupt,
                "the chunk's bytes {range:?} lie beyond the end, at {file_size}"
            )));
        }
        Ok(Self {
            chunk: chunk.clone(),
            place: Place {
                column: chunk.descriptor().clone(),
                row_group: chunk.row_group().index(),
                ordinal: 0,
                offset: range.start,
                limits: chunk.file().limits(),
                rows: None,
                cipher: chunk.cipher().cloned(),
            },
            file_size,
            has_ended: chunk.num_values() == 0,
            skips_bodies: false,
            window: Bytes::new(),
            merge_gap,
            declared_end: range.end.min(file_size),
            values_seen: 0,
            header_bytes_tried: 0,
            next_page: None,
        })
    }

    /// Returns the next page, or the bytes that are needed to get to it.
    pub(crate) fn next(&mut self) -> Result<Walked> {
        while !self.has_ended {
            let Some(FoundPage { body, .. }) = &self.next_page else {
                match self.find_header()? {
                    Some(need) => return Ok(need),
                    None => continue,
                }
            };
            let len = narrow(body.end - body.start);
            if len > self.window.len() && !self.skips_bodies {
                return Ok(Walked::Needs(self.with_read_ahead(body.clone(), len < LARGE_PAGE)));
            }
            let data = self.window.split_to(len.min(self.window.len()));
            if let Some(header) = self.pass_page()? {
                return Ok(Walked::Page(self.page(header, data)));
            }
        }
        Ok(Walked::End)
    }

    /// Answers [`Walked::Needs`].
    pub(crate) fn supply(&mut self, bytes: Bytes) {
        self.window = bytes;
    }

    /// Answers [`Walked::NeedsHeader`].
    pub(crate) fn supply_header(&mut self, bytes: &[u8]) -> Result<()> {
        self.accept_header(PageHeader::parse(bytes, &self.place), bytes.len())
    }

    /// Adds the position of the next page to `error`.
    pub(crate) fn locate(&self, error: Error) -> Error {
        self.place.locate(error)
    }

    pub(super) fn page(&self, header: PageHeader, data: Bytes) -> CompressedPage {
        let compression = self.chunk.compression();
        let codec = self.chunk.file().codec_for(compression);
        let page = CompressedPage { header, compression, data, codec };
        if self.chunk.file().leniency().skips_checksums { page.without_checksum() } else { page }
    }

    /// Takes one step towards the next header. Returns the bytes that this needs, if any.
    fn find_header(&mut self) -> Result<Option<Walked>> {
        if self.header_bytes_tried > 0 {
            return self.ask_for_longer_header();
        }
        let start = self.place.offset;
        let missing = self.values_missing();
        if missing == 0 && !self.may_have_uncounted_page() {
            self.has_ended = true;
            return Ok(None);
        }
        ensure!(self.may_reach(start + 1), Corrupt, "the chunk's pages end {missing} values short");
        if self.window.is_empty() {
            let is_small = self.declared_end.saturating_sub(start) <= SMALL_PAGES_AHEAD;
            return Ok(Some(Walked::Needs(self.with_read_ahead(start..start, is_small))));
        }
        self.accept_header(PageHeader::parse(&self.window, &self.place), self.window.len())?;
        Ok(None)
    }

    fn ask_for_longer_header(&mut self) -> Result<Option<Walked>> {
        let start = self.place.offset;
        let tried = self.header_bytes_tried;
        let is_declared = start + tried < self.declared_end;
        let room = if is_declared { self.declared_end } else { self.furthest_end() } - start;
        let len = (tried * 4).max(256).min(room);
        let check = if tried < room {
            self.place.limits.page_bytes.check(narrow(len / 4))
        } else {
            // An encrypted header starts with its length in plaintext, which may have been changed.
            let is_encrypted = self.place.cipher.is_some();
            let kind = if is_encrypted { ErrorKind::Authentication } else { ErrorKind::Corrupt };
            Err(Error::new(kind, "the page header runs past the end of its chunk"))
        };
        match check {
            Ok(()) => Ok(Some(Walked::NeedsHeader(start..start + len))),
            Err(error) => self.reject_header(error).map(|()| None),
        }
    }

    /// Acts on the result of parsing a header from `len` bytes.
    fn accept_header(&mut self, parsed: Result<Parsed>, len: usize) -> Result<()> {
        let (header, header_len, body_len) = match parsed {
            Ok(Parsed::Complete { header, header_len, body_len }) => (header, header_len, body_len),
            Ok(_) => {
                self.header_bytes_tried = len as u64;
                return Ok(());
            }
            Err(error) => return self.reject_header(error),
        };
        let is_data = header.as_ref().is_some_and(|header| header.kind() != PageKind::Dictionary);
        if !is_data && self.values_missing() == 0 {
            self.has_ended = true;
            return Ok(());
        }
        let start = self.place.offset + header_len as u64;
        let body = start..start + body_len as u64;
        ensure!(
            self.may_reach(body.end),
            Corrupt,
            "the page's {body_len} bytes run past the end of its chunk"
        );
        _ = self.window.split_to(header_len.min(self.window.len()));
        self.header_bytes_tried = 0;
        self.next_page = Some(FoundPage { header, body });
        Ok(())
    }

    /// Once every value has been seen, a bad header only shows that the chunk's size is overstated.
    fn reject_header(&mut self, error: Error) -> Result<()> {
        self.has_ended = true;
        if self.values_missing() == 0 && error.may_be_ignored() { Ok(()) } else { Err(error) }
    }

    /// Counts the values of the next page and moves past the page. Returns the page's header.
    fn pass_page(&mut self) -> Result<Option<PageHeader>> {
        let Some(FoundPage { header, body }) = self.next_page.take() else { return Ok(None) };
        if let Some(header) = header.as_ref().filter(|header| header.kind() != PageKind::Dictionary)
        {
            let values = header.num_values() as u64;
            ensure!(
                values <= self.values_missing() || self.is_list(),
                Corrupt,
                "the chunk holds more than the row group's {} rows",
                self.chunk.num_values()
            );
            self.values_seen += values;
            self.place.ordinal += 1;
        }
        self.place.offset = body.end;
        Ok(header)
    }

    fn values_missing(&self) -> u64 {
        self.chunk.num_values().saturating_sub(self.values_seen)
    }

    fn is_list(&self) -> bool {
        self.place.column.max_repetition_level() > 0
    }

    /// Whether to look for another data page although all values have been seen. A list's count may
    /// leave out its nulls, and a flat chunk that claims more values than rows may really have them.
    fn may_have_uncounted_page(&self) -> bool {
        let is_in_doubt = self.is_list() || self.chunk.claimed_values() > self.values_seen;
        let offset = self.place.offset;
        is_in_doubt && offset < self.declared_end && offset < self.chunk.furthest_end()
    }

    /// The furthest that a page may reach. The first call reads every chunk's offset in the footer.
    fn furthest_end(&self) -> u64 {
        self.chunk.furthest_end().clamp(self.declared_end, self.file_size)
    }

    fn may_reach(&self, offset: u64) -> bool {
        offset <= self.declared_end || offset <= self.furthest_end()
    }

    /// Extends `needed` over the next header, or over many more pages if they are small.
    fn with_read_ahead(&self, needed: Range<u64>, pages_are_small: bool) -> Range<u64> {
        let least_ahead = if pages_are_small { SMALL_PAGES_AHEAD } else { 256 };
        let ahead = self.merge_gap.saturating_mul(8).max(least_ahead);
        let is_declared = needed.start < self.declared_end;
        let stop = if is_declared { self.declared_end } else { self.furthest_end() };
        needed.start..needed.end.saturating_add(ahead).min(stop).max(needed.end)
    }
}
