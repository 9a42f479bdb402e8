//! Prunes row groups by the statistics in the footer.

use super::{Context, Pruner, Step};
use crate::base::error::Result;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::Test;

/// Skips row groups by their chunks' min/max, bounding boxes and null counts. Needs only the
/// footer.
///
/// A scan with this pruner also skips a row-by-row test when the statistics prove that every row
/// passes.
#[derive(Debug, Clone, Copy, Default)]
pub struct StatisticsPruner;

impl Pruner for StatisticsPruner {
    fn name(&self) -> &str {
        "statistics"
    }

    fn trusts_statistics(&self) -> bool {
        true
    }

    fn needs_filter(&self) -> bool {
        true
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut pruned = plan.clone();
        for index in plan.row_groups() {
            let group = context.metadata().row_group(index)?;
            let may_match =
                |test: &Test| test.may_match_chunk(&group.column(test.column().index())?);
            if !context.filter().may_match(may_match)? {
                pruned.skip(index);
            }
        }
        Ok(Step::Done(pruned))
    }
}
