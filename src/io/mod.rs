//! The IO layer: reads footers and compressed pages from sources, and writes bytes to sinks.
//!
//! - `read` turns a source into a footer and pages, and merges small reads into large requests.
//! - `cache` keeps what an open file has already parsed or decoded.
//! - `sinks` has the file that a writer creates.
//!
//! This layer never decompresses or decodes, so that the CPU work can run on other threads. It
//! imports `format` and the layers below, but not `cpu` or `skip`.

pub(crate) mod cache;
pub mod read;
pub(crate) mod sinks;
