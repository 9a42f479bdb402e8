//! What a footer says about encryption, and the keys of its chunks.

use std::sync::Arc;

use marquetry_format::{self as format, ColumnCryptoMetaData, Empty};

use super::{FileMetaData, RowGroupMetaData};
use crate::base::error::Result;
use crate::format::encryption::{ChunkCipher, FileEncryption, FileKeys};
use crate::format::modules::no_keys;

impl FileMetaData {
    /// How the file is encrypted, if it is (Cargo feature `encryption`).
    #[cfg(feature = "encryption")]
    pub fn encryption(&self) -> Option<&FileEncryption> {
        self.description()
    }

    fn description(&self) -> Option<&FileEncryption> {
        self.0.encrypted.as_ref().map(|encrypted| &encrypted.description)
    }

    /// Whether the footer is encrypted, and not merely signed.
    pub fn is_footer_encrypted(&self) -> bool {
        self.description().is_some_and(|description| !description.has_plaintext_footer())
    }

    /// Whether any chunk of the leaf at `index` is encrypted. This asks for no key.
    pub fn is_leaf_encrypted(&self, index: usize) -> bool {
        !self.named_keys(index).is_empty()
    }

    /// Whether the file has the footer key of `encryption`, and keeps the leaf at `index` from that key's
    /// holders by one of its own (Cargo feature `encryption`).
    #[cfg(feature = "encryption")]
    pub fn withholds_leaf_from(
        &self,
        index: usize,
        encryption: &crate::format::encryption::Encryption,
    ) -> bool {
        self.keys().is_some_and(|keys| keys.has_footer_key(&encryption.footer_key))
            && self.needs_further_key(index)
    }

    /// Whether reading the leaf at `index` takes a key that opening the file did not.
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

    /// Which key a chunk is under, given what it `says`.
    pub(super) fn key_name(
        &self,
        says: Option<ColumnCryptoMetaData>,
    ) -> Option<ColumnCryptoMetaData> {
        let is_implied = self.keys().is_some_and(FileKeys::covers_unmarked_chunks);
        says.or(is_implied.then_some(ColumnCryptoMetaData::FooterKey(Empty {})))
    }

    /// The keys of a leaf that have yet to be asked for.
    #[cfg(all(feature = "async", feature = "encryption"))]
    pub(crate) fn unasked_keys(&self, leaf: usize) -> Vec<Arc<crate::format::encryption::KeySlot>> {
        let Some(keys) = self.keys() else { return Vec::new() };
        let slot = |name| keys.slot(&self.schema().columns()[leaf], name);
        self.named_keys(leaf).iter().filter_map(slot).filter(|slot| slot.is_unasked()).collect()
    }
}

impl<'a> RowGroupMetaData<'a> {
    /// The Thrift of the chunk of `leaf`.
    pub(super) fn chunk_bytes(self, leaf: usize) -> &'a [u8] {
        &self.file.0.clear_bytes[self.stored().columns[leaf].range()]
    }

    /// This asks for the key if it has to.
    pub(super) fn chunk_cipher(
        self,
        leaf: usize,
        key: &ColumnCryptoMetaData,
    ) -> Result<Arc<ChunkCipher>> {
        let Some(keys) = self.file.keys() else { return Err(no_keys("the column")) };
        keys.chunk_cipher(self.index, &self.file.schema().columns()[leaf], key).map(Arc::new)
    }
}
