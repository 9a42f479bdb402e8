//! Walking a chunk's pages, a window at a time.

use std::ops::Range;

use super::{MutStreamingIterator, Region, Source, State, read_bytes};
use crate::compression::Compression;
use crate::error::{Error, Result};
use crate::metadata::ColumnChunkMetaData;
use crate::page::{CompressedPage, PageHeader, PageKind, Parsed, Place};
use crate::types::Bytes;

/// Early parquet-mr left the dictionary's header out of a chunk's size.
pub(crate) const UNDERSTATED: u64 = 100;
/// A page this large is worth a read of its own, which keeps it from being read twice.
const LARGE_PAGE: usize = 8 << 10;

/// Starts on a chunk's pages. `scratch` is for headers that outgrow a read, and comes back at the
/// end. For owned pages, use the result as an [`IntoIterator`].
pub fn get_page_iterator<S: Source>(
    chunk: &ColumnChunkMetaData,
    source: S,
    scratch: Vec<u8>,
) -> Result<PageIterator<S>> {
    Ok(PageIterator { pages: Pages::new(chunk, source, scratch)?, current: None })
}

/// The pages in `bytes`, which were read from the chunk's
/// [`byte_range`](ColumnChunkMetaData::byte_range). Up to 100 more may follow, which files from
/// early parquet-mr need.
pub fn pages_from_bytes(chunk: &ColumnChunkMetaData, bytes: Bytes) -> Result<Pages<Region>> {
    let (range, len) = (chunk.byte_range(), bytes.len() as u64);
    let fits = len.checked_sub(range.end - range.start).is_some_and(|spare| spare <= UNDERSTATED);
    if !fits {
        return Err(
            chunk.locate(error!(Misuse, "{len} bytes are not those of its range {range:?}"))
        );
    }
    Pages::new(chunk, Region { offset: range.start, bytes }, Vec::new())
}

fn first_place(chunk: &ColumnChunkMetaData) -> Place {
    let (row_group, limits) = (chunk.row_group().index(), chunk.file().limits());
    Place {
        column: chunk.descriptor().clone(),
        row_group,
        ordinal: 0,
        offset: chunk.byte_range().start,
        limits,
    }
}

/// Reads the one page at the start of `range`, which an offset index gave.
pub(crate) fn page_at(
    chunk: &ColumnChunkMetaData,
    source: &impl Source,
    range: Range<u64>,
    ordinal: usize,
) -> Result<CompressedPage> {
    let place = Place { ordinal, offset: range.start, ..first_place(chunk) };
    let read = || {
        ensure!(
            range.start <= range.end && range.end <= source.size()?,
            Corrupt,
            "the page lies beyond the end of the file"
        );
        place.limits.page_bytes.check((range.end - range.start) as usize)?;
        let bytes = read_bytes(source, range)?;
        match PageHeader::parse(&bytes, &place)? {
            Parsed::Complete { header: Some(header), header_len, body_len }
                if header_len + body_len <= bytes.len() =>
            {
                Ok(CompressedPage {
                    header,
                    compression: chunk.compression(),
                    data: bytes.slice(header_len..header_len + body_len),
                })
            }
            _ => bail!(Corrupt, "there is no whole page where the offset index says"),
        }
    };
    read().map_err(|error| place.locate(error))
}

/// A chunk's compressed pages, as owned values. It ends after the first error.
#[derive(Debug)]
pub struct Pages<S> {
    source: S,
    compression: Compression,
    /// Where the next page is.
    place: Place,
    /// What has been read from there on.
    window: Bytes,
    declared_end: u64,
    end: u64,
    values_left: u64,
    scratch: Vec<u8>,
}

impl<S: Source> Pages<S> {
    fn new(chunk: &ColumnChunkMetaData, source: S, scratch: Vec<u8>) -> Result<Self> {
        chunk.check_readable()?;
        let (range, size) = (chunk.byte_range(), source.size()?);
        if range.end > size && chunk.num_values() > 0 {
            return Err(chunk.locate(error!(
                Corrupt,
                "the chunk's bytes {range:?} lie beyond the end, at {size}"
            )));
        }
        Ok(Self {
            source,
            compression: chunk.compression(),
            place: first_place(chunk),
            window: Bytes::new(),
            declared_end: range.end,
            end: size.min(range.end.saturating_add(UNDERSTATED)),
            values_left: chunk.num_values(),
            scratch,
        })
    }

    /// A call whose read fails changes nothing, and can be made again.
    pub(crate) fn try_next(&mut self) -> Result<Option<CompressedPage>> {
        self.next_page().map_err(|error| self.place.locate(error))
    }

    fn next_page(&mut self) -> Result<Option<CompressedPage>> {
        while self.values_left > 0 {
            let lacking = self.values_left;
            ensure!(
                self.place.offset < self.declared_end,
                Corrupt,
                "the chunk's pages end {lacking} values short"
            );
            let (header, header_len, body_len) = self.header()?;
            let body = self.place.offset + header_len as u64
                ..self.place.offset + (header_len + body_len) as u64;
            ensure!(
                body.end <= self.end,
                Corrupt,
                "the page's {body_len} bytes run past the end of its chunk"
            );
            if header_len + body_len <= self.window.len() {
                _ = self.window.split_to(header_len);
            } else {
                self.fill(body.clone(), body_len < LARGE_PAGE)?;
            }
            let data = self.window.split_to(body_len);
            if let Some(header) =
                header.as_ref().filter(|header| header.kind() != PageKind::Dictionary)
            {
                let values = header.num_values() as u64;
                ensure!(
                    values <= lacking,
                    Corrupt,
                    "the page holds {values} values, but its chunk has only {lacking} left"
                );
                self.values_left -= values;
                self.place.ordinal += 1;
            }
            self.place.offset = body.end;
            if let Some(header) = header {
                return Ok(Some(CompressedPage { header, compression: self.compression, data }));
            }
        }
        Ok(None)
    }

    /// Reads `needed` and the next header, or many more pages if they are small.
    fn fill(&mut self, needed: Range<u64>, pages_are_small: bool) -> Result<()> {
        let ahead = self.source.merge_gap().saturating_mul(8).max(if pages_are_small {
            64 << 10
        } else {
            0
        });
        let end = needed.end.saturating_add(ahead.max(256)).min(self.declared_end).max(needed.end);
        self.window = read_bytes(&self.source, needed.start..end)?;
        Ok(())
    }

    fn header(&mut self) -> Result<(Option<PageHeader>, usize, usize)> {
        let start = self.place.offset;
        if self.window.is_empty() {
            self.fill(start..start, self.declared_end - start <= 64 << 10)?;
        }
        let (mut parsed, mut tried) =
            (PageHeader::parse(&self.window, &self.place)?, self.window.len());
        loop {
            if let Parsed::Complete { header, header_len, body_len } = parsed {
                return Ok((header, header_len, body_len));
            }
            ensure!(
                start + (tried as u64) < self.end,
                Corrupt,
                "the page header runs past the end of its chunk"
            );
            tried = (tried as u64 * 4).max(256).min(self.end - start) as usize;
            self.place.limits.page_bytes.check(tried / 4)?;
            self.scratch.resize(tried, 0);
            self.source.read_at(start, &mut self.scratch)?;
            parsed = PageHeader::parse(&self.scratch, &self.place)?;
        }
    }
}

impl<S: Source> Iterator for Pages<S> {
    type Item = Result<CompressedPage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().inspect_err(|_| self.values_left = 0).transpose()
    }
}

/// A chunk's compressed pages, lent one at a time.
#[derive(Debug)]
pub struct PageIterator<S> {
    pages: Pages<S>,
    current: Option<CompressedPage>,
}

impl<S: Source> MutStreamingIterator for PageIterator<S> {
    type Item = CompressedPage;
    type Error = Error;

    fn advance(mut self) -> Result<State<Self>> {
        // Dropped first, so that the next read can reuse its memory.
        self.current = None;
        self.current = self.pages.next().transpose()?;
        Ok(if self.current.is_some() {
            State::Some(self)
        } else {
            State::Finished(self.pages.scratch)
        })
    }

    fn get(&mut self) -> Option<&mut CompressedPage> {
        self.current.as_mut()
    }
}

impl<S: Source> IntoIterator for PageIterator<S> {
    type Item = Result<CompressedPage>;
    type IntoIter = Pages<S>;

    fn into_iter(self) -> Pages<S> {
        self.pages
    }
}

impl<S> Pages<S> {
    pub(super) fn into_scratch(self) -> Vec<u8> {
        self.scratch
    }
}
