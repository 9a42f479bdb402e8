//! Filters that tighten while a scan runs.

use std::sync::{Arc, Mutex};

use crate::base::locks::lock;
use crate::skip::predicate::Predicate;

/// A condition that tightens while a scan runs, such as the threshold of a top-k sort. Clones share
/// the condition.
///
/// The condition prunes every morsel that has not started. If the scan reads all the condition's
/// columns anyway, failing rows are also dropped from every batch that is not yet decoded. The scan
/// may still yield other rows that fail the condition. From a remote source, that includes rows that
/// it takes both a filter's column and an output column to rule out.
#[derive(Debug, Clone, Default)]
pub struct DynamicFilter(Arc<Mutex<Option<Condition>>>);

#[derive(Debug, Clone)]
struct Condition {
    predicate: Arc<Predicate>,
    tests_rows: bool,
}

impl DynamicFilter {
    /// Replaces the condition.
    pub fn set(&self, predicate: Predicate) {
        *lock(&self.0) = Some(Condition { predicate: Arc::new(predicate), tests_rows: true });
    }

    /// Replaces the condition with one that prunes morsels, but does not test single rows. That
    /// suits a loose condition, such as the range of a join's keys.
    pub fn prune_by(&self, predicate: Predicate) {
        *lock(&self.0) = Some(Condition { predicate: Arc::new(predicate), tests_rows: false });
    }
}

/// All the dynamic filters of a scan.
#[derive(Clone, Default)]
pub(crate) struct DynamicFilters(pub(crate) Vec<DynamicFilter>);

impl DynamicFilters {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn conditions(&self) -> impl Iterator<Item = Condition> {
        self.0.iter().filter_map(|filter| lock(&filter.0).clone())
    }

    /// Returns the current conditions that rows are tested against.
    pub(crate) fn for_rows(&self) -> Vec<Arc<Predicate>> {
        self.conditions().filter(|one| one.tests_rows).map(|one| one.predicate).collect()
    }

    /// Returns the `AND` of the current conditions, or `None` if no filter has been set.
    pub(crate) fn all(&self) -> Option<Predicate> {
        self.conditions().map(|one| Arc::unwrap_or_clone(one.predicate)).reduce(Predicate::and)
    }
}
