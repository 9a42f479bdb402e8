//! What a scan is to give, and what its partitions share.

use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::projection::ProjectionExprs;

use crate::Expr;
use crate::cache::ScanCache;
use crate::casts::Coercion;
use crate::dynamic::DynamicFilters;
use crate::files::Footers;

#[derive(Clone)]
pub struct Query {
    pub schema: TableSchema,
    pub footers: Footers,
    pub cache: Option<ScanCache>,
    pub coercion: Coercion,
    pub projection: ProjectionExprs,
    /// Every row has to pass these.
    pub filters: Vec<Expr>,
    /// Filters with subqueries. They only rule rows out, and the engine applies them again.
    pub hints: Vec<Expr>,
    pub dynamic: DynamicFilters,
    /// The first key of a sort above the scan, or a key for each `MIN` and `MAX` there. The rows that
    /// these put first are best read first.
    pub read_first: Vec<PhysicalSortExpr>,
    /// The most rows that a partition yields.
    pub limit: Option<usize>,
    pub batch_size: usize,
}
