use super::{Context, Pruner, Step};
use crate::base::error::Result;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::Test;

/// Skips row groups by their chunks' bounds, boxes and null counts. It needs only the footer. A scan that
/// has it also leaves out the tests that those prove every row to pass.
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
