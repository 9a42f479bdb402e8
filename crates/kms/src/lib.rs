//! Keys that are stored with their files, wrapped by the master keys of a key service.
//! The form is PKMT1, which Spark and pyarrow read and write.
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
