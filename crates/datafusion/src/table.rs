use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Constraints, Result, ToDFSchema, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    CreateExternalTable, Expr, SortExpr, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use crate::casts::Coercion;
use crate::files::Footers;
use crate::format::Format;
use crate::listing::{self, Listing};
use crate::options::Overrides;
use crate::scan::Scan;
use crate::{keys, setup};

/// Registers the file, folder or glob at `url` as the table `name`. See [`ParquetTable::open`].
/// The session gets the same cache and guard as from [`install`](crate::install).
///
/// # Errors
///
/// As [`ParquetTable::open`], and if the name is taken.
pub async fn register(context: &SessionContext, name: &str, url: &str) -> Result<()> {
    setup::prepare(context);
    let table = ParquetTable::open(&context.state(), url).await?;
    context.register_table(name, Arc::new(table)).map(drop)
}

/// Parquet files as one table. A folder is listed when the table is opened, and again whenever the
/// session's cache of listings has let go of it. A table never sees the listing of an earlier one.
///
/// Dynamic filters prune it only in a session that has had [`install`](crate::install) or [`register`].
///
/// `INSERT INTO` adds files to a table that is a folder. If the table has keys to read with, it
/// needs keys to write with too.
#[derive(Debug)]
pub struct ParquetTable {
    pub(crate) table: ListingTable,
    pub(crate) listing: Listing,
    #[cfg_attr(not(feature = "ballista"), expect(dead_code))]
    pub(crate) format: Arc<Format>,
}

/// What a table's files hold, and how they are laid out.
pub(crate) struct Shape {
    pub(crate) stored: SchemaRef,
    /// The columns that folder names give, which are not `stored`.
    pub(crate) keys: Vec<(String, DataType)>,
    /// The orders that each file is declared to have.
    pub(crate) orders: Vec<Vec<SortExpr>>,
}

impl Shape {
    /// Of a table with all the columns of `schema`, of which those called `keys` name its folders.
    pub(crate) fn declared(schema: &Schema, keys: &[String]) -> Result<Self> {
        let stored = schema.fields().iter().filter(|field| !keys.contains(field.name()));
        let typed =
            |key: &String| Ok((key.clone(), schema.field_with_name(key)?.data_type().clone()));
        Ok(Self {
            stored: Arc::new(Schema::new(Vec::from_iter(stored.cloned()))),
            keys: keys.iter().map(typed).collect::<Result<_>>()?,
            orders: Vec::new(),
        })
    }

    /// From the footers, and unless the `keys` are given, from the names of the folders.
    async fn inferred(
        session: &dyn Session,
        listing: &Listing,
        format: &Arc<Format>,
        keys: Option<&[String]>,
    ) -> Result<Self> {
        let view = listing.view(session).await?;
        let options = options(format);
        let redact = |error| listing.redact(session, error);
        let top = listing.top()?;
        let stored = options.infer_schema(&view, &top).await.map_err(redact)?;
        let names = match keys {
            Some(keys) => keys.to_vec(),
            None => {
                let names = options.infer_partitions(&view, &top).await.map_err(redact)?;
                // The engine finds keys only in the folders that follow the top one.
                let is_beyond = listing.url.get_glob().is_some()
                    && keys::check_folders(session, listing, &names).await.is_err();
                if is_beyond { Vec::new() } else { names }
            }
        };
        let (stored, keys) = keys::split(session, listing, &format.footers, stored, names).await?;
        Ok(Self { stored, keys, orders: Vec::new() })
    }
}

fn options(format: &Arc<Format>) -> ListingOptions {
    // The listing has chosen the files already.
    ListingOptions::new(format.clone()).with_file_extension("")
}

impl ParquetTable {
    /// Reads the footers at `url`: a path, or a URL in an object store that the session knows.
    ///
    /// A folder gives its [data files](marquetry_object_store::folders), and is refused if it is that
    /// of a Delta, Iceberg or Hudi table.
    /// The table has every field that any file has, and a field that a file lacks is null there.
    /// Folders named `key=value` add a column of strings. It is an error, which names the file, if
    /// two files give one field different types.
    ///
    /// # Errors
    ///
    /// If the store fails, a footer cannot be read, or there is no Parquet file with columns.
    pub async fn open(session: &dyn Session, url: &str) -> Result<Self> {
        let options = session.default_table_options().parquet;
        Self::open_by(session, url, Footers::with_settings(&options.crypto, session.runtime_env())?)
            .await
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
        Self::open_by(
            session,
            url,
            Footers::encrypted(crate::crypto::Decryptor::Given(decryption))?,
        )
        .await
    }

    async fn open_by(session: &dyn Session, url: &str, footers: Footers) -> Result<Self> {
        let listing = Listing::new(listing::resolve(session, url).await?, session.runtime_env());
        let options = session.default_table_options().parquet.global;
        let coercion = Coercion::new(&options, options.binary_as_string)?;
        let format = Arc::new(Format::new(
            footers,
            Overrides::default().noting_keys_of(session.table_options()),
            coercion,
        ));
        let shape = Shape::inferred(session, &listing, &format, None).await?;
        Self::new(listing, shape, format)
    }

    /// The table at `url` that a `CREATE EXTERNAL TABLE` describes.
    pub(crate) async fn declared(
        session: &dyn Session,
        url: &str,
        statement: &CreateExternalTable,
    ) -> Result<Self> {
        let format = Arc::new(Format::declared(session, &statement.options)?);
        let keys = &statement.table_partition_cols;
        let has_columns = !statement.schema.fields().is_empty();
        let given = ListingTableUrl::parse(url)?;
        let mut listing =
            Listing::new(listing::resolve(session, url).await?, session.runtime_env());
        if given.file_extension().is_some()
            && listing.url.get_glob().is_none()
            && listing.is_empty(session).await?
        {
            // It is a file that has yet to be written.
            listing = Listing::new(given, session.runtime_env());
        }
        let shape = if has_columns {
            Shape::declared(statement.schema.as_arrow(), keys)?
        } else {
            let settings = &session.config_options().execution;
            let infers_keys = keys.is_empty() && settings.listing_table_factory_infer_partitions;
            Shape::inferred(session, &listing, &format, (!infers_keys).then_some(keys)).await?
        };
        let mut table =
            Self::new(listing, Shape { orders: statement.order_exprs.clone(), ..shape }, format)?;
        let view = table.listing.view(session).await?;
        let checked = table.table.options().validate_partitions(&view, &table.listing.top()?).await;
        checked.map_err(|error| table.listing.redact(session, error))?;
        table.table.try_create_output_ordering(session.execution_props(), &[])?;
        table.table = (table.table)
            .with_definition(statement.definition.clone())
            .with_constraints(statement.constraints.clone())
            .with_column_defaults(statement.column_defaults.clone());
        Ok(table)
    }

    pub(crate) fn new(listing: Listing, shape: Shape, format: Arc<Format>) -> Result<Self> {
        let Shape { stored, keys, orders } = shape;
        let url = listing.top()?;
        if stored.fields().is_empty() {
            let url = listing::without_secrets(&url);
            return Err(plan_datafusion_err!("{url}: there is no Parquet file with columns here"));
        }
        let options = options(&format).with_table_partition_cols(keys).with_file_sort_order(orders);
        let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(stored);
        let table = ListingTable::try_new(config)?.with_cache(listing.statistics_cache());
        Ok(Self { table, listing, format })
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

    fn constraints(&self) -> Option<&Constraints> {
        self.table.constraints()
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.table.get_table_definition()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.table.get_column_default(column)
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
        let keys = &self.table.options().table_partition_cols;
        let names = Vec::from_iter(keys.iter().map(|(name, _)| name.clone()));
        keys::check_folders(session, &self.listing, &names).await?;
        let view = self.listing.view(session).await?;
        let plan =
            self.table.scan(&view, projection, &keys::by_value(filters, &names), limit).await;
        let plan = plan.map_err(|error| self.listing.redact(session, error))?;

        let schema = self.schema().to_dfschema()?;
        let planned = filters.iter().filter_map(|filter| {
            create_physical_expr(
                filter,
                &schema,
                session.execution_props(),
                &PhysicalPlanningContext::default(),
            )
            .ok()
        });
        Ok(Scan::with_planned_filters(plan, planned.collect()))
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if !self.listing.url.is_collection() || self.listing.url.get_glob().is_some() {
            let url = listing::without_secrets(&self.listing.url);
            return plan_err!("{url}: rows can be added only to a table that is a whole folder");
        }
        let view = self.listing.view(session).await?;
        let options = self.table.options();
        if options.table_partition_cols.is_empty()
            && let Ok(keys) = options.infer_partitions(&view, &self.listing.url).await
            && !keys.is_empty()
        {
            return plan_err!(
                "the table has folders for {keys:?}: to add rows, declare its columns and PARTITIONED BY"
            );
        }
        let plan = self.table.insert_into(&view, input, operation).await;
        plan.map_err(|error| self.listing.redact(session, error))
    }
}
