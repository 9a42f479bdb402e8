//! Scheduling: what runs next, and which batch comes out next. Nothing here starts a thread.
//!
//! There are two state machines. A `MorselReader` takes one morsel through the states that the
//! `scan` module's documentation describes, with `retry` handling a wrong offset index. The
//! `Machine` runs a whole scan: it plans each file, keeps the morsel readers in a `MorselQueue`,
//! and hands the driver a `Job` for any reader that can take a step. The queue bounds how many
//! morsels are in progress, keeps the batches in order, and applies the offset and the limit.
//!
//! ```text
//! Planner --morsels--> MorselQueue --lend--> Job (run by the driver)
//!                        |     ^              |
//!                        |     +--give back---+  with any batches
//!                        v
//!                  poll: batches, in order
//! ```

mod job;
mod machine;
mod morsel_reader;
mod queue;
mod retry;

pub(crate) use machine::{Action, Machine};
pub use morsel_reader::MorselReader;
pub use queue::{MorselQueue, Ticket};
#[cfg(feature = "async")]
pub(crate) use {
    job::{Job, Needs},
    machine::TURN_BYTES,
};
