//! The jobs that write rows, behind one type.

use std::io::Write;
use std::path::PathBuf;

use marquetry::error::ErrorKind;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Error, Result};
use marquetry_jobs::merge::{Concat, Merge, Partition, Rewrite, Sort};

use crate::import::Rows;

pub enum Job {
    Rewrite(Rewrite),
    Merge(Merge),
    Sort(Sort),
    Partition(Box<Partition>),
    Concat(Concat),
    /// Imported text, which has no footer keys to carry.
    Rows(Rows),
}

/// Rows, each batch with the folder of its partition. That is empty if there are no partitions.
pub type Batches = Box<dyn Iterator<Item = Result<(PathBuf, Batch)>>>;

fn unpartitioned(batches: impl Iterator<Item = Result<Batch>> + 'static) -> Batches {
    Box::new(batches.map(|batch| Ok((PathBuf::new(), batch?))))
}

impl Job {
    /// The output's schema, and the notes on what it loses.
    pub fn outline(&self) -> (&Schema, &[String]) {
        match self {
            Self::Rewrite(job) => (job.schema(), job.notes()),
            Self::Merge(job) => (job.schema(), job.notes()),
            Self::Sort(job) => (job.schema(), job.notes()),
            Self::Partition(job) => (job.schema(), job.notes()),
            Self::Concat(job) => (job.schema(), job.notes()),
            Self::Rows(rows) => (&rows.schema, &[]),
        }
    }

    /// The same, for an output that is written with `options`, and perhaps `in_parts`.
    pub fn prepared(mut self, options: &WriteOptions, in_parts: bool) -> Result<Self> {
        if in_parts {
            self = match self {
                Self::Rewrite(job) => Self::Rewrite(job.in_parts()?),
                Self::Merge(job) => Self::Merge(job.in_parts()?),
                Self::Sort(job) => Self::Sort(job.in_parts()?),
                other => other,
            };
        }
        let Some(encryption) = options.declared_encryption() else { return Ok(self) };
        Ok(match self {
            Self::Rewrite(job) => Self::Rewrite(job.for_encryption(encryption)?),
            Self::Merge(job) => Self::Merge(job.for_encryption(encryption)?),
            Self::Sort(job) => Self::Sort(job.for_encryption(encryption)?),
            Self::Partition(job) => Self::Partition(job.for_encryption(encryption)?.into()),
            other => other,
        })
    }

    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        match self {
            Self::Rewrite(job) => job.options(options),
            Self::Merge(job) => job.options(options),
            Self::Sort(job) => job.options(options),
            Self::Partition(job) => job.options(options),
            Self::Concat(job) => job.options(options),
            Self::Rows(_) => Ok(options),
        }
    }

    pub fn into_batches(self) -> Result<Batches> {
        Ok(match self {
            Self::Rewrite(job) => unpartitioned(job.batches()),
            Self::Merge(job) => unpartitioned(job.batches()?),
            Self::Sort(job) => unpartitioned(job.batches()?),
            Self::Partition(job) => Box::new(job.batches()?),
            Self::Rows(rows) => unpartitioned(rows.batches),
            Self::Concat(_) => return Err(Error::new(ErrorKind::Misuse, "concat decodes no rows")),
        })
    }

    /// Writes all the rows to one file.
    pub fn run(
        self,
        writer: &mut FileWriter<impl Write>,
        mut advance: impl FnMut(u64),
    ) -> Result<()> {
        match self {
            Self::Rewrite(job) => job.run(writer, advance),
            Self::Merge(job) => job.run(writer, advance),
            Self::Sort(job) => job.run(writer, advance),
            Self::Concat(job) => job.run(writer, advance),
            other => other.into_batches()?.try_for_each(|batch| {
                let (_, batch) = batch?;
                advance(batch.len() as u64);
                writer.write(&batch)
            }),
        }
    }
}
