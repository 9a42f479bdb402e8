//! What is pushed into the scan changes what is read, and never the answer.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use marquetry::write::WriteOptions;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_page_index_prunes_the_other_metric() {
    let folder = tempfile::tempdir().unwrap();
    let sql = "CASE WHEN n < 4096 THEN 'cpu.usage' ELSE 'mem.used' END AS metric_name, n";
    write_sql(&folder.path().join("a.parquet"), sql, 8192, small_pages()).await;
    let (context, sql) =
        (ours(folder.path()).await, "SELECT n FROM t WHERE metric_name = 'cpu.usage'");
    let run = Run::of(&context, sql).await;
    assert_eq!(run.rows, Vec::from_iter((0..4096).map(|n| n.to_string())));
    assert!(!run.has("FilterExec"));
    let explained = rows(&context, &format!("EXPLAIN ANALYZE {sql}")).await.unwrap().concat();
    assert!(explained.contains("page_index_rows_pruned=4.10 K"), "{explained}");
    assert_eq!(run.metric("page_index_rows_pruned"), 4096);
}

#[tokio::test(flavor = "multi_thread")]
async fn random_filters_agree() {
    let columns = [
        ("nullif(n / 40, 7)", ["0", "31", "31.5"]),
        ("arrow_cast(n % 200, 'UInt8')", ["3", "199", "1000"]),
        ("CAST(n / 8.0 AS DECIMAL(9, 2))", ["0.25", "100", "-1"]),
        ("nullif('k' || (n / 100), 'k3')", ["'k1'", "'k20'", "''"]),
        ("arrow_cast('k' || (n % 3), 'Dictionary(Int32, Utf8)')", ["'k1'", "'k2'", "'z'"]),
        ("n % 5 = 0", ["true", "false", "true"]),
        ("arrow_cast(n::int, 'Date32')", ["'1970-01-02'", "'1975-01-01'", "'1960-01-01'"]),
        (
            "arrow_cast(n, 'Timestamp(Microsecond, Some(\"+02:00\"))')",
            ["'1970-01-01T00:00:00.0001Z'", "'1970-01-01'", "'2000-01-01'"],
        ),
    ];
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(1));
    let select = Vec::from_iter(
        columns.iter().zip(0..).map(|((sql, _), index)| format!("{sql} AS c{index}")),
    );
    let options = small_pages().row_group_rows(1100).all_columns(|column| column.bloom_filter(0.1));
    let path = folder.path().join("a.parquet");
    let batches = generate(&format!("n, {}", select.join(", ")), 3000).await;
    write(&path, &batches, options);
    let both = Both([session(), reference()]);
    both.add("t", &path, &batches).await;
    let test = |rng: &mut fastrand::Rng| {
        let index = rng.usize(..columns.len());
        let (name, values) = (format!("c{index}"), columns[index].1);
        let (value, not) = (values[rng.usize(..3)], ["", "NOT"][rng.usize(..2)]);
        match rng.usize(..11) {
            kind @ 0..6 => format!("{name} {} {value}", ["=", "!=", "<", "<=", ">", ">="][kind]),
            6 => format!("{value} < {name}"),
            7 => format!("{name} IS {not} NULL"),
            8 => format!(
                "{name} {not} IN ({}, {value}, {})",
                values.join(", "),
                [value, "NULL"][rng.usize(..2)]
            ),
            9 if rng.u8(..3) == 0 => {
                format!("{not} {}(c3, '1')", ["contains", "ends_with"][rng.usize(..2)])
            }
            9 => {
                let patterns = ["k1%", "k_%", "%", "%1", "%1%", "k_", "_%2_", r"\k%", r"k\_%"];
                format!("c3 {not} LIKE '{}'", patterns[rng.usize(..patterns.len())])
            }
            _ => "n % 3 = 0".to_owned(),
        }
    };
    for _ in 0..150 {
        let [a, b, c] = [(); 3].map(|()| test(rng));
        let condition = match rng.u8(..4) {
            0 => a,
            1 => format!("{a} AND ({b} OR {c})"),
            2 => format!("NOT ({a} AND {b}) AND {c}"),
            _ => format!("({a} AND {b}) OR NOT ({c})"),
        };
        both.agree(&format!("SELECT n FROM t WHERE {condition}")).await;
    }
}

/// The reference is a table in memory, where no reader has a say.
#[tokio::test(flavor = "multi_thread")]
async fn floats_compare_as_the_engine_says() {
    let floats = [-f64::NAN, 5.0, f64::NEG_INFINITY, -1.0, -0.0, -0.0, 0.0, 0.0, 1.0, f64::NAN];
    let columns: [(_, ArrayRef); 2] = [
        ("n", Arc::new(Int64Array::from_iter_values(0..10))),
        ("x", Arc::new(Float64Array::from(floats.to_vec()))),
    ];
    let (batch, folder) =
        (RecordBatch::try_from_iter(columns).unwrap(), tempfile::tempdir().unwrap());
    write(
        &folder.path().join("a.parquet"),
        std::slice::from_ref(&batch),
        WriteOptions::default().row_group_rows(2),
    );
    let both = Both([ours(folder.path()).await, reference()]);
    both.0[1].register_batch("t", batch).unwrap();
    for value in ["-0.0", "0.0", "-2.0", "7.0", "'NaN'::double"] {
        for operator in ["=", "!=", "<", "<=", ">", ">="] {
            both.agree(&format!("SELECT n FROM t WHERE x {operator} {value}")).await;
        }
        both.agree(&format!("SELECT n FROM t WHERE x IN ({value}, 2, 3, 4, 6)")).await;
        both.agree(&format!("SELECT n FROM t WHERE x NOT IN ({value}, 2, 3, 4, 6)")).await;
    }
    both.agree("SELECT n FROM t ORDER BY x LIMIT 1; SELECT n FROM t ORDER BY x DESC LIMIT 1").await;
    // The two row groups with a NaN have no bounds.
    assert_eq!(
        Run::of(&both.0[0], "SELECT n FROM t WHERE x = 1.0").await.metric("row_groups_pruned"),
        3
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_row_group_is_shared_out_and_limits_and_top_k_stop_early() {
    let folder = tempfile::tempdir().unwrap();
    write_sql(
        &folder.path().join("a.parquet"),
        "n, n * 7919 % 1000003 AS x",
        600_000,
        WriteOptions::default().all_columns(|column| column.dictionary(false)),
    )
    .await;
    let context = ours(folder.path()).await;
    let all = Run::of(&context, "SELECT count(x + n), sum(n) FROM t").await;
    assert_eq!((&*all.rows[0], all.metric("morsels")), ("600000|179999700000", 6));
    assert!(all.has("3 groups"));

    let limited = Run::of(&context, "SELECT * FROM t WHERE x > 5 LIMIT 3").await;
    assert!(
        limited.rows.len() == 3 && limited.metric("bytes_read") < all.metric("bytes_read") * 2 / 3
    );
    let top = Run::of(&context, "SELECT n, x FROM t ORDER BY n LIMIT 2").await;
    assert_eq!(top.rows, ["0|0", "1|7919"]);
    assert!(top.metric("dynamic_filter_rows_pruned") + top.metric("rows_filtered") >= 200_000);

    // The first partition to run takes every morsel from the queue.
    let scan = context.sql("SELECT n FROM t").await.unwrap().create_physical_plan().await.unwrap();
    let first =
        datafusion::physical_plan::common::collect(scan.execute(0, context.task_ctx()).unwrap())
            .await
            .unwrap();
    assert_eq!(first.iter().map(RecordBatch::num_rows).sum::<usize>(), 600_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_planner_gets_counts_bounds_and_only_a_true_order() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("a.parquet"), || {
        small_pages().row_group_rows(1000).maybe_sorted_by(["k"])
    });
    write_sql(&path, "n / 3 AS k, nullif(n, 9) AS v", 3000, options()).await;
    let context = ours(&path).await;
    let answered = Run::of(&context, "SELECT count(*), count(v), min(k), max(v) FROM t").await;
    assert!(answered.rows == ["3000|2999|0|2999"] && !answered.has("DataSourceExec"));
    let sorted = Run::of(&context, "SELECT k FROM t ORDER BY k").await;
    assert!(
        sorted.rows.iter().map(|k| k.parse::<usize>().unwrap()).eq((0..3000).map(|n| n / 3))
            && !sorted.has("SortExec")
    );
    assert_eq!(
        Run::of(&context, "SELECT count(*), min(k) FROM t WHERE v > 2000").await.rows,
        ["999|667"]
    );

    // Each row group is sorted, but the file is not.
    write_sql(&path, "n % 1000 AS k", 3000, options()).await;
    assert_eq!(
        Run::of(&ours(&path).await, "SELECT k FROM t ORDER BY k LIMIT 4").await.rows,
        ["0", "0", "0", "1"]
    );
}
