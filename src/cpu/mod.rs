//! Converts between compressed pages and columns: [`deserialize`] decodes, and [`serialize`]
//! encodes.
//!
//! This layer does no IO and starts no thread, so a caller can run the work anywhere. It imports
//! `format` and the layers below, but not `io` or `skip`.

pub mod deserialize;
pub mod serialize;
