//! Filters in plans whose columns share names. DataFusion's own answers may be wrong here, so the
//! expected ones follow from how the tables are made.

use datafusion::prelude::{SessionContext, col, lit};
use tempfile::TempDir;

use crate::support::*;

/// `big.v` is a digit. `small` has every hundredth `k` of `big`, and its `v` runs from 100 to 499.
async fn tables(is_guarded: bool) -> (SessionContext, TempDir) {
    let context = session();
    let folder = tempfile::tempdir().unwrap();
    if is_guarded {
        marquetry_datafusion::install(&context).unwrap();
    }
    for (name, columns, count) in [
        ("big", "n AS k, n % 10 AS v", 40_000),
        ("small", "n * 100 AS k, 100 + n AS v", 400),
        ("tiny", "n AS k", 10),
        ("lists", "n % 10 AS k, [CASE WHEN n <> 7001 THEN n % 10 END] AS l", 10_000),
    ] {
        let path = folder.path().join(format!("{name}.parquet"));
        write_sql(&path, columns, count, small_pages().row_group_rows(1000)).await;
        register_unguarded(&context, name, path.to_str().unwrap()).await;
    }
    (context, folder)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_stays_on_its_own_column() {
    let outer =
        "FROM big LEFT JOIN small ON big.k = small.k WHERE small.v IS NULL OR small.v > big.v";
    let cases = [
        (format!("SELECT min(big.v), max(small.v) {outer}"), "0|499"),
        (format!("SELECT max(small.v) {outer}"), "499"),
        (format!("SELECT small.v {outer} ORDER BY small.v DESC NULLS LAST LIMIT 1"), "499"),
        (
            format!(
                "SELECT count(*) FROM (VALUES (499)) w(x) JOIN (SELECT small.v {outer}) ON x = v"
            ),
            "1",
        ),
        (
            "SELECT min(big.v), max(small.v) FROM big JOIN small ON big.k = small.k
            JOIN tiny ON tiny.k = big.v"
                .to_owned(),
            "0|499",
        ),
        // The part that occurs twice moves to a projection, which has both columns `v`.
        (
            "SELECT count(big.v), count(small.v) FROM small RIGHT JOIN big ON big.k = small.k
            WHERE abs(big.k) * 0 * abs(big.k) + coalesce(small.v, 0) >= 100"
                .to_owned(),
            "400|400",
        ),
        // `small.v` is the key, and `big.v` only has its name.
        (
            "SELECT count(*) FROM (VALUES (499)) w(x) JOIN (SELECT v FROM small WHERE EXISTS
            (SELECT 1 FROM big WHERE big.k = small.v AND big.v < small.k)) ON x = v"
                .to_owned(),
            "1",
        ),
    ];
    for is_guarded in [false, true] {
        let (context, _folder) = tables(is_guarded).await;
        for (sql, answer) in &cases {
            assert_eq!(rows(&context, sql).await.unwrap(), [*answer], "{sql}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_on_a_group_stays_off_the_column_whose_name_it_took() {
    let (context, _folder) = tables(true).await;
    let big = context.table("big").await.unwrap();
    let groups = big.aggregate(vec![(col("v") + lit(490_i64)).alias("v")], vec![]).unwrap();
    context.register_table("shifted", groups.into_view()).unwrap();
    let sql = "SELECT x FROM (VALUES (499)) w(x) JOIN shifted ON x = v";
    assert_eq!(rows(&context, sql).await.unwrap(), ["499"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_on_other_columns_still_reach_the_scan() {
    let (context, _folder) = tables(true).await;
    let sql = "SELECT big.k, big.v, small.v FROM (SELECT k AS j, v FROM small) small RIGHT JOIN big
        ON j = big.k WHERE small.v IS NULL OR small.v > big.v ORDER BY big.k LIMIT 1";
    let run = Run::of(&context, sql).await;
    assert_eq!(run.rows, ["0|0|100"]);
    assert!(run.metric("dynamic_filter_rows_pruned") + run.metric("rows_filtered") > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_guard_a_scan_takes_only_the_filters_of_its_own_table() {
    let (context, _folder) = tables(false).await;
    let sql = "SELECT k FROM big WHERE k < 3000 AND v IN (1, 2, 3, 4) AND abs(v) * abs(v) = 9
        ORDER BY k DESC LIMIT 1";
    let run = Run::of(&context, sql).await;
    assert_eq!(run.rows, ["2993"]);
    assert_eq!(run.metric("row_groups_pruned"), 37);
    assert!(!run.has("FilterExec") && !run.has("prune_by"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_may_be_part_of_another() {
    let (context, _folder) = tables(true).await;
    let swapped = "(SELECT v AS k, k AS v FROM big)";
    for (sql, answer) in [
        ("SELECT v, k * 2 AS k FROM big ORDER BY v, v + k DESC LIMIT 1".to_owned(), "0|79980"),
        ("SELECT v AS x, k AS y FROM big ORDER BY x, x + y DESC LIMIT 1".to_owned(), "0|39990"),
        (format!("SELECT k, v FROM {swapped} ORDER BY k, k + v DESC LIMIT 1"), "0|39990"),
        (
            format!("SELECT v FROM (VALUES (3, 16)) w(x, y) JOIN {swapped} ON x = k AND y = k + v"),
            "13",
        ),
    ] {
        assert_eq!(rows(&context, &sql).await.unwrap(), [answer], "{sql}");
    }
}

/// `MAX` puts a null in a list last, but the comparison in its filter does not.
#[tokio::test(flavor = "multi_thread")]
async fn the_greatest_list_may_hold_a_null() {
    let (context, _folder) = tables(true).await;
    for sql in [
        "SELECT max(l)[1] IS NULL FROM lists",
        "SELECT max(l)[1] IS NULL AND min(k) = 0 FROM lists",
    ] {
        assert_eq!(rows(&context, sql).await.unwrap(), ["true"], "{sql}");
    }
}
