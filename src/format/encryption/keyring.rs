//! The keys of one open file, each asked for once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::source::{AnySource, KeyRequest};
use super::{AesKey, Decryption};
use crate::base::error::{ErrorKind, Result};
use crate::base::locks::lock;
use crate::model::schema::ColumnPath;

pub(crate) struct Keyring {
    pub(super) given: Decryption,
    file: Option<Arc<str>>,
    slots: Mutex<HashMap<KeyName, Arc<KeySlot>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum KeyName {
    Metadata(Vec<u8>),
    /// Without metadata, nothing says that two columns share a key.
    Owner(Option<ColumnPath>),
}

impl Keyring {
    pub(crate) fn new(given: Decryption, file: Option<&str>) -> Arc<Self> {
        Arc::new(Self { given, file: file.map(Arc::from), slots: Mutex::default() })
    }

    pub(super) fn file_name(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The place of the key with this `metadata`, for a column or else for the footer.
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

    /// The keys that have been wanted from an async source, and not yet loaded.
    #[cfg(feature = "async")]
    pub(crate) fn unloaded(&self) -> Vec<Arc<KeySlot>> {
        let slots = lock(&self.slots);
        slots.values().filter(|slot| slot.is_async() && slot.is_unasked()).cloned().collect()
    }
}

/// One key, or why it is not to be had.
pub(crate) struct KeySlot {
    request: KeyRequest,
    source: Option<AnySource>,
    answer: OnceLock<Result<AesKey>>,
    /// Held while the source is asked, so that a second caller waits for the first one's answer.
    asking: Mutex<()>,
    #[cfg(feature = "async")]
    awaiting: futures_util::lock::Mutex<()>,
}

impl KeySlot {
    /// Asks a blocking source if it has to.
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
        // A service that was out of reach may be back the next time.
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

    /// To hold while asking, so that other tasks wait for the answer without taking a thread.
    pub(crate) async fn turn(&self) -> futures_util::lock::MutexGuard<'_, ()> {
        self.awaiting.lock().await
    }

    /// Asks an async source if it has to.
    pub(crate) async fn get_async(&self) -> Result<AesKey> {
        match (self.answer.get(), &self.source) {
            (None, Some(AnySource::Async(ask))) => self.remember(ask(self.request.clone()).await),
            _ => self.get(),
        }
    }
}
