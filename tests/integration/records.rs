//! Rust structs as rows. What is written is also read as plain values, which other tests hold against
//! other implementations.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};

use fastrand::Rng;
use marquetry::error::ErrorKind;
use marquetry::evolution::Target;
use marquetry::record::FromColumn;
use marquetry::schema::DataType;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Column, ParquetFile, Record, col};

use crate::support::*;

fn written<T: Record>(records: impl IntoIterator<Item = T>) -> marquetry::Result<ParquetFile> {
    let options = WriteOptions::default().row_group_rows(3000);
    let mut writer = FileWriter::new(Vec::new(), &T::schema()?, options)?;
    writer.write_records(records)?;
    Ok(open(&finish(writer)))
}

fn read<T: Record + FromColumn>(file: &ParquetFile) -> marquetry::Result<Vec<T>> {
    file.scan().records()?.into_vec()
}

fn first_row(file: &ParquetFile) -> String {
    file.scan().batches().unwrap().next().unwrap().unwrap().rows().next().unwrap().to_string()
}

fn types(file: &ParquetFile) -> String {
    format!("{:#}", DataType::Struct(file.schema().fields().clone()))
}

fn plain<const N: usize>(columns: [(&str, Column); N]) -> ParquetFile {
    open(&write(&batch(columns), WriteOptions::default()))
}

#[derive(Record, Debug, Clone, Copy, PartialEq)]
enum Kind {
    Cash,
    #[parquet(name = "credit card")]
    Card,
}

#[derive(Record, Debug, Clone, PartialEq)]
struct Label(Option<String>);

#[derive(Record, Debug, Clone, PartialEq)]
struct Inner<T> {
    maybe: Option<T>,
    flag: Option<bool>,
}

#[derive(Record, Debug, Clone, PartialEq)]
struct Everything {
    r#type: Kind,
    id: usize,
    bytes: Vec<u8>,
    small: VecDeque<u8>,
    digest: Option<[u8; 3]>,
    point: [f32; 2],
    lists: Option<Vec<Option<Vec<i16>>>>,
    inner: Option<Inner<Kind>>,
    labels: Vec<Label>,
    map: BTreeMap<String, Inner<Box<str>>>,
    counts: Option<HashMap<i8, Option<u64>>>,
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..3) > 0).then(|| make(rng))
}

fn some<T, C: FromIterator<T>>(rng: &mut Rng, make: impl Fn(&mut Rng) -> T) -> C {
    (0..rng.usize(..3)).map(|_| make(rng)).collect()
}

fn everything(rng: &mut Rng, id: usize) -> Everything {
    let kind = |rng: &mut Rng| [Kind::Cash, Kind::Card][rng.usize(..2)];
    let text = |rng: &mut Rng| some::<_, String>(rng, |rng| rng.char(..));
    let inner = |rng: &mut Rng| Inner {
        maybe: maybe(rng, text).map(Into::into),
        flag: maybe(rng, Rng::bool),
    };
    Everything {
        r#type: kind(rng),
        id,
        bytes: some(rng, |rng| rng.u8(..)),
        small: some(rng, |rng| rng.u8(..)),
        digest: maybe(rng, |rng| [rng.u8(..), 0, 255]),
        point: [rng.f32(), -0.5],
        lists: maybe(rng, |rng| some(rng, |rng| maybe(rng, |rng| some(rng, |rng| rng.i16(..))))),
        inner: maybe(rng, |rng| Inner { maybe: maybe(rng, kind), flag: maybe(rng, Rng::bool) }),
        labels: some(rng, |rng| Label(maybe(rng, text))),
        map: some(rng, |rng| (text(rng), inner(rng))),
        counts: maybe(rng, |rng| some(rng, |rng| (rng.i8(..), maybe(rng, |rng| rng.u64(..))))),
    }
}

#[test]
fn every_shape_comes_back() {
    let mut rng = Rng::with_seed(1);
    let records = Vec::from_iter((0..5000).map(|id| everything(&mut rng, id)));
    let file = written(&records).unwrap();
    assert_verifies(&file);
    assert!(read::<Everything>(&file).unwrap() == records);
    let scan = file.scan().filter(col("inner.maybe").eq("credit card"));
    let is_card = |record: &&Everything| {
        record.inner.as_ref().is_some_and(|inner| inner.maybe == Some(Kind::Card))
    };
    let found = Vec::from_iter(scan.records::<Everything>().unwrap().map(Result::unwrap));
    assert!(found.iter().eq(records.iter().filter(is_card)));
    // A batch in any layout, and a slice of one.
    let batch = file.scan().batches().unwrap().next().unwrap().unwrap();
    assert!(Everything::from_batch(&batch.slice(7..90).unwrap()).unwrap() == records[7..90]);
    let batch = Everything::to_batch(&records[..90]).unwrap();
    assert!(Everything::from_batch(&batch.slice(7..90).unwrap()).unwrap() == records[7..90]);
}

#[test]
fn each_shape_has_its_own_stored_form() {
    let file = written([Everything {
        r#type: Kind::Card,
        id: 7,
        bytes: vec![1, 2],
        small: [1, 2].into(),
        digest: Some([1, 2, 3]),
        point: [0.5, 1.0],
        lists: Some(vec![None, Some(vec![]), Some(vec![-1])]),
        inner: Some(Inner { maybe: None, flag: None }),
        labels: vec![Label(None)],
        map: [("k".into(), Inner { maybe: Some("v".into()), flag: Some(true) })].into(),
        counts: None,
    }])
    .unwrap();
    assert_eq!(
        first_row(&file),
        "{type: credit card, id: 7, bytes: 0102, small: [1, 2], digest: 010203, point: [0.5, 1.0], \
         lists: [null, [], [-1]], inner: {maybe: null, flag: null}, labels: [null], \
         map: [{key: k, value: {maybe: v, flag: true}}], counts: null}"
    );
    let expected = "struct<type: string not null, id: uint64 not null, bytes: binary not null, \
                    small: list<element: uint8 not null> not null, digest: binary(3), point:";
    assert!(types(&file).starts_with(expected), "{}", types(&file));
}

#[test]
fn a_struct_that_borrows_can_be_written() {
    #[derive(Record)]
    struct Line<'a, 'b> {
        text: &'a str,
        parts: Option<&'b [i32]>,
        kind: &'b str,
        other: Cow<'a, str>,
    }
    let text = String::from("one");
    let file =
        written([Line { text: &text, parts: Some(&[1, 2]), kind: "k", other: "two".into() }])
            .unwrap();
    assert_eq!(first_row(&file), "{text: one, parts: [1, 2], kind: k, other: two}");
}

#[test]
fn the_derive_takes_no_name_of_the_callers() {
    #[allow(non_upper_case_globals)]
    const value: u8 = 3;
    fn column() -> u8 {
        value
    }
    #[derive(Record, Debug, PartialEq)]
    struct Odd<T> {
        #[parquet(default = column())]
        slot: u8,
        #[parquet(default)]
        values: T,
    }
    #[derive(Record)]
    struct Sized {
        x: [i32; Self::LEN],
    }
    impl Sized {
        const LEN: usize = 1;
    }
    let file = written([Sized { x: [1] }]).unwrap();
    assert_eq!(read::<Odd<i8>>(&file).unwrap(), [Odd { slot: 3, values: 0 }]);
}

#[test]
fn attributes_name_number_default_and_skip() {
    #[derive(Record, Debug, PartialEq)]
    struct Old {
        #[parquet(name = "user id", id = 1)]
        id: i32,
        #[parquet(skip)]
        cached: std::cell::Cell<u8>,
    }
    #[derive(Record, Debug, PartialEq)]
    struct New {
        #[parquet(name = "user id")]
        id: i64,
        lacking: Option<u8>,
        #[parquet(default)]
        tags: Vec<String>,
        #[parquet(default = "basic".into())]
        tier: String,
        #[parquet(skip, default = 9)]
        cached: u8,
    }
    #[derive(Record, Debug, PartialEq)]
    struct Renamed {
        #[parquet(id = 1)]
        key: i64,
    }
    let file = written([Old { id: 5, cached: 1.into() }]).unwrap();
    assert_eq!(first_row(&file), "{user id: 5}");
    assert_eq!(read::<Old>(&file).unwrap(), [Old { id: 5, cached: 0.into() }]);
    let new = New { id: 5, lacking: None, tags: vec![], tier: "basic".into(), cached: 9 };
    assert_eq!(read::<New>(&file).unwrap(), [new]);
    let scan = file.scan().read_as(Target::by_id(&Renamed::schema().unwrap()));
    assert_eq!(scan.records::<Renamed>().unwrap().next().unwrap().unwrap(), Renamed { key: 5 });
    assert_fails(read::<Renamed>(&file), ErrorKind::Misuse, "column key: there is no such column");
}

#[test]
fn only_its_own_fields_are_read() {
    #[derive(Record)]
    struct Flag {
        flag: Option<bool>,
    }
    #[derive(Record)]
    struct Part {
        inner: Option<Flag>,
    }
    let mut rng = Rng::with_seed(2);
    let mut writer =
        FileWriter::new(Vec::new(), &Everything::schema().unwrap(), Default::default()).unwrap();
    writer.write_records((0..500).map(|id| everything(&mut rng, id))).unwrap();
    let (file, recorder) = Recorder::open(&finish(writer));
    assert_eq!(read::<Part>(&file).unwrap().len(), 500);
    for chunk in file.metadata().row_group(0).unwrap().columns().map(Result::unwrap) {
        let path = chunk.descriptor().path().to_string();
        assert_eq!(recorder.touched(chunk.byte_range()), path == "inner.flag", "{path}");
    }
}

#[derive(Record, Debug, PartialEq)]
struct One<T> {
    x: T,
}

fn values<T: FromColumn>(column: Column) -> marquetry::Result<Vec<T>> {
    Ok(read::<One<T>>(&plain([("x", column)]))?.into_iter().map(|one| one.x).collect())
}

#[test]
fn a_value_reads_as_any_type_that_holds_it() {
    assert_eq!(values::<u8>(integers([0, 255])).unwrap(), [0, 255]);
    assert_eq!(values::<f32>(vec![0.5, f64::INFINITY].into()).unwrap(), [0.5, f32::INFINITY]);
    assert_eq!(values::<f64>(vec![3].into()).unwrap(), [3.0]);
    assert_eq!(values::<Vec<u8>>(strings(["a"])).unwrap(), [b"a"]);
    assert_eq!(values::<Option<Kind>>(Column::nulls(DataType::Null, 1)).unwrap(), [None]);
    let lists = |items| Column::from_lists(vec![0, 0], items, None).unwrap();
    assert_eq!(values::<Vec<String>>(lists(Column::nulls(DataType::Null, 0))).unwrap(), [[""; 0]]);
    let entries = Column::from_maps(vec![0, 2], integers([1, 1]), integers([2, 3]), None).unwrap();
    assert_eq!(values::<BTreeMap<u8, u8>>(entries).unwrap(), [[(1, 3)].into()]);
}

#[test]
fn what_does_not_fit_names_the_field_and_the_row() {
    use ErrorKind::*;
    assert_fails(
        values::<u8>(integers([0, 256])),
        Unsupported,
        "column x: row 1: 256 does not fit u8",
    );
    assert_fails(values::<u64>(integers([-1])), Unsupported, "row 0: -1 does not fit u64");
    assert_fails(values::<f32>(vec![0.1].into()), Unsupported, "0.1 does not fit f32");
    assert_fails(
        values::<Kind>(strings(["Cash", "Card"])),
        Unsupported,
        "row 1: Card does not fit Kind",
    );
    let with_null = || Column::from_options([Some(1), None]).unwrap();
    assert_fails(values::<i32>(with_null()), Unsupported, "column x: row 1: it is null");
    let lists = |items| Column::from_lists(vec![0, 0, 1, 2], items, None).unwrap();
    let structs = Column::from_structs([("x", with_null())], None).unwrap();
    assert_fails(
        values::<Vec<One<i32>>>(lists(structs)),
        Unsupported,
        "column x.x: row 2: it is null",
    );
    assert_fails(
        values::<[i64; 1]>(lists(integers([1, 2]))),
        Unsupported,
        "0 items do not fit an array of 1",
    );
    assert_fails(values::<String>(integers([])), Misuse, "column x: int64 cannot be read as text");
    assert_fails(
        values::<f64>(integers([1, i64::MAX])),
        Unsupported,
        "row 1: 9223372036854775807 does not",
    );
    for float in [0.5, 1e30, f64::NAN, f64::INFINITY] {
        assert_fails(values::<i64>(vec![2.0, float].into()), Unsupported, "row 1");
    }
    assert_fails(values::<One<i64>>(integers([1])), Misuse, "int64 cannot be read as a struct");

    // Under a filter the row still has its number in the file, and those before it come first.
    let scan = plain([("x", integers(0..1000))]).scan().filter(col("x").gt(253));
    let mut records = scan.records::<One<u8>>().unwrap();
    assert_eq!(Vec::from_iter(records.by_ref().take(2).map(|one| one.unwrap().x)), [254, 255]);
    assert_fails(records.next().unwrap(), Unsupported, "row 256: 256 does not fit");
    assert!(records.next().is_none());
}

#[cfg(all(feature = "jiff", feature = "chrono"))]
#[test]
fn both_libraries_of_time_agree_with_the_calendar() {
    #[derive(Record, Debug, PartialEq)]
    struct Times<Instant, Clock, Date, Time> {
        instant: Instant,
        #[parquet(unit = "micros")]
        clocks: Vec<Clock>,
        date: Option<Date>,
        #[parquet(unit = "millis")]
        time: Time,
    }
    type Jiff = Times<jiff::Timestamp, jiff::civil::DateTime, jiff::civil::Date, jiff::civil::Time>;
    type Chrono = Times<
        chrono::DateTime<chrono::Utc>,
        chrono::NaiveDateTime,
        chrono::NaiveDate,
        chrono::NaiveTime,
    >;
    let of_jiff = || Jiff {
        instant: "1969-12-31T23:59:59.999999999Z".parse().unwrap(),
        clocks: vec!["9999-12-31T00:00:00.000001".parse().unwrap()],
        date: Some("1600-02-29".parse().unwrap()),
        time: "23:59:59.5".parse().unwrap(),
    };
    let text = "{instant: 1969-12-31T23:59:59.999999999Z, clocks: [9999-12-31T00:00:00.000001], \
                date: 1600-02-29, time: 23:59:59.500}";
    let file = written([of_jiff()]).unwrap();
    assert_eq!(first_row(&file), text);
    let of_chrono = read::<Chrono>(&file).unwrap();
    assert_eq!(of_chrono[0].date, chrono::NaiveDate::from_ymd_opt(1600, 2, 29));
    let file = written(of_chrono).unwrap();
    assert_eq!((first_row(&file), read::<Jiff>(&file).unwrap()), (text.into(), vec![of_jiff()]));

    let too_fine = Jiff { clocks: vec![jiff::civil::DateTime::MAX], ..of_jiff() };
    let words =
        "column clocks: row 1: 9999-12-31T23:59:59.999999999 does not fit timestamp(micros)";
    assert_fails(
        written([Jiff { clocks: vec![], ..of_jiff() }, too_fine]),
        ErrorKind::Misuse,
        words,
    );
    assert_fails(
        written([One { x: jiff::Timestamp::MAX }]),
        ErrorKind::Misuse,
        "does not fit timestamp(nanos, utc)",
    );
    let instants = || {
        integers([i64::MAX])
            .with_type(DataType::Timestamp { unit: marquetry::schema::TimeUnit::Millis, utc: true })
            .unwrap()
    };
    assert_fails(values::<jiff::Timestamp>(instants()), ErrorKind::Unsupported, "row 0");
    assert_fails(
        values::<chrono::NaiveDateTime>(instants()),
        ErrorKind::Misuse,
        "timestamp(millis, utc) cannot",
    );
}

#[cfg(all(feature = "uuid", feature = "rust_decimal"))]
#[test]
fn decimals_and_uuids_keep_every_digit() {
    use rust_decimal::Decimal;
    #[derive(Record, Debug, PartialEq)]
    struct Payment {
        id: uuid::Uuid,
        #[parquet(precision = 5, scale = 2)]
        price: Decimal,
        total: Decimal,
    }
    let payment = |price| Payment {
        id: uuid::Uuid::from_u128(0x0102 << 112 | 255),
        price,
        total: Decimal::new(i64::MAX, 0),
    };
    let file = written([payment(Decimal::new(-15_000, 4))]).unwrap();
    let text = "{id: 01020000-0000-0000-0000-0000000000ff, price: -1.50, total: 9223372036854775807.000000000000000000}";
    assert_eq!(first_row(&file), text);
    assert_eq!(read::<Payment>(&file).unwrap(), [payment(Decimal::new(-15, 1))]);
    for price in [Decimal::new(1001, 3), Decimal::new(1000, 0)] {
        assert_fails(written([payment(price)]), ErrorKind::Misuse, "does not fit decimal(5, 2)");
    }
    assert_fails(
        values::<Decimal>(vec![10i128.pow(37) + 1].into()),
        ErrorKind::Unsupported,
        "does not fit Decimal",
    );
}
