//! The plan node of a scan. It is DataFusion's own, except that once a limit counts its rows, it keeps
//! them in their order. A file source cannot see to that, since it is not told of limits.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SortOrderPushdownResult,
    StatisticsArgs,
};

use crate::source::Source;
use crate::{Expr, Plan};

#[derive(Debug)]
pub struct Scan {
    inner: Plan,
    /// Whether a limit was put on this node, or on a filter just above it.
    is_beneath_limit: bool,
}

impl Scan {
    pub fn plan(config: FileScanConfig) -> Plan {
        let is_beneath_limit = config.limit.is_some();
        Arc::new(Self { inner: DataSourceExec::from_data_source(config), is_beneath_limit })
    }

    /// `plan`, told of the filters that the logical plan has on its table.
    pub fn with_planned_filters(plan: Plan, filters: Vec<Expr>) -> Plan {
        if filters.is_empty() || !plan.is::<DataSourceExec>() {
            return plan;
        }
        let is_beneath_limit = plan.fetch().is_some();
        let inner = with_source(plan, |source| source.with_planned_filters(filters));
        Arc::new(Self { inner, is_beneath_limit })
    }

    fn with_inner(&self, inner: Plan) -> Plan {
        let is_beneath_limit = self.is_beneath_limit || inner.fetch().is_some();
        Arc::new(Self { inner, is_beneath_limit })
    }
}

/// `plan`, with `change` made to the description of its files.
fn rebuilt(plan: Plan, change: impl FnOnce(&mut FileScanConfig)) -> Plan {
    let Some(scan) = plan.downcast_ref::<DataSourceExec>() else { return plan };
    let Some(config) = scan.data_source().downcast_ref::<FileScanConfig>() else { return plan };
    let mut config = config.clone();
    change(&mut config);
    DataSourceExec::from_data_source(config)
}

/// `plan`, with what `change` makes of its source.
fn with_source(plan: Plan, change: impl FnOnce(&Source) -> Source) -> Plan {
    rebuilt(plan, |config| {
        if let Some(source) = config.file_source.downcast_ref() {
            config.file_source = Arc::new(change(source));
        }
    })
}

/// The engine asks a source for the order of its files only if the partitions share a queue, which
/// those of a scan with a declared order do not.
fn put_best_files_first(config: &mut FileScanConfig) {
    for group in &mut config.file_groups {
        *group = config.file_source.reorder_files(group.files().to_vec()).into();
    }
}

impl DisplayAs for Scan {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt_as(format, f)
    }
}

impl ExecutionPlan for Scan {
    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offer: ChildPushdownResult,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Plan>> {
        let mut answer = self.inner.handle_child_pushdown_result(phase, offer, config)?;
        answer.updated_node = answer.updated_node.map(|inner| self.with_inner(inner));
        Ok(answer)
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
    ) -> Result<SortOrderPushdownResult<Plan>> {
        // Reading the files in another order would give the limit other rows.
        if self.is_beneath_limit {
            return Ok(SortOrderPushdownResult::Unsupported);
        }
        let answer = match self.inner.try_pushdown_sort(order)? {
            SortOrderPushdownResult::Inexact { inner } => {
                SortOrderPushdownResult::Inexact { inner: rebuilt(inner, put_best_files_first) }
            }
            other => other,
        };
        Ok(answer.map(|inner| self.with_inner(inner)))
    }

    /// The optimiser calls this on the node that it has just given a limit, and a filter passes
    /// the call down. Nothing else tells a scan of a limit on that filter.
    fn with_preserve_order(&self, preserve_order: bool) -> Option<Plan> {
        // The limit may need no order, but a merge above may still rely on the declared one.
        let preserve_order = preserve_order || self.properties().output_ordering().is_some();
        let inner = self.inner.with_preserve_order(preserve_order)?;
        Some(Arc::new(Self { inner, is_beneath_limit: true }))
    }

    /// Ballista finds the files of a task by looking for a `DataSourceExec`.
    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.inner.as_ref())
    }

    fn name(&self) -> &str {
        self.inner.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.inner.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.inner.apply_expressions(visit)
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        // A dynamic filter would still hold what the last run has learnt.
        let inner = with_source(self.inner.clone().reset_state()?, Source::without_dynamic_filters);
        Ok(self.with_inner(inner))
    }

    fn repartitioned(&self, partitions: usize, config: &ConfigOptions) -> Result<Option<Plan>> {
        Ok(self.inner.repartitioned(partitions, config)?.map(|inner| self.with_inner(inner)))
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Plan> {
        self.inner.with_fetch(limit).map(|inner| self.with_inner(inner))
    }

    fn fetch(&self) -> Option<usize> {
        self.inner.fetch()
    }

    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Plan>> {
        Ok(self.inner.try_swapping_with_projection(projection)?.map(|inner| self.with_inner(inner)))
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        arguments: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.inner.statistics_from_inputs(inputs, arguments)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.inner.execute(partition, context)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.inner.metrics()
    }
}
