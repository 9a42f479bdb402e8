//! Decodes compressed pages into columns or runs. This module does no IO and starts no thread.
//!
//! - [`ColumnReader`] yields a field as [`Column`](crate::Column)s, as a scan does.
//! - [`ColumnDecoder`] yields a leaf as [`Run`]s, from which you can fill your own memory format.
//! - [`PageDecoder`] yields one page as a column, and needs no footer.
//! - [`Decompressor`] only decompresses pages, for callers that decode the values themselves.

// `LeafReader` holds the one decoding loop, which scans, `ColumnReader` and `ColumnDecoder` share:
//
// ```text
// PageFeed --> OpenPage ---------> LeafReader --> Cursor --> Leaves --> assemble --> Columns
//              LevelDecoder and        |          one for    keeps cursors
//              ValueDecoder            v          each leaf  at the same row
//                                ColumnDecoder --> Runs
// ```
//
// Levels are decoded into bitmaps, one for each level. Validity, list offsets and row selections
// then become word-wide bit operations, and the same loop serves flat and nested columns.
//
// | Term      | Meaning                                                                       |
// |-----------|-------------------------------------------------------------------------------|
// | entry     | One position in a leaf's levels: a value, a null or an empty list             |
// | slot      | One position in a decoded column: a value or a null                           |
// | key       | A dictionary index. The dictionary's values are "dictionary entries"          |
// | block     | The entries of a page whose levels are decoded together                       |
// | window    | A range of rows with a mask of the selected ones. Usually yields one batch    |
// | stretch   | The selected rows of a window that one leaf has decoded, as far as they fit   |
// | allowance | The bytes that the leaves may still decode for a window                       |

mod allowance;
mod assemble;
mod categories;
mod cursor;
mod decoder;
mod decompressor;
mod dictionary;
mod feed;
mod gathered;
mod leaf;
mod leaves;
mod levels;
mod open_page;
mod page_decoder;
mod prefix;
mod reader;
mod run;
mod values;
mod window;

pub(crate) use allowance::{Allowance, BATCH_BYTES, BATCH_ROWS, rows_within_budget};
pub(crate) use assemble::{LeafColumn, List, Shape, assemble, shapes_of};
pub(crate) use categories::Categories;
pub(crate) use cursor::Cursor;
pub use decoder::{ColumnDecoder, Decoded};
pub use decompressor::Decompressor;
pub(crate) use dictionary::Dictionary;
pub(crate) use feed::{FedPage, PageFeed, Sequential, Wanted, read_dictionary};
pub(crate) use leaf::LeafReader;
pub(crate) use leaves::{Assembled, Leaves};
pub(crate) use levels::{rows_starting_in, whole_rows_in};
pub use page_decoder::PageDecoder;
pub use reader::ColumnReader;
pub use run::{Physical, Run};
pub(crate) use window::{Window, Windows};
