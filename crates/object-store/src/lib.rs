//! [`marquetry`] over the `object_store` crate: S3, GCS, Azure, HTTP and more.
//!
//! Each version of `object_store` is a Cargo feature with a module of the same name, so that a new
//! one breaks nobody. None is the default.
//!
//! ```
//! # #[cfg(feature = "v0_14")]
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! # use object_store_14 as object_store;
//! use std::sync::Arc;
//! use marquetry::asynchronous::AsyncFileWriter;
//! use marquetry_object_store::v0_14::{ObjectSink, ObjectSource};
//!
//! let store = Arc::new(object_store::memory::InMemory::new());
//! let schema = "message m { required int32 id; }".parse()?;
//! let mut writer = AsyncFileWriter::new(ObjectSink::new(store.clone(), "a.parquet".into()), &schema, Default::default())?;
//! writer.write(marquetry::Batch::from_columns([("id", vec![1, 2].into())])?).await?;
//! writer.finish().await?;
//!
//! let file = ObjectSource::new(store, "a.parquet".into()).open().await?;
//! assert_eq!(file.metadata().num_rows(), 2);
//! # Ok::<(), marquetry::Error>(())
//! # })?;
//! # Ok::<(), marquetry::Error>(())
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![allow(clippy::duplicate_mod, reason = "one source serves every version")]

pub mod folders;

/// For `object_store` 0.13.
#[cfg(feature = "v0_13")]
#[path = "."]
pub mod v0_13 {
    use object_store_13 as object_store;
    mod shared;
    pub use shared::*;
}

/// For `object_store` 0.14.
#[cfg(feature = "v0_14")]
#[path = "."]
pub mod v0_14 {
    use object_store_14 as object_store;
    mod shared;
    pub use shared::*;
}

/// The manual's examples run as tests.
#[cfg(all(doctest, feature = "v0_14"))]
#[doc = include_str!("../../../docs/async.md")]
struct Manual;
