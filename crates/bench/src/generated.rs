//! Files that arrow-rs writes for the benchmark: small samples, and shapes where a reader might
//! fall off a cliff.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::race::Result;

const ROWS: usize = 1 << 20;

fn write(
    folder: &Path,
    name: &str,
    columns: &[ArrayRef],
    properties: WriterPropertiesBuilder,
) -> Result {
    std::fs::create_dir_all(folder)?;
    let batch = RecordBatch::try_from_iter(
        columns.iter().enumerate().map(|(index, column)| (format!("c{index}"), column.clone())),
    )?;
    let mut writer = ArrowWriter::try_new(
        File::create(folder.join(format!("{name}.parquet")))?,
        batch.schema(),
        Some(properties.build()),
    )?;
    writer.write(&batch)?;
    Ok(writer.close().map(drop)?)
}

fn integers(value: impl FnMut(usize) -> Option<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter((0..ROWS).map(value)))
}

fn mixed(rng: &mut Rng) -> [ArrayRef; 4] {
    [
        integers(|row| Some(row as i64)),
        integers(|_| (rng.u8(..20) > 0).then(|| rng.i64(0..2000))),
        Arc::new(Float64Array::from_iter_values((0..ROWS).map(|_| rng.f64()))),
        Arc::new(StringArray::from_iter_values(
            (0..ROWS).map(|_| format!("customer-{}", rng.u32(..3000))),
        )),
    ]
}

pub fn samples(folder: &Path) -> Result {
    let columns = mixed(&mut Rng::with_seed(1));
    let codecs = [
        ("none", Compression::UNCOMPRESSED),
        ("snappy", Compression::SNAPPY),
        ("zstd", Compression::ZSTD(Default::default())),
    ];
    codecs.into_iter().try_for_each(|(name, codec)| {
        write(
            folder,
            &format!("sample.{name}"),
            &columns,
            WriterProperties::builder().set_compression(codec),
        )
    })
}

pub fn cliffs(folder: &Path) -> Result {
    let (rng, usual) = (&mut Rng::with_seed(2), WriterProperties::builder);
    let columns = mixed(rng);
    write(
        folder,
        "pages of 50 rows",
        &columns,
        usual().set_write_batch_size(50).set_data_page_row_count_limit(50),
    )?;
    write(
        folder,
        "row groups of 500 rows",
        &columns,
        usual().set_max_row_group_row_count(Some(500)),
    )?;
    let long = StringArray::from_iter_values(
        (0..20_000).map(|row| format!("{row} {}", "lorem ïpsum ".repeat(rng.usize(100..300)))),
    );
    write(folder, "long strings", &[Arc::new(long)], usual())?;
    let flags: ArrayRef =
        Arc::new(BooleanArray::from_iter((0..ROWS).map(|_| rng.bool().then(|| rng.bool()))));
    let halves = [
        integers(|_| rng.bool().then(|| rng.i64(..))),
        integers(|_| rng.bool().then(|| rng.i64(0..100))),
        flags,
    ];
    write(folder, "50% nulls", &halves, usual())?;
    let runs = [
        integers(|row| Some((row / 9 % 7) as i64)),
        integers(|row| (row / 11 % 2 == 0).then(|| if row % 44 < 11 { 0 } else { rng.i64(0..50) })),
    ];
    write(folder, "short alternating runs", &runs, usual())?;
    write(
        folder,
        "a dictionary of 32 MB",
        &[Arc::new(Int64Array::from_iter_values((0..8 * ROWS).map(|_| rng.i64(0..4 << 20))))],
        usual().set_dictionary_page_size_limit(1 << 30).set_max_row_group_row_count(Some(8 * ROWS)),
    )?;

    let mut deep =
        ListBuilder::new(ListBuilder::new(ListBuilder::new(ListBuilder::new(Int32Builder::new()))));
    for _ in 0..ROWS / 4 {
        for _ in 0..rng.u8(..4) {
            for _ in 0..rng.u8(..4) {
                for _ in 0..rng.u8(..4) {
                    deep.values().values().values().append_value(
                        (0..rng.u8(..4)).map(|item| (item > 0).then_some(item.into())),
                    );
                }
                deep.values().values().append(true);
            }
            deep.values().append(true);
        }
        deep.append(true);
    }
    write(folder, "lists four deep", &[Arc::new(deep.finish())], usual())
}
