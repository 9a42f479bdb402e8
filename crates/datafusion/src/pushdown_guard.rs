//! Keeps DataFusion 55's pushdown of filters from changing answers, for tables of every kind.
//!
//! | Bug | Guard |
//! |---|---|
//! | A filter finds its columns by name, and may land on others of the same name | A gate, which lets only filters on other columns pass |
//! | A join or a filter that carries a limit lets filters from above pass beneath it | A gate, which lets none pass |
//! | The filter of a `MIN` or `MAX` rejects rows that other aggregates need | No such filter, unless it is the only aggregate or only our scans get it, which check it |
//! | A filter on the keys `a` and `a + b` is rewritten wrongly on its way down | No dynamic filters in such a query |
//! | A filter outlives the round of a recursive query that made it | The same |

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::SortOrderPushdownResult;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use crate::dynamic::Guarded;
use crate::gates::with_gates;
use crate::schemas::plain;
use crate::source::Source;
use crate::{Expr, Plan};

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Wraps a rule that pushes filters down.
#[derive(Debug)]
struct PushdownGuard(Rule);

/// Guards the rules in `state` that have no guard yet.
pub fn add_to(state: &mut SessionState) {
    let pushdowns = [FilterPushdown::new(), FilterPushdown::new_post_optimization()];
    let needs_guard = |rule: &Rule| pushdowns.iter().any(|one| one.name() == rule.name());
    let mut rules = state.physical_optimizers().to_vec();
    if !rules.iter().any(needs_guard) {
        return;
    }
    for rule in rules.iter_mut().filter(|rule| needs_guard(rule)) {
        *rule = Arc::new(PushdownGuard(rule.clone()));
    }

    // A session's rules can be changed only by building it anew.
    let config = state.config().clone();
    *state = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned())
        .with_physical_optimizer_rules(rules)
        .with_scalar_functions(overridden_first(state.scalar_functions(), |f| {
            (f.name(), f.aliases())
        }))
        .with_aggregate_functions(overridden_first(state.aggregate_functions(), |f| {
            (f.name(), f.aliases())
        }))
        .with_window_functions(overridden_first(state.window_functions(), |f| {
            (f.name(), f.aliases())
        }))
        .build();
    *state.config_mut() = config;
}

/// Orders `functions` so that, when they are registered again, none takes back a name or an alias
/// that it had lost to another.
fn overridden_first<F>(
    functions: &HashMap<String, Arc<F>>,
    names_of: fn(&F) -> (&str, &[String]),
) -> Vec<Arc<F>> {
    let has_all_its_names = |function: &Arc<F>| {
        let (name, aliases) = names_of(function);
        let mut names = aliases.iter().map(String::as_str).chain([name]);
        names.all(|name| functions.get(name).is_some_and(|owner| Arc::ptr_eq(owner, function)))
    };
    let mut ordered = Vec::from_iter(functions.values().cloned());
    ordered.sort_by_cached_key(has_all_its_names);
    ordered
}

impl PhysicalOptimizerRule for PushdownGuard {
    fn name(&self) -> &str {
        "marquetry_pushdown_guard"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let mut config = config.clone();
        let mut guarded = Guarded::default();
        plan.apply(|node| {
            if node.is::<RecursiveQueryExec>() || has_key_within_key(node) {
                config.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
            }
            if let Some((aggregate, id)) = min_or_max(node) {
                guarded.aggregates.insert(id, aggregate.aggr_expr().len());
                config.optimizer.enable_aggregate_dynamic_filter_pushdown &= may_filter(aggregate);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        config.extensions.insert(guarded);
        let plan = with_gates(plan, |plan| self.0.optimize(plan, &config))?;
        Ok(plan.transform_up(read_extremes_first)?.data)
    }
}

fn has_key_within_key(node: &Plan) -> bool {
    let keys =
        if let Some(sort) = node.downcast_ref::<SortExec>().filter(|_| node.fetch().is_some()) {
            Vec::from_iter(sort.expr().iter().map(|key| &key.expr))
        } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            Vec::from_iter(join.on().iter().map(|(_, probe)| probe))
        } else {
            return false;
        };
    let has_key = |part: &Expr| part.exists(|inner| Ok(keys.contains(&inner))).unwrap_or(true);
    keys.iter().flat_map(|key| key.children()).any(has_key)
}

/// An aggregate that makes a dynamic filter, and that filter's id.
fn min_or_max(node: &Plan) -> Option<(&AggregateExec, u64)> {
    let id = node.dynamic_expressions_produced().pop()?.expression_id()?;
    Some((node.downcast_ref()?, id))
}

/// The filter of several aggregates has to be checked, which only our scans do. And `MIN` and `MAX`
/// do not order NaNs, or nulls in lists and structs, as their filter does.
fn may_filter(aggregate: &AggregateExec) -> bool {
    let all = aggregate.aggr_expr();
    let is_plain = |values: &DataType| !plain(values).is_floating() && !values.is_nested();
    all.iter().all(|one| is_plain(one.field().data_type()))
        && (all.len() == 1 || only_our_scans_filter(aggregate.input()))
}

fn only_our_scans_filter(node: &Plan) -> bool {
    match &node.children()[..] {
        [] => our_source(node).is_some(),
        // A sort puts a filter that it is offered into a `FilterExec`, which does not check it.
        children => !node.is::<SortExec>() && children.iter().copied().all(only_our_scans_filter),
    }
}

fn our_source(node: &Plan) -> Option<&Source> {
    Some(node.downcast_ref::<DataSourceExec>()?.downcast_to_file_source::<Source>()?.1)
}

/// Has our scan beneath a `MIN` or `MAX` read the likeliest rows first.
fn read_extremes_first(node: Plan) -> Result<Transformed<Plan>> {
    let Some((aggregate, _)) = min_or_max(&node) else { return Ok(Transformed::no(node)) };
    let keys = aggregate.aggr_expr().iter().filter_map(|one| {
        let options = SortOptions { descending: one.get_minmax_desc()?.1, nulls_first: false };
        Some(PhysicalSortExpr::new(one.expressions().pop()?, options))
    });
    if our_source(aggregate.input()).is_some_and(|source| source.query.dynamic.feed_min_or_max())
        && let SortOrderPushdownResult::Inexact { inner } =
            aggregate.input().try_pushdown_sort(&Vec::from_iter(keys))?
    {
        return node.map_children(|_| Ok(Transformed::yes(inner.clone())));
    }
    Ok(Transformed::no(node))
}
