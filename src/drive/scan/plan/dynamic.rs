//! Filters that tighten while a scan runs.

use std::sync::{Arc, Mutex};

use crate::base::locks::lock;
use crate::skip::predicate::Predicate;

/// A condition that tightens while a scan runs, as a top-k's threshold does. Clones share it.
///
/// It prunes every morsel that has not started and, if the scan reads all its columns anyway, drops
/// the failing rows of every batch not yet decoded. Other rows that fail it may still come.
#[derive(Debug, Clone, Default)]
pub struct DynamicFilter(Arc<Mutex<Option<Arc<Predicate>>>>);

impl DynamicFilter {
    /// Replaces the condition.
    pub fn set(&self, predicate: Predicate) {
        *lock(&self.0) = Some(Arc::new(predicate));
    }
}

/// All the dynamic filters of a scan.
#[derive(Clone, Default)]
pub(crate) struct DynamicFilters(pub(crate) Vec<DynamicFilter>);

impl DynamicFilters {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The conditions that have been set so far.
    pub(crate) fn latest(&self) -> Vec<Arc<Predicate>> {
        self.0.iter().filter_map(|filter| lock(&filter.0).clone()).collect()
    }

    /// Their conjunction, unless none has been set.
    pub(crate) fn all(&self) -> Option<Predicate> {
        self.latest().into_iter().map(Arc::unwrap_or_clone).reduce(Predicate::and)
    }
}
