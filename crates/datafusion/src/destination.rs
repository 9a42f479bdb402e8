//! Where the bytes of one output file wait, unseen, until the statement has succeeded.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use datafusion::object_store::ObjectStore;
use datafusion::object_store::local::LocalFileSystem;
use datafusion::object_store::path::Path;
use marquetry::asynchronous::AsyncSink;
use marquetry::types::Bytes;
use marquetry_object_store::v0_13::ObjectSink;

/// A local file is not touched for less than this, so a small one is written in one go.
const LEAST_WRITE_BYTES: usize = 64 << 10;

/// If dropped before [`Self::publish`], it removes what it has stored.
pub enum Destination {
    /// A hidden file, which is renamed. Through the store, each file would hold a descriptor or a
    /// buffer until the statement ends.
    Local { file: Arc<HiddenFile>, unwritten: Vec<Bytes> },
    /// An upload, which is completed.
    Store(ObjectSink),
}

pub struct HiddenFile {
    path: PathBuf,
    target: PathBuf,
    is_created: AtomicBool,
}

impl HiddenFile {
    fn append(&self, pieces: &[Bytes]) -> io::Result<()> {
        // A file that has been removed meanwhile must not be started again in the middle.
        let is_new = !self.is_created.swap(true, Relaxed);
        self.path.parent().filter(|_| is_new).map_or(Ok(()), fs::create_dir_all)?;
        let mut file = fs::OpenOptions::new().create_new(is_new).append(true).open(&self.path)?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))
    }
}

impl Drop for HiddenFile {
    fn drop(&mut self) {
        // There is nothing to remove once it has been renamed.
        _ = fs::remove_file(&self.path);
    }
}

impl Destination {
    pub fn new(store: &Arc<dyn ObjectStore>, path: &Path) -> io::Result<Self> {
        let local = LocalFileSystem::new();
        // A store cannot be downcast, but its name tells its kind and its root.
        if store.to_string() != local.to_string() {
            return Ok(Self::Store(ObjectSink::new(store.clone(), path.clone())));
        }
        let target = local.path_to_filesystem(path)?;
        // The store does not list a name that ends in `#` and digits, and other readers skip dots.
        let path = target.with_file_name(format!(".marquetry#{}", uuid::Uuid::new_v4().as_u128()));
        Ok(Self::Local {
            file: Arc::new(HiddenFile { path, target, is_created: false.into() }),
            unwritten: Vec::new(),
        })
    }

    /// Stores what is still in memory. An upload takes no more bytes afterwards.
    pub async fn stage(&mut self) -> io::Result<()> {
        match self {
            Self::Local { unwritten, .. } if unwritten.is_empty() => Ok(()),
            Self::Local { file, unwritten } => {
                let file = file.clone();
                let pieces = std::mem::take(unwritten);
                tokio::task::spawn_blocking(move || file.append(&pieces)).await?
            }
            Self::Store(sink) => sink.stage().await,
        }
    }

    /// Makes the file visible.
    pub async fn publish(self) -> io::Result<()> {
        match self {
            Self::Local { file, .. } => {
                tokio::task::spawn_blocking(move || fs::rename(&file.path, &file.target)).await?
            }
            Self::Store(mut sink) => sink.finish().await,
        }
    }
}

impl AsyncSink for Destination {
    async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        match self {
            Self::Local { unwritten, .. } => {
                unwritten.push(bytes);
                if self.memory_size() >= LEAST_WRITE_BYTES { self.stage().await } else { Ok(()) }
            }
            Self::Store(sink) => sink.write(bytes).await,
        }
    }

    fn memory_size(&self) -> usize {
        match self {
            Self::Local { unwritten, .. } => unwritten.iter().map(Bytes::len).sum(),
            Self::Store(sink) => sink.memory_size(),
        }
    }

    /// Leaves the file unseen. An upload keeps its last part, so that a small file is one request.
    async fn finish(&mut self) -> io::Result<()> {
        if matches!(self, Self::Local { .. }) { self.stage().await } else { Ok(()) }
    }
}
