//! A scan as the optimiser sees it: what has been pushed into it, and how it is cut up.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroupPartitioner, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::functions::core::file_row_index::FileRowIndexFunc;
use datafusion::functions::core::input_file_name::InputFileNameFunc;
use datafusion::object_store::ObjectStore;
use datafusion::physical_expr::expressions::LambdaExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, PhysicalSortExpr, conjunction,
};
use datafusion::physical_expr_adapter::rewrite::expr_references_scalar_udf;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, SortOrderPushdownResult};

use crate::Expr;
use crate::casts::Coercion;
use crate::dynamic::{DynamicFilters, Guarded, is_dynamic};
use crate::file_plan::{MORSEL_BYTES, MORSEL_ROWS};
use crate::files::Footers;
use crate::opener::{OpenFiles, Opener};
use crate::operands::Operand;
use crate::query::Query;
use crate::top_k;

#[derive(Clone)]
pub struct Source {
    pub query: Query,
    /// The filters that the logical plan has on this table. With no guard, the engine may offer those
    /// of another table too, so only these are taken.
    planned_filters: Vec<Expr>,
    open_files: Arc<OpenFiles>,
    metrics: ExecutionPlanMetricsSet,
}

/// A subquery's result lives in the plan above the scan, and cannot travel with it.
fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|part| Ok(part.is::<ScalarSubqueryExpr>())).unwrap_or(true)
}

/// Whether `filter` gives the same for a row however often it is asked, from the row's columns alone.
/// The variables of a lambda are numbered after all the columns, which a scan leaves out.
fn can_test_rows(filter: &Expr) -> bool {
    !is_volatile(filter)
        && !expr_references_scalar_udf::<FileRowIndexFunc>(filter)
        && !expr_references_scalar_udf::<InputFileNameFunc>(filter)
        && !filter.exists(|part| Ok(part.is::<LambdaExpr>())).unwrap_or(true)
}

impl Source {
    pub fn new(schema: TableSchema, footers: Footers, coercion: Coercion) -> Self {
        let columns = Vec::from_iter(0..schema.table_schema().fields().len());
        let query = Query {
            projection: ProjectionExprs::from_indices(&columns, schema.table_schema()),
            schema,
            footers,
            cache: None,
            coercion,
            filters: Vec::new(),
            hints: Vec::new(),
            dynamic: DynamicFilters::default(),
            read_first: Vec::new(),
            limit: None,
            batch_size: 8192,
        };
        Self {
            query,
            planned_filters: Vec::new(),
            open_files: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    pub fn with_planned_filters(&self, planned_filters: Vec<Expr>) -> Self {
        Self { planned_filters, ..self.variant() }
    }

    pub fn without_dynamic_filters(&self) -> Self {
        let mut source = self.variant();
        source.query.dynamic = DynamicFilters::default();
        source
    }

    /// A copy to change, which therefore shares no plan with this one.
    fn variant(&self) -> Self {
        Self { open_files: Arc::default(), ..self.clone() }
    }
}

/// Cuts a share of a file into slices of about a morsel each, for idle partitions to take in turn.
fn slices(file: &PartitionedFile) -> impl Iterator<Item = PartitionedFile> {
    let (start, end) = file.range();
    let size = file.object_meta.size;
    let rows = file.statistics.as_ref().and_then(|known| known.num_rows.get_value());
    let morsels = rows.map_or(1, |&rows| (rows as u64).div_ceil(MORSEL_ROWS).max(1));
    let step = (size / morsels).clamp(16 << 10, MORSEL_BYTES);
    (start..end)
        .step_by(step as usize)
        .map(move |from| file.clone().with_range(from as i64, end.min(from + step) as i64))
}

impl FileSource for Source {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(Opener::new(&self.query, self.open_files.clone(), store, scan, partition)?))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.query.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        let mut source = self.clone();
        source.query.batch_size = batch_size;
        Arc::new(source)
    }

    fn filter(&self) -> Option<Expr> {
        // The engine takes this to hold for every row, so a hint only shows that rows may be dropped.
        let drops_rows = !self.query.filters.is_empty()
            || !self.query.hints.is_empty()
            || !self.query.dynamic.is_empty();
        drops_rows.then(|| conjunction(self.query.filters.clone()))
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.query.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "marquetry"
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) =
            if format == DisplayFormatType::TreeRender { ("", "\n") } else { (", ", "") };
        let hints =
            Vec::from_iter(self.query.hints.iter().chain(self.query.dynamic.exprs()).cloned());
        let lists = [("filter", &self.query.filters), ("prune_by", &hints)];
        let mut lists = lists.into_iter().filter(|(_, exprs)| !exprs.is_empty());
        lists.try_for_each(|(name, exprs)| {
            write!(f, "{before}{name}={}{after}", conjunction(exprs.clone()))
        })?;
        self.query
            .read_first
            .iter()
            .try_for_each(|key| write!(f, "{before}read_first={key}{after}"))
    }

    fn repartitioned(
        &self,
        partitions: usize,
        least_bytes: usize,
        ordering: Option<LexOrdering>,
        scan: &FileScanConfig,
    ) -> Result<Option<FileScanConfig>> {
        let groups = FileGroupPartitioner::new()
            .with_target_partitions(partitions)
            .with_repartition_file_min_size(least_bytes)
            .with_preserve_order_within_groups(ordering.is_some())
            .repartition_file_groups(&scan.file_groups);
        let Some(mut groups) = groups else { return Ok(None) };
        if ordering.is_none() {
            groups = groups.iter().map(|group| group.iter().flat_map(slices).collect()).collect();
        }
        let mut scan = scan.clone();
        scan.file_groups = groups;
        Ok(Some(scan))
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Expr>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let mut source = self.variant();
        let guarded = config.extensions.get::<Guarded>();
        let push = |filter: Expr| {
            if guarded.is_none() && !self.planned_filters.contains(&filter) {
                return PushedDown::No;
            }
            if let Some(guarded) = guarded.filter(|_| is_dynamic(&filter)) {
                if !has_subquery(&filter) && can_test_rows(&filter) {
                    source.query.dynamic.offer(filter, guarded);
                }
            } else if has_subquery(&filter) {
                if !source.query.hints.contains(&filter) {
                    source.query.hints.push(filter);
                }
            } else if can_test_rows(&filter) {
                source.query.filters.push(filter);
                return PushedDown::Yes;
            }
            PushedDown::No
        };
        let answers = filters.into_iter().map(push).collect();
        Ok(FilterPushdownPropagation::with_parent_pushdown_result(answers)
            .with_updated_node(Arc::new(source)))
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
        known: &EquivalenceProperties,
    ) -> Result<SortOrderPushdownResult<Arc<dyn FileSource>>> {
        let keys = match order {
            // The guard asks on behalf of `MIN` and `MAX`, and each key is one of those.
            _ if self.query.dynamic.feed_min_or_max() => order,
            // A sort can stop early on rows that are in the order of its first key, so those stay so.
            [first, ..] if !known.ordering_satisfy([first.clone()])? => &order[..1],
            _ => &[],
        };
        let mut source = self.variant();
        source.query.read_first.clear();
        for key in keys {
            let expr = self.query.projection.unproject_expr(&key.expr)?;
            if Operand::of(&expr, self.query.schema.table_schema()).is_some() {
                source.query.read_first.push(PhysicalSortExpr::new(expr, key.options));
            }
        }
        if source.query.read_first.is_empty() {
            return Ok(SortOrderPushdownResult::Unsupported);
        }
        Ok(SortOrderPushdownResult::Inexact { inner: Arc::new(source) })
    }

    fn reorder_files(&self, mut files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        top_k::sort_files(&mut files, &self.query.read_first);
        files
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        if projection.expr_iter().any(|expr| has_subquery(&expr)) {
            return Ok(None);
        }
        let mut source = self.variant();
        source.query.projection = self.query.projection.try_merge(projection)?;
        Ok(Some(Arc::new(source)))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.query.projection.iter().map(|column| &column.expr);
        let Query { filters, hints, dynamic, .. } = &self.query;
        for expr in filters.iter().chain(hints).chain(dynamic.exprs()).chain(projected) {
            if visit(expr)? == TreeNodeRecursion::Stop {
                return Ok(TreeNodeRecursion::Stop);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    }
}
