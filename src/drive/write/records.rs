//! Writing Rust structs as rows.

use std::io::Write;

use super::FileWriter;
use crate::base::error::{ErrorKind, Result};
use crate::model::record::{Record, batch_of, fields_of};
use crate::model::schema::Fields;

/// Each leaf takes a pass over this many rows, which should stay in the cache meanwhile.
const BATCH_ROWS: usize = 4096;

impl<W: Write> FileWriter<W> {
    /// Appends a row for each struct of a slice, a `Vec` or any iterator, to a writer of their
    /// [schema](Record::schema). It holds a few thousand of them at a time.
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
    /// As [`Record::to_batch`], with rows counted from the file's first, and as [`Self::write`]. The
    /// writer stays usable after a refusal, and [`Self::num_rows`] tells how far it came.
    pub fn write_records<T: Record>(&mut self, records: impl IntoIterator<Item = T>) -> Result<()> {
        let fields = fields_of::<T>();
        let mut records = records.into_iter();
        let mut held = Vec::new();
        loop {
            held.clear();
            held.extend(records.by_ref().take(BATCH_ROWS));
            self.write_held(&held, &fields)?;
            if held.len() < BATCH_ROWS {
                return Ok(());
            }
        }
    }

    fn write_held<T: Record>(&mut self, records: &[T], fields: &Fields) -> Result<()> {
        match batch_of(records, fields, self.num_rows()) {
            Err(error) if error.kind() == ErrorKind::Limit && records.len() > 1 => {
                let (first, second) = records.split_at(records.len() / 2);
                self.write_held(first, fields)?;
                self.write_held(second, fields)
            }
            batch => self.write(&batch?),
        }
    }
}
