//! The `Record` trait, which converts between structs and batches.

use super::traits::{FromColumn, ToColumn};
use crate::base::error::Result;
use crate::model::column::{Batch, Column, Data, Layout};
use crate::model::schema::{DataType, Fields, Schema};

/// A struct whose fields are a file's columns. Implement the trait with the
/// [derive](macro@super::Record).
#[diagnostic::on_unimplemented(note = "derive `Record` on a struct with named fields")]
pub trait Record: ToColumn + Sized {
    /// Returns the schema for writing records of this type.
    ///
    /// # Errors
    ///
    /// As [`Schema::new`], and `Misuse` if flattening gives two fields one name.
    fn schema() -> Result<Schema> {
        check_names(&Self::data_type())?;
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

    /// Converts a batch, such as one from a morsel or an async stream, to records. Fields match by
    /// name.
    ///
    /// # Errors
    ///
    /// As [`Scan::records`](crate::scan::Scan::records) and its iterator. Row numbers in errors
    /// count from the start of the batch.
    fn from_batch(batch: &Batch) -> Result<Vec<Self>>
    where
        Self: FromColumn,
    {
        let mut rows = Vec::new();
        read_rows(batch.clone(), |row| row as u64, &mut rows).map(|()| rows)
    }
}

impl<T: Record> Record for &T {}

fn check_names(data_type: &DataType) -> Result<()> {
    for field in data_type.children() {
        if let DataType::Struct(members) = data_type {
            let name = field.name();
            ensure!(members.positions(name).len() == 1, Misuse, "two fields are called {name:?}");
        }
        check_names(field.data_type())?;
    }
    Ok(())
}

pub(crate) fn fields_of<T: Record>() -> Fields {
    T::data_type().children().iter().cloned().collect()
}

/// Converts `rows` to a batch. Row numbers in errors start at `first_row`.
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

/// Appends the rows of `batch` to `rows`, and stops with an error at the first that does not fit.
/// `number` maps an index in the batch to the row number for that error.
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
