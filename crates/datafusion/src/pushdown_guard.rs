//! Keeps DataFusion 55's dynamic filters from changing answers, for tables of every kind.
//!
//! | Bug | Guard |
//! |---|---|
//! | A join or a filter that carries a limit lets filters from above pass beneath it | A limit node above it, which lets none pass |
//! | The filter of a `MIN` or `MAX` rejects rows that other aggregates need | No such filter, unless it is the only aggregate or only our scans get it, which check it |
//! | A filter outlives the round of a recursive query that made it | No dynamic filters in such a query |

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, SortOrderPushdownResult};

use crate::dynamic;
use crate::source::Source;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Wraps the rule that pushes dynamic filters down.
#[derive(Debug)]
struct PushdownGuard(Rule);

/// Guards the rule in `state`, if it is there and has no guard yet.
pub fn add_to(state: &mut SessionState) {
    let pushdown = FilterPushdown::new_post_optimization();
    let mut rules = state.physical_optimizers().to_vec();
    let Some(rule) = rules.iter_mut().find(|rule| rule.name() == pushdown.name()) else { return };
    *rule = Arc::new(PushdownGuard(rule.clone()));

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
        let plan = protect_limits(plan, false)?.data;
        if plan.exists(|node| Ok(node.is::<RecursiveQueryExec>()))? {
            let mut config = config.clone();
            config.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
            return self.0.optimize(plan, &config);
        }
        if plan.exists(|node| Ok(has_unsound_filter(node)))? {
            let mut config = config.clone();
            config.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
            return self.0.optimize(plan, &config);
        }
        Ok(self.0.optimize(plan, config)?.transform_up(seek_extremes)?.data)
    }
}

/// Vouches for the filter of a `MIN` or `MAX`, and has our scan read the likeliest rows first.
fn seek_extremes(node: Plan) -> Result<Transformed<Plan>> {
    let Some(aggregate) = node.downcast_ref::<AggregateExec>() else {
        return Ok(Transformed::no(node));
    };
    let Some(filter) = aggregate.dynamic_expressions_produced().pop() else {
        return Ok(Transformed::no(node));
    };
    dynamic::trust(&filter, aggregate.aggr_expr().len());

    let keys = aggregate.aggr_expr().iter().filter_map(|one| {
        let options = SortOptions { descending: one.get_minmax_desc()?.1, nulls_first: false };
        Some(PhysicalSortExpr::new(one.expressions().pop()?, options))
    });
    if is_our_scan(aggregate.input())
        && let SortOrderPushdownResult::Inexact { inner } =
            aggregate.input().try_pushdown_sort(&Vec::from_iter(keys))?
    {
        return node.map_children(|_| Ok(Transformed::yes(inner.clone())));
    }
    Ok(Transformed::no(node))
}

/// Floats are left out too, since `MIN` and `MAX` need not order NaNs as the filter does.
fn has_unsound_filter(node: &Plan) -> bool {
    node.downcast_ref::<AggregateExec>().is_some_and(|aggregate| {
        let all = aggregate.aggr_expr();
        let has_floats = all.iter().any(|one| one.field().data_type().is_floating());
        let is_sound = !has_floats && (all.len() == 1 || has_only_our_scans(node));
        !is_sound && !aggregate.dynamic_expressions_produced().is_empty()
    })
}

fn has_only_our_scans(node: &Plan) -> bool {
    match &node.children()[..] {
        [] => is_our_scan(node),
        children => children.iter().copied().all(has_only_our_scans),
    }
}

fn is_our_scan(node: &Plan) -> bool {
    let scan = node.downcast_ref::<DataSourceExec>();
    scan.is_some_and(|scan| scan.downcast_to_file_source::<Source>().is_some())
}

/// Puts a limit node above each operator that carries a limit and that a dynamic filter may reach.
fn protect_limits(node: Plan, may_be_filtered: bool) -> Result<Transformed<Plan>> {
    let is_top_k = node.is::<SortExec>() && node.fetch().is_some();
    let stops_filters = is_top_k
        || node.is::<SortPreservingMergeExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<LocalLimitExec>();
    let exposed_limit = node.fetch().filter(|_| may_be_filtered && !stops_filters);
    let makes_filters = is_top_k || node.is::<HashJoinExec>() || node.is::<AggregateExec>();
    let filters_below = makes_filters || may_be_filtered && node.fetch().is_none();
    let node = node.map_children(|child| protect_limits(child, filters_below))?;
    Ok(match exposed_limit {
        Some(rows) => Transformed::yes(Arc::new(LocalLimitExec::new(node.data, rows))),
        None => node,
    })
}
