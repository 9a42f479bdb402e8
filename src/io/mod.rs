//! From sources to pages, and from pages to sinks. It never decompresses, and imports `format` and
//! below, but not `cpu` or `skip`.

pub(crate) mod cache;
pub mod read;
pub(crate) mod sinks;
