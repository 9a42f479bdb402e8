//! Whether time grows in step with rows, columns, row groups and pages.

use marquetry::compression::Compression;
use marquetry::schema::Schema;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, col};

use crate::race::{Race, Result};

/// Writes a file, reads it whole and through a filter, and verifies it.
fn round_trip(columns: usize, rows: usize, group_rows: u64, page_rows: usize) -> Result {
    let values = Column::from(Vec::from_iter((0..rows as i64).map(|row| row % 1000)));
    let names = Vec::from_iter((0..columns).map(|index| format!("c{index}")));
    let batch = Batch::from_columns(names.iter().map(|name| (&**name, values.clone())))?;
    let options = WriteOptions::default().threads(1).compression(Compression::Uncompressed);
    let options = options.row_group_rows(group_rows).all_columns(|all| all.page_rows(page_rows));
    let mut writer = FileWriter::new(Vec::new(), &Schema::new(batch.fields().to_vec())?, options)?;
    writer.write(&batch)?;
    let file = ParquetFile::new(Bytes::from(writer.finish_into_sink()?.1))?;
    for scan in [file.scan(), file.scan().columns(&names).filter(col("c0").lt(25))] {
        scan.threads(1).batches()?.try_for_each(|batch| batch.map(drop))?;
    }
    Ok(marquetry_jobs::inspect::verify(&file, |_| {}).pop().map_or(Ok(()), Err)?)
}

pub fn run() -> Result {
    let compare = |case, work: &dyn Fn(usize) -> Result| {
        Race::new().with("once", || work(1)).with("ten times", || work(10)).run("growth", case)
    };
    compare("1,000,000 rows", &|times| round_trip(2, 1_000_000 * times, 1 << 20, 20_000))?;
    compare("2,000 columns", &|times| round_trip(2000 * times, 100, 100, 100))?;
    compare("2,000 row groups", &|times| round_trip(2, 100_000 * times, 50, 50))?;
    compare("10,000 pages in a chunk", &|times| round_trip(2, 100_000 * times, 1 << 20, 10))
}
