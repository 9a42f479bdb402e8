//! Statistics as columns, so that they can be pruned with ordinary column operators, and summed up
//! for a whole file.

mod columns;
mod summary;
mod trust;

pub use columns::Statistics;
pub(crate) use columns::check_room;
pub use summary::{ColumnSummary, FileSummary};
pub(crate) use trust::{Entry, decode_bounds, usable_bounds};
