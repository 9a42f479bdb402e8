//! The same record batches to memory, with the same codec, level and statistics, on one thread.

use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchIterator};
use marquetry::compression::Compression;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{self, ZstdLevel};
use parquet::file::properties::WriterProperties;

use crate::reading::{check_equal, keep, schemas, theirs};
use crate::{Result, name_of, race, record};

fn our_write(batches: &[RecordBatch], codec: Compression, out: &mut Vec<u8>) -> Result {
    out.clear();
    // arrow-rs writes no checksums.
    let options = WriteOptions::default()
        .threads(1)
        .compression(codec)
        .all_columns(|column| column.checksums(false));
    let mut writer = marquetry_arrow::v60::ArrowWriter::new(out, batches[0].schema_ref(), options)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.finish().map(drop)?)
}

fn their_write(batches: &[RecordBatch], codec: Compression, out: &mut Vec<u8>) -> Result {
    out.clear();
    let codec = match codec {
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::try_new(1)?),
        _ => basic::Compression::UNCOMPRESSED,
    };
    let mut writer = parquet::arrow::ArrowWriter::try_new(
        out,
        batches[0].schema(),
        Some(WriterProperties::builder().set_compression(codec).build()),
    )?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.close().map(drop)?)
}

pub fn compare(path: &Path) -> Result {
    let (name, codec) = (
        name_of(path),
        marquetry::ParquetFile::open(path)?.metadata().row_group(0)?.column(0)?.compression(),
    );
    let [_, schema] = schemas(path)?;
    let (batches, mut our_bytes, mut their_bytes) =
        (keep(theirs(path, &schema)?)?, Vec::new(), Vec::new());
    if std::env::var_os("PROFILE").is_some() {
        return race(
            "profile",
            &name,
            &mut [("marquetry", &mut || our_write(&batches, codec, &mut our_bytes))],
        );
    }
    race(
        "write",
        &name,
        &mut [
            ("arrow-rs", &mut || their_write(&batches, codec, &mut their_bytes)),
            ("marquetry", &mut || our_write(&batches, codec, &mut our_bytes)),
        ],
    )?;
    record("size", &name, "arrow-rs", their_bytes.len() as f64);
    record("size", &name, "marquetry", our_bytes.len() as f64);
    let read_back = ParquetRecordBatchReaderBuilder::try_new_with_options(
        Bytes::from(our_bytes),
        ArrowReaderOptions::new().with_schema(schema.clone()),
    )?;
    check_equal(read_back.build()?, RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
}
