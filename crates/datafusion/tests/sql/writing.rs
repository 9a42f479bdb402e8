//! `INSERT INTO`, `COPY` and declared tables, against DataFusion's own writer and reader.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::memory::InMemory;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, SortingColumn};
use datafusion::prelude::SessionContext;

use crate::support::*;

const SERIES: &str = "(SELECT value AS n FROM range(3000))";
const EVERY_KIND: &str =
    "n, n % 3 = 0 AS flag, nullif(n % 100, 7)::TINYINT AS tiny, n / 7.0 AS ratio,
    (n / 8.0)::DECIMAL(12, 3) AS price, 'x' || n AS word, md5(n::text)::BYTEA AS bytes,
    n::INT::DATE AS day, to_timestamp_seconds(n) AS instant,
    arrow_cast(to_timestamp_millis(n), 'Timestamp(Millisecond, Some(\"+02:00\"))') AS zoned,
    arrow_cast('k' || (n % 4), 'Dictionary(Int32, Utf8)') AS kind,
    CASE WHEN n % 5 > 0 THEN {a: n, b: [n, NULL]} END AS nested, map(['one'], [n]) AS pairs";

fn installed() -> SessionContext {
    let context = session();
    marquetry_datafusion::install(&context).unwrap();
    context
}

/// Every file beneath `folder`, in order.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let beneath = |path: PathBuf| if path.is_dir() { files(&path) } else { vec![path] };
    let mut all = Vec::from_iter(entries.flat_map(beneath));
    all.sort();
    all
}

/// As arrow-rs reads it.
pub fn footer(path: &Path) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&std::fs::File::open(path).unwrap()).unwrap()
}

async fn failure(context: &SessionContext, sql: &str) -> String {
    rows(context, sql).await.expect_err(sql).to_string()
}

/// Runs `script` in a session of ours and in one of DataFusion's, each with a folder of its own for
/// `@`, and returns the rows on which they agree.
async fn agree(script: &str) -> Vec<String> {
    let mut found = Vec::new();
    for context in [installed(), reference()] {
        let folder = tempfile::tempdir().unwrap();
        let script = script.replace('@', folder.path().to_str().unwrap());
        found.push(
            rows(&context, &script).await.unwrap_or_else(|error| panic!("{script}: {error}")),
        );
    }
    assert_eq!(found[0], found[1], "{script}");
    found.swap_remove(0)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_holds_what_datafusions_own_does() {
    let folder = tempfile::tempdir().unwrap();
    // Batches are joined only where they have no dictionary.
    for (place, columns, clauses) in [
        ("a.parquet", "*", ""),
        ("b/", "* EXCLUDE (kind)", ""),
        ("c/", "*", "PARTITIONED BY (flag, kind)"),
    ] {
        let mut found = Vec::new();
        for (name, writer) in [("ours", installed()), ("theirs", session())] {
            let path = folder.path().join(name).join(place);
            let path = path.to_str().unwrap();
            let copy = format!(
                "COPY (SELECT {columns} FROM (SELECT {EVERY_KIND} FROM {SERIES}))
                TO '{path}' STORED AS PARQUET {clauses}"
            );
            assert_eq!(rows(&writer, &copy).await.unwrap(), ["3000"]);
            for reader in [reference(), installed()] {
                let read = format!(
                    "CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{path}'; SELECT * FROM t"
                );
                found.push(rows(&reader, &read).await.unwrap());
            }
        }
        assert_eq!(found[0].len(), 3000);
        assert!(found.iter().all(|rows| *rows == found[0]), "{place}");
    }
    for path in files(&folder.path().join("ours")) {
        assert!(footer(&path).file_metadata().created_by().unwrap().starts_with("marquetry"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_small_batches_keep_their_rows_and_their_order() {
    let script = "SET datafusion.execution.target_partitions = 1;
        COPY (SELECT value AS n, 'x' || value AS word FROM range(150000)) TO '@/a.parquet';
        CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '@/a.parquet';
        SELECT 'in place', count(*) FROM (SELECT *, row_number() OVER () - 1 AS position FROM t)
        WHERE n = position AND word = 'x' || n";
    assert_eq!(agree(script).await, ["150000", "in place|150000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_takes_several_batches_ends_at_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "SET datafusion.execution.soft_max_rows_per_output_file = 70000;
        COPY (SELECT value FROM range(150000)) TO '{}/' STORED AS PARQUET",
        folder.path().display()
    );
    rows(&installed(), &script).await.unwrap();
    let sizes =
        files(folder.path()).into_iter().map(|path| footer(&path).file_metadata().num_rows());
    assert_eq!(Vec::from_iter(sizes), [70_000, 70_000, 10_000]);
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_may_together_have_more_values_than_their_keys_can_number() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let script = format!(
        "SET datafusion.execution.target_partitions = 1; SET datafusion.execution.batch_size = 100;
        COPY (SELECT arrow_cast('k' || value, 'Dictionary(Int8, Utf8)') AS kind FROM range(1000)) TO '{}'",
        path.display()
    );
    assert_eq!(rows(&installed(), &script).await.unwrap(), ["1000"]);
    let distinct = rows(&ours(&path).await, "SELECT count(DISTINCT kind::text) FROM t").await;
    assert_eq!(distinct.unwrap(), ["1000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_has_its_rows_as_soon_as_they_are_inserted() {
    let script = format!(
        "CREATE EXTERNAL TABLE t (n BIGINT NOT NULL, note VARCHAR DEFAULT 'none', day DATE, part INT)
            STORED AS PARQUET LOCATION '@/t/' PARTITIONED BY (day, part);
        SELECT 'before', count(*) FROM t;
        INSERT INTO t (n, day, part) SELECT n, (n % 2)::INT::DATE, n % 3 FROM {SERIES};
        INSERT INTO t SELECT n + 1, 'again', day, part FROM t WHERE part = 2;
        SELECT note, day, count(*), max(n) FROM t WHERE part > 1 GROUP BY 1, 2"
    );
    let expected = [
        "1000",
        "3000",
        "again|1970-01-01|500|2997",
        "again|1970-01-02|500|3000",
        "before|0",
        "none|1970-01-01|500|2996",
        "none|1970-01-02|500|2999",
    ];
    assert_eq!(agree(&script).await, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_registered_table_in_an_object_store_takes_rows() {
    let context = installed();
    let url = datafusion::execution::object_store::ObjectStoreUrl::parse("mem://store").unwrap();
    context.register_object_store(url.as_ref(), Arc::new(InMemory::new()));
    let copy =
        "COPY (SELECT 1 AS n, 'a' AS k) TO 'mem://store/t/' STORED AS PARQUET PARTITIONED BY (k)";
    rows(&context, copy).await.unwrap();
    marquetry_datafusion::register(&context, "t", "mem://store/t").await.unwrap();
    let insert = context.sql("INSERT INTO t VALUES (2, 'b')").await.unwrap();
    let insert = insert.create_physical_plan().await.unwrap();
    // The listing that this leaves in the cache must not outlive the insertion.
    assert_eq!(rows(&context, "SELECT * FROM t").await.unwrap(), ["1|a"]);
    for _ in 0..2 {
        datafusion::physical_plan::collect(insert.clone(), context.task_ctx()).await.unwrap();
    }
    assert_eq!(rows(&context, "SELECT * FROM t").await.unwrap(), ["1|a", "2|b", "2|b"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn any_text_names_a_folder_and_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("t/");
    let top = top.display();
    let texts = "(VALUES (NULL), (''), ('a/b'), ('../..'), ('%41'), ('x=y'), ('é ü'), ('a#1'), ('null')) v(k)";
    let copy = format!(
        "COPY (SELECT 1 AS n, k FROM {texts}) TO '{top}' STORED AS PARQUET PARTITIONED BY (k)"
    );
    rows(&installed(), &copy).await.unwrap();
    assert_eq!(files(&folder.path().join("t")).len(), 9);
    let expected = rows(&session(), &format!("SELECT k, k IS NULL FROM {texts}")).await.unwrap();
    let read = format!(
        "CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{top}'; SELECT k, k IS NULL FROM t"
    );
    for reader in [installed(), reference()] {
        assert_eq!(rows(&reader, &read).await.unwrap(), expected);
    }
    let reserved = copy.replace("'null'", "'__HIVE_DEFAULT_PARTITION__'");
    assert!(failure(&installed(), &reserved).await.contains("would be read as null"));
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_in_the_declared_order_and_say_so() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().display();
    let context = installed();
    let script = format!(
        "SET datafusion.execution.soft_max_rows_per_output_file = 600;
        CREATE EXTERNAL TABLE t (a BIGINT, b BIGINT, k BIGINT) STORED AS PARQUET LOCATION '{top}/'
            PARTITIONED BY (k) WITH ORDER (k, b DESC NULLS LAST, a);
        INSERT INTO t SELECT n, nullif(n * 7 % 100, 3), n % 2 FROM {SERIES}"
    );
    rows(&context, &script).await.unwrap();
    let declared = [(1, true), (0, false)].map(|(column_idx, descending)| SortingColumn {
        column_idx,
        descending,
        nulls_first: false,
    });
    let mut sizes = Vec::new();
    for path in files(folder.path()) {
        let footer = footer(&path);
        assert_eq!(footer.row_group(0).sorting_columns().unwrap(), &declared);
        sizes.push(footer.file_metadata().num_rows());
    }
    assert_eq!(sizes, [600, 600, 300, 600, 600, 300]);
    let top =
        Run::of(&context, "SELECT a, b FROM t WHERE k = 1 ORDER BY b DESC NULLS LAST, a LIMIT 2")
            .await;
    assert_eq!(top.rows, ["57|99", "157|99"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_options_of_the_session_and_the_statement_hold() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let context = installed();
    let copy =
        format!("COPY (SELECT n, n + 1 AS m, [n] AS plain FROM {SERIES}) TO '{}'", path.display());
    let script = format!(
        "SET datafusion.execution.parquet.max_row_group_size = 1000;
        SET datafusion.execution.parquet.compression = 'gzip(3)';
        SET datafusion.execution.parquet.dictionary_enabled = false;
        {copy} OPTIONS ('compression::m' 'snappy', 'encoding::m' 'delta_binary_packed',
            'bloom_filter_enabled::n' 'true', 'format.statistics_enabled::plain.list.item' 'none',
            'metadata::owner' 'us', skip_arrow_metadata true)"
    );
    rows(&context, &script).await.unwrap();
    let footer = footer(&path);
    assert_eq!(footer.num_row_groups(), 3);
    let [n, m, plain] = footer.row_group(0).columns() else { panic!("there are three columns") };
    assert!(matches!(
        (n.compression(), m.compression()),
        (Compression::GZIP(_), Compression::SNAPPY)
    ));
    assert!(m.encodings().any(|encoding| encoding == Encoding::DELTA_BINARY_PACKED));
    assert_eq!(n.dictionary_page_offset(), None);
    assert_eq!([n, m].map(|chunk| chunk.bloom_filter_offset().is_some()), [true, false]);
    assert_eq!([n, plain].map(|chunk| chunk.statistics().is_some()), [true, false]);
    let entries = footer.file_metadata().key_value_metadata().unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| &entry.key)), ["owner"]);

    for (options, words) in [
        ("compression 'zip'", "is not one of"),
        ("compression 'zstd(high)'", "no number"),
        ("'encoding::n' 'rle'", "RLE is not an encoding for"),
        ("compresion 'zstd'", "compresion"),
        ("'bloom_filter_enabled::absent' 'true'", "names no column"),
        ("'other.thing' 'x'", "namespace"),
        ("'format.crypto.file_encryption.footer_key_as_hex' '00'", "footer_key_as_hex"),
        (
            "'format.content_defined_chunking.enabled' true, 'format.content_defined_chunking.norm_level' 99",
            "level 99",
        ),
    ] {
        let error = failure(&context, &format!("{copy} OPTIONS ({options})")).await;
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn content_defined_pages_end_where_datafusions_do_at_each_level() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let mut counts = Vec::new();
    for level in [-1, 0, 2] {
        let chunking = "format.content_defined_chunking";
        let copy = format!(
            "SET datafusion.execution.target_partitions = 1;
            COPY (SELECT value * 7919 AS n FROM range(20000)) TO '{}' OPTIONS (dictionary_enabled false,
                '{chunking}.enabled' true, '{chunking}.min_chunk_size' 500, '{chunking}.max_chunk_size' 5000,
                '{chunking}.norm_level' '{level}')",
            path.display()
        );
        let mut sizes = Vec::new();
        for writer in [installed(), reference()] {
            rows(&writer, &copy).await.unwrap();
            let pages = marquetry::ParquetFile::open(&path).unwrap().pages(0, "n").unwrap();
            sizes
                .push(Vec::from_iter(pages.map(|page| page.unwrap().header().uncompressed_size())));
        }
        assert_eq!(sizes[0], sizes[1], "level {level}");
        counts.push(sizes[0].len());
    }
    assert!(counts.is_sorted_by(|fewer, more| fewer < more), "{counts:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_query_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().display();
    let context = installed();
    let good = format!(
        "SET datafusion.execution.soft_max_rows_per_output_file = 20000; COPY (SELECT 7) TO '{top}/a.parquet'"
    );
    rows(&context, &good).await.unwrap();
    let before = std::fs::read(folder.path().join("a.parquet")).unwrap();
    // More rows than are read ahead, so that files are open when it fails.
    let late_failure = "SELECT 1 / (399999 - value) AS x, value % 3 AS k FROM range(400000)";
    for place in ["a.parquet'", "b/' STORED AS PARQUET", "c/' STORED AS PARQUET PARTITIONED BY (k)"]
    {
        let error = failure(&context, &format!("COPY ({late_failure}) TO '{top}/{place}")).await;
        assert!(error.contains("Divide by zero"), "{error}");
    }
    assert_eq!(files(folder.path()), [folder.path().join("a.parquet")]);
    assert_eq!(std::fs::read(folder.path().join("a.parquet")).unwrap(), before);

    // One folder cannot be made, which shows only once the other files are visible.
    std::fs::rename(folder.path().join("a.parquet"), folder.path().join("k=1")).unwrap();
    let copy = format!(
        "COPY (SELECT n, n % 3 AS k FROM {SERIES}) TO '{top}/' STORED AS PARQUET PARTITIONED BY (k)"
    );
    assert!(failure(&context, &copy).await.contains("k=1"));
    assert_eq!(files(folder.path()), [folder.path().join("k=1")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_rows_make_an_empty_file_and_no_folder() {
    let script = "COPY (SELECT 1 AS n WHERE false) TO '@/a.parquet';
        COPY (SELECT 1 AS n WHERE false) TO '@/b/' STORED AS PARQUET;
        CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '@/'; SELECT 'rows', count(n) FROM t";
    assert_eq!(agree(script).await, ["0", "0", "rows|0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn row_groups_end_early_where_memory_is_short() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(20 << 20, 1.0).build_arc().unwrap();
    let context = SessionContext::new_with_config_rt(reference().copied_config(), runtime);
    marquetry_datafusion::install(&context).unwrap();
    let wide = "SELECT repeat('x', 1000) || value FROM range(40000)";
    let copy = format!("COPY ({wide}) TO '{}' OPTIONS (compression uncompressed)", path.display());
    assert_eq!(rows(&context, &copy).await.unwrap(), ["40000"]);
    assert!(footer(&path).num_row_groups() > 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_is_cast_to_the_types_that_its_table_declares() {
    let script = format!(
        "COPY (SELECT n::INT AS a, n AS b, to_timestamp_millis(n) AS c, n AS d FROM {SERIES} ORDER BY n)
            TO '@/a.parquet';
        CREATE EXTERNAL TABLE t (a BIGINT, b VARCHAR, c TIMESTAMP, d BIGINT, absent INT)
            STORED AS PARQUET LOCATION '@/a.parquet';
        SELECT max(b), max(a) FROM t;
        SELECT * FROM t WHERE b > '998' AND a < 5000000000 AND d > 5;
        SELECT b FROM t WHERE c < '1970-01-01T00:00:00.0115' ORDER BY b DESC LIMIT 1"
    );
    assert_eq!(
        agree(&script).await,
        ["3000", "9", "999|2999", "999|999|1970-01-01T00:00:00.999|999|null"]
    );
    let as_text = "COPY (SELECT 'é'::BYTEA AS b) TO '@/a.parquet' OPTIONS (skip_arrow_metadata true);
        CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '@/a.parquet' OPTIONS (binary_as_string true);
        SELECT b FROM t WHERE b LIKE '_'";
    assert_eq!(agree(as_text).await, ["1", "é"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn several_locations_make_one_table() {
    let script = "COPY (SELECT 5 AS n) TO '@/a.parquet'; COPY (SELECT 6 AS n) TO '@/b.parquet';
        CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION ('@/a.parquet', '@/b.parquet');
        SELECT sum(n) FROM t";
    assert_eq!(agree(script).await, ["1", "1", "11"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_a_table_would_not_show_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    write_sql(&folder.path().join("a.parquet"), "n", 3, small_pages()).await;
    for (place, statement, words) in [
        ("a.parquet", "INSERT INTO t VALUES (1)", "whole folder"),
        ("a*.parquet", "INSERT INTO t VALUES (1)", "whole folder"),
        ("", "INSERT OVERWRITE t VALUES (1)", "only adds rows"),
        ("", "INSERT INTO t VALUES (NULL)", "null"),
    ] {
        let error = failure(&ours(&folder.path().join(place)).await, statement).await;
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(files(folder.path()).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_found_by_its_value_or_refused() {
    let script = "CREATE EXTERNAL TABLE t (n INT, x DOUBLE) STORED AS PARQUET LOCATION '@/' PARTITIONED BY (x);
        INSERT INTO t VALUES (7, 1.0), (8, 0.0000001);
        SELECT n FROM t WHERE x = 1.0; SELECT n FROM t WHERE x = 0.0000001";
    assert_eq!(agree(script).await, ["2", "7", "8"]);
    let folder = tempfile::tempdir().unwrap();
    for (key, name) in [("now()", "k"), ("1.5::DECIMAL", "k"), ("[1]", "k"), ("1", "année")] {
        let top = folder.path().display();
        let copy = format!(
            "COPY (SELECT 1 AS n, {key} AS {name}) TO '{top}/' STORED AS PARQUET PARTITIONED BY ({name})"
        );
        let error = failure(&installed(), &copy).await;
        assert!(error.contains("a folder"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_has_to_agree_with_its_folders() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("events.parquet");
    let context = installed();
    let place = format!("STORED AS PARQUET LOCATION '{}'", top.display());
    let copy = format!(
        "COPY (SELECT 1 AS n, 2 AS a, 3 AS b) TO '{}/' STORED AS PARQUET PARTITIONED BY (a, b)
            OPTIONS ('execution.keep_partition_by_columns' 'true')",
        top.display()
    );
    rows(&context, &copy).await.unwrap();
    std::fs::write(top.join("a=2/b=3/_committed_1"), "{}").unwrap();
    let declared =
        format!("CREATE EXTERNAL TABLE t (n BIGINT, a BIGINT, b BIGINT) {place} PARTITIONED BY");
    assert!(failure(&context, &format!("{declared} (b, a)")).await.contains("partitions"));
    let inferred = format!("CREATE EXTERNAL TABLE u {place}; INSERT INTO u VALUES (4, 5, 6)");
    assert!(failure(&context, &inferred).await.contains("declare its columns"));
    let script = format!("{declared} (a, b); INSERT INTO t VALUES (4, 5, 6); SELECT * FROM t");
    assert_eq!(rows(&context, &script).await.unwrap(), ["1", "1|2|3", "4|5|6"]);
}

#[cfg(feature = "ballista")]
#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_is_tried_again_repeats_no_rows() {
    use datafusion_proto::bytes::{
        physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
    };
    let folder = tempfile::tempdir().unwrap();
    write_sql(&folder.path().join("from/a.parquet"), "n, n % 3 AS k", 3000, small_pages()).await;
    let context = ours(&folder.path().join("from")).await;
    marquetry_datafusion::install(&context).unwrap();
    let create = format!(
        "SET datafusion.execution.soft_max_rows_per_output_file = 300;
        CREATE EXTERNAL TABLE u (n BIGINT, k BIGINT) STORED AS PARQUET LOCATION '{}/to/' PARTITIONED BY (k)",
        folder.path().display()
    );
    rows(&context, &create).await.unwrap();
    let insert = context.sql("INSERT INTO u SELECT * FROM t").await.unwrap();
    let insert = insert.create_physical_plan().await.unwrap();
    let codec = marquetry_datafusion::BallistaCodec::default();
    for _ in 0..3 {
        let sent = physical_plan_to_bytes_with_extension_codec(insert.clone(), &codec).unwrap();
        let task =
            physical_plan_from_bytes_with_extension_codec(&sent, &context.task_ctx(), &codec);
        datafusion::physical_plan::collect(task.unwrap(), context.task_ctx()).await.unwrap();
    }
    assert_eq!(
        rows(&context, "SELECT count(*), count(DISTINCT n) FROM u").await.unwrap(),
        ["3000|3000"]
    );
}
