//! A predicate that has been bound to a schema and reduced to tests of leaves.

use super::{Binder, Node, Predicate, Test};
use crate::base::error::Result;
use crate::format::metadata::FileMetaData;
use crate::model::schema::Schema;
use crate::model::selection::RowSelection;

/// A [`Predicate`] bound to one schema: a tree of `AND` and `OR` over [`Test`]s, with every `NOT`
/// pushed down into the tests.
///
/// `IS NULL` on a struct, a list or a map is not a `Test`, and rules out no rows in the methods
/// here. A condition on the elements of a list or a map appears as the tests that some key or value
/// of a row has to pass. Those never accept null, and a row that passes them may still fail.
#[derive(Debug, Clone)]
pub struct Filter(Node);

impl Filter {
    /// Finds the predicate's columns in `schema`, and converts each literal to its column's type.
    /// An `IN` list is converted once for each leaf type, and cached in the predicate and its
    /// clones.
    ///
    /// # Errors
    ///
    /// `Misuse` if a column is missing, or is in a list without `ANY`, if a struct, list or map has a
    /// condition other than `IS NULL`, or if a literal does not fit its column. `Limit` if the
    /// predicate nests too deeply.
    pub fn new(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        Self::bound(predicate, &Binder::new(schema))
    }

    /// As [`Self::new`], but any condition on a column that `schema` lacks passes. Use this with
    /// the schema of a table's partition values, to find the files that need not be opened.
    ///
    /// # Errors
    ///
    /// As [`Self::new`], except that a missing column is not an error.
    pub fn partial(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        Self::bound(predicate, &Binder { allows_unknown: true, ..Binder::new(schema) })
    }

    pub(crate) fn bound(predicate: &Predicate, binder: &Binder<'_>) -> Result<Self> {
        binder.bind(predicate, false, 0).map(Self)
    }

    pub(crate) fn passing_all() -> Self {
        Self(Node::All(Vec::new()))
    }

    /// Updates each test with what the footer's key-value metadata, such as GeoParquet's, says
    /// about the test's column.
    pub(crate) fn for_file(self, metadata: &FileMetaData) -> Result<Self> {
        self.0.map_tests(&|test| Ok(Node::Test(test.for_file(metadata)))).map(Self)
    }

    /// Adds tests on other columns that the filter's tests imply, such as on a GeoParquet covering.
    /// The result is only for pruning.
    pub(crate) fn with_implied_tests(self, metadata: &FileMetaData) -> Result<Self> {
        let add_implied = |test: Test| {
            let implied = test.check().map(|check| check.implied(test.column(), metadata));
            Ok(match implied.transpose()?.flatten() {
                Some(implied) => Node::All(vec![Node::Test(test), implied]),
                None => Node::Test(test),
            })
        };
        self.0.map_tests(&add_implied).map(Self)
    }

    /// Returns every test in the filter.
    pub fn tests(&self) -> Vec<&Test> {
        self.0.tests()
    }

    /// Returns the leaves that the filter reads, possibly with duplicates.
    pub(crate) fn leaves(&self) -> Vec<usize> {
        self.0.leaves()
    }

    /// Returns the operands of the top-level `AND`. A row must pass every one.
    pub(crate) fn conjuncts(&self) -> &[Node] {
        match &self.0 {
            Node::All(parts) => parts,
            only => std::slice::from_ref(only),
        }
    }

    /// Returns the rows that may pass the filter, given the rows that may pass each test. `None`
    /// means all rows, both from `for_test` and in the result. Once an `AND` or an `OR` is decided,
    /// `for_test` is not called for the remaining operands.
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

    /// Returns `true` if any row may pass the filter, given whether any row may pass each test.
    ///
    /// # Errors
    ///
    /// The first that `for_test` returns.
    pub fn may_match(&self, mut for_test: impl FnMut(&Test) -> Result<bool>) -> Result<bool> {
        // Each test selects all rows or none, so the whole filter does too.
        let rows = self.candidates(|test| {
            let may_match = for_test(test)?;
            Ok(if may_match { None } else { Some(RowSelection::from_range(0..0)) })
        })?;
        Ok(rows.is_none())
    }
}
