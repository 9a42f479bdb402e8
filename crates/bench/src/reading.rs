//! Reading whole files.

use std::fs::File;
use std::path::Path;

use marquetry::types::Bytes;
use marquetry::{Cache, OpenOptions, ParquetFile};
use memmap2::Mmap;
use serde_json::json;

use crate::floor::read_and_store;
use crate::python::Python;
use crate::race::{Race, Result, name_of, record};
use crate::readers::{all_of, best_schema, drain, keep, ours, theirs};

pub fn beside_arrow(section: &str, path: &Path) -> Result {
    let schema = best_schema(path)?;
    Race::new()
        .with("arrow-rs", || drain(theirs(path, &schema)?))
        .with("marquetry", || drain(all_of(path, &schema, 1)?))
        .run(section, &name_of(path))
}

pub fn beside_the_floor(path: &Path) -> Result {
    let schema = best_schema(path)?;
    Race::new()
        .with("arrow-rs", || drain(theirs(path, &schema)?))
        .with("marquetry", || drain(all_of(path, &schema, 1)?))
        .with("marquetry, mapped", || drain(ours(mapped(path)?.scan().threads(1), &schema)?))
        .with("floor", || read_and_store(path))
        .run("read", &name_of(path))
}

/// A repeated scan of a file that stays open, and fits its cache.
pub fn from_the_cache(path: &Path) -> Result {
    let schema = best_schema(path)?;
    let file = OpenOptions::default().cache(Cache::new(2 << 30)).open(path)?;
    drain(ours(file.scan().threads(1), &schema)?)?;
    let mut again = ours(file.scan().threads(1), &schema)?;
    again.by_ref().try_for_each(|batch| batch.map(drop))?;
    record("cached bytes", &name_of(path), "marquetry", again.metrics().bytes_read as f64);
    Race::new()
        .with("arrow-rs", || drain(theirs(path, &schema)?))
        .with("marquetry", || drain(ours(file.scan().threads(1), &schema)?))
        .run("cached", &name_of(path))
}

fn mapped(path: &Path) -> Result<ParquetFile> {
    // SAFETY: nothing changes the benchmark's files while it runs.
    let map = unsafe { Mmap::map(&File::open(path)?)? };
    Ok(ParquetFile::new(Bytes::from_owner(map))?)
}

/// Polars and pyarrow keep the whole table, so they are held against us doing the same.
pub fn beside_python(path: &Path) -> Result {
    let schema = best_schema(path)?;
    let python = Python::start()?;
    let arguments = json!({"path": path});
    Race::new()
        .with("marquetry", || drain(all_of(path, &schema, 1)?))
        .with_own_clock("DuckDB", || python.time("read_duckdb", &arguments))
        .with_own_clock("ClickHouse", || python.time("read_clickhouse", &arguments))
        .with("marquetry, kept", || keep(all_of(path, &schema, 1)?).map(drop))
        .with_own_clock("Polars", || python.time("read_polars", &arguments))
        .with_own_clock("pyarrow", || python.time("read_pyarrow", &arguments))
        .run("peers", &name_of(path))
}

/// Two scans at once show what the machine gives two threads that share nothing.
pub fn on_two_threads(path: &Path) -> Result {
    let schema = best_schema(path)?;
    let scan = || all_of(path, &schema, 1).and_then(drain).map_err(|error| error.to_string());
    let two_scans = || {
        std::thread::scope(|scope| {
            let other = scope.spawn(scan);
            scan().and(other.join().unwrap_or(Err("a scan panicked".into())))
        })
    };
    Race::new()
        .with("marquetry", || drain(all_of(path, &schema, 2)?))
        .with("one thread", || drain(all_of(path, &schema, 1)?))
        .with("two scans at once", || Ok(two_scans()?))
        .run("threads", &name_of(path))
}

/// The peak of a process that has done nothing but one streaming read, in MB.
pub fn peak_memory(path: &Path) -> Result {
    ParquetFile::open(path)?.scan().threads(2).batches()?.try_for_each(|batch| batch.map(drop))?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))
        .ok_or("no peak is reported")?;
    record("memory", &name_of(path), "marquetry", peak.parse::<f64>()? * 1024.0 / 1e6);
    Ok(())
}
