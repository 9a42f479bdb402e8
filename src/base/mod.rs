//! Errors, limits, memory and kernels: what knows nothing of Parquet's structure. It imports no other
//! layer.

#[macro_use]
pub mod error;
pub(crate) mod kernel;
pub(crate) mod lexer;
pub(crate) mod limits;
pub(crate) mod locks;
pub(crate) mod platform;
pub(crate) mod ranges;
pub(crate) mod sizes;
pub mod types;
pub(crate) mod utf8;
