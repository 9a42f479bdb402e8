use std::io::Write;

use super::edits::Edits;
use super::input_scan::numbered;
use super::inputs::{Inputs, Method};
use marquetry::column::Batch;
use marquetry::error::Result;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions};

/// Rows without columns take no room in a file, so nothing else bounds what it can claim.
const MOST_ROWS_WITHOUT_COLUMNS: u64 = 1 << 28;
const BATCH_ROWS: usize = 32 << 10;

/// Encodes the rows of files afresh, one file after another. Old forms of lists and maps become the
/// standard one.
#[derive(Debug)]
pub struct Rewrite {
    inputs: Inputs,
    keeps_row_groups: bool,
}

impl Rewrite {
    /// Checks that the columns of `inputs` [mean the same](super::Agreement). They are files, or scans:
    /// so a compaction can apply deletes, filters, a projection and a [target](Scan::read_as). The job
    /// sets their threads and batch sizes.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the file and the column, if they do not. Reading the dictionaries of ordered
    /// columns can fail as any read can. `Limit` if a file has no columns, but over 2²⁸ rows.
    /// Otherwise as [`Scan::reader`].
    pub fn new(inputs: Vec<impl Into<Scan>>) -> Result<Self> {
        Self::with_edits(inputs, Edits::default())
    }

    /// As [`Self::new`], with some columns renamed or cast.
    ///
    /// # Errors
    ///
    /// As [`Self::new`], and `Misuse` if an edit names no column, gives two columns one name, or
    /// asks for a cast that [does not exist](crate::cast::can_cast).
    pub fn with_edits(inputs: Vec<impl Into<Scan>>, edits: Edits) -> Result<Self> {
        let inputs = Inputs::new(inputs, Method::Rewrite, edits)?;
        for (index, file) in inputs.files().enumerate() {
            let rows = file.metadata().num_rows();
            if file.schema().columns().is_empty() && rows > MOST_ROWS_WITHOUT_COLUMNS {
                let refusal = error!(Limit, "it claims {rows} rows, but has no columns to rewrite");
                return Err(inputs.locate(index, refusal));
            }
        }
        Ok(Self { inputs, keeps_row_groups: false })
    }

    /// Whether a row group also ends wherever one of the input's does, which keeps its order and
    /// partition prefix true. Default: it does not.
    #[must_use]
    pub fn keep_row_groups(self, keep: bool) -> Self {
        Self { keeps_row_groups: keep, ..self }
    }

    /// Prepares for an output that a [`RollingWriter`](marquetry::write::RollingWriter) cuts into files.
    /// GeoParquet's box is then dropped, and a pandas index that is a range becomes a column.
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn in_parts(self) -> Result<Self> {
        Ok(Self { inputs: self.inputs.in_parts()?, ..self })
    }

    /// Prepares for an output that `encryption` protects. Shredding puts the names within a Variant
    /// into the schema, so one that is [hidden from the
    /// footer](marquetry::encryption::Encryption::leaves_hidden_from_footer) is not shredded. Call it after
    /// [`Self::json_to_variant`].
    ///
    /// # Errors
    ///
    /// As [`Self::new`], and `Misuse` if `encryption` does not fit the schema.
    pub fn for_encryption(self, encryption: &marquetry::encryption::Encryption) -> Result<Self> {
        Ok(Self { inputs: self.inputs.for_encryption(encryption)?, ..self })
    }

    /// Makes Variants of these top-level columns of JSON text, shredded as their first rows suggest.
    /// It reads those rows now. [`Self::batches`] gives whole values, which a writer shreds.
    ///
    /// # Errors
    ///
    /// `Misuse` if one is no such column, or if it is called twice. Then and later, text that is not
    /// JSON is `Misuse` too, and names its row.
    pub fn json_to_variant<'a>(self, columns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut request = self.inputs.request;
        ensure!(
            request.json_columns.is_empty(),
            Misuse,
            "all the columns of JSON have to be named at once"
        );
        request.json_columns = columns.into_iter().map(str::to_owned).collect();
        Ok(Self { inputs: Inputs::of_request(request)?, ..self })
    }

    /// What makes each batch in turn ready for the writer.
    fn converter(&self) -> impl FnMut(Batch) -> Result<Batch> + Send + use<> {
        let fields = self.schema().fields().clone();
        let mut rows = 0;
        move |batch| {
            let first_row = rows;
            rows += batch.len() as u64;
            super::variants::parse_json(batch, &fields, first_row)
        }
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.inputs.output.schema
    }

    /// What the inputs say that the output will not, as sentences for a person.
    pub fn notes(&self) -> &[String] {
        &self.inputs.report.notes
    }

    /// Adds the inputs' key-value metadata and bloom filters, and those of their claims that turn
    /// out to stay true.
    ///
    /// # Errors
    ///
    /// `Misuse` if `options` would leave in the clear what an input encrypts. Also if a footer key
    /// gives values a meaning that the output cannot have, unless `options` replace or
    /// [remove](WriteOptions::remove_key_value) that key.
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        self.inputs.inherit(options)
    }

    /// Every row, to be written under [`Self::schema`] by a writer of another kind, such as one
    /// of [several parts](Self::in_parts). They end after the first error.
    ///
    /// # Errors
    ///
    /// They yield those of any read.
    pub fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let mut convert = self.converter();
        let batches = self.inputs.batches(|scan| scan.batch_size(BATCH_ROWS));
        let mut has_failed = false;
        batches.map_while(move |batch| {
            let converted = (!has_failed).then(|| batch.and_then(&mut convert))?;
            has_failed = converted.is_err();
            Some(converted)
        })
    }

    /// Writes every row, and tells `progress` how many more have been written.
    /// It decodes on the calling thread, and holds one batch besides the writer's row group.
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
        self.inputs.check_writer(writer)?;
        let mut convert = self.converter();
        for (index, input) in self.inputs.scans.iter().enumerate() {
            let mut conform = input.conformer(index, self.inputs.fields.clone());
            // Decoding is the small part, so the threads are left to the writer.
            let mut scan = input.scan.clone().threads(1).batch_size(BATCH_ROWS);
            if self.keeps_row_groups {
                // Under a filter, only the rows' numbers tell which row group a batch is from.
                scan = numbered(&scan)?.unwrap_or(scan);
            }
            let first_rows =
                Vec::from_iter(scan.file().metadata().row_groups().map(|group| group.first_row()));
            let mut last_group = None;
            for batch in scan.batches()? {
                let batch = batch?;
                if self.keeps_row_groups {
                    let numbers = batch.columns()[batch.columns().len() - 1].values::<u64>()?;
                    let group = first_rows.partition_point(|&first| first <= numbers[0]);
                    if last_group.replace(group).is_some_and(|last| last != group) {
                        writer.finish_row_group()?;
                    }
                }
                let batch = conform(batch)?;
                let rows = batch.len() as u64;
                let written = convert(batch).and_then(|batch| writer.write(&batch));
                written.map_err(|error| self.inputs.locate(index, error))?;
                progress(rows);
            }
            if last_group.is_some() {
                writer.finish_row_group()?;
            }
        }
        Ok(())
    }
}
