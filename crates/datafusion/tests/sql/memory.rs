//! What a write holds in memory does not grow with its output.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::ObjectStore;
use datafusion::object_store::memory::InMemory;
use datafusion::prelude::SessionContext;
use futures::StreamExt;

use crate::support::*;

/// 24 MB go through a pool of 4 MB: into partitions, and into files that end one after another.
#[tokio::test(flavor = "multi_thread")]
async fn a_copy_may_be_far_larger_than_the_memory_pool() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(InMemory::new());
    for top in [folder.path().to_str().unwrap(), "mem://store"] {
        let runtime = RuntimeEnvBuilder::new().with_memory_limit(4 << 20, 1.0).build_arc().unwrap();
        let context = SessionContext::new_with_config_rt(reference().copied_config(), runtime);
        context.register_object_store(&"mem://store".parse().unwrap(), store.clone());
        marquetry_datafusion::install(&context).unwrap();
        let copy = |key: &str, place: &str, clauses: &str| {
            format!(
                "SET datafusion.execution.soft_max_rows_per_output_file = 10000;
                COPY (SELECT repeat('x', 200) || value AS text, {key} AS k FROM range(120000))
                TO '{top}/{place}/' STORED AS PARQUET {clauses} OPTIONS (compression uncompressed)"
            )
        };
        let error = rows(&context, &copy("1 / (119999 - value)", "failed", "")).await.unwrap_err();
        assert!(error.to_string().contains("Divide by zero"), "{error}");
        assert_eq!(store.list(Some(&"failed".into())).count().await, 0);
        assert_eq!(
            std::fs::read_dir(folder.path().join("failed")).into_iter().flatten().count(),
            0
        );

        for (place, clauses) in [("partitions", "PARTITIONED BY (k)"), ("files", "")] {
            let script = format!(
                "{}; CREATE EXTERNAL TABLE {place} STORED AS PARQUET LOCATION '{top}/{place}/';
                SELECT count(*), sum(substr(text, 201)::INT) FROM {place}",
                copy("value % 8", place, clauses)
            );
            assert_eq!(rows(&context, &script).await.unwrap(), ["120000", "120000|7199940000"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_fails_if_its_hidden_file_is_removed() {
    use datafusion::arrow::datatypes::DataType::Int64;
    use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("out");
    let context = reference();
    marquetry_datafusion::install(&context).unwrap();
    let copy = format!(
        "COPY (SELECT sweep(value) FROM range(1000000)) TO '{}/a.parquet' OPTIONS (max_row_group_size 50000, compression uncompressed)",
        top.display()
    );
    let sweep = move |arguments: &[ColumnarValue]| {
        for entry in std::fs::read_dir(&top).into_iter().flatten().flatten() {
            _ = std::fs::remove_file(entry.path());
        }
        Ok(arguments[0].clone())
    };
    context.register_udf(create_udf(
        "sweep",
        vec![Int64],
        Int64,
        Volatility::Volatile,
        Arc::new(sweep),
    ));
    let error = rows(&context, &copy).await.unwrap_err().to_string();
    assert!(error.contains("a.parquet"), "{error}");
    assert!(!folder.path().join("out/a.parquet").exists());
}
