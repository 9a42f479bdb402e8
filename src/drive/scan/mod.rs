//! Reading a file as batches: plan, split into morsels, and decode them on rayon.
//!
//! [`Scan::batches`] does all three. To schedule the work yourself, take a [`Reader`], ask it for a
//! [`Plan`], and run each [`Morsel`] wherever you like, with a [`MorselQueue`] to keep them in order.

mod backward;
mod batches;
mod builder;
mod conjuncts;
mod dynamic;
mod feed;
mod fetching;
mod file;
mod filtering;
mod indexes;
mod metrics;
mod morsel;
mod morsel_reader;
mod open;
mod part;
mod picking;
mod planner;
mod queue;
mod reader;
#[cfg(feature = "derive")]
mod records;
mod retry;
mod sizing;
mod split;
#[cfg(feature = "variant")]
mod variants;
mod view;
mod walk;

pub use batches::Batches;
pub use builder::{Order, Scan};
pub use dynamic::DynamicFilter;
pub use file::ParquetFile;
pub(crate) use file::if_sound;
pub use metrics::Metrics;
pub use morsel::Morsel;
pub use morsel_reader::MorselReader;
pub use open::OpenOptions;
pub use planner::{Plan, Planner};
pub use queue::{MorselQueue, Ticket};
pub use reader::Reader;
#[cfg(feature = "derive")]
pub use records::Records;
#[cfg(feature = "async")]
pub(crate) use {fetching::Fetching, file::Loader};
