//! Filters on cast columns and on elements give the rows that a table in memory does.

use datafusion::arrow::array::{ArrayRef, Int64Builder, MapBuilder, RecordBatch, StringBuilder};
use marquetry::schema::{DataType, Field, Schema};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column};

use crate::support::*;

async fn both_with(batches: &[RecordBatch], folder: &tempfile::TempDir) -> Both {
    let path = folder.path().join("t.parquet");
    write(&path, batches, WriteOptions::default().row_group_rows(4));
    let both = Both([session(), reference()]);
    both.add("t", &path, batches).await;
    both
}

#[tokio::test(flavor = "multi_thread")]
async fn comparisons_through_casts_agree_at_every_boundary() {
    let columns = "n, nullif(n - 20, 7)::INT AS i, n * 3 + 9007199254740950 AS big, ((n - 20) / 10.0)::FLOAT AS f,
        ((n - 20) / 10.0)::DECIMAL(9, 2) AS d, (n - 20)::INT::DATE AS day, to_timestamp_millis((n - 20) * 250) AS ms,
        to_timestamp_millis((n - 20) * 18000000) AS local, ('k' || n)::BYTEA AS bytes,
        arrow_cast((n - 20) * 18000000, 'Timestamp(Millisecond, Some(\"-07:00\"))') AS zoned";
    let folder = tempfile::tempdir().unwrap();
    let both = both_with(&generate(columns, 40).await, &folder).await;
    let cases: [(&str, &[&str]); 17] = [
        ("i", &["2.5", "-0.0", "3.0", "5000000000", "2.50::DECIMAL(5, 2)"]),
        ("i::FLOAT", &["4.0::FLOAT"]),
        ("TRY_CAST(i * 1 AS INT UNSIGNED)", &["3"]),
        ("TRY_CAST(i AS INT UNSIGNED)", &["3"]),
        ("big::DOUBLE", &["9007199254741000.0"]),
        ("f", &["0.3", "-1.1", "0.5", "1e300"]),
        ("f::INT", &["0", "-1", "1"]),
        ("d::DOUBLE", &["0.3", "-1.1"]),
        ("d::DECIMAL(9, 0)", &["1", "-1"]),
        ("d::INT", &["0", "-1"]),
        ("day::TIMESTAMP", &["'1970-01-03'", "'1969-12-30T12:00:00'"]),
        ("ms::TIMESTAMP", &["'1970-01-01T00:00:00.2500001'", "'1970-01-01T00:00:01'"]),
        ("ms::TIMESTAMP(0)", &["'1970-01-01T00:00:01'", "'1969-12-31T23:59:58'", "'1970-01-01'"]),
        ("local::DATE", &["'1970-01-02'", "'1969-12-30'"]),
        ("zoned::DATE", &["'1970-01-02'", "'1969-12-30'"]),
        (
            "arrow_cast(local, 'Timestamp(Millisecond, Some(\"+11:00\"))')",
            &[
                "coalesce((SELECT arrow_cast(104400000, 'Timestamp(Millisecond, Some(\"+11:00\"))')))",
            ],
        ),
        ("bytes::TEXT", &["'k2'", "'k25'"]),
    ];
    for (operand, values) in cases {
        for value in values {
            let operators =
                ["=", "!=", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"];
            let lists = ["IN", "NOT IN"]
                .map(|operator| format!("{operator} ({value}, {value}, {value}, {})", values[0]));
            for test in operators.map(|operator| format!("{operator} {value}")).iter().chain(&lists)
            {
                both.agree(&format!("SELECT n FROM t WHERE ({operand}) {test}")).await;
            }
        }
        both.agree(&format!("SELECT n FROM t WHERE ({operand}) IS NULL")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_on_elements_agree() {
    let columns = "n, CASE n % 5 WHEN 0 THEN NULL WHEN 1 THEN [] WHEN 2 THEN [NULL] ELSE [n, NULL, n + 1] END::INT[] AS l,
        CASE WHEN n % 4 > 0 THEN [{word: 'w' || n, tags: ['t' || (n % 3)]}, NULL] END AS s, [[n], [n + 2]] AS deep,
        CASE WHEN n % 6 > 0 THEN map(['a', 'k' || (n % 3)], [nullif(n, 8), n + 1]) END AS m";
    let folder = tempfile::tempdir().unwrap();
    let both = both_with(&generate(columns, 40).await, &folder).await;
    for test in [
        "array_has(l, 9)",
        "array_has(l, 9.0)",
        "array_has(l, NULL)",
        "9 = ANY(l)",
        "array_has_any(l, [4, 9, 33])",
        "array_has_any([4, 9], l)",
        "array_has_any(l, [4, NULL])",
        "array_has_all(l, [8, 9])",
        "array_has_all(l, [8, NULL])",
        "array_has(deep, [7])",
        "array_has(deep[2], 7)",
        "array_has(map_keys(m), 'k1')",
        "array_has(map_values(m), 8)",
        "array_has(s[1]['tags'], 't1')",
        "l[3] = 9",
        "l[1] IN (3, 4, 8, 9, 14)",
        "l[1] != 3",
        "l IS NULL",
        "s[1]['word'] LIKE 'w1%'",
        "m['k1'] > 20",
        "m['a'] IS NULL",
        "m['a'] IS DISTINCT FROM 7",
        "m['a'] = 7 OR m['k2'] = 9",
    ] {
        for not in ["", "NOT"] {
            both.agree(&format!("SELECT n FROM t WHERE {not} ({test})")).await;
        }
    }
    for test in ["array_has(l, 9)", "array_has_all(l, [8, 9])", "m['a'] = 7", "s[1]['word'] = 'w7'"]
    {
        let run = Run::of(&both.0[0], &format!("SELECT n FROM t WHERE {test}")).await;
        assert!(!run.has("FilterExec") && run.metric("row_groups_pruned") >= 7, "{test}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_key_has_its_first_value_as_in_the_engine() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for value in [1, 2] {
        maps.keys().append_value("k");
        maps.values().append_value(value);
    }
    maps.append(true).unwrap();
    let batch = RecordBatch::try_from_iter([("m", std::sync::Arc::new(maps.finish()) as ArrayRef)])
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let both = both_with(&[batch], &folder).await;
    assert_eq!(both.agree("SELECT m['k'] FROM t WHERE m['k'] = 1").await, 1);
    assert_eq!(both.agree("SELECT m['k'] FROM t WHERE m['k'] = 2").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_engines_own_filters_agree_and_fail_only_on_rows_that_they_reach() {
    let columns = "n, CASE n % 4 WHEN 0 THEN 'x' WHEN 1 THEN NULL ELSE (n % 7)::TEXT END AS word";
    let folder = tempfile::tempdir().unwrap();
    let both = both_with(&generate(columns, 40).await, &folder).await;
    for test in [
        "word ILIKE 'X'",
        "coalesce(word, 'x') = 'x'",
        "length(word) < n",
        "array_any_match([n], x -> x > 5)",
    ] {
        both.0.iter().for_each(|context| {
            context
                .state_ref()
                .write()
                .config_mut()
                .options_mut()
                .set("datafusion.sql_parser.dialect", "databricks")
                .unwrap()
        });
        assert!(both.agree(&format!("SELECT n, word FROM t WHERE {test}")).await > 0);
    }
    let guarded =
        rows(&both.0[0], "SELECT count(*) FROM t WHERE word <> 'x' AND word::INT = 3").await;
    assert_eq!(guarded.unwrap(), ["4"]);
    let error =
        rows(&both.0[0], "SELECT n FROM t WHERE word::INT = 3").await.unwrap_err().to_string();
    assert!(error.starts_with("Arrow error: Cast error"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn int96_takes_the_unit_that_is_set_or_declared() {
    const LAST_DAY: i128 = 253_402_214_400_000_000_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let times = Column::from(vec![1_500, LAST_DAY + 999]).with_type(DataType::Int96).unwrap();
    let lists = Column::from_lists(vec![0, 1, 2], times.clone(), None).unwrap();
    let fields = [
        Field::new("t", DataType::Int96, false),
        Field::new("l", lists.data_type().clone(), false),
    ];
    let mut writer =
        FileWriter::create(&path, &Schema::new(fields).unwrap(), WriteOptions::default()).unwrap();
    writer.write(&Batch::from_columns([("t", times), ("l", lists)]).unwrap()).unwrap();
    writer.finish().unwrap();

    let query = async |settings: &str, columns: &str, query: &str| {
        let context = session();
        marquetry_datafusion::install(&context).unwrap();
        let create = format!(
            "CREATE EXTERNAL TABLE t {columns} STORED AS PARQUET LOCATION '{}'",
            path.display()
        );
        rows(&context, &format!("{settings} {create}; {query}")).await
    };
    let error = query("", "", "SELECT t FROM t").await.unwrap_err().to_string();
    assert!(
        error.contains("TIMESTAMP(6)")
            && error.contains("coerce_int96")
            && !error.contains("ReadOptions"),
        "{error}"
    );

    let micros = "SET datafusion.execution.parquet.coerce_int96 = 'us';";
    for (settings, columns) in [(micros, ""), ("", "(t TIMESTAMP(6), l TIMESTAMP(6)[])")] {
        let found = query(settings, columns, "SELECT t, l[1] FROM t").await.unwrap();
        let expected = ["1970-01-01T00:00:00.000001", "9999-12-31T00:00:00"]
            .map(|time| format!("{time}|{time}"));
        assert_eq!(found, expected);
        // The digits that are cut play no part in a filter.
        let count = "SELECT count(*) FROM t WHERE t <= arrow_cast(1, 'Timestamp(µs)') OR t::DATE = '9999-12-31'";
        assert_eq!(query(settings, columns, count).await.unwrap(), ["2"]);
    }
    assert_eq!(query("", "(t DATE)", "SELECT max(t) FROM t").await.unwrap(), ["9999-12-31"]);
    let zoned = format!("{micros} SET datafusion.execution.parquet.coerce_int96_tz = '+02:00';");
    assert_eq!(
        query(&zoned, "", "SELECT max(t) FROM t").await.unwrap(),
        ["9999-12-31T02:00:00+02:00"]
    );
}
