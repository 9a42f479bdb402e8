//! Parquet modular encryption (Cargo feature `encryption`).
//!
//! Give an [`Encryption`] to the writer and a [`Decryption`] to the reader. Everything else works
//! as for an unencrypted file. `docs/encryption.md` describes what encryption does and does not
//! protect against.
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

// The format encrypts each *module* separately: the footer, and each page, page header, index and
// so on. Authenticating a module also covers its additional authenticated data (AAD), which names
// the file and the module's position, so that modules cannot be swapped.
//
// ```text
// write:  Encryption --> Encryptor ---------------------------+
//                                                             +--> ChunkCipher --> AesKey --> aes
// read:   Decryption --> Keyring --> ClearFooter --> FileKeys +
// ```
//
// Code that reads or writes a chunk sees only a `ChunkCipher`. A reader asks for a column's key
// when the column is first used, so a missing key leaves the other columns readable.

mod aes;
mod decryption;
mod encryptor;
mod footer;
#[cfg_attr(feature = "aws_lc", path = "gcm_aws_lc.rs")]
mod gcm;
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
