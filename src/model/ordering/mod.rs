//! One order for every type, shared by filters, statistics, sorted writing and merging, so that they
//! cannot disagree.

mod extremes;
mod key;
mod rows;
mod sort;

pub(crate) use extremes::Extreme;
pub(crate) use key::{Key, float_key, is_ordered};
pub use rows::KeyDifference;
pub(crate) use rows::{Direction, OrderCheck, row_comparator};
pub(crate) use sort::sorted_rows;
