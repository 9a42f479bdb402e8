//! Fetching: how a part's pages get from the source to the decoders.
//!
//! ```text
//! source --> requests --> PartStore --> PageIterator --> page feed --> leaf decoder
//! ```
//!
//! A `PartTask` is a part that is being read. A morsel's `Fetcher` merges the pages of the morsel's
//! tasks into a few large requests, and gives the tasks a `PartStore` that holds those requests. A
//! local file that is read on demand needs no such planning, so each part makes a small store of
//! its own.
//!
//! `page_source` puts a page iterator over the store. A page or dictionary is not read again if the
//! cache (`cached`) or a neighbouring morsel (`shared`) already has it. `admission` bounds what one
//! scan adds to the cache. `locate` finds the pages of a chunk that has no offset index.

mod admission;
mod cached;
mod fetcher;
mod locate;
mod page_source;
mod shared;
mod store;
mod task;

pub(super) use admission::Admission;
pub(super) use fetcher::Fetcher;
pub(super) use locate::list_known_pages;
pub(super) use page_source::PageSourceConfig;
pub(super) use shared::{SharedChunks, SplitRowGroups};
pub(super) use store::PartStore;
pub(crate) use task::FetchMode;
pub(super) use task::{PartTask, Pass};
