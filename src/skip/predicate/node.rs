//! The tree of `AND`, `OR` and tests that makes up a filter.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::Test;
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::RowGroupMetaData;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::{ColumnDescriptor, Field, Schema};
use crate::model::selection::RowSelection;
use crate::skip::projection::Projected;

/// A node of a filter's tree. An empty `All` is always true, and an empty `Any` is always false.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Test(Test),
    Null(NullTest),
    Elements(Arc<ElementTest>),
    #[cfg_attr(not(feature = "variant"), expect(dead_code))]
    Nested(Arc<dyn NestedTest>),
}

/// A test of the elements of lists and maps.
#[derive(Debug)]
pub(crate) struct ElementTest {
    /// The leaf whose levels give the lists and maps.
    pub(crate) leaf: ColumnDescriptor,
    /// One for each list or map above the element, outermost first.
    pub(crate) folds: Vec<Fold>,
    pub(crate) element: Element,
}

/// How one list or map gets its result from the results of its elements.
#[derive(Debug)]
pub(crate) enum Fold {
    /// Whether any element passes or, if `negated`, whether the list is not null and none passes.
    Any { negated: bool },
    /// The result of the last entry whose key passes `key`.
    Key { key: Test, if_missing: bool },
}

/// What decides the result of an innermost element.
#[derive(Debug)]
pub(crate) enum Element {
    Value(Test),
    /// Whether the field is null that is `layer` steps down the leaf's path.
    Presence {
        layer: usize,
        if_present: bool,
        if_null: bool,
    },
}

impl ElementTest {
    /// Returns the tests that a row can only pass if one of its non-null keys or values does. These
    /// are what pruners see.
    fn implied_tests(&self) -> Vec<&Test> {
        let mut tests = Vec::new();
        for fold in &self.folds {
            match fold {
                Fold::Any { negated: false } => {}
                Fold::Key { key, if_missing: false } => tests.push(key),
                _ => return tests,
            }
        }
        // Writers disagree on what counts as a null in the statistics of a list.
        if let Element::Value(test) = &self.element
            && !test.accepts_null()
        {
            // The value comes first, since it is more likely to rule rows out.
            tests.insert(0, test);
        }
        tests
    }

    fn leaves(&self) -> Vec<usize> {
        let key_leaf = |fold: &Fold| match fold {
            Fold::Key { key, .. } => Some(key.column().index()),
            Fold::Any { .. } => None,
        };
        self.folds.iter().filter_map(key_leaf).chain([self.leaf.index()]).collect()
    }
}

/// A test that needs several leaves assembled into one nested column. No index can prune by such a
/// test. The feature `variant` uses one for the values of a Variant that are not shredded.
pub(crate) trait NestedTest: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// The single top-level field that the test reads.
    fn columns(&self) -> &Projected;

    /// Returns a bit for each row of that field's column, set if the row passes.
    fn evaluate(&self, top: &Column) -> Result<Bitmap>;

    /// Returns the result for every row of `group`, if the statistics show that all rows have the
    /// same result.
    fn constant_in(&self, group: RowGroupMetaData<'_>) -> Option<bool>;
}

/// Tests whether a struct, list or map is null, from the definition levels of one of its leaves.
/// This test never prunes, since writers disagree on what counts as a null in such a leaf's
/// statistics.
#[derive(Debug, Clone)]
pub(crate) struct NullTest {
    pub(crate) leaf: usize,
    /// The lowest definition level at which the field is not null.
    level: usize,
    accepts_null: bool,
}

impl NullTest {
    /// Makes the node for a `field` of `schema` that is outside lists. The node is a constant if
    /// the field can never be null.
    pub(super) fn node(
        schema: &Schema,
        field: &Field,
        accepts_null: bool,
        needs_key: &dyn Fn(usize) -> bool,
    ) -> Node {
        let level = schema.fields_down_to(field).iter().filter(|one| one.is_nullable()).count();
        // Prefer a leaf that needs no further decryption key, and then one inside the fewest lists,
        // which has the fewest levels to decode.
        let lists = |leaf: usize| schema.columns()[leaf].max_repetition_level();
        let leaf = field.leaves().min_by_key(|&leaf| (needs_key(leaf), lists(leaf)));
        match leaf {
            Some(leaf) if level > 0 => Node::Null(Self { leaf, level, accepts_null }),
            _ => Node::always(!accepts_null),
        }
    }

    /// Returns a bit for each row of the leaf's `batch`, set if the row passes.
    pub(crate) fn evaluate(&self, batch: &LeafBatch) -> Bitmap {
        let present = match (batch.definition.at_least(self.level), batch.repetition.above(0)) {
            (Some(present), Some(continues)) => present.filter(&!continues.clone()),
            (Some(present), None) => present.clone(),
            (None, _) => Bitmap::filled(true, batch.rows),
        };
        if self.accepts_null { !present } else { present }
    }
}

impl Node {
    pub(super) fn always(holds: bool) -> Self {
        if holds { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// Returns the node's value, if the node is a constant: an empty `All` or `Any`.
    pub(crate) fn constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// Iterates over this node and all its descendants, in written order.
    fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            if let Self::All(parts) | Self::Any(parts) = node {
                pending.extend(parts.iter().rev());
            }
            Some(node)
        })
    }

    pub(crate) fn tests(&self) -> Vec<&Test> {
        let mut tests = Vec::new();
        for node in self.nodes() {
            match node {
                Self::Test(test) => tests.push(test),
                Self::Elements(test) => tests.extend(test.implied_tests()),
                _ => {}
            }
        }
        tests
    }

    /// Replaces each test by the node that `change` returns.
    pub(super) fn map_tests(self, change: &impl Fn(Test) -> Result<Self>) -> Result<Self> {
        let map = |parts: Vec<Self>| parts.into_iter().map(|part| part.map_tests(change));
        Ok(match self {
            Self::Test(test) => change(test)?,
            Self::Null(_) | Self::Elements(_) | Self::Nested(_) => self,
            Self::All(parts) => Self::All(map(parts).collect::<Result<_>>()?),
            Self::Any(parts) => Self::Any(map(parts).collect::<Result<_>>()?),
        })
    }

    /// Returns the leaves that the tests read, possibly with duplicates.
    pub(crate) fn leaves(&self) -> Vec<usize> {
        let leaves_of = |node: &Self| match node {
            Self::Test(test) => vec![test.column().index()],
            Self::Null(test) => vec![test.leaf],
            Self::Elements(test) => test.leaves(),
            Self::Nested(test) => test.columns().leaves().to_vec(),
            Self::All(_) | Self::Any(_) => Vec::new(),
        };
        self.nodes().flat_map(leaves_of).collect()
    }

    /// Returns `true` if the node needs the definition levels of the structs that enclose `leaf`,
    /// and not only the leaf's values.
    pub(crate) fn needs_struct_levels(&self, leaf: usize) -> bool {
        match self {
            // A leaf in a list always keeps its levels.
            Self::Test(_) | Self::Elements(_) => false,
            Self::Null(test) => test.leaf == leaf,
            Self::Nested(test) => test.columns().leaves().contains(&leaf),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().any(|part| part.needs_struct_levels(leaf))
            }
        }
    }

    /// Returns the tree without the nested tests whose result is the same for all rows of `group`.
    pub(crate) fn simplified_for(&self, group: RowGroupMetaData<'_>) -> Self {
        let simplified =
            |parts: &[Self]| parts.iter().map(|part| part.simplified_for(group)).collect();
        match self {
            Self::Nested(test) if let Some(holds) = test.constant_in(group) => Self::always(holds),
            Self::All(parts) => Self::joining(simplified(parts), true),
            Self::Any(parts) => Self::joining(simplified(parts), false),
            _ => self.clone(),
        }
    }

    /// Joins `parts` with `AND` if `all` is set, and otherwise with `OR`. Constants are folded
    /// away.
    pub(super) fn joining(mut parts: Vec<Self>, all: bool) -> Self {
        // A false operand decides an `AND`, and a true one decides an `OR`. No leaf need be read.
        if parts.iter().any(|part| part.constant() == Some(!all)) {
            return Self::always(!all);
        }
        parts.retain(|part| part.constant().is_none());
        match parts.len() {
            1 => parts.swap_remove(0),
            _ if all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

    /// Returns `true` if every row must pass, given whether every row must pass each test.
    pub(crate) fn must_match(&self, for_test: &impl Fn(&Test) -> bool) -> bool {
        match self {
            Self::Test(test) => for_test(test),
            Self::Null(_) | Self::Elements(_) | Self::Nested(_) => false,
            Self::All(parts) => parts.iter().all(|part| part.must_match(for_test)),
            Self::Any(parts) => parts.iter().any(|part| part.must_match(for_test)),
        }
    }

    pub(super) fn candidates(
        &self,
        for_test: &mut dyn FnMut(&Test) -> Result<Option<RowSelection>>,
    ) -> Result<Option<RowSelection>> {
        match self {
            Self::Test(test) => for_test(test),
            Self::Null(_) | Self::Nested(_) => Ok(None),
            Self::Elements(test) => in_all(test.implied_tests(), for_test),
            Self::All(parts) => in_all(parts, |part| part.candidates(for_test)),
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

/// Intersects the candidate rows of `parts`. `None` means all rows.
fn in_all<T>(
    parts: impl IntoIterator<Item = T>,
    mut candidates: impl FnMut(T) -> Result<Option<RowSelection>>,
) -> Result<Option<RowSelection>> {
    let mut rows: Option<RowSelection> = None;
    for part in parts {
        // No rows are left, and evaluating the other operands might cost IO.
        if rows.as_ref().is_some_and(RowSelection::is_empty) {
            break;
        }
        rows = match (rows, candidates(part)?) {
            (Some(rows), Some(more)) => Some(more.intersection(&rows)),
            (rows, more) => rows.or(more),
        };
    }
    Ok(rows)
}
