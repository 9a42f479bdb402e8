#![forbid(unsafe_code)]
#![allow(dead_code, unused_imports, missing_docs)]
#[macro_use]
pub mod error;
mod kernel;
mod limits;
pub mod types;
pub use error::{Error, Result};
pub use limits::Limits;
mod lexer;
pub mod schema;
pub mod encoding;
pub mod compression;
pub mod selection;
