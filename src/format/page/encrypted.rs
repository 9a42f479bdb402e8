//! Encrypting and decrypting the body of a page.

use std::sync::Arc;

use super::{CompressedPage, PageKind};
use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::format::encryption::{ChunkCipher, Module, module_len};

fn is_one_module(bytes: &[u8]) -> bool {
    module_len(bytes) == Some(bytes.len())
}

impl CompressedPage {
    /// Whether its [data](Self::data) is encrypted. It then holds its chunk's key.
    pub fn is_encrypted(&self) -> bool {
        self.header.cipher().is_some()
    }

    /// The page in the clear and still compressed, for a codec of your own or for another file.
    /// [`Self::decompress`] does not need this first.
    ///
    /// # Errors
    ///
    /// `Authentication` if it was changed, and `Corrupt` if its checksum is wrong.
    pub fn decrypt(&self) -> Result<Self> {
        if !self.is_encrypted() {
            return Ok(self.clone());
        }
        let data = self.clear_data().map_err(|error| self.header.locate(error))?;
        let header = self.header.for_body(data.len(), None, None)?;
        Ok(Self { header, compression: self.compression, data })
    }

    /// Encrypts a page that has `ordinal` data pages before it. A V2 page becomes one module, so that
    /// its levels do not show.
    pub(crate) fn encrypt(&self, cipher: &Arc<ChunkCipher>, ordinal: usize) -> Result<Self> {
        let module = self.module(ordinal);
        let data = cipher.seal(module, &self.clear_data()?)?;
        let keeps_checksum = self.header.checksum().is_some() && !cipher.authenticates(module);
        let checksum = keeps_checksum.then(|| crc32fast::hash(&data));
        let header = self.header.for_body(data.len(), checksum, Some(cipher.clone()))?;
        Ok(Self { header, compression: self.compression, data })
    }

    fn module(&self, ordinal: usize) -> Module {
        match self.header.kind() {
            PageKind::Dictionary => Module::DictionaryPage,
            _ => Module::DataPage { ordinal },
        }
    }

    /// Its compressed bytes, once they have passed their tag or their checksum.
    pub(super) fn clear_data(&self) -> Result<Bytes> {
        let check_checksum =
            || if self.has_blank_checksum() { Ok(()) } else { self.check_checksum() };
        let Some(cipher) = self.header.cipher() else {
            check_checksum()?;
            return Ok(self.data.clone());
        };
        let module = self.module(self.header.ordinal());
        let (levels, sealed) = self.data.split_at(self.clear_levels_len());
        if !is_one_module(sealed) {
            return Err(module.refusal());
        }
        let data = cipher.open_after(levels, module, sealed)?;
        if !cipher.authenticates(module) || !levels.is_empty() {
            check_checksum()?;
        }
        Ok(data)
    }

    /// parquet-java leaves the levels of a V2 page in the clear, ahead of the module. Other writers
    /// put them inside it. Only where a module's length stands tells the two apart.
    fn clear_levels_len(&self) -> usize {
        let Some(v2) = self.header.v2() else { return 0 };
        let lengths = [v2.repetition_levels_byte_length, v2.definition_levels_byte_length];
        let len = lengths.iter().map(|&len| len.max(0) as usize).sum();
        let follows_levels = self.data.get(len..).is_some_and(is_one_module);
        // Levels can spell the whole length far more easily than a nonce can spell the rest's.
        let is_past_length = len >= size_of::<u32>();
        if follows_levels && (is_past_length || !is_one_module(&self.data)) { len } else { 0 }
    }
}
