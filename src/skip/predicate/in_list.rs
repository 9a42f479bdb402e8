//! The literals of an `IN`, with a cache of their bound forms.
//!
//! Binding a long list can cost more than reading a small file. The resulting set, hash table and
//! bloom filter hashes are the same for every row group and file with that type of leaf, so the
//! predicate keeps them.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::Literal;
use super::accepted::Accepted;
use super::promoted::before_promotion;
use super::value_set::ValueSet;
use crate::base::error::Result;
use crate::base::types::PhysicalType;
use crate::model::schema::{ColumnDescriptor, DataType};

/// A list of literals, and the set that the list was bound to for each leaf type so far. Clones of
/// a predicate share one `InList`.
pub(super) struct InList {
    pub(super) literals: Vec<Literal>,
    bindings: Mutex<Vec<Binding>>,
}

struct Binding {
    data_type: DataType,
    wanted_type: DataType,
    /// Part of the cache key, because bloom filters hash values in their physical type.
    physical_type: PhysicalType,
    negated: bool,
    accepted: Arc<Accepted>,
}

impl InList {
    pub(super) fn new(literals: Vec<Literal>) -> Self {
        Self { literals, bindings: Mutex::default() }
    }

    /// Returns the values of `column` that are in the list when read as the type of `wanted`. If
    /// `negated`, returns the values that are not in the list.
    pub(super) fn bind(
        &self,
        column: &ColumnDescriptor,
        wanted: &ColumnDescriptor,
        negated: bool,
    ) -> Result<Arc<Accepted>> {
        // The lock is held throughout, so that files planned in parallel bind the list only once.
        let mut bindings = self.bindings.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = bindings.iter().find(|binding| {
            binding.data_type == *column.data_type()
                && binding.physical_type == column.physical_type()
                && binding.wanted_type == *wanted.data_type()
                && binding.negated == negated
        });
        if let Some(binding) = earlier {
            return Ok(binding.accepted.clone());
        }
        let ranges = self.literals.iter().map(|literal| literal.equal_range(wanted));
        let set = ValueSet::of_comparisons(ranges.collect::<Result<_>>()?, negated);
        let set = before_promotion(set, column.data_type(), wanted.data_type());
        let accepted = Arc::new(Accepted::new(set));
        bindings.push(Binding {
            data_type: column.data_type().clone(),
            wanted_type: wanted.data_type().clone(),
            physical_type: column.physical_type(),
            negated,
            accepted: accepted.clone(),
        });
        Ok(accepted)
    }
}

impl fmt::Debug for InList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.literals.fmt(f)
    }
}
