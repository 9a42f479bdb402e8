//! Encodes columns into compressed pages. This module does no IO and starts no thread.
//!
//! A [`ColumnEncoder`] takes the rows of one leaf and produces an [`EncodedChunk`], as configured
//! by [`ColumnOptions`]. The rows go through four stages, which decide where pages end, encode each
//! page's values, collect statistics, and compress and checksum each page.

// ```text
// Column --> shred --> PageCutter --> ValueEncoder --> PageCompressor --> EncodedChunk
//                                          |                                   ^
//                                          +--> statistics, bloom filter ------+
// ```
//
// | Stage        | Main file    | Supporting files                                        |
// |--------------|--------------|---------------------------------------------------------|
// | End pages    | `cutter`     | `chunker`                                               |
// | Encode       | `values`     | `pages`, `dictionary`, `key_map`, `categories`, `trial` |
// | Collect      | `collectors` | `bounds`, `sizes`, `summary`                            |
// | Compress     | `compressor` |                                                         |
//
// `encoder` drives the stages. A page is compressed as soon as it is full, so an encoder holds only
// one uncompressed page. Input that comes as dictionary keys or string offsets goes through the
// stages in that layout, and produces the same bytes as flat values would.
//
// A *key* is a dictionary index. An *entry* is either a value in a dictionary, or one position in
// the levels (a value, a null or an empty list). A *piece* is the rows of one batch that go into
// one page. A *draft* is an encoded page before compression. The *trial* compresses a page in each
// candidate encoding to find the smallest, under `ColumnOptions::smallest_encoding`.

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
mod guesses;
mod hash;
mod key_map;
mod options;
mod page_statistics;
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
