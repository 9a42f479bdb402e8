use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use marquetry::write::WriteOptions;
use marquetry_arrow::v59::ArrowWriter;

/// Three partitions, and even small files are shared out among them.
pub fn session() -> SessionContext {
    let config = SessionConfig::new().with_target_partitions(3).with_batch_size(500);
    SessionContext::new_with_config(config.with_repartition_file_min_size(1))
}

/// A session for expected values. DataFusion's dynamic filters can change an answer.
pub fn reference() -> SessionContext {
    let config = SessionConfig::new()
        .with_target_partitions(1)
        .set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false);
    SessionContext::new_with_config(config)
}

pub fn small_pages() -> WriteOptions {
    WriteOptions::default().all_columns(|column| column.page_rows(512))
}

pub fn write(path: &Path, batches: &[RecordBatch], options: WriteOptions) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = ArrowWriter::create(path, batches[0].schema_ref(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
}

/// The rows of `sql`, in which `n` counts through `0..rows`.
pub async fn generate(sql: &str, rows: usize) -> Vec<RecordBatch> {
    let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    let sql = format!("SELECT {sql} FROM (SELECT value AS n FROM range({rows}))");
    context.sql(&sql).await.unwrap().collect().await.unwrap()
}

/// Writes the rows that [`generate`] gives.
pub async fn write_sql(path: &Path, sql: &str, rows: usize, options: WriteOptions) {
    write(path, &generate(sql, rows).await, options);
}

/// Writes each table as a folder of two files, and returns their names.
pub fn write_tpch(folder: &Path) -> Vec<&'static str> {
    use {tpchgen::generators::*, tpchgen_arrow::*};
    macro_rules! tables {
        ($($name:literal: $arrow:ident($generator:ident), $parts:literal;)*) => {vec![$({
            for part in 1..=$parts {
                let rows: Box<dyn RecordBatchReader> = Box::new($arrow::new($generator::new(0.01, part, $parts)));
                let options = small_pages().row_group_rows(20_000);
                write(&folder.join(format!("{}/{part}.parquet", $name)), &Vec::from_iter(rows.map(|batch| batch.unwrap())), options);
            }
            $name
        }),*]};
    }
    tables! {
        "customer": CustomerArrow(CustomerGenerator), 2;
        "lineitem": LineItemArrow(LineItemGenerator), 2;
        "nation": NationArrow(NationGenerator), 1;
        "orders": OrderArrow(OrderGenerator), 2;
        "part": PartArrow(PartGenerator), 2;
        "partsupp": PartSuppArrow(PartSuppGenerator), 2;
        "region": RegionArrow(RegionGenerator), 1;
        "supplier": SupplierArrow(SupplierGenerator), 1;
    }
}

pub fn text(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let row = |batch: &RecordBatch, row| {
        let cells = batch
            .columns()
            .iter()
            .map(|array| ArrayFormatter::try_new(array, &options).unwrap().value(row).to_string());
        Vec::from_iter(cells).join("|")
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|index| row(batch, index))).collect()
}

/// The rows of every statement, sorted.
pub async fn rows(context: &SessionContext, sql: &str) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for statement in sql.split_terminator(';') {
        rows.extend(text(&context.sql(statement).await?.collect().await?));
    }
    rows.sort();
    Ok(rows)
}

pub async fn register(context: &SessionContext, name: &str, url: &str) {
    marquetry_datafusion::register(context, name, url).await.unwrap();
}

/// Leaves the session without a guard.
pub async fn register_unguarded(context: &SessionContext, name: &str, url: &str) {
    let table = marquetry_datafusion::ParquetTable::open(&context.state(), url).await.unwrap();
    context.register_table(name, std::sync::Arc::new(table)).unwrap();
}

pub async fn ours(path: &Path) -> SessionContext {
    let context = session();
    register(&context, "t", path.to_str().unwrap()).await;
    context
}

/// Our session and theirs, with the same tables.
pub struct Both(pub [SessionContext; 2]);

impl Both {
    pub async fn open(folder: &Path, tables: &[&str]) -> Self {
        let ours = session();
        let theirs = reference();
        for name in tables {
            let path = folder.join(name).to_str().unwrap().to_owned();
            register(&ours, name, &path).await;
            theirs.register_parquet(*name, &path, Default::default()).await.unwrap();
        }
        Self([ours, theirs])
    }

    /// Gives our session the files at `path`, and theirs the same rows in memory.
    pub async fn add(&self, name: &str, path: &Path, batches: &[RecordBatch]) {
        register(&self.0[0], name, path.to_str().unwrap()).await;
        let table = MemTable::try_new(batches[0].schema(), vec![batches.to_vec()]).unwrap();
        self.0[1].register_table(name, Arc::new(table)).unwrap();
    }

    /// Returns how many rows both gave.
    pub async fn agree(&self, sql: &str) -> usize {
        let found = rows(&self.0[0], sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let expected =
            rows(&self.0[1], sql).await.unwrap_or_else(|error| panic!("theirs, {sql}: {error}"));
        let difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((difference, found.len()), (None, expected.len()), "{sql}");
        found.len()
    }
}

/// A query that has run.
pub struct Run {
    pub rows: Vec<String>,
    pub plan: Arc<dyn ExecutionPlan>,
}

impl Run {
    pub async fn of(context: &SessionContext, sql: &str) -> Self {
        let plan = context.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
        Self {
            rows: text(
                &datafusion::physical_plan::collect(plan.clone(), context.task_ctx())
                    .await
                    .unwrap(),
            ),
            plan,
        }
    }

    pub fn metric(&self, name: &str) -> usize {
        let mut scan = &self.plan;
        while let [first, ..] = scan.children()[..] {
            // A join's last child is the side that it probes, and a subquery comes after its query.
            scan = if scan.name() == "ScalarSubqueryExec" {
                first
            } else {
                scan.children().pop().unwrap()
            };
        }
        scan.metrics().unwrap().sum_by_name(name).unwrap().as_usize()
    }

    pub fn has(&self, words: &str) -> bool {
        datafusion::physical_plan::displayable(&*self.plan).indent(true).to_string().contains(words)
    }
}
