//! Schemas, values in memory, their order, and sets of rows. It imports only `base`.

pub mod column;
pub(crate) mod ordering;
#[cfg(feature = "derive")]
pub mod record;
pub mod schema;
pub mod selection;
