//! The engine's filters that tighten while a scan runs, and which of them may be obeyed.
//!
//! The filter of a `MIN` or `MAX` leaves out aggregates over expressions and those that have seen only
//! nulls, and so rejects rows that they need. It is obeyed only while it has a bound for each
//! aggregate, and only the session's guard knows how many there are. A filter does not say who made
//! it, but its maker shows in two things:
//!
//! | Maker | Searches the plan for its filter | Gives only `<` and `>`, under `OR` |
//! |---|---|---|
//! | Top-k | No | Sometimes |
//! | Join | Yes | No |
//! | Aggregate | Yes, while planning | Yes |

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};

use crate::{Expr, lock};

/// The maker of each filter in use, by its id, which is unique in the process. A search
/// ends at the first scan that has the filter, and the other scans of a union need to know too.
static MAKERS: Mutex<BTreeMap<u64, Weak<Mutex<Maker>>>> = Mutex::new(BTreeMap::new());

pub fn is_dynamic(expr: &Expr) -> bool {
    expr.exists(|part| Ok(part.is::<DynamicFilterPhysicalExpr>())).unwrap_or(false)
}

/// Lets scans obey `filter` while it has a bound for each of its maker's `aggregates`.
pub fn trust(filter: &Expr, aggregates: usize) {
    let maker = filter.expression_id().and_then(|id| lock(&MAKERS).get(&id)?.upgrade());
    maker.inspect(|maker| *lock(maker) = Maker::Aggregates(aggregates));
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

#[derive(Clone, Copy, Default)]
enum Maker {
    /// Nothing has searched for the filter.
    #[default]
    TopK,
    JoinOrAggregates,
    /// This many of `MIN` and `MAX`, as the guard has found.
    Aggregates(usize),
}

#[derive(Clone)]
struct Filter {
    expr: Expr,
    maker: Arc<Mutex<Maker>>,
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
        let mut makers = lock(&MAKERS);
        makers.retain(|_, maker| maker.strong_count() > 0);
        let maker = makers.get(&id).and_then(Weak::upgrade).unwrap_or_default();
        makers.insert(id, Arc::downgrade(&maker));
        self.0.push(Filter { expr, maker });
    }

    /// Whether the rows go to a `MIN` or `MAX` whose filter may be obeyed.
    pub fn seek_extremes(&self) -> bool {
        self.0.iter().any(|filter| matches!(*lock(&filter.maker), Maker::Aggregates(_)))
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
                *lock(&filter.maker) = Maker::JoinOrAggregates;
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
            let is_sound = match *lock(&filter.maker) {
                Maker::TopK => true,
                Maker::JoinOrAggregates => strict_bounds(&current).is_none(),
                Maker::Aggregates(count) => strict_bounds(&current) == Some(count),
            };
            Ok(if is_sound { current } else { lit(true) })
        };
        self.0.iter().map(current).collect()
    }
}
