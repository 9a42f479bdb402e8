//! What DataFusion's listing table asks of a file format.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics, not_impl_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, FileSinkConfig, FileSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::object_store::{ObjectMeta, ObjectStore};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{LexOrdering, LexRequirement};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use marquetry::metadata::FileMetaData;

use crate::cache::ScanCache;
use crate::casts::{self, Coercion};
use crate::files::Footers;
use crate::options::Overrides;
use crate::scan::Scan;
use crate::sink::{Job, Sink};
use crate::source::Source;
use crate::{external, lock, schemas, statistics};

pub struct Format {
    pub footers: Footers,
    pub overrides: Overrides,
    pub coercion: Coercion,
    /// The statistics of the latest footer. The engine asks again for each query on a lone file.
    latest_statistics: Mutex<Option<(FileMetaData, Statistics)>>,
}

impl Format {
    pub fn new(footers: Footers, overrides: Overrides, coercion: Coercion) -> Self {
        Self { footers, overrides, coercion, latest_statistics: Mutex::default() }
    }

    /// For a statement with these `OPTIONS`, which may also declare the table's types.
    pub fn declared(session: &dyn Session, given: &HashMap<String, String>) -> Result<Self> {
        let overrides = Overrides::new(given);
        for (key, value) in given.iter().filter(|(key, _)| !overrides.0.contains_key(*key)) {
            // It is a mistake unless an extension of the session takes it.
            session.default_table_options().set(key, value)?;
        }
        let options = overrides.apply(session)?;
        let mut footers = Footers::with_settings(&options.crypto, session.runtime_env())?;
        footers.keeps_stored_calendar = overrides.keeps_stored_calendar()?;
        let overrides = overrides.noting_keys_of(session.table_options());
        Ok(Self::new(footers, overrides, Coercion::new(&options.global, true)?))
    }
}

/// Leaves out the footer, which may be that of an encrypted file.
impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Format").field("overrides", &self.overrides).finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
impl FileFormat for Format {
    fn get_ext(&self) -> String {
        "parquet".to_owned()
    }

    fn get_ext_with_compression(&self, _: &FileCompressionType) -> Result<String> {
        Ok(self.get_ext())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        session: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        objects: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        let settings = &session.config_options().execution;
        let options = self.overrides.apply(session)?.global;
        let int96_unit = casts::int96_unit(&options)?;
        // The order of the fields must not depend on the order of a listing.
        let mut objects = objects.to_vec();
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        // A table starts afresh, since a file can be written over and keep its size, time and tag.
        for object in &objects {
            self.footers.forget(object);
        }
        let files = futures::stream::iter(objects)
            .map(|object| async move { self.footers.open(store, &object, None).await });
        let mut files = files.buffered(settings.meta_fetch_concurrency.into());
        let mut fields = None;
        let mut in_meaning = marquetry_jobs::merge::Agreement::default().allow_other_columns(true);
        while let Some(file) = files.try_next().await? {
            in_meaning.add(&file, file.schema().fields()).map_err(external)?;
            let own = self.coercion.fields_of(&file, &Fields::empty(), int96_unit);
            fields = Some(match fields {
                Some(earlier) => schemas::merge(&earlier, &own)
                    .map_err(|error| schemas::in_file(error, &file))?,
                None => own,
            });
        }
        let mut fields = fields.unwrap_or_default();
        if options.skip_metadata {
            fields = fields.iter().map(schemas::without_metadata).collect();
        }
        if options.schema_force_view_types {
            fields = fields.iter().map(schemas::with_views).collect();
        }
        if self.coercion.casts && options.binary_as_string {
            fields = fields.iter().map(schemas::as_text).collect();
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        let file = self.footers.open(store, object, None).await?;
        let is_of_file =
            |(footer, _): &(FileMetaData, _)| footer.bytes() == file.metadata().bytes();
        let latest = lock(&self.latest_statistics).clone().filter(is_of_file);
        Ok(latest.map(|(_, statistics)| statistics).unwrap_or_else(|| {
            let statistics = statistics::of_file(&file, &schema, &self.coercion);
            *lock(&self.latest_statistics) = Some((file.metadata().clone(), statistics.clone()));
            statistics
        }))
    }

    async fn infer_ordering(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Option<LexOrdering>> {
        Ok(statistics::ordering(
            &self.footers.open(store, object, None).await?,
            &schema,
            &self.coercion,
        ))
    }

    async fn create_physical_plan(
        &self,
        session: &dyn Session,
        mut scan: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = scan.file_source.projection().map(ProjectionExprs::column_indices);
        let mut known = scan.statistics();
        statistics::set_size_of_scan(&mut known, &columns.unwrap_or_default());
        scan = FileScanConfigBuilder::from(scan).with_statistics(known).build();
        if let Some(source) = scan.file_source.downcast_ref::<Source>() {
            let mut source = source.clone();
            // The library keeps no pages of an encrypted file once it is closed.
            source.query.cache = ScanCache::new(session).filter(|_| !self.footers.has_keys());
            scan.file_source = Arc::new(source);
        }
        drop_orders_that_nulls_break(&mut scan);
        Ok(Scan::plan(scan))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        session: &dyn Session,
        mut config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.overrides.check_columns(&config.output_schema)?;
        let options = self.overrides.apply(session)?;
        let encrypts =
            options.crypto.file_encryption.is_some() || options.crypto.factory_id.is_some();
        // A `COPY` has no files yet, and may decrypt what the session's keys open.
        let is_encrypted_table = self.footers.has_keys()
            && (!config.file_group.is_empty() || self.overrides.has_own_keys());
        if is_encrypted_table && !encrypts {
            return not_impl_err!("the table is encrypted, and its new files would not be");
        }
        // These are the table's files so far, which a write has no use for.
        config.file_group = FileGroup::default();
        if let Some(keeps_keys) = self.overrides.keeps_keys()? {
            config.keep_partition_by_columns = keeps_keys;
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        Sink::plan(Job { config, options, id }, input, order)
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(Source::new(schema, self.footers.clone(), self.coercion.clone()))
    }
}

/// The engine takes files that are read one after another to be in order if their bounds are, though
/// each file's nulls come between its values and the next file's.
fn drop_orders_that_nulls_break(scan: &mut FileScanConfig) {
    if scan.file_groups.iter().all(|group| group.len() <= 1) {
        return;
    }
    let files = Vec::from_iter(scan.file_groups.iter().flat_map(FileGroup::iter));
    let has_no_nulls = |column: &Column| {
        files.iter().all(|file| {
            let statistics =
                file.statistics.as_ref().and_then(|all| all.column_statistics.get(column.index()));
            statistics.is_some_and(|statistics| statistics.null_count == Precision::Exact(0))
        })
    };
    let holds = |order: &LexOrdering| {
        order.iter().all(|key| collect_columns(&key.expr).iter().all(has_no_nulls))
    };
    scan.output_ordering.retain(holds);
}
