//! Encrypts and decrypts modules: the pieces of a file that are encrypted separately.
//!
//! ```text
//! GCM:  length (4) | nonce (12) | ciphertext | tag (16)
//! CTR:  length (4) | nonce (12) | ciphertext
//! AAD:  prefix | file id | module type (1) | row group (2) | leaf (2) | data page (2)
//! ```
//!
//! The AAD is not stored. Both sides compute it, so a GCM module that is moved fails to decrypt.
//! Only data pages and their headers have the last field, and the footer's AAD ends at the type.

use std::fmt;
use std::sync::Arc;

use marquetry_format as format;

use super::key::{AesKey, GCM_BYTES, NONCE_BYTES};
use crate::base::error::{Error, Result};
use crate::base::types::{BufferMut, Bytes};
use crate::format::modules::Module;

/// The size of a module's length prefix. The length does not count the prefix itself.
const LENGTH_BYTES: usize = 4;
/// The maximum overhead of a module, beyond its plaintext.
pub(super) const MODULE_BYTES: usize = LENGTH_BYTES + GCM_BYTES;
/// The maximum number of row groups, of leaves, and of data pages in a chunk. The AAD stores each
/// ordinal as an `i16`.
pub(crate) const MAX_ORDINALS: usize = 1 << 15;

/// The encryption algorithm of a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// `AES_GCM_V1`: any change to encrypted data is detected.
    #[default]
    AesGcm,
    /// `AES_GCM_CTR_V1`: faster, but **a modified page body may be read as valid values**.
    AesGcmCtr,
}

/// Writes the name that the Parquet format uses for the algorithm.
impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AesGcm => "AES_GCM_V1",
            Self::AesGcmCtr => "AES_GCM_CTR_V1",
        })
    }
}

impl Module {
    /// Returns the module type that goes into the AAD. The footer's type is 0.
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

    /// Returns the error for a module that fails to decrypt. The kind is `Authentication`, so that
    /// tampering is reported even for an index or a bloom filter, where plain corruption is
    /// ignored.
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

/// Returns the total length of the module at the start of `bytes`, or `None` if `bytes` is too
/// short to hold the length prefix.
pub(crate) fn module_len(bytes: &[u8]) -> Option<usize> {
    let rest = u32::from_le_bytes(*bytes.first_chunk()?);
    (rest as usize).checked_add(LENGTH_BYTES)
}

/// Returns the module at the start of `bytes`, without the length prefix.
fn contents(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(LENGTH_BYTES..module_len(bytes)?)
}

/// Builds a module: a length prefix, followed by the `len` bytes that `fill` writes.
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

/// The parameters shared by all the modules of one file.
#[derive(Debug)]
pub(super) struct FileCipher {
    pub(super) algorithm: Algorithm,
    /// The AAD prefix followed by the file's id. `None` in DuckDB's files, where every AAD is
    /// empty.
    pub(super) identity: Option<Vec<u8>>,
}

impl FileCipher {
    pub(super) fn footer_aad(&self) -> Vec<u8> {
        self.identity.as_ref().map_or_else(Vec::new, |identity| [identity, &[0][..]].concat())
    }

    pub(super) fn encrypt_footer(&self, key: &AesKey, plaintext: &[u8]) -> Result<Bytes> {
        frame(plaintext.len() + GCM_BYTES, |encrypted| {
            key.encrypt_gcm(&self.footer_aad(), plaintext, encrypted)
        })
    }

    pub(super) fn decrypt_footer(&self, key: &AesKey, module: &[u8]) -> Option<Bytes> {
        let encrypted = contents(module)?;
        let mut plaintext = vec![0; encrypted.len().checked_sub(GCM_BYTES)?];
        key.decrypt_gcm(&self.footer_aad(), encrypted, &mut plaintext)?;
        Some(plaintext.into())
    }
}

/// Encrypts and decrypts the modules of one chunk.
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

    /// Returns `true` if `module` has a GCM tag, so that any change is detected.
    pub(crate) fn authenticates(&self, module: Module) -> bool {
        let is_body = matches!(module, Module::DataPage { .. } | Module::DictionaryPage);
        !is_body || self.file.algorithm == Algorithm::AesGcm
    }

    /// Returns `true` if a page header may give the page's size before encryption, as in DuckDB's
    /// files.
    pub(crate) fn has_clear_page_sizes(&self) -> bool {
        self.file.identity.is_none()
    }

    /// Returns the stored length of `module` for `len` bytes of plaintext.
    pub(crate) fn sealed_len(&self, module: Module, len: usize) -> usize {
        len + LENGTH_BYTES + if self.authenticates(module) { GCM_BYTES } else { NONCE_BYTES }
    }

    /// Encrypts `plaintext` as `module`, including the length prefix.
    pub(crate) fn seal(&self, module: Module, plaintext: &[u8]) -> Result<Bytes> {
        let aad = self.aad(module)?;
        let encrypt = |encrypted: &mut [u8]| match self.authenticates(module) {
            true => self.key.encrypt_gcm(&aad, plaintext, encrypted),
            false => self.key.encrypt_ctr(plaintext, encrypted),
        };
        frame(self.sealed_len(module, plaintext.len()) - LENGTH_BYTES, encrypt)
    }

    /// Encrypts a serialized bloom filter as two modules: the header and the bitset.
    pub(crate) fn seal_bloom_filter(&self, filter: &[u8]) -> Result<Bytes> {
        let (_, header_len) = format::decode::<format::BloomFilterHeader>(filter)
            .map_err(|error| Error::thrift("bloom filter", 0, error))?;
        let (header, bits) = filter.split_at(header_len);
        let header = self.seal(Module::BloomFilterHeader, header)?;
        let bits = self.seal(Module::BloomFilterBits, bits)?;
        Ok([header, bits].concat().into())
    }

    /// Decrypts the module at the start of `bytes`.
    pub(crate) fn open(&self, module: Module, bytes: &[u8]) -> Result<Bytes> {
        self.open_after(&[], module, bytes)
    }

    /// Like [`Self::open`], but the result starts with a copy of `front`.
    pub(crate) fn open_after(&self, front: &[u8], module: Module, bytes: &[u8]) -> Result<Bytes> {
        let aad = self.aad(module)?;
        let encrypted = contents(bytes).ok_or_else(|| module.refusal())?;
        let len = (LENGTH_BYTES + encrypted.len()).saturating_sub(self.sealed_len(module, 0));
        let mut output = BufferMut::try_with_len(front.len() + len)?;
        let (copy, plaintext) = output.split_at_mut(front.len());
        copy.copy_from_slice(front);
        let decrypted = match self.authenticates(module) {
            true => self.key.decrypt_gcm(&aad, encrypted, plaintext),
            false => self.key.decrypt_ctr(encrypted, plaintext),
        };
        decrypted.ok_or_else(|| module.refusal())?;
        Ok(output.into_bytes())
    }
}

fn ordinal_bytes(ordinal: usize, things: &str) -> Result<[u8; 2]> {
    let Ok(ordinal) = i16::try_from(ordinal) else {
        bail!(Limit, "encryption allows no more than {MAX_ORDINALS} {things}")
    };
    Ok(ordinal.to_le_bytes())
}
