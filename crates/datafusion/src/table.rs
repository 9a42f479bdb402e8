use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use crate::files::Footers;
use crate::format::Format;
use crate::listing::{self, Listing};

/// Registers the file, folder or glob at `url` as the table `name`. See [`ParquetTable::open`].
///
/// # Errors
///
/// As [`ParquetTable::open`], and if the name is taken.
pub async fn register(context: &SessionContext, name: &str, url: &str) -> Result<()> {
    let table = ParquetTable::open(&context.state(), url).await?;
    context.register_table(name, Arc::new(table)).map(drop)
}

/// Parquet files as one table. A folder is listed when the table is opened, and again whenever the
/// session's cache of listings has let go of it. A table never sees the listing of an earlier one.
#[derive(Debug)]
pub struct ParquetTable {
    pub(crate) table: ListingTable,
    listing: Listing,
    #[cfg_attr(not(feature = "ballista"), expect(dead_code))]
    pub(crate) has_keys: bool,
}

fn options(footers: Footers) -> ListingOptions {
    // The listing has chosen the files already.
    ListingOptions::new(Arc::new(Format(footers))).with_file_extension("")
}

impl ParquetTable {
    /// Reads the footers at `url`: a path, or a URL in an object store that the session knows.
    ///
    /// A folder gives the Parquet files whose names have a Parquet extension, a counter or no
    /// extension, except for hidden ones.
    /// The table has every field that any file has, and a field that a file lacks is null there.
    /// Folders named `key=value` add a column of strings. It is an error, which names the file, if
    /// two files give one field different types.
    ///
    /// # Errors
    ///
    /// If the store fails, a footer cannot be read, or there is no Parquet file with columns.
    pub async fn open(session: &dyn Session, url: &str) -> Result<Self> {
        Self::open_by(session, url, Footers::of(session.runtime_env())).await
    }

    /// As [`Self::open`], for encrypted files. Only this table has the keys, and asks for those of
    /// the columns that a query reads. The planner learns no statistics of encrypted columns, since
    /// plans are shown and sent; scans still prune by them.
    ///
    /// # Errors
    ///
    /// As there, and if a footer's key is missing or wrong.
    #[cfg(feature = "encryption")]
    pub async fn open_encrypted(
        session: &dyn Session,
        url: &str,
        decryption: marquetry::encryption::Decryption,
    ) -> Result<Self> {
        Self::open_by(session, url, Footers::encrypted(decryption)?).await
    }

    async fn open_by(session: &dyn Session, url: &str, footers: Footers) -> Result<Self> {
        let listing = Listing::new(listing::resolve(session, url).await?, session.runtime_env());
        let view = listing.view(session).await?;
        let options = options(footers.clone());
        let redact = |error| listing.redact(session, error);
        let schema = options.infer_schema(&view, &listing.url).await.map_err(redact)?;
        let mut keys = options.infer_partitions(&view, &listing.url).await.map_err(redact)?;
        if keys.iter().any(|key| schema.index_of(key).is_ok()) {
            keys.clear();
        }
        Self::new(listing, schema, keys, footers)
    }

    /// `keys` are the columns that folder names give, which `schema` does not have.
    pub(crate) fn new(
        listing: Listing,
        schema: SchemaRef,
        keys: Vec<String>,
        footers: Footers,
    ) -> Result<Self> {
        let url = listing.url.clone();
        if schema.fields().is_empty() {
            let url = listing::without_secrets(&url);
            return Err(plan_datafusion_err!("{url}: there is no Parquet file with columns here"));
        }
        let keys = keys.into_iter().map(|key| (key, DataType::Utf8)).collect();
        let has_keys = footers.has_keys();
        let options = options(footers).with_table_partition_cols(keys);
        let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(schema);
        let table = ListingTable::try_new(config)?.with_cache(listing.statistics_cache());
        Ok(Self { table, listing, has_keys })
    }
}

#[async_trait::async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let view = self.listing.view(session).await?;
        let plan = self.table.scan(&view, projection, filters, limit).await;
        plan.map_err(|error| self.listing.redact(session, error))
    }
}
