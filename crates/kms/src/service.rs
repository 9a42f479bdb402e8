//! What holds the master keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};

/// Wraps and unwraps keys with master keys that it keeps to itself.
pub trait KeyService: Send + Sync + 'static {
    /// `key` as text that is safe to store.
    ///
    /// # Errors
    ///
    /// As [`Self::unwrap_key`].
    fn wrap_key(&self, key: &AesKey, master_key_id: &str) -> Result<String>;

    /// The reverse of [`Self::wrap_key`]. Both arguments come from a file.
    ///
    /// # Errors
    ///
    /// `MissingKey` if the master key is not to be had, which leaves other columns readable, and `Io`
    /// if trying again may help.
    fn unwrap_key(&self, wrapped: &str, master_key_id: &str) -> Result<AesKey>;
}

impl<S: KeyService + ?Sized> KeyService for Arc<S> {
    fn wrap_key(&self, key: &AesKey, master_key_id: &str) -> Result<String> {
        S::wrap_key(self, key, master_key_id)
    }

    fn unwrap_key(&self, wrapped: &str, master_key_id: &str) -> Result<AesKey> {
        S::unwrap_key(self, wrapped, master_key_id)
    }
}

/// A [`KeyService`] whose master keys are in memory. It wraps by AES-GCM with the master key's id as
/// the AAD, as the in-memory service of parquet-java does.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LocalKeyService {
    master_keys: BTreeMap<String, AesKey>,
}

impl LocalKeyService {
    /// Adds a master key, in place of any with the same id.
    pub fn master_key(mut self, id: impl Into<String>, key: AesKey) -> Self {
        self.master_keys.insert(id.into(), key);
        self
    }

    fn find(&self, id: &str) -> Result<&AesKey> {
        self.master_keys.get(id).ok_or_else(|| {
            let message = format!("it needs the master key {id:?}, which was not given");
            Error::new(ErrorKind::MissingKey, message)
        })
    }
}

impl KeyService for LocalKeyService {
    fn wrap_key(&self, key: &AesKey, master_key_id: &str) -> Result<String> {
        Ok(STANDARD.encode(self.find(master_key_id)?.wrap(master_key_id.as_bytes(), key)?))
    }

    fn unwrap_key(&self, wrapped: &str, master_key_id: &str) -> Result<AesKey> {
        self.find(master_key_id)?.unwrap(master_key_id.as_bytes(), &from_base64(wrapped)?)
    }
}

pub(super) fn from_base64(text: &str) -> Result<Vec<u8>> {
    STANDARD.decode(text).map_err(|_| corrupt("its key material is not base64"))
}

pub(super) fn corrupt(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, message)
}
