//! Nodes that stand in a plan while filters are pushed down it, and stop those that would go wrong.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, FilterDescription, FilterPushdownPhase,
};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::{Expr, Plan};

/// Runs `push_down` on `plan` with a gate above each node that needs one.
pub fn with_gates(plan: Plan, push_down: impl FnOnce(Plan) -> Result<Plan>) -> Result<Plan> {
    let gated = plan.transform_up(|node| {
        Ok(match safe_columns(&node) {
            Some(open) => Transformed::yes(Arc::new(Gate { input: node, open }) as Plan),
            None => Transformed::no(node),
        })
    })?;
    let opened = push_down(gated.data)?.transform_up(|node| {
        Ok(match node.downcast_ref::<Gate>() {
            Some(gate) => Transformed::yes(gate.input.clone()),
            None => Transformed::no(node),
        })
    })?;
    Ok(opened.data)
}

/// The columns that a filter may test and still pass into `node`, or `None` if all may be tested.
fn safe_columns(node: &Plan) -> Option<HashSet<usize>> {
    if node.fetch().is_some() {
        return Some(HashSet::new());
    }
    let schema = node.schema();
    let schemas = Vec::from_iter(node.children().iter().map(|child| child.schema()));
    let inputs = Vec::from_iter(schemas.iter().map(|input| places(input)));
    let own = places(&schema);
    let goes_astray = |(column, name): (usize, &str)| {
        let found = Vec::from_iter(inputs.iter().filter_map(|input| input.get(name).copied()));
        // A projection looks a name up among its own columns, and any other node in its inputs.
        found.contains(&Place::Several)
            || node.is::<ProjectionExec>() && own[name] == Place::Several
            || has_namesake(node, column, name, &found)
    };
    let columns = || schema.fields().iter().map(|field| field.name().as_str()).enumerate();
    // A gate, too, hands a filter on by name.
    let is_safe = |&(column, name): &(usize, &str)| {
        own[name] != Place::Several && !goes_astray((column, name))
    };
    columns().any(goes_astray).then(|| columns().filter(is_safe).map(|(at, _)| at).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    One(usize),
    Several,
}

/// Where each name is among the columns.
fn places(schema: &Schema) -> HashMap<&str, Place> {
    let mut places = HashMap::with_capacity(schema.fields().len());
    for (column, field) in schema.fields().iter().enumerate() {
        let place = places.entry(field.name().as_str());
        place.and_modify(|place| *place = Place::Several).or_insert(Place::One(column));
    }
    places
}

/// Whether a column called `name`, as `found` in the inputs of `node`, would get a filter on the
/// node's `column` although it has other values.
fn has_namesake(node: &Plan, column: usize, name: &str, found: &[Place]) -> bool {
    let is_named = |key: &Expr| key.downcast_ref::<Column>().is_some_and(|key| key.name() == name);
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        // A filter on the key of a semi join goes to both sides.
        matches!(join.join_type(), JoinType::LeftSemi | JoinType::RightSemi)
            && found.len() == 2
            && join.on().iter().any(|(left, right)| is_named(left) != is_named(right))
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let key = aggregate.group_expr().expr().get(column);
        !found.is_empty() && key.is_some_and(|(key, _)| !is_named(key))
    } else {
        node.is::<UnionExec>() && found.iter().any(|&place| place != Place::One(column))
    }
}

#[derive(Debug)]
struct Gate {
    input: Plan,
    /// A filter passes if it tests only these columns.
    open: HashSet<usize>,
}

impl DisplayAs for Gate {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Gate {
    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Expr>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        // A closed gate also stops a filter that tests no column.
        let passed = if self.open.is_empty() {
            ChildFilterDescription::all_unsupported(&filters)
        } else {
            let open = self.open.clone();
            ChildFilterDescription::from_child_with_allowed_indices(&filters, open, &self.input)?
        };
        Ok(FilterDescription::new().with_child(passed))
    }

    fn name(&self) -> &'static str {
        "Gate"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let Some(input) = children.pop() else { return internal_err!("a gate needs an input") };
        Ok(Arc::new(Self { input, open: self.open.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}
