//! The structures of the Parquet format: parses bytes into typed views, and serializes the reverse.
//!
//! This layer neither reads nor writes files, so blocking, async and push readers all share it. It
//! imports only `model` and `base`.
//!
//! | Part of a file              | Modules                                       |
//! |-----------------------------|-----------------------------------------------|
//! | Footer                      | `thrift`, then `metadata`, then `statistics`  |
//! | Page index, bloom filters   | `indexes`, `bloom_filter`                     |
//! | Pages                       | `page`, then `compression`, then `encoding`   |
//! | Encrypted parts             | `modules`, `encryption`                       |
//! | Variant and geometry values | `variant`, `geometry`                         |
//!
//! When the Cargo feature of `encryption`, `geometry` or `variant` is off, a `no_*.rs` stub takes
//! the module's place, so that most callers need no `cfg` attributes.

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
