//! Times whole workloads beside DataFusion's own reader, and copying beside its own writer. It prints
//! JSON lines. `scripts/bench.sh` runs it.
//!
//! | Call | Does |
//! |---|---|
//! | `bench make FOLDER CLICKS_FILE` | Writes a workload for each of TPC-H and `clicks`, in Snappy and in zstd |
//! | `bench run WORKLOAD` | Times a folder of tables, on the queries in its `queries` |
//! | `bench copy FILE` | Times the writing of a TPC-H `lineitem` |
//!
//! `ROUNDS` sets how often a query is timed. To profile, `WHO` and `QUERIES` choose by name.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::error::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::{SessionConfig, SessionContext};

#[path = "../../../datafusion/tests/sql/queries.rs"]
mod queries;

/// DataFusion's reader gives a row group to one core, so each table needs several.
const ROW_GROUP_ROWS: usize = 122_880;

const UNCACHED: &str = "marquetry";
const FIRST_RUN: &str = "marquetry, first run";
const SECOND_RUN: &str = "marquetry, second run";
const THEIRS: &str = "DataFusion";
const ROW_FILTER: &str = "DataFusion, row filter";

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["make", folder, clicks] => make(Path::new(folder), clicks),
        ["run", workload] => run(Path::new(workload)).await,
        ["copy", lineitem] => compare_writers(lineitem).await,
        _ => panic!("the first lines of bench.rs list the calls"),
    }
}

/// The files are written by arrow-rs, with its defaults but for the codec and the row groups.
fn make(folder: &Path, clicks: &str) -> Result<()> {
    use {tpchgen::generators::*, tpchgen_arrow::*};
    let write = |workload: &str, table: &str, rows: &mut dyn RecordBatchReader| -> Result<()> {
        let mut writers = Vec::new();
        for (name, codec) in
            [("snappy", Compression::SNAPPY), ("zstd", Compression::ZSTD(ZstdLevel::try_new(3)?))]
        {
            let folder = folder.join(format!("{workload}.{name}"));
            fs::create_dir_all(folder.join("queries"))?;
            let queries: Vec<String> = match workload {
                "tpch" => (1..=22).map(queries::tpch).collect(),
                _ => include_str!("../clicks.sql").lines().skip(1).map(str::to_owned).collect(),
            };
            for (sql, number) in queries.iter().zip(1..) {
                fs::write(folder.join(format!("queries/Q{number:02}.sql")), sql)?;
            }
            let options = WriterProperties::builder()
                .set_compression(codec)
                .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
            let file = File::create(folder.join(format!("{table}.parquet")))?;
            writers.push(ArrowWriter::try_new(file, rows.schema(), Some(options.build()))?);
        }
        for batch in rows {
            let batch = batch?;
            writers.iter_mut().try_for_each(|writer| writer.write(&batch))?;
        }
        Ok(writers.into_iter().try_for_each(|writer| writer.close().map(drop))?)
    };
    write("clicks", "clicks", &mut ParquetRecordBatchReader::try_new(File::open(clicks)?, 8192)?)?;
    write("tpch", "customer", &mut CustomerArrow::new(CustomerGenerator::new(1.0, 1, 1)))?;
    write("tpch", "lineitem", &mut LineItemArrow::new(LineItemGenerator::new(1.0, 1, 1)))?;
    write("tpch", "nation", &mut NationArrow::new(NationGenerator::new(1.0, 1, 1)))?;
    write("tpch", "orders", &mut OrderArrow::new(OrderGenerator::new(1.0, 1, 1)))?;
    write("tpch", "part", &mut PartArrow::new(PartGenerator::new(1.0, 1, 1)))?;
    write("tpch", "partsupp", &mut PartSuppArrow::new(PartSuppGenerator::new(1.0, 1, 1)))?;
    write("tpch", "region", &mut RegionArrow::new(RegionGenerator::new(1.0, 1, 1)))?;
    write("tpch", "supplier", &mut SupplierArrow::new(SupplierGenerator::new(1.0, 1, 1)))
}

/// The name and the path of each file in `folder` that has `extension`, in order.
fn files(folder: &Path, extension: &str) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|own| own == extension) {
            files.push((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), path));
        }
    }
    files.sort();
    Ok(files)
}

fn is_chosen(variable: &str, name: &str) -> bool {
    std::env::var(variable).map_or(true, |chosen| chosen.split(';').any(|one| one == name))
}

async fn session(who: &str, workload: &Path) -> Result<SessionContext> {
    let config = SessionConfig::new()
        .set_bool("datafusion.execution.parquet.pushdown_filters", who == ROW_FILTER);
    let context = SessionContext::new_with_config(config);
    if ![THEIRS, ROW_FILTER].contains(&who) {
        marquetry_datafusion::install(&context)?;
    }
    if who == UNCACHED {
        marquetry_datafusion::set_cache_capacity(&context, 0);
    }
    for (table, path) in files(workload, "parquet")? {
        context
            .sql(&format!(
                "CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION '{}'",
                path.display()
            ))
            .await?;
    }
    Ok(context)
}

async fn execute(context: &SessionContext, script: &str) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for statement in script.trim().split_terminator(';') {
        batches.extend(context.sql(statement).await?.collect().await?);
    }
    Ok(batches)
}

/// Some of TPC-H's orders leave ties.
fn sorted_lines(batches: &[RecordBatch]) -> Result<Vec<String>> {
    let mut lines =
        Vec::from_iter(pretty_format_batches(batches)?.to_string().lines().map(str::to_owned));
    lines.sort();
    Ok(lines)
}

/// In each round the contenders take turns at each query. The first run has a new session and so an
/// empty cache, and the second run has a session that has been through all the queries once.
async fn run(workload: &Path) -> Result<()> {
    let mut queries = Vec::new();
    for (name, path) in files(&workload.join("queries"), "sql")? {
        if is_chosen("QUERIES", &name) {
            queries.push((name, fs::read_to_string(path)?));
        }
    }
    let mut contenders = Vec::new();
    for who in [UNCACHED, THEIRS, FIRST_RUN, ROW_FILTER, SECOND_RUN] {
        if is_chosen("WHO", who) {
            contenders.push((
                who,
                session(who, workload).await?,
                vec![f64::INFINITY; queries.len()],
            ));
        }
    }
    let mut answers = vec![None; queries.len()];
    for round in 0..std::env::var("ROUNDS").map_or(5, |rounds| rounds.parse().expect("a number")) {
        for (who, context, _) in &mut contenders {
            if [FIRST_RUN, SECOND_RUN].contains(who) {
                *context = session(who, workload).await?;
            }
            for (_, sql) in queries.iter().filter(|_| *who == SECOND_RUN) {
                execute(context, sql).await?;
            }
        }
        for (index, (name, sql)) in queries.iter().enumerate() {
            for (who, context, best) in &mut contenders {
                let start = Instant::now();
                let batches = execute(context, sql).await?;
                best[index] = best[index].min(start.elapsed().as_secs_f64() * 1e3);
                if round == 0 {
                    let answer = sorted_lines(&batches)?;
                    assert!(
                        *answers[index].get_or_insert_with(|| answer.clone()) == answer,
                        "{who} differs on {name}"
                    );
                }
            }
        }
    }
    let section = format!("sql {}", workload.file_name().unwrap_or_default().display());
    for (index, (name, _)) in queries.iter().enumerate() {
        for (who, _, best) in &contenders {
            record(&section, name, who, best[index]);
        }
    }
    Ok(())
}

fn record(section: &str, case: &str, who: &str, value: f64) {
    println!(r#"{{"section": "{section}", "case": "{case}", "who": "{who}", "value": {value}}}"#);
}

/// Both copy the same batches in memory, with the session's default options.
async fn compare_writers(lineitem: &str) -> Result<()> {
    let rows = SessionContext::new().read_parquet(lineitem, Default::default()).await?;
    let table = rows.cache().await?.into_view();
    let sessions = [("marquetry", SessionContext::new()), ("DataFusion", SessionContext::new())];
    marquetry_datafusion::install(&sessions[0].1)?;
    for (_, session) in &sessions {
        session.register_table("lineitem", table.clone())?;
    }
    for (case, place) in [
        ("to one file", "a.parquet'"),
        ("to a folder", "' STORED AS PARQUET"),
        ("to 7 partitions", "' STORED AS PARQUET PARTITIONED BY (l_shipmode)"),
    ] {
        let mut best = [f64::INFINITY; 2];
        for (index, (_, session)) in sessions.iter().enumerate().cycle().take(2 * 5) {
            let folder = tempfile::tempdir()?;
            let copy = format!("COPY lineitem TO '{}/{place}", folder.path().display());
            let start = Instant::now();
            session.sql(&copy).await?.collect().await?;
            best[index] = best[index].min(start.elapsed().as_secs_f64() * 1e3);
        }
        for ((who, _), time) in sessions.iter().zip(best) {
            record("sql write", case, who, time);
        }
    }
    Ok(())
}
