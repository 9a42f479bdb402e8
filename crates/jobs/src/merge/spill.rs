//! Sorted runs in temporary files.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::interleave::Interleaved;
use super::tournament::SortedInput;
use marquetry::column::{Batch, Column};
use marquetry::compression::Compression;
use marquetry::error::{Error, Result};
use marquetry::metadata::SortingColumn;
use marquetry::read::Source;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, StatisticsLevel, WriteOptions};
use marquetry::{Limits, OpenOptions};

/// About what reading one leaf of a run holds: its decoder, its metadata and a small page.
pub(super) const BYTES_TO_READ_A_LEAF: usize = 16 << 10;

/// Runs in the order of their rows in the input. Their files have no names, so the system removes
/// them however the process ends.
pub(super) struct Spill {
    pub(super) folder: PathBuf,
    pub(super) schema: Schema,
    pub(super) order: Vec<SortingColumn>,
    pub(super) memory: usize,
    pub(super) keeping: Keeping,
    pub(super) runs: Vec<SortedRun>,
}

/// The options with which runs are written and read back.
pub(super) struct Keeping {
    writing: WriteOptions,
    reading: OpenOptions,
}

impl Keeping {
    pub(super) fn new(limits: Limits, encrypts: bool) -> Result<Self> {
        let writing = WriteOptions::default().threads(1);
        let reading = OpenOptions::default().limits(limits);
        if encrypts {
            use marquetry::encryption::{AesKey, Decryption, Encryption};
            let key = AesKey::random(256)?;
            return Ok(Self {
                writing: writing.encryption(Encryption::new(key.clone())),
                reading: reading.decryption(Decryption::default().footer_key(key)),
            });
        }
        Ok(Self { writing, reading })
    }
}

/// Small Parquet files, back to back. One footer for them all would grow with the
/// run, and has to be in memory.
pub(super) struct SortedRun {
    pieces: Vec<Piece>,
    /// How many merges its rows have been through.
    merges: u32,
}

struct Piece {
    file: Arc<File>,
    bytes: Range<u64>,
}

impl Source for Piece {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.end - self.bytes.start)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        Source::read_at(&*self.file, self.bytes.start + offset, buffer)
    }
}

impl Spill {
    /// The most runs that are merged at once. Each also holds a descriptor.
    fn fan_in(&self) -> usize {
        let bytes_to_read_a_run = BYTES_TO_READ_A_LEAF * self.schema.columns().len();
        (self.memory / 2 / bytes_to_read_a_run).clamp(4, 32)
    }

    /// Adds a run of sorted rows. Runs of one size are merged as soon as there are enough of them,
    /// so each row is written a logarithmic number of times.
    pub(super) fn push(&mut self, batches: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        let pieces = self.write(batches)?;
        self.runs.push(SortedRun { pieces, merges: 0 });
        while let Some(first) = self.runs.len().checked_sub(self.fan_in())
            && self.runs[first].merges == self.runs[self.runs.len() - 1].merges
        {
            self.merge_last(self.fan_in())?;
        }
        Ok(())
    }

    /// The rows of all runs, in order.
    pub(super) fn into_batches(mut self) -> Result<Interleaved> {
        let fan_in = self.fan_in();
        while self.runs.len() > fan_in {
            self.merge_last(fan_in.min(self.runs.len() - fan_in + 1))?;
        }
        self.interleave_last(self.runs.len())
    }

    fn merge_last(&mut self, count: usize) -> Result<()> {
        let merges = self.runs[self.runs.len() - count].merges + 1;
        let batches = self.interleave_last(count)?;
        let pieces = self.write(batches)?;
        self.runs.push(SortedRun { pieces, merges });
        Ok(())
    }

    fn interleave_last(&mut self, count: usize) -> Result<Interleaved> {
        let mut inputs = Vec::new();
        for run in self.runs.split_off(self.runs.len() - count) {
            let options = self.keeping.reading.clone().name(&self.name());
            let scan_of = move |piece| Ok(options.open_source(piece)?.scan());
            let scans = Box::new(run.pieces.into_iter().map(scan_of));
            inputs.push(SortedInput { name: self.name(), scans, index_column: None });
        }
        Interleaved::new(inputs, self.schema.fields(), &self.order, self.memory / 8)
    }

    fn write(&self, batches: impl Iterator<Item = Result<Batch>>) -> Result<Vec<Piece>> {
        let locate = |error: Error| error.in_file(self.name());
        let file = tempfile::tempfile_in(&self.folder).map_err(|error| locate(error.into()))?;
        let file = Arc::new(file);
        let mut batches = batches.peekable();
        let mut pieces = Vec::new();
        let mut start = 0;
        while batches.peek().is_some() {
            let mut writer = FileWriter::new(BufWriter::new(&*file), &self.schema, self.options())?;
            let mut bytes = 0;
            while bytes < self.memory / 8
                && let Some(batch) = batches.next().transpose()?
            {
                bytes += batch.columns().iter().map(Column::size).sum::<usize>();
                writer.write(&batch).map_err(locate)?;
            }
            writer.finish().map_err(locate)?;
            let end = (&*file).stream_position().map_err(|error| locate(error.into()))?;
            pieces.push(Piece { file: file.clone(), bytes: start..end });
            start = end;
        }
        Ok(pieces)
    }

    /// Quick to write, and small to hold while it is read.
    fn options(&self) -> WriteOptions {
        let page_share = self.memory / (8 * self.fan_in() * self.schema.columns().len());
        self.keeping.writing.clone().all_columns(|column| {
            column
                .compression(Compression::Lz4Raw)
                .check_precision(false)
                .dictionary(false)
                .statistics(StatisticsLevel::None)
                .page_bytes(page_share.clamp(4 << 10, 256 << 10))
        })
    }

    fn name(&self) -> String {
        format!("a temporary file in {}", self.folder.display())
    }
}
