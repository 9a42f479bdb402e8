//! Running a scan. The engine hands each partition slices of files, as byte ranges.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStore;
use datafusion::object_store::path::Path;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use marquetry::scan::{Metrics, Morsel};
use tokio::sync::OnceCell;

use crate::cache::ScanCache;
use crate::dynamic::DynamicFilters;
use crate::file_plan::{FilePlan, MORSEL_ROWS};
use crate::lock;
use crate::metrics::Counters;
use crate::query::Query;

struct OpenFile {
    plan: FilePlan,
    is_local: bool,
    /// What the engine has been told of the reader's work.
    reported: Mutex<Metrics>,
}

type SharedFile = OnceCell<Arc<OpenFile>>;

/// A file's path, and the limit that it is read under.
type FileKey = (Path, Option<usize>);

/// The files that some partition is reading, so that all share one plan and its dictionaries.
#[derive(Default)]
pub struct OpenFiles(Mutex<HashMap<FileKey, Weak<SharedFile>>>);

/// One partition's way into the files.
pub struct Opener(Arc<Partition>);

struct Partition {
    query: Query,
    open_files: Arc<OpenFiles>,
    store: Arc<dyn ObjectStore>,
    may_be_local: bool,
    output: SchemaRef,
    counters: Counters,
    current: Mutex<Arc<SharedFile>>,
}

impl Opener {
    pub fn new(
        query: &Query,
        open_files: Arc<OpenFiles>,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Self> {
        let mut query = Query { limit: scan.limit, ..query.clone() };
        // These are applied above the scan, and so after its limit, even if they were here first.
        if scan.limit.is_some() {
            query.hints.clear();
            query.dynamic = DynamicFilters::default();
        }
        Ok(Self(Arc::new(Partition {
            query,
            open_files,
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

/// Tokio keeps a task that this one has woken, such as a partition that waited for the file's plan,
/// on this thread, and a local scan never waits. This puts the scan in the queue that idle threads
/// steal from, which `yield_now` does not.
async fn let_others_run() {
    let mut has_yielded = false;
    let yield_once = |context: &mut Context<'_>| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    };
    std::future::poll_fn(yield_once).await;
}

impl Partition {
    fn shared_file(&self, path: &Path) -> Arc<SharedFile> {
        let mut open = lock(&self.open_files.0);
        open.retain(|_, file| file.strong_count() > 0);
        let key = (path.clone(), self.query.limit);
        let file = open.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(key, Arc::downgrade(&file));
        *lock(&self.current) = file.clone();
        file
    }

    async fn open(&self, slice: &PartitionedFile) -> Result<Arc<OpenFile>> {
        let Query { footers, cache, .. } = &self.query;
        let object = &slice.object_meta;
        let pages = cache.as_ref().and_then(ScanCache::for_next_file);
        let local = match self.may_be_local {
            true => footers.open_local(&self.store, object, pages).await?,
            false => None,
        };
        let is_local = local.is_some();
        let file = match local {
            Some(file) => file,
            None => footers.open(&self.store, object, pages).await?,
        };
        let plan = FilePlan::new(&self.query, slice, file, !is_local || footers.has_keys()).await?;
        if let Some(cache) = cache {
            cache.add_planned(plan.decompressed_bytes());
        }
        Ok(Arc::new(OpenFile { plan, is_local, reported: Mutex::default() }))
    }

    async fn read(
        self: Arc<Self>,
        slice: PartitionedFile,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let shared = self.shared_file(slice.path());
        let file = shared.get_or_try_init(|| self.open(&slice)).await?.clone();
        let_others_run().await;
        if slice.range().0 == 0 {
            self.counters.add_plan(&file.plan.reader.metrics());
        }
        let mut morsels = file.plan.morsels_of(&slice);
        // A stream fetches ahead, so where the first morsels may be enough, the runs start short.
        let mut runs = Vec::new();
        while !morsels.is_empty() {
            let len = if file.plan.may_end_early { 1 << runs.len() } else { morsels.len() };
            runs.push(Vec::from_iter(morsels.drain(..len.min(morsels.len()))));
        }
        self.report(&file);
        Ok(stream::iter(runs)
            .flat_map(move |run| self.clone().read_morsels(file.clone(), run))
            .boxed())
    }

    fn read_morsels(
        self: Arc<Self>,
        file: Arc<OpenFile>,
        morsels: Vec<Morsel>,
    ) -> impl Stream<Item = Result<RecordBatch>> {
        // With too few morsels to go round, a stream spreads the columns of each over the cores.
        let is_scarce = morsels.iter().any(|morsel| morsel.num_rows() > MORSEL_ROWS)
            && file.plan.num_morsels()
                < std::thread::available_parallelism().map_or(1, usize::from);
        let reader = file.plan.reader.clone();
        let mut batches = if file.is_local && !is_scarce {
            stream::iter(morsels.into_iter().flat_map(move |morsel| reader.read(morsel))).boxed()
        } else {
            reader.stream(morsels).boxed()
        };
        let mut converter = file.plan.converter.clone();
        let poll = move |context: &mut Context<'_>| {
            // The engine has seen the last batch by now, so its filters are at their tightest.
            file.plan.update(&self.query.dynamic)?;
            let batch = ready!(batches.poll_next_unpin(context));
            self.report(&file);
            Poll::Ready(batch.map(|batch| {
                let converted = batch.and_then(|batch| converter.convert(&batch));
                let converted = converted.map_err(|error| file.plan.failure(error))?;
                let projected =
                    converted.iter().map(|batch| file.plan.project(batch, &self.output));
                Ok::<_, DataFusionError>(stream::iter(Vec::from_iter(projected)))
            }))
        };
        stream::poll_fn(poll).try_flatten()
    }

    /// Tells the engine what the reader has done.
    fn report(&self, file: &OpenFile) {
        let mut reported = lock(&file.reported);
        let before = std::mem::replace(&mut *reported, file.plan.reader.metrics());
        self.counters.add_reading(&before, &reported);
    }
}
