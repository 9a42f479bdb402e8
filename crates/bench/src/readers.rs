//! Both sides' readers, set up to give record batches of the same types.

use std::fs::File;
use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use marquetry::ParquetFile;
use marquetry::scan::Scan;
use marquetry_arrow::v60::{ArrowReader, ReadOptions};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::reader::ChunkReader;

use crate::race::{Race, Result, checks_answers};

pub const BATCH: usize = 8192;

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entry, sorted) => DataType::Map(with_views(entry), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new((**field).clone().with_data_type(data_type))
}

/// The file's schema with strings as offsets, and as views.
pub fn schemas(path: &Path) -> Result<[SchemaRef; 2]> {
    let offsets = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.schema().clone();
    let views = Schema::new(Vec::from_iter(offsets.fields().iter().map(with_views)));
    Ok([Arc::new(Schema::new(offsets.fields().clone())), Arc::new(views)])
}

pub fn theirs(path: &Path, schema: &SchemaRef) -> Result<ParquetRecordBatchReader> {
    theirs_from(File::open(path)?, schema)
}

pub fn theirs_from(
    source: impl ChunkReader + 'static,
    schema: &SchemaRef,
) -> Result<ParquetRecordBatchReader> {
    let options = ArrowReaderOptions::new().with_schema(schema.clone());
    Ok(ParquetRecordBatchReaderBuilder::try_new_with_options(source, options)?
        .with_batch_size(BATCH)
        .build()?)
}

pub fn ours(scan: Scan, schema: &SchemaRef) -> Result<ArrowReader> {
    Ok(ArrowReader::new(scan.batch_size(BATCH), &ReadOptions::default().schema(schema.clone()))?)
}

pub fn all_of(path: &Path, schema: &SchemaRef, threads: usize) -> Result<ArrowReader> {
    ours(ParquetFile::open(path)?.scan().threads(threads), schema)
}

pub fn drain(mut reader: impl RecordBatchReader) -> Result {
    Ok(reader.try_for_each(|batch| batch.map(|batch| drop(black_box(batch))))?)
}

pub fn keep(reader: impl RecordBatchReader) -> Result<Vec<RecordBatch>> {
    Ok(black_box(reader.collect::<std::result::Result<_, _>>()?))
}

/// Fails unless both give the same rows, wherever their batches end.
pub fn check_equal(ours: impl RecordBatchReader, mut theirs: impl RecordBatchReader) -> Result {
    let mut other = RecordBatch::new_empty(theirs.schema());
    for batch in ours {
        let mut batch = batch?;
        while batch.num_rows() > 0 {
            if other.num_rows() == 0 {
                other = theirs.next().ok_or("we gave more rows")??;
            }
            let len = batch.num_rows().min(other.num_rows());
            if batch.slice(0, len).columns() != other.slice(0, len).columns() {
                return Err("the two readers disagree".into());
            }
            (batch, other) = (
                batch.slice(len, batch.num_rows() - len),
                other.slice(len, other.num_rows() - len),
            );
        }
    }
    if other.num_rows() > 0 || theirs.next().is_some() {
        Err("we gave fewer rows".into())
    } else {
        Ok(())
    }
}

/// The string type at which arrow-rs is faster, unless `STRINGS` says `offsets` or `views`. Both
/// sides then use it.
pub fn best_schema(path: &Path) -> Result<SchemaRef> {
    let [offsets, views] = schemas(path)?;
    let takes_offsets = match std::env::var("STRINGS") {
        Ok(wanted) => wanted == "offsets",
        Err(_) if offsets == views => true,
        Err(_) => Race::new()
            .lasting(Duration::ZERO)
            .with("offsets", || drain(theirs(path, &offsets)?))
            .with("views", || drain(theirs(path, &views)?))
            .best_times(3)?
            .is_sorted(),
    };
    let best = if takes_offsets { offsets } else { views };
    if checks_answers() {
        check_equal(all_of(path, &best, 2)?, theirs(path, &best)?)?;
    }
    Ok(best)
}
