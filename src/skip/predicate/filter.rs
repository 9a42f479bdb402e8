//! A predicate, checked against a schema and reduced to tests.

use super::{Binder, Node, Predicate, Test};
use crate::base::error::Result;
use crate::format::metadata::FileMetaData;
use crate::model::schema::Schema;
use crate::model::selection::RowSelection;

/// A [`Predicate`] for one schema: [`Test`]s under `AND` and `OR`, with no `NOT` left. Whether a
/// struct or a list is null is no `Test`, and rules no rows out here.
#[derive(Debug, Clone)]
pub struct Filter(Node);

impl Filter {
    /// Finds the predicate's columns in `schema`, and gives its literals their types. An `IN` list
    /// is bound once for each type of leaf, and remembered in the predicate and its clones.
    ///
    /// # Errors
    ///
    /// `Misuse` if a column is missing, is in a list or is nested and not tested for null, or a
    /// literal does not fit its column. `Limit` if the predicate nests too deeply.
    pub fn new(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        Self::bound(predicate, &Binder::new(schema))
    }

    /// As [`Self::new`], but any condition on a column that `schema` lacks passes. With the schema
    /// of a table's partition values, it tells which files need not be opened.
    ///
    /// # Errors
    ///
    /// As [`Self::new`], but for a missing column.
    pub fn partial(predicate: &Predicate, schema: &Schema) -> Result<Self> {
        Self::bound(predicate, &Binder { allows_unknown: true, ..Binder::new(schema) })
    }

    pub(crate) fn bound(predicate: &Predicate, binder: &Binder<'_>) -> Result<Self> {
        binder.bind(predicate, false, 0).map(Self)
    }

    pub(crate) fn passing_all() -> Self {
        Self(Node::All(Vec::new()))
    }

    /// Lets each test take in what the footer's keys say about its column.
    pub(crate) fn for_file(self, metadata: &FileMetaData) -> Result<Self> {
        self.0.map_tests(&|test| Ok(Node::Test(test.for_file(metadata)))).map(Self)
    }

    /// Adds the tests of other columns that its own tests imply. The result is only for pruning.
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

    /// Every test in it.
    pub fn tests(&self) -> Vec<&Test> {
        self.0.tests()
    }

    /// The leaves that it has to read, some perhaps more than once.
    pub(crate) fn leaves(&self) -> Vec<usize> {
        self.0.leaves()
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
