use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use crate::files::Footers;
use crate::format::Format;

/// Registers the file, folder or glob at `url` as the table `name`. See [`ParquetTable::open`].
pub async fn register(context: &SessionContext, name: &str, url: &str) -> Result<()> {
    let table = ParquetTable::open(&context.state(), url).await?;
    context.register_table(name, Arc::new(table)).map(drop)
}

/// Parquet files as one table. The files are listed anew for each query, as far as the session's
/// cache of listings allows.
#[derive(Debug)]
pub struct ParquetTable(pub(crate) ListingTable);

fn options(url: &ListingTableUrl, runtime: &RuntimeEnv) -> ListingOptions {
    let is_named = !url.is_collection() || url.get_glob().is_some();
    let options = ListingOptions::new(Arc::new(Format(Footers::of(runtime))));
    options.with_file_extension(if is_named { "" } else { ".parquet" })
}

impl ParquetTable {
    /// Reads the footers at `url`: a path, or a URL in an object store that the session knows.
    ///
    /// The table has every field that any file has, and a field that a file lacks is null there.
    /// Folders named `key=value` add a column of strings. It is an error, which names the file, if
    /// two files give one field different types.
    pub async fn open(session: &dyn Session, url: &str) -> Result<Self> {
        let url = ListingTableUrl::parse(url)?;
        let options = options(&url, session.runtime_env());
        let schema = options.infer_schema(session, &url).await?;
        let mut keys = options.infer_partitions(session, &url).await?;
        if keys.iter().any(|key| schema.index_of(key).is_ok()) {
            keys.clear();
        }
        Self::new(url, schema, keys, session.runtime_env())
    }

    /// `keys` are the columns that folder names give, which `schema` does not have.
    pub(crate) fn new(
        url: ListingTableUrl,
        schema: SchemaRef,
        keys: Vec<String>,
        runtime: &RuntimeEnv,
    ) -> Result<Self> {
        if schema.fields().is_empty() {
            return Err(plan_datafusion_err!("{url}: there is no Parquet file with columns here"));
        }
        let keys = keys.into_iter().map(|key| (key, DataType::Utf8)).collect();
        let options = options(&url, runtime).with_table_partition_cols(keys);
        let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(schema);
        Ok(Self(
            ListingTable::try_new(config)?
                .with_cache(runtime.cache_manager.get_file_statistic_cache()),
        ))
    }
}

#[async_trait::async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        self.0.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.0.scan(session, projection, filters, limit).await
    }
}
