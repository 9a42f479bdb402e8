//! Times queries on a TPC-H `lineitem` file beside DataFusion's own reader, with that reader's row
//! filter off and on, and its copying beside DataFusion's own writer. It prints JSON lines.
//! `scripts/bench.sh` runs it.

use std::time::Instant;

use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};

#[path = "../tests/sql/queries.rs"]
mod queries;

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args().nth(1).expect("the path of a lineitem file");
    let session = |filters_rows| {
        let config = SessionConfig::new()
            .set_bool("datafusion.execution.parquet.pushdown_filters", filters_rows);
        SessionContext::new_with_config(config)
    };
    let sessions = [
        ("marquetry", session(false)),
        ("DataFusion", session(false)),
        ("DataFusion, row filter", session(true)),
    ];
    marquetry_datafusion::register(&sessions[0].1, "lineitem", &path).await?;
    // Both readers run with dynamic filters, which are safe in a session of one kind of table.
    sessions[0].1.sql("SET datafusion.optimizer.enable_dynamic_filter_pushdown = true").await?;
    for (_, session) in &sessions[1..] {
        session.register_parquet("lineitem", &path, Default::default()).await?;
    }
    let top =
        "SELECT * FROM lineitem ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber LIMIT 10";
    for (case, sql) in [("Q1", &*queries::tpch(1)), ("Q6", &queries::tpch(6)), ("top 10", top)] {
        let (mut best, mut expected) = ([f64::INFINITY; 3], None);
        for (index, (_, session)) in sessions.iter().enumerate().cycle().take(3 * 12) {
            let start = Instant::now();
            let batches = session.sql(sql).await?.collect().await?;
            best[index] = best[index].min(start.elapsed().as_secs_f64() * 1e3);
            let found = pretty_format_batches(&batches)?.to_string();
            assert_eq!(*expected.get_or_insert_with(|| found.clone()), found);
        }
        for ((who, _), time) in sessions.iter().zip(best) {
            record("sql", case, who, time);
        }
    }
    compare_writers(&sessions[1].1).await
}

fn record(section: &str, case: &str, who: &str, value: f64) {
    println!(r#"{{"section": "{section}", "case": "{case}", "who": "{who}", "value": {value}}}"#);
}

/// Both copy the same batches in memory, with the session's default options.
async fn compare_writers(reader: &SessionContext) -> Result<()> {
    let table = reader.table("lineitem").await?.cache().await?.into_view();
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
