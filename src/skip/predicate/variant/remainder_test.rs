//! Tests the values at a Variant path that are not in the path's typed leaf.

use std::sync::{Arc, Mutex};

use super::classes::test_of_class;
use super::remainder::Remainder;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::types::Bitmap;
use crate::format::metadata::RowGroupMetaData;
use crate::format::variant::{Content, TypedBuilder, type_of};
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType, Field, Schema};
use crate::skip::predicate::check::Check;
use crate::skip::predicate::node::NestedTest;
use crate::skip::predicate::{Condition, Test};
use crate::skip::projection::Projected;

/// Builds a test that the `value` leaf of a Variant's group is not null. Only such rows have a
/// remainder.
pub(super) fn has_remainder(value: &ColumnDescriptor) -> Result<Test> {
    Ok(Test::new(value, value, &Condition::IsNull, true)?.with_check(Arc::new(HasRemainder)))
}

/// A check that passes every value. Its only job is to mark the test for `Test::is_ruled_out_in`.
#[derive(Debug)]
struct HasRemainder;

impl Check for HasRemainder {
    fn evaluate(&self, column: &Column) -> Result<Bitmap> {
        Ok(Bitmap::filled(true, column.len()))
    }

    fn always_uses_statistics(&self) -> bool {
        true
    }
}

#[derive(Debug)]
pub(super) struct RemainderTest {
    remainder: Remainder,
    condition: Condition,
    negated: bool,
    /// The test for each type of value seen so far. `None` if no literal is of that type's class.
    tests: Mutex<Vec<(DataType, Option<Test>)>>,
}

impl RemainderTest {
    pub(super) fn new(remainder: Remainder, condition: &Condition, negated: bool) -> Self {
        Self { remainder, condition: condition.clone(), negated, tests: Mutex::default() }
    }

    /// Returns `true` if a row with no remainder passes.
    pub(super) fn passes_missing(&self) -> bool {
        matches!(self.condition, Condition::IsNull) && !self.negated
    }
}

impl NestedTest for RemainderTest {
    fn columns(&self) -> &Projected {
        &self.remainder.columns
    }

    fn constant_in(&self, group: RowGroupMetaData<'_>) -> Option<bool> {
        self.remainder.is_absent_from(group).then(|| self.passes_missing())
    }

    fn evaluate(&self, top: &Column) -> Result<Bitmap> {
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
        // Group the values into one column for each type, and test each column like an ordinary
        // leaf.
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
}

impl RemainderTest {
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
