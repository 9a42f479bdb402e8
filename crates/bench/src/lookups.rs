//! Single rows by number, from a file that stays open.

use std::fs::File;
use std::path::Path;

use marquetry::scan::Scan;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Cache, OpenOptions, ParquetFile};
use marquetry_arrow::v60::{ArrowReader, ReadOptions};
use marquetry_jobs::merge::Rewrite;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelector,
};
use parquet::file::metadata::PageIndexPolicy;

use crate::race::{Race, Result, name_of, record};
use crate::readers::{check_equal, drain, schemas};

const REQUESTS: usize = 100;

/// Does nothing for a file without a page index.
pub fn random_rows(path: &Path) -> Result {
    let file = OpenOptions::default().cache(Cache::new(64 << 20)).open(path)?;
    let metadata = file.metadata();
    if metadata.row_group(0)?.column(0)?.offset_index_range().is_none() {
        return Ok(());
    }
    let [_, schema] = schemas(path)?;
    let our_options = ReadOptions::default().schema(schema.clone());
    let ours = |row: u64| ArrowReader::new(file.scan().threads(1).take([row]), &our_options);

    let their_file = File::open(path)?;
    let their_options = ArrowReaderOptions::new()
        .with_schema(schema)
        .with_page_index_policy(PageIndexPolicy::Required);
    let kept = ArrowReaderMetadata::load(&their_file, their_options)?;
    let first_rows = Vec::from_iter(metadata.row_groups().map(|group| group.first_row()));
    let theirs = |row: u64| -> Result<_> {
        let group = first_rows.partition_point(|&first| first <= row) - 1;
        let before = RowSelector::skip((row - first_rows[group]) as usize);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            their_file.try_clone()?,
            kept.clone(),
        );
        let selection = vec![before, RowSelector::select(1)].into();
        Ok(builder.with_row_groups(vec![group]).with_row_selection(selection).build()?)
    };
    let middle = metadata.num_rows() / 2;
    check_equal(ours(middle)?, theirs(middle)?)?;

    // Both get the same rows, and new ones in each round.
    let rows = || {
        let mut rng = fastrand::Rng::with_seed(1);
        std::iter::repeat_with(move || rng.u64(..metadata.num_rows()))
    };
    let mut our_rows = rows();
    let mut their_rows = rows();
    Race::new()
        .with("arrow-rs", || {
            their_rows.by_ref().take(REQUESTS).try_for_each(|row| drain(theirs(row)?))
        })
        .with("marquetry", || {
            our_rows.by_ref().take(REQUESTS).try_for_each(|row| drain(ours(row)?))
        })
        .run("random rows", &name_of(path))
}

/// What the preset for random access gains and costs beside our default, both with zstd. The files
/// are in memory and open, and have no cache.
pub fn preset(path: &Path) -> Result {
    let name = name_of(path);
    let table = name.split('.').next().unwrap_or_default();
    let job = Rewrite::new(vec![ParquetFile::open(path)?])?;
    let mut files = Vec::new();
    let usual = WriteOptions::default();
    for (who, options) in [("default", usual.clone()), ("marquetry", usual.random_access())] {
        let mut writer = FileWriter::new(Vec::new(), job.schema(), options)?;
        job.run(&mut writer, |_| {})?;
        let file = ParquetFile::new(Bytes::from(writer.finish_into_sink()?.1))?;
        record("preset size", table, who, file.size() as f64);
        files.push((who, file));
    }
    let mut lookups = Race::new();
    let mut scans = Race::new();
    for (who, file) in &files {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut fetch =
            move || bytes_read(file.scan().take([rng.u64(..file.metadata().num_rows())]));
        // The first requests also read the offset indexes.
        (0..REQUESTS).try_for_each(|_| fetch().map(drop))?;
        let bytes = (0..REQUESTS).map(|_| fetch()).sum::<Result<u64>>()?;
        let columns = file.schema().columns().len();
        record("preset bytes", table, who, bytes as f64 / (REQUESTS * columns) as f64);
        lookups = lookups.with(who, move || (0..REQUESTS).try_for_each(|_| fetch().map(drop)));
        scans = scans.with(who, || bytes_read(file.scan()).map(drop));
    }
    lookups.run("preset rows", table)?;
    scans.run("preset scan", table)
}

/// Runs `scan` on one thread.
fn bytes_read(scan: Scan) -> Result<u64> {
    let mut batches = scan.threads(1).batches()?;
    batches.by_ref().try_for_each(|batch| batch.map(drop))?;
    Ok(batches.metrics().bytes_read)
}
