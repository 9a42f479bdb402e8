//! Pruning: skips the row groups and pages in which no row can match a filter.
//!
//! A scan runs its [`Pruner`]s in order, and each narrows the [`AccessPlan`] from the one before.
//! Pruning never changes a result: where metadata is absent, unknown or suspect, the rows stay in
//! the plan.
//!
//! | Pruner | Reads | Skips |
//! |---|---|---|
//! | [`StatisticsPruner`] | The footer | Row groups |
//! | `BloomFilterPruner` (feature `bloom_filter`) | Bloom filters | Row groups |
//! | [`PageIndexPruner`] | Column and offset indexes | Pages |
//! | [`DictionaryPruner`] | Small dictionary pages | Row groups |
//!
//! A pruner does no IO, so the same code serves blocking and async scans. To get bytes, a pruner
//! returns [`Step::Need`] and is called again. The built-in pruners use the same [`Context`] that a
//! custom pruner gets:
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

/// Removes rows from a scan's plan.
///
/// A pruner does no IO. It asks for byte ranges, and is called again once the bytes are in its
/// [`Context`]. `examples/custom_pruner.rs` shows a pruner that uses a custom index.
pub trait Pruner: Send + Sync {
    /// The pruner's name in metrics.
    fn name(&self) -> &str;

    /// Returns `true` if a scan with no filter should skip this pruner. Default: `false`.
    fn needs_filter(&self) -> bool {
        false
    }

    /// Returns `true` if a scan with this pruner may also skip a row-by-row test when a chunk's
    /// statistics prove that every row passes. Default: `false`.
    fn trusts_statistics(&self) -> bool {
        false
    }

    /// Either asks for bytes, or returns what is left of `plan`. A scan may also call this before
    /// the pruner's turn, to learn which bytes to fetch.
    ///
    /// # Errors
    ///
    /// The built-in pruners fail as [`FileMetaData::row_group`] and
    /// [`RowGroupMetaData::column`](crate::format::metadata::RowGroupMetaData::column) do. A
    /// damaged index or bloom filter is ignored, and its rows stay in the plan. But an encrypted
    /// one that has been tampered with is an `Authentication` error.
    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step>;
}

/// The result of [`Pruner::prune`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Step {
    /// The pruner needs these byte ranges of the file, and must then be called again.
    Need(Vec<Range<u64>>),
    /// The pruner has finished. Only the rows in this plan need to be read.
    Done(AccessPlan),
}

/// The inputs of a [`Pruner`]: the footer, the filter, and the bytes fetched so far.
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

    /// The scan's filter. If the scan has none, the result has no tests and passes every row.
    pub fn filter(&self) -> &'a Filter {
        self.filter
    }

    /// Returns the bytes of `range`, or `None` if they have not been fetched. A range that extends
    /// past the end of the file is truncated.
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

/// Returns the pruners that a scan uses by default, cheapest first.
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
    /// Returns the pruner's result: [`Step::Need`] if any lookup lacked bytes, and otherwise
    /// [`Step::Done`] with `plan`.
    ///
    /// # Errors
    ///
    /// `Authentication` if a lookup found that an encrypted structure has been tampered with.
    pub fn finish(self, plan: AccessPlan) -> Result<Step> {
        match self.failure {
            Some(error) => Err(error),
            None if self.missing.is_empty() => Ok(Step::Done(plan)),
            None => Ok(Step::Need(self.missing)),
        }
    }
}
