//! Replaces chosen columns at any depth of a nested column.

use super::{Column, Data};
use crate::base::error::{Error, ErrorKind, Result};
use crate::model::schema::Field;

type Replace<'a> = &'a dyn Fn(&Field, &Column) -> Result<Option<Column>>;

impl Column {
    /// Replaces this column, or columns nested in it, with what `replace` returns.
    ///
    /// `replace` is first called with `field` and this column. Wherever `replace` returns `None`,
    /// it is called again for each child. A replacement may have any type, but must have the same
    /// length. Returns `None` if nothing was replaced.
    ///
    /// # Errors
    ///
    /// The error from `replace`, with the first failing row named by `name_row`. To find that row,
    /// `replace` is called again on each row alone.
    pub fn replace_within(
        &self,
        field: &Field,
        replace: impl Fn(&Field, &Self) -> Result<Option<Self>>,
        name_row: impl Fn(usize) -> String,
    ) -> Result<Option<Self>> {
        let failure = match self.replaced(field, &replace) {
            Err(failure) => failure,
            replaced => return replaced,
        };
        // Retry row by row, to find the row at fault. Every row may succeed alone, for two reasons.
        // A limit may apply to all the rows together, and that error stands. Or the bad value may
        // be an item that belongs to no row, and then the rows' results are concatenated.
        let may_join = failure.kind() != ErrorKind::Limit;
        let mut rows = Vec::new();
        for row in 0..self.len {
            let one = self.taken(&[row as u32])?;
            let replaced = one.replaced(field, &replace);
            let locate = |error: Error| error.context(name_row(row));
            let replaced = replaced.map_err(|error| locate(error).in_column(field.name()))?;
            rows.extend(may_join.then(|| replaced.unwrap_or(one)));
        }
        if rows.is_empty() {
            return Err(failure.in_column(field.name()));
        }
        Self::concat(&rows).map(Some)
    }

    fn replaced(&self, field: &Field, replace: Replace<'_>) -> Result<Option<Self>> {
        if let Some(replacement) = replace(field, self)? {
            return Ok(Some(replacement));
        }
        let inner = match &self.data {
            Data::Struct(members) => &members[..],
            Data::List { items, .. } => std::slice::from_ref(&**items),
            _ => return Ok(None),
        };
        let children = field.data_type().children();
        let pairs = children.iter().zip(inner);
        let replaced = pairs.clone().map(|(child, column)| column.replaced(child, replace));
        let replaced: Vec<_> = replaced.collect::<Result<_>>()?;
        if children.len() != inner.len() || replaced.iter().all(Option::is_none) {
            return Ok(None);
        }
        let columns =
            replaced.into_iter().zip(inner).map(|(new, old)| new.unwrap_or_else(|| old.clone()));
        let mut columns = Vec::from_iter(columns);
        // Take the names from the column's own type and not from `field`, so that a mismatch
        // between the two can still be detected later.
        let own = self.data_type.children().iter().zip(&columns);
        let retyped =
            own.map(|(child, column)| child.retyped(column.data_type.clone(), child.is_nullable()));
        let data_type = self.data_type.with_children(retyped.collect());
        let data = match &self.data {
            Data::List { offsets, .. } => {
                Data::List { offsets: offsets.clone(), items: Box::new(columns.swap_remove(0)) }
            }
            _ => Data::Struct(columns),
        };
        Self::new(data_type, self.len, self.validity.clone(), data).map(Some)
    }
}
