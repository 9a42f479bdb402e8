//! With no setting changed, SQL loses no row and changes no value.

use std::fs;
use std::path::Path;

use datafusion::prelude::{SessionConfig, SessionContext};
use marquetry::metadata::KeyValue;
use marquetry::schema::{DataType, Field, LogicalType, Schema};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, variant};
use marquetry_datafusion::{install, register};
use tempfile::TempDir;

use crate::support::{rows, write_sql};

/// A session of one partition, and a folder that `@` stands for in its statements.
struct Session {
    context: SessionContext,
    folder: TempDir,
}

impl Session {
    fn new() -> Self {
        let context =
            SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
        install(&context).unwrap();
        Self { context, folder: tempfile::tempdir().unwrap() }
    }

    fn at(&self, text: &str) -> String {
        text.replace('@', self.folder.path().to_str().unwrap())
    }

    async fn write(&self, name: &str, sql: &str, rows: usize) {
        write_sql(&self.folder.path().join(name), sql, rows, WriteOptions::default()).await;
    }

    fn write_column(&self, name: &str, field: Field, column: Column, keys: &[(&str, &str)]) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let entries = keys.iter().map(|&(key, value)| KeyValue::new(key, Some(value.into())));
        let options = entries.fold(WriteOptions::default(), WriteOptions::key_value);
        let batch = Batch::from_columns([(field.name(), column)]).unwrap();
        let mut writer = FileWriter::create(path, &Schema::new([field]).unwrap(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.finish().unwrap();
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        let mut found = Vec::new();
        for statement in self.at(sql).split_terminator(';') {
            let batches = self.context.sql(statement).await.unwrap().collect().await.unwrap();
            found = crate::support::text(&batches);
        }
        found
    }

    async fn refuses(&self, sql: &str, words: &str) {
        let error = rows(&self.context, &self.at(sql)).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    fn open(&self, name: &str) -> ParquetFile {
        ParquetFile::open(Path::new(&self.at(name))).unwrap()
    }
}

const CREATE: &str = "CREATE OR REPLACE EXTERNAL TABLE t STORED AS PARQUET";

#[tokio::test(flavor = "multi_thread")]
async fn a_glob_gives_every_file_that_matches() {
    let session = Session::new();
    for (n, name) in ["g/p=1/a", "g/p=2/a", "h/a", "h/x/a", "h/x/y/a"].into_iter().enumerate() {
        session.write(&format!("{name}.parquet"), &format!("{n} AS n"), 1).await;
    }
    let cases: [(_, &[_]); 4] = [
        ("g/*/*.parquet", &["0", "1"]),
        ("h/**/*.parquet", &["2", "3", "4"]),
        ("h/*/*.parquet", &["3"]),
        ("h/*.parquet", &["2"]),
    ];
    for (glob, expected) in cases {
        let sql = format!("{CREATE} LOCATION '@/{glob}'; SELECT n FROM t ORDER BY n");
        assert_eq!(session.rows(&sql).await, expected, "{glob}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nulls_between_sorted_files_do_not_come_early() {
    let session = Session::new();
    session.write("t/a.parquet", "nullif(n + 1, 3) AS n", 3).await;
    session.write("t/b.parquet", "nullif(n + 3, 5) AS n", 3).await;
    let sql =
        format!("{CREATE} WITH ORDER (n) LOCATION '@/t/'; SELECT n FROM t ORDER BY n LIMIT 3");
    assert_eq!(session.rows(&sql).await, ["1", "2", "3"]);
    session
        .refuses(&format!("{CREATE} WITH ORDER (m) LOCATION '@/t/'"), "Column m is not in schema")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stored_key_takes_no_other_key_away() {
    let session = Session::new();
    session.write("t/p=1/q=x/a.parquet", "7 AS n, 1 AS p", 1).await;
    session.write("t/p=2/q=y/a.parquet", "8 AS n, 2 AS p", 1).await;
    let sql = format!(
        "{CREATE} PARTITIONED BY (p, q) LOCATION '@/t/'; SELECT n, p + 1, q FROM t ORDER BY n"
    );
    assert_eq!(session.rows(&sql).await, ["7|2|x", "8|3|y"]);
    session.write("t/p=3/q=y/a.parquet", "9 AS n, 4 AS p", 1).await;
    session.refuses(&sql, "other values than its folder").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_outside_the_partitions_is_not_passed_over() {
    let session = Session::new();
    for p in 10..30 {
        session.write(&format!("t/p={p}/a.parquet"), "n", 1).await;
    }
    session.write("t/z.parquet", "n", 1).await;
    let sql = "CREATE EXTERNAL TABLE t (n BIGINT, p INT) STORED AS PARQUET PARTITIONED BY (p) LOCATION '@/t/'; SELECT count(*) FROM t";
    assert!(rows(&session.context, &session.at(sql)).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn options_are_obeyed_or_refused() {
    let session = Session::new();
    session.write("b.parquet", "arrow_cast('text', 'Binary') AS b", 1).await;
    session.rows("SET datafusion.execution.parquet.binary_as_string = true").await;
    register(&session.context, "b", &session.at("@/b.parquet")).await.unwrap();
    assert_eq!(session.rows("SELECT b FROM b WHERE b = 'text'").await, ["text"]);

    let copy = |path| {
        format!(
            "COPY (SELECT map(['k'], [1]) AS m) TO '@/m.parquet' OPTIONS ('format.statistics_enabled::{path}' 'none')"
        )
    };
    session.rows(&copy("m.entries.value")).await;
    let file = session.open("@/m.parquet");
    let chunks = file.metadata().row_group(0).unwrap().columns();
    let has_bounds =
        Vec::from_iter(chunks.map(|chunk| chunk.unwrap().raw_statistics().min_value.is_some()));
    assert_eq!(has_bounds, [true, false]);
    session.refuses(&copy("m.entries.valve"), "names no column").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn field_ids_do_not_reach_the_planner() {
    let session = Session::new();
    for (name, id) in [("a", 1), ("b", 1), ("c", 2)] {
        let field = Field::new(name, DataType::Int64, false).with_id(id);
        session.write_column(&format!("{name}.parquet"), field, vec![1i64].into(), &[]);
        register(&session.context, name, &session.at(&format!("@/{name}.parquet"))).await.unwrap();
    }
    let recursive = "WITH RECURSIVE r AS (SELECT a FROM a UNION ALL SELECT a + 1 FROM r WHERE a < 3) SELECT max(a) FROM r";
    assert_eq!(session.rows(recursive).await, ["3"]);
    let prepared = "PREPARE q AS SELECT a FROM a, c WHERE a = $1 AND c = $1; EXECUTE q(1)";
    assert_eq!(session.rows(prepared).await, ["1"]);
    session.rows("COPY (SELECT a, b FROM a JOIN b ON a = b) TO '@/joined.parquet'").await;
    assert!(
        session.open("@/joined.parquet").schema().fields().iter().all(|field| field.id().is_none())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn folders_that_would_give_wrong_rows_are_refused() {
    let session = Session::new();
    session.write("t/a.parquet", "n", 1).await;
    let copy = format!("{CREATE} LOCATION '@/t/'; COPY t TO '@/t/all.parquet'");
    session.refuses(&copy, "read twice").await;
    for (format, log) in [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/x"),
    ] {
        session.write(&format!("{format}/data/a.parquet"), "n", 1).await;
        session.write(&format!("{format}/{log}"), "n", 1).await;
        for folder in ["", "data/"] {
            session
                .refuses(
                    &format!("{CREATE} LOCATION '@/{format}/{folder}'"),
                    &format!("a table of {format}"),
                )
                .await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_legacy_calendar_is_rebased() {
    let session = Session::new();
    let spark = [("org.apache.spark.version", "2.4.8")];
    let days = Column::from(vec![-719_164, 11_356]).with_type(DataType::Date).unwrap();
    session.write_column("d.parquet", Field::new("d", DataType::Date, false), days, &spark);
    session.rows(&format!("{CREATE} LOCATION '@/d.parquet'")).await;
    assert_eq!(session.rows("SELECT d FROM t WHERE d = '0001-01-01'").await, ["0001-01-01"]);
    assert_eq!(session.rows("SELECT min(d) FROM t").await, ["0001-01-01"]);

    // 1 January 1800, in a zone that the file does not name.
    let time =
        Column::from(vec![-5_364_662_400_000_000_000i128]).with_type(DataType::Int96).unwrap();
    session.write_column("t.parquet", Field::new("t", DataType::Int96, false), time, &spark);
    session
        .refuses(
            &format!("{CREATE} LOCATION '@/t.parquet'; SELECT t FROM t"),
            "'rebase_calendar' 'false'",
        )
        .await;
    let as_stored = format!(
        "{CREATE} LOCATION '@/t.parquet' OPTIONS ('rebase_calendar' 'false'); SELECT t FROM t"
    );
    assert_eq!(session.rows(&as_stored).await, ["1800-01-01T00:00:00"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn variants_and_geometries_keep_their_meaning_in_a_copy() {
    let session = Session::new();
    let json = r#"{"x":1,"z":7}"#;
    for name in ["x", "z"] {
        let shape =
            DataType::Struct([Field::new(name, DataType::Int64, true)].into_iter().collect());
        let values = variant::from_json(&Column::from_values([json]).unwrap()).unwrap();
        session.write_column(
            &format!("v/{name}.parquet"),
            variant::field("v", Some(&shape)).unwrap(),
            values,
            &[],
        );
    }
    session.rows(&format!("{CREATE} LOCATION '@/v/'; COPY t TO '@/v.parquet'")).await;
    let copy = session.open("@/v.parquet");
    assert!(marquetry_jobs::inspect::verify(&copy, |_| {}).is_empty());
    let batch =
        copy.scan().filter("v:z = 7".parse().unwrap()).batches().unwrap().next().unwrap().unwrap();
    assert_eq!(
        variant::to_json(&batch.columns()[0]).unwrap(),
        Column::from_values([json; 2]).unwrap()
    );

    let annotation = LogicalType::Geometry { crs: Some("EPSG:3857".into()) };
    let field = Field::new("g", DataType::Binary, false).with_logical_type(annotation.clone());
    session.write_column("g.parquet", field, Column::from_values([&[0u8][..]]).unwrap(), &[]);
    session.rows(&format!("{CREATE} LOCATION '@/g.parquet'; COPY t TO '@/copy.parquet'")).await;
    assert_eq!(
        session.open("@/copy.parquet").schema().fields()[0].logical_type(),
        Some(&annotation)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_glob_leaves_out_staged_files_and_takes_in_no_copy() {
    let session = Session::new();
    for (n, name) in ["h/x/p=1/a", "h/_temporary/0/a", "h/.a"].into_iter().enumerate() {
        session.write(&format!("{name}.parquet"), &format!("{n} AS n"), 1).await;
    }
    for place in ["@/h/**/*.parquet", "file://@/h/**/*.parquet"] {
        assert_eq!(
            session.rows(&format!("{CREATE} LOCATION '{place}'; SELECT n FROM t")).await,
            ["0"]
        );
        session.refuses("COPY t TO '@/h/out/' STORED AS PARQUET", "read twice").await;
    }
    assert_eq!(
        session
            .rows(&format!("{CREATE} LOCATION '@/h/_temporary/*/*.parquet'; SELECT n FROM t"))
            .await,
        ["1"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_found_by_its_value_however_its_folder_spells_it() {
    let session = Session::new();
    session.write("t/month=01/day=x/a.parquet", "1 AS month, 7 AS n", 1).await;
    session.write("t/month=02/day=x/a.parquet", "2 AS month, 8 AS n", 1).await;
    assert_eq!(
        session.rows(&format!("{CREATE} LOCATION '@/t/'; SELECT n FROM t WHERE month = 1")).await,
        ["7"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn shapes_in_two_reference_systems_make_no_table() {
    let session = Session::new();
    for code in [4326, 3857] {
        let key = format!(r#"{{"columns": {{"g": {{"encoding": "WKB", "crs": "EPSG:{code}"}}}}}}"#);
        let none = Column::from_options([None::<&[u8]>]).unwrap();
        session.write_column(
            &format!("t/{code}.parquet"),
            Field::new("g", DataType::Binary, true),
            none,
            &[("geo", &key)],
        );
    }
    session.refuses(&format!("{CREATE} LOCATION '@/t/'"), "EPSG:3857").await;
}
