//! Reports how a file is encrypted, and finds the encryption key of each chunk.

use std::sync::Arc;

use marquetry_format::{self as format, ColumnCryptoMetaData, Empty};

use super::{FileMetaData, RowGroupMetaData};
use crate::base::error::Result;
use crate::format::encryption::{ChunkCipher, FileEncryption, FileKeys};
use crate::format::modules::no_keys;

impl FileMetaData {
    /// Returns how the file is encrypted, or `None` for a plaintext file (Cargo feature
    /// `encryption`).
    #[cfg(feature = "encryption")]
    pub fn encryption(&self) -> Option<&FileEncryption> {
        self.description()
    }

    fn description(&self) -> Option<&FileEncryption> {
        self.0.encrypted.as_ref().map(|encrypted| &encrypted.description)
    }

    /// Returns `true` if the footer is encrypted, and not merely signed.
    pub fn is_footer_encrypted(&self) -> bool {
        self.description().is_some_and(|description| !description.has_plaintext_footer())
    }

    /// Returns `true` if any chunk of the leaf at `index` is encrypted. No key is requested.
    pub fn is_leaf_encrypted(&self, index: usize) -> bool {
        !self.named_keys(index).is_empty()
    }

    /// Returns `true` if the file uses the same footer key as `encryption`, but the leaf at `index`
    /// has a column key, so that the footer key alone cannot read the leaf (Cargo feature
    /// `encryption`).
    #[cfg(feature = "encryption")]
    pub fn withholds_leaf_from(
        &self,
        index: usize,
        encryption: &crate::format::encryption::Encryption,
    ) -> bool {
        self.keys().is_some_and(|keys| keys.has_footer_key(&encryption.footer_key))
            && self.needs_further_key(index)
    }

    /// Returns `true` if reading the leaf at `index` needs a key that was not used to open the
    /// file.
    pub(crate) fn needs_further_key(&self, index: usize) -> bool {
        let has_footer_key = self.description().is_some_and(FileEncryption::is_authenticated);
        let is_at_hand = |key: &ColumnCryptoMetaData| {
            has_footer_key && matches!(key, ColumnCryptoMetaData::FooterKey(_))
        };
        !self.named_keys(index).iter().all(is_at_hand)
    }

    fn keys(&self) -> Option<&FileKeys> {
        self.0.encrypted.as_ref()?.keys.as_ref()
    }

    /// Returns the metadata that identifies the keys of the leaf's chunks, across all row groups.
    fn named_keys(&self, leaf: usize) -> &[ColumnCryptoMetaData] {
        let slot = self.0.encrypted.as_ref().and_then(|encrypted| encrypted.named_keys.get(leaf));
        let Some(slot) = slot else { return &[] };
        slot.get_or_init(|| {
            let name_in = |group: RowGroupMetaData<'_>| {
                let bytes = group.chunk_bytes(leaf);
                let (chunk, _) = format::decode::<format::ColumnChunkOutline>(bytes).ok()?;
                self.key_name(chunk.crypto_metadata)
            };
            let mut names = Vec::from_iter(self.row_groups().filter_map(name_in));
            names.dedup();
            names
        })
    }

    /// Returns which key a chunk is encrypted with. `says` is the chunk's own `crypto_metadata`,
    /// which DuckDB omits although it encrypts every chunk with the footer key.
    pub(super) fn key_name(
        &self,
        says: Option<ColumnCryptoMetaData>,
    ) -> Option<ColumnCryptoMetaData> {
        let is_implied = self.keys().is_some_and(FileKeys::covers_unmarked_chunks);
        says.or(is_implied.then_some(ColumnCryptoMetaData::FooterKey(Empty {})))
    }

    /// Returns the leaf's keys that have not yet been requested from the key source.
    #[cfg(all(feature = "async", feature = "encryption"))]
    pub(crate) fn unasked_keys(&self, leaf: usize) -> Vec<Arc<crate::format::encryption::KeySlot>> {
        let Some(keys) = self.keys() else { return Vec::new() };
        let slot = |name| keys.slot(&self.schema().columns()[leaf], name);
        self.named_keys(leaf).iter().filter_map(slot).filter(|slot| slot.is_unasked()).collect()
    }
}

impl<'a> RowGroupMetaData<'a> {
    /// Returns the serialized Thrift `ColumnChunk` of `leaf`.
    pub(super) fn chunk_bytes(self, leaf: usize) -> &'a [u8] {
        &self.file.0.clear_bytes[self.stored().columns[leaf].range()]
    }

    /// Returns the cipher for the chunk of `leaf`, requesting the key from the key source if
    /// needed.
    pub(super) fn chunk_cipher(
        self,
        leaf: usize,
        key: &ColumnCryptoMetaData,
    ) -> Result<Arc<ChunkCipher>> {
        let Some(keys) = self.file.keys() else { return Err(no_keys("the column")) };
        keys.chunk_cipher(self.index, &self.file.schema().columns()[leaf], key).map(Arc::new)
    }
}
