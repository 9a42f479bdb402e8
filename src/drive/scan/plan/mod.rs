//! Planning: which rows a scan reads, and how those rows are split into morsels.
//!
//! ```text
//! selected rows --> each pruner in turn --> offset and limit --> split --> morsels
//! ```
//!
//! `view` binds the scan's projection and filters to the file's schema. The `Planner` then starts
//! from the rows that the caller selected, and lets each pruner narrow the selection. The planner
//! needs no IO of its own, so every driver can share it: when a pruner needs an index, the planner
//! returns the byte ranges, and is called again once they have been supplied. `indexes` parses the
//! supplied bytes. Last, `split` divides the remaining rows into morsels, of the size that `sizing`
//! chooses.
//!
//! `dynamic` holds the filters that can change during a scan, and `assembler` is the hook for
//! building output columns in a custom way.

mod assembler;
mod dynamic;
mod indexes;
mod morsel;
mod planner;
mod sizing;
mod split;
mod view;

pub(super) use assembler::{Assembler, Assembly};
pub use dynamic::DynamicFilter;
pub(super) use dynamic::DynamicFilters;
pub use morsel::Morsel;
pub(super) use morsel::{ChunkPart, Part};
pub(super) use planner::Purpose;
pub use planner::{Plan, Planner};
pub(super) use view::{SchemaView, Selected};
