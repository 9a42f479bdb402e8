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
//! [`Scan::morsel_rows`]), although a local scan on one thread leaves row groups whole. A morsel's
//! share of one row group is called a *part*.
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
//! progress at once. The machine puts their batches in order, unless the scan is
//! [`Order::Unordered`]. Planning drops the rows outside the offset and the limit if it can, which
//! needs a scan with no filter, and the machine applies whatever remains of the two. With
//! [`Batches::of_files`], the machine plans the next file while the current file is decoded.
//!
//! Each morsel goes through these states:
//!
//! ```text
//!                                   filter columns
//! Starting --> Pruning --> Fetching --------------> Filtering
//!                 ^         |  ^  ^                     |
//!                 |         |  |  +---------------------+  other columns, where rows survived
//!                 |         v  | next rows of an out-of-order `take`
//!                 +------- Decoding --> Finished
//!       retry (also from Filtering)
//! ```
//!
//! A *retry* happens if a page is not where the offset index says. The part's remaining rows are
//! then read from whole chunks, without the index. Each part is retried at most once.
//!
//! - **Pruning** runs the pruners again on the morsel alone: when the morsel starts, if a
//!   [`DynamicFilter`] has been set, and before a retry, if the scan was pruned by a filter.
//!   Otherwise the state is skipped.
//! - **Fetching** merges the morsel's pages into a few large requests.
//!   - Under `push`, or in a stream from an async or remote source, the morsel waits until the
//!     driver has answered every request.
//!   - Under `batches` from a remote source, the decoding thread makes each request when needed.
//!   - Any other scan skips this state, and reads each page just before decoding it, so that the
//!     bytes are still in the CPU's cache.
//! - **Filtering** happens only for a remote source, and only if the bytes that may be saved are
//!   worth an extra round trip. Just the filter's columns are fetched and tested. The morsel then
//!   goes back to Fetching for the pages of the other columns that hold a surviving row.
//! - **Decoding** yields batches in the file's order, in reverse, or in the order given to
//!   [`Scan::take`]. For a reverse scan, the plan also lists the morsels last to first. If there was
//!   no Filtering, this state applies the filter, batch by batch, and decodes the other columns
//!   only for the rows that pass.
//!
//! If a wrong index may have pruned rows between two morsels, no retry can recover them, so the
//! scan fails. Any error comes out after the batches that precede it in the output, and ends the
//! scan.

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
