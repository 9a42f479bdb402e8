//! Defines the sort order of each type. Filters, statistics, sorted writing and merging all use
//! this one definition, so they cannot disagree.
//!
//! - `key` maps a value to a [`Key`], whose `Ord` is the type's order. This is the definition.
//! - `extremes` finds a column's min and max.
//! - `rows` compares rows by several sort keys, and checks that batches arrive in order.
//! - `sort` sorts rows.
//!
//! Building a `Key` for each value is slow, so the last three work directly on the values of common
//! types, and fall back to `Key` for the rest.

mod extremes;
mod key;
mod rows;
mod sort;

pub(crate) use extremes::Extreme;
pub(crate) use key::{Key, float_key, is_ordered};
pub use rows::KeyDifference;
pub(crate) use rows::{Direction, OrderCheck, row_comparator};
pub(crate) use sort::sorted_rows;
