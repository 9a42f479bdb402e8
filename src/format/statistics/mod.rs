//! Min/max values and counts. [`Statistics`] holds them as columns, with an entry for each row
//! group or page, so that ordinary column operators can prune with them. [`FileSummary`] aggregates
//! them for a whole file.

// Stored statistics are often wrong or in another sort order, so all of them go through `trust`,
// which decodes them and turns each doubtful value into a null. Later code only has to treat null
// as unknown.
//
//   footer or column index --> Entry --trust--> Statistics (`columns`) --> FileSummary (`summary`)
mod columns;
mod summary;
mod trust;

pub use columns::Statistics;
pub(crate) use columns::check_room;
pub use summary::{ColumnSummary, FileSummary};
pub(crate) use trust::{Entry, decode_bounds, usable_bounds};
