//! Rust structs to a file in memory and back, on one thread, with each side's defaults but the codec.

use std::collections::BTreeMap;

use std::time::{Duration, Instant};

use arrow_schema::FieldRef;
use fastrand::Rng;
use marquetry::compression::Compression;
use marquetry::record::FromColumn;
use marquetry::types::Bytes;
use marquetry::write::FileWriter;
use marquetry::{ParquetFile, Record};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::record::{RecordReader, RecordWriter};
use parquet_derive::{ParquetRecordReader, ParquetRecordWriter};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_arrow::schema::{SchemaLike, TracingOptions};

use crate::race::{Race, Result};
use crate::writing::{our_options, their_properties};

const ROWS: usize = 500_000;
const BATCH_ROWS: usize = 8192;
const CITIES: [&str; 5] = ["Oslo", "São Paulo", "Nairobi", "Ulaanbaatar", "Lima"];

/// With no `Option` and no nesting, which `parquet_derive` cannot read.
#[derive(
    Clone,
    Default,
    PartialEq,
    Record,
    Serialize,
    Deserialize,
    ParquetRecordReader,
    ParquetRecordWriter,
)]
struct Flat {
    id: i64,
    start: i64,
    passengers: i32,
    distance: f32,
    fare: f64,
    paid: bool,
    city: String,
    driver: String,
}

#[derive(Clone, PartialEq, Record, Serialize, Deserialize)]
struct Nested {
    id: u64,
    note: Option<String>,
    paid: bool,
    to: Place,
    items: Vec<Item>,
    tags: BTreeMap<String, i32>,
}

#[derive(Clone, PartialEq, Record, Serialize, Deserialize)]
struct Place {
    city: String,
    floor: Option<i16>,
}

#[derive(Clone, PartialEq, Record, Serialize, Deserialize)]
struct Item {
    product: u32,
    price: f64,
}

fn flat(rng: &mut Rng, id: usize) -> Flat {
    Flat {
        id: id as i64,
        start: 1_700_000_000_000 + id as i64 * 700 + rng.i64(..0) % 700,
        passengers: rng.i32(1..6),
        distance: f32::from(rng.u16(..3000)) / 100.0,
        fare: f64::from(rng.u16(..20_000)) / 100.0,
        paid: rng.bool(),
        city: CITIES[rng.usize(..CITIES.len())].into(),
        driver: format!("driver {}", rng.u32(..5000)),
    }
}

fn nested(rng: &mut Rng, id: usize) -> Nested {
    let item = |rng: &mut Rng| Item {
        product: rng.u32(..9000),
        price: f64::from(rng.u16(..5000)) / 100.0,
    };
    Nested {
        id: id as u64,
        note: (rng.u8(..4) == 0).then(|| format!("leave it at door {}", rng.u32(..))),
        paid: rng.bool(),
        to: Place {
            city: CITIES[rng.usize(..CITIES.len())].into(),
            floor: rng.bool().then(|| rng.i16(0..30)),
        },
        items: (0..rng.usize(..6)).map(|_| item(rng)).collect(),
        tags: (0..rng.usize(..3)).map(|tag| (format!("tag {tag}"), rng.i32(0..100))).collect(),
    }
}

/// One library's way of writing and of reading.
struct Side<T> {
    name: &'static str,
    write: fn(&[T], Compression) -> Result<Vec<u8>>,
    read: fn(Bytes) -> Result<Vec<T>>,
}

fn ours<T: Record + FromColumn>() -> Side<T> {
    Side {
        name: "marquetry",
        write: |rows, codec| {
            let mut writer = FileWriter::new(Vec::new(), &T::schema()?, our_options(codec))?;
            writer.write_records(rows)?;
            Ok(writer.finish_into_sink()?.1)
        },
        read: |bytes| Ok(ParquetFile::new(bytes)?.scan().threads(1).records()?.into_vec()?),
    }
}

fn serde_arrow<T: Serialize + DeserializeOwned>() -> Side<T> {
    Side {
        name: "serde_arrow",
        write: |rows, codec| {
            let fields =
                Vec::<FieldRef>::from_type::<T>(TracingOptions::default().map_as_struct(false))?;
            let schema = arrow_schema::Schema::new(fields.clone()).into();
            let mut writer =
                ArrowWriter::try_new(Vec::new(), schema, Some(their_properties(codec)?))?;
            for rows in rows.chunks(BATCH_ROWS) {
                writer.write(&serde_arrow::to_record_batch(&fields, &rows)?)?;
            }
            Ok(writer.into_inner()?)
        },
        read: |bytes| {
            let builder = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
            let mut rows = Vec::new();
            for batch in builder.with_batch_size(BATCH_ROWS).build()? {
                rows.append(&mut serde_arrow::from_record_batch(&batch?)?);
            }
            Ok(rows)
        },
    }
}

fn parquet_derive() -> Side<Flat> {
    Side {
        name: "parquet_derive",
        write: |rows, codec| {
            let properties = their_properties(codec)?.into();
            let mut writer = SerializedFileWriter::new(Vec::new(), rows.schema()?, properties)?;
            let mut group = writer.next_row_group()?;
            rows.write_to_row_group(&mut group)?;
            group.close()?;
            Ok(writer.into_inner()?)
        },
        read: |bytes| {
            let file = SerializedFileReader::new(bytes)?;
            let mut rows = Vec::new();
            for index in 0..file.num_row_groups() {
                let mut group = file.get_row_group(index)?;
                let count = group.metadata().num_rows() as usize;
                rows.read_from_row_group(&mut *group, count)?;
            }
            Ok(rows)
        },
    }
}

/// Freeing the result is left out: it is the caller's, and the same for all.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    let result = work()?;
    let elapsed = start.elapsed();
    drop(result);
    // glibc puts off part of freeing small blocks until a large one is asked for, which would bill the
    // next contender for it.
    std::hint::black_box(Vec::<u8>::with_capacity(64 << 10));
    Ok(elapsed)
}

/// All read one file, which the last of `sides` wrote.
fn compare<T: Clone + PartialEq>(
    shape: &str,
    make: fn(&mut Rng, usize) -> T,
    sides: &[Side<T>],
) -> Result {
    let mut rng = Rng::with_seed(1);
    let rows = Vec::from_iter((0..ROWS).map(|id| make(&mut rng, id)));
    for (codec, suffix) in [(Compression::Uncompressed, "none"), (Compression::Snappy, "snappy")] {
        let case = format!("{shape}.{suffix}");
        let peer = &sides[sides.len() - 1];
        let file = Bytes::from((peer.write)(&rows, codec)?);
        let mut writing = Race::new();
        let mut reading = Race::new();
        for side in sides {
            let own_file = (side.write)(&rows, codec)?.into();
            if (side.read)(file.clone())? != rows || (peer.read)(own_file)? != rows {
                return Err(format!("{} changed the rows of {case}", side.name).into());
            }
            writing = writing.with_own_clock(side.name, || timed(|| (side.write)(&rows, codec)));
            reading = reading.with_own_clock(side.name, || timed(|| (side.read)(file.clone())));
        }
        writing.run("typed write", &case)?;
        // What any reader must do: allocate the structs, and their strings and lists.
        reading.with_own_clock("floor", || timed(|| Ok(rows.clone()))).run("typed read", &case)?;
    }
    Ok(())
}

pub fn run() -> Result {
    compare("flat", flat, &[ours(), parquet_derive(), serde_arrow()])?;
    compare("nested", nested, &[ours(), serde_arrow()])
}
