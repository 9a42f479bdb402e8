//! Rust structs as rows. Derive [`Record`](macro@Record) on one, write them with
//! [`FileWriter::write_records`](crate::write::FileWriter::write_records), and read them with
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
//! A field with no Parquet form does not compile: one of another type,
//!
//! ```compile_fail,E0277
//! #[derive(marquetry::Record)]
//! struct Job { took: std::time::Instant }
//! ```
//!
//! one with two ways to be null, or a null key,
//!
//! ```compile_fail,E0080
//! #[derive(marquetry::Record)]
//! struct Job { results: Vec<Option<Option<i32>>> }
//! ```
//!
//! one that holds its own type,
//!
//! ```compile_fail,E0391
//! #[derive(marquetry::Record)]
//! struct Job { steps: Vec<Step> }
//! #[derive(marquetry::Record)]
//! struct Step { jobs: Vec<Job> }
//! ```
//!
//! or one with an attribute that does not suit it.
//!
//! ```compile_fail,E0080
//! #[derive(marquetry::Record)]
//! struct Job { #[parquet(unit = "millis")] took: i64 }
//! ```

#[cfg(feature = "chrono")]
mod chrono_types;
mod collections;
#[cfg(feature = "rust_decimal")]
mod decimals;
#[doc(hidden)]
pub mod derived;
#[cfg(feature = "jiff")]
mod jiff_types;
mod misfit;
mod numbers;
mod strings;
#[cfg(any(feature = "chrono", feature = "jiff"))]
mod times;
mod traits;
mod whole;

pub use marquetry_derive::Record;
pub use traits::{FromColumn, ToColumn};
pub use whole::Record;
pub(crate) use whole::{batch_of, fields_of, read_rows};
