//! Whole queries, on flat, nested and evolving files.

use std::sync::Arc;

use datafusion::object_store::{ObjectStoreExt, memory::InMemory};

use crate::queries::tpch;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_tpch_queries_agree() {
    let folder = tempfile::tempdir().unwrap();
    let both = Both::open(folder.path(), &write_tpch(folder.path())).await;
    for number in 1..=22 {
        assert!(both.agree(&tpch(number)).await > 0, "query {number} finds nothing");
    }
}

const NESTED: &str = "n AS id,
    CASE WHEN n % 7 > 0 THEN {x: nullif(n % 5, 0), y: 'y' || (n % 3), pad: md5(n::text), deep: {a: n, b: -n}} END AS s,
    CASE WHEN n % 4 > 0 THEN [{k: n, pad: md5(n::text), parts: [{p: n % 9, q: 'q'}, NULL]}, NULL] END AS l,
    map(['one', 'two'], [n, NULL]) AS m";

#[tokio::test(flavor = "multi_thread")]
async fn nested_queries_agree_and_read_only_their_leaves() {
    let folder = tempfile::tempdir().unwrap();
    write_sql(&folder.path().join("t/a.parquet"), NESTED, 3000, small_pages()).await;
    let both = Both::open(folder.path(), &["t"]).await;
    let whole = Run::of(&both.0[0], "SELECT * FROM t").await.metric("bytes_read");
    let narrow = [
        "CAST(s AS STRUCT<x BIGINT>), CAST(s AS STRUCT<x BIGINT, y VARCHAR>) AS wider FROM t",
        "CAST(s AS STRUCT<x BIGINT>), CAST(s AS STRUCT<y VARCHAR>) AS other FROM t",
        "CAST(s AS STRUCT<y VARCHAR, new INT, x DOUBLE>), s.deep.b FROM t",
        "CAST(s.deep AS STRUCT<b BIGINT>), s.x + 1 FROM t WHERE s.deep.a < 700 AND s.y != 'y1'",
        "CAST(l AS ARRAY<STRUCT<parts ARRAY<STRUCT<p BIGINT>>>>) FROM t",
        "m['one'], count(*) FROM t WHERE s.x IS NULL GROUP BY 1",
    ];
    for sql in narrow.map(|sql| format!("SELECT {sql}")) {
        assert!(both.agree(&sql).await > 0);
        let read = Run::of(&both.0[0], &sql).await.metric("bytes_read");
        assert!(read < whole / 4, "{sql} reads {read} of {whole} bytes");
    }
    for sql in [
        "*",
        "s, CAST(s AS STRUCT<x BIGINT>) AS x",
        "l[1]['parts'][1]['p'], s IS NULL",
        "unnest(l)",
    ] {
        both.agree(&format!("SELECT {sql} FROM t WHERE id % 3 = 0 AND id > 99")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_may_add_lack_and_reorder_fields() {
    let folder = tempfile::tempdir().unwrap();
    let maybe = |name: &str| format!("nullif(n % 10, 3) AS {name}");
    let files = [
        format!("n AS id, {}, {{x: n, y: 'old'}} AS s", maybe("old")),
        format!("{{z: 1.5, x: n}} AS s, {}, n + 5000 AS id", maybe("new")),
    ];
    for (index, sql) in files.iter().enumerate() {
        write_sql(&folder.path().join(format!("t/{index}.parquet")), sql, 2000, small_pages())
            .await;
    }
    let both = Both::open(folder.path(), &["t"]).await;
    for condition in [
        "true",
        "old = 1",
        "NOT (old = 1)",
        "new IS NULL",
        "old < 2 OR new > 8",
        "s.y = 'old'",
        "s.z IS NOT NULL",
    ] {
        assert!(
            both.agree(&format!("SELECT id, old, new, s.x, s.y, s.z FROM t WHERE {condition}"))
                .await
                > 0
        );
    }
    both.agree("SELECT input_file_name(), file_row_index(), id FROM t WHERE old > 7").await;
    both.agree("SELECT count(old), min(new), max(id), count(*) FROM t").await;
    // The struct shares no field with what is asked of it in the second file, and is still no null.
    let clipped =
        rows(&both.0[0], "SELECT CAST(s AS STRUCT<y VARCHAR>) FROM t WHERE id = 5000").await;
    assert_eq!(clipped.unwrap(), ["{y: null}"]);

    write_sql(&folder.path().join("t/2.parquet"), "'text' AS id", 1, small_pages()).await;
    let error =
        marquetry_datafusion::register(&session(), "t", folder.path().join("t").to_str().unwrap())
            .await
            .unwrap_err();
    assert!(
        error
            .to_string()
            .contains(r#"2.parquet: field "id" is Utf8, but in the table it is Int64"#),
        "{error}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_may_be_folders_in_an_object_store() {
    let (folder, store, context) =
        (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()), session());
    let path = folder.path().join("a.parquet");
    write_sql(&path, "n", 250_000, small_pages()).await;
    for name in ["t/day=mon/a.parquet", "t/day=tue/a.parquet"] {
        store.put(&name.into(), std::fs::read(&path).unwrap().into()).await.unwrap();
    }
    context.register_object_store(&"memory://store".parse().unwrap(), store.clone());
    marquetry_datafusion::register(&context, "t", "memory://store/t/").await.unwrap();
    let sums =
        rows(&context, "SELECT day, sum(n) FROM t WHERE n < 3 OR day = 'tue' GROUP BY day").await;
    assert_eq!(sums.unwrap(), ["mon|3", "tue|31249875000"]);

    store.put(&"bad/a.parquet".into(), vec![0; 99].into()).await.unwrap();
    let error =
        marquetry_datafusion::register(&context, "bad", "memory://store/bad/").await.unwrap_err();
    assert!(error.to_string().contains("bad/a.parquet: not a Parquet file"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn dictionary_keys_that_a_row_group_outgrows_still_read() {
    let folder = tempfile::tempdir().unwrap();
    let hundred = |first| format!("arrow_cast(n + {first}, 'Dictionary(Int8, Int64)') AS x");
    let batches = [generate(&hundred(0), 100).await, generate(&hundred(100), 100).await].concat();
    let path = folder.path().join("t.parquet");
    let file = std::fs::File::create(&path).unwrap();
    let mut writer =
        datafusion::parquet::arrow::ArrowWriter::try_new(file, batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
    assert_eq!(
        rows(&ours(&path).await, "SELECT DISTINCT x::BIGINT FROM t").await.unwrap().len(),
        200
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn types_are_those_of_datafusions_reader() {
    let folder = tempfile::tempdir().unwrap();
    let columns = "arrow_cast('k' || n, 'Dictionary(Int8, Utf8)') AS kind, arrow_cast('x', 'LargeUtf8') AS large,
        {view: arrow_cast('v', 'Utf8View'), plain: arrow_cast('p', 'Utf8')} AS s, [arrow_cast('v', 'Utf8View')] AS l";
    let copy = format!(
        "COPY (SELECT {columns} FROM range(3) r(n)) TO '{}/t/a.parquet'",
        folder.path().display()
    );
    rows(&reference(), &copy).await.unwrap();
    let both = Both::open(folder.path(), &["t"]).await;
    both.agree("DESCRIBE t; SELECT * FROM t WHERE kind = 'k1' OR upper(kind) = 'K2'").await;

    // DataFusion's own reader refuses such a mix.
    write_sql(&folder.path().join("t/b.parquet"), "'k9' AS kind", 1, small_pages()).await;
    let kinds =
        rows(&ours(&folder.path().join("t")).await, "SELECT kind FROM t WHERE kind > 'k1'").await;
    assert_eq!(kinds.unwrap(), ["k2", "k9"]);
}
