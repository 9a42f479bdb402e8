//! The interface to a key management service, and an in-memory implementation.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};

/// A key management service, which wraps and unwraps keys with master keys that it never reveals.
pub trait KeyService: Send + Sync + 'static {
    /// Encrypts `key` with a master key, and returns text that is safe to store.
    ///
    /// # Errors
    ///
    /// The same as [`Self::unwrap_key`].
    fn wrap_key(&self, key: &AesKey, master_key_id: &str) -> Result<String>;

    /// Decrypts a key that was encrypted by [`Self::wrap_key`]. Both arguments come from a file,
    /// and so are untrusted.
    ///
    /// # Errors
    ///
    /// Return `MissingKey` if the master key is unavailable, which leaves other columns readable,
    /// and `Io` if a retry may succeed.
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

/// A [`KeyService`] whose master keys are in memory. Keys are wrapped using AES-GCM with the master
/// key's id as the AAD, as in parquet-java's in-memory service.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LocalKeyService {
    master_keys: BTreeMap<String, AesKey>,
}

impl LocalKeyService {
    /// Adds a master key, replacing any with the same id.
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
