use super::{Context, Pruner, Step};
use crate::error::Result;
use crate::selection::AccessPlan;
use crate::statistics::Statistics;

/// Skips row groups by their chunks' bounds and null counts. It needs only the footer.
#[derive(Debug, Clone, Copy, Default)]
pub struct StatisticsPruner;

impl Pruner for StatisticsPruner {
    fn name(&self) -> &str {
        "statistics"
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut pruned = plan.clone();
        for index in plan.row_groups() {
            let group = context.metadata().row_group(index)?;
            if !context.filter().may_match(|test| {
                Ok(test
                    .may_match(&Statistics::of_chunk(&group.column(test.column().index())?))?
                    .get(0))
            })? {
                pruned.skip(index);
            }
        }
        Ok(Step::Done(pruned))
    }
}
