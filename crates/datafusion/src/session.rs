//! Making marquetry a session's Parquet format.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::plan_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{GetExt, Result};
use datafusion::config::{ConfigOptions, TableOptions};
use datafusion::datasource::file_format::{
    FileFormat, FileFormatFactory, file_type_to_format, format_as_file_type,
};
use datafusion::datasource::listing::{ListingTable, ListingTableUrl};
use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::datasource::source_as_provider;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{CreateExternalTable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

use crate::ParquetTable;
use crate::files::Footers;
use crate::format::Format;
use crate::listing::{self, Listing};
use crate::options::Overrides;
use crate::setup;

/// Makes marquetry the Parquet format of `context`: `CREATE EXTERNAL TABLE … STORED AS PARQUET`
/// then makes a [`ParquetTable`], and `COPY … TO` uses its writer.
///
/// It also gives the session a [cache](crate::set_cache_capacity), and a guard against bugs in
/// how DataFusion 55 pushes filters down. DataFusion drops a session's prepared statements when a
/// rule such as this guard is added, so call this before any `PREPARE`.
///
/// Methods with `parquet` in their names, such as [`SessionContext::read_parquet`], still use
/// DataFusion's own.
///
/// ```
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path().display();
/// let context = datafusion::prelude::SessionContext::new();
/// marquetry_datafusion::install(&context)?;
/// let create = format!("CREATE EXTERNAL TABLE t (n INT) STORED AS PARQUET LOCATION '{folder}/'");
/// context.sql(&create).await?;
/// context.sql("INSERT INTO t VALUES (1), (2)").await?.collect().await?;
/// assert_eq!(context.table("t").await?.count().await?, 2);
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// # })?;
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// ```
///
/// # Errors
///
/// If DataFusion refuses the format.
pub fn install(context: &SessionContext) -> Result<()> {
    setup::prepare(context);
    let session = context.state_weak_ref();
    let table_options = move || Some(session.upgrade()?.read().table_options().clone());
    context.add_analyzer_rule(Arc::new(PrepareCopy { table_options: Box::new(table_options) }));
    let state = context.state_ref();
    let mut state = state.write();
    state.table_factories_mut().insert("PARQUET".to_owned(), Arc::new(Tables));
    state.register_file_format(Arc::new(Formats(Overrides::default())), true)
}

#[derive(Debug)]
struct Tables;

#[async_trait::async_trait]
impl TableProviderFactory for Tables {
    async fn create(
        &self,
        session: &dyn Session,
        statement: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        let table: Arc<dyn TableProvider> = match &statement.locations[..] {
            [url] => Arc::new(ParquetTable::declared(session, url, statement).await?),
            // DataFusion then lists the files, and reads and writes them through `Formats`.
            urls => {
                for url in urls {
                    check_is_listed_whole(session, url).await?;
                }
                ListingTableFactory::new().create(session, statement).await?
            }
        };
        let schema = table.schema();
        let mut ordered =
            statement.order_exprs.iter().flatten().flat_map(|key| key.expr.column_refs());
        if let Some(column) = ordered.find(|column| schema.index_of(column.name()).is_err()) {
            return plan_err!("Column {column} is not in schema, so WITH ORDER cannot name it");
        }
        Overrides::new(&statement.options).check_columns(&schema)?;
        Ok(table)
    }
}

/// Fails unless DataFusion's own listing of `url` finds all its data files.
async fn check_is_listed_whole(session: &dyn Session, url: &str) -> Result<()> {
    let listing = Listing::new(listing::resolve(session, url).await?, session.runtime_env());
    let skips_folders = session.config_options().execution.listing_table_ignore_subdirectory;
    for file in listing.visible_files(session).await? {
        if file.location.extension() != Some("parquet")
            || !listing.url.contains(&file.location, skips_folders)
        {
            return plan_err!(
                "a table of several locations would pass over {}: make a table of each",
                file.location
            );
        }
    }
    Ok(())
}

/// Where a table of Parquet files looks for them.
fn places_of(table: &dyn TableProvider) -> &[ListingTableUrl] {
    if let Some(table) = table.downcast_ref::<ParquetTable>() {
        return std::slice::from_ref(&table.listing.url);
    }
    let is_parquet = |table: &&ListingTable| table.options().format.get_ext() == "parquet";
    table.downcast_ref().filter(is_parquet).map_or(&[], |table| table.table_paths())
}

/// Fails if `copy` would put its rows among the files that it reads, where they would count twice.
fn check_output_is_apart(copy: &CopyTo) -> Result<()> {
    let output = ListingTableUrl::parse(&copy.output_url)?;
    let check = |plan: &LogicalPlan| {
        if let LogicalPlan::TableScan(scan) = plan
            && let Ok(table) = source_as_provider(&scan.source)
            && places_of(&*table).iter().any(|place| listing::would_take_in(place, &output))
        {
            let output = listing::without_secrets(&output);
            return plan_err!(
                "{output} is within the table {}, whose rows would then be read twice: write it elsewhere",
                scan.table_name
            );
        }
        Ok(TreeNodeRecursion::Continue)
    };
    copy.input.apply_with_subqueries(check).map(drop)
}

/// With the options of the statement that it is part of, if that is a `COPY`.
#[derive(Debug)]
pub struct Formats(pub Overrides);

impl GetExt for Formats {
    fn get_ext(&self) -> String {
        "parquet".to_owned()
    }
}

impl FileFormatFactory for Formats {
    fn create(
        &self,
        session: &dyn Session,
        given: &HashMap<String, String>,
    ) -> Result<Arc<dyn FileFormat>> {
        let mut all = HashMap::from_iter(self.0.0.clone());
        all.extend(given.clone());
        Ok(Arc::new(Format::declared(session, &all)?))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(Format::new(
            Footers::of(&RuntimeEnv::default()),
            Overrides::default(),
            Default::default(),
        ))
    }
}

/// Checks where a `COPY` writes, and puts its options into its format, since DataFusion sends only
/// that to a cluster.
struct PrepareCopy {
    /// The session's, which a rule is not given.
    table_options: Box<dyn Fn() -> Option<TableOptions> + Send + Sync>,
}

impl fmt::Debug for PrepareCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PrepareCopy")
    }
}

impl AnalyzerRule for PrepareCopy {
    fn name(&self) -> &str {
        "marquetry_prepare_copy"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let carry = |mut plan: LogicalPlan| {
            if let LogicalPlan::Copy(copy) = &mut plan
                && file_type_to_format(&copy.file_type).is_ok_and(|format| format.is::<Formats>())
            {
                check_output_is_apart(copy)?;
                let overrides = Overrides::new(&copy.options)
                    .noting_keys_of(&(self.table_options)().unwrap_or_default());
                if overrides.0.is_empty() {
                    return Ok(Transformed::no(plan));
                }
                copy.file_type = format_as_file_type(Arc::new(Formats(overrides)));
                return Ok(Transformed::yes(plan));
            }
            Ok(Transformed::no(plan))
        };
        plan.transform_down(carry).data()
    }
}
