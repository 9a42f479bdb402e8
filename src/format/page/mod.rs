//! Pages, as stored ([`CompressedPage`]) and decompressed ([`Page`]). Both types are owned, `Send`
//! and cheap to clone.

// A page is read in two steps:
//
//   bytes --PageHeader::parse--> CompressedPage --decompress--> Page
//
// `io` parses and decrypts the header, because the header gives the page's length. The expensive
// work is on the body: verifying, decrypting, decompressing, and splitting levels from values.
// All of that waits for `decompress`, so that it can run on a worker.
//
// `header` has the header, `builder` takes pages that were encoded elsewhere, `decrypt` decrypts a
// body, and `encrypted` converts a whole page to or from its encrypted form.
mod builder;
#[cfg(feature = "encryption")]
mod decrypt;
#[cfg(feature = "encryption")]
mod encrypted;
mod header;

pub use builder::PageBuilder;
pub use header::{PageHeader, PageKind};
pub(crate) use header::{Parsed, Place, draft_header, to_i32};

use std::sync::Arc;

use crate::base::error::{Remedy, Result};
use crate::base::types::Bytes;
use crate::format::compression::{self, Codec, Compression, OwnCodec};
use crate::format::encoding::{Encoding, bit_width};
use crate::model::schema::ColumnDescriptor;

/// A page as stored in a file: compressed, and possibly encrypted.
#[derive(Debug, Clone)]
pub struct CompressedPage {
    pub(crate) header: PageHeader,
    pub(crate) compression: Compression,
    pub(crate) data: Bytes,
    /// The caller's implementation of `compression`, if any.
    pub(crate) codec: Option<OwnCodec>,
}

/// A decompressed page, split into repetition levels, definition levels and values. A section that
/// the page does not have is empty.
#[derive(Debug, Clone)]
pub struct Page {
    header: PageHeader,
    repetition_levels: Bytes,
    definition_levels: Bytes,
    values: Bytes,
}

impl CompressedPage {
    /// Splits the `bytes` of a chunk that is not encrypted into its pages, with no need for the
    /// footer. Nothing is copied or decompressed.
    ///
    /// # Errors
    ///
    /// `Corrupt` if a header is damaged or the bytes end inside a page, and `Limit` if a page
    /// exceeds the default [`Limits`](crate::Limits).
    pub fn parse_all(
        column: &ColumnDescriptor,
        compression: Compression,
        mut bytes: Bytes,
    ) -> Result<Vec<Self>> {
        let mut place = Place::outside_a_file(column);
        let mut pages = Vec::new();
        while !bytes.is_empty() {
            let parsed = PageHeader::parse(&bytes, &place).map_err(|error| place.locate(error))?;
            let Parsed::Complete { header, header_len, body_len } = parsed else {
                return Err(place.locate(error!(Corrupt, "the page header is cut short")));
            };
            let page = split_off(&mut bytes, header_len + body_len);
            let data = page.map_err(|error| place.locate(error))?.slice(header_len..);
            place.offset += (header_len + body_len) as u64;
            if let Some(header) = header {
                place.ordinal += usize::from(header.kind() != PageKind::Dictionary);
                pages.push(Self { header, compression, data, codec: None });
            }
        }
        Ok(pages)
    }

    /// Decompresses this page with your own implementation of its codec.
    #[must_use]
    pub fn with_codec(self, codec: Arc<dyn Codec>) -> Self {
        let is_for_page = codec.compression() == self.compression;
        if is_for_page { Self { codec: Some(OwnCodec::new(codec)), ..self } } else { self }
    }

    /// Builds a page from compressed `data`, and fills in the header's sizes and optional checksum.
    pub(crate) fn assemble(
        column: &ColumnDescriptor,
        mut stored: marquetry_format::PageHeader,
        uncompressed_size: usize,
        compression: Compression,
        data: Bytes,
        checksum: bool,
    ) -> Result<Self> {
        stored.uncompressed_page_size = to_i32(uncompressed_size)?;
        stored.compressed_page_size = to_i32(data.len())?;
        stored.crc = checksum.then(|| crc32fast::hash(&data) as i32);
        let header = PageHeader::new(stored, Place::outside_a_file(column), 0)?
            .ok_or_else(|| error!(Misuse, "the page is of no known kind"))?;
        Ok(Self { header, compression, data, codec: None })
    }

    /// Returns the page's header.
    pub fn header(&self) -> &PageHeader {
        &self.header
    }

    /// Returns the compression codec of the page's chunk.
    pub fn compression(&self) -> Compression {
        self.compression
    }

    /// Returns the bytes after the header, which may be [encrypted](Self::is_encrypted).
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// Removes the page's checksum, so that [`Self::decompress`] skips verification.
    #[must_use]
    pub fn without_checksum(mut self) -> Self {
        self.header.drop_checksum();
        self
    }

    /// Verifies the page's checksum, decrypts the page if needed, and decompresses it. A checksum
    /// that is missing or zero is not verified, nor is that of a page which decryption
    /// authenticates in full.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the page is damaged, `Unsupported` if this build lacks the codec or the
    /// encoding of the levels, and `Limit` if the memory cannot be allocated. `Authentication` if
    /// the page is encrypted and was modified.
    pub fn decompress(&self) -> Result<Page> {
        let page = self.split(|compression, data, size| match &self.codec {
            Some(codec) => codec.decompress(data, size),
            None => compression::decompress_or_borrow(compression, data, size),
        });
        page.map_err(|error| self.header.locate(error))
    }

    /// Like [`Self::decompress`], but the values may end anywhere after the first `wanted` bytes of
    /// the page. The checksum is verified in full. Returns `None` if the codec cannot stop early, if
    /// the levels need more than `wanted` bytes, and on damage that is found.
    pub(crate) fn decompress_prefix(&self, wanted: usize) -> Option<Page> {
        // If compression saved nothing, decompressing costs at most a copy.
        let is_compressed = self.header.compressed_size() < self.header.uncompressed_size();
        if !is_compressed
            || self.codec.is_some()
            || !compression::can_stop_early(
                self.compression,
                wanted,
                self.header.uncompressed_size(),
            )
        {
            return None;
        }
        self.split(|codec, data, size| compression::decompress_prefix(codec, data, size, wanted))
            .ok()
    }

    pub(crate) fn check_checksum(&self) -> Result<()> {
        let Some(expected) = self.header.checksum() else { return Ok(()) };
        let found = crc32fast::hash(&self.data);
        if found == expected {
            return Ok(());
        }
        let error = error!(
            Corrupt,
            "the page's checksum is {found:08x}, but its header says {expected:08x}"
        );
        Err(error.with_remedy(Remedy::SkipChecksums))
    }

    /// Returns `true` if the checksum is zero, which some writers store when they computed none.
    pub(crate) fn has_blank_checksum(&self) -> bool {
        self.header.checksum() == Some(0)
    }

    /// Returns `true` if the page's [data](Self::data) is encrypted. Such a page holds its chunk's
    /// key.
    pub fn is_encrypted(&self) -> bool {
        self.header.cipher().is_some()
    }

    /// Returns the compressed bytes, decrypted if needed. They are verified by the GCM tag if that
    /// covers them all, and otherwise by the checksum, if there is one.
    fn clear_data(&self) -> Result<Bytes> {
        let (data, is_authenticated) = match self.header.cipher() {
            #[cfg(feature = "encryption")]
            Some(cipher) => decrypt::decrypt_body(&self.header, &self.data, cipher)?,
            _ => (self.data.clone(), false),
        };
        if !is_authenticated && !self.has_blank_checksum() {
            self.check_checksum()?;
        }
        Ok(data)
    }

    /// Decompresses the body, and splits it into levels and values. V2 levels are stored
    /// uncompressed with their lengths in the header, and V1 levels are compressed with the values.
    fn split(
        &self,
        decompress: impl FnOnce(Compression, &Bytes, usize) -> Result<Bytes>,
    ) -> Result<Page> {
        let header = self.header.clone();
        let mut data = self.clear_data()?;
        let mut size = header.uncompressed_size();
        let mut codec = self.compression;
        let mut levels = [Bytes::new(), Bytes::new()];
        if let Some(v2) = header.v2() {
            for (part, len) in levels
                .iter_mut()
                .zip([v2.repetition_levels_byte_length, v2.definition_levels_byte_length])
            {
                ensure!(
                    len as usize <= size.min(data.len()),
                    Corrupt,
                    "the page's levels are longer than the page"
                );
                *part = data.split_to(len as usize);
                size -= len as usize;
            }
            // Early pyarrow compressed these pages but set `is_compressed` to false, so the flag is
            // trusted only if the sizes agree.
            if v2.is_compressed == Some(false) && data.len() == size {
                codec = Compression::Uncompressed;
            }
        }
        let mut values = match codec {
            // An all-null page may store nothing, whatever its codec.
            _ if data.is_empty() && size == 0 => data,
            Compression::Uncompressed if data.len() == size => data,
            _ => decompress(codec, &data, size)?,
        };
        if header.kind() == PageKind::DataV1 {
            let maxima =
                [header.column().max_repetition_level(), header.column().max_definition_level()];
            for ((part, max), encoding) in
                levels.iter_mut().zip(maxima).zip(header.level_encodings())
            {
                *part = match encoding {
                    _ if max == 0 => Bytes::new(),
                    Encoding::Rle => split_prefixed(&mut values)?,
                    Encoding::BitPacked => split_off(
                        &mut values,
                        header.num_values().saturating_mul(bit_width(max.into())).div_ceil(8),
                    )?,
                    _ => bail!(Unsupported, "levels cannot be read from {encoding}"),
                };
            }
        }
        let [repetition_levels, definition_levels] = levels;
        Ok(Page { header, repetition_levels, definition_levels, values })
    }
}

fn split_off(data: &mut Bytes, len: usize) -> Result<Bytes> {
    ensure!(
        len <= data.len(),
        Corrupt,
        "the page has {} bytes left where {len} are needed",
        data.len()
    );
    Ok(data.split_to(len))
}

/// Removes a four-byte little-endian length from the front of `data`, then removes and returns that
/// many bytes.
pub(crate) fn split_prefixed(data: &mut Bytes) -> Result<Bytes> {
    let len: u32 = bytemuck::pod_read_unaligned(&split_off(data, 4)?);
    split_off(data, len as usize)
}

impl Page {
    /// Returns the page's header.
    pub fn header(&self) -> &PageHeader {
        &self.header
    }

    /// Copies the page into buffers of exactly its size. The copy keeps neither a larger read nor a
    /// pooled buffer alive.
    pub(crate) fn compacted(&self) -> Self {
        let [repetition_levels, definition_levels, values] =
            [&self.repetition_levels, &self.definition_levels, &self.values]
                .map(|section| Bytes::copy_from_slice(section));
        Self { header: self.header.clone(), repetition_levels, definition_levels, values }
    }

    /// Returns the encoded repetition levels, without a length prefix.
    pub fn repetition_levels(&self) -> &Bytes {
        &self.repetition_levels
    }

    /// Returns the encoded definition levels, without a length prefix.
    pub fn definition_levels(&self) -> &Bytes {
        &self.definition_levels
    }

    /// Returns the encoded values.
    pub fn values(&self) -> &Bytes {
        &self.values
    }
}
