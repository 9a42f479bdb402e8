//! Files in the legacy calendar of Spark and Hive. The days are those of published Julian tables.

use marquetry::error::{ErrorKind, Remedy};
use marquetry::evolution::Target;
use marquetry::metadata::KeyValue;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::statistics::Statistics;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Column, OpenOptions, ParquetFile};
use marquetry_jobs::merge::{Concat, Rewrite};

use crate::support::*;

const JULIAN_DAYS: [i32; 5] = [-719_164, -354_280, -141_428, -141_427, 0];
const DATES: [&str; 5] = ["0001-01-01", "1000-01-01", "1582-10-04", "1582-10-15", "1970-01-01"];
const DATE: &str = "int32 x (DATE)";
const MICROS: &str = "int64 x (TIMESTAMP(MICROS,true))";
const HOUR: i64 = 3_600_000_000;
const SPARK_2: (&str, &str) = ("org.apache.spark.version", "2.4.8");
const SPARK_3: (&str, &str) = ("org.apache.spark.version", "3.5.0");
const LEGACY: (&str, &str) = ("org.apache.spark.legacyDateTime", "");
const ZONE: &str = "org.apache.spark.timeZone";

fn file_of(leaf: &str, values: Column, keys: &[(&str, &str)]) -> Bytes {
    let schema: Schema = format!("message m {{ required {leaf}; }}").parse().unwrap();
    let entries = keys.iter().map(|&(key, value)| KeyValue::new(key, Some(value.into())));
    let options = entries.fold(WriteOptions::default(), WriteOptions::key_value);
    let options =
        options.row_group_rows(2).all_columns(|column| column.page_rows(1).bloom_filter(0.001));
    let values = values.with_type(schema.columns()[0].data_type().clone()).unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, options).unwrap();
    writer.write(&batch([("x", values)])).unwrap();
    finish(writer)
}

fn dates(keys: &[(&str, &str)]) -> Bytes {
    file_of(DATE, JULIAN_DAYS.to_vec().into(), keys)
}

fn as_stored(bytes: &Bytes) -> ParquetFile {
    OpenOptions::default().rebase_calendar(false).open_source(bytes.clone()).unwrap()
}

fn show(column: &Column) -> Vec<String> {
    (0..column.len()).map(|slot| column.value(slot).to_string()).collect()
}

fn texts(scan: Scan) -> Vec<String> {
    scan.batches().unwrap().flat_map(|batch| show(&batch.unwrap().columns()[0])).collect()
}

#[test]
fn values_bounds_and_filters_are_rebased() {
    for keys in [&[SPARK_2][..], &[SPARK_3, LEGACY], &[("writer.date.proleptic", "false")]] {
        let file = open(&dates(keys));
        for layout in LAYOUTS {
            assert_eq!(texts(file.scan().layout(layout)), DATES);
        }
        for (index, date) in DATES.into_iter().enumerate() {
            let passing =
                |test| texts(file.scan().filter(format!("x {test} '{date}'").parse().unwrap()));
            assert_eq!(passing("="), [date]);
            assert_eq!(passing("<"), DATES[..index]);
            assert_eq!(passing(">="), DATES[index..]);
        }
        let bounds =
            Statistics::of_row_groups(file.metadata(), &file.schema().fields()[0]).unwrap();
        assert_eq!(show(bounds.min_value()), [DATES[0], DATES[2], DATES[4]]);
        assert_verifies(&file);
        assert_eq!(texts(as_stored(&dates(keys)).scan())[0], "0000-12-30");
    }
    assert_eq!(texts(open(&dates(&[SPARK_3])).scan())[0], "0000-12-30");
}

#[cfg(all(feature = "derive", feature = "chrono"))]
#[test]
fn typed_rows_are_rebased() {
    #[derive(marquetry::Record)]
    struct Row {
        x: chrono::NaiveDate,
    }
    let rows = open(&dates(&[SPARK_2])).scan().records::<Row>().unwrap();
    assert_eq!(Vec::from_iter(rows.map(|row| row.unwrap().x.to_string())), DATES);
}

#[test]
fn a_timestamp_keeps_its_local_time() {
    // Two hours east of Greenwich, this is already the first Gregorian day.
    let instants = vec![-354_280 * 24 * HOUR + HOUR, -141_427 * 24 * HOUR - HOUR];
    let read = |zone| {
        texts(
            open(&file_of(MICROS, instants.clone().into(), &[SPARK_3, LEGACY, (ZONE, zone)]))
                .scan(),
        )
    };
    assert_eq!(read("UTC"), ["1000-01-01T01:00:00Z", "1582-10-04T23:00:00Z"]);
    assert_eq!(read("+02:00"), ["1000-01-01T01:00:00Z", "1582-10-14T23:00:00Z"]);
}

#[test]
fn what_cannot_be_rebased_exactly_is_an_error_with_a_remedy() {
    let in_1850 = || Column::from(vec![-43_829 * 24 * HOUR]);
    for (bytes, words, stored) in [
        (file_of(DATE, vec![-171_596].into(), &[SPARK_2]), "Julian leap day", "1500-03-10"),
        (file_of(MICROS, in_1850(), &[SPARK_2]), "time zone", "1850-01-01T00:00:00Z"),
        (
            file_of(MICROS, in_1850(), &[SPARK_3, LEGACY, (ZONE, "Europe/Paris")]),
            "time zone",
            "1850-01-01T00:00:00Z",
        ),
    ] {
        let outcome = try_rows(open(&bytes).scan());
        assert_eq!(outcome.as_ref().unwrap_err().remedy(), Some(Remedy::KeepStoredCalendar));
        assert_fails(outcome, ErrorKind::Unsupported, words);
        assert_eq!(texts(as_stored(&bytes).scan()), [stored]);
    }
    let recent = file_of(MICROS, vec![0i64].into(), &[SPARK_2]);
    assert_eq!(texts(open(&recent).scan()), ["1970-01-01T00:00:00Z"]);
}

#[test]
fn no_output_is_rebased_twice_or_left_unrebased() {
    let legacy = dates(&[SPARK_3, LEGACY]);
    let modern = open(&file_of(DATE, vec![-719_162].into(), &[]));
    let rewrite =
        |inputs| output_of!(Rewrite::new(inputs).unwrap(), WriteOptions::default()).unwrap();
    let joined = rewrite(vec![open(&legacy), modern.clone()]);
    assert_eq!(texts(joined.in_stored_calendar().scan()), [&DATES[..], &DATES[..1]].concat());
    assert_eq!(texts(joined.scan())[..5], DATES);
    assert_eq!(texts(rewrite(vec![as_stored(&legacy)]).scan()), DATES);

    let copy = output_of!(Concat::new(vec![open(&legacy)]).unwrap(), WriteOptions::default());
    assert_eq!(texts(copy.unwrap().scan()), DATES);
    assert_fails(Concat::new(vec![open(&legacy), modern]), ErrorKind::Misuse, "only a rewrite");
}

#[test]
fn int96_is_rebased_before_it_changes_its_type() {
    let nanos = vec![i128::from(-354_280 * 24 * HOUR) * 1000];
    let keys = [SPARK_3, ("org.apache.spark.legacyINT96", ""), (ZONE, "UTC")];
    let table = format!("message m {{ required {MICROS}; }}").parse().unwrap();
    let scan =
        open(&file_of("int96 x", nanos.into(), &keys)).scan().read_as(Target::by_name(&table));
    let output = output_of!(Rewrite::new(vec![scan]).unwrap(), WriteOptions::default());
    assert_eq!(texts(output.unwrap().scan()), ["1000-01-01T00:00:00Z"]);
}
