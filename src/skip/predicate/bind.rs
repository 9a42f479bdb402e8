//! From a predicate to the tests of one file's leaves.

use std::collections::BTreeMap;

use super::node::{Node, NullTest};
#[cfg(feature = "variant")]
use super::variant::{RemainderTest, check_literals, test_of_class};
use super::{ColumnRef, Condition, Expression, Predicate, Test};
use crate::base::error::Result;
#[cfg(feature = "variant")]
use crate::format::variant::{Route, VariantPath, is_variant};
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, DataType, Field, Schema};
#[cfg(feature = "variant")]
use crate::skip::remainder::Remainder;

pub(super) const MOST_DEPTH: usize = 200;

/// Where a file has the values of a field that a predicate names.
pub(crate) enum Found<'a> {
    Stored(&'a Field),
    /// It has this one value, but is null where the stored struct that it is `within` is.
    Filled {
        value: Column,
        within: Option<&'a Field>,
    },
}

/// Finds the last of some fields, which lead to it from the top of the named schema.
pub(crate) type Find<'a> = &'a dyn Fn(&[&'a Field]) -> Result<Found<'a>>;

pub(crate) struct Binder<'a> {
    /// The schema whose names and types the predicate uses.
    pub(crate) named: &'a Schema,
    pub(crate) stored: &'a Schema,
    /// `None` if the two are the same.
    pub(crate) find: Option<Find<'a>>,
    /// Whether a condition on a column that is not in `named` passes.
    pub(crate) allows_unknown: bool,
    /// Whether a stored leaf takes a key that the rest of the scan does not.
    pub(crate) needs_key: &'a dyn Fn(usize) -> bool,
}

impl<'a> Binder<'a> {
    /// For a predicate that is written against the stored schema.
    pub(crate) fn new(schema: &'a Schema) -> Self {
        Self {
            named: schema,
            stored: schema,
            find: None,
            allows_unknown: false,
            needs_key: &|_| false,
        }
    }

    /// Pushes each `NOT` down to the tests, by De Morgan's laws.
    pub(super) fn bind(&self, predicate: &Predicate, negated: bool, depth: usize) -> Result<Node> {
        ensure!(depth <= 4 * MOST_DEPTH, Limit, "the filter nests too deeply");
        let negated = negated != predicate.negated;
        let (parts, all) = match &predicate.expression {
            Expression::All(parts) => (parts, !negated),
            Expression::Any(parts) => (parts, negated),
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

    fn condition(&self, column: &ColumnRef, condition: &Condition, negated: bool) -> Result<Node> {
        // A name in another letter case may be that of a column which `named` lacks.
        if self.allows_unknown && self.named.field(ColumnPath::new(column.path.names())).is_err() {
            return Ok(Node::always(true));
        }
        #[cfg(feature = "variant")]
        if let Some(path) = self.path_in_variant(column, condition) {
            let node = self.variant_condition(column, &path, condition, negated);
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

    /// The fields that lead to `column`, itself included.
    fn testable(&self, column: &ColumnRef, condition: &Condition) -> Result<Vec<&'a Field>> {
        let path = &column.path;
        let field = self.named.field(path)?;
        let fields = self.named.fields_down_to(field);
        let is_struct = |above: &&Field| matches!(above.data_type(), DataType::Struct(_));
        let is_outside_lists = fields[..fields.len() - 1].iter().all(is_struct);
        let suits = !field.data_type().is_nested() || matches!(condition, Condition::IsNull);
        ensure!(
            is_outside_lists && suits,
            Misuse,
            "{path} is not a leaf outside lists, so it cannot be filtered on{}",
            if is_outside_lists { ", but for IS NULL" } else { "" }
        );
        Ok(fields)
    }
}

#[cfg(feature = "variant")]
impl Binder<'_> {
    /// A comparison of a Variant itself is one of its whole value.
    fn path_in_variant(&self, column: &ColumnRef, condition: &Condition) -> Option<VariantPath> {
        let is_of_value = || {
            !matches!(condition, Condition::IsNull)
                && self.named.field(&column.path).is_ok_and(is_variant)
        };
        column.within.clone().or_else(|| is_of_value().then(VariantPath::default))
    }

    fn variant_condition(
        &self,
        column: &ColumnRef,
        path: &VariantPath,
        condition: &Condition,
        negated: bool,
    ) -> Result<Node> {
        check_literals(condition)?;
        let is_null_test = matches!(condition, Condition::IsNull);
        let passes_missing = is_null_test && !negated;
        let fields = self.testable(column, &Condition::IsNull)?;
        let named = fields[fields.len() - 1];
        ensure!(is_variant(named), Misuse, "{} is not a Variant, so it has no paths", column.path);
        let variant = match self.find.map_or(Ok(Found::Stored(named)), |find| find(&fields))? {
            Found::Stored(variant) => variant,
            Found::Filled { .. } => return Ok(Node::always(passes_missing)),
        };
        let route = Route::new(variant, path)?;
        let leaf = |field: &Field| &self.stored.columns()[field.leaves().start];

        let mut parts = Vec::new();
        if let Some(typed) = route.typed_leaf() {
            parts.extend(test_of_class(leaf(typed), condition, negated)?.map(Node::Test));
        } else if let Some(typed) = route.typed.as_ref().filter(|_| is_null_test) {
            parts.push(NullTest::node(self.stored, typed, !negated, self.needs_key));
        }
        if !route.untyped_leaves.is_empty() {
            let needed = route.value.as_ref().filter(|_| !route.enters_array && !passes_missing);
            let is_there = needed.map(|value| Test::has_remainder(leaf(value))).transpose()?;
            let remainder = Remainder::new(self.stored, variant, route)?;
            let test = RemainderTest::new(remainder, condition, negated);
            let both = is_there.map(Node::Test).into_iter().chain([Node::Remainder(test.into())]);
            parts.push(Node::All(both.collect()));
        }
        Ok(if passes_missing { Node::All(parts) } else { Node::Any(parts) })
    }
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
