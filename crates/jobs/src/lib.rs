//! Jobs on whole Parquet files, built on the public API of [`marquetry`].
//!
//! [`merge`] makes one file from others, by rewriting, merging, sorting or concatenating them.
//! [`inspect`] reports what a file's footer and indexes say, and verifies that against its data.
#![forbid(unsafe_code)]

#[macro_use]
mod macros;
pub mod inspect;
pub mod merge;
mod sequence;
