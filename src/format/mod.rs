//! What is stored: bytes in and typed views out, and the reverse. It imports `model` and `base`.

#[cfg(feature = "bloom_filter")]
pub mod bloom_filter;
pub mod compression;
pub mod encoding;
#[cfg_attr(not(feature = "encryption"), path = "no_encryption.rs")]
pub mod encryption;
#[cfg_attr(not(feature = "geometry"), path = "no_geometry.rs")]
pub mod geometry;
pub mod indexes;
pub mod metadata;
pub(crate) mod modules;
pub mod page;
pub mod statistics;
pub(crate) mod thrift;
#[cfg_attr(not(feature = "variant"), path = "no_variant.rs")]
pub mod variant;
