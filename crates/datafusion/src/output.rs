//! The files of one write. None is visible until all have been encoded.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::object_store::path::Path;
use datafusion::object_store::{ObjectStore, ObjectStoreExt};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use marquetry::asynchronous::{AsyncFileWriter, AsyncSink};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry_arrow::v59::WriteConverter;
use tokio::sync::oneshot;

use crate::crypto::Encryptor;
use crate::destination::Destination;
use crate::external;

const CONCURRENT_REQUESTS: usize = 16;
/// What the open row groups may hold besides the largest, even if the pool has no limit.
const MOST_OPEN_BYTES: usize = 128 << 20;
/// Only a pool with a limit makes a row group end at less than this.
const LEAST_ROW_GROUP_BYTES: usize = 4 << 20;

/// A folder's first finished files stay in memory up to this size, to take one request each.
const MOST_UNSTAGED_BYTES: usize = 4 << 20;

/// How the files are named.
pub enum Naming {
    /// There is one, and the path is its own.
    Single,
    /// Each folder has `{id}_0.parquet`, and a further file for every `most_rows`. The names thus
    /// follow from the rows alone, and a second try replaces every file of the first.
    Numbered { id: String, most_rows: usize },
}

/// What the files have in common.
pub struct Template {
    pub store: Arc<dyn ObjectStore>,
    pub naming: Naming,
    pub converter: WriteConverter,
    pub options: WriteOptions,
    pub encryptor: Encryptor,
}

/// Dropped before [`Self::publish`], it removes what it has stored.
pub struct Output {
    template: Template,
    folders: HashMap<Path, Folder>,
    memory: MemoryReservation,
    /// Half of the pool, since the operators that make the rows need memory too.
    share_of_pool: usize,
}

#[derive(Default)]
struct Folder {
    finished: Vec<FinishedFile>,
    open: Option<OpenFile>,
    /// What the finished files had in memory when they ended.
    unstaged_bytes: usize,
}

struct OpenFile {
    path: Path,
    writer: AsyncFileWriter<Destination>,
    converter: Arc<WriteConverter>,
    rows: usize,
    /// The size of the open row group, and of the footer so far.
    memory: usize,
}

struct FinishedFile {
    path: Path,
    destination: Destination,
}

fn in_file(error: impl Into<marquetry::Error>, path: &Path) -> DataFusionError {
    external(error.into().in_file(path))
}

impl Output {
    pub fn new(template: Template, pool: &Arc<dyn MemoryPool>) -> Self {
        let share_of_pool = match pool.memory_limit() {
            MemoryLimit::Finite(bytes) => bytes / 2,
            _ => usize::MAX,
        };
        let memory = MemoryConsumer::new("MarquetrySink").register(pool);
        Self { template, folders: HashMap::new(), memory, share_of_pool }
    }

    /// Appends rows to some folders. A folder gets a file even for no rows.
    pub async fn write(&mut self, mut shares: HashMap<Path, RecordBatch>) -> Result<()> {
        for folder in shares.keys() {
            self.folders.entry(folder.clone()).or_default();
        }
        let template = &self.template;
        let writes = self.folders.iter_mut().filter_map(|(path, folder)| {
            shares.remove(path).map(|batch| template.append(path, folder, batch))
        });
        try_join_all(Vec::from_iter(writes)).await?;
        self.keep_within_memory().await
    }

    /// Ends row groups, largest first, until the rest fit. Smaller row groups are better than a
    /// statement that fails.
    async fn keep_within_memory(&mut self) -> Result<()> {
        let mut files =
            Vec::from_iter(self.folders.values_mut().flat_map(|folder| &mut folder.open));
        files.sort_by_key(|file| Reverse(file.memory));
        let mut total: usize = files.iter().map(|file| file.memory).sum();
        for file in files {
            let others = total - file.memory;
            let may_grow = others <= MOST_OPEN_BYTES || file.memory < LEAST_ROW_GROUP_BYTES;
            if may_grow && total <= self.share_of_pool && self.memory.try_resize(total).is_ok() {
                break;
            }
            file.apply(FileWriter::finish_row_group).await?;
            total = others + file.memory;
        }
        self.memory.try_resize(total)
    }

    /// Makes all the files visible, or none. Either way, it then calls `forget` with their paths.
    pub async fn publish(self, forget: impl FnOnce(&[Path]) + Send + 'static) -> Result<()> {
        let mut files = Vec::new();
        let mut endings = Vec::new();
        for folder in self.folders.into_values() {
            files.extend(folder.finished);
            endings.extend(folder.open.map(OpenFile::finish));
        }
        let endings = stream::iter(endings).buffer_unordered(CONCURRENT_REQUESTS);
        files.extend(endings.try_collect::<Vec<_>>().await?);

        // A task of its own, so that a query that is cancelled does not leave it half done.
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
            // All run to their end, so that none appears after the others have been deleted.
            let outcomes = stream::iter(files)
                .map(FinishedFile::publish)
                .buffer_unordered(CONCURRENT_REQUESTS);
            let outcome: Result<()> = outcomes.collect::<Vec<_>>().await.into_iter().collect();
            if outcome.is_err() || sender.is_closed() {
                self.template.withdraw(&paths).await;
            }
            forget(&paths);
            _ = sender.send(outcome);
        });
        receiver
            .await
            .map_err(|_| internal_datafusion_err!("the task that ends the files has failed"))?
    }
}

impl Template {
    async fn append(&self, path: &Path, folder: &mut Folder, mut batch: RecordBatch) -> Result<()> {
        let most_rows = match self.naming {
            Naming::Single => usize::MAX,
            Naming::Numbered { most_rows, .. } => most_rows,
        };
        loop {
            let mut file = match folder.open.take() {
                Some(file) => file,
                None => self.start(path, folder.finished.len()).await?,
            };
            let taken = batch.num_rows().min(most_rows - file.rows);
            file.write(batch.slice(0, taken)).await?;
            if file.rows < most_rows {
                folder.open = Some(file);
            } else {
                let file = folder.finished.push_mut(file.finish().await?);
                folder.unstaged_bytes += file.destination.memory_size();
                if folder.unstaged_bytes > MOST_UNSTAGED_BYTES {
                    file.destination.stage().await.map_err(|error| in_file(error, &file.path))?;
                }
            }
            batch = batch.slice(taken, batch.num_rows() - taken);
            if batch.num_rows() == 0 {
                return Ok(());
            }
        }
    }

    async fn withdraw(&self, paths: &[Path]) {
        // A single file's path may still hold what was there before.
        if matches!(self.naming, Naming::Numbered { .. }) {
            for path in paths {
                // The first failure is the one to report.
                _ = self.store.delete(path).await;
            }
        }
    }

    async fn start(&self, folder: &Path, number: usize) -> Result<OpenFile> {
        let path = match &self.naming {
            Naming::Single => folder.clone(),
            Naming::Numbered { id, .. } => folder.clone().join(format!("{id}_{number}.parquet")),
        };
        let schema = self.converter.schema();
        let options = self.encryptor.apply(self.options.clone(), schema, &path).await?;
        let destination =
            Destination::new(&self.store, &path).map_err(|error| in_file(error, &path))?;
        Ok(OpenFile {
            path,
            writer: AsyncFileWriter::new(destination, schema, options).map_err(external)?,
            converter: Arc::new(self.converter.clone()),
            rows: 0,
            memory: 0,
        })
    }
}

impl OpenFile {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        let converter = self.converter.clone();
        self.apply(move |writer| writer.write(&converter.convert(&batch)?)).await
    }

    async fn apply(
        &mut self,
        call: impl FnOnce(&mut FileWriter<Vec<u8>>) -> marquetry::Result<()> + Send + 'static,
    ) -> Result<()> {
        let memory = self.writer.apply(|writer| call(writer).map(|()| writer.memory_size())).await;
        self.memory = memory.map_err(|error| in_file(error, &self.path))?;
        Ok(())
    }

    async fn finish(self) -> Result<FinishedFile> {
        let finished = self.writer.finish_into_sink().await;
        let (_, destination) = finished.map_err(|error| in_file(error, &self.path))?;
        Ok(FinishedFile { path: self.path, destination })
    }
}

impl FinishedFile {
    async fn publish(self) -> Result<()> {
        self.destination.publish().await.map_err(|error| in_file(error, &self.path))
    }
}
