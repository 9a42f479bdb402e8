//! Parquet modular encryption (Cargo feature `encryption`).
//!
//! Give an [`Encryption`] to the writer and a [`Decryption`] to the reader, and all else works as
//! on a plain file. `docs/encryption.md` says what that protects against, and what it does not.
//!
//! ```
//! use marquetry::encryption::{AesKey, Decryption, Encryption};
//! use marquetry::write::{FileWriter, WriteOptions};
//! use marquetry::{Batch, OpenOptions, types::Bytes};
//!
//! let key = AesKey::random(256)?;
//! let schema = "message m { required int64 id; }".parse()?;
//! let options = WriteOptions::default().encryption(Encryption::new(key.clone()));
//! let mut writer = FileWriter::new(Vec::new(), &schema, options)?;
//! writer.write(&Batch::from_columns([("id", vec![1i64, 2].into())])?)?;
//! let bytes = Bytes::from(writer.finish_into_sink()?.1);
//!
//! let options = OpenOptions::default().decryption(Decryption::default().footer_key(key));
//! assert_eq!(options.open_source(bytes)?.metadata().num_rows(), 2);
//! # Ok::<(), marquetry::Error>(())
//! ```

mod aes;
mod decryption;
mod encryptor;
mod footer;
mod key;
mod keyring;
mod module;
mod redact_geo;
mod settings;
mod source;

pub use decryption::Decryption;
pub use footer::FileEncryption;
pub use key::AesKey;
pub use module::Algorithm;
pub use settings::Encryption;
#[cfg(feature = "async")]
pub use source::AsyncKeySource;
pub use source::{KeyRequest, KeySource};

pub(crate) use encryptor::Encryptor;
pub(crate) use footer::{ClearFooter, FileKeys};
#[cfg(feature = "async")]
pub(crate) use keyring::KeySlot;
pub(crate) use keyring::Keyring;
pub(crate) use module::{ChunkCipher, module_len};
