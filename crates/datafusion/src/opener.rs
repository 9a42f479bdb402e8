//! Running a scan. The engine hands out slices of files, as byte ranges. A file's plan depends only
//! on the file and the query, and each morsel belongs to the slice in which its first row falls, so
//! any process finds the same morsels for a slice, however often it is tried.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStore;
use datafusion::object_store::path::Path;
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr_adapter::replace_columns_with_literals;
use datafusion::physical_expr_adapter::rewrite::{
    rewrite_file_row_index_expr, rewrite_input_file_name_in_projection,
};
use datafusion::physical_plan::filter::batch_filter;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use marquetry::scan::{DynamicFilter, Metrics, Morsel, Reader};
use marquetry::{Batch, ParquetFile};
use marquetry_arrow::v59::{Converter, ReadOptions, WriteConverter};
use tokio::sync::OnceCell;

use crate::casts::Casts;
use crate::dynamic::DynamicFilters;
use crate::files::Footers;
use crate::filters::Translator;
use crate::metrics::Counters;
use crate::{Expr, external, leaves, lock, schemas};

pub const MORSEL_ROWS: u64 = 100_000;
pub const MORSEL_BYTES: u64 = 64 << 20;

const ROW_NUMBER: &str = "file_row_index()";

type SharedPlan = OnceCell<Arc<FilePlan>>;

/// The files that some partition is reading, so that all share one plan and its dictionaries.
#[derive(Default)]
pub struct OpenFiles(Mutex<HashMap<Path, Weak<SharedPlan>>>);

/// What a scan is to give, and what its partitions share.
#[derive(Clone)]
pub struct Query {
    pub schema: TableSchema,
    pub footers: Footers,
    /// Whether a file's columns are cast to the table's types, where those differ.
    pub casts: bool,
    pub projection: ProjectionExprs,
    /// Each row is held to these.
    pub filters: Vec<Expr>,
    /// These only rule rows out, and the engine applies them again.
    pub hints: Vec<Expr>,
    pub dynamic: DynamicFilters,
    pub batch_size: usize,
    pub open_files: Arc<OpenFiles>,
}

impl Query {
    fn casts_for(&self, file: &ParquetFile) -> marquetry::Result<Casts> {
        let table = self.schema.file_schema();
        let own = schemas::of_file(file, true);
        if self.casts {
            return Ok(Casts::new(table, &own));
        }
        // The file may have come after the table's schema was settled.
        schemas::merge(table.fields(), &own).map(|_| Casts::none(table))
    }
}

/// One partition's way into the files.
pub struct Opener(Arc<Partition>);

struct Partition {
    query: Query,
    store: Arc<dyn ObjectStore>,
    may_be_local: bool,
    output: SchemaRef,
    counters: Counters,
    current: Mutex<Arc<SharedPlan>>,
}

struct FilePlan {
    file: ParquetFile,
    is_local: bool,
    casts: Casts,
    reader: Reader,
    converter: Converter,
    morsels: Vec<Morsel>,
    /// The filters that have no predicate for this file's stored types.
    residue: Option<Expr>,
    columns: Vec<Expr>,
    dynamic: DynamicFilter,
    /// The state of the engine's filters that `dynamic` was last set from.
    generation: Mutex<Option<u64>>,
    reported: Mutex<Metrics>,
}

impl Opener {
    pub fn new(
        query: &Query,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Self> {
        let mut query = query.clone();
        // These are applied above the scan, and so after its limit, even if they were here first.
        if scan.limit.is_some() {
            query.hints.clear();
            query.dynamic = DynamicFilters::default();
        }
        Ok(Self(Arc::new(Partition {
            query,
            store,
            may_be_local: scan.object_store_url == ObjectStoreUrl::local_filesystem(),
            output: scan.projected_schema()?,
            counters: Counters::new(scan.file_source.metrics(), partition),
            current: Mutex::default(),
        })))
    }
}

impl FileOpener for Opener {
    fn open(&self, slice: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(self.0.clone().read(slice).boxed())
    }
}

impl Partition {
    fn shared_plan(&self, path: &Path) -> Arc<SharedPlan> {
        let mut open = lock(&self.query.open_files.0);
        open.retain(|_, plan| plan.strong_count() > 0);
        let plan = open.get(path).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(path.clone(), Arc::downgrade(&plan));
        *lock(&self.current) = plan.clone();
        plan
    }

    async fn read(
        self: Arc<Self>,
        slice: PartitionedFile,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let shared = self.shared_plan(slice.path());
        let plan = shared.get_or_try_init(|| self.plan(&slice)).await?.clone();
        let (start, end) = slice.range();
        let rows = plan.file.metadata().num_rows();
        let place = |morsel: &Morsel| {
            (u128::from(morsel.first_row()) * u128::from(plan.file.size()) / u128::from(rows))
                as u64
        };
        let before = |offset| plan.morsels.partition_point(|morsel| place(morsel) < offset);
        let morsels = plan.morsels[before(start)..before(end)].to_vec();
        if start == 0 {
            self.counters.add_plan(&plan.reader.metrics());
        }
        self.catch_up(&plan)?;

        // With too few morsels to go round, a stream spreads the columns of each over the cores.
        let is_scarce = morsels.iter().any(|morsel| morsel.num_rows() > MORSEL_ROWS)
            && plan.morsels.len() < std::thread::available_parallelism().map_or(1, usize::from);
        let reader = plan.reader.clone();
        let batches = if plan.is_local && !is_scarce {
            stream::iter(morsels.into_iter().flat_map(move |morsel| reader.read(morsel))).boxed()
        } else {
            reader.stream(morsels).boxed()
        };
        let mut converter = plan.converter.clone();
        let finish = move |batch: Option<marquetry::Result<Batch>>| {
            self.catch_up(&plan)?;
            let Some(batch) = batch else { return Ok(Vec::new()) };
            let converted = batch.and_then(|batch| converter.convert(&batch));
            let converted = converted.map_err(|error| schemas::in_file(error, &plan.file))?;
            converted.into_iter().map(|batch| self.finish(batch, &plan)).collect::<Result<Vec<_>>>()
        };
        // One more step follows the last batch, since reads that gave no rows count too.
        let steps = batches.map(Some).chain(stream::iter([None])).map(finish);
        Ok(steps
            .map(|step| step.map(|batches| stream::iter(batches).map(Ok)))
            .try_flatten()
            .boxed())
    }

    async fn plan(&self, slice: &PartitionedFile) -> Result<Arc<FilePlan>> {
        let query = &self.query;
        let object = &slice.object_meta;
        let local = if self.may_be_local {
            query.footers.open_local(&self.store, object).await.map_err(external)?
        } else {
            None
        };
        let (is_local, file) = match local {
            Some(file) => (true, file),
            None => (false, query.footers.open(&self.store, object).await.map_err(external)?),
        };
        let failed = |error| schemas::in_file(error, &file);
        let casts = query.casts_for(&file).map_err(failed)?;
        let cast_all =
            |exprs: &[Expr]| exprs.iter().map(|expr| casts.apply(expr)).collect::<Result<Vec<_>>>();
        let table = &casts.read_as;
        let dynamic = DynamicFilter::default();

        let mut scan = file
            .scan()
            .batch_size(query.batch_size)
            .morsel_rows(MORSEL_ROWS)
            .morsel_bytes(MORSEL_BYTES);
        let variants = Vec::from_iter(
            table.fields().iter().filter(|field| schemas::has_variant(field)).cloned(),
        );
        if !variants.is_empty() {
            let model = WriteConverter::new(&Schema::new(variants)).map_err(failed)?;
            scan = scan.shred_variants_as(model.schema().fields()).map_err(failed)?;
        }
        // The leaves of a Variant that is shredded anew are not the file's, so the engine tests the rows.
        let is_as_stored = scan.target().is_none();
        let translator = Translator { table, file: Some(file.schema()) };
        let translate = |filter: &Expr| translator.translate(filter).filter(|_| is_as_stored);
        let mut residue = Vec::new();
        for filter in cast_all(&query.filters)? {
            match translate(&filter).filter(|translation| translation.is_exact) {
                Some(translation) => scan = scan.filter(translation.predicate),
                None => residue.push(filter),
            }
        }
        for hint in cast_all(&query.hints)?.iter().filter_map(translate) {
            scan = scan.prune_by(hint.predicate);
        }
        if !query.dynamic.is_empty() && is_as_stored {
            scan = scan.dynamic_filter(dynamic.clone());
        }

        let columns = cast_all(&self.columns(slice)?)?;
        let residue = conjunction_opt(residue);
        let numbered =
            table
                .fields()
                .iter()
                .cloned()
                .chain([Field::new(ROW_NUMBER, DataType::UInt64, false).into()]);
        let numbered = Schema::new(Vec::from_iter(numbered));
        let needed = Arc::new(leaves::needed(columns.iter().chain(&residue), &numbered)?);
        if needed.column_with_name(ROW_NUMBER).is_some() {
            scan = scan.row_numbers(ROW_NUMBER);
        }
        let (scan, converter) =
            ReadOptions::default().schema(needed.clone()).prepare(scan).map_err(failed)?;
        let reader = scan.reader().map_err(failed)?;
        let never_waits = is_local && !query.footers.has_keys();
        let plan = if never_waits { reader.plan() } else { reader.plan_async().await };
        Ok(Arc::new(FilePlan {
            morsels: plan.map_err(failed)?.into_morsels(),
            residue: residue.map(|residue| leaves::rebind(&residue, &needed)).transpose()?,
            columns: columns
                .iter()
                .map(|column| leaves::rebind(column, &needed))
                .collect::<Result<_>>()?,
            file,
            is_local,
            casts,
            reader,
            converter,
            dynamic,
            generation: Mutex::default(),
            reported: Mutex::default(),
        }))
    }

    /// The output's columns, with what is constant in the file filled in.
    fn columns(&self, slice: &PartitionedFile) -> Result<Vec<Expr>> {
        let Query { schema, projection, .. } = &self.query;
        let keys = schema.table_partition_cols().iter().map(|key| &**key.name());
        let keys = HashMap::from_iter(keys.zip(&slice.partition_values));
        let resolve = |column| {
            let column = replace_columns_with_literals(column, &keys)?;
            rewrite_file_row_index_expr(column, ROW_NUMBER, schema.file_schema().fields().len())
        };
        let projection =
            rewrite_input_file_name_in_projection(projection.clone(), slice.path().as_ref())?;
        projection.expr_iter().map(resolve).collect()
    }

    /// Tells the engine what the reader has done, and the reader what the engine has learnt.
    fn catch_up(&self, plan: &FilePlan) -> Result<()> {
        let mut reported = lock(&plan.reported);
        let before = std::mem::replace(&mut *reported, plan.reader.metrics());
        self.counters.add_reading(&before, &reported);
        drop(reported);

        let filters = &self.query.dynamic;
        if filters.is_empty() {
            return Ok(());
        }
        let mut seen = lock(&plan.generation);
        let generation = filters.generation();
        if seen.replace(generation) != Some(generation) {
            let translator =
                Translator { table: &plan.casts.read_as, file: Some(plan.file.schema()) };
            let translation = translator.translate(&plan.casts.apply(&filters.current()?)?);
            if let Some(translation) = translation {
                plan.dynamic.set(translation.predicate);
            }
        }
        Ok(())
    }

    fn finish(&self, batch: RecordBatch, plan: &FilePlan) -> Result<RecordBatch> {
        let batch = match &plan.residue {
            Some(residue) => batch_filter(&batch, residue)?,
            None => batch,
        };
        let columns =
            plan.columns.iter().map(|column| column.evaluate(&batch)?.into_array(batch.num_rows()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.output.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }
}
