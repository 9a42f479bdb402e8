//! [`RollingWriter`], which spreads rows over several files of a chosen size.

use std::collections::HashSet;
use std::fmt;
use std::io::Write;

use super::FileWriter;
use super::writer::Measurement;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::format::metadata::FileMetaData;
use crate::model::column::{Batch, weight_of};

/// A file ends once it reaches this fraction of the chosen size. Filling the rest would take many
/// small steps, each with a measurement.
const FULL_SHARE: f64 = 0.95;

/// Writes rows to one file after another, and ends each file near a chosen size. Every file but the
/// last is within 15% of that size, unless a single row or the footer takes a large part of it.
///
/// Encrypted files must not share an AAD prefix, or one file could be substituted for another. For
/// a file from [`FileWriter::create`], a slash and the file's name are appended to the prefix. For
/// any other sink, `start_file` has to give each file a different prefix.
///
/// ```
/// use marquetry::write::{FileWriter, RollingWriter, WriteOptions};
/// use marquetry::{Batch, Column};
///
/// let schema = "message m { required int64 id; }".parse()?;
/// let mut writer = RollingWriter::new(100_000, |_index| {
///     FileWriter::new(Vec::new(), &schema, WriteOptions::default())
/// });
/// writer.write(&Batch::from_columns([("id", Column::from(Vec::from_iter(0..500_000i64)))])?)?;
/// let files = writer.finish()?;
/// assert!((85_000..115_000).contains(&files[0].size()));
/// # Ok::<(), marquetry::Error>(())
/// ```
pub struct RollingWriter<W, F> {
    start_file: F,
    open: Option<(FileWriter<W>, Filling)>,
    series: FileSeries<W>,
}

/// What a rolling writer, blocking or async, knows of its files so far.
pub(crate) struct FileSeries<W> {
    file_bytes: u64,
    started: usize,
    finished: Vec<WrittenFile<W>>,
    /// Whether a file could not be finished, so that rows were lost.
    has_failed: bool,
    aad_prefixes: HashSet<Vec<u8>>,
}

/// How far a rolling writer's open file is from its size.
#[derive(Clone, Copy)]
pub(crate) struct Filling {
    file_bytes: u64,
    /// How many more bytes of unencoded rows to write before measuring the file again.
    room: u64,
    last: Measurement,
}

/// A file that a [`RollingWriter`] has finished.
#[derive(Debug)]
pub struct WrittenFile<W> {
    index: usize,
    metadata: FileMetaData,
    sink: W,
}

impl<W> WrittenFile<W> {
    /// Returns the index that was passed to `start_file` for this file.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Returns the file's footer.
    pub fn metadata(&self) -> &FileMetaData {
        &self.metadata
    }

    /// Returns the file's size in bytes.
    pub fn size(&self) -> u64 {
        self.metadata.file_size().unwrap_or_default()
    }

    /// Returns the sink that the file was written to.
    pub fn into_sink(self) -> W {
        self.sink
    }
}

impl<W: Write, F: FnMut(usize) -> Result<FileWriter<W>>> RollingWriter<W, F> {
    /// Creates a writer that aims for files of `file_bytes` bytes. `start_file` is called with 0,
    /// 1, 2 and so on, whenever there is a row for a new file.
    pub fn new(file_bytes: u64, start_file: F) -> Self {
        Self { start_file, open: None, series: FileSeries::new(file_bytes) }
    }

    /// Appends rows, and finishes each file that fills up.
    ///
    /// To measure a file, the writer compresses a copy of the open pages. The number of
    /// measurements for each file is about three times the compression ratio.
    ///
    /// # Errors
    ///
    /// The errors of `start_file`, [`FileWriter::write`] and [`FileWriter::finish`]. The batch's
    /// rows before the error may have been written. A declared sort order is checked within each
    /// file.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.series.check_intact()?;
        let mut start = 0;
        while start < batch.len() {
            let (writer, filling) = match &mut self.open {
                Some(open) => open,
                vacant => {
                    let mut writer = (self.start_file)(self.series.started())?;
                    let filling = self.series.start_file(writer.become_part()?)?;
                    vacant.insert((writer, filling))
                }
            };
            start = filling.fill(writer, batch, start)?;
            if filling.is_full() {
                self.roll()?;
            }
        }
        Ok(())
    }

    /// Finishes the open file, if there is one, whatever its size.
    ///
    /// # Errors
    ///
    /// As [`FileWriter::finish`]. Later writes then fail, since rows are lost.
    pub fn roll(&mut self) -> Result<()> {
        self.series.check_intact()?;
        let Some((writer, _)) = self.open.take() else { return Ok(()) };
        self.series.begin_finishing();
        self.series.add_finished(writer.finish_into_sink()?);
        Ok(())
    }

    /// Returns the files that have been finished since the last call. This works after an error
    /// too, so that you can commit or delete the files that are whole.
    pub fn take_finished(&mut self) -> Vec<WrittenFile<W>> {
        self.series.take_finished()
    }

    /// Returns roughly how many bytes the open file's writer holds in memory.
    pub fn memory_size(&self) -> usize {
        self.open.as_ref().map_or(0, |(writer, _)| writer.memory_size())
    }

    /// Finishes the last file, and returns the files that have not been
    /// [taken](Self::take_finished). If no row was written, there is no file.
    ///
    /// # Errors
    ///
    /// As [`Self::roll`]. The files that have not been taken are dropped then, so take them first.
    pub fn finish(mut self) -> Result<Vec<WrittenFile<W>>> {
        self.roll().map(|()| self.take_finished())
    }
}

impl<W> FileSeries<W> {
    pub(crate) fn new(file_bytes: u64) -> Self {
        let (finished, aad_prefixes) = Default::default();
        Self { file_bytes, started: 0, finished, has_failed: false, aad_prefixes }
    }

    pub(crate) fn started(&self) -> usize {
        self.started
    }

    pub(crate) fn start_file(&mut self, aad_prefix: Option<Vec<u8>>) -> Result<Filling> {
        ensure!(
            aad_prefix.is_none_or(|prefix| self.aad_prefixes.insert(prefix)),
            Misuse,
            "file {} has the AAD prefix of an earlier one: give each its own",
            self.started
        );
        self.started += 1;
        let file_bytes = self.file_bytes;
        Ok(Filling { file_bytes, room: file_bytes / 8, last: Measurement::default() })
    }

    /// Counts the open file's rows as lost until [`Self::add_finished`] is called.
    pub(crate) fn begin_finishing(&mut self) {
        self.has_failed = true;
    }

    pub(crate) fn add_finished(&mut self, (metadata, sink): (FileMetaData, W)) {
        self.finished.push(WrittenFile { index: self.started - 1, metadata, sink });
        self.has_failed = false;
    }

    pub(crate) fn take_finished(&mut self) -> Vec<WrittenFile<W>> {
        std::mem::take(&mut self.finished)
    }

    pub(crate) fn check_intact(&self) -> Result<()> {
        ensure!(!self.has_failed, Io, "rows are lost, since an earlier file could not be finished");
        Ok(())
    }
}

impl Filling {
    /// Writes the next rows of `batch`, from `start` on, and returns the first row that is left.
    pub(crate) fn fill<W: Write>(
        &mut self,
        writer: &mut FileWriter<W>,
        batch: &Batch,
        start: usize,
    ) -> Result<usize> {
        let (rows, bytes) = rows_within(batch, start, self.room);
        writer.write(&batch.slice(start..start + rows)?)?;
        self.room = self.room.saturating_sub(bytes);
        if self.room <= bytes / rows as u64 {
            let before = std::mem::replace(&mut self.last, writer.measure()?);
            self.room = room_after(before, self.last, self.file_bytes);
        }
        Ok(start + rows)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.last.size as f64 >= FULL_SHARE * self.file_bytes as f64
    }
}

/// Returns how many bytes of unencoded rows can be added without overfilling the file, even if the
/// rows do not compress at all.
fn room_after(before: Measurement, measured: Measurement, file_bytes: u64) -> u64 {
    let left = file_bytes.saturating_sub(measured.size);
    // Tiny pages and bloom filters can make rows larger in the file than in memory. Take the ratio
    // from the growth since the last measurement, to exclude the footer, which can be most of a
    // wide file.
    let added = Measurement {
        size: measured.size.saturating_sub(before.size),
        raw_size: measured.raw_size - before.raw_size,
    };
    let growth = added.growth().max(1.0);
    (left as f64 / growth) as u64
}

/// Returns how many rows from `start` on fit in `room` bytes (at least one), and their size in
/// memory.
fn rows_within(batch: &Batch, start: usize, room: u64) -> (usize, u64) {
    // Add a byte per row and column: an empty list has no size in memory, but has levels in the
    // file.
    let weight = |rows: usize| {
        weight_of(batch.columns(), start..start + rows) as u64
            + (rows * batch.columns().len()) as u64
    };
    // Guessing from the first rows saves measuring all the rest of a large batch.
    let left = batch.len() - start;
    let sample = left.min(64);
    let guess = room.saturating_mul(sample as u64) / weight(sample).max(1);
    let mut rows = narrow(guess).clamp(1, left);
    loop {
        let bytes = weight(rows);
        if bytes <= room || rows == 1 {
            return (rows, bytes);
        }
        let at_mean_size = narrow((rows as f64 * room as f64 / bytes as f64) as u64);
        rows = at_mean_size.min(rows - rows.div_ceil(8)).max(1);
    }
}

impl<W, F> fmt::Debug for RollingWriter<W, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RollingWriter")
            .field("file_bytes", &self.series.file_bytes)
            .field("started", &self.series.started)
            .finish_non_exhaustive()
    }
}
