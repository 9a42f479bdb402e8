//! The engine's filters that tighten while a scan runs, and which of them may be obeyed.
//!
//! The filter of a `MIN` or `MAX` may not, unless the session's guard has vouched for it. It leaves
//! out aggregates over expressions and those that have seen only nulls, and so rejects rows that they
//! need. A filter does not say who made it, but its maker shows in two things:
//!
//! | Maker | Searches the plan for its filter | Gives only `<` and `>`, under `OR` |
//! |---|---|---|
//! | Top-k | No | Sometimes |
//! | Join | Yes | No |
//! | Aggregate | Yes, while planning | Yes |

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};

use crate::{Expr, lock};

/// Whether each filter in use was searched for, by its id, which is unique in the process. A search
/// ends at the first scan that has the filter, and the other scans of a union need to know too.
static SEARCHES: Mutex<BTreeMap<u64, Weak<AtomicBool>>> = Mutex::new(BTreeMap::new());

pub fn is_dynamic(expr: &Expr) -> bool {
    expr.exists(|part| Ok(part.is::<DynamicFilterPhysicalExpr>())).unwrap_or(false)
}

/// Lets scans obey `filter`, which is that of a lone `MIN` or `MAX`.
pub fn trust(filter: &Expr) {
    let flag = filter.expression_id().and_then(|id| lock(&SEARCHES).get(&id)?.upgrade());
    flag.inspect(|is_suspect| is_suspect.store(false, Ordering::Relaxed));
}

fn has_only_strict_bounds(expr: &Expr) -> bool {
    let Some(binary) = expr.downcast_ref::<BinaryExpr>() else { return false };
    match binary.op() {
        Operator::Lt | Operator::Gt => true,
        Operator::Or => {
            has_only_strict_bounds(binary.left()) && has_only_strict_bounds(binary.right())
        }
        _ => false,
    }
}

#[derive(Clone)]
struct Filter {
    expr: Expr,
    /// Whether its maker searched for it, and the guard has not vouched for it.
    is_suspect: Arc<AtomicBool>,
}

/// The dynamic filters of one scan.
#[derive(Clone, Default)]
pub struct DynamicFilters(Vec<Filter>);

impl DynamicFilters {
    /// Declines a filter that is wrapped in another expression, since its maker would not show.
    pub fn offer(&mut self, expr: Expr) {
        let Some(id) = expr.expression_id() else { return };
        if self.exprs().any(|known| known == &expr) {
            return;
        }
        let mut searches = lock(&SEARCHES);
        searches.retain(|_, flag| flag.strong_count() > 0);
        let is_suspect = searches.get(&id).and_then(Weak::upgrade).unwrap_or_default();
        searches.insert(id, Arc::downgrade(&is_suspect));
        self.0.push(Filter { expr, is_suspect });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().map(|filter| &filter.expr)
    }

    /// Shows each filter to `visit`, which stops at one that it is searching for.
    pub fn visit(
        &self,
        visit: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        for filter in &self.0 {
            if visit(&filter.expr)? == TreeNodeRecursion::Stop {
                filter.is_suspect.store(true, Ordering::Relaxed);
                return Ok(TreeNodeRecursion::Stop);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    }

    /// A number that changes when any of the filters does.
    pub fn generation(&self) -> u64 {
        self.exprs().map(snapshot_generation).fold(0, u64::wrapping_add)
    }

    /// For each filter, what a row must now satisfy to be of use.
    pub fn current(&self) -> Result<Vec<Expr>> {
        let current = |filter: &Filter| {
            let current = snapshot_physical_expr(filter.expr.clone())?;
            let is_from_aggregate =
                filter.is_suspect.load(Ordering::Relaxed) && has_only_strict_bounds(&current);
            Ok(if is_from_aggregate { lit(true) } else { current })
        };
        self.0.iter().map(current).collect()
    }
}
