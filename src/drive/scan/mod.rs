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
//! wherever you like. A [`MorselQueue`] keeps the morsels' batches in order.
//!
//! # How a scan works
//!
//! A scan first *plans*. *Pruners* use statistics, bloom filters, the page index and dictionaries
//! to rule out rows, and the remaining rows are split into *morsels*. A morsel is a set of rows
//! that can be decoded independently of all others, typically up to 100,000 (see
//! [`Scan::morsel_rows`]). A morsel's share of one row group is called a *part*.
//!
//! All three drivers run the same state machine. The machine does no IO, starts no thread and
//! decodes nothing. It only tells the driver what to do next:
//!
//! ```text
//!                     +--> Needs(requests)   the driver fetches them, and answers each
//! Scan --> Machine ---+--> Work(job)         the driver runs it anywhere, and hands it back
//!                     +--> Batch | Done      the driver gives it to the caller
//! ```
//!
//! A job is either one step of planning or a few steps of one morsel. Several morsels are in
//! progress at once, and the machine puts their batches in order and applies the offset and the
//! limit. Each morsel goes through these states:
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
//! - **Pruning** runs the pruners again on the morsel alone. That happens when the morsel starts if
//!   a [`DynamicFilter`] has been set, and before a retry if the false index may have pruned rows.
//!   Otherwise the state is skipped.
//! - **Fetching** merges the morsel's pages into a few large requests. Under `push`, and in a
//!   stream from an async or remote source, the morsel then waits until the driver has answered every
//!   request. Otherwise the morsel does not wait, and with a local source this state is
//!   skipped. The decoding thread then reads each page or request just before decoding it, so the
//!   bytes are still in that thread's CPU cache.
//! - **Filtering** happens only for a remote source, and only if the bytes that may be saved are
//!   worth an extra round trip. Just the filter's columns are fetched and tested. The morsel then
//!   goes back to Fetching for the pages of the other columns that hold a surviving row.
//! - **Decoding** yields batches in the file's order, in reverse, or in the order given to
//!   [`Scan::take`]. If there was no Filtering, this state applies the filter, batch by batch, and
//!   decodes the other columns only for the rows that pass.
//!
//! If Filtering or Decoding finds that a page is not where the offset index says, the part is
//! retried once: the part's remaining rows are read from whole chunks, without the index. There is
//! no retry if the false index may have pruned rows that lie between two morsels. That error, like
//! any other, ends the scan after the batches that were made before it.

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
