//! Making marquetry a session's Parquet format.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{GetExt, Result};
use datafusion::config::ConfigOptions;
use datafusion::datasource::file_format::{
    FileFormat, FileFormatFactory, file_type_to_format, format_as_file_type,
};
use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{CreateExternalTable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

use crate::ParquetTable;
use crate::files::Footers;
use crate::format::Format;
use crate::options::Overrides;

/// Makes marquetry the Parquet format of `context`: `CREATE EXTERNAL TABLE … STORED AS PARQUET`
/// then makes a [`ParquetTable`], and `COPY … TO` uses its writer.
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
    context.add_analyzer_rule(Arc::new(CarryCopyOptions));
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
        match &statement.locations[..] {
            [url] => Ok(Arc::new(ParquetTable::declared(session, url, statement).await?)),
            // DataFusion then lists the files, and reads and writes them through `Formats`.
            _ => ListingTableFactory::new().create(session, statement).await,
        }
    }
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
        Arc::new(Format::new(Footers::of(&RuntimeEnv::default())))
    }
}

/// DataFusion sends a `COPY` to a cluster with its format, but without its options.
#[derive(Debug)]
struct CarryCopyOptions;

impl AnalyzerRule for CarryCopyOptions {
    fn name(&self) -> &str {
        "marquetry_carry_copy_options"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let carry = |mut plan: LogicalPlan| {
            if let LogicalPlan::Copy(copy) = &mut plan
                && !copy.options.is_empty()
                && file_type_to_format(&copy.file_type).is_ok_and(|format| format.is::<Formats>())
            {
                let formats = Formats(Overrides::new(&copy.options)?);
                copy.file_type = format_as_file_type(Arc::new(formats));
                return Ok(Transformed::yes(plan));
            }
            Ok(Transformed::no(plan))
        };
        plan.transform_down(carry).data()
    }
}
