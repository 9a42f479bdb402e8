use std::io::Write;

use super::edits::Edits;
use super::inputs::{Inputs, Method};
use marquetry::error::Result;
use marquetry::metadata::ColumnOrder;
use marquetry::scan::ParquetFile;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions, copy_chunk};

/// Joins files by copying their chunks, with their indexes and bloom filters.
#[derive(Debug)]
pub struct Concat(Inputs);

impl Concat {
    /// Checks that the columns of `files` [mean the same](super::Agreement), and are stored alike.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the file and the column, if they do not. Reading the dictionaries of ordered
    /// columns can fail as any read can. `Unsupported` if one is encrypted.
    pub fn new(files: Vec<ParquetFile>) -> Result<Self> {
        let scans = files.iter().map(|file| file.in_stored_calendar().scan());
        Inputs::new(Vec::from_iter(scans), Method::CopyChunks, Edits::default()).map(Self)
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.0.output.schema
    }

    /// What the inputs say that the output will not, as sentences for a person.
    pub fn notes(&self) -> &[String] {
        &self.0.report.notes
    }

    /// Adds the inputs' key-value metadata, and those of their claims that turn out to be true.
    ///
    /// # Errors
    ///
    /// As [`Rewrite::options`](super::Rewrite::options).
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        let first = self.0.scans[0].scan.file().metadata();
        let mut options = self.0.inherit(options)?;
        for leaf in self.schema().columns() {
            if first.column_order(leaf) == ColumnOrder::Ieee754Total {
                options = options.column(leaf.path(), |column| column.total_order(true));
            }
        }
        Ok(options)
    }

    /// Copies every row group, and tells `progress` how many more rows have been written.
    /// It holds one row group at a time, and decodes only sort keys.
    ///
    /// # Errors
    ///
    /// `Misuse` if `writer` does not have [`Self::schema`], or the rows break an order that it requires.
    /// Otherwise as any read or write.
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        for (index, file) in self.0.files().enumerate() {
            for group in file.metadata().row_groups() {
                let chunks =
                    group.columns().map(|chunk| copy_chunk(file, &chunk?)).collect::<Result<_>>();
                chunks
                    .and_then(|chunks| writer.append_row_group(chunks))
                    .map_err(|error| self.0.locate(index, error))?;
                progress(group.num_rows());
            }
        }
        Ok(())
    }
}
