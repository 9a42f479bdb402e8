//! The tree of a filter.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::Test;
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::RowGroupMetaData;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::{Field, Schema};
use crate::model::selection::RowSelection;
use crate::skip::projection::Projected;

/// With no parts, `All` always holds and `Any` never does.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Test(Test),
    Null(NullTest),
    #[cfg_attr(not(feature = "variant"), expect(dead_code))]
    Nested(Arc<dyn NestedTest>),
}

/// A test that needs several leaves assembled into one nested column. No index can prune by it. The
/// feature `variant` uses it for the values of a Variant that are not shredded.
pub(crate) trait NestedTest: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// The one top-level field that it reads.
    fn columns(&self) -> &Projected;

    /// Which rows of that field pass.
    fn evaluate(&self, top: &Column) -> Result<Bitmap>;

    /// The result for every row of `group`, if the statistics show that it is the same for all.
    fn constant_in(&self, group: RowGroupMetaData<'_>) -> Option<bool>;
}

/// Whether a struct, list or map is null, which the levels of any leaf beneath it tell. It prunes
/// nothing, since writers differ on what they count as a null of such a leaf.
#[derive(Debug, Clone)]
pub(crate) struct NullTest {
    pub(crate) leaf: usize,
    /// The definition level from which on the field is present.
    level: usize,
    accepts_null: bool,
}

impl NullTest {
    /// For a `field` of `schema` that is outside lists.
    pub(super) fn node(
        schema: &Schema,
        field: &Field,
        accepts_null: bool,
        needs_key: &dyn Fn(usize) -> bool,
    ) -> Node {
        let level = schema.fields_down_to(field).iter().filter(|one| one.is_nullable()).count();
        // The fewer lists a leaf lies within, the fewer entries it has.
        let lists = |leaf: usize| schema.columns()[leaf].max_repetition_level();
        let leaf = field.leaves().min_by_key(|&leaf| (needs_key(leaf), lists(leaf)));
        match leaf {
            Some(leaf) if level > 0 => Node::Null(Self { leaf, level, accepts_null }),
            _ => Node::always(!accepts_null),
        }
    }

    /// Which of the rows of its leaf pass.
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

    /// What it comes to for every row, if it has no tests.
    pub(crate) fn constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// It and every node beneath it, in written order.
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
        self.nodes()
            .filter_map(|node| if let Self::Test(test) = node { Some(test) } else { None })
            .collect()
    }

    /// The same tree, with what `change` makes of each test.
    pub(super) fn map_tests(self, change: &impl Fn(Test) -> Result<Self>) -> Result<Self> {
        let map = |parts: Vec<Self>| parts.into_iter().map(|part| part.map_tests(change));
        Ok(match self {
            Self::Test(test) => change(test)?,
            Self::Null(_) | Self::Nested(_) => self,
            Self::All(parts) => Self::All(map(parts).collect::<Result<_>>()?),
            Self::Any(parts) => Self::Any(map(parts).collect::<Result<_>>()?),
        })
    }

    /// The leaves of each test.
    pub(crate) fn leaves(&self) -> Vec<usize> {
        let leaves_of = |node: &Self| match node {
            Self::Test(test) => vec![test.column().index()],
            Self::Null(test) => vec![test.leaf],
            Self::Nested(test) => test.columns().leaves().to_vec(),
            Self::All(_) | Self::Any(_) => Vec::new(),
        };
        self.nodes().flat_map(leaves_of).collect()
    }

    /// Whether it needs the levels of the structs above `leaf`, and not only its values.
    pub(crate) fn needs_struct_levels(&self, leaf: usize) -> bool {
        match self {
            Self::Test(_) => false,
            Self::Null(test) => test.leaf == leaf,
            Self::Nested(test) => test.columns().leaves().contains(&leaf),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().any(|part| part.needs_struct_levels(leaf))
            }
        }
    }

    /// The same tree, without the nested tests whose result is known for all of `group`.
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

    /// `All` or `Any` of `parts`, less the constants among them.
    pub(super) fn joining(mut parts: Vec<Self>, all: bool) -> Self {
        // One constant that goes against the rest settles it, and no leaf need be read.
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

    /// Whether every row passes, given whether every row passes each test.
    pub(crate) fn must_match(&self, for_test: &impl Fn(&Test) -> bool) -> bool {
        match self {
            Self::Test(test) => for_test(test),
            Self::Null(_) | Self::Nested(_) => false,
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
