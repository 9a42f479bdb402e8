//! Fetching: how a part's pages get from the source to its decoders.
//!
//! ```text
//! source --> requests --> PartStore --> PageIterator --> page feed --> leaf decoder
//! ```
//!
//! A morsel's `Fetcher` turns the pages that its parts list into a few large requests, and gives each
//! `PartTask` a `PartStore` that holds them. A local file that is read on demand needs no planning,
//! so each part makes a small store of its own. `page_source` puts a page iterator over the store,
//! and skips whatever a neighbouring morsel or the cache has already decompressed.

mod fetcher;
mod locate;
mod page_source;
mod shared;
mod store;
mod task;

pub(crate) use fetcher::FetchMode;
pub(super) use fetcher::Fetcher;
pub(super) use page_source::PageSourceConfig;
pub(super) use shared::{SharedChunks, SplitRowGroups};
pub(super) use store::PartStore;
pub(super) use task::{PartTask, Pass};
