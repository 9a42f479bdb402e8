//! Schema evolution: reads a file with the schema of a table whose columns have been renamed,
//! moved, added, dropped or widened since the file was written.
//!
//! Describe the table's schema with a [`Target`], and pass that to
//! [`Scan::read_as`](crate::scan::Scan::read_as).

// ```text
// Target + file's schema --> Mapping --+--> Filter       tests of the file's own leaves
//                                      +--> Conversion   the file's columns -> the target's
// ```
//
// Batches are converted after filtering. The predicate is translated to the stored types instead,
// so every pruner works unchanged, and only the rows that pass are promoted.
//
// Leaves are matched by type, not by value as typed rows are. A table's schema promises that every
// old file can be read, so a lossy pair of types is refused whatever values the file holds.

mod convert;
mod mapping;
mod target;

pub(crate) use convert::Conversion;
pub(crate) use mapping::Mapping;
pub use target::Target;
