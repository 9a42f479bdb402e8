//! Conditions on a path in a Variant (Cargo feature `variant`).
//!
//! A shredded Variant stores the values at a path in a typed leaf, if they have the leaf's type.
//! The other values, called the *remainder*, stay in the binary Variant encoding. So a condition
//! becomes an `OR` of two tests:
//!
//! ```text
//! test of the typed leaf  OR  (`value` IS NOT NULL  AND  row-by-row test of the remainder)
//! ```
//!
//! The first is a plain test, so every pruner works unchanged. A pruner rules rows out only where
//! there is no remainder. `IS NULL` uses `AND` instead, as the value must be absent from both
//! places.

mod classes;
mod remainder;
mod remainder_test;

pub(crate) use remainder::Remainder;

use std::sync::Arc;

use self::classes::{check_literals, test_of_class};
use self::remainder_test::{RemainderTest, has_remainder};
use super::binder::{Binder, Found};
use super::node::{Node, NullTest};
use super::{ColumnRef, Condition};
use crate::base::error::Result;
use crate::base::lexer::Lexer;
use crate::format::variant::{Route, VariantPath, is_variant};
use crate::model::schema::Field;

impl ColumnRef {
    /// `column:path`: the value at `path` in a Variant column.
    ///
    /// Types fall into classes: all numbers are one class, and dates and timestamps are another. A
    /// value never passes a comparison with a literal of a different class, even under `NOT`.
    /// [`Self::is_null`] is true where the path does not exist, or holds a Variant null.
    pub fn at(self, path: VariantPath) -> Self {
        Self { within: Some(path), ..self }
    }
}

/// Parses the path that follows `column:`.
pub(super) fn parse_path(column: ColumnRef, lexer: &mut Lexer<'_>) -> Result<ColumnRef> {
    Ok(column.at(VariantPath::take(lexer)?))
}

/// Returns the empty path if `field` is a Variant. A comparison with no path applies to the
/// Variant's whole value.
pub(super) fn whole_value(field: &Field) -> Option<VariantPath> {
    is_variant(field).then(VariantPath::default)
}

/// Builds the tests for a `condition` on the values at `path` in the Variant `column`.
pub(super) fn bind(
    binder: &Binder<'_>,
    column: &ColumnRef,
    path: &VariantPath,
    condition: &Condition,
    negated: bool,
) -> Result<Node> {
    check_literals(condition)?;
    let is_null_test = matches!(condition, Condition::IsNull);
    let passes_missing = is_null_test && !negated;
    let fields = binder.testable(column, &Condition::IsNull)?;
    let named = fields[fields.len() - 1];
    ensure!(is_variant(named), Misuse, "{} is not a Variant, so it has no paths", column.path);
    let variant = match binder.find.map_or(Ok(Found::Stored(named)), |find| find(&fields))? {
        Found::Stored(variant) => variant,
        Found::Filled { .. } => return Ok(Node::always(passes_missing)),
    };
    let route = Route::new(variant, path)?;
    let leaf = |field: &Field| &binder.stored.columns()[field.leaves().start];

    let mut parts = Vec::new();
    if let Some(typed) = route.typed_leaf() {
        parts.extend(test_of_class(leaf(typed), condition, negated)?.map(Node::Test));
    } else if let Some(typed) = route.typed.as_ref().filter(|_| is_null_test) {
        parts.push(NullTest::node(binder.stored, typed, !negated, binder.needs_key));
    }
    if !route.untyped_leaves.is_empty() {
        let needed = route.value.as_ref().filter(|_| !route.enters_array && !passes_missing);
        let is_there = needed.map(|value| has_remainder(leaf(value))).transpose()?;
        let remainder = Remainder::new(binder.stored, variant, route)?;
        let test = RemainderTest::new(remainder, condition, negated);
        let both = is_there.map(Node::Test).into_iter().chain([Node::Nested(Arc::new(test))]);
        parts.push(Node::All(both.collect()));
    }
    Ok(if passes_missing { Node::All(parts) } else { Node::Any(parts) })
}
