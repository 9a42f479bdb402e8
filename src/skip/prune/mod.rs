//! Pruning: leaving out the row groups and pages that a filter cannot match.
//!
//! A scan runs its [`Pruner`]s in order, and each narrows the [`AccessPlan`] that the one before
//! left. Pruning never changes an answer: where metadata is absent, unknown or suspect, the rows stay
//! in the plan. The built-in pruners use only what [`Context`] gives to yours.
//!
//! ```
//! use marquetry::prune::{Context, Pruner, Step};
//! use marquetry::selection::AccessPlan;
//!
//! /// Keeps only the rows of the first page of each row group, as a sample.
//! struct FirstPages;
//!
//! impl Pruner for FirstPages {
//!     fn name(&self) -> &str {
//!         "first_pages"
//!     }
//!
//!     fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> marquetry::Result<Step> {
//!         let mut indexes = context.indexes();
//!         let mut sample = plan.clone();
//!         for group in plan.row_groups() {
//!             let chunk = context.metadata().row_group(group)?.column(0)?;
//!             if let Some(offsets) = indexes.offset_index(&chunk) {
//!                 let rows = offsets.pages().first().map(|page| page.rows());
//!                 sample.select(group, &marquetry::selection::RowSelection::from_ranges(rows));
//!             }
//!         }
//!         indexes.finish(sample)
//!     }
//! }
//! ```

#[cfg(feature = "bloom_filter")]
mod bloom;
mod dictionary;
mod indexes;
mod pages;
mod statistics;

#[cfg(feature = "bloom_filter")]
pub use bloom::BloomFilterPruner;
pub use dictionary::DictionaryPruner;
pub(crate) use indexes::IndexProvider;
pub use indexes::Indexes;
pub use pages::PageIndexPruner;
pub use statistics::StatisticsPruner;

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::format::metadata::FileMetaData;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::Filter;

/// Narrows a plan. It does no IO: it asks for the byte ranges that it needs, and is called again
/// once they are in its [`Context`]. `examples/custom_pruner.rs` plugs in an index of its own.
pub trait Pruner: Send + Sync {
    /// Its name in metrics.
    fn name(&self) -> &str;

    /// Whether it is left out of a scan that has no filter. Default: it runs in every scan.
    fn needs_filter(&self) -> bool {
        false
    }

    /// Whether a scan that has it also leaves out the row tests that a chunk's statistics prove every
    /// row to pass. Default: it does not.
    fn trusts_statistics(&self) -> bool {
        false
    }

    /// Either asks for bytes, or returns what is left of `plan`. It may also be called ahead of its
    /// turn, to learn what it will need.
    ///
    /// # Errors
    ///
    /// The built-in pruners fail as [`FileMetaData::row_group`] and
    /// [`RowGroupMetaData::column`](crate::format::metadata::RowGroupMetaData::column) do. A damaged
    /// index or bloom filter is no error: its rows stay in the plan. An encrypted one that was
    /// changed is `Authentication`.
    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step>;
}

/// A [`Pruner`]'s answer.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Step {
    /// These ranges of the file are needed first.
    Need(Vec<Range<u64>>),
    /// Only this needs to be read.
    Done(AccessPlan),
}

/// What a [`Pruner`] can see.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub(crate) metadata: &'a FileMetaData,
    pub(crate) filter: &'a Filter,
    pub(crate) provider: &'a dyn IndexProvider,
}

impl<'a> Context<'a> {
    /// The file's footer.
    pub fn metadata(&self) -> &'a FileMetaData {
        self.metadata
    }

    /// The scan's filter. Without one, this has no tests and passes every row.
    pub fn filter(&self) -> &'a Filter {
        self.filter
    }

    /// The bytes of `range`, if they have been fetched. They stop short at the end of the file.
    pub fn bytes(&self, range: Range<u64>) -> Option<Bytes> {
        self.provider.bytes(range)
    }

    /// Starts looking up the file's indexes, bloom filters and dictionaries.
    pub fn indexes(&self) -> Indexes<'a> {
        Indexes::new(self.provider)
    }

    /// Whether the file's source [is remote](crate::read::Source::is_remote), so that each request
    /// costs a round trip.
    pub fn is_remote(&self) -> bool {
        self.provider.is_remote()
    }
}

/// The pruners that a scan uses unless it is given others, cheapest first.
pub fn default_pruners() -> Vec<Arc<dyn Pruner>> {
    vec![
        Arc::new(StatisticsPruner),
        #[cfg(feature = "bloom_filter")]
        Arc::new(BloomFilterPruner),
        Arc::new(PageIndexPruner),
        Arc::new(DictionaryPruner::default()),
    ]
}

impl Indexes<'_> {
    /// The pruner's answer: `plan`, unless a lookup found bytes missing.
    ///
    /// # Errors
    ///
    /// `Authentication` if an encrypted structure that was looked up has been changed.
    pub fn finish(self, plan: AccessPlan) -> Result<Step> {
        match self.failure {
            Some(error) => Err(error),
            None if self.missing.is_empty() => Ok(Step::Done(plan)),
            None => Ok(Step::Need(self.missing)),
        }
    }
}
