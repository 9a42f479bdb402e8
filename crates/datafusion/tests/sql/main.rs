//! SQL through marquetry, against tables in memory and DataFusion's own reader.

mod bytes_read;
mod casts;
#[cfg(feature = "ballista")]
mod cluster;
mod defaults;
mod dynamic;
#[cfg(feature = "encryption")]
mod encryption;
mod listing;
mod memory;
mod namesakes;
mod pushdown;
mod queries;
mod support;
mod tables;
mod writing;
