//! SQL through marquetry, against tables in memory and DataFusion's own reader.

#[cfg(feature = "ballista")]
mod cluster;
mod defaults;
mod dynamic;
#[cfg(feature = "encryption")]
mod encryption;
mod listing;
mod pushdown;
mod queries;
mod support;
mod tables;
mod writing;
