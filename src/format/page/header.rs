//! Parses, validates and builds page headers.

use std::ops::Range;
use std::sync::Arc;

use marquetry_format::{self as format, PageType};

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::format::encoding::Encoding;
use crate::format::encryption::ChunkCipher;
use crate::model::schema::ColumnDescriptor;

/// The type of a page: a dictionary page, or one of the two versions of data page.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PageKind {
    /// A chunk's dictionary.
    Dictionary,
    /// A V1 data page, whose levels and values are compressed together.
    DataV1,
    /// A V2 data page, whose levels are uncompressed and come before the compressed values.
    DataV2,
}

/// A page's header, and the page's position in the file.
#[derive(Debug, Clone)]
pub struct PageHeader(Arc<HeaderFields>);

/// The fields of a [`PageHeader`]. They are behind a pointer because a page is moved many times on
/// the way to a decoder, and copying them would be a noticeable cost for small pages.
#[derive(Debug, Clone)]
struct HeaderFields {
    stored: format::PageHeader,
    place: Place,
    /// The size of the header in the file.
    len: usize,
    kind: PageKind,
    encoding: Encoding,
    num_values: usize,
}

/// Where a page is in its file, and the limits and cipher with which to read it.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub(crate) column: ColumnDescriptor,
    pub(crate) row_group: usize,
    /// The number of data pages before this page in the chunk.
    pub(crate) ordinal: usize,
    pub(crate) offset: u64,
    pub(crate) limits: Limits,
    /// The rows that start in the page, if the page was found through an offset index.
    pub(crate) rows: Option<Range<u64>>,
    /// The cipher of the page's chunk, if the chunk is encrypted.
    pub(crate) cipher: Option<Arc<ChunkCipher>>,
}

impl Place {
    /// Returns the place of the first page of a chunk that is in no file.
    pub(super) fn outside_a_file(column: &ColumnDescriptor) -> Self {
        Self {
            column: column.clone(),
            row_group: 0,
            ordinal: 0,
            offset: 0,
            limits: Limits::default(),
            rows: None,
            cipher: None,
        }
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        error
            .in_row_group(self.row_group)
            .in_column(self.column.path())
            .in_page(Some(self.ordinal), Some(self.offset))
    }
}

/// The result of parsing a header from bytes that may end before the header does.
pub(crate) enum Parsed {
    Incomplete,
    /// `header` is `None` for a type of page that readers skip, such as an index page.
    Complete {
        header: Option<PageHeader>,
        header_len: usize,
        body_len: usize,
    },
}

/// A Thrift header and its size in the file, or `None` if more bytes are needed.
type Decoded = Option<(format::PageHeader, usize)>;

fn decode(bytes: &[u8]) -> Result<Decoded> {
    match format::decode(bytes) {
        Ok(decoded) => Ok(Some(decoded)),
        Err(error) if error.is_truncated() => Ok(None),
        Err(error) => bail!(Corrupt, "corrupt page header: {error}"),
    }
}

/// Decrypts and parses the header at the start of `bytes`.
#[cfg(feature = "encryption")]
fn decrypt(bytes: &[u8], cipher: &ChunkCipher, ordinal: usize) -> Result<Decoded> {
    use crate::format::encryption::module_len;
    use crate::format::modules::Module;

    let Some(len) = module_len(bytes).filter(|&len| len <= bytes.len()) else { return Ok(None) };
    let clear = match cipher.open(Module::DataPageHeader { ordinal }, bytes) {
        // Writers get the dictionary page's offset wrong, so the only way to learn whether a chunk
        // starts with a dictionary page is to see which module type authenticates.
        Err(_) if ordinal == 0 => cipher.open(Module::DictionaryPageHeader, bytes),
        opened => opened,
    };
    let Some((mut stored, _)) = decode(&clear?)? else {
        bail!(Corrupt, "the page header is cut short")
    };
    // In DuckDB's files, `compressed_page_size` may be the size before encryption. Replace it with
    // the size of the body's module if the two correspond.
    if cipher.has_clear_page_sizes() {
        let Some(body_len) = module_len(&bytes[len..]) else { return Ok(None) };
        let clear_len = stored.compressed_page_size.max(0) as usize;
        if body_len == cipher.sealed_len(Module::DataPage { ordinal }, clear_len) {
            stored.compressed_page_size = to_i32(body_len)?;
        }
    }
    Ok(Some((stored, len)))
}

impl PageHeader {
    /// Parses the header at the start of `bytes`, decrypting it if needed, and checks the page's
    /// sizes against the `page_bytes` limit.
    pub(crate) fn parse(bytes: &[u8], place: &Place) -> Result<Parsed> {
        let decoded = match &place.cipher {
            #[cfg(feature = "encryption")]
            Some(cipher) => decrypt(bytes, cipher, place.ordinal)?,
            _ => decode(bytes)?,
        };
        let Some((stored, header_len)) = decoded else { return Ok(Parsed::Incomplete) };
        for size in [stored.compressed_page_size, stored.uncompressed_page_size] {
            ensure!(size >= 0, Corrupt, "the page claims a size of {size}");
            place.limits.page_bytes.check(size as usize)?;
        }
        let body_len = stored.compressed_page_size as usize;
        let header = Self::new(stored, place.clone(), header_len)?;
        Ok(Parsed::Complete { header, header_len, body_len })
    }

    /// Validates a Thrift header that takes `len` bytes in the file. Returns `None` for a type of
    /// page that readers skip.
    pub(crate) fn new(
        stored: format::PageHeader,
        place: Place,
        len: usize,
    ) -> Result<Option<Self>> {
        let details = match stored.page_type {
            PageType::DICTIONARY_PAGE => stored
                .dictionary_page_header
                .as_ref()
                .map(|h| (PageKind::Dictionary, h.encoding, h.num_values)),
            PageType::DATA_PAGE => stored
                .data_page_header
                .as_ref()
                .map(|h| (PageKind::DataV1, h.encoding, h.num_values)),
            PageType::DATA_PAGE_V2 => stored
                .data_page_header_v2
                .as_ref()
                .map(|h| (PageKind::DataV2, h.encoding, h.num_values)),
            _ => return Ok(None),
        };
        let Some((kind, encoding, num_values)) = details else {
            bail!(Corrupt, "the page header lacks the part for its type")
        };
        ensure!(num_values >= 0, Corrupt, "the page claims {num_values} values");
        let encoding = Encoding::from_thrift(encoding);
        let num_values = num_values as usize;
        Ok(Some(Self(Arc::new(HeaderFields { stored, place, len, kind, encoding, num_values }))))
    }

    pub(crate) fn stored(&self) -> &format::PageHeader {
        &self.0.stored
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.place.limits
    }

    /// Returns the page's byte range in the file, header included.
    pub(crate) fn byte_range(&self) -> Range<u64> {
        self.offset()..self.offset() + (self.0.len + self.compressed_size()) as u64
    }

    pub(super) fn drop_checksum(&mut self) {
        Arc::make_mut(&mut self.0).stored.crc = None;
    }

    pub(crate) fn cipher(&self) -> Option<&Arc<ChunkCipher>> {
        self.0.place.cipher.as_ref()
    }

    /// Returns a copy of the header for a new body of `len` bytes, which is encrypted with
    /// `cipher`, or is plaintext if `cipher` is `None`.
    #[cfg(feature = "encryption")]
    pub(super) fn for_body(
        &self,
        len: usize,
        checksum: Option<u32>,
        cipher: Option<Arc<ChunkCipher>>,
    ) -> Result<Self> {
        let mut parts = HeaderFields::clone(&self.0);
        parts.stored.compressed_page_size = to_i32(len)?;
        parts.stored.crc = checksum.map(|crc| crc as i32);
        parts.place.cipher = cipher;
        Ok(Self(Arc::new(parts)))
    }

    /// Returns the type of the page.
    pub fn kind(&self) -> PageKind {
        self.0.kind
    }

    /// Returns the rows that start in the page, numbered from the row group's first. They are known
    /// only if the page was read [by its location](crate::read::PageIterator::only).
    pub fn rows(&self) -> Option<Range<u64>> {
        self.0.place.rows.clone()
    }

    pub(crate) fn compressed_size(&self) -> usize {
        self.0.stored.compressed_page_size as usize
    }

    /// Returns the encoding of the page's values.
    pub fn encoding(&self) -> Encoding {
        self.0.encoding
    }

    /// Returns the encodings of the repetition levels and the definition levels, in that order.
    pub fn level_encodings(&self) -> [Encoding; 2] {
        match &self.0.stored.data_page_header {
            Some(v1) if self.0.kind == PageKind::DataV1 => {
                [v1.repetition_level_encoding, v1.definition_level_encoding]
                    .map(Encoding::from_thrift)
            }
            _ => [Encoding::Rle; 2],
        }
    }

    /// Returns the number of values in the page, counting nulls and empty lists.
    pub fn num_values(&self) -> usize {
        self.0.num_values
    }

    /// Returns the size of the page's body before compression.
    pub fn uncompressed_size(&self) -> usize {
        self.0.stored.uncompressed_page_size as usize
    }

    /// Returns the CRC-32 of the page's body as stored, if the header has one.
    pub fn checksum(&self) -> Option<u32> {
        self.0.stored.crc.map(|crc| crc as u32)
    }

    /// Returns the leaf column that the page belongs to.
    pub fn column(&self) -> &ColumnDescriptor {
        &self.0.place.column
    }

    /// Returns the index of the page's row group.
    pub fn row_group(&self) -> usize {
        self.0.place.row_group
    }

    /// The number of data pages before this page in the chunk.
    pub fn ordinal(&self) -> usize {
        self.0.place.ordinal
    }

    /// Returns the file offset at which the page's header starts.
    pub fn offset(&self) -> u64 {
        self.0.place.offset
    }

    pub(crate) fn v2(&self) -> Option<&format::DataPageHeaderV2> {
        self.0.stored.data_page_header_v2.as_ref().filter(|_| self.0.kind == PageKind::DataV2)
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        match self.0.kind {
            PageKind::Dictionary if error.offset() != Some(self.offset()) => {
                self.0.place.locate(error.context("in the dictionary").at(self.offset()))
            }
            _ => self.0.place.locate(error),
        }
    }
}

/// Converts a size or count for one of the format's 32-bit fields. Fails with `Limit` on overflow.
pub(crate) fn to_i32(number: usize) -> Result<i32> {
    number
        .try_into()
        .map_err(|_| error!(Limit, "a size or count of {number} does not fit the format's 32 bits"))
}

/// Builds a Thrift header. The caller fills in the sizes and, for a V2 page, the counts of rows and
/// nulls and the lengths of the levels.
pub(crate) fn draft_header(
    kind: PageKind,
    encoding: Encoding,
    num_values: usize,
) -> Result<format::PageHeader> {
    let encoding = encoding.to_thrift();
    let num_values = to_i32(num_values)?;
    let mut header = format::PageHeader::default();
    match kind {
        PageKind::Dictionary => {
            header.page_type = PageType::DICTIONARY_PAGE;
            header.dictionary_page_header =
                Some(format::DictionaryPageHeader { num_values, encoding, is_sorted: None });
        }
        PageKind::DataV1 => {
            header.page_type = PageType::DATA_PAGE;
            header.data_page_header = Some(format::DataPageHeader {
                num_values,
                encoding,
                definition_level_encoding: format::Encoding::RLE,
                repetition_level_encoding: format::Encoding::RLE,
                statistics: None,
            });
        }
        PageKind::DataV2 => {
            header.page_type = PageType::DATA_PAGE_V2;
            header.data_page_header_v2 =
                Some(format::DataPageHeaderV2 { num_values, encoding, ..Default::default() });
        }
    }
    Ok(header)
}
