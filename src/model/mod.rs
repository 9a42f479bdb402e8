//! The in-memory data model that the reading and the writing code share. This layer does no IO,
//! knows nothing of pages or encodings, and imports no layer but `base`.
//!
//! | Module      | Job                                                       |
//! |-------------|-----------------------------------------------------------|
//! | `schema`    | The stored schema tree, its fields and its leaves         |
//! | `column`    | Decoded values: columns and batches                       |
//! | `record`    | Converts between rows and Rust structs (feature `derive`) |
//! | `ordering`  | The sort order of each type                               |
//! | `selection` | Sets of rows to read                                      |

pub mod column;
pub(crate) mod ordering;
#[cfg(feature = "derive")]
pub mod record;
pub mod schema;
pub mod selection;
