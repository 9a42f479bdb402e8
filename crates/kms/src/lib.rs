//! Envelope encryption for Parquet: data keys are stored with their files, wrapped (encrypted) by
//! the master keys of a key management service. The format is PKMT1, which Spark and pyarrow read
//! and write.
//!
//! Implement [`KeyService`] for your service. A writer gets its keys from a [`KeyMaker`], and a
//! reader recovers them with a [`KeyUnwrapper`]. [`KeyMaterial`] is the stored form of one key.
//!
//! ```text
//! single wrapping:  master key --wraps--> data key
//! double wrapping:  master key --wraps--> wrapping key --wraps--> data key
//! ```
//!
//! Master keys never leave the service. With double wrapping, which is the default, the second step
//! is local, so one call to the service covers many data keys.
//!
//! ```
//! use marquetry::encryption::{AesKey, Decryption, Encryption};
//! use marquetry_kms::{KeyMaker, KeyUnwrapper, LocalKeyService};
//!
//! let service = LocalKeyService::default()
//!     .master_key("staff", AesKey::random(256)?)
//!     .master_key("payroll", AesKey::random(256)?);
//!
//! let mut maker = KeyMaker::new(service.clone());
//! let encryption =
//!     Encryption::new(maker.footer_key("staff")?).column_key("salary", maker.column_key("payroll")?);
//! let decryption = Decryption::default().key_source(KeyUnwrapper::new(service));
//! # Ok::<(), marquetry::Error>(())
//! ```

#![forbid(unsafe_code)]

mod maker;
mod material;
mod service;
mod unwrapper;

pub use maker::KeyMaker;
pub use material::{KeyMaterial, external_material_path};
pub use service::{KeyService, LocalKeyService};
pub use unwrapper::KeyUnwrapper;
