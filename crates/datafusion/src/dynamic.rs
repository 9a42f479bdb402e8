//! The engine's filters that tighten while a scan runs.
//!
//! The filter of a `MIN` or `MAX` leaves out aggregates over expressions and those that have seen only
//! nulls, and so rejects rows that they need. It is obeyed only while it has a bound for each aggregate.

use std::any::Any;
use std::collections::HashMap;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, internal_err};
use datafusion::config::{ConfigEntry, ConfigExtension, ExtensionOptions};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};

use crate::Expr;

/// An option that only the session's guard sets. It tells a scan that filters reach the right columns.
#[derive(Clone, Debug, Default)]
pub struct Guarded {
    /// For the id of each filter of a `MIN` or `MAX`, how many aggregates its maker has.
    pub aggregates: HashMap<u64, usize>,
}

impl ConfigExtension for Guarded {
    const PREFIX: &'static str = "marquetry_guard";
}

impl ExtensionOptions for Guarded {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, _: &str) -> Result<()> {
        internal_err!("the guard has no option {key}")
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        Vec::new()
    }
}

pub fn is_dynamic(expr: &Expr) -> bool {
    expr.exists(|part| Ok(part.is::<DynamicFilterPhysicalExpr>())).unwrap_or(false)
}

/// How many bounds `expr` has, if it is only `<` and `>` under `OR`.
fn strict_bounds(expr: &Expr) -> Option<usize> {
    let binary = expr.downcast_ref::<BinaryExpr>()?;
    match binary.op() {
        Operator::Lt | Operator::Gt => Some(1),
        Operator::Or => Some(strict_bounds(binary.left())? + strict_bounds(binary.right())?),
        _ => None,
    }
}

#[derive(Clone)]
struct Filter {
    expr: Expr,
    /// How many aggregates its maker has, if that is a `MIN` or `MAX`.
    aggregates: Option<usize>,
}

/// The dynamic filters of one scan.
#[derive(Clone, Default)]
pub struct DynamicFilters(Vec<Filter>);

impl DynamicFilters {
    /// Declines a filter that is wrapped in another expression, since its maker would not show.
    pub fn offer(&mut self, expr: Expr, guarded: &Guarded) {
        if let Some(id) = expr.expression_id()
            && !self.exprs().any(|known| known == &expr)
        {
            self.0.push(Filter { expr, aggregates: guarded.aggregates.get(&id).copied() });
        }
    }

    pub fn feed_min_or_max(&self) -> bool {
        self.0.iter().any(|filter| filter.aggregates.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().map(|filter| &filter.expr)
    }

    /// A number that changes when any of the filters does.
    pub fn generation(&self) -> u64 {
        self.exprs().map(snapshot_generation).fold(0, u64::wrapping_add)
    }

    /// For each filter, what a row must now satisfy to be of use.
    pub fn current(&self) -> Result<Vec<Expr>> {
        let current = |filter: &Filter| {
            let current = snapshot_physical_expr(filter.expr.clone())?;
            let is_sound = filter.aggregates.is_none_or(|all| strict_bounds(&current) == Some(all));
            Ok(if is_sound { current } else { lit(true) })
        };
        self.0.iter().map(current).collect()
    }
}
