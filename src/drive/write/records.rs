//! Writes Rust structs as rows.

use std::io::Write;

use super::FileWriter;
use crate::base::error::{ErrorKind, Result};
use crate::model::record::{Record, batch_of, fields_of};
use crate::model::schema::Fields;

/// The number of structs converted at once. Each leaf makes a pass over the structs, so they should
/// fit in the CPU cache.
const BATCH_ROWS: usize = 4096;

impl<W: Write> FileWriter<W> {
    /// Appends a row for each struct of a slice, a `Vec` or any iterator. The writer must have the
    /// structs' [schema](Record::schema). A few thousand structs are buffered at a time.
    ///
    /// ```
    /// use marquetry::{Record, write::FileWriter};
    ///
    /// #[derive(Record)]
    /// struct Square { side: u32, area: u64 }
    ///
    /// let mut writer = FileWriter::new(Vec::new(), &Square::schema()?, Default::default())?;
    /// writer.write_records((0..100).map(|side| Square { side, area: u64::from(side).pow(2) }))?;
    /// assert_eq!(writer.finish()?.num_rows(), 100);
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Record::to_batch`], with rows numbered from the start of the file, and as
    /// [`Self::write`]. The writer stays usable after rows are rejected, and [`Self::num_rows`]
    /// tells how many were written.
    pub fn write_records<T: Record>(&mut self, records: impl IntoIterator<Item = T>) -> Result<()> {
        let fields = fields_of::<T>();
        let mut records = records.into_iter();
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            buffer.extend(records.by_ref().take(BATCH_ROWS));
            self.write_slice(&buffer, &fields)?;
            if buffer.len() < BATCH_ROWS {
                return Ok(());
            }
        }
    }

    /// Writes `records` as one batch, or in halves if one batch would exceed a limit.
    fn write_slice<T: Record>(&mut self, records: &[T], fields: &Fields) -> Result<()> {
        match batch_of(records, fields, self.num_rows()) {
            Err(error) if error.kind() == ErrorKind::Limit && records.len() > 1 => {
                let (first, second) = records.split_at(records.len() / 2);
                self.write_slice(first, fields)?;
                self.write_slice(second, fields)
            }
            batch => self.write(&batch?),
        }
    }
}
