//! Moves the bodies of finished pages out of memory until their row group is written.

use std::io;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::types::Bytes;

/// Where a writer under a [memory budget](super::WriteOptions::memory_budget) keeps finished pages,
/// such as a temporary file. Several writers can share one store. Pages of encrypted columns are
/// encrypted before they get here.
pub trait SpillStore: Send + Sync {
    /// Stores `bytes`, and returns a key for them.
    fn put(&self, bytes: Bytes) -> io::Result<u64>;

    /// Returns the bytes that were stored under `key`.
    fn get(&self, key: u64) -> io::Result<Bytes>;

    /// Frees the bytes under `key`. Called once for each key, also if the file is never finished.
    fn remove(&self, key: u64);
}

/// The body of a page in a [`SpillStore`], from which it is removed on drop.
pub(crate) struct SpilledBody {
    store: Arc<dyn SpillStore>,
    key: u64,
    len: usize,
    checksum: u32,
}

impl SpilledBody {
    pub(super) fn put(store: &Arc<dyn SpillStore>, body: Bytes) -> Result<Self> {
        let len = body.len();
        let checksum = crc32fast::hash(&body);
        let key = store.put(body).map_err(|error| Error::from(error).context("cannot spill"))?;
        Ok(Self { store: store.clone(), key, len, checksum })
    }

    pub(crate) fn read(self) -> Result<Bytes> {
        let body = self.store.get(self.key);
        let body =
            body.map_err(|error| Error::from(error).context("cannot read a spilled page"))?;
        ensure!(
            body.len() == self.len && crc32fast::hash(&body) == self.checksum,
            Io,
            "the spill store gave other bytes than were stored under the key {}",
            self.key
        );
        Ok(body)
    }
}

impl Drop for SpilledBody {
    fn drop(&mut self) {
        self.store.remove(self.key);
    }
}
