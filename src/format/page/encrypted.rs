//! Encrypts and decrypts a whole page, leaving it compressed.

use std::sync::Arc;

use super::CompressedPage;
use super::decrypt::module_of;
use crate::base::error::Result;
use crate::format::encryption::ChunkCipher;

impl CompressedPage {
    /// Returns the page decrypted but still compressed, for use with your own codec or in another
    /// file. There is no need to call this before [`Self::decompress`].
    ///
    /// # Errors
    ///
    /// `Authentication` if the page was modified, and `Corrupt` if the checksum is wrong.
    pub fn decrypt(&self) -> Result<Self> {
        if !self.is_encrypted() {
            return Ok(self.clone());
        }
        let data = self.clear_data().map_err(|error| self.header.locate(error))?;
        let header = self.header.for_body(data.len(), None, None)?;
        Ok(Self { header, data, compression: self.compression, codec: self.codec.clone() })
    }

    /// Encrypts the page. `ordinal` is the number of data pages before it in the chunk.
    ///
    /// A V2 page is encrypted whole, as one module, as pyarrow and arrow-rs do. parquet-java's
    /// layout would expose the levels.
    pub(crate) fn encrypt(&self, cipher: &Arc<ChunkCipher>, ordinal: usize) -> Result<Self> {
        let module = module_of(&self.header, ordinal);
        let data = cipher.seal(module, &self.clear_data()?)?;
        // A GCM tag makes the checksum redundant. A CTR body has no tag, so it keeps a checksum.
        let keeps_checksum = self.header.checksum().is_some() && !cipher.authenticates(module);
        let checksum = keeps_checksum.then(|| crc32fast::hash(&data));
        let header = self.header.for_body(data.len(), checksum, Some(cipher.clone()))?;
        Ok(Self { header, data, compression: self.compression, codec: self.codec.clone() })
    }
}
