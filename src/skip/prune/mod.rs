//! Skipping what a filter cannot match. Pruning never changes an answer: where metadata is absent,
//! unknown or suspect, the rows stay in the plan.

#[cfg(feature = "bloom_filter")]
mod bloom;
mod dictionary;
mod pages;
mod statistics;

#[cfg(feature = "bloom_filter")]
pub use bloom::BloomFilterPruner;
pub use dictionary::DictionaryPruner;
pub use pages::PageIndexPruner;
pub use statistics::StatisticsPruner;

use std::fmt;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::Column;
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
    pub(crate) known: &'a dyn Known,
}

/// An index or a filter, if the chunk has one.
type Loaded<T> = Result<Loading<Option<Arc<T>>>>;

/// What has been fetched for planning, and what the open file remembers.
pub(crate) trait Known: fmt::Debug + Sync + RefUnwindSafe {
    fn bytes(&self, range: Range<u64>) -> Option<Bytes>;

    fn is_remote(&self) -> bool;

    /// The entries of the dictionary page at `range`.
    fn dictionary(&self, chunk: &ColumnChunkMetaData, range: Range<u64>) -> Loaded<Column>;

    fn offset_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<OffsetIndex>;

    fn column_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<ColumnIndex>;

    #[cfg(feature = "bloom_filter")]
    fn bloom_filter(&self, chunk: &ColumnChunkMetaData) -> Loaded<BloomFilter>;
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
        self.known.bytes(range)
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

/// Collects the ranges that a pruner finds missing while it works.
struct Needs<'a> {
    known: &'a dyn Known,
    missing: Vec<Range<u64>>,
    failure: Option<Error>,
}

impl<'a> Needs<'a> {
    fn new(context: &Context<'a>) -> Self {
        Self { known: context.known, missing: Vec::new(), failure: None }
    }

    /// `None` if there is none, if it has yet to be fetched, or if it is damaged.
    fn get<T>(&mut self, loaded: Loaded<T>) -> Option<Arc<T>> {
        match loaded {
            Ok(Loading::Ready(value)) => return value,
            Ok(Loading::Needs(range)) => self.missing.push(range),
            Err(error) if error.kind() == ErrorKind::Authentication => self.failure = Some(error),
            Err(_) => {}
        }
        None
    }

    fn or_done(self, plan: AccessPlan) -> Result<Step> {
        match self.failure {
            Some(error) => Err(error),
            None if self.missing.is_empty() => Ok(Step::Done(plan)),
            None => Ok(Step::Need(self.missing)),
        }
    }
}
