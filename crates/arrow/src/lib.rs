//! Arrow record batches from and to [`marquetry`].
//!
//! Each major version of Arrow is a Cargo feature with a module of the same name, so that a new one
//! breaks nobody. None is the default. Codecs and threads come from the features of `marquetry`.
//!
//! ```
//! # #[cfg(feature = "v60")] {
//! use marquetry_arrow::v60::{ArrowReader, ReadOptions};
//!
//! let file = marquetry::ParquetFile::open("../../testdata/trips.parquet")?;
//! for batch in ArrowReader::new(file.scan().columns(["fare"]), &ReadOptions::default())? {
//!     assert_eq!(batch?.num_rows(), 8);
//! }
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![allow(clippy::duplicate_mod, reason = "one source serves every version")]

/// For Arrow 58.
#[cfg(feature = "v58")]
#[path = "."]
pub mod v58 {
    use {
        arrow_array_58 as arrow_array, arrow_buffer_58 as arrow_buffer, arrow_cast_58 as arrow_cast,
    };
    use {arrow_ipc_58 as arrow_ipc, arrow_schema_58 as arrow_schema};
    mod shared;
    pub use shared::*;
}

/// For Arrow 59.
#[cfg(feature = "v59")]
#[path = "."]
pub mod v59 {
    use {
        arrow_array_59 as arrow_array, arrow_buffer_59 as arrow_buffer, arrow_cast_59 as arrow_cast,
    };
    use {arrow_ipc_59 as arrow_ipc, arrow_schema_59 as arrow_schema};
    mod shared;
    pub use shared::*;
}

/// For Arrow 60.
#[cfg(feature = "v60")]
#[path = "."]
pub mod v60 {
    use {
        arrow_array_60 as arrow_array, arrow_buffer_60 as arrow_buffer, arrow_cast_60 as arrow_cast,
    };
    use {arrow_ipc_60 as arrow_ipc, arrow_schema_60 as arrow_schema};
    mod shared;
    pub use shared::*;
}

/// The manual's examples run as tests.
#[cfg(all(doctest, feature = "v60"))]
#[doc = include_str!("../../../docs/arrow.md")]
#[doc = include_str!("../../../docs/migrating.md")]
struct Manual;
