//! SQL through marquetry, against SQL through DataFusion's own reader.

#[cfg(feature = "ballista")]
mod cluster;
mod pushdown;
mod queries;
mod support;
mod tables;
