//! Planning: which rows a scan reads, and how they are cut into morsels.
//!
//! `view` binds the scan's projection and filters to the file's schema. The `Planner` then starts from
//! the rows that the caller selected, and lets each pruner narrow them. It does no IO: when a pruner
//! needs an index, the planner says which bytes those are, and is called again once it has them.
//! Last, `split` cuts what is left into morsels, of the size that `sizing` chooses.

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
