//! Sorted runs in temporary files.

use std::io::{BufWriter, IntoInnerError};
use std::path::PathBuf;

use super::interleave::Interleaved;
use super::tournament::SortedScan;
use crate::column::Batch;
use crate::compression::Compression;
use crate::error::{Error, Result};
use crate::metadata::SortingColumn;
use crate::schema::Schema;
use crate::write::{FileWriter, StatisticsLevel, WriteOptions};
use crate::{Limits, OpenOptions, ParquetFile};

/// The most runs that are merged at once. Each holds a descriptor, and a page of every column.
const FAN_IN: usize = 32;

/// Runs in the order of their rows in the input. Their files have no names, so the system removes
/// them however the process ends.
pub(super) struct Spill {
    pub(super) folder: PathBuf,
    pub(super) schema: Schema,
    pub(super) order: Vec<SortingColumn>,
    pub(super) memory: usize,
    pub(super) limits: Limits,
    pub(super) runs: Vec<SortedRun>,
}

pub(super) struct SortedRun {
    file: ParquetFile,
    /// How many merges its rows have been through.
    merges: u32,
}

impl Spill {
    /// Adds a run of sorted rows. Runs of one size are merged as soon as there are enough of them,
    /// so each row is written a logarithmic number of times.
    pub(super) fn push(&mut self, batches: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        let file = self.write(batches)?;
        self.runs.push(SortedRun { file, merges: 0 });
        while let Some([first, .., last]) = self.runs.last_chunk::<FAN_IN>()
            && first.merges == last.merges
        {
            self.merge_last(FAN_IN)?;
        }
        Ok(())
    }

    /// The rows of all runs, in order.
    pub(super) fn into_batches(mut self) -> Result<Interleaved> {
        while self.runs.len() > FAN_IN {
            self.merge_last(FAN_IN.min(self.runs.len() - FAN_IN + 1))?;
        }
        self.interleave_last(self.runs.len())
    }

    fn merge_last(&mut self, count: usize) -> Result<()> {
        let merges = self.runs[self.runs.len() - count].merges + 1;
        let batches = self.interleave_last(count)?;
        let file = self.write(batches)?;
        self.runs.push(SortedRun { file, merges });
        Ok(())
    }

    fn interleave_last(&mut self, count: usize) -> Result<Interleaved> {
        let runs = self.runs.split_off(self.runs.len() - count);
        let scan_of = |run: SortedRun| SortedScan { name: self.name(), scan: run.file.scan() };
        let scans = runs.into_iter().map(scan_of).collect();
        Interleaved::new(scans, self.schema.fields(), &self.order, self.memory / 8)
    }

    fn write(&self, batches: impl Iterator<Item = Result<Batch>>) -> Result<ParquetFile> {
        let locate = |error: Error| error.in_file(self.name());
        let file = tempfile::tempfile_in(&self.folder).map_err(|error| locate(error.into()))?;
        let mut writer = FileWriter::new(BufWriter::new(file), &self.schema, self.options())?;
        for batch in batches {
            writer.write_as_read(&batch?).map_err(locate)?;
        }
        let (_, sink) = writer.finish_into_sink().map_err(locate)?;
        let file = sink.into_inner().map_err(IntoInnerError::into_error);
        let file = file.map_err(|error| locate(error.into()))?;
        let file = OpenOptions::default().limits(self.limits).open_source(file).map_err(locate)?;
        Ok(file.named(&self.name()))
    }

    /// Quick to write, and small to hold while it is read.
    fn options(&self) -> WriteOptions {
        let page_share = self.memory / (8 * FAN_IN * self.schema.columns().len());
        let codec =
            if cfg!(feature = "lz4") { Compression::Lz4Raw } else { Compression::Uncompressed };
        WriteOptions::default()
            .threads(1)
            .row_group_bytes((self.memory as u64 / 8).max(1 << 20))
            .all_columns(|column| {
                column
                    .compression(codec)
                    .dictionary(false)
                    .statistics(StatisticsLevel::None)
                    .page_bytes(page_share.clamp(4 << 10, 256 << 10))
            })
    }

    fn name(&self) -> String {
        format!("a temporary file in {}", self.folder.display())
    }
}
