//! The same record batches to memory on one thread, with the same codec and otherwise each side's
//! defaults.

use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchIterator};
use marquetry::ParquetFile;
use marquetry::compression::Compression;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use parquet::basic::{self, ZstdLevel};
use parquet::file::properties::{CdcOptions, WriterProperties};
use serde_json::json;

use crate::python::Python;
use crate::race::{Race, Result, checks_answers, name_of, record};
use crate::readers::{check_equal, drain, keep, ours, schemas, theirs, theirs_from};

pub fn codec_of(path: &Path) -> Result<Compression> {
    Ok(ParquetFile::open(path)?.metadata().row_group(0)?.column(0)?.compression())
}

pub fn our_options(codec: Compression) -> WriteOptions {
    WriteOptions::default().threads(1).compression(codec)
}

pub fn our_write(batches: &[RecordBatch], options: WriteOptions, out: &mut Vec<u8>) -> Result {
    out.clear();
    let mut writer = marquetry_arrow::v60::ArrowWriter::new(out, batches[0].schema_ref(), options)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.finish().map(drop)?)
}

pub fn their_properties(codec: Compression) -> Result<WriterProperties> {
    let codec = match codec {
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::try_new(1)?),
        _ => basic::Compression::UNCOMPRESSED,
    };
    Ok(WriterProperties::builder().set_compression(codec).build())
}

pub fn their_write(batches: &[RecordBatch], codec: Compression, out: &mut Vec<u8>) -> Result {
    their_write_with(batches, their_properties(codec)?, out)
}

pub fn their_write_with(
    batches: &[RecordBatch],
    properties: WriterProperties,
    out: &mut Vec<u8>,
) -> Result {
    out.clear();
    let properties = Some(properties);
    let mut writer = parquet::arrow::ArrowWriter::try_new(out, batches[0].schema(), properties)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.close().map(drop)?)
}

/// Fails unless arrow-rs reads `batches` from `file`.
fn check_written(file: Bytes, batches: &[RecordBatch]) -> Result {
    if !checks_answers() {
        return Ok(());
    }
    let schema = batches[0].schema();
    let read_back = theirs_from(file, &schema)?;
    check_equal(read_back, RecordBatchIterator::new(batches.iter().cloned().map(Ok), schema))
}

pub fn compare(path: &Path) -> Result {
    let name = name_of(path);
    let codec = codec_of(path)?;
    let [_, schema] = schemas(path)?;
    let batches = keep(theirs(path, &schema)?)?;
    let mut our_bytes = Vec::new();
    let mut their_bytes = Vec::new();
    Race::new()
        .with("arrow-rs", || their_write(&batches, codec, &mut their_bytes))
        .with("marquetry", || our_write(&batches, our_options(codec), &mut our_bytes))
        .run("write", &name)?;
    record("size", &name, "arrow-rs", their_bytes.len() as f64);
    record("size", &name, "marquetry", our_bytes.len() as f64);
    check_written(our_bytes.into(), &batches)
}

/// Content-defined pages with zstd. Neither side has dictionaries.
pub fn content_defined(path: &Path) -> Result {
    let name = name_of(path);
    let [_, schema] = schemas(path)?;
    let batches = keep(theirs(path, &schema)?)?;
    let options = our_options(Compression::Zstd).content_defined();
    let properties = their_properties(Compression::Zstd)?
        .into_builder()
        .set_dictionary_enabled(false)
        .set_content_defined_chunking(Some(CdcOptions::default()))
        .build();
    let mut our_bytes = Vec::new();
    let mut their_bytes = Vec::new();
    Race::new()
        .with("arrow-rs", || their_write_with(&batches, properties.clone(), &mut their_bytes))
        .with("marquetry", || our_write(&batches, options.clone(), &mut our_bytes))
        .run("content-defined write", name.split('.').next().unwrap_or_default())?;
    check_written(our_bytes.into(), &batches)
}

/// What `smallest_encoding` saves beside pyarrow, and costs beside our default, all with zstd.
pub fn smallest(path: &Path) -> Result {
    let name = name_of(path);
    let table = name.split('.').next().unwrap_or_default();
    let [_, schema] = schemas(path)?;
    let batches = keep(theirs(path, &schema)?)?;
    let usual = our_options(Compression::Zstd);
    let smallest = usual.clone().all_columns(|column| column.smallest_encoding(true));
    let mut usual_bytes = Vec::new();
    let mut smallest_bytes = Vec::new();
    Race::new()
        .with("default", || our_write(&batches, usual.clone(), &mut usual_bytes))
        .with("marquetry", || our_write(&batches, smallest.clone(), &mut smallest_bytes))
        .run("smallest write", table)?;

    let pyarrow_size = Python::start()?.call("size_pyarrow", &json!({"path": path}))?.count;
    record("smallest size", table, "pyarrow", pyarrow_size as f64);
    record("smallest size", table, "default", usual_bytes.len() as f64);
    record("smallest size", table, "marquetry", smallest_bytes.len() as f64);

    let usual_file = Bytes::from(usual_bytes);
    let smallest_file = Bytes::from(smallest_bytes);
    let read =
        |file: &Bytes| drain(ours(ParquetFile::new(file.clone())?.scan().threads(1), &schema)?);
    Race::new()
        .with("default", || read(&usual_file))
        .with("marquetry", || read(&smallest_file))
        .run("smallest read", table)?;
    check_written(smallest_file, &batches)
}
