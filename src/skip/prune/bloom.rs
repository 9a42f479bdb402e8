//! Prunes row groups by their bloom filters.

use super::{Context, Pruner, Step};
use crate::base::error::Result;
use crate::format::bloom_filter::BloomFilter;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::{Literal, Test};

impl BloomFilter {
    /// Returns `true` if the chunk may contain `value`, and `false` if it certainly does not.
    ///
    /// # Errors
    ///
    /// `Misuse` if `value` cannot be compared with the column's type.
    pub fn may_contain(&self, value: impl Into<Literal>) -> Result<bool> {
        self.may_contain_any(&value.into().to_column(self.column())?)
    }
}

/// Skips row groups whose bloom filters lack every value that a test such as `=` or `IN` accepts.
#[derive(Debug, Clone, Copy, Default)]
pub struct BloomFilterPruner;

impl Pruner for BloomFilterPruner {
    fn name(&self) -> &str {
        "bloom_filter"
    }

    fn needs_filter(&self) -> bool {
        true
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut pruned = plan.clone();
        let mut indexes = context.indexes();
        for index in plan.row_groups() {
            let group = context.metadata().row_group(index)?;
            let may_match = |test: &Test| {
                let chunk = group.column(test.column().index())?;
                if test.is_ruled_out_in(&chunk) {
                    return Ok(false);
                }
                // A bloom filter does not record nulls.
                if chunk.bloom_filter_range().is_none() || test.accepts_null() {
                    return Ok(true);
                }
                let Some(probe) = test.bloom_probe() else { return Ok(true) };
                // A date in the legacy calendar was hashed before rebasing, so a miss proves
                // nothing.
                Ok(indexes.bloom_filter(&chunk).is_none_or(|filter| {
                    filter.may_match(probe)
                        || test.listed().is_some_and(|values| filter.hashed_others_for(values))
                }))
            };
            if !context.filter().may_match(may_match)? {
                pruned.skip(index);
            }
        }
        indexes.finish(pruned)
    }
}
