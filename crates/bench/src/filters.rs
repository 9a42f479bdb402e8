//! Filtered scans beside DuckDB, Polars and ClickHouse. `FILTERS` names a file whose lines are a
//! file's stem, the columns to read with commas between them, and a filter, with tabs between the
//! three.

use std::hint::black_box;
use std::path::Path;

use marquetry::ParquetFile;
use marquetry::predicate::Predicate;
use serde_json::json;

use crate::python::Python;
use crate::race::{Race, Result, checks_answers, name_of};

/// Runs the filters that are for this file.
pub fn compare(section: &str, path: &Path) -> Result {
    let name = name_of(path);
    for line in std::fs::read_to_string(std::env::var("FILTERS")?)?.lines() {
        let [file, columns, filter] = Vec::from_iter(line.split('\t'))[..] else {
            return Err(format!("a filter's line does not have three parts: {line}").into());
        };
        if file == name {
            race(section, path, &Vec::from_iter(columns.split(',')), filter)?;
        }
    }
    Ok(())
}

fn race(section: &str, path: &Path, columns: &[&str], filter: &str) -> Result {
    let count_ours = || -> Result<u64> {
        let scan = ParquetFile::open(path)?.scan().threads(1).columns(columns.iter().copied());
        let mut rows = 0;
        for batch in scan.filter(filter.parse::<Predicate>()?).batches()? {
            rows += black_box(batch?).len() as u64;
        }
        Ok(rows)
    };
    let python = Python::start()?;
    let arguments = json!({"path": path, "columns": columns, "where": filter});
    if checks_answers() {
        for function in ["read_duckdb", "read_polars", "count_clickhouse"] {
            if python.call(function, &arguments)?.count != count_ours()? {
                return Err(format!("{function} finds other rows for {filter}").into());
            }
        }
    }
    Race::new()
        .with("marquetry", || count_ours().map(drop))
        .with_own_clock("DuckDB", || python.time("read_duckdb", &arguments))
        .with_own_clock("Polars", || python.time("read_polars", &arguments))
        .with_own_clock("ClickHouse", || python.time("read_clickhouse", &arguments))
        .run(section, &format!("{}: `{filter:.60}`", name_of(path)))
}
