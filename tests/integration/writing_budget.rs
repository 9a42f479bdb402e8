//! Writing, rewriting and merging hold a bounded number of bytes, however large the values.

use std::sync::Arc;

use marquetry::Column;
use marquetry::column::Data;
use marquetry::compression::Compression;
use marquetry::error::ErrorKind::Limit;
use marquetry::schema::{DataType, Schema};
use marquetry::serialize::{ColumnEncoder, ColumnOptions};
use marquetry::write::{FileWriter, StatisticsLevel, WriteOptions};
use marquetry_jobs::merge::{Merge, Rewrite};

use crate::support::*;

const MIB: usize = 1 << 20;

/// One value of `len` bytes, `count` times.
fn repeated(len: usize, count: usize) -> Column {
    Column::from_values([&vec![7u8; len][..]]).unwrap().take(&vec![0; count]).unwrap()
}

fn uncompressed() -> WriteOptions {
    WriteOptions::default().compression(Compression::Uncompressed)
}

#[test]
fn a_first_page_of_keys_holds_no_more_values_than_the_budget() {
    let schema: Schema = "message m { required binary image; }".parse().unwrap();
    let options = ColumnOptions::default().statistics(StatisticsLevel::None);
    let mut encoder = ColumnEncoder::new(&schema.columns()[0], options).unwrap();
    let values = repeated(MIB / 2, 10);
    for _ in 0..10 {
        encoder.write(&values).unwrap();
        assert!(encoder.memory_size() < 36 * MIB, "{}", encoder.memory_size());
    }
    assert_eq!(encoder.finish().unwrap().num_rows(), 100);
}

#[test]
fn row_groups_end_by_size_when_large_values_come_as_keys() {
    let keys =
        Data::Dictionary { keys: vec![0; 100].into(), values: Arc::new(repeated(10_000, 1)) };
    let table = batch([("image", Column::new(DataType::Binary, 100, None, keys).unwrap())]);
    let options = uncompressed().all_columns(|column| column.dictionary(false));
    let file = open(&write(&table, options.row_group_bytes(100_000)));
    let rows = Vec::from_iter(file.metadata().row_groups().map(|group| group.num_rows()));
    assert_eq!(rows, [10; 10]);
}

#[test]
fn a_merge_writes_batches_within_the_budget() {
    let input = |first: i64| {
        let ids = integers((first..90).step_by(2));
        let table = batch([("id", ids), ("image", repeated(MIB - 100, 45))]);
        open(&write(&table, uncompressed().sorted_by(["id"])))
    };
    let job = Merge::new(vec![input(0), input(1)]).unwrap();
    let options = job.options(uncompressed()).unwrap();
    let mut writer = FileWriter::new(Vec::new(), job.schema(), options).unwrap();
    job.run(&mut writer, |rows| assert!(rows <= 32, "a batch has {rows} rows")).unwrap();
    assert_eq!(ids(open(&finish(writer)).scan().columns(["id"])), Vec::from_iter(0..90));
}

#[test]
fn a_vast_row_count_without_columns_is_refused() {
    let bytes = write(&batch([("id", integers([1]))]), uncompressed());
    let file = open(&tamper(&bytes, |footer, _| {
        footer.schema.truncate(1);
        footer.schema[0].num_children = Some(0);
        footer.column_orders = None;
        footer.num_rows = 1 << 60;
        footer.row_groups[0].num_rows = 1 << 60;
        footer.row_groups[0].columns.clear();
    }));
    assert_fails(Rewrite::new(vec![file]), Limit, "has no columns");
}
