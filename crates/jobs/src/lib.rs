//! Jobs on whole Parquet files, built on the public API of [`marquetry`].
//!
//! - [`merge`] makes files from others, by rewriting, merging, sorting, partitioning or
//!   concatenating them. On the way, columns can be renamed and [`cast`].
//! - [`diff`] compares two tables.
//! - [`inspect`] reports what a file's footer and indexes say, and verifies that against its data.
#![forbid(unsafe_code)]

#[macro_use]
mod macros;
pub mod cast;
pub mod diff;
pub mod inspect;
pub mod merge;
mod sequence;
