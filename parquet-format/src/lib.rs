//! The Thrift structures of the Parquet format, and nothing else.
//!
//! Each structure is declared once. [`decode`] reads it with a bounded cursor over a slice, and
//! [`encode`] writes it through the `thrift` crate. Unknown fields are skipped; unknown enum values
//! and union members are kept. Structures gain fields as the format does, so build them
//! with `..Default::default()`.
//!
//! ```
//! use marquetry_format::{KeyValue, decode, encode};
//!
//! let entry = KeyValue { key: b"owner".to_vec(), value: None };
//! let mut bytes = Vec::new();
//! encode(&entry, &mut bytes)?;
//! assert_eq!(decode::<KeyValue>(&bytes)?, (entry, bytes.len()));
//! # Ok::<(), marquetry_format::Error>(())
//! ```
#![forbid(unsafe_code)]

#[macro_use]
mod idl;
mod cursor;
mod error;
mod footer;
mod index;
mod page;
mod schema;
mod wire;

pub use error::Error;
pub use footer::*;
pub use index::*;
pub use page::*;
pub use schema::*;
pub use wire::{ListLimits, Span, Wire, decode, decode_within, encode};
