//! Reads a scan's rows as Rust structs.

use std::fmt;

use super::{Batches, Metrics, ParquetFile, Scan};
use crate::base::error::{Error, Result};
use crate::model::column::{Batch, Column, Layout};
use crate::model::record::{FromColumn, Record, fields_of, read_rows};
use crate::skip::projection::Projection;

/// The name of the hidden column that gives errors their row numbers. No Rust field has this name.
const ROW_NUMBERS: &str = "<row number>";

impl Scan {
    /// Yields each row as a `T`. Reads only the fields that `T` has, matched by name at any depth,
    /// and replaces any other projection. Filters may name any column. Workers decode the columns,
    /// and the calling thread builds the structs.
    ///
    /// To match by field id, first call [`Self::read_as`] with a target made from
    /// [`Record::schema`]. Fields that the file lacks then get the target's defaults, not the
    /// struct's.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the field, if a struct field cannot hold the file's type, or if the file
    /// lacks a field that is not an `Option` and has no default. Otherwise as [`Self::batches`].
    pub fn records<T: Record + FromColumn>(mut self) -> Result<Records<T>> {
        if self.row_numbers.is_none() {
            self = self.row_numbers(ROW_NUMBERS);
        }
        let file = self.file.clone();
        let projection = Projection::new().clip(fields_of::<T>().to_vec());
        let batches = self.projection(projection).layout(Layout::Offsets).batches()?;
        // Converting an empty batch reports type errors now, even if the file has no rows.
        let fields = batches.fields();
        let columns = fields.iter().map(|field| Column::try_nulls(field.data_type().clone(), 0));
        let empty = Batch::from_parts(fields.clone(), columns.collect::<Result<_>>()?, 0);
        read_rows::<T>(empty, |_| 0, &mut Vec::new()).map_err(|error| file.locate(error))?;
        Ok(Records {
            file,
            batches,
            ready: Vec::new().into_iter(),
            failure: None,
            has_ended: false,
        })
    }
}

/// A running scan of structs. The iterator ends after the first error.
///
/// # Errors
///
/// Yields the errors of [`Batches`], and `Unsupported` if a value does not fit its field. That
/// error names the field and the row's number in the file.
pub struct Records<T> {
    file: ParquetFile,
    batches: Batches,
    ready: std::vec::IntoIter<T>,
    /// The error to yield after the rows in `ready`.
    failure: Option<Error>,
    has_ended: bool,
}

impl<T: FromColumn> Records<T> {
    /// Returns the scan's metrics so far.
    pub fn metrics(&self) -> Metrics {
        self.batches.metrics()
    }

    /// Returns all the remaining rows. This is faster than `collect`, since each struct is built
    /// directly in the vector.
    ///
    /// # Errors
    ///
    /// The first error that the iterator would yield.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.ready));
        while !self.has_ended {
            self.read_batch(&mut rows);
        }
        self.failure.take().map_or(Ok(rows), Err)
    }

    /// Appends the rows of the next batch. Kept out of line so that `next` is small enough to
    /// inline into the caller's loop.
    #[inline(never)]
    fn read_batch(&mut self, rows: &mut Vec<T>) {
        let Some(batch) = self.batches.next() else {
            self.has_ended = true;
            return;
        };
        let outcome = batch.and_then(|batch| {
            let numbers = batch.columns()[batch.columns().len() - 1].clone();
            read_rows(batch, |slot| numbers.fixed::<u64>()[slot], rows)
        });
        self.failure = outcome.err().map(|error| self.file.locate(error));
        self.has_ended = self.failure.is_some();
    }
}

impl<T: FromColumn> Iterator for Records<T> {
    type Item = Result<T>;

    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(row) = self.ready.next() {
                return Some(Ok(row));
            }
            if self.has_ended {
                return self.failure.take().map(Err);
            }
            let mut rows = Vec::new();
            self.read_batch(&mut rows);
            self.ready = rows.into_iter();
        }
    }
}

impl<T> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("batches", &self.batches).finish_non_exhaustive()
    }
}
