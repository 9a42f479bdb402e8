//! Working out what need not be read. It asks for bytes and reads none, and imports `format` and
//! below, but not `io` or `cpu`.

pub mod evolution;
pub mod predicate;
pub mod projection;
pub mod prune;
