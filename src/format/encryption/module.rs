//! Modules: the parts of a file that are sealed one by one, each bound to its place by its AAD.

use std::fmt;
use std::sync::Arc;

use marquetry_format as format;

use super::key::{AesKey, GCM_BYTES, NONCE_BYTES};
use crate::base::error::{Error, Result};
use crate::base::types::{BufferMut, Bytes};
use crate::format::modules::Module;

/// A module starts with the length of the rest.
const LENGTH_BYTES: usize = 4;
/// What a module takes beside its contents, at most.
pub(super) const MODULE_BYTES: usize = LENGTH_BYTES + GCM_BYTES;
/// How many row groups, leaves and data pages of a chunk an AAD can tell apart.
pub(crate) const MOST_ORDINALS: usize = 1 << 15;

/// How a file is encrypted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// `AES_GCM_V1`: any change to an encrypted part is noticed.
    #[default]
    AesGcm,
    /// `AES_GCM_CTR_V1`: quicker, but **a change to the body of a page may pass for values**.
    AesGcmCtr,
}

/// The format's own name for it.
impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AesGcm => "AES_GCM_V1",
            Self::AesGcmCtr => "AES_GCM_CTR_V1",
        })
    }
}

impl Module {
    /// Its type in an AAD. The footer's is 0.
    fn code(self) -> u8 {
        match self {
            Self::ColumnMetaData => 1,
            Self::DataPage { .. } => 2,
            Self::DictionaryPage => 3,
            Self::DataPageHeader { .. } => 4,
            Self::DictionaryPageHeader => 5,
            Self::ColumnIndex => 6,
            Self::OffsetIndex => 7,
            Self::BloomFilterHeader => 8,
            Self::BloomFilterBits => 9,
        }
    }

    /// The error for one that is not as it was sealed.
    pub(crate) fn refusal(self) -> Error {
        let name = match self {
            Self::ColumnMetaData => "the chunk's metadata",
            Self::DataPage { .. } | Self::DictionaryPage => "the page",
            Self::DataPageHeader { .. } | Self::DictionaryPageHeader => "the page header",
            Self::ColumnIndex => "the column index",
            Self::OffsetIndex => "the offset index",
            Self::BloomFilterHeader | Self::BloomFilterBits => "the bloom filter",
        };
        error!(Authentication, "{name} does not decrypt: the key is wrong, or the file was changed")
    }
}

/// The whole length of the module that `bytes` start with, if they are enough to tell.
pub(crate) fn module_len(bytes: &[u8]) -> Option<usize> {
    let rest = u32::from_le_bytes(*bytes.first_chunk()?);
    (rest as usize).checked_add(LENGTH_BYTES)
}

/// The module that `bytes` start with, without its length.
fn contents(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(LENGTH_BYTES..module_len(bytes)?)
}

/// A module of `len` bytes after its length, which `fill` writes.
fn frame(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
    let Ok(stored_len) = i32::try_from(len) else {
        bail!(Limit, "{len} bytes are too many to encrypt as one")
    };
    let mut module = BufferMut::try_with_len(LENGTH_BYTES + len)?;
    let (front, rest) = module.split_at_mut(LENGTH_BYTES);
    front.copy_from_slice(&stored_len.to_le_bytes());
    fill(rest)?;
    Ok(module.into_bytes())
}

/// What all the modules of one file share.
#[derive(Debug)]
pub(super) struct FileCipher {
    pub(super) algorithm: Algorithm,
    /// The AAD prefix and then the file's id. `None` in DuckDB's files, where every AAD is empty.
    pub(super) identity: Option<Vec<u8>>,
}

impl FileCipher {
    pub(super) fn footer_aad(&self) -> Vec<u8> {
        self.identity.as_ref().map_or_else(Vec::new, |identity| [identity, &[0][..]].concat())
    }

    pub(super) fn seal_footer(&self, key: &AesKey, clear: &[u8]) -> Result<Bytes> {
        frame(clear.len() + GCM_BYTES, |sealed| key.seal(&self.footer_aad(), clear, sealed))
    }

    pub(super) fn open_footer(&self, key: &AesKey, module: &[u8]) -> Option<Bytes> {
        let sealed = contents(module)?;
        let mut clear = vec![0; sealed.len().checked_sub(GCM_BYTES)?];
        key.open(&self.footer_aad(), sealed, &mut clear)?;
        Some(clear.into())
    }
}

/// Seals and opens the modules of one chunk.
#[derive(Debug)]
pub(crate) struct ChunkCipher {
    pub(super) file: Arc<FileCipher>,
    pub(super) key: AesKey,
    pub(super) row_group: usize,
    pub(super) leaf: usize,
}

impl ChunkCipher {
    fn aad(&self, module: Module) -> Result<Vec<u8>> {
        let Some(identity) = &self.file.identity else { return Ok(Vec::new()) };
        let mut aad = Vec::with_capacity(identity.len() + 7);
        aad.extend(identity);
        aad.push(module.code());
        aad.extend(ordinal_bytes(self.row_group, "row groups")?);
        aad.extend(ordinal_bytes(self.leaf, "leaves")?);
        if let Module::DataPage { ordinal } | Module::DataPageHeader { ordinal } = module {
            aad.extend(ordinal_bytes(ordinal, "pages in a chunk")?);
        }
        Ok(aad)
    }

    /// Whether a change to `module` is sure to be noticed.
    pub(crate) fn authenticates(&self, module: Module) -> bool {
        let is_body = matches!(module, Module::DataPage { .. } | Module::DictionaryPage);
        !is_body || self.file.algorithm == Algorithm::AesGcm
    }

    /// Whether a page's header may give its size as it was before it was encrypted.
    pub(crate) fn has_clear_page_sizes(&self) -> bool {
        self.file.identity.is_none()
    }

    /// The whole length of `module`, once it holds `len` bytes.
    pub(crate) fn sealed_len(&self, module: Module, len: usize) -> usize {
        len + LENGTH_BYTES + if self.authenticates(module) { GCM_BYTES } else { NONCE_BYTES }
    }

    pub(crate) fn seal(&self, module: Module, clear: &[u8]) -> Result<Bytes> {
        let aad = self.aad(module)?;
        let seal = |sealed: &mut [u8]| match self.authenticates(module) {
            true => self.key.seal(&aad, clear, sealed),
            false => self.key.seal_ctr(clear, sealed),
        };
        frame(self.sealed_len(module, clear.len()) - LENGTH_BYTES, seal)
    }

    /// A stored bloom filter as two modules: its header, and its bits.
    pub(crate) fn seal_bloom_filter(&self, filter: &[u8]) -> Result<Bytes> {
        let (_, header_len) = format::decode::<format::BloomFilterHeader>(filter)
            .map_err(|error| Error::thrift("bloom filter", 0, error))?;
        let (header, bits) = filter.split_at(header_len);
        let header = self.seal(Module::BloomFilterHeader, header)?;
        let bits = self.seal(Module::BloomFilterBits, bits)?;
        Ok([header, bits].concat().into())
    }

    /// The contents of the module that `bytes` start with.
    pub(crate) fn open(&self, module: Module, bytes: &[u8]) -> Result<Bytes> {
        self.open_after(&[], module, bytes)
    }

    /// As [`Self::open`], with a copy of `front` before them.
    pub(crate) fn open_after(&self, front: &[u8], module: Module, bytes: &[u8]) -> Result<Bytes> {
        let aad = self.aad(module)?;
        let sealed = contents(bytes).ok_or_else(|| module.refusal())?;
        let len = (LENGTH_BYTES + sealed.len()).saturating_sub(self.sealed_len(module, 0));
        let mut output = BufferMut::try_with_len(front.len() + len)?;
        let (copy, clear) = output.split_at_mut(front.len());
        copy.copy_from_slice(front);
        let opened = match self.authenticates(module) {
            true => self.key.open(&aad, sealed, clear),
            false => self.key.open_ctr(sealed, clear),
        };
        opened.ok_or_else(|| module.refusal())?;
        Ok(output.into_bytes())
    }
}

fn ordinal_bytes(ordinal: usize, things: &str) -> Result<[u8; 2]> {
    let Ok(ordinal) = i16::try_from(ordinal) else {
        bail!(Limit, "encryption allows no more than {MOST_ORDINALS} {things}")
    };
    Ok(ordinal.to_le_bytes())
}
