//! The last stage: compresses and checksums each page, and keeps the chunk's pages in order.

use super::ColumnOptions;
use super::pages::Draft;
use crate::base::error::Result;
use crate::base::types::{BufferMut, Bytes};
use crate::format::compression::{Compression, OwnCodec, compress_in_sections};
use crate::format::page::{CompressedPage, to_i32};
use crate::model::schema::ColumnDescriptor;

/// Pages of at least this size use pooled memory, which the next row group reuses without page
/// faults.
const POOLED_BYTES: usize = 4096;
/// The memory that a spilled page still takes: its header, and its entries in the page index.
const SPILLED_PAGE_BYTES: usize = 1024;
/// A V2 page's values stay uncompressed unless compression saves one part in this many.
const LEAST_SAVING: usize = 32;

/// Holds a chunk's finished pages. A draft becomes a page only in [`Self::push`] or
/// [`Self::finish`]. A draft that is only being tried goes to [`Self::measure`].
#[derive(Clone)]
pub(super) struct PageCompressor {
    column: ColumnDescriptor,
    compression: Compression,
    compression_level: Option<i32>,
    codec: Option<OwnCodec>,
    checksums: bool,
    scratch: Vec<u8>,
    pages: Vec<CompressedPage>,
    compressed_size: usize,
    /// How many of the first `pages` have been spilled, and their compressed size.
    spilled_pages: usize,
    spilled_size: usize,
}

impl PageCompressor {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            compression: options.compression,
            compression_level: options.compression_level,
            codec: options.codec.clone(),
            checksums: options.checksums,
            scratch: Vec::new(),
            pages: Vec::new(),
            compressed_size: 0,
            spilled_pages: 0,
            spilled_size: 0,
        }
    }

    /// Returns the compressed size of the data pages so far, excluding headers.
    pub(super) fn compressed_size(&self) -> usize {
        self.compressed_size
    }

    pub(super) fn num_pages(&self) -> usize {
        self.pages.len()
    }

    pub(super) fn memory_size(&self) -> usize {
        self.compressed_size - self.spilled_size
            + self.spilled_pages * SPILLED_PAGE_BYTES
            + self.scratch.capacity()
    }

    pub(super) fn free_scratch(&mut self) {
        self.scratch = Vec::new();
    }

    pub(super) fn pages_to_spill(&mut self) -> impl Iterator<Item = (usize, &mut CompressedPage)> {
        self.spilled_size = self.compressed_size;
        let first = std::mem::replace(&mut self.spilled_pages, self.pages.len());
        self.pages.iter_mut().enumerate().skip(first)
    }

    /// Returns the compressed size of `draft`, excluding the header.
    pub(super) fn measure(&mut self, draft: &Draft<'_>) -> Result<usize> {
        Ok(self.compress(draft)?.len())
    }

    /// Compresses `draft`, and appends the result as the chunk's next data page.
    pub(super) fn push(&mut self, draft: Draft<'_>) -> Result<()> {
        let page = self.finish_page(draft)?;
        self.compressed_size += page.data().len();
        self.pages.push(page);
        Ok(())
    }

    /// Returns the chunk's pages. The dictionary page is built last, but goes first.
    pub(super) fn finish(mut self, dictionary: Option<Draft<'_>>) -> Result<Vec<CompressedPage>> {
        if let Some(draft) = dictionary {
            let page = self.finish_page(draft)?;
            self.pages.insert(0, page);
        }
        Ok(self.pages)
    }

    fn finish_page(&mut self, draft: Draft<'_>) -> Result<CompressedPage> {
        let mut stored = self.compress(&draft)?;
        let mut header = draft.header;
        let values = draft.body.len() - draft.raw_len;
        // An empty values section stays compressed, because some readers decompress it regardless.
        if let Some(v2) = &mut header.data_page_header_v2
            && values > 0
            && stored.len() + values / LEAST_SAVING >= draft.body.len()
        {
            v2.is_compressed = Some(false);
            stored = draft.body;
        }
        let data = if stored.len() < POOLED_BYTES {
            Bytes::copy_from_slice(stored)
        } else {
            BufferMut::copy_of(stored).into_bytes()
        };
        let page = CompressedPage::assemble(
            &self.column,
            header,
            draft.body.len(),
            self.compression,
            data,
            self.checksums,
        );
        Ok(CompressedPage { codec: self.codec.clone(), ..page? })
    }

    fn compress<'a>(&'a mut self, draft: &Draft<'a>) -> Result<&'a [u8]> {
        // Reject a page whose size does not fit the header, before spending time on compression.
        to_i32(draft.body.len())?;
        if self.compression == Compression::Uncompressed {
            return Ok(draft.body);
        }
        let (raw, rest) = draft.body.split_at(draft.raw_len);
        self.scratch.clear();
        self.scratch.extend_from_slice(raw);
        let Self { compression, compression_level: level, codec, scratch, .. } = self;
        match codec {
            Some(codec) => codec.compress(rest, scratch)?,
            None => compress_in_sections(*compression, *level, rest, &draft.breaks, scratch)?,
        }
        Ok(&self.scratch)
    }
}
