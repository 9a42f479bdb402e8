//! The writer's CPU layer: from columns to compressed pages. It does no IO and starts no thread.
//!
//! A [`ColumnEncoder`] takes rows through four stages: a cutter decides where pages end, a value
//! encoder lays each one out, collectors gather statistics, and a compressor compresses and checksums.

mod bounds;
mod categories;
mod check;
mod chunk;
#[cfg(feature = "content_defined")]
mod chunker;
mod collectors;
mod compressor;
mod cutter;
mod dictionary;
mod encoder;
mod key_map;
mod options;
mod pages;
mod shred;
mod sizes;
mod summary;
mod trial;
mod values;

pub(crate) use bounds::Bounds;
pub(crate) use check::check_values;
pub use chunk::EncodedChunk;
pub(crate) use cutter::Cursor;
pub use encoder::ColumnEncoder;
pub use options::{ColumnOptions, PageVersion, StatisticsLevel};
pub(crate) use shred::shred;
pub(crate) use sizes::{Sizes, stored_length};
