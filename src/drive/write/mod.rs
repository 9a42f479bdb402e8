//! Writing files: columns become pages on rayon, and a thin IO layer appends them.

mod checkpoints;
mod copy;
mod declared;
mod decode;
mod estimate;
mod hidden;
mod layout;
mod narrow_keys;
mod options;
mod pending;
#[cfg(feature = "derive")]
mod records;
mod rolling;
mod row_keys;
mod summary;
mod writer;

pub use copy::copy_chunk;
pub use options::{SortKey, WriteOptions};
pub use rolling::{RollingWriter, WrittenFile};
pub use row_keys::RowKeys;
pub use summary::write_summary;
pub use writer::FileWriter;

pub use crate::cpu::serialize::{ColumnOptions, PageVersion, StatisticsLevel};
pub use crate::io::sinks::AtomicFile;
pub use crate::model::ordering::KeyDifference;
