//! The error for a field that cannot be converted to or from its column.

use std::fmt;

use crate::base::error::{Error, ErrorKind};
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, DataType};

/// A conversion error. The error gathers field names as it propagates out of nested types, and
/// becomes an [`Error`] at the top, where the row number is known.
///
/// The details are boxed, so that the `Result` for each value stays small.
#[derive(Debug)]
pub struct Misfit(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    /// The path to the field, innermost name first.
    names: Vec<&'static str>,
    /// When writing, the index of the bad value in the column that is being built.
    slot: usize,
}

pub(super) type Fit<T> = Result<T, Misfit>;

impl Misfit {
    #[cold]
    pub(super) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), names: Vec::new(), slot: 0 }))
    }

    /// The error for a column whose type can never be read as `wanted`.
    #[cold]
    pub(super) fn of_type(column: &Column, wanted: &str) -> Self {
        let found = column.data_type();
        Self::new(ErrorKind::Misuse, format_args!("{found} cannot be read as {wanted}"))
    }

    /// The error for a single value that does not fit `wanted`.
    #[cold]
    pub fn of_value(column: &Column, slot: usize, wanted: &str) -> Self {
        let value = column.value(slot).to_string();
        Self::new(ErrorKind::Unsupported, format_args!("{value:.200} does not fit {wanted}"))
    }

    /// The error for a caller's value, in `slot`, that cannot be stored as `data_type`.
    #[cold]
    pub(super) fn unstorable(value: impl fmt::Display, slot: usize, data_type: &DataType) -> Self {
        Self::new(ErrorKind::Misuse, format_args!("{value} does not fit {data_type}")).at(|_| slot)
    }

    /// Adds the name of an enclosing field to the error's path.
    #[cold]
    pub(super) fn within(mut self, name: &'static str) -> Self {
        self.0.names.push(name);
        self
    }

    /// Changes the error's slot, such as from the index of an item to the index of its list.
    #[cold]
    pub(super) fn at(mut self, slot_above: impl FnOnce(usize) -> usize) -> Self {
        self.0.slot = slot_above(self.0.slot);
        self
    }

    pub(super) fn slot(&self) -> usize {
        self.0.slot
    }

    pub(super) fn into_error(self, row: Option<u64>) -> Error {
        let Details { kind, cause, names, .. } = *self.0;
        let error = match row {
            Some(row) => Error::new(kind, format_args!("row {row}: {cause}")),
            None => Error::new(kind, cause),
        };
        error.in_column(ColumnPath::new(names.into_iter().rev()))
    }
}
