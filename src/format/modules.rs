//! The parts of modular encryption that every build needs in order to recognise an encrypted file
//! and skip its encrypted columns. Decrypting and encrypting are in `encryption`.

use marquetry_format as format;

use crate::base::error::{Error, Remedy};

/// A *module* is the format's term for a part of a chunk that is encrypted separately. A data
/// page's `ordinal` is the number of data pages before it in the chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "encryption"), allow(dead_code))]
pub(crate) enum Module {
    ColumnMetaData,
    DataPage { ordinal: usize },
    DictionaryPage,
    DataPageHeader { ordinal: usize },
    DictionaryPageHeader,
    ColumnIndex,
    OffsetIndex,
    BloomFilterHeader,
    BloomFilterBits,
}

/// Returns the error for a caller who gave no keys at all. `what` names the file or the column.
pub(crate) fn no_keys(what: &str) -> Error {
    error!(Unsupported, "{what} is encrypted").with_remedy(Remedy::GiveKeys)
}

/// Returns `true` if `bytes` are an encrypted footer. The first Thrift field of a plaintext footer
/// is an integer, and that of an encrypted footer is a struct.
pub(crate) fn is_encrypted_footer(bytes: &[u8]) -> bool {
    // A field header in Thrift's compact protocol: field id 1, type 12 (struct).
    const FIRST_FIELD_IS_A_STRUCT: u8 = 0x1c;
    bytes.first() == Some(&FIRST_FIELD_IS_A_STRUCT)
}

/// Reduces an encrypted chunk's metadata to what a reader needs to skip the chunk. This drops the
/// statistics, the key-value metadata and the bloom filter's location.
pub(crate) fn strip_secrets(details: &mut format::ColumnMetaData) {
    let whole = std::mem::take(details);
    *details = format::ColumnMetaData {
        physical_type: whole.physical_type,
        encodings: whole.encodings,
        path_in_schema: whole.path_in_schema,
        codec: whole.codec,
        num_values: whole.num_values,
        total_uncompressed_size: whole.total_uncompressed_size,
        total_compressed_size: whole.total_compressed_size,
        data_page_offset: whole.data_page_offset,
        dictionary_page_offset: whole.dictionary_page_offset,
        ..Default::default()
    };
}
