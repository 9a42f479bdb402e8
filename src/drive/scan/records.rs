//! A scan's rows as Rust structs.

use std::fmt;
use std::sync::Arc;

use super::{Batches, Metrics, ParquetFile, Scan};
use crate::base::error::{Error, Result};
use crate::model::column::{Batch, Column, Layout};
use crate::model::record::{FromColumn, Record, fields_of, read_rows};
use crate::skip::projection::Projection;

/// For the numbers that errors give. No Rust field is called so.
const ROW_NUMBERS: &str = "<row number>";

impl Scan {
    /// Yields each row as a `T`. It reads only the fields that `T` has, by name and at any depth, in
    /// place of any other projection. Filters may name any column. Workers decode the columns, and
    /// the calling thread makes the structs.
    ///
    /// To match by field id, first [read it as](Self::read_as) a target of [`Record::schema`]. That
    /// fills in what the file lacks by its own defaults, and not by the struct's.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the field, if the file has it in a type that it cannot hold, or lacks one
    /// that is no `Option` and has no default. Otherwise as [`Self::batches`].
    pub fn records<T: Record + FromColumn>(mut self) -> Result<Records<T>> {
        self.row_numbers.get_or_insert_with(|| Arc::from(ROW_NUMBERS));
        let file = self.file.clone();
        let projection = Projection::new().clip(fields_of::<T>().to_vec());
        let batches = self.projection(projection).layout(Layout::Offsets).batches()?;
        // A batch of no rows shows what is wrong with the types, even if the file has no rows.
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

/// A running scan of structs. It ends after the first error.
///
/// # Errors
///
/// It yields those of [`Batches`], and `Unsupported` if a value does not fit its field. That names
/// the field and the row's number in the file.
pub struct Records<T> {
    file: ParquetFile,
    batches: Batches,
    ready: std::vec::IntoIter<T>,
    /// What comes after the rows that are ready.
    failure: Option<Error>,
    has_ended: bool,
}

impl<T: FromColumn> Records<T> {
    /// What the scan has done so far.
    pub fn metrics(&self) -> Metrics {
        self.batches.metrics()
    }

    /// All the rows that are left. It is quicker than collecting them, since each is made in its place.
    ///
    /// # Errors
    ///
    /// The first that it would yield.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.ready));
        while !self.has_ended {
            self.read_batch(&mut rows);
        }
        self.failure.take().map_or(Ok(rows), Err)
    }

    /// Appends the rows of the next batch. It is apart from `next`, which has to inline into the
    /// caller's loop.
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
