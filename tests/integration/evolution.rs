//! Files read as a schema other than their own.

use marquetry::column::{Data, Layout};
use marquetry::error::ErrorKind;
use marquetry::evolution::Target;
use marquetry::predicate::{Filter, Literal, Predicate, col};
use marquetry::scan::{DynamicFilter, Scan};
use marquetry::schema::{DataType, Field, Schema, TimeUnit};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Column, ParquetFile};

use crate::support::*;

fn schema(fields: &str) -> Schema {
    format!("message m {{ {fields} }}").parse().unwrap()
}

fn file_of(fields: &str, columns: Vec<Column>, options: WriteOptions) -> ParquetFile {
    let schema = schema(fields);
    let mut writer = FileWriter::new(Vec::new(), &schema, options).unwrap();
    let names = schema.fields().iter().map(Field::name);
    writer.write(&marquetry::Batch::from_columns(names.zip(columns)).unwrap()).unwrap();
    open(&finish(writer))
}

fn by_name(file: &ParquetFile, fields: &str) -> Scan {
    file.scan().read_as(Target::by_name(&schema(fields)))
}

fn texts(scan: Scan) -> Vec<String> {
    let batches = scan.batches().unwrap().map(Result::unwrap);
    batches.flat_map(|batch| Vec::from_iter(batch.rows().map(|row| row.to_string()))).collect()
}

#[test]
fn every_pruner_works_after_a_rename_and_a_promotion() {
    let evens = Column::from(Vec::from_iter((0..4000).map(|id| id * 2)));
    let options = WriteOptions::default().row_group_rows(1000);
    let options = options.all_columns(|column| column.page_rows(100).bloom_filter(0.001));
    let file = file_of("required int32 a = 1;", vec![evens], options);
    let target = Target::by_id(&schema("optional int64 a = 2; required int64 b = 1;"));
    let run = |predicate: Predicate| {
        let mut batches = file.scan().read_as(target.clone()).filter(predicate).batches().unwrap();
        let rows: usize = batches.by_ref().map(|batch| batch.unwrap().len()).sum();
        (rows, batches.metrics())
    };
    let (rows, metrics) = run(col("b").eq(2500));
    assert_eq!((rows, metrics.rows_pruned_by("statistics")), (1, 3000));
    assert_eq!(metrics.page_index_rows_pruned(), 900);
    assert_eq!(run(col("b").eq(2501)).1.rows_pruned_by("bloom_filter"), 1000);
    assert_eq!(run(col("b").eq(2500 + (1i64 << 32))).0, 0);
    let (rows, metrics) = run(col("a").eq(2500));
    assert_eq!((rows, metrics.bytes_read), (0, 0));
    assert_eq!(run(col("a").is_null()).0, 4000);

    let threshold = DynamicFilter::default();
    threshold.set(col("b").gt(7995));
    let scan = file.scan().read_as(target).dynamic_filter(threshold);
    assert_eq!(texts(scan), ["{a: null, b: 7996}", "{a: null, b: 7998}"]);
}

#[test]
fn a_literal_is_held_against_the_promoted_float() {
    let floats = [f32::NEG_INFINITY, -0.1, -0.0, 1e-45, 0.1, f32::MAX, f32::INFINITY, f32::NAN];
    let file = file_of("required float x;", vec![floats.to_vec().into()], WriteOptions::default());
    // Each literal is a double. The float nearest to 0.1 is a little more.
    let literals =
        [-1e300, -0.1, f64::from(-0.1f32), -1e-300, 0.0, 1e-300, 0.1, 0.1f32.into(), 1e300];
    for literal in literals {
        let count = |predicate| texts(by_name(&file, "required double x;").filter(predicate)).len();
        let holding = |holds: fn(f64, f64) -> bool| {
            floats.iter().filter(|&&x| holds(x.into(), literal)).count()
        };
        assert_eq!(count(col("x").eq(literal)), holding(|x, y| x == y), "= {literal}");
        assert_eq!(count(col("x").lt(literal)), holding(|x, y| x < y), "< {literal}");
        assert_eq!(count(col("x").gt(literal)), holding(|x, y| x > y || x.is_nan()), "> {literal}");
    }
}

#[test]
fn times_promote_and_take_typed_literals() {
    let millis = DataType::Timestamp { unit: TimeUnit::Millis, utc: true };
    let columns = vec![
        integers([-1, 1500, i64::MAX]).with_type(millis).unwrap(),
        Column::from(vec![-1, 0, 1]).with_type(DataType::Date).unwrap(),
        Column::from(vec![150i128, 250, -5])
            .with_type(DataType::Decimal { precision: 5, scale: 2 })
            .unwrap(),
    ];
    let stored = "required int64 t (TIMESTAMP(MILLIS,true)); required int32 d (DATE); required int32 p (DECIMAL(5,2));";
    let file = file_of(stored, columns, WriteOptions::default());
    let finer = || {
        by_name(
            &file,
            "required int64 t (TIMESTAMP(MICROS,true)); required int64 d (TIMESTAMP(MILLIS,false));",
        )
    };
    let early = texts(finer().filter(col("t").lt(Literal::timestamp(1_500_001, TimeUnit::Micros))));
    assert_eq!(early[0], "{t: 1969-12-31T23:59:59.999Z, d: 1969-12-31T00:00:00}");
    assert_eq!(early[1..], ["{t: 1970-01-01T00:00:01.500Z, d: 1970-01-01T00:00:00}"]);
    assert_fails(try_rows(finer()), ErrorKind::Unsupported, "does not fit timestamp(micros, utc)");

    let count = |predicate| rows(file.scan().filter(predicate)).len();
    assert_eq!(count(col("t").eq(Literal::timestamp(1_500_000_000, TimeUnit::Nanos))), 1);
    assert_eq!(count(col("t").eq(Literal::timestamp(1_500_000_001, TimeUnit::Nanos))), 0);
    assert_eq!(count(col("t").lt(Literal::date(0))), 1);
    assert_eq!(count(col("d").ge(Literal::date(0))), 2);
    assert_eq!(count(col("p").eq(Literal::decimal(15, 1))), 1);
    assert_eq!(count(col("p").gt(Literal::decimal(1_499_999, 6))), 2);
    let mismatch = file.scan().filter(col("p").eq(Literal::date(1))).reader();
    assert_fails(mismatch, ErrorKind::Misuse, "1970-01-02T00:00:00 does not fit column p");
}

#[test]
fn what_would_lose_a_value_is_refused() {
    let columns = vec![Column::from_options([Some(1i64), None]).unwrap(), vec![0.5, 1.5].into()];
    let file =
        file_of("optional int64 a = 1; required double b = 2;", columns, WriteOptions::default());
    for (fields, words) in [
        ("optional int32 a;", "column a is int64 in the file, which cannot be read as int32"),
        ("optional double a;", "cannot be read as float64"),
        ("optional int64 a (INTEGER(64,false));", "cannot be read as uint64"),
        ("optional int64 a (DECIMAL(18,0));", "cannot be read as decimal(18, 0)"),
        ("required float b;", "cannot be read as float32"),
        ("repeated int64 a;", "cannot be read as list<int64>"),
        ("required int32 c;", "lacks column c, which is required and has no default"),
    ] {
        assert_fails(by_name(&file, fields).reader(), ErrorKind::Misuse, words);
    }
    let required = by_name(&file, "required int64 a;");
    assert_fails(
        try_rows(required.clone()),
        ErrorKind::Unsupported,
        "\"a\" is required, but holds a null",
    );
    assert_eq!(texts(required.filter(col("a").gt(0))), ["{a: 1}"]);

    let by_id =
        |file: &ParquetFile, fields| file.scan().read_as(Target::by_id(&schema(fields))).reader();
    assert_fails(by_id(&file, "optional int64 a;"), ErrorKind::Misuse, "no field id to match by");
    let moved = "optional group s = 3 { optional int64 a = 1; } ";
    let nested = Column::from_structs([("x", integers([1]))], None).unwrap();
    let other = file_of(
        "optional int64 a = 1; optional group s = 3 { optional int64 x = 4; }",
        vec![integers([1]), nested],
        WriteOptions::default(),
    );
    assert_fails(by_id(&other, moved), ErrorKind::Misuse, "in another struct");
    let nested = Column::from_structs([("x", integers([1]))], None).unwrap();
    let partly = file_of(
        "optional group s = 1 { optional int64 x; }",
        vec![nested],
        WriteOptions::default(),
    );
    assert_fails(
        by_id(&partly, "optional group s = 1 { optional int64 x = 2; }"),
        ErrorKind::Misuse,
        "column s has no field ids",
    );
    let unnumbered = file_of("optional int64 a;", vec![integers([1])], WriteOptions::default());
    assert_fails(
        by_id(&unnumbered, "optional int64 a = 1;"),
        ErrorKind::Misuse,
        "has no field ids",
    );

    let target = || Target::by_name(&schema("required int32 a; optional int32 p (DECIMAL(3,1));"));
    assert_fails(target().constant("a", 1.5), ErrorKind::Misuse, "1.5 does not fit column a");
    assert_fails(target().constant("a", 1i64 << 40), ErrorKind::Misuse, "does not fit column a");
    assert_fails(target().default_value("p", 100), ErrorKind::Misuse, "does not fit column p");
    assert_fails(
        target().constant("a", marquetry::column::Value::Null),
        ErrorKind::Misuse,
        "cannot be null",
    );
}

#[test]
fn a_missing_struct_is_null_unless_it_is_required_or_holds_a_constant() {
    let file = file_of("required int64 id;", vec![integers([1])], WriteOptions::default());
    let group = |kind, name| format!("{kind} group {name} {{ optional int32 x; }}");
    let fields = [group("optional", "a"), group("required", "b"), group("optional", "c")].concat();
    let target = Target::by_name(&schema(&fields)).default_value("a.x", 1).unwrap();
    let target = target.default_value("b.x", 2).unwrap().constant("c.x", 3).unwrap();
    let filter =
        "a IS NULL AND a.x IS NULL AND b.x = 2 AND c IS NOT NULL AND c.x = 3".parse().unwrap();
    assert_eq!(
        texts(file.scan().read_as(target).filter(filter)),
        ["{a: null, b: {x: 2}, c: {x: 3}}"]
    );
}

#[test]
fn constants_take_their_layout_and_stay_within_the_budget() {
    let file = file_of("required int64 id;", vec![integers(0..100)], WriteOptions::default());
    let target = Target::by_name(&schema("required binary s (STRING);"));
    let scan =
        file.scan().read_as(target.constant("s", "x".repeat(984)).unwrap()).batch_bytes(10_000);
    for layout in LAYOUTS {
        let batches =
            Vec::from_iter(scan.clone().layout(layout).batches().unwrap().map(Result::unwrap));
        assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.len())), [10; 10]);
        assert!(matches!(
            (layout, batches[0].columns()[0].data()),
            (Layout::Views, Data::Views(_))
                | (Layout::Offsets, Data::Offsets { .. })
                | (Layout::Dictionary, Data::Dictionary { .. })
        ));
    }
}

#[test]
fn layouts_are_chosen_for_the_targets_leaves_in_a_cached_lookup_too() {
    let columns = vec![integers(0..99), strings(["x"; 99])];
    let file =
        file_of("required int64 a; required binary s (STRING);", columns, WriteOptions::default());
    let options = marquetry::OpenOptions::default().cache(marquetry::Cache::new(1 << 20));
    let scan = by_name(&reopen(&file, options), "required binary s (STRING);");
    assert_eq!(texts(scan.layout_by(|leaf| [Layout::Offsets][leaf.index()]).take([5])), ["{s: x}"]);
}

#[test]
fn a_union_holds_the_values_of_both() {
    let leaf = |annotation: &str| format!("required int32 a {annotation};");
    for (one, other, both) in [
        (leaf("(INTEGER(32,false))"), leaf(""), "required int64 a;"),
        (leaf("(DECIMAL(5,2))"), leaf("(DECIMAL(5,4))"), "required int32 a (DECIMAL(7,4));"),
        (leaf(""), "optional float a;".into(), "optional double a;"),
        ("required binary a (STRING);".into(), "required binary a;".into(), "required binary a;"),
        (
            "required binary a (JSON);".into(),
            "required binary a (STRING);".into(),
            "required binary a (STRING);",
        ),
        ("optional int32 a (UNKNOWN);".into(), "required double a;".into(), "optional double a;"),
        (
            "required int32 a = 1;".into(),
            "required int32 b = 2;".into(),
            "optional int32 a = 1; optional int32 b = 2;",
        ),
        (
            "required int32 a = 1;".into(),
            "required int32 b = 1;".into(),
            "optional int32 a; optional int32 b;",
        ),
        (
            "required group s { required int32 a; }".into(),
            "required group s { required int32 b; required int64 a; }".into(),
            "required group s { required int64 a; optional int32 b; }",
        ),
    ] {
        assert_eq!(
            schema(&one).union_by_name(&schema(&other)).unwrap().to_string(),
            Schema::new(schema(both).fields().to_vec()).unwrap().to_string()
        );
    }
    let union = schema("required int64 a;").union_by_name(&schema("required double a;"));
    assert_fails(union, ErrorKind::Misuse, "no type holds column a both as int64 and as float64");
}

#[test]
fn a_partial_filter_knows_nothing_of_other_columns() {
    let partitions = schema("optional int64 year;");
    let may_match = |text: &str| {
        let filter = Filter::partial(&text.parse().unwrap(), &partitions).unwrap();
        filter.may_match(|test| Ok(test.evaluate(&integers([2025]))?.get(0))).unwrap()
    };
    assert!(may_match("year = 2026 OR a = 1") && may_match("NOT (year = 2025 AND a = 1)"));
    assert!(!may_match("year = 2026 AND a = 1") && !may_match("NOT (year = 2025 OR a = 1)"));
}
