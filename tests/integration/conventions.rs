//! A job carries what other programs keep in the footer, or refuses to lose it.

use marquetry::error::ErrorKind::Misuse;
use marquetry::error::Remedy;
use marquetry::evolution::Target;
use marquetry::metadata::KeyValue;
use marquetry::scan::Scan;
use marquetry::write::WriteOptions;
use marquetry::{ParquetFile, col};
use marquetry_format as format;
use marquetry_jobs::merge::{Concat, Rewrite};
use serde_json::{Value as Json, json};

use crate::support::*;

const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";

/// Four rows of `id` and `x`, with one footer key.
fn with_key(key: &str, value: Json) -> ParquetFile {
    let options =
        WriteOptions::default().key_value(KeyValue::new(key, Some(value.to_string().into())));
    open(&write(&batch([("id", integers(0..4)), ("x", integers(4..8))]), options))
}

fn rewritten(scan: Scan) -> ParquetFile {
    output_of!(Rewrite::new(vec![scan]).unwrap(), WriteOptions::default()).unwrap()
}

fn key_of(file: &ParquetFile, key: &str) -> Json {
    serde_json::from_slice(file.metadata().key_value(key).unwrap()).unwrap()
}

fn spark_member(name: &str, spark_type: &str) -> Json {
    json!({"name": name, "type": spark_type, "nullable": false, "metadata": {}})
}

fn from_spark(type_of_x: &str) -> ParquetFile {
    let members = [spark_member("id", "long"), spark_member("x", type_of_x)];
    with_key(SPARK, json!({"type": "struct", "fields": members}))
}

#[test]
fn an_interval_of_spark_stays_one() {
    let interval = "interval day to second";
    let part = rewritten(from_spark(interval).scan().columns(["x"]));
    assert_eq!(key_of(&part, SPARK)["fields"], json!([spark_member("x", interval)]));
    assert_fails(Concat::new(vec![from_spark(interval), from_spark("long")]), Misuse, interval);
}

#[test]
fn a_range_index_of_pandas_keeps_its_labels() {
    let range = json!({"kind": "range", "name": "day", "start": 100, "stop": 140, "step": 10});
    let file = with_key("pandas", json!({"index_columns": [range], "columns": []}));
    assert_eq!(key_of(&rewritten(file.scan()), "pandas")["index_columns"], json!([range]));

    let filtered = rewritten(file.scan().filter(col("id").is_in([1, 3])));
    assert_eq!(key_of(&filtered, "pandas")["index_columns"], json!(["day"]));
    let rows = filtered.scan().batches().unwrap().next().unwrap().unwrap();
    assert_eq!(rows.column("day").unwrap().values::<i64>().unwrap(), [110, 130]);
}

#[test]
fn a_loss_is_refused_until_its_key_is_removed() {
    let key = "parquet.proto.descriptor";
    let job = Rewrite::new(vec![with_key(key, json!("opaque")).scan().columns(["x"])]).unwrap();
    let refusal = job.options(WriteOptions::default()).unwrap_err();
    assert!(refusal.to_string().contains(key), "{refusal}");
    assert_eq!(refusal.remedy(), Some(Remedy::RemoveKey));
    let output = output_of!(job, WriteOptions::default().remove_key_value(key)).unwrap();
    assert_eq!(output.metadata().key_values(), []);
}

#[test]
fn a_logical_type_that_is_not_known_is_carried() {
    let unknown = || Some(format::LogicalType::Unrecognized(99, [0x15, 0x0e].into()));
    let plain = write(&batch([("id", integers(0..4))]), WriteOptions::default());
    let file = open(&tamper(&plain, |footer, _| footer.schema[1].logical_type = unknown()));
    let copies = [
        rewritten(file.scan().filter(col("id").gt(1))),
        rewritten(file.scan().read_as(Target::by_name(file.schema()))),
        output_of!(Concat::new(vec![file.clone()]).unwrap(), WriteOptions::default()).unwrap(),
    ];
    for copy in copies {
        tamper(&copy.source().read_range(0..copy.size()).unwrap(), |footer, _| {
            assert_eq!(footer.schema[1].logical_type, unknown());
        });
    }
    assert_fails(Rewrite::new(vec![file, open(&plain)]), Misuse, "unknown logical type");
}
