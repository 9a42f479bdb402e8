//! A fast, low-level Parquet codec with no `unsafe`.
//!
//! ```
//! use marquetry::{ParquetFile, col};
//!
//! let file = ParquetFile::open("testdata/trips.parquet")?;
//! for batch in file.scan().columns(["fare"]).filter(col("fare").gt(100.0)).batches()? {
//!     println!("{:?}", batch?.column("fare")?.values::<f64>()?);
//! }
//! # Ok::<(), marquetry::Error>(())
//! ```
//!
//! There are three heights at which to read, and you can step down at any point:
//!
//! | For | Start at |
//! |---|---|
//! | Values, filtered and decoded on all cores | [`ParquetFile::scan`] |
//! | A decoder into your own memory format | [`deserialize::ColumnDecoder`] |
//! | The bytes | [`read::get_page_iterator`], [`page`] and [`encoding`] |
//!
//! Writing mirrors them: [`write::FileWriter`], [`serialize::ColumnEncoder`] and
//! [`serialize::EncodedChunk`].
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(not(target_endian = "little"))]
compile_error!("marquetry needs a little-endian target");

#[macro_use]
mod base;
mod cpu;
mod drive;
mod format;
mod io;
mod model;
mod skip;

pub use base::{error, types};
pub use cpu::{deserialize, serialize};
#[cfg(feature = "async")]
pub use drive::asynchronous;
pub use drive::{scan, write};
#[cfg(feature = "bloom_filter")]
pub use format::bloom_filter;
#[cfg(feature = "encryption")]
pub use format::encryption;
#[cfg(feature = "geometry")]
pub use format::geometry;
#[cfg(feature = "variant")]
pub use format::variant;
pub use format::{compression, encoding, indexes, metadata, page, statistics};
pub use io::read;
#[cfg(feature = "derive")]
pub use model::record;
pub use model::{column, schema, selection};
pub use skip::{evolution, predicate, projection, prune};

pub use base::limits::Limits;
pub use column::{Batch, Column};
pub use error::{Error, Result};
#[cfg(feature = "cache")]
pub use io::cache::Cache;
pub use predicate::col;
#[cfg(feature = "derive")]
pub use record::Record;
pub use scan::{OpenOptions, ParquetFile};
pub use streaming_iterator::{self, StreamingIterator};

/// The manual's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/reading.md")]
#[doc = include_str!("../docs/columns.md")]
#[doc = include_str!("../docs/threads.md")]
#[doc = include_str!("../docs/custom-decoders.md")]
#[doc = include_str!("../docs/pruning.md")]
#[doc = include_str!("../docs/writing.md")]
#[doc = include_str!("../docs/tables.md")]
#[cfg_attr(feature = "derive", doc = include_str!("../docs/typed-rows.md"))]
#[cfg_attr(feature = "encryption", doc = include_str!("../docs/encryption.md"))]
#[cfg_attr(feature = "content_defined", doc = include_str!("../docs/content-defined.md"))]
#[cfg_attr(feature = "geometry", doc = include_str!("../docs/geometry.md"))]
#[cfg_attr(feature = "variant", doc = include_str!("../docs/variant.md"))]
struct Manual;
