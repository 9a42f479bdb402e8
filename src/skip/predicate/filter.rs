//! A predicate, checked against a schema and reduced to tests.

use std::collections::BTreeMap;

use super::{Expression, Predicate, Test};
use crate::base::error::Result;
use crate::model::schema::{ColumnDescriptor, ColumnPath, Schema};
use crate::model::selection::RowSelection;

pub(super) const MOST_DEPTH: usize = 200;

/// A [`Predicate`] for one schema: [`Test`]s under `AND` and `OR`, with no `NOT` left.
#[derive(Debug, Clone)]
pub struct Filter(Node);

#[derive(Debug, Clone)]
pub(crate) enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Test(Test),
}

impl Filter {
    /// Finds the predicate's columns in `schema`, and gives its literals their types. An `IN` list
    /// is bound once for each type of leaf, and remembered in the predicate and its clones.
    ///
    /// # Errors
    ///
    /// `Misuse` if a column is missing or is not a leaf outside lists, or a literal does not fit
    /// its column. `Limit` if the predicate nests too deeply.
    pub fn new(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        bind(predicate, false, schema, 0).map(Self)
    }

    pub(crate) fn passing_all() -> Self {
        Self(Node::All(Vec::new()))
    }

    /// Every test in it.
    pub fn tests(&self) -> Vec<&Test> {
        self.0.tests()
    }

    /// The parts that a row has to pass, all of them.
    pub(crate) fn conjuncts(&self) -> &[Node] {
        match &self.0 {
            Node::All(parts) => parts,
            only => std::slice::from_ref(only),
        }
    }

    /// The rows that may pass, given those that may pass each test. `None` stands for all rows.
    /// Tests that cannot change the answer are not asked about.
    ///
    /// # Errors
    ///
    /// The first that `for_test` returns.
    pub fn candidates(
        &self,
        mut for_test: impl FnMut(&Test) -> Result<Option<RowSelection>>,
    ) -> Result<Option<RowSelection>> {
        self.0.candidates(&mut for_test)
    }

    /// Whether any row may pass, given whether any may pass each test.
    ///
    /// # Errors
    ///
    /// The first that `for_test` returns.
    pub fn may_match(&self, mut for_test: impl FnMut(&Test) -> Result<bool>) -> Result<bool> {
        // A test stands for all rows or for none, and so then does the filter.
        let rows = self.candidates(|test| {
            let may_match = for_test(test)?;
            Ok(if may_match { None } else { Some(RowSelection::from_range(0..0)) })
        })?;
        Ok(rows.is_none())
    }
}

impl Node {
    pub(crate) fn tests(&self) -> Vec<&Test> {
        let mut tests = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            match node {
                Self::All(parts) | Self::Any(parts) => pending.extend(parts.iter().rev()),
                Self::Test(test) => tests.push(test),
            }
        }
        tests
    }

    /// Whether every row passes, given whether every row passes each test.
    pub(crate) fn must_match(&self, for_test: &impl Fn(&Test) -> bool) -> bool {
        match self {
            Self::Test(test) => for_test(test),
            Self::All(parts) => parts.iter().all(|part| part.must_match(for_test)),
            Self::Any(parts) => parts.iter().any(|part| part.must_match(for_test)),
        }
    }

    fn candidates(
        &self,
        for_test: &mut dyn FnMut(&Test) -> Result<Option<RowSelection>>,
    ) -> Result<Option<RowSelection>> {
        match self {
            Self::Test(test) => for_test(test),
            Self::All(parts) => {
                let mut rows: Option<RowSelection> = None;
                for part in parts {
                    // Asking about the other parts might cost IO.
                    if rows.as_ref().is_some_and(RowSelection::is_empty) {
                        break;
                    }
                    rows = match (rows, part.candidates(for_test)?) {
                        (Some(rows), Some(more)) => Some(more.intersection(&rows)),
                        (rows, more) => rows.or(more),
                    };
                }
                Ok(rows)
            }
            Self::Any(parts) => {
                let mut rows = RowSelection::from_range(0..0);
                for part in parts {
                    let Some(more) = part.candidates(for_test)? else { return Ok(None) };
                    rows = more.union(&rows);
                }
                Ok(Some(rows))
            }
        }
    }
}

/// Pushes each `NOT` down to the tests, by De Morgan's laws.
fn bind(predicate: &Predicate, negated: bool, schema: &Schema, depth: usize) -> Result<Node> {
    ensure!(depth <= 4 * MOST_DEPTH, Limit, "the filter nests too deeply");
    let negated = negated != predicate.negated;
    let (parts, all) = match &predicate.expression {
        Expression::All(parts) => (parts, !negated),
        Expression::Any(parts) => (parts, negated),
        Expression::Leaf(column, condition) => {
            let leaf =
                testable_leaf(schema, &column.path).map_err(|error| column.origin.point(error))?;
            return Test::new(leaf, condition, negated).map(Node::Test);
        }
    };
    let mut members = Vec::new();
    for part in parts {
        match bind(part, negated, schema, depth + 1)? {
            Node::All(inner) if all => members.extend(inner),
            Node::Any(inner) if !all => members.extend(inner),
            other => members.push(other),
        }
    }
    let mut nodes = merge_tests(members, all);
    Ok(match nodes.len() {
        1 => nodes.swap_remove(0),
        _ if all => Node::All(nodes),
        _ => Node::Any(nodes),
    })
}

fn testable_leaf<'a>(schema: &'a Schema, path: &ColumnPath) -> Result<&'a ColumnDescriptor> {
    let field = schema.field(path)?;
    let leaf = &schema.columns()[field.leaves().start];
    let is_testable = !field.data_type().is_nested() && leaf.max_repetition_level() == 0;
    ensure!(is_testable, Misuse, "{path} is not a leaf outside lists, so it cannot be filtered on");
    Ok(leaf)
}

/// Tests of one column merge into one, which prunes better and reads the column once. They keep
/// the order in which their columns were first named, and come before the nested parts.
///
/// A pattern stays a test of its own, after the column's others. So does a long list: merged, it
/// would be a new set, to be sorted and hashed again for each file.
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
