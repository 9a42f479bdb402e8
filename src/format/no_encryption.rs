//! A stub that replaces the `encryption` module when its Cargo feature is off.
//!
//! The stub lists everything that the rest of the library uses from that module. No key can exist
//! in such a build, so the types that would hold keys are empty enums. The unencrypted columns of a
//! file with a plaintext footer can still be read.

use std::sync::Arc;

use crate::base::limits::Limits;
use crate::format::thrift::read_footer_thrift;
use marquetry_format::{self as format, ColumnCryptoMetaData, Span};

use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::format::metadata::KeyValue;
use crate::format::modules::{Module, is_encrypted_footer, no_keys};
use crate::model::schema::{ColumnDescriptor, Schema};

/// Declares an empty enum with the given methods, which type-check but can never be called.
macro_rules! uninhabited {
    ($name:ident { $(fn $method:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[derive(Debug, Clone)]
        pub(crate) enum $name {}

        impl $name {
            $(pub(crate) fn $method(&self, $(_: $argument),*) -> $result {
                match *self {}
            })*
        }
    };
}

uninhabited!(Encryption {});
uninhabited!(Keyring {});
uninhabited!(FileKeys {
    fn bind(&Schema) -> ();
    fn covers_unmarked_chunks() -> bool;
    fn chunk_cipher(usize, &ColumnDescriptor, &ColumnCryptoMetaData) -> Result<ChunkCipher>;
});
uninhabited!(ChunkCipher {
    fn open(Module, &[u8]) -> Result<Bytes>;
    fn seal(Module, &[u8]) -> Result<Bytes>;
});
uninhabited!(Encryptor {
    fn chunk_cipher(usize, usize) -> Option<Arc<ChunkCipher>>;
    fn authenticated_leaves() -> Vec<usize>;
    fn added_bytes(usize, usize) -> usize;
    fn most_pages() -> usize;
    fn become_part(&str) -> ();
    fn aad_prefix() -> Option<Vec<u8>>;
    fn check_key_value(&KeyValue, &Schema) -> Result<()>;
    fn protect(&mut format::ColumnChunk, usize, usize) -> Result<()>;
    fn redact(&mut Vec<KeyValue>, &Schema) -> Result<()>;
    fn has_plaintext_footer() -> bool;
    fn footer_bytes(format::FileMetaData) -> Result<Vec<u8>>;
    fn keyring(&Schema) -> Arc<Keyring>;
});

/// Marks an encrypted file with a plaintext footer, whose signature has not been verified.
pub(crate) struct FileEncryption;

impl FileEncryption {
    pub(crate) fn has_plaintext_footer(&self) -> bool {
        true
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        false
    }
}

/// A plaintext footer, as bytes and as parsed Thrift.
pub(crate) struct ClearFooter {
    pub(crate) bytes: Bytes,
    pub(crate) stored: format::FileMetaData<Span>,
    pub(crate) encryption: Option<FileEncryption>,
    pub(crate) keys: Option<FileKeys>,
}

impl ClearFooter {
    pub(crate) fn open(
        bytes: &Bytes,
        offset: u64,
        limits: Limits,
        _: Option<&Arc<Keyring>>,
    ) -> Result<Self> {
        if is_encrypted_footer(bytes) {
            return Err(no_keys("the file"));
        }
        let stored = read_footer_thrift(bytes, offset, limits)?;
        let encryption = stored.encryption_algorithm.as_ref().map(|_| FileEncryption);
        Ok(Self { bytes: bytes.clone(), stored, encryption, keys: None })
    }
}

impl Encryptor {
    pub(crate) fn new(settings: &mut Encryption, _: &Schema, _: &[KeyValue]) -> Result<Self> {
        match *settings {}
    }
}
