//! No query reads more than it does with DataFusion's own reader, and a repeated one reads nothing.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::memory::InMemory;
use datafusion::object_store::path::Path;
use datafusion::object_store::{self as store, ObjectStore};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream::BoxStream;
use marquetry::write::WriteOptions;
use marquetry_datafusion::{install, set_cache_capacity};

use crate::support::*;

/// A store in memory that counts the bytes that are read from it.
#[derive(Debug, Default)]
struct Counting {
    inner: InMemory,
    bytes: AtomicU64,
}

impl fmt::Display for Counting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Counting")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Counting {
    async fn get_opts(
        &self,
        path: &Path,
        options: store::GetOptions,
    ) -> store::Result<store::GetResult> {
        let is_head = options.head;
        let found = self.inner.get_opts(path, options).await?;
        self.bytes
            .fetch_add(if is_head { 0 } else { found.range.end - found.range.start }, Relaxed);
        Ok(found)
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: store::PutPayload,
        options: store::PutOptions,
    ) -> store::Result<store::PutResult> {
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: store::PutMultipartOptions,
    ) -> store::Result<Box<dyn store::MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, store::Result<Path>>,
    ) -> BoxStream<'static, store::Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, store::Result<store::ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> store::Result<store::ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(
        &self,
        from: &Path,
        to: &Path,
        options: store::CopyOptions,
    ) -> store::Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

/// With one partition, what is read does not depend on which thread is quicker.
fn alone() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1))
}

const GROUP_ROWS: usize = 10_000;

/// Writes 20 row groups of ascending values with DataFusion's writer: to `top/one.parquet`, and to
/// four files in `top/four` whose names are out of order.
async fn write_ascending(context: &SessionContext, top: &str) {
    let copy = |rows: std::ops::Range<usize>, name: &str| {
        format!(
            "COPY (SELECT value::INT AS a, (value / 1000.0)::FLOAT AS f, to_timestamp_millis(value) AS at,
                lpad(value::TEXT, 6, '0')::BYTEA AS s, [value, NULL] AS l, map(['k'], [value]) AS m,
                md5(value::TEXT) AS pad FROM range({}, {}))
            TO '{top}/{name}.parquet' OPTIONS (max_row_group_size {GROUP_ROWS}, compression uncompressed);",
            rows.start * GROUP_ROWS,
            rows.end * GROUP_ROWS
        )
    };
    let parts = [
        (0..20, "one"),
        (0..5, "four/b"),
        (5..10, "four/a"),
        (10..15, "four/d"),
        (15..20, "four/c"),
    ];
    rows(context, &parts.map(|(groups, name)| copy(groups, name)).concat()).await.unwrap();
}

/// The table's columns or options, and a query that needs one row group.
const SELECTIVE: [(&str, &str, &str); 15] = [
    ("(a BIGINT, pad VARCHAR)", "", "WHERE a < 5"),
    ("(at TIMESTAMP, pad VARCHAR)", "", "WHERE at < '1970-01-01T00:00:00.0045'"),
    ("", "OPTIONS (binary_as_string true)", "WHERE s = '000005'"),
    ("", "", "WHERE f < 2.5"),
    ("", "", "WHERE a < 2.5"),
    ("", "", "WHERE a IS NOT DISTINCT FROM 5"),
    ("", "", "WHERE a = (SELECT max(a) FROM t)"),
    ("", "", "WHERE a = (SELECT max(n) FROM (VALUES (3), (7)) v(n))"),
    ("", "", "ORDER BY a DESC LIMIT 3"),
    ("(a BIGINT, pad VARCHAR)", "", "ORDER BY a DESC LIMIT 3"),
    ("", "", "WHERE a % 2 = 0 ORDER BY at DESC LIMIT 3"),
    ("", "", "WHERE at::TIMESTAMP(0) = '1970-01-01T00:00:03'"),
    ("", "", "WHERE array_has(l, 5)"),
    ("", "", "WHERE m['k'] = 5"),
    ("", "", "WHERE a IN (SELECT n FROM (VALUES (3), (7)) v(n))"),
];

#[tokio::test(flavor = "multi_thread")]
async fn selective_queries_fetch_no_more_than_with_datafusions_reader() {
    let store = Arc::new(Counting::default());
    let connect = || {
        let context = alone();
        context.register_object_store(&"mem://store".parse().unwrap(), store.clone());
        context
    };
    write_ascending(&connect(), "mem://store").await;
    let mut worse = Vec::new();
    for place in ["one.parquet", "four/"] {
        for (columns, options, clauses) in SELECTIVE {
            let script = format!(
                "CREATE EXTERNAL TABLE t {columns} STORED AS PARQUET LOCATION 'mem://store/{place}' {options};
                SELECT pad FROM t {clauses}"
            );
            let ours = connect();
            install(&ours).unwrap();
            let found = rows(&ours, &script).await.unwrap();
            let our_bytes = store.bytes.swap(0, Relaxed);
            assert_eq!(found, rows(&connect(), &script).await.unwrap(), "{script}");
            let their_bytes = store.bytes.swap(0, Relaxed);
            if found.is_empty() || our_bytes > their_bytes {
                worse.push(format!(
                    "{place} {columns} {clauses}: {our_bytes} against {their_bytes}"
                ));
            }
        }
    }
    assert!(worse.is_empty(), "{worse:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limit_does_not_fetch_far_ahead() {
    let store = Arc::new(Counting::default());
    let context = alone();
    context.register_object_store(&"mem://store".parse().unwrap(), store.clone());
    write_ascending(&context, "mem://store").await;
    marquetry_datafusion::register(&context, "t", "mem://store/one.parquet").await.unwrap();
    set_cache_capacity(&context, 0);
    for clauses in ["LIMIT 3", "WHERE a % 2 = 0 LIMIT 3", "ORDER BY a LIMIT 3"] {
        store.bytes.store(0, Relaxed);
        assert_eq!(rows(&context, &format!("SELECT pad FROM t {clauses}")).await.unwrap().len(), 3);
        // Two columns of one row group take 40 bytes a row.
        assert!(store.bytes.load(Relaxed) < 50 * GROUP_ROWS as u64, "{clauses}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn selective_queries_read_one_row_group_of_local_files() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().to_str().unwrap();
    write_ascending(&alone(), top).await;
    let group_bytes =
        std::fs::metadata(folder.path().join("one.parquet")).unwrap().len() as usize / 20;
    for place in ["one.parquet", "four/"] {
        for (columns, options, clauses) in SELECTIVE {
            let context = alone();
            install(&context).unwrap();
            let create = format!(
                "CREATE EXTERNAL TABLE t {columns} STORED AS PARQUET LOCATION '{top}/{place}' {options}"
            );
            rows(&context, &create).await.unwrap();
            let read = Run::of(&context, &format!("SELECT pad FROM t {clauses}"))
                .await
                .metric("bytes_read");
            assert!((1..group_bytes).contains(&read), "{place} {clauses}: {read} of {group_bytes}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_rules_out_the_folders_of_a_partitioned_table() {
    let folder = tempfile::tempdir().unwrap();
    for key in ["a", "b", "c", "d"] {
        write_sql(&folder.path().join(format!("k={key}/0.parquet")), "n", 5000, small_pages())
            .await;
    }
    let context = ours(folder.path()).await;
    let all = Run::of(&context, "SELECT sum(n + 1) FROM t").await.metric("bytes_read");
    let one =
        Run::of(&context, "SELECT sum(n) FROM (VALUES ('c'), ('z')) v(k) JOIN t USING (k)").await;
    assert_eq!(one.rows, ["12497500"]);
    assert!(one.metric("bytes_read") < all / 3, "{} of {all}", one.metric("bytes_read"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_caches_pages_within_its_budget_and_never_stale_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let plain =
        || WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(5000));
    write_sql(&path, "n", 100_000, plain()).await;
    let create = format!(
        "CREATE OR REPLACE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{}'",
        path.display()
    );
    let share_read_again = async |context: &SessionContext| {
        rows(context, &create).await.unwrap();
        let first = Run::of(context, "SELECT sum(n) FROM t").await;
        let second = Run::of(context, "SELECT sum(n) FROM t").await;
        assert_eq!([&*first.rows[0], &second.rows[0]], ["4999950000"; 2]);
        second.metric("bytes_read") as f64 / first.metric("bytes_read") as f64
    };

    let limit = RuntimeEnvBuilder::new().with_memory_limit(1 << 30, 1.0).build_arc().unwrap();
    let limited = SessionContext::new_with_config_rt(SessionConfig::new(), limit);
    install(&limited).unwrap();
    assert_eq!(share_read_again(&limited).await, 1.0);
    for (capacity, is_cached) in [(0, false), (100_000, false), (2_000_000, true)] {
        set_cache_capacity(&limited, capacity);
        assert_eq!(share_read_again(&limited).await < 0.5, is_cached, "{capacity}");
    }

    let context = alone();
    install(&context).unwrap();
    assert_eq!(share_read_again(&context).await, 0.0);
    write_sql(&path, "n + 1 AS n", 100_000, plain()).await;
    assert_eq!(rows(&context, "SELECT sum(n) FROM t").await.unwrap(), ["5000050000"]);
}
