//! Plugs an index that lives outside the file into a scan: here, the rows of each driver.

use std::collections::HashMap;

use marquetry::predicate::Test;
use marquetry::prune::{Context, Pruner, Step};
use marquetry::selection::{AccessPlan, RowSelection};
use marquetry::{ParquetFile, Result, col};

struct DriverIndex(HashMap<&'static str, Vec<u64>>);

impl DriverIndex {
    /// The file's rows that may pass `test`, or `None` if the index cannot tell.
    fn rows_for(&self, test: &Test) -> Result<Option<RowSelection>> {
        let applies = *test.column().path() == "driver.name".into() && !test.accepts_null();
        let Some(names) = test.values().filter(|_| applies) else { return Ok(None) };
        let rows = names.iter::<&str>()?.flatten().filter_map(|name| self.0.get(name)).flatten();
        Ok(Some(RowSelection::from_ranges(rows.map(|&row| row..row + 1))))
    }
}

impl Pruner for DriverIndex {
    fn name(&self) -> &str {
        "driver_index"
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut plan = plan.clone();
        if let Some(rows) = context.filter().candidates(|test| self.rows_for(test))? {
            plan.select_file_rows(&rows)?;
        }
        Ok(Step::Done(plan))
    }
}

fn main() -> Result<()> {
    let index =
        DriverIndex([("Ada", vec![0, 2, 6]), ("Bo", vec![1, 5]), ("Cy", vec![4, 7])].into());
    let scan = ParquetFile::open("testdata/trips.parquet")?.scan().columns(["id"]);
    let mut batches = scan.filter(col("driver.name").eq("Bo")).add_pruner(index).batches()?;
    for batch in &mut batches {
        assert_eq!(batch?.column("id")?.values::<i64>()?, [2, 6]);
    }
    let pruned = batches.metrics().rows_pruned_by("driver_index");
    println!("the index ruled out {pruned} rows");
    assert_eq!(pruned, 6);
    Ok(())
}
