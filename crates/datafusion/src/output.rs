//! The files of one write. None is visible until all have been encoded.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::object_store::path::Path;
use datafusion::object_store::{ObjectStore, ObjectStoreExt};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use marquetry::asynchronous::AsyncFileWriter;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry_arrow::v59::WriteConverter;
use marquetry_object_store::v0_13::ObjectSink;
use tokio::sync::oneshot;

use crate::external;

const CONCURRENT_REQUESTS: usize = 16;
/// What a file's sink may keep until it is finished.
const PART_BYTES: u64 = 16 << 20;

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
}

/// Dropped before [`Self::publish`], it aborts its uploads.
pub struct Output {
    template: Template,
    folders: HashMap<Path, Vec<File>>,
    memory: MemoryReservation,
}

struct File {
    path: Path,
    writer: AsyncFileWriter<ObjectSink>,
    converter: Arc<WriteConverter>,
    rows: usize,
    memory: usize,
}

impl Output {
    pub fn new(template: Template, memory: MemoryReservation) -> Self {
        Self { template, folders: HashMap::new(), memory }
    }

    /// Appends rows to some folders. A folder gets a file even for no rows.
    pub async fn write(&mut self, mut shares: HashMap<Path, RecordBatch>) -> Result<()> {
        for folder in shares.keys() {
            self.folders.entry(folder.clone()).or_default();
        }
        let template = &self.template;
        let writes = self.folders.iter_mut().filter_map(|(folder, files)| {
            shares.remove(folder).map(|batch| template.append(folder, files, batch))
        });
        try_join_all(Vec::from_iter(writes)).await?;
        if self.account().is_err() {
            // Smaller row groups are better than a query that fails.
            self.finish_row_groups().await?;
            self.account()?;
        }
        Ok(())
    }

    fn account(&mut self) -> Result<()> {
        self.memory.try_resize(self.folders.values().flatten().map(|file| file.memory).sum())
    }

    async fn finish_row_groups(&mut self) -> Result<()> {
        let files = self.folders.values_mut().flatten();
        try_join_all(Vec::from_iter(files.map(File::finish_row_group))).await.map(drop)
    }

    /// Makes all the files visible, or none. Either way, it then calls `forget` with their paths.
    pub async fn publish(mut self, forget: impl FnOnce(&[Path]) + Send + 'static) -> Result<()> {
        self.finish_row_groups().await?;
        // A task of its own, so that a query that is cancelled does not leave it half done.
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            let files = Vec::from_iter(self.folders.into_values().flatten());
            let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
            // All run to their end, so that none appears after the others have been deleted.
            let outcomes =
                stream::iter(files).map(File::finish).buffer_unordered(CONCURRENT_REQUESTS);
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
    async fn append(
        &self,
        folder: &Path,
        files: &mut Vec<File>,
        mut batch: RecordBatch,
    ) -> Result<()> {
        let most_rows = match self.naming {
            Naming::Single => usize::MAX,
            Naming::Numbered { most_rows, .. } => most_rows,
        };
        loop {
            let number = files.len();
            let file = match files.last_mut() {
                Some(last) if last.rows < most_rows => last,
                _ => files.push_mut(self.start(folder, number)?),
            };
            let taken = batch.num_rows().min(most_rows - file.rows);
            file.write(batch.slice(0, taken)).await?;
            if file.rows == most_rows {
                file.finish_row_group().await?;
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

    fn start(&self, folder: &Path, number: usize) -> Result<File> {
        let path = match &self.naming {
            Naming::Single => folder.clone(),
            Naming::Numbered { id, .. } => folder.clone().join(format!("{id}_{number}.parquet")),
        };
        let sink = ObjectSink::new(self.store.clone(), path.clone());
        let writer = AsyncFileWriter::new(sink, self.converter.schema(), self.options.clone());
        Ok(File {
            path,
            writer: writer.map_err(external)?,
            converter: Arc::new(self.converter.clone()),
            rows: 0,
            memory: 0,
        })
    }
}

impl File {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        let converter = self.converter.clone();
        self.apply(move |writer| writer.write(&converter.convert(&batch)?)).await
    }

    async fn finish_row_group(&mut self) -> Result<()> {
        self.apply(FileWriter::finish_row_group).await
    }

    async fn apply(
        &mut self,
        call: impl FnOnce(&mut FileWriter<Vec<u8>>) -> marquetry::Result<()> + Send + 'static,
    ) -> Result<()> {
        let held = |writer: &FileWriter<_>| {
            writer.memory_size() + writer.bytes_written().min(PART_BYTES) as usize
        };
        let memory = self.writer.apply(move |writer| call(writer).map(|()| held(writer))).await;
        self.memory = memory.map_err(|error| external(error.in_file(&self.path)))?;
        Ok(())
    }

    async fn finish(self) -> Result<()> {
        self.writer.finish().await.map(drop).map_err(|error| external(error.in_file(&self.path)))
    }
}
