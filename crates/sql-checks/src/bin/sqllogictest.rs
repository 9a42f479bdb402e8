//! Runs `.slt` files with DataFusion's own Parquet code and with marquetry, and fails if a record
//! passes only with DataFusion's. `scripts/sqllogictest.sh` sets up the folder that it runs in.

use std::error::Error;
use std::path::Path;

use datafusion_sqllogictest::{
    DFColumnType, DataFusion, TestContext, df_value_validator, setup_scratch_dir, value_normalizer,
};
use indicatif::ProgressBar;
use sqllogictest::{Record, Runner, strict_column_validator};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A record that is known to pass only with DataFusion's own code.
struct Exception {
    file: &'static str,
    sql: &'static str,
    reason: &'static str,
}

const EXCEPTIONS: [Exception; 3] = [
    Exception {
        file: "/parquet.slt",
        sql: "select * from int96_from_spark",
        reason: "It expects values that have overflowed: the year 1816 for 9999, and a negative count for the \
                 year 290000. We give the true value, or an error if the unit cannot hold it.",
    },
    Exception {
        file: "/encrypted_parquet.slt",
        sql: "SELECT * FROM parquet_table",
        reason: "It expects arrow-rs's words for a missing key. Our error names the file and the option.",
    },
    Exception {
        file: "/insert.slt",
        sql: "insert into bad_new_empty_table values (1);",
        reason: "It expects an error for a new folder whose name has no slash at the end. We make the folder.",
    },
];
/// In records: the first exception is run at three settings.
const MOST_EXCEPTED: usize = 5;

/// A statement or a query that has been run.
struct Outcome {
    sql: String,
    failure: Option<String>,
}

async fn run(path: &Path, uses_marquetry: bool) -> Result<Vec<Outcome>> {
    let name = path.strip_prefix("test_files")?;
    let tables = TestContext::try_new_for_test_file(name).await.ok_or("a feature is missing")?;
    let context = tables.session_ctx();
    if uses_marquetry {
        marquetry_datafusion::install(context)?;
    }
    setup_scratch_dir(name)?;
    let mut runner = Runner::new(|| async {
        Ok(DataFusion::new(context.clone(), name.to_owned(), ProgressBar::hidden()))
    });
    runner.add_label("Datafusion");
    runner.with_column_validator(strict_column_validator);
    runner.with_normalizer(value_normalizer);
    runner.with_validator(df_value_validator);

    let mut outcomes = Vec::new();
    for record in sqllogictest::parse_file::<DFColumnType>(path)? {
        let sql = match &record {
            Record::Statement { sql, .. } | Record::Query { sql, .. } => Some(sql.clone()),
            Record::Halt { .. } => break,
            _ => None,
        };
        let failure = runner.run_async(record).await.err().map(|error| error.to_string());
        outcomes.extend(sql.map(|sql| Outcome { sql, failure }));
    }
    Ok(outcomes)
}

fn is_explain(sql: &str) -> bool {
    let code = sql.lines().map(str::trim).find(|line| !line.starts_with("--"));
    code.is_some_and(|line| line.to_lowercase().starts_with("explain"))
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut records = 0;
    let mut passed_by_datafusion = 0;
    let mut passed_by_both = 0;
    let mut plans = 0;
    let mut excepted = 0;
    for file in std::env::args().skip(1) {
        let theirs = run(Path::new(&file), false).await?;
        let ours = run(Path::new(&file), true).await?;
        records += theirs.len();
        for (_, ours) in theirs.iter().zip(ours).filter(|(theirs, _)| theirs.failure.is_none()) {
            passed_by_datafusion += 1;
            let exception = EXCEPTIONS.iter().find(|known| {
                file.ends_with(known.file) && ours.sql == known.sql && ours.failure.is_some()
            });
            match (&ours.failure, exception) {
                (None, _) => passed_by_both += 1,
                (Some(failure), _)
                    if is_explain(&ours.sql) && failure.starts_with("query result mismatch") =>
                {
                    plans += 1
                }
                (Some(_), Some(known)) => {
                    excepted += 1;
                    println!("exception in {file}: {}\n    {}\n", known.sql, known.reason);
                }
                (Some(failure), None) => println!("FAILED {failure}"),
            }
        }
    }
    let failed = passed_by_datafusion - passed_by_both - plans - excepted;
    println!("{records} records, of which {passed_by_datafusion} pass with DataFusion's reader");
    println!("Of those, with marquetry:");
    println!("{passed_by_both:6} pass");
    println!("{plans:6} are an EXPLAIN that shows another plan");
    println!("{excepted:6} are listed exceptions");
    println!("{failed:6} fail");
    if failed > 0 || excepted > MOST_EXCEPTED || passed_by_both == 0 {
        std::process::exit(1);
    }
    Ok(())
}
