//! The sinks that the library provides for writers. Any other `Write` also works as a sink.

mod atomic;

pub use atomic::AtomicFile;
