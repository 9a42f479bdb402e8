//! The formats that other systems keep in a Parquet footer's key-value metadata: JSON, and Arrow
//! schemas. This crate is a detail of the marquetry crates. Depend on it only at an exact version.
#![forbid(unsafe_code)]

#[cfg(feature = "arrow")]
pub mod arrow;
mod json;

pub use json::Json;
