//! Reads and writes Rust structs as rows. Derive [`Record`](macro@Record) on a struct, write rows
//! with [`FileWriter::write_records`](crate::write::FileWriter::write_records), and read rows with
//! [`Scan::records`](crate::scan::Scan::records).
//!
//! ```
//! use marquetry::{ParquetFile, Record, col};
//!
//! #[derive(Record, Debug, PartialEq)]
//! struct Trip {
//!     id: u32,
//!     fare: Option<f64>,
//! }
//!
//! let scan = ParquetFile::open("testdata/trips.parquet")?.scan().filter(col("fare").gt(200));
//! let trips: Vec<Trip> = scan.records()?.into_vec()?;
//! assert_eq!(trips[0].fare, Some(240.0));
//! # Ok::<(), marquetry::Error>(())
//! ```
//!
//! Reading converts by value, not by type: a `u8` field can read a column that Python wrote as
//! `int64`, as long as each value fits.
//!
//! A field that Parquet cannot store is a compile error. That covers a field of an unsupported
//! type,
//!
//! ```compile_fail,E0277
//! #[derive(marquetry::Record)]
//! struct Job { took: std::time::Instant }
//! ```
//!
//! a field with nested `Option`s, or a map with optional keys,
//!
//! ```compile_fail,E0080
//! #[derive(marquetry::Record)]
//! struct Job { results: Vec<Option<Option<i32>>> }
//! ```
//!
//! a recursive type,
//!
//! ```compile_fail,E0391
//! #[derive(marquetry::Record)]
//! struct Job { steps: Vec<Step> }
//! #[derive(marquetry::Record)]
//! struct Step { jobs: Vec<Job> }
//! ```
//!
//! and an attribute that does not apply to the field's type.
//!
//! ```compile_fail,E0080
//! #[derive(marquetry::Record)]
//! struct Job { #[parquet(unit = "millis")] took: i64 }
//! ```

// Each supported type implements `ToColumn` and `FromColumn`. The derive implements both for a
// struct by calling the implementations of its fields, so a whole record is one struct column:
//
// ```text
// &[T] --ToColumn::to_column--> struct column <--> Batch
//                                     |
//                                     +--FromColumn::reader--> Fn(slot) -> T
// ```
//
// `traits` defines the two traits, `whole` converts between rows and batches, `derived` holds what
// the generated code calls, `conversion` maps the caller's types, and `misfit` is the error type.
// The other files implement the traits for one family of types each.

#[cfg(feature = "chrono")]
mod chrono_types;
mod collections;
mod conversion;
#[cfg(feature = "rust_decimal")]
mod decimals;
#[doc(hidden)]
pub mod derived;
#[cfg(feature = "jiff")]
mod jiff_types;
mod misfit;
mod numbers;
mod std_times;
mod strings;
mod times;
mod traits;
mod whole;

pub use conversion::{Conversion, ConversionError};
pub use marquetry_derive::Record;
pub use traits::{FromColumn, ToColumn};
pub use whole::Record;
pub(crate) use whole::{batch_of, fields_of, read_rows};
