//! Decides which parts of a file a scan can skip.
//!
//! | Module       | Decides                                                        |
//! |--------------|----------------------------------------------------------------|
//! | `projection` | Which leaves to read                                           |
//! | `predicate`  | Which values pass a filter, and whether statistics allow any   |
//! | `prune`      | Which row groups and pages may hold a row that passes          |
//! | `evolution`  | Which of the file's leaves supply the fields of another schema |
//!
//! Nothing here does IO. A pruner returns the byte ranges that it needs, so blocking and async
//! scans share the same code. This layer imports `format` and below, but not `io` or `cpu`.

pub mod evolution;
pub mod predicate;
pub mod projection;
pub mod prune;
