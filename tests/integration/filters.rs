//! Filters against a plain evaluation of the model, and the meaning of literals.

use std::cmp::Ordering;

use fastrand::Rng;
use marquetry::error::ErrorKind;
use marquetry::predicate::{Literal, Predicate, col};
use marquetry::projection::Projection;
use marquetry::schema::{DataType, Field, Schema, TimeUnit};
use marquetry::selection::RowSelection;
use marquetry::types::F16;
use marquetry::write::WriteOptions;
use marquetry::{Column, Result};

use crate::model::{Datum, Table, column_of, leaf_of, pick, tables};
use crate::support::*;

type Truth = Box<dyn Fn(&Datum) -> Option<bool>>;

pub fn compare(data_type: &DataType, a: &[u8], b: &[u8]) -> Ordering {
    use DataType::*;
    let float = |bytes: &[u8]| match *bytes {
        [low, high] => f64::from(F16::from_bits(u16::from_le_bytes([low, high])).to_f32()),
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]).into(),
        _ => f64::from_le_bytes(bytes.try_into().unwrap()),
    };
    let digits = |bytes: &[u8], sign: u8| {
        Vec::from_iter(
            bytes
                .iter()
                .rev()
                .enumerate()
                .map(|(at, byte)| if at == 0 { byte ^ sign } else { *byte }),
        )
    };
    match data_type {
        Float16 | Float32 | Float64 => {
            float(a).partial_cmp(&float(b)).unwrap_or(float(a).is_nan().cmp(&float(b).is_nan()))
        }
        String | Binary | FixedBinary(_) | Uuid | Interval | Boolean => a.cmp(b),
        UInt8 | UInt16 | UInt32 | UInt64 => digits(a, 0).cmp(&digits(b, 0)),
        _ => digits(a, 0x80).cmp(&digits(b, 0x80)),
    }
}

/// Each field outside lists: its path, its positions and its type.
pub fn fields_outside_lists(fields: &[Field]) -> Vec<(String, Vec<usize>, DataType)> {
    let mut found = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        found.push((field.name().to_owned(), vec![index], field.data_type().clone()));
        if let DataType::Struct(members) = field.data_type() {
            for (path, at, data_type) in fields_outside_lists(members) {
                found.push((
                    format!("{}.{path}", field.name()),
                    [vec![index], at].concat(),
                    data_type,
                ));
            }
        }
    }
    found
}

fn random_test(rng: &mut Rng, table: &Table) -> (Predicate, Truth) {
    let (path, positions, data_type) = pick(rng, &fields_outside_lists(table.schema.fields()));
    let get = move |row: &Datum| positions.iter().fold(row, |datum, &at| datum.part(at)).clone();
    if data_type.is_nested() {
        return (col(path).is_null(), Box::new(move |row| Some(get(row) == Datum::Null)));
    }
    let mut constant = || match rng.u8(..4) {
        1.. if !table.rows.is_empty() => get(&table.rows[rng.usize(..table.rows.len())]),
        _ => leaf_of(&data_type, rng.i64(-300..700)),
    };
    let (a, b) = (constant(), constant());
    if matches!(data_type, DataType::String | DataType::Binary | DataType::FixedBinary(_))
        && let Some(bytes) = a.bytes().filter(|_| rng.u8(..3) == 0)
    {
        let part = bytes[rng.usize(..=bytes.len())..].to_vec();
        let is_suffix = rng.bool();
        let predicate = match is_suffix {
            true => col(path).ends_with(&part[..]),
            false => col(path).contains(&part[..]),
        };
        let holds = move |value: &[u8]| match is_suffix {
            true => value.ends_with(&part),
            false => (0..=value.len()).any(|start| value[start..].starts_with(&part)),
        };
        return (predicate, Box::new(move |row| get(row).bytes().map(&holds)));
    }
    let [x, y] = [&a, &b].map(|datum| Literal::from(column_of(&data_type, &[datum]).value(0)));
    let test = move |value: &Datum, constant: &Datum, holds: fn(Ordering) -> bool| {
        Some(holds(compare(&data_type, value.bytes()?, constant.bytes()?)))
    };
    type Comparison =
        (fn(marquetry::predicate::ColumnRef, Literal) -> Predicate, fn(Ordering) -> bool);
    let comparisons: [Comparison; 6] = {
        use marquetry::predicate::ColumnRef as C;
        [
            (C::eq, Ordering::is_eq),
            (C::ne, Ordering::is_ne),
            (C::lt, Ordering::is_lt),
            (C::le, Ordering::is_le),
            (C::gt, Ordering::is_gt),
            (C::ge, Ordering::is_ge),
        ]
    };
    match (rng.u8(..9), pick(rng, &comparisons)) {
        (0, _) => (col(path).is_null(), Box::new(move |row| Some(get(row) == Datum::Null))),
        (1 | 2, _) => (
            col(path).is_in([x, y]),
            Box::new(move |row| {
                or(test(&get(row), &a, Ordering::is_eq), test(&get(row), &b, Ordering::is_eq))
            }),
        ),
        (3, _) => (
            col(path).between(x, y),
            Box::new(move |row| {
                and(test(&get(row), &a, Ordering::is_ge), test(&get(row), &b, Ordering::is_le))
            }),
        ),
        (_, (build, holds)) => {
            (build(col(path), x), Box::new(move |row| test(&get(row), &a, holds)))
        }
    }
}

fn or(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    or(a.map(|a| !a), b.map(|b| !b)).map(|either_fails| !either_fails)
}

pub fn random_predicate(rng: &mut Rng, table: &Table, depth: u8) -> (Predicate, Truth) {
    if depth == 0 || rng.u8(..3) == 0 {
        return random_test(rng, table);
    }
    let ((left, a), (right, b)) =
        (random_predicate(rng, table, depth - 1), random_predicate(rng, table, depth - 1));
    match rng.u8(..3) {
        0 => (left.and(right), Box::new(move |row| and(a(row), b(row)))),
        1 => (left.or(right), Box::new(move |row| or(a(row), b(row)))),
        _ => (!left, Box::new(move |row| a(row).map(|holds| !holds))),
    }
}

#[test]
fn a_pruned_filtered_scan_equals_a_plain_filter() {
    let (mut pruned, mut matched) = (0, 0);
    for table in tables(150) {
        let (file, mut rng) = (open(&table.bytes), table.rng.clone());
        for _ in 0..8 {
            let (predicate, truth) = random_predicate(&mut rng, &table, 3);
            let scan = file
                .scan()
                .filter(predicate.clone())
                .layout(*rng.choice(&LAYOUTS).unwrap())
                .batch_size(rng.usize(1..300))
                .morsel_rows(rng.u64(20..800));
            let expected =
                Vec::from_iter(table.rows.iter().filter(|row| truth(row) == Some(true)).cloned());
            assert!(rows(scan.clone()) == expected, "{predicate:?}");
            pruned += table.rows.len() as u64
                - scan.reader().unwrap().plan().unwrap().access_plan().count();
            matched += expected.len();
        }
    }
    assert!(pruned > 10_000 && matched > 10_000, "{pruned} pruned, {matched} matched");
}

#[test]
fn long_lists_combine_with_other_tests_of_their_column() {
    let values: Vec<Option<i64>> = (0..3000).map(|id| (id % 11 != 0).then_some(id / 2)).collect();
    let rows = batch([
        ("id", integers(0..3000)),
        ("x", Column::from_options(values.iter().copied()).unwrap()),
    ]);
    let file = open(&write(&rows, WriteOptions::default().row_group_rows(500)));

    let check = |predicate: Predicate, passes: fn(i64) -> bool, null_passes: bool| {
        let is_kept = |id: &i64| values[*id as usize].map_or(null_passes, passes);
        let expected: Vec<i64> = (0..3000).filter(is_kept).collect();
        for layout in LAYOUTS {
            let scan = file.scan().filter(predicate.clone()).layout(layout).batch_size(128);
            assert_eq!(ids(scan), expected);
        }
    };
    let x = || col("x");
    let threes = || x().is_in((0..1500).step_by(3));
    let fives = || x().is_in((0..1500).step_by(5));
    check(threes().and(x().gt(700)), |x| x % 3 == 0 && x > 700, false);
    check(threes().or(x().gt(700)), |x| x % 3 == 0 || x > 700, false);
    check(!threes().and(x().gt(700)), |x| x % 3 != 0 || x <= 700, false);
    check(!threes().or(x().gt(700)), |x| x % 3 != 0 && x <= 700, false);
    check(threes().or(x().is_null()), |x| x % 3 == 0, true);
    check(threes().and(x().is_null()), |_| false, false);
    check(threes().and(!fives()), |x| x % 3 == 0 && x % 5 != 0, false);
    check(threes().or(fives()).and(x().lt(90)), |x| (x % 3 == 0 || x % 5 == 0) && x < 90, false);
}

#[test]
fn selections_closures_and_row_numbers_agree() {
    for mut table in tables(80) {
        let (file, density) = (open(&table.bytes), pick(&mut table.rng, &[0.01, 0.3, 0.95]));
        let chosen: marquetry::types::Bitmap =
            table.rows.iter().map(|_| table.rng.f32() < density).collect();
        let keeps = |datum: &Datum| format!("{datum:?}").len() % 3 > 0;
        let scan = file
            .scan()
            .selection(RowSelection::from_bitmap(chosen.clone()))
            .row_numbers("row")
            .layout(*table.rng.choice(&LAYOUTS).unwrap())
            .batch_size(table.rng.usize(1..200));
        let scan = scan.filter_with(Projection::new().path("f0"), move |batch| {
            Ok(Datum::rows(batch).iter().map(|row| keeps(row.part(0))).collect())
        });
        let numbered = |row: usize| {
            Datum::Struct(
                [table.rows[row].parts(), &[Datum::Leaf(row.to_le_bytes().into())]].concat(),
            )
        };
        assert!(
            rows(scan)
                == Vec::from_iter(
                    chosen.ones().filter(|&row| keeps(table.rows[row].part(0))).map(numbered)
                )
        );
    }
}

fn matching(values: Column, filter: &str) -> Result<Vec<i64>> {
    let options = WriteOptions::default()
        .row_group_rows(2)
        .all_columns(|column| column.page_rows(1).bloom_filter(0.001));
    let scan =
        open(&write(&batch([("id", integers(0..values.len() as i64)), ("x", values)]), options))
            .scan()
            .filter(filter.parse()?);
    scan.clone().reader().map(|_| ids(scan))
}

#[test]
fn literals_keep_their_mathematical_meaning() {
    let check = |values: &Column, cases: &[(&str, &[i64])]| {
        cases.iter().for_each(|(filter, expected)| {
            assert_eq!(matching(values.clone(), filter).unwrap(), *expected, "{filter}")
        });
    };
    check(
        &Column::from_options([Some(-128i8), Some(1), Some(2), None, Some(127)]).unwrap(),
        &[
            ("x > 1.5", &[2, 4]),
            ("x > '-inf' and x < 'inf'", &[0, 1, 2, 4]),
            ("x < 1000", &[0, 1, 2, 4]),
            ("x = 1.5 OR x = 257 or x = -1e400", &[]),
            ("x != 1.5", &[0, 1, 2, 4]),
            ("x <= -127.5", &[0]),
            ("x IN (1.0, 2e0, '127')", &[1, 2, 4]),
            ("x NOT IN (1, NULL)", &[]),
            ("NOT (x not between 1 AND 2) or x is null", &[1, 2, 3]),
            ("2 <= x", &[2, 4]),
        ],
    );
    check(
        &vec![u64::MAX, u64::MAX - 1, 0].into(),
        &[("x = 18446744073709551615", &[0]), ("x > -1", &[0, 1, 2])],
    );
    check(
        &vec![-0.0f32, 0.1, f32::NAN, f32::INFINITY, f32::MAX].into(),
        &[
            ("x = 0", &[0]),
            ("x = 0.1", &[1]),
            ("x = 'NaN'", &[2]),
            ("x > 1e40", &[2, 3]),
            ("x = 1e40", &[]),
            ("x < 'nan'", &[0, 1, 3, 4]),
        ],
    );
    check(
        &vec![f32::NEG_INFINITY, f32::MIN].into(),
        &[("x < -1e40", &[0]), ("x > -1e40", &[1]), ("x = -1e40", &[])],
    );
    let decimals = Column::from(vec![150i128, -150, 151])
        .with_type(DataType::Decimal { precision: 20, scale: 2 })
        .unwrap();
    check(&decimals, &[("x = 1.5", &[0]), ("x > 1.505", &[2]), ("x < -1.499", &[1])]);
    let times = integers([-1, 0, 1_638_316_800_250])
        .with_type(DataType::Timestamp { unit: TimeUnit::Millis, utc: true })
        .unwrap();
    check(
        &times,
        &[
            ("x < '1970-01-01'", &[0]),
            ("x = TIMESTAMP '2021-12-01 01:00:00.25+01:00'", &[2]),
            ("x > '1969-12-31T23:59:59.9999Z'", &[1, 2]),
        ],
    );
    check(
        &strings(["it's", "a_b", "axb", "é", ""]),
        &[
            ("x = 'it''s'", &[0]),
            (r"x LIKE 'a\_%'", &[1]),
            ("x not like 'a%'", &[0, 3, 4]),
            ("x like 'a_b'", &[1, 2]),
            ("x like '_'", &[3]),
            ("x like 'axb' or x like 'a'", &[2]),
            (r"x like '%\_%'", &[1]),
            ("x not like '%b'", &[0, 3, 4]),
            ("x like '%t%s' or x like '%x%'", &[0, 2]),
            ("x like 'a%b' and x not like '%x%' and x > 'a'", &[1]),
            ("x > 'z'", &[3]),
            ("x >= X'c3'", &[3]),
            ("\"x\" = ''", &[4]),
        ],
    );
    check(
        &Column::from_values([true, false]).unwrap(),
        &[("x", &[0]), ("not x", &[1]), ("x = FALSE", &[1]), ("x = 'True'", &[0])],
    );
}

#[test]
fn a_literal_becomes_a_value_of_a_wide_decimal() {
    let schema: Schema =
        "message m { required fixed_len_byte_array(32) x (DECIMAL(76,0)); }".parse().unwrap();
    for text in [format!("-{}", "9".repeat(50)), "9".repeat(50)] {
        let value = Literal::from(&text).to_value(schema.column("x").unwrap()).unwrap();
        assert_eq!(value.value(0).to_string(), text);
    }
}

#[test]
fn bad_filters_are_pointed_at() {
    let fails = |filter: &str, words| {
        assert_fails(matching(integers([1]), filter), ErrorKind::Misuse, words)
    };
    fails("x > ", "expected a value");
    fails("x > 1 y", "x > 1 y\n        ^");
    fails("id = 1 and xx = 1", "the nearest is x\n  id = 1 and xx = 1\n             ^");
    fails("x = 'one'", "which is int64\n  x = 'one'\n      ^");
    fails("x like '%a'", "which is int64\n  x like '%a'\n         ^");
    fails("x 1", "expected a comparison");
    fails("x not", "expected a comparison");
    assert_fails(
        matching(Column::from_values([true]).unwrap(), "x = 1"),
        ErrorKind::Misuse,
        "does not fit",
    );
    fails("x = 'open", "never closed");
    assert_fails("(".repeat(100_000).parse::<Predicate>(), ErrorKind::Limit, "brackets");
    assert_eq!(
        matching(integers([1]), &format!("{}x = 1", "not not ".repeat(50_000))).unwrap(),
        [0]
    );
    let trips = marquetry::ParquetFile::open("testdata/trips.parquet").unwrap();
    assert_fails(
        trips.scan().filter(col("stops.city").eq("Oslo")).reader(),
        ErrorKind::Misuse,
        "inside a list",
    );
}

#[test]
fn a_column_that_an_and_could_skip_is_kept_for_rows_that_pass_elsewhere() {
    let table = batch(["a", "id", "c"].map(|name| (name, integers(0..20_000))));
    let file = open(&write(&table, Default::default()));
    let scan = file.scan().filter("(a = 10000 AND id = 10000) OR c = 5".parse().unwrap());
    assert_eq!(ids(scan.threads(2)), [5, 10_000]);
}
