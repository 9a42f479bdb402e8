//! Random schemas, values and options. Values are made first, and columns are built from them.

use fastrand::Rng;
use marquetry::column::{Data, Value};
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::schema::{DataType, Field, Fields, Schema, TimeUnit};
use marquetry::types::{Bytes, PhysicalType, Views};
use marquetry::write::{FileWriter, PageVersion, StatisticsLevel, WriteOptions};
use marquetry::{Batch, Column};

/// A value. A leaf is the bytes of its slot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Datum {
    Null,
    Leaf(Vec<u8>),
    List(Vec<Datum>),
    Struct(Vec<Datum>),
}

impl Datum {
    pub fn rows(batch: &Batch) -> Vec<Self> {
        (0..batch.len())
            .map(|row| {
                Self::Struct(batch.columns().iter().map(|column| Self::at(column, row)).collect())
            })
            .collect()
    }

    pub fn at(column: &Column, index: usize) -> Self {
        match column.data() {
            _ if !column.is_valid(index) => Self::Null,
            Data::Boolean(bits) => Self::Leaf(vec![bits.get(index).into()]),
            Data::Fixed(bytes) => Self::Leaf(
                bytes.chunks(column.data_type().width().unwrap()).nth(index).unwrap().to_vec(),
            ),
            Data::Dictionary { keys, values } => Self::at(values, keys[index] as usize),
            Data::List { offsets, items } => Self::List(
                (offsets[index]..offsets[index + 1])
                    .map(|item| Self::at(items, item as usize))
                    .collect(),
            ),
            Data::Struct(members) => {
                Self::Struct(members.iter().map(|member| Self::at(member, index)).collect())
            }
            _ => match column.value(index) {
                Value::String(text) => Self::Leaf(text.into()),
                Value::Binary(bytes) => Self::Leaf(bytes.into()),
                other => panic!("unexpected {other:?}"),
            },
        }
    }

    pub fn parts(&self) -> &[Self] {
        if let Self::List(parts) | Self::Struct(parts) = self { parts } else { &[] }
    }

    pub fn part(&self, index: usize) -> &Self {
        self.parts().get(index).unwrap_or(&Self::Null)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Leaf(bytes) = self { Some(bytes) } else { None }
    }
}

pub fn column_of(data_type: &DataType, values: &[&Datum]) -> Column {
    let leaves = values.iter().map(|value| value.bytes());
    let data = match (data_type, data_type.width()) {
        (DataType::Null, _) => Data::Null,
        (DataType::Boolean, _) => Data::Boolean(leaves.map(|bytes| bytes == Some(&[1])).collect()),
        (DataType::Struct(fields), _) => Data::Struct(members_of(fields, values)),
        (DataType::List(item) | DataType::Map(item), _) => {
            let ends = values.iter().scan(0, |end, value| {
                *end += value.parts().len() as i32;
                Some(*end)
            });
            let items = column_of(
                item.data_type(),
                &Vec::from_iter(values.iter().flat_map(|value| value.parts())),
            );
            Data::List { offsets: [0].into_iter().chain(ends).collect(), items: Box::new(items) }
        }
        (_, Some(width)) => Data::Fixed(
            leaves.flat_map(|bytes| bytes.map_or(vec![0x55; width], Vec::from)).collect(),
        ),
        _ => Data::Views(Views::copy_of(leaves.map(Option::unwrap_or_default)).unwrap()),
    };
    Column::new(
        data_type.clone(),
        values.len(),
        Some(values.iter().map(|value| **value != Datum::Null).collect()),
        data,
    )
    .unwrap()
}

fn members_of(fields: &[Field], values: &[&Datum]) -> Vec<Column> {
    let member = |(index, field): (usize, &Field)| {
        column_of(field.data_type(), &Vec::from_iter(values.iter().map(|value| value.part(index))))
    };
    fields.iter().enumerate().map(member).collect()
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn random_leaf_type(rng: &mut Rng) -> DataType {
    use DataType::*;
    let (unit, utc) =
        (pick(rng, &[TimeUnit::Millis, TimeUnit::Micros, TimeUnit::Nanos]), rng.bool());
    let decimal = Decimal { precision: pick(rng, &[5, 12, 20, 38, 50]), scale: 2 };
    let common = [Int32, Int64, Float64, String, String, decimal];
    let rare = [
        Null,
        Boolean,
        Int8,
        Int16,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Date,
        Int96,
        Interval,
        Uuid,
        Binary,
        FixedBinary(3),
    ];
    pick(rng, &[&common[..], &common, &rare, &[Timestamp { unit, utc }]].concat())
}

fn random_field(rng: &mut Rng, name: &str, depth: usize) -> Field {
    let data_type = match rng.u8(..if depth == 0 { 1 } else { 8 }) {
        1 | 2 => DataType::Struct(random_fields(rng, depth - 1)),
        3 => DataType::List(random_field(rng, "element", depth - 1).into()),
        4 => DataType::map(
            DataType::String,
            random_field(rng, "value", depth - 1).data_type().clone(),
            true,
        ),
        _ => random_leaf_type(rng),
    };
    let field = Field::new(name, data_type.clone(), data_type == DataType::Null || rng.u8(..3) > 0);
    match data_type {
        DataType::Decimal { .. } if rng.bool() => field.with_physical_type(pick(
            rng,
            &[PhysicalType::ByteArray, PhysicalType::FixedLenByteArray(24)],
        )),
        _ => field,
    }
}

fn random_fields(rng: &mut Rng, depth: usize) -> Fields {
    (0..rng.usize(1..5)).map(|index| random_field(rng, &format!("f{index}"), depth)).collect()
}

/// A leaf's value, made from a number so that near numbers give near values.
pub fn leaf_of(data_type: &DataType, number: i64) -> Datum {
    let float = [f64::NAN, -0.0, f64::INFINITY, -f64::NAN]
        .get((number % 23) as usize)
        .copied()
        .unwrap_or((number % 2000) as f64 / 4.0);
    let integer = |number: i64, width| {
        Vec::from_iter((0..width).map(|byte: usize| (number >> (8 * byte).min(63)) as u8))
    };
    Datum::Leaf(match (data_type, data_type.width()) {
        (DataType::Null, _) => return Datum::Null,
        (DataType::Boolean, _) => vec![number as u8 / 8 % 2],
        (DataType::Float16, _) => {
            marquetry::types::F16::from_f64(float).to_bits().to_le_bytes().into()
        }
        (DataType::Float32, _) => (float as f32).to_le_bytes().into(),
        (DataType::Float64, _) => float.to_le_bytes().into(),
        (DataType::Decimal { .. }, Some(width)) => integer(number % 100_000, width),
        (_, Some(width)) => integer(number, width),
        _ if number % 17 == 0 => Vec::new(),
        _ => format!(
            "{}{number}{}",
            "é".repeat((number / 50 % 3).unsigned_abs() as usize * 20),
            "z".repeat((number % 4).unsigned_abs() as usize * 5)
        )
        .into(),
    })
}

struct Maker {
    rng: Rng,
    null_rate: f32,
    spread: i64,
    trend: i64,
}

impl Maker {
    fn datum(&mut self, field: &Field, row: i64) -> Datum {
        if field.is_nullable()
            && (self.rng.f32() < self.null_rate || self.null_rate > 0.0 && row / 40 % 5 == 3)
        {
            return Datum::Null;
        }
        match field.data_type() {
            DataType::Struct(fields) => {
                Datum::Struct(fields.iter().map(|field| self.datum(field, row)).collect())
            }
            DataType::List(item) | DataType::Map(item) => {
                Datum::List((0..self.rng.usize(..4)).map(|_| self.datum(item, row)).collect())
            }
            leaf => leaf_of(
                leaf,
                (row * self.trend / 64).wrapping_add(self.rng.i64(-self.spread..=self.spread)),
            ),
        }
    }
}

/// A random table, written with random options.
pub struct Table {
    pub rng: Rng,
    pub schema: Schema,
    pub rows: Vec<Datum>,
    pub options: WriteOptions,
    pub bytes: Bytes,
}

impl Table {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (fields, most_rows) = (random_fields(&mut rng, 3), pick(&mut rng, &[3, 100, 700, 700]));
        let maker = |rng: &mut Rng| Maker {
            rng: rng.fork(),
            null_rate: pick(rng, &[0.0, 0.1, 0.5]),
            spread: pick(rng, &[0, 3, 200, i64::MAX]),
            trend: pick(rng, &[0, 1, 64, -64]),
        };
        let mut makers: Vec<_> = fields.iter().map(|_| maker(&mut rng)).collect();
        let row = |row| {
            Datum::Struct(
                makers
                    .iter_mut()
                    .zip(fields.iter())
                    .map(|(maker, field)| maker.datum(field, row))
                    .collect(),
            )
        };
        let (rows, options) = (
            (0..rng.i64(..most_rows).rem_euclid(most_rows)).map(row).collect(),
            random_options(&mut rng, &fields),
        );
        let mut table = Self {
            rng,
            schema: Schema::new(fields.to_vec()).unwrap(),
            rows,
            options,
            bytes: Bytes::new(),
        };
        table.bytes = table.write(table.options.clone());
        table
    }

    pub fn batch(&self) -> Batch {
        Batch::new(
            self.schema.fields().clone(),
            members_of(self.schema.fields(), &Vec::from_iter(&self.rows)),
        )
        .unwrap()
    }

    /// Writes it in slices, some with strings as offsets.
    pub fn write(&self, options: WriteOptions) -> Bytes {
        let (batch, mut writer) =
            (self.batch(), FileWriter::new(Vec::new(), &self.schema, options).unwrap());
        for start in (0..batch.len()).step_by(211) {
            let layout =
                [marquetry::column::Layout::Views, marquetry::column::Layout::Offsets][start % 2];
            let slice = batch.slice(start..batch.len().min(start + 211)).unwrap().into_columns();
            let slice =
                slice.into_iter().map(|column| column.with_layout(layout).unwrap()).collect();
            writer.write(&Batch::new(batch.fields().clone(), slice).unwrap()).unwrap();
        }
        writer.finish_into_sink().unwrap().1.into()
    }
}

fn random_options(rng: &mut Rng, fields: &[Field]) -> WriteOptions {
    use {Compression::*, Encoding::*};
    let encoding = pick(
        rng,
        &[
            Plain,
            Rle,
            DeltaBinaryPacked,
            DeltaLengthByteArray,
            DeltaByteArray,
            ByteStreamSplit,
            Alp,
        ],
    );
    let options = WriteOptions::default()
        .row_group_rows(pick(rng, &[50, 300, 10_000]))
        .all_columns(|column| {
            column
                .compression(pick(
                    rng,
                    &[
                        Uncompressed,
                        Uncompressed,
                        Uncompressed,
                        Snappy,
                        Snappy,
                        Lz4Raw,
                        Zstd,
                        Gzip,
                        Brotli,
                    ],
                ))
                .encoding(encoding)
                .dictionary(rng.bool())
                .dictionary_bytes(pick(rng, &[200, 1 << 20]))
                .smallest_encoding(rng.u8(..8) == 0)
                .page_version(pick(rng, &[PageVersion::V1, PageVersion::V2]))
                .page_bytes(pick(rng, &[100, 1 << 20]))
                .total_order(rng.u8(..4) == 0)
        });
    fields.iter().fold(options, |options, field| {
        let (rows, bloom_filter) = (pick(rng, &[7, 32, 100, 1000]), rng.bool());
        let level = if rng.u8(..8) == 0 {
            pick(rng, &[StatisticsLevel::None, StatisticsLevel::Chunk])
        } else {
            StatisticsLevel::Page
        };
        options.column(field.name(), move |column| {
            if bloom_filter { column.bloom_filter(0.01) } else { column }
                .page_rows(rows)
                .statistics(level)
        })
    })
}

/// `MARQUETRY_SEEDS` raises the number of random tables.
pub fn tables(count: u64) -> impl Iterator<Item = Table> {
    let count = std::env::var("MARQUETRY_SEEDS").map_or(count, |count| count.parse().unwrap());
    (0..count).inspect(|seed| println!("seed {seed}")).map(Table::new)
}
