//! Limits, and the filters that joins, top-k sorts and aggregates make while they run.

use std::sync::Arc;

use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{binary, col, lit};
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::{ExecutionPlan, collect};
use tempfile::TempDir;

use crate::support::*;

/// `id` is sorted, `mixed` is a shuffle of it, and `late` is null in the first half.
/// `t` is one file, `parts` has the same rows in four, and so has `jumbled`, whose names are out of
/// order. `s` has three ids.
struct Tables {
    both: Both,
    folder: TempDir,
}

impl Tables {
    async fn new(rows: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let both = Both([session(), reference()]);
        let sorted = || small_pages().row_group_rows(1000).maybe_sorted_by(["id"]);
        let columns = |id: &str| {
            format!(
                "{id} AS id, {id} AS id2, {id} % 7 AS k, {id} * 7919 % {rows} AS mixed,
                CASE WHEN {id} >= {rows} / 2 THEN {id} END AS late"
            )
        };

        let batches = generate(&columns("n"), rows).await;
        let path = folder.path().join("t.parquet");
        write(&path, &batches, sorted());
        both.add("t", &path, &batches).await;

        for (table, names) in [("parts", ["a", "b", "c", "d"]), ("jumbled", ["c", "a", "d", "b"])] {
            let path = folder.path().join(table);
            for (part, name) in names.iter().enumerate() {
                let sql = columns(&format!("(n + {})", part * rows / 4));
                write_sql(&path.join(format!("{name}.parquet")), &sql, rows / 4, sorted()).await;
            }
            both.add(table, &path, &batches).await;
        }

        let ids = format!("CASE n WHEN 0 THEN 5 WHEN 1 THEN {rows} / 20 ELSE {rows} * 9 / 10 END");
        let batches = generate(&format!("{ids} AS id"), 3).await;
        let path = folder.path().join("s.parquet");
        write(&path, &batches, small_pages());
        both.add("s", &path, &batches).await;
        Self { both, folder }
    }

    /// Has the same files in a session with no guard.
    async fn without_guard(mut self) -> Self {
        self.both.0[0] = session();
        for (name, place) in
            [("t", "t.parquet"), ("s", "s.parquet"), ("parts", "parts"), ("jumbled", "jumbled")]
        {
            let path = self.folder.path().join(place);
            register_unguarded(&self.both.0[0], name, path.to_str().unwrap()).await;
        }
        self
    }

    async fn set(&self, option: &str, value: impl std::fmt::Display) {
        self.both.0[0].sql(&format!("SET datafusion.{option} = {value}")).await.unwrap();
    }

    async fn partitions(&self, count: usize) {
        self.set("execution.target_partitions", count).await;
    }

    /// Fails with every query on which the sessions differ.
    async fn agree(&self, queries: &[String]) {
        let mut wrong = Vec::new();
        for sql in queries {
            let found = rows(&self.both.0[0], sql).await.unwrap();
            if found != rows(&self.both.0[1], sql).await.unwrap() {
                wrong.push(sql);
            }
        }
        let partitions = self.both.0[0].copied_config().target_partitions();
        assert!(wrong.is_empty(), "with {partitions} partitions: {wrong:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_does_not_filter_beneath_a_limit() {
    let tables = Tables::new(100_000).await;
    let limited = [
        "SELECT id FROM t ORDER BY id LIMIT 100",
        "SELECT id FROM parts ORDER BY id LIMIT 100",
        "SELECT id FROM jumbled ORDER BY id LIMIT 100",
        "SELECT id FROM t ORDER BY id LIMIT 100 OFFSET 2",
        "SELECT id FROM t WHERE k = 5 ORDER BY id LIMIT 100",
        // The engine applies this filter, and puts the limit on that.
        "SELECT id FROM t WHERE id % 5 = 0 ORDER BY id LIMIT 100",
        // And here on the inner join.
        "SELECT t.id FROM (VALUES (5), (2), (1)) v(k) JOIN t USING (k) ORDER BY t.id LIMIT 100",
        "SELECT t.id FROM (VALUES (5)) v(k) RIGHT JOIN t ON v.k = t.k ORDER BY t.id LIMIT 100",
        "SELECT a.id FROM t a JOIN t b ON a.id = b.id2 ORDER BY b.id LIMIT 100",
        // And here on a filter that is above an aggregate.
        "SELECT id FROM t GROUP BY id HAVING sum(k) > 0 ORDER BY id LIMIT 100",
    ];
    let queries = limited.map(|rows| format!("SELECT s.id FROM s JOIN ({rows}) x ON s.id = x.id"));
    assert_eq!(rows(&tables.both.0[1], &queries[0]).await.unwrap(), ["5"]);
    for partitions in [1, 4] {
        tables.partitions(partitions).await;
        tables.agree(&queries).await;
    }
    // A file that is thought too small to share out.
    tables.set("optimizer.repartition_file_min_size", 1 << 30).await;
    tables.agree(&queries).await;

    let tables = tables.without_guard().await;
    for partitions in [1, 4] {
        tables.partitions(partitions).await;
        tables.agree(&queries).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sorted_table_still_serves_a_session_of_one_partition() {
    let tables = Tables::new(4000).await;
    tables.partitions(1).await;
    tables.set("optimizer.prefer_hash_join", false).await;
    for sql in [
        "SELECT id FROM t ORDER BY id",
        "SELECT id, sum(k) OVER (ORDER BY id) FROM t",
        "SELECT id, count(*) FROM t GROUP BY id",
        "SELECT t.k FROM t JOIN s USING (id)",
    ] {
        tables.both.agree(sql).await;
        assert!(!Run::of(&tables.both.0[0], sql).await.has("SortExec"), "{sql}");
    }
}

/// A planner that optimises again between stages, as Ballista's may, brings filters after limits.
#[tokio::test(flavor = "multi_thread")]
async fn a_filter_that_comes_after_a_limit_stays_above_it() {
    let tables = Tables::new(4000).await;
    let context = &tables.both.0[0];
    let state = context.state();
    let table = context.table_provider("t").await.unwrap();
    let scan = |limit| table.scan(&state, None, &[], limit);
    let limited_at_once = scan(Some(100)).await.unwrap();
    let limited_later = scan(None).await.unwrap().with_fetch(Some(100)).unwrap();
    for scan in [limited_at_once, limited_later] {
        let schema = scan.schema();
        let id = col("id", &schema).unwrap();
        let test = binary(id, Operator::GtEq, lit(98_i64), &schema);
        let plan: Arc<dyn ExecutionPlan> =
            Arc::new(FilterExec::try_new(test.unwrap(), scan).unwrap());
        let guard = state.physical_optimizers().iter().find(|rule| rule.name().contains("guard"));
        let unguarded = FilterPushdown::new();
        for rule in [guard.unwrap().as_ref(), &unguarded] {
            let plan = reset_plan_states(plan.clone()).unwrap();
            let plan = rule.optimize(plan, state.config_options()).unwrap();
            let batches = collect(plan, context.task_ctx()).await.unwrap();
            assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn min_and_max_see_every_row() {
    let tables = Tables::new(100_000).await;
    check_min_and_max(&tables).await;
    check_min_and_max(&tables.without_guard().await).await;
}

async fn check_min_and_max(tables: &Tables) {
    let context = &tables.both.0[0];
    tables.set("optimizer.enable_aggregate_dynamic_filter_pushdown", true).await;

    let union = "(SELECT * FROM t WHERE id < 9 UNION ALL SELECT * FROM parts)";
    for partitions in [2, 4] {
        tables.partitions(partitions).await;
        for table in ["t", "parts", union] {
            let sql = format!("SELECT min(id), max(id2 + 1) FROM {table}");
            assert_eq!(rows(context, &sql).await.unwrap(), ["0|100000"], "{sql}");
            let sql = format!("SELECT min(id), max(late) FROM {table} WHERE k <> 3");
            assert_eq!(rows(context, &sql).await.unwrap(), ["0|99999"], "{sql}");
            // `late` has no bound at first, and its least value is in no extreme row of `id`.
            for (aggregates, answer) in [
                ("min(id), min(late), max(id2)", "0|50000|99999"),
                ("min(late), max(late)", "50000|99999"),
                ("max(id) FILTER (WHERE id < 70000), min(late), min(id2)", "69999|50000|0"),
            ] {
                let sql = format!("SELECT {aggregates} FROM {table} WHERE id % 7 <> 2");
                assert_eq!(rows(context, &sql).await.unwrap(), [answer], "{sql}");
            }
        }
    }
}

/// On one thread, what is read does not depend on which partition is quicker.
#[tokio::test]
async fn min_and_max_read_the_row_groups_of_their_extremes_first() {
    let tables = Tables::new(100_000).await;
    let context = &tables.both.0[0];
    marquetry_datafusion::set_cache_capacity(context, 0);
    tables.set("optimizer.enable_aggregate_dynamic_filter_pushdown", true).await;
    tables.set("optimizer.repartition_file_min_size", 0).await;
    tables.partitions(2).await;
    for table in ["t", "parts", "jumbled"] {
        let sql = |aggregates| format!("SELECT {aggregates} FROM {table} WHERE id2 % 7 <> 0");
        let all = Run::of(context, &sql("sum(id2)")).await.metric("bytes_read");
        for (aggregates, answer) in [("max(id2)", "99999"), ("min(id2), max(id2)", "1|99999")] {
            let run = Run::of(context, &sql(aggregates)).await;
            assert_eq!(run.rows, [answer]);
            let read = run.metric("bytes_read");
            assert!(read < all / 4, "{}: {read} of {all}", sql(aggregates));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn joins_and_top_k_still_filter_the_scan() {
    let tables = Tables::new(100_000).await;
    for partitions in [1, 4] {
        tables.partitions(partitions).await;
        for sql in [
            "SELECT t.id FROM s JOIN t ON s.id = t.id",
            "SELECT min(t.id), max(t.id2 + 1) FROM s JOIN t ON s.id = t.id",
            "SELECT id FROM t ORDER BY id2 LIMIT 3",
            "SELECT id FROM t WHERE id % 3 = 0 ORDER BY id2 LIMIT 3",
            "SELECT min(id2), max(k + 1) FROM (SELECT * FROM t ORDER BY id2 LIMIT 3)",
        ] {
            tables.both.agree(sql).await;
            let run = Run::of(&tables.both.0[0], sql).await;
            let spared = run.metric("dynamic_filter_rows_pruned") + run.metric("rows_filtered");
            assert!(spared > 0, "{sql}, with {partitions} partitions");
        }
    }
}

/// Rows of a table, perhaps filtered and limited. Every order is total, so there is one answer.
fn random_rows(rng: &mut fastrand::Rng) -> String {
    let table = rng.choice(["t", "parts", "jumbled"]).unwrap();
    let condition = rng.choice(["true", "true", "k <> 3", "id % 5 = 0", "id > 150"]).unwrap();
    let mut rows = format!("SELECT * FROM {table} WHERE {condition}");
    if rng.u8(..4) == 0 {
        return rows;
    }
    if rng.u8(..5) == 0 {
        let groups = "GROUP BY id, id2, k, mixed, late HAVING sum(k) > 0";
        rows = format!("SELECT id, id2, k, mixed, late FROM ({rows}) {groups}");
    }
    let order =
        if rng.u8(..3) > 0 { "id" } else { rng.choice(["id DESC", "mixed", "late, id"]).unwrap() };
    let limit = rng.choice([1, 100, 1500]).unwrap();
    let offset = rng.choice([0, 0, 0, 6, 1100]).unwrap();
    format!("{rows} ORDER BY {order} LIMIT {limit} OFFSET {offset}")
}

fn random_query(rng: &mut fastrand::Rng) -> String {
    let rows = random_rows(rng);
    let key = rng.choice(["id", "id2", "mixed"]).unwrap();
    let direction = rng.choice(["ASC", "DESC", "DESC NULLS LAST"]).unwrap();
    let other = rng.choice(["late", "id2 + 1", "mixed", "-id"]).unwrap();
    match rng.u8(..6) {
        0 => format!("SELECT x.id FROM s JOIN ({rows}) x ON s.id = x.{key}"),
        1 => format!("SELECT id FROM ({rows}) WHERE {key} IN (SELECT id FROM s)"),
        2 => format!("SELECT id FROM ({rows}) ORDER BY {key} {direction} LIMIT 5"),
        3 => format!("SELECT min({key}), max({other}) FROM ({rows})"),
        4 => format!("SELECT max({key}), min({other}) FROM ({rows})"),
        _ => format!("SELECT count(*), sum(id) FROM ({rows}) WHERE {key} > 50"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn random_limits_under_joins_top_k_and_aggregates_agree() {
    let tables = Tables::new(4000).await;
    let mut rng = fastrand::Rng::with_seed(2);
    let mut check = async |tables: &Tables| {
        for partitions in [1, 2, 4] {
            tables.partitions(partitions).await;
            let queries = Vec::from_iter((0..70).map(|_| random_query(&mut rng)));
            tables.agree(&queries).await;
        }
    };
    check(&tables).await;
    check(&tables.without_guard().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guarded_session_is_right_on_datafusions_own_tables_too() {
    let mut tables = Tables::new(4000).await;
    tables.both.0[0] = session();
    let context = &tables.both.0[0];
    for name in ["t", "s"] {
        let path = tables.folder.path().join(format!("{name}.parquet"));
        context.register_parquet(name, path.to_str().unwrap(), Default::default()).await.unwrap();
    }
    tables.set("execution.parquet.pushdown_filters", true).await;
    tables.partitions(1).await;
    let limited =
        "SELECT t.id FROM (VALUES (5), (2), (1)) v(k) JOIN t USING (k) ORDER BY t.id LIMIT 50";
    let queries = [
        format!("SELECT s.id FROM s JOIN ({limited}) x ON s.id = x.id"),
        "SELECT s.id FROM s JOIN (SELECT id FROM t WHERE id % 5 = 0 ORDER BY id LIMIT 20) x USING (id)".to_owned(),
        "SELECT min(id), max(id2 + 1) FROM t WHERE k <> 3".to_owned(),
    ];
    let settings = context.copied_config().options().entries();
    marquetry_datafusion::install(context).unwrap();
    assert_eq!(context.copied_config().options().entries(), settings);
    for partitions in [1, 4] {
        tables.partitions(partitions).await;
        tables.agree(&queries).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_minimum_filters_the_scan_of_a_guarded_session() {
    let tables = Tables::new(400_000).await;
    let run =
        Run::of(&tables.both.0[0], "SELECT min(id2) FROM t WHERE mixed >= 0 AND k <> 9").await;
    assert_eq!(run.rows, ["0"]);
    assert!(run.metric("dynamic_filter_rows_pruned") + run.metric("rows_filtered") > 200_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_function_keeps_the_name_that_it_took_from_a_built_in() {
    use datafusion::arrow::datatypes::DataType::{Int64, Utf8};
    use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
    for _ in 0..10 {
        let context = session();
        let seven = Arc::new(|_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(7_i64.into())));
        context.register_udf(create_udf("length", vec![Utf8], Int64, Volatility::Immutable, seven));
        marquetry_datafusion::install(&context).unwrap();
        assert_eq!(rows(&context, "SELECT length('a'), char_length('a')").await.unwrap(), ["7|1"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_filter_outlives_its_round_of_a_recursive_query() {
    let tables = Tables::new(4000).await;
    let queries = ["SELECT max(id2) AS x FROM t WHERE k <> 9", "SELECT id2 AS x FROM t ORDER BY id2 DESC LIMIT 1"].map(|largest| {
        format!("WITH RECURSIVE r(n, v) AS (SELECT 1, 0 UNION ALL SELECT n + 1, x FROM r, ({largest}) WHERE n < 4) SELECT * FROM r")
    });
    tables.agree(&queries).await;
    tables.without_guard().await.agree(&queries).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_on_floats_matches_both_zeros() {
    let folder = tempfile::tempdir().unwrap();
    write_sql(
        &folder.path().join("a.parquet"),
        "[0.0, -0.0, 1.0, 2.0][n % 4 + 1] AS f, 1 AS i",
        40,
        small_pages(),
    )
    .await;
    let context = ours(folder.path()).await;
    for keys in ["t.f = v.f", "t.f = v.f AND t.i = v.i"] {
        let sql =
            format!("SELECT count(*) FROM (VALUES (0.0, 1), (1.0, 1)) v(f, i) JOIN t ON {keys}");
        assert_eq!(rows(&context, &sql).await.unwrap(), ["30"], "{keys}");
    }
}

/// Keys that repeat, in hash tables too large for a list, with and without partitions.
#[tokio::test(flavor = "multi_thread")]
async fn the_lookups_of_a_join_drop_rows_and_keep_every_match() {
    let tables = Tables::new(40_000).await;
    let dropped = async |sql: &str| {
        tables.both.agree(sql).await;
        let run = Run::of(&tables.both.0[0], sql).await;
        run.metric("dynamic_filter_rows_pruned") + run.metric("rows_filtered")
    };
    for threshold in [0, 1 << 30] {
        for limit in
            ["hash_join_single_partition_threshold", "hash_join_single_partition_threshold_rows"]
        {
            tables.set(&format!("optimizer.{limit}"), threshold).await;
        }
        for keys in
            ["b.id = p.mixed", "b.id = p.late", "b.id = p.mixed AND b.k = p.k", "b.id = p.id / 3"]
        {
            let sql = format!(
                "SELECT count(*), sum(p.id2) FROM (SELECT id, k FROM t WHERE id % 37 = 5) b JOIN parts p ON {keys}"
            );
            assert!(dropped(&sql).await > 30_000, "{keys}");
        }
        let only_keys = "SELECT sum(p.id) FROM (SELECT id FROM t WHERE id % 37 = 5) b JOIN parts p ON b.id = p.id";
        assert!(dropped(only_keys).await < 1000, "the join makes these lookups itself");
    }
}
