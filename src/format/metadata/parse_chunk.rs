//! Parses a chunk's bytes in the footer into a `StoredChunk`, decrypting them if needed.

use std::sync::{Arc, OnceLock};

use marquetry_format::{self as format, ColumnCryptoMetaData};

use super::{RowGroupMetaData, StoredChunk};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::encryption::ChunkCipher;
use crate::format::modules::Module;

pub(super) fn corrupt(error: &format::Error) -> Error {
    error!(Corrupt, "corrupt chunk metadata: {error}")
}

/// Parses a chunk's Thrift, with a cap on the memory that its lists may allocate.
pub(super) fn decode_bounded<T: format::Wire>(bytes: &[u8]) -> Result<T, format::Error> {
    // Enough for the longest path and the histograms of the deepest leaf.
    let limits = format::ListLimits { spare_bytes: 16 << 10, schema_elements: 0 };
    format::decode_within(bytes, limits).map(|(value, _)| value)
}

fn decode<T: format::Wire>(bytes: &[u8]) -> Result<T> {
    decode_bounded(bytes).map_err(|error| corrupt(&error))
}

/// Returns `true` if `error` only means that the key is unavailable. The chunk is then locked, but
/// the plaintext copy of its metadata is still usable.
fn is_lack_of_key(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::MissingKey | ErrorKind::Unsupported | ErrorKind::Misuse)
}

impl RowGroupMetaData<'_> {
    /// Parses and validates the outline of the chunk of `leaf`. `find_cipher` is called only for an
    /// encrypted chunk.
    pub(super) fn parse_chunk(
        self,
        leaf: usize,
        find_cipher: impl FnOnce(&ColumnCryptoMetaData) -> Result<Arc<ChunkCipher>>,
    ) -> Result<StoredChunk> {
        let bytes = self.chunk_bytes(leaf);
        let mut outer: format::ColumnChunkOutline = decode(bytes)?;
        let mut details = outer.meta_data.take();
        let whole = OnceLock::new();
        let key = self.file.key_name(outer.crypto_metadata.take());
        let cipher = key.as_ref().map(find_cipher).transpose();
        match &cipher {
            Ok(None) => {}
            Ok(Some(cipher)) => {
                // Fill `whole` at once, since its lazy parse would not decrypt the metadata.
                let mut all: format::ColumnChunk = decode(bytes)?;
                if let Some(sealed) = all.encrypted_column_metadata.take() {
                    let clear = cipher.open(Module::ColumnMetaData, &sealed)?;
                    details = Some(decode(&clear)?);
                    all.meta_data = Some(decode(&clear)?);
                }
                _ = whole.set(Ok(Box::new(all)));
            }
            Err(error) if details.is_some() && is_lack_of_key(error) => {}
            Err(error) => return Err(error.clone()),
        }
        let Some(details) = details else { bail!(Corrupt, "the chunk has no metadata") };
        let numbers = [details.num_values, details.total_compressed_size, details.data_page_offset];
        ensure!(
            numbers.iter().all(|&number| number >= 0),
            Corrupt,
            "the chunk has a negative count, size or offset"
        );
        let storage = self.file.schema().columns()[leaf].physical_type();
        ensure!(
            details.physical_type == storage.to_thrift(),
            Corrupt,
            "the chunk's type is not the schema's {storage}"
        );
        Ok(StoredChunk { outer, details, cipher, whole })
    }
}
