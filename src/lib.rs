//! A fast, low-level Parquet codec with no `unsafe`, for people who build engines, stores and table
//! formats. It decodes with SIMD on all cores, and skips what a query does not need.
//!
//! # Reading
//!
//! Open a [`ParquetFile`] and start a [`Scan`](scan::Scan). The scan yields [`Batch`]es, and each
//! batch is a set of named [`Column`]s in Arrow's memory layout.
//!
//! ```
//! use marquetry::ParquetFile;
//!
//! let file = ParquetFile::open("testdata/trips.parquet")?;
//! for batch in file.scan().columns(["id", "payment"]).batches()? {
//!     let batch = batch?;
//!     // `values` gives a slice if there are no nulls. `iter` gives an `Option` for each row.
//!     let ids: &[i64] = batch.column("id")?.values()?;
//!     let payments: Vec<Option<&str>> = batch.column("payment")?.iter()?.collect();
//!     println!("{ids:?} {payments:?}");
//! }
//! # Ok::<(), marquetry::Error>(())
//! ```
//!
//! [`OpenOptions`] opens a file with a cache, memory limits or decryption keys.
//!
//! # Filtering
//!
//! Build a [`Predicate`](predicate::Predicate) with [`col`], or parse one from SQL-like text. The
//! scan skips row groups and pages by their statistics, bloom filters, page index and dictionaries.
//! It then tests the remaining rows, and decodes the other columns only for the rows that pass.
//!
//! ```
//! use marquetry::{ParquetFile, col};
//!
//! let file = ParquetFile::open("testdata/trips.parquet")?;
//! let built = col("fare").between(10, 100).and(col("driver.name").starts_with("A"));
//! let parsed = "fare BETWEEN 10 AND 100 AND driver.name LIKE 'A%'".parse()?;
//! for predicate in [built, parsed] {
//!     let mut batches = file.scan().columns(["id"]).filter(predicate).batches()?;
//!     assert_eq!(batches.next().unwrap()?.column("id")?.values::<i64>()?, [1, 7]);
//! }
//! # Ok::<(), marquetry::Error>(())
//! ```
//!
//! # Writing
//!
//! Give a [`FileWriter`](write::FileWriter) a [`Schema`](schema::Schema) and batches, and then
//! finish it. By default it writes zstd, dictionaries, statistics, a page index and checksums.
//! [`WriteOptions`](write::WriteOptions) changes that, for all columns or for some.
//!
//! ```
//! use marquetry::write::{FileWriter, WriteOptions};
//! use marquetry::{Batch, Column};
//!
//! let schema = "message m { required int64 id; optional binary city (STRING); }".parse()?;
//! let options = WriteOptions::default().column("city", |city| city.page_rows(1000));
//! // This writes to memory. `FileWriter::create` takes a path.
//! let mut writer = FileWriter::new(Vec::new(), &schema, options)?;
//! let cities = Column::from_options([Some("Oslo"), None])?;
//! writer.write(&Batch::from_columns([("id", vec![1i64, 2].into()), ("city", cities)])?)?;
//! assert_eq!(writer.finish()?.num_rows(), 2);
//! # Ok::<(), marquetry::Error>(())
//! ```
//!
//! # Three levels
//!
//! Most programs need only the top level. The lower ones are public too, and you can mix them.
//!
//! | To work with | Read with | Write with |
//! |---|---|---|
//! | Batches of columns, on all cores | [`ParquetFile::scan`] | [`write::FileWriter`] |
//! | One chunk's values, in your own memory format | [`deserialize::ColumnDecoder`] | [`serialize::ColumnEncoder`] |
//! | Pages and their bytes | [`read::get_page_iterator`], [`page`], [`encoding`] | [`serialize::EncodedChunk`] |
//!
//! # Bringing your own IO
//!
//! | To | Use |
//! |---|---|
//! | Read from memory, or with your own blocking reads | [`ParquetFile::new`], with `Bytes` or any [`Source`](read::Source) |
//! | Read and write async, on any runtime | The module `asynchronous` (feature `async`) |
//! | Fetch the bytes in your own loop, with no threads | [`Scan::push`](scan::Scan::push) |
//! | Decode on your own threads or machines | [`scan::Reader`] |
//!
//! # Errors
//!
//! Every fallible call returns the same [`Error`] type. Its message names the place, as far as that
//! is known: the file, row group, column and page. [`Error::kind`] gives the broad cause, and
//! [`Error::remedy`] names an option that would get past the error, if there is one. [`Limits`]
//! caps what a bad file can make the reader allocate.
//!
//! ```
//! use marquetry::{ParquetFile, error::ErrorKind};
//!
//! let error = ParquetFile::open("Cargo.toml").unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::NotParquet);
//! ```
//!
//! # Cargo features
//!
//! | Feature | Default | Provides |
//! |---|---|---|
//! | `snappy`, `gzip`, `brotli`, `zstd`, `lz4` | on | One codec each |
//! | `bloom_filter` | on | Reading and writing bloom filters, and pruning by them |
//! | `cache` | on | `Cache`, for repeated lookups |
//! | `rayon` | on | Decoding and encoding on several threads |
//! | `async` | off | Streams, and async sources and sinks |
//! | `encryption` | off | Parquet modular encryption |
//! | `aws_lc` | off | `encryption`, with a faster GCM that needs a C compiler |
//! | `variant` | off | Shredding, paths and filters for Variant columns |
//! | `geometry` | off | Geospatial statistics, and a bounding box filter |
//! | `content_defined` | off | Page boundaries that suit a deduplicating store |
//! | `derive` | off | `#[derive(Record)]`, to read and write Rust structs |
//! | `chrono`, `jiff`, `rust_decimal`, `uuid` | off | Those crates' types in such structs |
//! | `serde` | off | Serialisable morsels |
//!
//! # Related crates
//!
//! | Crate | Provides |
//! |---|---|
//! | `marquetry-arrow` | Arrow record batches |
//! | `marquetry-object-store` | S3, GCS, Azure and HTTP |
//! | `marquetry-jobs` | Rewriting, merging, sorting, concatenating and verifying whole files |
//! | `marquetry-kms` | Encryption keys wrapped by a key management service |
//! | `marquetry-datafusion` | SQL, with DataFusion and Ballista |
//! | `marquetry-tools` | The `parquet-tools` command |
//!
//! # Glossary
//!
//! | Term | Meaning |
//! |---|---|
//! | Row group | A range of a file's rows, stored column by column |
//! | Column chunk, or chunk | The values of one leaf in one row group |
//! | Page | A piece of a chunk, and the unit of encoding and compression |
//! | Field | A named member of a schema, at any depth. It may be a struct, a list or a map |
//! | Leaf | A field with no children, such as `stops.city`. Only leaves are stored |
//! | Batch | Some rows in memory, as one [`Column`] for each top-level field |
//! | [Layout](column::Layout) | How a leaf's values are held in memory: as views, offsets or dictionary keys |
//! | [Morsel](scan::Morsel) | A scan's unit of work: about 100,000 rows that can be decoded independently |
//! | Part | A morsel's share of one row group |
//! | [Pruner](prune::Pruner) | A step of planning that rules out rows without decoding their data pages |
//! | [Selection](selection::RowSelection) | A set of row numbers to read |
//! | [Target](evolution::Target) | A schema to read a file as, when that differs from the file's own |
//! | [Source](read::Source) | Where a file's bytes come from |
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
#[doc = include_str!("../docs/custom-decoders.md")]
#[doc = include_str!("../docs/pruning.md")]
#[doc = include_str!("../docs/joining.md")]
#[doc = include_str!("../docs/tables.md")]
#[cfg_attr(feature = "cache", doc = include_str!("../docs/reading.md"))]
#[cfg_attr(feature = "content_defined", doc = include_str!("../docs/writing.md"))]
#[cfg_attr(feature = "derive", doc = include_str!("../docs/typed-rows.md"))]
#[cfg_attr(feature = "encryption", doc = include_str!("../docs/encryption.md"))]
#[cfg_attr(
    all(feature = "variant", feature = "geometry"),
    doc = include_str!("../docs/variant-and-geometry.md")
)]
struct Manual;
