//! A small log store. It ingests small batches into 100 open files on an object store under one
//! memory budget, compacts the files, and finds the rows with a tag.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use marquetry::asynchronous::AsyncFileWriter;
use marquetry::schema::Schema;
use marquetry::types::{BufferPool, Bytes};
use marquetry::write::{FileWriter, SpillStore, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, Result, col};
use marquetry_jobs::merge::Concat;
use marquetry_object_store::v0_14::{ObjectSink, ObjectSource};
use object_store_14::ObjectStore;
use object_store_14::local::LocalFileSystem;

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

const BUDGET: usize = 24 << 20;
const WRITERS: i64 = 100;
const BATCHES: i64 = 100;
const ROWS: i64 = 200;
/// One row in this many has the tag `env=canary`.
const RARITY: i64 = 50_000;

/// Keeps each page after its length in one temporary file. The key is the offset.
struct SpillFile(Mutex<File>);

impl SpillStore for SpillFile {
    fn put(&self, bytes: Bytes) -> io::Result<u64> {
        let mut file = self.0.lock().unwrap();
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes.len().to_le_bytes())?;
        file.write_all(&bytes).map(|()| offset)
    }

    fn get(&self, offset: u64) -> io::Result<Bytes> {
        let mut file = self.0.lock().unwrap();
        let mut len = [0; size_of::<usize>()];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut len)?;
        let mut bytes = vec![0; usize::from_le_bytes(len)];
        file.read_exact(&mut bytes).map(|()| bytes.into())
    }

    /// The space is freed all at once, when the file is closed.
    fn remove(&self, _: u64) {}
}

fn logs(first: i64) -> Result<Batch> {
    let ids = first..first + ROWS;
    let random = |_| String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(48));
    let messages = Vec::from_iter(ids.clone().map(random));
    let env = |id| if id % RARITY == 0 { "canary" } else { "live" };
    let tags = Column::from_maps(
        (0..=ROWS as i32).map(|row| 2 * row).collect(),
        Column::from_values(ids.clone().flat_map(|_| ["env", "team"]))?,
        Column::from_values(ids.clone().flat_map(|id| [env(id), "web"]))?,
        None,
    )?;
    let messages = Column::from_values(messages.iter().map(String::as_str))?;
    Batch::from_columns([("id", Vec::from_iter(ids).into()), ("text", messages), ("tags", tags)])
}

/// Writes one file for each writer, and returns the sum of their sizes.
async fn ingest(store: &Arc<dyn ObjectStore>, schema: &Schema) -> Result<u64> {
    let spill = Arc::new(SpillFile(Mutex::new(tempfile::tempfile()?)));
    let options = WriteOptions::default().memory_budget(BUDGET / WRITERS as usize, spill);
    let mut writers = Vec::new();
    for number in 0..WRITERS {
        let sink = ObjectSink::new(store.clone(), format!("{number}.parquet").into());
        writers.push(AsyncFileWriter::new(sink, schema, options.clone())?);
    }
    for round in 0..BATCHES {
        for (number, writer) in (0..).zip(&mut writers) {
            writer.write(logs((number * BATCHES + round) * ROWS)?).await?;
        }
    }
    let mut size = 0;
    for writer in writers {
        let footer = writer.finish().await?;
        assert_eq!(footer.row_groups().len(), 1);
        size += footer.file_size().unwrap_or(0);
    }
    Ok(size)
}

async fn compact(store: &Arc<dyn ObjectStore>) -> Result<ParquetFile> {
    let open = |name: String| ObjectSource::new(store.clone(), name.into()).open();
    let mut files = Vec::new();
    for number in 0..WRITERS {
        files.push(open(format!("{number}.parquet")).await?);
    }
    let sink = ObjectSink::new(store.clone(), "all.parquet".into());
    let job = move || {
        let concat = Concat::new(files)?;
        let options = concat.options(WriteOptions::default())?;
        let mut writer = FileWriter::blocking_on(sink, concat.schema(), options)?;
        concat.run(&mut writer, |_| {})?;
        writer.finish()
    };
    tokio::task::spawn_blocking(job).await.map_err(io::Error::other)??;
    open("all.parquet".into()).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let store = LocalFileSystem::new_with_prefix(&folder).map_err(io::Error::other)?;
    let store: Arc<dyn ObjectStore> = Arc::new(store);
    // Idle buffers count towards the heap too.
    BufferPool::global().set_capacity(BUDGET / 16);

    let size = ingest(&store, &Schema::new(logs(0)?.fields().to_vec())?).await?;
    let peak = HEAP.peak_usage();
    println!("wrote {size} bytes under a budget of {BUDGET}; the heap peaked at {peak}");
    assert!(size > 2 * BUDGET as u64 && peak.abs_diff(BUDGET) <= BUDGET / 3);

    let file = compact(&store).await?;
    let scan = file.scan().columns(["id"]).filter(col("tags").key("env").eq("canary"));
    let mut batches = scan.stream().await?;
    let mut ids = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        ids.extend_from_slice(batch.column("id")?.values::<i64>()?);
    }
    println!("{} rows are tagged as canaries", ids.len());
    assert!(ids.into_iter().eq((0..WRITERS * BATCHES * ROWS).step_by(RARITY as usize)));
    Ok(())
}
