//! Writes files. Start at [`FileWriter`] and [`WriteOptions`].
//!
//! ```text
//! Batch --> shred into leaves --> a ColumnEncoder for each leaf --> chunks --> sink
//!                                 (in parallel, on rayon)           (when a row group ends)
//! ```
//!
//! A writer first validates a whole batch, so a rejected batch changes nothing. The writer then
//! encodes the rows in steps, and decides between steps whether the row group ends. The chunks of a
//! finished row group are encrypted if required, and appended to the sink. The page indexes and the
//! footer follow when the file is finished. The writer never seeks.
//!
//! A row group can also be made elsewhere and appended whole: from encoders on your own threads, or
//! by [`copy_chunk`] from another file. [`RollingWriter`] spreads rows over several files of a
//! chosen size.

// `writer` coordinates these modules, in the order in which a batch meets them:
//
// | Module             | Job                                                          |
// |--------------------|--------------------------------------------------------------|
// | `shredded_batch`   | Validates a batch, and shreds it into leaves                 |
// | `sort_check`       | Checks the declared sort order and partition prefix          |
// | `row_group_policy` | Decides how many rows to encode next, or ends the row group  |
// | `distinct_values`  | Counts the values of leaves with narrow dictionary keys      |
// | `budget`, `spill`  | Move finished pages out of memory, under a memory budget     |
// | `layout`           | Writes chunks, indexes and the footer to the sink            |
// | `footer_draft`     | Lets callers edit the key-value metadata at the end          |

mod budget;
mod copy;
mod decode;
mod distinct_values;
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
mod spill;
mod summary;
mod writer;

pub use copy::copy_chunk;
pub use footer_draft::FooterDraft;
pub use options::{SortKey, WriteOptions};
pub use rolling::{RollingWriter, WrittenFile};
pub use row_keys::RowKeys;
pub use spill::SpillStore;
pub use summary::write_summary;
pub use writer::FileWriter;
#[cfg(feature = "async")]
pub(crate) use {
    rolling::{FileSeries, Filling},
    spill::SpilledBody,
};

pub use crate::cpu::serialize::{ColumnOptions, PageVersion, StatisticsLevel};
pub use crate::io::sinks::AtomicFile;
pub use crate::model::ordering::KeyDifference;
