//! The layer that combines `io`, `cpu` and `skip` into readers and writers. This is the only layer
//! that uses threads, and it may import any other layer.
//!
//! | Module         | Job                                                                   |
//! |----------------|-----------------------------------------------------------------------|
//! | `scan`         | Opens a file, and reads it as batches                                 |
//! | `write`        | Writes batches to a file                                              |
//! | `asynchronous` | The async drivers of `scan` and `write`                               |
//! | `chunk`        | Reads one chunk without a scan, to get its dictionary or to verify it |
//! | `workers`      | Limits how many of rayon's threads one scan or writer uses            |

#[cfg(feature = "async")]
pub mod asynchronous;
mod chunk;
pub mod scan;
pub(crate) mod workers;
pub mod write;
