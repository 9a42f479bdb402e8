//! Whole files as record batches of the same types.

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

use crate::{Result, best_times, name_of, race, record};

pub const BATCH: usize = 8192;

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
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
    let options = ArrowReaderOptions::new().with_schema(schema.clone());
    Ok(ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)?
        .with_batch_size(BATCH)
        .build()?)
}

pub fn ours(scan: Scan, schema: &SchemaRef) -> Result<ArrowReader> {
    Ok(ArrowReader::new(scan.batch_size(BATCH), &ReadOptions::default().schema(schema.clone()))?)
}

fn all_of(path: &Path, schema: &SchemaRef, threads: usize) -> Result<ArrowReader> {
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

/// The string type at which arrow-rs is faster. Both sides then use it.
pub fn best_schema(path: &Path) -> Result<SchemaRef> {
    let [offsets, views] = schemas(path)?;
    let times = best_times(
        Duration::ZERO,
        &mut [
            ("", &mut || drain(theirs(path, &offsets)?)),
            ("", &mut || drain(theirs(path, &views)?)),
        ],
    )?;
    let best = if times[0] < times[1] { offsets } else { views };
    check_equal(all_of(path, &best, 2)?, theirs(path, &best)?)?;
    Ok(best)
}

pub fn streaming(section: &str, path: &Path) -> Result {
    let schema = best_schema(path)?;
    race(
        section,
        &name_of(path),
        &mut [
            ("arrow-rs", &mut || drain(theirs(path, &schema)?)),
            ("marquetry", &mut || drain(all_of(path, &schema, 1)?)),
        ],
    )
}

/// Reads and decompresses every page, and does nothing else.
fn floor(path: &Path, decompresses: bool) -> Result {
    let file = ParquetFile::open(path)?;
    for (group, leaf) in file
        .metadata()
        .row_groups()
        .flat_map(|group| file.schema().columns().iter().map(move |leaf| (group, leaf)))
    {
        for page in file.pages(group.index(), leaf.path())? {
            let page = black_box(page?);
            black_box(decompresses.then(|| page.decompress()).transpose()?);
        }
    }
    Ok(())
}

pub fn every_way(path: &Path) -> Result {
    let (schema, name) = (best_schema(path)?, name_of(path));
    let dropped: &mut [crate::Contender<'_>] = &mut [
        ("arrow-rs", &mut || drain(theirs(path, &schema)?)),
        ("marquetry", &mut || drain(all_of(path, &schema, 1)?)),
        ("marquetry, 2 threads", &mut || drain(all_of(path, &schema, 2)?)),
        // What the machine gives two threads that share nothing.
        ("marquetry, 2 scans at once", &mut || {
            let scan =
                || all_of(path, &schema, 1).and_then(drain).map_err(|error| error.to_string());
            Ok(std::thread::scope(|scope| {
                let other = scope.spawn(scan);
                scan().and(other.join().unwrap_or(Err("a scan panicked".into())))
            })?)
        }),
        ("floor", &mut || floor(path, true)),
        ("IO", &mut || floor(path, false)),
    ];
    race("read", &name, dropped)?;
    let kept: &mut [crate::Contender<'_>] = &mut [
        ("arrow-rs", &mut || keep(theirs(path, &schema)?).map(drop)),
        ("marquetry", &mut || keep(all_of(path, &schema, 1)?).map(drop)),
        ("marquetry, 2 threads", &mut || keep(all_of(path, &schema, 2)?).map(drop)),
    ];
    race("keep", &name, kept)
}

/// For a profiler.
pub fn repeatedly(path: &Path) -> Result {
    let [_, views] = schemas(path)?;
    race("profile", &name_of(path), &mut [("marquetry", &mut || drain(all_of(path, &views, 1)?))])
}

/// The peak of a process that has done nothing but one streaming read, in MB.
pub fn peak_memory(path: &Path) -> Result {
    ParquetFile::open(path)?.scan().threads(2).batches()?.try_for_each(|batch| batch.map(drop))?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))
        .ok_or("no peak is reported")?;
    record("memory", &name_of(path), "marquetry", peak.parse::<f64>()? * 1024.0 / 1e6);
    Ok(())
}
