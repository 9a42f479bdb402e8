//! What real writers store that the format does not quite allow, and the ways past a refusal.

use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind::{Corrupt, Io};
use marquetry::error::Remedy;
use marquetry::metadata::{Calendar, KeyValue};
use marquetry::schema::{DataType, TimeUnit};
use marquetry::types::{Bytes, PhysicalType};
use marquetry::write::WriteOptions;
use marquetry::{Column, OpenOptions, ParquetFile, col};
use marquetry_format as format;
use marquetry_jobs::merge::{Concat, Rewrite};

use crate::support::*;

/// The first column's values, as text.
fn shown(file: &ParquetFile) -> Vec<String> {
    let batch = file.scan().batches().unwrap().next().unwrap().unwrap();
    (0..batch.len()).map(|row| batch.columns()[0].value(row).to_string()).collect()
}

fn rewritten(file: &ParquetFile) -> ParquetFile {
    let options = WriteOptions::default().all_columns(|column| column.bloom_filter(0.01));
    output_of!(Rewrite::new(vec![file.clone()]).unwrap(), options).inspect(assert_verifies).unwrap()
}

#[track_caller]
fn assert_holds(bytes: &Bytes, expected: &[&str]) {
    assert_eq!(shown(&open(bytes)), expected);
    assert_eq!(shown(&rewritten(&open(bytes))), expected);
}

fn plain(leaf: &str, rows: usize, body: &[u8]) -> Bytes {
    one_page(leaf, rows as u64, rows, Encoding::Plain, body)
}

#[test]
fn an_interval_that_is_also_marked_null_keeps_its_values() {
    let body = [1u32, 2, 3].map(u32::to_le_bytes).concat();
    let bytes =
        tamper(&plain("required fixed_len_byte_array(12) x (INTERVAL);", 1, &body), |footer, _| {
            footer.schema[1].logical_type = Some(format::LogicalType::Null(format::Empty {}));
        });
    assert_holds(&bytes, &["P1M2DT0.003S"]);
}

#[test]
fn small_integers_keep_their_low_bits_and_lose_their_bounds() {
    let numbers = batch([("x", vec![5i32, 255, 128].into())]);
    let options = WriteOptions::default().all_columns(|column| column.bloom_filter(0.001));
    let bytes = tamper(&write(&numbers, options), |footer, _| {
        footer.schema[1].converted_type = Some(format::ConvertedType::INT_8);
        first_chunk(footer).statistics.as_mut().unwrap().min_value = None;
    });
    assert_holds(&bytes, &["5", "-1", "-128"]);
    for value in [5, -1, -128] {
        assert_eq!(rows(open(&bytes).scan().filter(col("x").eq(value))).len(), 1, "{value}");
    }
    assert_holds(&plain("required int32 x (INT_16);", 1, &[0xfe, 0xff, 0, 0]), &["-2"]);
}

#[test]
fn a_decimal_of_no_bytes_is_zero() {
    for precision in [9, 50, 80] {
        let leaf = format!("required binary x (DECIMAL({precision},1));");
        assert_holds(&plain(&leaf, 2, &[0, 0, 0, 0, 1, 0, 0, 0, 0xff]), &["0.0", "-0.1"]);
    }
}

#[test]
fn a_field_with_no_repetition_is_required() {
    let bytes = plain("required int32 x;", 1, &[7, 0, 0, 0]);
    assert_holds(&tamper(&bytes, |footer, _| footer.schema[1].repetition_type = None), &["7"]);
}

#[test]
fn a_column_with_no_length_reads_only_as_nulls() {
    let without_length = |values: [Option<i128>; 2]| {
        let decimals = Column::from_options(values).unwrap();
        let bytes =
            write(&batch([("x", decimals), ("id", integers(0..2))]), WriteOptions::default());
        open(&tamper(&bytes, |footer, _| footer.schema[1].type_length = None))
    };
    let nulls = rewritten(&without_length([None, None]));
    assert_eq!(shown(&nulls), ["null", "null"]);
    assert_eq!(nulls.schema().columns()[0].physical_type(), PhysicalType::FixedLenByteArray(16));

    let values = without_length([None, Some(1)]);
    assert_eq!(ids(values.scan().columns(["id"])), [0, 1]);
    assert_fails(try_rows(values.scan()), Corrupt, "does not give their length");
    let copy = output_of!(Concat::new(vec![values]).unwrap(), WriteOptions::default());
    assert_fails(copy, Corrupt, "does not give their length");
}

#[test]
fn a_null_array_may_have_an_entry_for_each_item() {
    let leaf = "optional group x (LIST) { repeated group list { required int32 element; } }";
    let lists = |definition: [u8; 2]| {
        let levels = [&[2, 0, 0, 0, 3, 0b1010, 3, 0, 0, 0, 3][..], &definition].concat();
        one_page(leaf, 2, 4, Encoding::Plain, &[&levels[..], &[7, 0, 0, 0, 8, 0, 0, 0]].concat())
    };
    assert_holds(&lists([0b10_10_00_00, 0]), &["null", "[7, 8]"]);
    // An empty list that goes on has lost its items.
    assert_fails(try_rows(open(&lists([0b10_10_01_01, 0])).scan()), Corrupt, "null or empty");
}

#[test]
fn timestamps_of_twelve_bytes_reach_beyond_64_bits() {
    const DAY: i128 = 86_400_000_000_000;
    let stored =
        [2_932_896 * DAY + 1, -1, -719_162 * DAY].map(|nanos| nanos.to_le_bytes()[..12].to_vec());
    let bytes =
        plain("required fixed_len_byte_array(12) x (TIMESTAMP(NANOS,true));", 3, &stored.concat());
    let times = [
        "9999-12-31T00:00:00.000000001Z",
        "1969-12-31T23:59:59.999999999Z",
        "0001-01-01T00:00:00Z",
    ];
    assert_holds(&bytes, &times);

    let copy = rewritten(&open(&bytes));
    let wide = DataType::WideTimestamp { unit: TimeUnit::Nanos, utc: true };
    assert_eq!(*copy.schema().columns()[0].data_type(), wide);
    let chunk = copy.metadata().row_group(0).unwrap().column(0).unwrap();
    let bounds = chunk.raw_statistics();
    assert_eq!([bounds.min_value, bounds.max_value], [Some(&stored[2][..]), Some(&stored[0][..])]);
    assert_eq!(rows(copy.scan().filter(col("x").lt("1970-01-01"))).len(), 2);
    assert_eq!(rows(copy.scan().filter(col("x").eq(times[0]))).len(), 1);

    let millis =
        plain("required fixed_len_byte_array(12) x (TIMESTAMP(MILLIS,true));", 1, &stored[1]);
    assert_holds(&millis, &["1969-12-31T23:59:59.999Z"]);
    tamper(&millis, |footer, _| assert_eq!(footer.schema[1].converted_type, None));
}

/// A file of one page, whose header has this checksum.
fn with_checksum(checksum: i32) -> Bytes {
    tamper(&plain("required int32 x;", 1, &[7, 0, 0, 0]), |footer, body| {
        let (mut header, len) = format::decode::<format::PageHeader>(&body[4..]).unwrap();
        let values = body.split_off(4 + len);
        header.crc = Some(checksum);
        body.truncate(4);
        format::encode(&header, body).unwrap();
        body.extend(values);
        first_chunk(footer).total_compressed_size = body.len() as i64 - 4;
    })
}

#[test]
fn a_checksum_of_zero_is_none_and_a_wrong_one_can_be_waived() {
    let blank = open(&with_checksum(0));
    assert_eq!(shown(&blank), ["7"]);
    assert!(marquetry_jobs::inspect::verify(&blank, |_| {})[0].to_string().contains("checksum"));
    assert_verifies(
        &output_of!(Concat::new(vec![blank]).unwrap(), WriteOptions::default()).unwrap(),
    );

    let error = try_rows(open(&with_checksum(1)).scan()).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::SkipChecksums));
    assert!(error.to_string().contains("verify_checksums(false)"), "{error}");
    let waived = OpenOptions::default().verify_checksums(false).open_source(with_checksum(1));
    assert_eq!(shown(&rewritten(&waived.unwrap())), ["7"]);
}

#[test]
fn text_that_is_not_utf8_can_be_had_as_bytes() {
    let bytes = plain("required binary x (STRING);", 1, &[1, 0, 0, 0, 0xe7]);
    assert_eq!(try_rows(open(&bytes).scan()).unwrap_err().remedy(), Some(Remedy::StringAsBinary));
    let file = OpenOptions::default().string_as_binary(true).open_source(bytes).unwrap();
    assert_eq!(shown(&rewritten(&file)), ["e7"]);
}

#[test]
fn the_footer_says_which_calendar_spark_used() {
    use Calendar::{Gregorian, Hybrid};
    let schema = "message m { required int32 d (DATE); required int96 t; required int32 n; }";
    let cases = [
        ("3.3.0", None, [Gregorian, Gregorian]),
        ("3.3.0", Some("legacyDateTime"), [Hybrid, Gregorian]),
        ("3.3.0", Some("legacyINT96"), [Gregorian, Hybrid]),
        ("3.0.1", None, [Gregorian, Hybrid]),
        ("2.4.8", None, [Hybrid, Hybrid]),
    ];
    for (version, mark, [date, int96]) in cases {
        let key = |name: &str, value: Option<&str>| {
            KeyValue::new(format!("org.apache.spark.{name}"), value.map(Into::into))
        };
        let keys =
            [key("version", Some(version))].into_iter().chain(mark.map(|mark| key(mark, None)));
        let options = keys.fold(WriteOptions::default(), WriteOptions::key_value);
        let writer =
            marquetry::write::FileWriter::new(Vec::new(), &schema.parse().unwrap(), options);
        let footer = writer.unwrap().finish().unwrap();
        let found =
            Vec::from_iter(footer.schema().columns().iter().map(|leaf| footer.calendar(leaf)));
        assert_eq!(found, [Some(date), Some(int96), None], "{version} {mark:?}");
    }
}

#[test]
fn a_file_that_is_not_kept_open_notices_a_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let save = |rows| {
        std::fs::write(&path, write(&batch([("id", integers(0..rows))]), WriteOptions::default()))
    };
    save(3).unwrap();
    let file = OpenOptions::default().keep_open(false).open(&path).unwrap();
    assert_eq!(ids(file.scan()), [0, 1, 2]);
    save(300).unwrap();
    assert_fails(try_rows(file.scan()), Io, "was changed");
}
