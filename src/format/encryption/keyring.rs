//! Caches the keys of one open file, so that the key source is asked only once for each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::source::{AnySource, KeyRequest};
use super::{AesKey, Decryption};
use crate::base::error::{ErrorKind, Result};
use crate::base::locks::lock;
use crate::model::schema::ColumnPath;

/// The caller's [`Decryption`], and a slot for each key that the file has needed from the source.
pub(crate) struct Keyring {
    pub(super) given: Decryption,
    file: Option<Arc<str>>,
    slots: Mutex<HashMap<KeyName, Arc<KeySlot>>>,
}

/// Identifies a key within a file.
#[derive(PartialEq, Eq, Hash)]
enum KeyName {
    Metadata(Vec<u8>),
    /// A key without metadata is identified by its column (`None` for the footer), because nothing
    /// shows whether two columns share the key.
    Owner(Option<ColumnPath>),
}

impl Keyring {
    pub(crate) fn new(given: Decryption, file: Option<&str>) -> Arc<Self> {
        Arc::new(Self { given, file: file.map(Arc::from), slots: Mutex::default() })
    }

    pub(super) fn file_name(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Returns the slot for the key with this `metadata`, creating the slot on first use. `column`
    /// is `None` for the footer.
    pub(super) fn slot(&self, metadata: &[u8], column: Option<&ColumnPath>) -> Arc<KeySlot> {
        let name = match metadata {
            [] => KeyName::Owner(column.cloned()),
            _ => KeyName::Metadata(metadata.to_vec()),
        };
        let new_slot = || {
            let request = KeyRequest {
                metadata: metadata.to_vec(),
                column: column.cloned(),
                file: self.file.clone(),
            };
            Arc::new(KeySlot {
                request,
                source: self.given.source.clone(),
                answer: OnceLock::new(),
                asking: Mutex::default(),
                #[cfg(feature = "async")]
                awaiting: Default::default(),
            })
        };
        lock(&self.slots).entry(name).or_insert_with(new_slot).clone()
    }

    /// Returns the slots of the keys that are needed from an async source and are not yet loaded.
    #[cfg(feature = "async")]
    pub(crate) fn unloaded(&self) -> Vec<Arc<KeySlot>> {
        let slots = lock(&self.slots);
        slots.values().filter(|slot| slot.is_async() && slot.is_unasked()).cloned().collect()
    }
}

/// One lazily fetched key, or the error that the key source returned.
pub(crate) struct KeySlot {
    request: KeyRequest,
    source: Option<AnySource>,
    answer: OnceLock<Result<AesKey>>,
    /// Held while the source is called, so that a second caller waits for the first one's answer.
    asking: Mutex<()>,
    #[cfg(feature = "async")]
    awaiting: futures_util::lock::Mutex<()>,
}

impl KeySlot {
    /// Returns the key, calling a blocking source if no answer is cached.
    pub(crate) fn get(&self) -> Result<AesKey> {
        let _turn = lock(&self.asking);
        match (self.answer.get(), &self.source) {
            (Some(answer), _) => answer.clone(),
            (None, None) => Err(self.request.missing()),
            (None, Some(AnySource::Blocking(source))) => self.remember(source.key(&self.request)),
            #[cfg(feature = "async")]
            (None, Some(AnySource::Async(_))) => bail!(
                Misuse,
                "its key comes from an async source, and has not been loaded: call open_async, \
                 stream, plan_async or load_keys first"
            ),
        }
    }

    fn remember(&self, answer: Result<AesKey>) -> Result<AesKey> {
        // Do not cache an IO error: an unreachable service may be back next time.
        if !answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io) {
            _ = self.answer.set(answer.clone());
        }
        answer
    }
}

#[cfg(feature = "async")]
impl KeySlot {
    pub(crate) fn is_async(&self) -> bool {
        matches!(self.source, Some(AnySource::Async(_)))
    }

    pub(crate) fn is_unasked(&self) -> bool {
        self.source.is_some() && self.answer.get().is_none()
    }

    /// Takes the lock to hold while fetching the key, so that other tasks wait for the answer
    /// without blocking a thread.
    pub(crate) async fn turn(&self) -> futures_util::lock::MutexGuard<'_, ()> {
        self.awaiting.lock().await
    }

    /// Like [`Self::get`], but can also call an async source.
    pub(crate) async fn get_async(&self) -> Result<AesKey> {
        match (self.answer.get(), &self.source) {
            (None, Some(AnySource::Async(ask))) => self.remember(ask(self.request.clone()).await),
            _ => self.get(),
        }
    }
}
