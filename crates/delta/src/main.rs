//! Reads every version of the Delta tables named on the command line, through marquetry and through
//! the kernel's default engine, and fails if the rows differ. Then it writes a checkpoint of each
//! table through marquetry, and compares again.
#![forbid(unsafe_code)]

mod handler;

use std::sync::Arc;

use delta_kernel::arrow::{array::RecordBatch, compute::cast, datatypes::Schema};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::{
    Engine, EvaluationHandler, JsonHandler, KernelError, KernelResult, ParquetHandler, Snapshot,
    StorageHandler,
};
use delta_kernel_default_engine::{DefaultEngineBuilder, storage::store_from_url};
use url::Url;

/// An engine with its Parquet handler replaced.
struct OnMarquetry(Arc<dyn Engine>);

impl Engine for OnMarquetry {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        self.0.evaluation_handler()
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        self.0.storage_handler()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        self.0.json_handler()
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(handler::Handler)
    }
}

/// The default engine keeps the names that a file gives the items of lists and the entries of maps.
fn with_nested_names_of(schema: &Arc<Schema>, batch: &RecordBatch) -> KernelResult<RecordBatch> {
    let mut columns = Vec::new();
    for field in schema.fields() {
        let column = &batch[field.name()];
        assert!(column.data_type().equals_datatype(field.data_type()), "{field} has another type");
        columns.push(cast(column, field.data_type())?);
    }
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// Each row as a batch, in the order of the first column, which tells the rows apart.
fn rows(table: &Url, version: u64, engine: &Arc<dyn Engine>) -> KernelResult<Vec<RecordBatch>> {
    let snapshot = Snapshot::builder_for(table).at_version(version).build(&**engine)?;
    let schema: Arc<Schema> = Arc::new(snapshot.schema().as_ref().try_into_arrow()?);
    let mut rows = Vec::new();
    for batch in snapshot.scan_builder().build()?.execute(engine.clone())? {
        let batch = with_nested_names_of(&schema, &batch.try_into_record_batch()?)?;
        rows.extend((0..batch.num_rows()).map(|row| batch.slice(row, 1)));
    }
    rows.sort_by_cached_key(|row| format!("{:?}", row.column(0)));
    Ok(rows)
}

fn main() -> KernelResult<()> {
    for folder in std::env::args().skip(1) {
        let table = delta_kernel::try_parse_uri(&folder)?;
        let theirs: Arc<dyn Engine> =
            Arc::new(DefaultEngineBuilder::new(store_from_url(&table)?).build());
        let ours: Arc<dyn Engine> = Arc::new(OnMarquetry(theirs.clone()));
        let latest = Snapshot::builder_for(&table).build(&*ours)?;
        let mut expected = Vec::new();
        for version in 0..=latest.version() {
            expected = rows(&table, version, &theirs)?;
            let found = rows(&table, version, &ours)?;
            assert_eq!(found.len(), expected.len(), "{folder} at version {version}");
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found, expected, "{folder} at version {version}");
            }
        }
        match latest.checkpoint(&*ours, None) {
            Err(KernelError::Unsupported(why)) => println!("{folder}: no checkpoint: {why}"),
            written => _ = written?,
        }
        for engine in [&theirs, &ours] {
            assert!(rows(&table, latest.version(), engine)? == expected, "{folder}'s checkpoint");
        }
        assert!(!expected.is_empty(), "{folder} has no rows");
        println!("{folder}: {} versions agree; {} rows", latest.version() + 1, expected.len());
    }
    Ok(())
}
