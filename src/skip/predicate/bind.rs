//! Binds a predicate: turns it into a tree of tests on one file's leaves.

use std::collections::BTreeMap;

use super::binder::{Binder, Found};
use super::node::{Node, NullTest};
use super::{ColumnRef, Condition, Expression, Predicate, Test, variant};
use crate::base::error::Result;
use crate::model::schema::ColumnPath;

/// The maximum nesting of brackets in a filter's text. One bracket can add several levels to the
/// tree, so binding allows four times this depth.
pub(super) const MOST_DEPTH: usize = 200;

impl Binder<'_> {
    /// Binds `predicate`, pushing each `NOT` down to the tests by De Morgan's laws.
    pub(super) fn bind(&self, predicate: &Predicate, negated: bool, depth: usize) -> Result<Node> {
        ensure!(depth <= 4 * MOST_DEPTH, Limit, "the filter nests too deeply");
        let negated = negated != predicate.negated;
        let (parts, all) = match &predicate.expression {
            Expression::All(parts) => (parts, !negated),
            Expression::Any(parts) => (parts, negated),
            Expression::Leaf(column, _) | Expression::AnyElement(column, _)
                if self.passes_unknown(column) =>
            {
                return Ok(Node::always(true));
            }
            Expression::AnyElement(column, each) => {
                let node = self.elements(column, each, negated);
                return node.map_err(|error| column.origin.point(error));
            }
            Expression::Leaf(column, _) if !column.subscripts.is_empty() => {
                let node =
                    self.elements(column, &Predicate { negated, ..predicate.clone() }, false);
                return node.map_err(|error| column.origin.point(error));
            }
            Expression::Leaf(column, condition) => {
                return self.condition(column, condition, negated);
            }
        };
        let mut members = Vec::new();
        for part in parts {
            match self.bind(part, negated, depth + 1)? {
                Node::All(inner) if all => members.extend(inner),
                Node::Any(inner) if !all => members.extend(inner),
                other => members.push(other),
            }
        }
        Ok(Node::joining(merge_tests(members, all), all))
    }

    fn passes_unknown(&self, column: &ColumnRef) -> bool {
        // Match the name exactly. A name that differs only in case may belong to another column,
        // which `named` lacks.
        self.allows_unknown && self.named.field(ColumnPath::new(column.path.names())).is_err()
    }

    fn condition(&self, column: &ColumnRef, condition: &Condition, negated: bool) -> Result<Node> {
        let whole_value = || match condition {
            Condition::IsNull => None,
            _ => variant::whole_value(self.named.field(&column.path).ok()?),
        };
        if let Some(path) = column.within.clone().or_else(whole_value) {
            let node = variant::bind(self, column, &path, condition, negated);
            return node.map_err(|error| column.origin.point(error));
        }
        let fields =
            self.testable(column, condition).map_err(|error| column.origin.point(error))?;
        let field = fields[fields.len() - 1];
        let wanted = &self.named.columns()[field.leaves().start];
        let found = match self.find {
            Some(find) => find(&fields)?,
            None => Found::Stored(field),
        };
        match found {
            Found::Stored(stored) if stored.data_type().is_nested() => {
                Ok(NullTest::node(self.stored, stored, !negated, self.needs_key))
            }
            Found::Stored(stored) => {
                let leaf = &self.stored.columns()[stored.leaves().start];
                Test::new(leaf, wanted, condition, negated).map(Node::Test)
            }
            Found::Filled { value, within } => {
                // The field is a constant, or null where its parent is null. So the result is
                // either the same for every row, or depends only on whether the parent is null.
                let (value_passes, null_passes) = if field.data_type().is_nested() {
                    (value.is_valid(0) == negated, !negated)
                } else {
                    let test = Test::new(wanted, wanted, condition, negated)?;
                    (test.evaluate(&value)?.get(0), test.accepts_null())
                };
                Ok(match within {
                    Some(parent) if value_passes != null_passes => {
                        NullTest::node(self.stored, parent, null_passes, self.needs_key)
                    }
                    _ => Node::always(value_passes),
                })
            }
        }
    }
}

/// Merges the tests of each column into one test, which prunes better and reads the column once.
/// Tests keep the order in which their columns were first named, and come before all other nodes.
///
/// A test with a `Check`, such as a pattern, stays separate and follows the column's merged test.
/// So does a long `IN` list: merging would create a new set, to be sorted and hashed again for each
/// file.
fn merge_tests(members: Vec<Node>, all: bool) -> Vec<Node> {
    let mut group_of_leaf = BTreeMap::new();
    let mut groups: Vec<Vec<Test>> = Vec::new();
    let mut nested = Vec::new();
    for member in members {
        let Node::Test(test) = member else {
            nested.push(member);
            continue;
        };
        let group = *group_of_leaf.entry(test.column().index()).or_insert(groups.len());
        match groups.get_mut(group) {
            Some(tests) => tests.push(test),
            None => groups.push(vec![test]),
        }
    }
    let mut nodes = Vec::new();
    for tests in groups {
        let (merged, apart): (Vec<_>, Vec<_>) = tests.into_iter().partition(Test::can_merge);
        if !merged.is_empty() {
            nodes.push(Node::Test(Test::combine(&merged, all)));
        }
        nodes.extend(apart.into_iter().map(Node::Test));
    }
    nodes.extend(nested);
    nodes
}
