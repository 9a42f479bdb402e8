//! Turns a page into its encrypted form, and back.

use std::sync::Arc;

use super::CompressedPage;
use super::decrypt::module_of;
use crate::base::error::Result;
use crate::format::encryption::ChunkCipher;

impl CompressedPage {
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
        let module = module_of(&self.header, ordinal);
        let data = cipher.seal(module, &self.clear_data()?)?;
        let keeps_checksum = self.header.checksum().is_some() && !cipher.authenticates(module);
        let checksum = keeps_checksum.then(|| crc32fast::hash(&data));
        let header = self.header.for_body(data.len(), checksum, Some(cipher.clone()))?;
        Ok(Self { header, compression: self.compression, data })
    }
}
