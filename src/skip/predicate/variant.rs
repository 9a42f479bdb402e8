//! Conditions on a path in a Variant. What is shredded becomes a plain test of its leaf, which every
//! pruner knows, and the remainder is tested row by row.

use std::ops::Bound;
use std::sync::{Arc, Mutex};

use super::in_list::InList;
use super::pattern::Token;
use super::{Condition, Literal, Test};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::types::Bitmap;
use crate::format::variant::{Content, TypedBuilder, type_of};
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType, Field, Schema};
use crate::skip::remainder::Remainder;

/// Tests what no typed leaf holds.
#[derive(Debug)]
pub(crate) struct RemainderTest {
    pub(crate) remainder: Remainder,
    condition: Condition,
    negated: bool,
    /// For each type that has been met, its test, unless no literal is of its class.
    tests: Mutex<Vec<(DataType, Option<Test>)>>,
}

impl RemainderTest {
    pub(super) fn new(remainder: Remainder, condition: &Condition, negated: bool) -> Self {
        Self { remainder, condition: condition.clone(), negated, tests: Mutex::default() }
    }

    /// Whether a row with no remainder passes.
    pub(super) fn passes_missing(&self) -> bool {
        matches!(self.condition, Condition::IsNull) && !self.negated
    }

    /// Which rows of the remainder's columns pass.
    pub(crate) fn evaluate(&self, top: &Column) -> Result<Bitmap> {
        let variant = self.remainder.variant_in(top)?;
        let mut passed = Bitmap::filled(false, top.len());
        if matches!(self.condition, Condition::IsNull) {
            self.remainder.route.for_each_untyped(variant, |row, content| {
                if !matches!(content, Content::Null) {
                    passed.set_range(row..row + 1);
                }
            })?;
            return Ok(if self.negated { passed } else { !passed });
        }
        // Values are sorted into a column for each type, which is then tested as a leaf would be.
        let mut by_type: Vec<(TypedBuilder, Vec<usize>)> = Vec::new();
        self.remainder.route.for_each_untyped(variant, |row, content| {
            let Some(data_type) = type_of(content) else { return };
            let known = by_type.iter().position(|(values, _)| *values.data_type() == data_type);
            let (values, rows) = match known {
                Some(position) => &mut by_type[position],
                None => by_type.push_mut((TypedBuilder::new(data_type), Vec::new())),
            };
            rows.extend(values.try_push(content).then_some(row));
        })?;
        for (values, rows) in by_type {
            let Some(test) = self.test_for(values.data_type())? else { continue };
            for slot in test.evaluate(&values.finish()?)?.ones() {
                passed.set_range(rows[slot]..rows[slot] + 1);
            }
        }
        Ok(passed)
    }

    fn test_for(&self, data_type: &DataType) -> Result<Option<Test>> {
        let mut tests = lock(&self.tests);
        if let Some((_, test)) = tests.iter().find(|(known, _)| known == data_type) {
            return Ok(test.clone());
        }
        let schema = Schema::new([Field::new("value", data_type.clone(), true)])?;
        let test = test_of_class(&schema.columns()[0], &self.condition, self.negated)?;
        tests.push((data_type.clone(), test.clone()));
        Ok(test)
    }
}

/// `None` if the leaf's values are of another class than the literals, and so never pass.
pub(super) fn test_of_class(
    leaf: &ColumnDescriptor,
    condition: &Condition,
    negated: bool,
) -> Result<Option<Test>> {
    let suits = |literal: &Literal| literal.is_of_class(leaf.data_type());
    let suits_bound = |bound: &Bound<Literal>| match bound {
        Bound::Included(literal) | Bound::Excluded(literal) => suits(literal),
        Bound::Unbounded => true,
    };
    let is_bytes = matches!(leaf.data_type(), DataType::String | DataType::Binary);
    let condition = match condition {
        Condition::IsNull => Some(condition.clone()),
        Condition::Range(low, high) => {
            (suits_bound(low) && suits_bound(high)).then(|| condition.clone())
        }
        Condition::In(list) if list.literals().iter().all(suits) => Some(condition.clone()),
        Condition::In(list) => {
            let own = Vec::from_iter(list.literals().iter().filter(|one| suits(one)).cloned());
            (!own.is_empty()).then(|| Condition::In(Arc::new(InList::new(own))))
        }
        Condition::StartsWith(prefix) => (is_bytes && suits(prefix)).then(|| condition.clone()),
        Condition::Matches(tokens) => {
            let fits =
                |token: &Token<Literal>| !matches!(token, Token::Literal(part) if !suits(part));
            (is_bytes && tokens.iter().all(fits)).then(|| condition.clone())
        }
        #[cfg(feature = "geometry")]
        Condition::Meets(_) => bail!(Misuse, "a Variant holds no shapes"),
    };
    condition.map(|condition| Test::new(leaf, leaf, &condition, negated)).transpose()
}

pub(super) fn check_literals(condition: &Condition) -> Result<()> {
    match condition {
        Condition::In(list) => list.literals().iter().try_for_each(Literal::check_temporal),
        Condition::Range(low, high) => [low, high].into_iter().try_for_each(|bound| match bound {
            Bound::Included(literal) | Bound::Excluded(literal) => literal.check_temporal(),
            Bound::Unbounded => Ok(()),
        }),
        _ => Ok(()),
    }
}
