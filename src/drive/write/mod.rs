//! Writes files. Start at [`FileWriter`] and [`WriteOptions`].
//!
//! ```text
//! Batch --> shred into leaves --> a ColumnEncoder for each leaf --> chunks --> sink
//!                                 (in parallel, on rayon)           (when a row group ends)
//! ```
//!
//! A writer first checks a whole batch, so a batch that is refused changes nothing. It then encodes
//! the rows a step at a time, and between steps one policy decides whether the row group ends. A
//! finished row group's chunks are encrypted, if they are to be, and appended to the sink. The page
//! indexes and the footer follow when the file is finished. The writer never seeks.
//!
//! A row group can also be made elsewhere and appended whole: from encoders on your own threads, or by
//! [`copy_chunk`] from another file. [`RollingWriter`] spreads rows over files of one size.

mod copy;
mod decode;
mod distinct_values;
mod estimate;
mod footer_draft;
mod layout;
mod options;
#[cfg(feature = "derive")]
mod records;
mod rolling;
mod row_group_policy;
mod row_keys;
mod shredded_batch;
mod sort_check;
mod summary;
mod writer;

pub use copy::copy_chunk;
pub use footer_draft::FooterDraft;
pub use options::{SortKey, WriteOptions};
pub use rolling::{RollingWriter, WrittenFile};
pub use row_keys::RowKeys;
pub use summary::write_summary;
pub use writer::FileWriter;

pub use crate::cpu::serialize::{ColumnOptions, PageVersion, StatisticsLevel};
pub use crate::io::sinks::AtomicFile;
pub use crate::model::ordering::KeyDifference;
