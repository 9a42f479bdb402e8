//! Reads a file as batches of columns.
//!
//! Build a [`Scan`] with [`ParquetFile::scan`], and run it in one of three ways:
//!
//! | Driver | Who fetches the bytes | Who decodes |
//! |---|---|---|
//! | [`Scan::batches`] | The scan, with blocking reads | rayon and the calling thread |
//! | `Scan::stream` (feature `async`) | The scan, with async reads | rayon |
//! | [`Scan::push`] | You | The calling thread |
//!
//! To schedule the work yourself, take a [`Reader`], ask it for a [`Plan`], and run each [`Morsel`]
//! wherever you like. A [`MorselQueue`] keeps their batches in order.
//!
//! # How a scan works
//!
//! A scan first *plans*: its pruners use statistics, bloom filters and the page index to rule out
//! rows, and the rest are cut into *morsels*. A morsel is about 100,000 rows that can be decoded
//! independently of all others. Its share of one row group is called a *part*.
//!
//! All three drivers run the same state machine. The machine does no IO, starts no thread and
//! decodes nothing. It only tells its driver what to do next:
//!
//! ```text
//!                     +--> Needs(requests)   the driver fetches them, and answers each
//! Scan --> Machine ---+--> Work(job)         the driver runs it anywhere, and hands it back
//!                     +--> Batch | Done      the driver gives it to the caller
//! ```
//!
//! A job is either one step of planning or a few steps of one morsel. Several morsels are under way
//! at once, and the machine puts their batches in order and applies the offset and the limit. Each
//! morsel goes through these states:
//!
//! ```text
//!                                   filter columns
//! Starting --> Pruning --> Fetching --------------> Filtering
//!                 ^         |  ^  ^                     |
//!                 |         |  |  +---------------------+  other columns, where rows survived
//!                 |         v  | next rows of a `take`
//!                 +------- Decoding --> Finished
//!            false offset index
//! ```
//!
//! - **Pruning** runs the pruners again on the morsel alone. That happens at its start if a
//!   [`DynamicFilter`] has been set, and before a retry. Otherwise the state is skipped.
//! - **Fetching** merges the morsel's pages into a few large requests. Under `push`, and in a stream
//!   from an async source, the morsel then waits until the driver has answered them all. With a
//!   blocking source it does not wait: the decoding thread reads each page or request when it gets
//!   there, so the bytes are still in its CPU cache when it decodes them.
//! - **Filtering** happens only for a remote source, and only if it may save more than a round trip
//!   costs. Just the filter's columns are fetched and tested. The morsel then goes back to Fetching
//!   for those pages of the other columns that hold a surviving row.
//! - **Decoding** yields batches in the file's order, in reverse, or in the order given to
//!   [`Scan::take`]. If there was no Filtering, it applies the filter itself, batch by batch, and
//!   decodes the other columns only for the rows that pass.
//!
//! If a page is not where the offset index says, the morsel retries once: the rows of that part that
//! it has not yet yielded are read again from whole chunks, without the index. Any other error ends
//! the scan, after the batches that come before it.

// | Folder     | Job                                                             |
// |------------|-----------------------------------------------------------------|
// | `plan`     | Prunes the rows, and splits them into morsels                   |
// | `fetch`    | Chooses the requests for a morsel, and feeds pages to decoders  |
// | `decode`   | Filters and decodes a morsel's parts, in one of three orders    |
// | `schedule` | The state machines: one for the scan, and one for each morsel   |

mod batches;
mod builder;
mod decode;
mod fetch;
mod file;
mod metrics;
mod open;
mod plan;
mod push;
mod reader;
#[cfg(feature = "derive")]
mod records;
mod schedule;

pub use batches::Batches;
pub use builder::{Order, Scan};
pub use file::ParquetFile;
pub(crate) use file::if_sound;
pub use metrics::Metrics;
pub use open::OpenOptions;
pub use plan::{DynamicFilter, Morsel, Plan, Planner};
pub use push::{PushScan, PushStep};
pub use reader::Reader;
#[cfg(feature = "derive")]
pub use records::Records;
pub use schedule::{MorselQueue, MorselReader, Ticket};
#[cfg(feature = "async")]
pub(crate) use {
    fetch::FetchMode,
    file::Loader,
    schedule::{Action, Job, Machine, Needs, TURN_BYTES},
};
