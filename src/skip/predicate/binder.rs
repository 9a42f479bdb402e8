//! The schemas that a predicate is bound against, and how its columns are found in them.

use super::{ColumnRef, Condition};
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{DataType, Field, Schema};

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

    /// The fields that lead to `column`, itself included.
    pub(super) fn testable(
        &self,
        column: &ColumnRef,
        condition: &Condition,
    ) -> Result<Vec<&'a Field>> {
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
