//! Sorting more rows than fit in memory.

use std::io::Write;
use std::path::PathBuf;

use super::edits::Edits;
use super::inputs::{Inputs, Method, write_all};
use super::interleave::{join, rows_of};
use super::secrets::is_encrypted;
use super::spill::{BYTES_TO_READ_A_LEAF, Keeping, Spill};
use marquetry::column::{Batch, Column, Layout};
use marquetry::error::Result;
use marquetry::metadata::SortingColumn;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, RowKeys, SortKey, WriteOptions};

/// What a row costs while it is sorted, beside its values: its rank, its number and its place.
const BYTES_TO_SORT_A_ROW: usize = 24;
/// What each column of a batch costs beside its values, which counts when few rows pass a filter.
const BYTES_OF_A_COLUMN: usize = 512;
/// Up to this size, a run's lists fit 32-bit offsets.
const MOST_RUN_BYTES: usize = 2 << 30;

const BATCH_ROWS: usize = 8192;
const MOST_BATCH_BYTES: usize = 32 << 20;

/// Sorts the rows of scans by any keys, within a budget of memory. What does not fit goes to
/// temporary files as sorted runs, which are then merged. Rows with equal keys keep their order.
///
/// ```
/// use marquetry::{ParquetFile, write::SortKey};
/// use marquetry_jobs::merge::Sort;
///
/// let scan = ParquetFile::open("../../testdata/trips.parquet")?.scan().columns(["id", "fare"]);
/// let job = Sort::new(vec![scan], [SortKey::new("fare").descending(true)])?.memory(64 << 20);
/// let first = job.batches()?.next().unwrap()?;
/// assert_eq!(first.column("fare")?.value(0).to_string(), "240.0");
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug)]
pub struct Sort {
    pub(super) inputs: Inputs,
    pub(super) keys: Vec<SortKey>,
    pub(super) order: Vec<SortingColumn>,
    memory: usize,
    folder: PathBuf,
    encrypts_runs: bool,
}

fn resolve(keys: &[SortKey], inputs: &Inputs) -> Result<Vec<SortingColumn>> {
    keys.iter().map(|key| key.resolve(&inputs.output.schema)).collect()
}

impl Sort {
    /// Checks that the columns of `scans` [mean the same](super::Agreement), and finds the `keys`
    /// among them.
    ///
    /// # Errors
    ///
    /// As [`Rewrite::new`](super::Rewrite::new), and `Misuse` if there is no key, or one
    /// is not a leaf outside lists.
    pub fn new(scans: Vec<Scan>, keys: impl IntoIterator<Item: Into<SortKey>>) -> Result<Self> {
        Self::with_edits(scans, keys, Edits::default())
    }

    /// As [`Self::new`], with some columns renamed or cast. The `keys` name the edited columns.
    ///
    /// # Errors
    ///
    /// As [`Self::new`] and [`Rewrite::with_edits`](super::Rewrite::with_edits).
    pub fn with_edits(
        scans: Vec<Scan>,
        keys: impl IntoIterator<Item: Into<SortKey>>,
        edits: Edits,
    ) -> Result<Self> {
        let keys = Vec::from_iter(keys.into_iter().map(Into::into));
        ensure!(!keys.is_empty(), Misuse, "a sort needs a key");
        let inputs = Inputs::new(scans, Method::Sort, edits)?;
        let order = resolve(&keys, &inputs)?;
        let encrypts_runs = inputs.secrets.holder().is_some();
        Ok(Self {
            inputs,
            keys,
            order,
            memory: if usize::BITS == 64 { 1 << 30 } else { 256 << 20 },
            // The standard library panics if it is asked in WebAssembly.
            folder: if cfg!(target_family = "wasm") { "/tmp".into() } else { std::env::temp_dir() },
            encrypts_runs,
        })
    }

    /// As [`Rewrite::in_parts`](super::Rewrite::in_parts).
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn in_parts(self) -> Result<Self> {
        Ok(Self { inputs: self.inputs.in_parts()?, ..self })
    }

    /// As [`Rewrite::for_encryption`](super::Rewrite::for_encryption). It also [encrypts the
    /// runs](Self::encrypt_runs).
    ///
    /// # Errors
    ///
    /// As [`Self::new`], and `Misuse` if `encryption` does not fit the schema.
    pub fn for_encryption(self, encryption: &marquetry::encryption::Encryption) -> Result<Self> {
        let inputs = self.inputs.for_encryption(encryption)?;
        let order = resolve(&self.keys, &inputs)?;
        Ok(Self { inputs, order, encrypts_runs: true, ..self })
    }

    /// About the most that it holds of rows, beside the input's open pages and the writer's row
    /// group. A run takes half of this, and at most 2 GiB. Less than 64 KiB for each leaf counts
    /// as that. Default: 1 GiB, or 256 MiB on a 32-bit target.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        let least = 4 * BYTES_TO_READ_A_LEAF * self.schema().columns().len();
        Self { memory: bytes.max(least), ..self }
    }

    /// Where runs are kept, in files that the system removes however the process ends. Default:
    /// [`std::env::temp_dir`].
    #[must_use]
    pub fn spill_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Encrypts the runs, under a random key that is never stored. Default: only if an input is
    /// encrypted, or the writer given to [`Self::run`].
    #[must_use]
    pub fn encrypt_runs(self) -> Self {
        Self { encrypts_runs: true, ..self }
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.inputs.output.schema
    }

    /// What the inputs say that the output will not, as sentences for a person.
    pub fn notes(&self) -> &[String] {
        &self.inputs.report.notes
    }

    /// Declares the order, and adds the inputs' key-value metadata and bloom filters.
    ///
    /// # Errors
    ///
    /// `Misuse` if `options` declare an order of their own, and otherwise as
    /// [`Rewrite::options`](super::Rewrite::options).
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        self.inputs.sorted_by(&self.keys, options)
    }

    /// Reads all the input, and then yields its rows in order, with the fields of [`Self::schema`].
    /// They end after the first error.
    ///
    /// # Errors
    ///
    /// `Io`, naming the folder, if a run cannot be written or read. Otherwise as any read.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        self.sort(self.encrypts_runs)
    }

    fn sort(
        &self,
        encrypts_runs: bool,
    ) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        let mut spill = Spill {
            folder: self.folder.clone(),
            schema: self.schema().clone(),
            order: self.order.clone(),
            memory: self.memory,
            keeping: Keeping::new(
                self.inputs.scans[0].scan.file().metadata().limits(),
                encrypts_runs,
            )?,
            runs: Vec::new(),
        };
        let batch_bytes = (self.memory / 8).min(MOST_BATCH_BYTES);
        let mut held = Vec::new();
        let mut bytes = 0;
        // Views would keep whole pages alive, which nothing here could count.
        for batch in
            self.inputs.batches(move |scan| scan.layout(Layout::Offsets).batch_bytes(batch_bytes))
        {
            let batch = batch?;
            let values = batch.columns().iter().map(|column| column.size() + BYTES_OF_A_COLUMN);
            bytes += values.sum::<usize>() + batch.len() * BYTES_TO_SORT_A_ROW;
            held.push(batch);
            if bytes >= (self.memory / 2).min(MOST_RUN_BYTES) {
                spill.push(self.sorted(std::mem::take(&mut held), batch_bytes)?)?;
                bytes = 0;
            }
        }
        let last = (!held.is_empty()).then(|| self.sorted(held, batch_bytes)).transpose()?;
        let batches: Box<dyn Iterator<Item = _> + Send> = match last {
            last if spill.runs.is_empty() => Box::new(last.into_iter().flatten()),
            Some(last) => {
                spill.push(last)?;
                Box::new(spill.into_batches()?)
            }
            None => Box::new(spill.into_batches()?),
        };
        Ok(batches)
    }

    /// Writes every row in order, and tells `progress` how many more have been written.
    ///
    /// # Errors
    ///
    /// As [`Self::batches`] and any write, and `Misuse` if `writer` does not have [`Self::schema`].
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        progress: impl FnMut(u64),
    ) -> Result<()> {
        self.inputs.check_writer(writer)?;
        let encrypts_runs = self.encrypts_runs || is_encrypted(writer.options());
        write_all(self.sort(encrypts_runs)?, writer, progress)
    }

    /// The rows of one or more batches in order, about `batch_bytes` at a time.
    fn sorted(
        &self,
        batches: Vec<Batch>,
        batch_bytes: usize,
    ) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        let joined = join(self.schema().fields(), batches.into_iter())?;
        let rows = RowKeys::new(&joined, &self.order)?.sorted_rows()?;
        let bytes: usize = joined.columns().iter().map(Column::size).sum();
        let step = (batch_bytes / (bytes / rows.len().max(1)).max(1)).clamp(1, BATCH_ROWS);
        let starts = (0..rows.len()).step_by(step);
        Ok(starts.map(move |start| rows_of(&joined, &rows[start..rows.len().min(start + step)])))
    }
}
