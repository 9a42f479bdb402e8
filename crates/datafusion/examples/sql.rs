//! Runs the SQL statements on standard input through marquetry, and prints each result as CSV with no
//! header. It stops at the first error.
//!
//! ```sh
//! echo "SELECT payment, count(*) FROM '../../testdata/trips.parquet' GROUP BY 1" | cargo run --example sql
//! ```

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::csv::WriterBuilder;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::DFParser;
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<()> {
    let config = SessionConfig::new().with_information_schema(true);
    let context = SessionContext::new_with_config(config).enable_url_table();
    marquetry_datafusion::install(&context)?;
    let script = io::read_to_string(io::stdin())?;
    let mut output = io::stdout().lock();
    for statement in DFParser::parse_sql(script.trim_start_matches('\u{feff}'))? {
        let plan = context.state().statement_to_plan(statement).await?;
        let mut batches = context.execute_logical_plan(plan).await?.execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            print(&batch, &mut output)?;
        }
    }
    Ok(())
}

/// The CSV writer takes no lists, maps or structs, so those are given to it as text.
fn print(batch: &RecordBatch, output: impl Write) -> Result<()> {
    if batch.num_columns() == 0 {
        return Ok(());
    }
    let mut columns = Vec::new();
    for mut column in batch.columns().iter().cloned() {
        if column.data_type().is_nested() {
            let formatter = ArrayFormatter::try_new(&column, &FormatOptions::default())?;
            let rows = (0..column.len()).map(|row| formatter.value(row).try_to_string());
            let text: ArrayRef = Arc::new(StringArray::from(rows.collect::<Result<Vec<_>, _>>()?));
            drop(formatter);
            column = text;
        }
        columns.push(("", column));
    }
    Ok(WriterBuilder::new()
        .with_header(false)
        .build(output)
        .write(&RecordBatch::try_from_iter(columns)?)?)
}
