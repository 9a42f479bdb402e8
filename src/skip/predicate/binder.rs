//! The schemas that a predicate is bound against, and the lookup of its columns.

use super::{ColumnRef, Condition};
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{DataType, Field, Schema};

/// The source, in a file, of the values of a field that a predicate names.
pub(crate) enum Found<'a> {
    Stored(&'a Field),
    /// The file does not supply the field, so every row has `value`. But the field is null wherever
    /// `within`, the nearest enclosing struct that the file does store, is null.
    Filled {
        value: Column,
        within: Option<&'a Field>,
    },
}

/// Finds the source of a field, given the fields on the path to it from the root of
/// [`Binder::named`].
pub(crate) type Find<'a> = &'a dyn Fn(&[&'a Field]) -> Result<Found<'a>>;

/// The context for binding a predicate to one file.
pub(crate) struct Binder<'a> {
    /// The schema whose names and types the predicate uses.
    pub(crate) named: &'a Schema,
    /// The file's schema.
    pub(crate) stored: &'a Schema,
    /// Maps fields of `named` to `stored`. `None` if the two schemas are the same.
    pub(crate) find: Option<Find<'a>>,
    /// Whether a condition on a column that is not in `named` passes.
    pub(crate) allows_unknown: bool,
    /// Whether a stored leaf needs a decryption key that the rest of the scan does not.
    pub(crate) needs_key: &'a dyn Fn(usize) -> bool,
}

impl<'a> Binder<'a> {
    /// Makes a binder for a predicate that uses the file's own schema.
    pub(crate) fn new(schema: &'a Schema) -> Self {
        Self {
            named: schema,
            stored: schema,
            find: None,
            allows_unknown: false,
            needs_key: &|_| false,
        }
    }

    /// Checks that `condition` is allowed on `column`. Returns the fields on the path from the root
    /// to the column, inclusive.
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
        ensure!(is_outside_lists, Misuse, "{path} is inside a list: write ANY({path})");
        let advice = match field.data_type() {
            DataType::List(_) => format!("; for its elements, write ANY({path})"),
            DataType::Map(_) => format!("; for one of its values, write {path}['key']"),
            _ => String::new(),
        };
        ensure!(suits, Misuse, "{path} is not a leaf, so only IS NULL applies to it{advice}");
        Ok(fields)
    }
}
