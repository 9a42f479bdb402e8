//! A batch of rows, held as named columns.

use super::{Column, Data, Row, column_named};
use crate::base::error::Result;
use crate::base::sizes::total;
use crate::model::schema::{DataType, Field, Fields};

/// Named columns of equal length.
///
/// ```
/// use marquetry::{Batch, Column};
///
/// let batch = Batch::from_columns([("id", Column::from(vec![7i64, 8]))])?;
/// assert_eq!(batch.column("id")?.values::<i64>()?, [7, 8]);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    fields: Fields,
    columns: Vec<Column>,
    len: usize,
}

impl Batch {
    /// Makes a batch from `fields` and one column for each field. No values are copied.
    ///
    /// # Errors
    ///
    /// `Misuse` if the fields and the columns differ in number or type, or the columns differ in
    /// length.
    pub fn new(fields: Fields, columns: Vec<Column>) -> Result<Self> {
        let len = columns.first().map_or(0, Column::len);
        super::build::check_members(&fields, &columns, len)?;
        Ok(Self { fields, columns, len })
    }

    /// Makes a batch from named columns. A field is nullable if its column has a null.
    ///
    /// # Errors
    ///
    /// `Misuse` if the columns differ in length.
    pub fn from_columns<'a>(columns: impl IntoIterator<Item = (&'a str, Column)>) -> Result<Self> {
        let named = |(name, column): (&str, Column)| {
            (Field::new(name, column.data_type.clone(), column.validity.is_some()), column)
        };
        let (fields, columns): (Vec<_>, _) = columns.into_iter().map(named).unzip();
        Self::new(fields.into_iter().collect(), columns)
    }

    pub(crate) fn from_parts(fields: Fields, columns: Vec<Column>, len: usize) -> Self {
        Self { fields, columns, len }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns `true` if the batch has no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The names and types of the columns.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The columns, in the order of [`Self::fields`].
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Consumes the batch, and returns the columns.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// Returns the top-level column called `name`.
    ///
    /// # Errors
    ///
    /// `Misuse` if no column or more than one has that name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        column_named(&self.fields, &self.columns, name)
    }

    /// Iterates over the rows, for printing and other work that need not be fast.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len).map(|index| Row::new(&self.fields, &self.columns, index))
    }

    /// Returns the rows in `range`. Like [`Column::slice`], this copies only bitmaps.
    ///
    /// # Errors
    ///
    /// `Misuse` if `range` is not within the batch.
    pub fn slice(&self, range: std::ops::Range<usize>) -> Result<Self> {
        super::select::check_range(&range, self.len)?;
        Ok(self.map(range.len(), |column| column.sliced(range.clone())))
    }

    /// Estimates the batch's memory in bytes. A fixed overhead for each column makes even tiny
    /// batches count against a budget.
    pub(crate) fn footprint(&self) -> usize {
        total(self.columns.iter().map(Column::size)).saturating_add(256 * (self.columns.len() + 1))
    }

    /// Returns the leaves with these schema indexes as flat columns, and fails for a leaf inside a
    /// list. The batch's fields must carry a schema's leaf indexes, as those from a scan do.
    pub(crate) fn flat_leaves(&self, leaves: impl Iterator<Item = usize>) -> Result<Vec<Column>> {
        fn find(fields: &[Field], columns: &[Column], leaf: usize) -> Result<Column> {
            let found =
                fields.iter().zip(columns).find(|(field, _)| field.leaves().contains(&leaf));
            match found.map(|(field, column)| (field.data_type(), column)) {
                Some((DataType::Struct(fields), Column { data: Data::Struct(columns), .. })) => {
                    find(fields, columns, leaf)
                }
                Some((data_type, column)) if !data_type.is_nested() => column.clone().into_flat(),
                _ => bail!(Unsupported, "rows cannot be sorted by a leaf inside a list"),
            }
        }
        leaves.map(|leaf| find(&self.fields, &self.columns, leaf)).collect()
    }

    /// Applies `change` to each column. Every result must have `len` slots.
    pub(crate) fn map(&self, len: usize, change: impl FnMut(&Column) -> Column) -> Self {
        Self {
            fields: self.fields.clone(),
            columns: self.columns.iter().map(change).collect(),
            len,
        }
    }
}
