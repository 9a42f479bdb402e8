//! Loads decryption keys without blocking the executor.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::offload;

use crate::base::error::{ErrorKind, Result};
use crate::drive::scan::ParquetFile;
use crate::drive::workers::Threads;
use crate::format::encryption::{KeySlot, Keyring};

/// The most keys that are requested at a time.
const CONCURRENT_REQUESTS: usize = 16;

impl ParquetFile {
    /// Loads the decryption keys of these leaves concurrently, so that reading [the chunks'
    /// metadata](crate::metadata::RowGroupMetaData::column) does not have to wait. Streams and
    /// [`plan_async`](crate::scan::Reader::plan_async) load keys automatically. Does nothing for a
    /// leaf that is not encrypted, or whose key has already been requested.
    ///
    /// # Errors
    ///
    /// `Io` from the source of keys. Any other failure is reported when the affected leaf is read.
    pub fn load_keys<I: IntoIterator<Item = usize>>(
        &self,
        leaves: I,
    ) -> impl Future<Output = Result<()>> + Send + use<'_, I> {
        self.load_keys_on(&Threads::default(), leaves)
    }

    /// As [`Self::load_keys`], but a blocking source of keys is called on `threads`.
    pub(super) fn load_keys_on<I: IntoIterator<Item = usize>>(
        &self,
        threads: &Threads,
        leaves: I,
    ) -> impl Future<Output = Result<()>> + Send + use<'_, I> {
        let slots = leaves.into_iter().flat_map(|leaf| self.metadata().unasked_keys(leaf));
        let loading = load(slots.collect(), threads.clone());
        async { loading.await.map_err(|error| self.locate(error)) }
    }
}

/// Loads the footer key, if parsing the footer needed that key from an async source. Returns `true`
/// in that case, so that the caller parses the footer again.
pub(super) async fn load_footer_key(keyring: Option<Arc<Keyring>>) -> Result<bool> {
    let wanted = keyring.map(|keyring| keyring.unloaded()).unwrap_or_default();
    let is_wanted = !wanted.is_empty();
    load(wanted, Threads::default()).await.map(|()| is_wanted)
}

async fn load(slots: Vec<Arc<KeySlot>>, threads: Threads) -> Result<()> {
    let load_one = |slot| load_one(slot, &threads);
    stream::iter(slots).map(Ok).try_for_each_concurrent(CONCURRENT_REQUESTS, load_one).await
}

async fn load_one(slot: Arc<KeySlot>, threads: &Threads) -> Result<()> {
    let _turn = slot.turn().await;
    if !slot.is_unasked() {
        return Ok(());
    }
    let key = if slot.is_async() {
        slot.get_async().await
    } else {
        let slot = slot.clone();
        offload(threads, move |_| slot.get()).await
    };
    match key {
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        _ => Ok(()),
    }
}
