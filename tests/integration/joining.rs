//! What files say of their values survives rewriting and joining, or is refused or noted.

use marquetry::error::ErrorKind::{Corrupt, Misuse};
use marquetry::metadata::KeyValue;
use marquetry::schema::{DataType, Field, Schema};
use marquetry::types::{Bytes, PhysicalType};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile};
use marquetry_format as format;
use marquetry_jobs::merge::{Agreement, Concat, Merge, Rewrite};

use crate::support::*;

/// A file called `name` with these fields and keys, and no rows.
fn empty(name: &str, fields: &str, keys: &[(&str, &str)]) -> ParquetFile {
    let schema = format!("message m {{ {fields} }}").parse().unwrap();
    let keys = keys.iter().map(|&(key, value)| KeyValue::new(key, Some(value.into())));
    let options = keys.fold(WriteOptions::default(), WriteOptions::key_value);
    named(open(&finish(FileWriter::new(Vec::new(), &schema, options).unwrap())), name)
}

fn pair(one: &str, other: &str) -> Vec<ParquetFile> {
    vec![empty("a", one, &[]), empty("b", other, &[])]
}

#[test]
fn spellings_of_one_type_join() {
    let list = |item| {
        format!("optional group x (LIST) {{ repeated group list {{ required int32 {item}; }} }}")
    };
    let alike = [
        ["required int64 x;", "required int64 x (INT_64);"],
        ["required binary x (STRING);", "required binary x (ENUM);"],
        ["required binary x (GEOMETRY);", "required binary x (GEOMETRY(OGC:CRS84));"],
        [&list("element"), &list("item")],
        [&list("element"), "optional group x (LIST) { repeated int32 array; }"],
    ];
    for [one, other] in alike {
        Concat::new(pair(one, other)).expect(other);
        Rewrite::new(pair(one, other)).expect(other);
    }
    for [one, other] in [
        ["required int32 x;", "optional int32 x;"],
        ["required int64 x (DECIMAL(9,2));", "required fixed_len_byte_array(4) x (DECIMAL(9,2));"],
    ] {
        Rewrite::new(pair(one, other)).expect(other);
        assert_fails(Concat::new(pair(one, other)), Misuse, "only a rewrite can join those");
    }

    let sorted = |values| {
        let ids = batch([("id", Column::from_options::<i64>(values).unwrap())]);
        open(&write(&ids, WriteOptions::default().sorted_by(["id"])))
    };
    let inputs = vec![sorted(vec![Some(1), Some(3)]), sorted(vec![Some(2), None])];
    let merged = output_of!(Merge::new(inputs).unwrap(), WriteOptions::default()).unwrap();
    assert!(rows(merged.scan()) == rows(sorted(vec![Some(1), Some(2), Some(3), None]).scan()));
}

#[test]
fn a_difference_names_the_file_and_the_column() {
    let within = |leaf| format!("required group s {{ {leaf} }}");
    let cases = [
        ["required int32 x;", "required int64 x;", "column s.x is int64, but in a it is int32"],
        [
            "required int32 x;",
            "required int32 y;",
            "it has column s.y, but in a there is column s.x",
        ],
        ["required int32 x = 1;", "required int32 x = 2;", "column s.x has the id 2"],
        ["required binary x (STRING);", "required binary x (JSON);", "column s.x is marked JSON"],
        [
            "required binary x (GEOMETRY);",
            "required binary x (GEOMETRY(EPSG:3857));",
            "in EPSG:3857",
        ],
    ];
    for [one, other, words] in cases {
        let refused = Rewrite::new(pair(&within(one), &within(other)));
        assert!(refused.as_ref().is_err_and(|error| error.to_string().starts_with("b: ")));
        assert_fails(refused, Misuse, words);
    }

    let items = Column::from_lists(vec![0, 1], vec![7].into(), None).unwrap();
    let field = Field::new("x", DataType::list(DataType::Int32, false), false);
    assert_fails(
        Batch::new([field].into_iter().collect(), vec![items]),
        Misuse,
        "is list<element: int32 not null>, but its column is list<element: int32>",
    );
}

#[test]
fn keys_that_change_meanings_must_agree_and_others_get_a_note() {
    const DATE: &str = "required int32 d (DATE);";
    let legacy = |name, version| {
        empty(
            name,
            DATE,
            &[("org.apache.spark.version", version), ("org.apache.spark.legacyDateTime", "")],
        )
    };
    let mut agreement = Agreement::default().allow_other_columns(true);
    agreement.add(&legacy("a", "3.3.0"), legacy("a", "3.3.0").schema().fields()).unwrap();
    let plain = empty("b", DATE, &[]);
    // Scans rebase, so the two calendars read as one.
    agreement.add(&plain, plain.schema().fields()).unwrap();

    let hive = |name, zone| empty(name, "required int96 t;", &[("writer.time.zone", zone)]);
    assert_fails(
        Rewrite::new(vec![hive("a", "UTC"), hive("b", "Asia/Tokyo")]),
        Misuse,
        "Asia/Tokyo",
    );

    let owned = |name, owner| empty(name, DATE, &[("owner", owner), ("team", "maps")]);
    let job = Rewrite::new(vec![owned("a", "us"), owned("b", "them")]).unwrap();
    assert_eq!(job.notes(), ["the footer key owner is dropped, since the inputs differ in it"]);
    let joined = output_of!(job, WriteOptions::default()).unwrap();
    assert_eq!(joined.metadata().key_values(), [KeyValue::new("team", Some("maps".into()))]);
}

#[test]
fn a_rewrite_keeps_bloom_filters_unless_told_not_to() {
    let table = batch([("id", integers(0..9)), ("other", integers(0..9))]);
    let input =
        open(&write(&table, WriteOptions::default().column("id", |id| id.bloom_filter(0.01))));
    let filters = |options| {
        let output = output_of!(Rewrite::new(vec![input.clone()]).unwrap(), options).unwrap();
        let chunks = output.metadata().row_group(0).unwrap().columns();
        Vec::from_iter(chunks.map(|chunk| chunk.unwrap().bloom_filter_range().is_some()))
    };
    assert_eq!(filters(WriteOptions::default()), [true, false]);
    assert_eq!(
        filters(WriteOptions::default().all_columns(|column| column.no_bloom_filter())),
        [false; 2]
    );
}

#[test]
fn size_statistics_are_written_and_copied() {
    // ["ab", null], [], null, ["ab", "cde"]
    let items = Column::from_options([Some("ab"), None, Some("ab"), Some("cde")]).unwrap();
    let validity = [true, true, false, true].into_iter().collect();
    let lists = Column::from_lists(vec![0, 2, 2, 2, 4], items, Some(validity)).unwrap();
    let options = WriteOptions::default().all_columns(|column| column.page_rows(2));
    let written = write(&batch([("x", lists)]), options);
    let copy =
        output_of!(Concat::new(vec![open(&written)]).unwrap(), WriteOptions::default()).unwrap();
    for bytes in [written, copy.source().read_range(0..copy.size()).unwrap()] {
        let miscounted = tamper(&bytes, |footer, body| {
            change_offset_index(footer, body, 0, |index| {
                assert_eq!(index.unencoded_byte_array_data_bytes, Some(vec![2, 5]));
            });
            change_column_index(footer, body, 0, |index| {
                assert_eq!(index.repetition_level_histograms, Some(vec![2, 1, 2, 1]));
                assert_eq!(index.definition_level_histograms, Some(vec![0, 1, 1, 1, 1, 0, 0, 2]));
            });
            let expected = format::SizeStatistics {
                unencoded_byte_array_data_bytes: Some(7),
                repetition_level_histogram: Some(vec![4, 2]),
                definition_level_histogram: Some(vec![1, 1, 1, 3]),
            };
            let sizes = first_chunk(footer).size_statistics.as_mut().unwrap();
            assert_eq!(*sizes, expected);
            sizes.unencoded_byte_array_data_bytes = Some(8);
        });
        assert_fails(
            first_fault(&miscounted),
            Corrupt,
            "counts 8 bytes of values, but there are 7",
        );
    }
}

fn first_fault(bytes: &Bytes) -> marquetry::Result<()> {
    marquetry_jobs::inspect::verify(&open(bytes), |_| {}).into_iter().next().map_or(Ok(()), Err)
}

fn decimals(values: impl IntoIterator<Item = i128>, precision: u32) -> Batch {
    let column = Column::from(Vec::from_iter(values));
    batch([("d", column.with_type(DataType::Decimal { precision, scale: 0 }).unwrap())])
}

#[test]
fn only_a_callers_decimal_is_held_to_its_precision() {
    let mut strict = writer(&decimals([], 3), WriteOptions::default());
    strict.write(&decimals([999, -999], 3)).unwrap();
    assert_fails(
        strict.write(&decimals([1, -1000], 3)),
        Misuse,
        "column d: -1000 does not fit decimal(3, 0)",
    );
    let mut encoder = strict.column_encoders().remove(0);
    assert_fails(encoder.write(&decimals([1000], 3).columns()[0]), Misuse, "does not fit");

    let lenient = WriteOptions::default().all_columns(|column| column.check_precision(false));
    let beyond = write(&decimals([1000], 3), lenient);
    assert_fails(first_fault(&beyond), Corrupt, "1000 does not fit decimal(3, 0)");
    let copy = output_of!(Rewrite::new(vec![open(&beyond)]).unwrap(), WriteOptions::default());
    assert!(rows(copy.unwrap().scan()) == rows(open(&beyond).scan()));
}

#[test]
fn negative_decimals_in_byte_arrays_keep_their_dictionary() {
    let table = decimals((0..1000).map(|row| [-1, 1 << 31][row % 2]), 20);
    let field = table.fields()[0].clone().with_physical_type(PhysicalType::ByteArray);
    let mut writer =
        FileWriter::new(Vec::new(), &Schema::new([field]).unwrap(), WriteOptions::default())
            .unwrap();
    writer.write(&table).unwrap();
    let last = open(&finish(writer)).pages(0, "d").unwrap().last().unwrap().unwrap();
    assert!(last.header().encoding().is_dictionary());
}

#[test]
fn copied_bounds_hide_no_nan_that_their_writer_did_not_count() {
    let has_bounds = |floats: [f64; 2]| {
        let bytes = write(&batch([("x", floats.to_vec().into())]), WriteOptions::default());
        let uncounted = tamper(&bytes, |footer, _| {
            let one = Some(1f64.to_le_bytes().into());
            let stated = first_chunk(footer).statistics.as_mut().unwrap();
            stated.min_value.clone_from(&one);
            stated.max_value = one;
            stated.nan_count = None;
        });
        let copy =
            output_of!(Concat::new(vec![open(&uncounted)]).unwrap(), WriteOptions::default())
                .unwrap();
        copy.metadata()
            .row_group(0)
            .unwrap()
            .column(0)
            .unwrap()
            .raw_statistics()
            .max_value
            .is_some()
    };
    assert!(has_bounds([1.0, 1.0]) && !has_bounds([1.0, f64::NAN]));
}
