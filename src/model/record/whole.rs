//! Between structs and batches.

use super::traits::{FromColumn, ToColumn};
use crate::base::error::Result;
use crate::model::column::{Batch, Column, Data, Layout};
use crate::model::schema::{DataType, Fields, Schema};

/// A struct whose fields are a file's columns. [Derive](macro@super::Record) it.
#[diagnostic::on_unimplemented(note = "derive `Record` on a struct with named fields")]
pub trait Record: ToColumn + Sized {
    /// The schema to write them with.
    ///
    /// # Errors
    ///
    /// As [`Schema::new`].
    fn schema() -> Result<Schema> {
        Schema::new(fields_of::<Self>().to_vec())
    }

    /// Copies `rows` into columns, for a writer that takes batches.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the field and the row, if a time or a decimal does not fit its column.
    /// `Limit` if a field's strings or lists overflow 32-bit offsets.
    fn to_batch(rows: &[Self]) -> Result<Batch> {
        batch_of(rows, &fields_of::<Self>(), 0)
    }

    /// The rows of a batch, as from a morsel or an async stream. Fields match by name.
    ///
    /// # Errors
    ///
    /// As [`Scan::records`](crate::scan::Scan::records) and what it yields. Rows are counted within
    /// the batch.
    fn from_batch(batch: &Batch) -> Result<Vec<Self>>
    where
        Self: FromColumn,
    {
        let mut rows = Vec::new();
        read_rows(batch.clone(), |row| row as u64, &mut rows).map(|()| rows)
    }
}

impl<T: Record> Record for &T {}

pub(crate) fn fields_of<T: Record>() -> Fields {
    T::data_type().children().iter().cloned().collect()
}

/// `first_row` is for errors.
pub(crate) fn batch_of<T: Record>(rows: &[T], fields: &Fields, first_row: u64) -> Result<Batch> {
    let column = T::to_column(rows.iter().map(Some), &DataType::Struct(fields.clone()));
    let column = column.map_err(|misfit| {
        let row = first_row + misfit.slot() as u64;
        misfit.into_error(Some(row))
    })?;
    let Data::Struct(columns) = column.into_parts().1 else {
        bail!(Misuse, "a record is a struct")
    };
    Ok(Batch::from_parts(fields.clone(), columns, rows.len()))
}

/// Appends the rows of `batch` up to the first that does not fit, which an error calls by its
/// `number`.
pub(crate) fn read_rows<T: FromColumn>(
    batch: Batch,
    number: impl Fn(usize) -> u64,
    rows: &mut Vec<T>,
) -> Result<()> {
    let len = batch.len();
    let data_type = DataType::Struct(batch.fields().clone());
    let structs = Column::from_parts(data_type, len, None, Data::Struct(batch.into_columns()));
    let structs = structs.with_layout(Layout::Offsets)?;
    let read = T::reader(&structs).map_err(|misfit| misfit.into_error(None))?;
    rows.reserve(len);
    for slot in 0..len {
        rows.push(read(slot).map_err(|misfit| misfit.into_error(Some(number(slot))))?);
    }
    Ok(())
}
