//! The CPU layer: from compressed pages to runs and columns. It does no IO and starts no thread.
//!
//! [`ColumnReader`] gives a field as [`Column`](crate::Column)s, as a scan does. [`ColumnDecoder`]
//! gives a leaf as [`Run`]s, for a memory format of your own.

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
mod reader;
mod run;
mod values;
mod window;

pub(crate) use allowance::{Allowance, BATCH_BYTES, BATCH_ROWS, rows_within_budget};
pub(crate) use assemble::LeafColumn;
pub(crate) use assemble::assemble;
pub(crate) use categories::Categories;
pub(crate) use cursor::Cursor;
pub use decoder::{ColumnDecoder, Decoded};
pub use decompressor::Decompressor;
pub(crate) use dictionary::Dictionary;
pub(crate) use feed::{FedPage, PageFeed, Sequential, read_dictionary};
pub(crate) use leaf::LeafReader;
pub(crate) use leaves::{Assembled, Leaves};
pub(crate) use levels::rows_starting_in;
pub use reader::ColumnReader;
pub use run::{Physical, Run};
pub(crate) use window::{Window, Windows};
