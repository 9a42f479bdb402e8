//! Rows in a temporary Parquet file. It has no name, so the system removes it however the process ends.

use std::fs::File;
use std::io::BufWriter;

use marquetry::compression::Compression;
use marquetry::encryption::{AesKey, Decryption, Encryption};
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, StatisticsLevel, WriteOptions};
use marquetry::{Batch, OpenOptions};

use crate::failure::{Failure, Outcome};

const ROW_GROUP_BYTES: u64 = 32 << 20;

/// How temporary files are written and read.
#[derive(Clone, Copy)]
pub struct Staging {
    pub is_encrypted: bool,
    pub threads: usize,
}

pub struct Stage {
    writer: FileWriter<BufWriter<File>>,
    file: File,
    reading: OpenOptions,
}

fn failure(error: impl std::fmt::Display) -> Failure {
    Failure::file(format_args!("a temporary file in {}: {error}", std::env::temp_dir().display()))
}

/// Puts rows in a temporary file with no footer keys, for a job to read. Messages call it `name`.
pub fn staged(
    name: &str,
    schema: &Schema,
    batches: impl Iterator<Item = marquetry::Result<Batch>>,
    staging: Staging,
) -> Outcome<Scan> {
    let mut stage = Stage::new(schema, staging, |options| options)?;
    for batch in batches {
        stage.write(
            &batch.and_then(|batch| batch.clip(schema.fields())).map_err(Failure::of_file)?,
        )?;
    }
    stage.into_scan(name)
}

impl Stage {
    pub fn new(
        schema: &Schema,
        staging: Staging,
        adjust: impl FnOnce(WriteOptions) -> WriteOptions,
    ) -> Outcome<Self> {
        let mut writing = WriteOptions::default()
            .threads(staging.threads)
            .row_group_bytes(ROW_GROUP_BYTES)
            .all_columns(|column| {
                column
                    .compression(Compression::Lz4Raw)
                    .dictionary(false)
                    .check_precision(false)
                    .statistics(StatisticsLevel::None)
            });
        let mut reading = OpenOptions::default();
        if staging.is_encrypted {
            let key = AesKey::random(256)?;
            writing = writing.encryption(Encryption::new(key.clone()));
            reading = reading.decryption(Decryption::default().footer_key(key));
        }
        let file = tempfile::tempfile().map_err(failure)?;
        let writer = FileWriter::new(BufWriter::new(file.try_clone()?), schema, adjust(writing));
        Ok(Self { writer: writer.map_err(Failure::of_file)?, file, reading })
    }

    pub fn write(&mut self, batch: &Batch) -> Outcome {
        self.writer.write(batch).map_err(|error| match error.kind() {
            marquetry::error::ErrorKind::Io => failure(error),
            _ => Failure::of_file(error),
        })
    }

    /// Messages call the rows by `name`.
    pub fn into_scan(self, name: &str) -> Outcome<Scan> {
        self.writer.finish().map_err(failure)?;
        Ok(self.reading.name(name).open_source(self.file).map_err(failure)?.scan())
    }
}
