//! Times queries on a TPC-H `lineitem` file beside DataFusion's own reader, with that reader's row
//! filter off and on, and prints JSON lines. `scripts/bench.sh` runs it.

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
            println!(r#"{{"section": "sql", "case": "{case}", "who": "{who}", "value": {time}}}"#);
        }
    }
    Ok(())
}
