//! Where `INSERT INTO` and `COPY … TO` send their rows.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::FileSinkConfig;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::TaskContext;
use datafusion::execution::cache::cache_manager::{CacheManager, TableScopedPath};

use datafusion::logical_expr::dml::InsertOp;
use datafusion::object_store::path::Path;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, SendableRecordBatchStream,
};
use futures::TryStreamExt;
use marquetry::schema::{ColumnPath, Schema};
use marquetry::write::{FileWriter, SortKey, WriteOptions};
use marquetry_arrow::v59::WriteConverter;

use crate::crypto::Encryptor;
use crate::intake::read_ahead;
use crate::listing::without_secrets;
use crate::output::{Naming, Output, Template};
use crate::partitions::Partitions;
use crate::{external, options};

/// All that a write is planned from.
pub struct Job {
    pub config: FileSinkConfig,
    pub options: TableParquetOptions,
    /// In the files' names. It is part of the plan, so that every try of a task has the same.
    pub id: String,
}

pub struct Sink {
    pub job: Job,
    partitions: Partitions,
    converter: WriteConverter,
    options: WriteOptions,
    /// How often this very plan has been run, which adds the rows again. A cluster decodes a plan
    /// anew for each try.
    runs: AtomicUsize,
}

impl Sink {
    /// Writes `input`, which the engine is to give in `order`.
    pub fn plan(
        job: Job,
        input: Arc<dyn ExecutionPlan>,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let config = &job.config;
        if config.insert_op != InsertOp::Append {
            return not_impl_err!(
                "marquetry only adds rows to a table, and cannot {}",
                config.insert_op
            );
        }
        let keys = Vec::from_iter(config.table_partition_cols.iter().map(|(name, _)| &**name));
        let partitions =
            Partitions::new(&config.output_schema, &keys, config.keep_partition_by_columns)?;
        let mut column_keys = job
            .options
            .crypto
            .file_encryption
            .iter()
            .flat_map(|given| given.column_encryption_properties.keys());
        if let Some(name) =
            column_keys.find(|name| keys.iter().any(|key| key.eq_ignore_ascii_case(name)))
        {
            return plan_err!(
                "column {name} has an encryption key, but its values would name folders"
            );
        }
        let stored = config.output_schema.project(&partitions.stored)?;
        let converter = WriteConverter::new(&stored).map_err(external)?;
        let keys = order.as_ref().map(|order| sort_keys(order, &partitions, converter.schema()));
        // The engine orders NaNs and zeros in its own way, so the writer has to look for itself.
        let options = options::for_writer(&job.options, &stored, &converter)?
            .maybe_sorted_by(keys.unwrap_or_default());
        // Options that do not suit a column fail here, and not once the query has run.
        FileWriter::new(std::io::sink(), converter.schema(), options.clone()).map_err(external)?;
        let sink = Self { job, partitions, converter, options, runs: AtomicUsize::new(0) };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), order)))
    }

    fn is_single_file(&self) -> bool {
        let FileSinkConfig { file_output_mode, table_paths, .. } = &self.job.config;
        !self.partitions.has_keys() && file_output_mode.single_file_output(&table_paths[0])
    }

    fn start(&self, context: &TaskContext) -> Result<Output> {
        let id = match self.runs.fetch_add(1, Ordering::Relaxed) {
            0 => self.job.id.clone(),
            run => format!("{}-{run}", self.job.id),
        };
        let most_rows = context.session_config().options().execution.soft_max_rows_per_output_file;
        let naming = match self.is_single_file() {
            true => Naming::Single,
            false => Naming::Numbered { id, most_rows: most_rows.get() },
        };
        let columns = Arc::new(self.schema().project(&self.partitions.stored)?);
        let template = Template {
            store: context.runtime_env().object_store(&self.job.config.object_store_url)?,
            naming,
            converter: self.converter.clone(),
            options: self.options.clone(),
            encryptor: Encryptor::new(&self.job.options.crypto, columns, &context.runtime_env())?,
        };
        Ok(Output::new(template, context.memory_pool()))
    }
}

/// Drops the listing of the table at `url`, and any footers of files that were written over.
fn forget(caches: &CacheManager, url: &ListingTableUrl, written: &[Path]) {
    if let Some(listings) = caches.get_list_files_cache() {
        let table = url.get_table_ref().clone();
        listings.remove(&TableScopedPath { table, path: url.prefix().clone() });
    }
    for path in written {
        caches.get_file_metadata_cache().remove(path);
    }
}

/// As much of `order` as a file can declare. A partition key is the same throughout a file.
fn sort_keys(order: &LexRequirement, partitions: &Partitions, stored: &Schema) -> Vec<SortKey> {
    let mut keys = Vec::new();
    for required in order.iter() {
        let Some(column) = required.expr.downcast_ref::<Column>() else { break };
        if partitions.is_key(column.index()) {
            continue;
        }
        let Ok(position) = partitions.stored.binary_search(&column.index()) else { break };
        let options = required.options.unwrap_or_default();
        let key = SortKey::new(ColumnPath::new([stored.fields()[position].name()]))
            .descending(options.descending)
            .nulls_first(options.nulls_first);
        if key.resolve(stored).is_err() {
            break;
        }
        keys.push(key);
    }
    keys
}

#[async_trait::async_trait]
impl DataSink for Sink {
    fn schema(&self) -> &SchemaRef {
        &self.job.config.output_schema
    }

    async fn write_all(
        &self,
        input: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let top = self.job.config.table_paths[0].prefix();
        let settings = &context.session_config().options().execution;
        let mut input = read_ahead(input, settings.max_buffered_batches_per_output_file.get());
        let mut output = self.start(context)?;
        if self.is_single_file() {
            let nothing = RecordBatch::new_empty(self.schema().clone());
            output.write(self.partitions.split(&nothing, top)?).await?;
        }
        let mut rows = 0;
        while let Some(batch) = input.try_next().await? {
            rows += batch.num_rows() as u64;
            output.write(self.partitions.split(&batch, top)?).await?;
        }
        let caches = context.runtime_env().cache_manager.clone();
        let url = self.job.config.table_paths[0].clone();
        output.publish(move |written| forget(&caches, &url, written)).await?;
        Ok(rows)
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// The URL and the options may hold secrets.
impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "marquetry({})", without_secrets(&self.job.config.table_paths[0]))
    }
}
