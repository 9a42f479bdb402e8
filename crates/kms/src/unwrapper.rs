//! Recovers a file's data keys from their wrapped forms.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use super::{KeyMaterial, KeyService, external_material_path};
use marquetry::encryption::{AesKey, KeyRequest, KeySource};
use marquetry::error::{Error, ErrorKind, Result};

/// The cache of wrapping keys is cleared when it reaches this many entries.
const MAX_CACHED: usize = 1024;

type Loader = Box<dyn Fn(&str) -> io::Result<Vec<u8>> + Send + Sync>;

/// The [`KeySource`] for files whose keys came from a [`KeyMaker`](super::KeyMaker), Spark or
/// pyarrow.
///
/// With double wrapping, the unwrapper caches the wrapping keys across all the files that it
/// serves. So if the service revokes access, only a new unwrapper is sure to be refused.
#[must_use]
pub struct KeyUnwrapper {
    service: Box<dyn KeyService>,
    loader: Option<Loader>,
    /// The cache, keyed by the master key id and the wrapped key. A wrapping key's own id is not
    /// used, because a file could claim the id of another key.
    wrapping_keys: Mutex<HashMap<[String; 2], AesKey>>,
}

impl KeyUnwrapper {
    /// Creates an unwrapper for key material that is stored inside the Parquet files.
    pub fn new(service: impl KeyService) -> Self {
        Self { service: Box::new(service), loader: None, wrapping_keys: Mutex::default() }
    }

    /// Also reads external key material, by calling `load` with the [`external_material_path`] of
    /// the [file's name](KeyRequest::file). For local files, pass `|path| std::fs::read(path)`.
    pub fn external_material(
        self,
        load: impl Fn(&str) -> io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self { loader: Some(Box::new(load)), ..self }
    }

    fn load_external(&self, request: &KeyRequest) -> Result<Option<Vec<u8>>> {
        let is_needed = KeyMaterial::is_external(request.metadata());
        let Some((load, file)) = self.loader.as_ref().zip(request.file()).filter(|_| is_needed)
        else {
            return Ok(None);
        };
        let path = external_material_path(file);
        load(&path).map(Some).map_err(|error| {
            let is_absent = error.kind() == io::ErrorKind::NotFound;
            let kind = if is_absent { ErrorKind::MissingKey } else { ErrorKind::Io };
            Error::wrap(kind, error).context(format_args!("cannot read its key material, {path}"))
        })
    }

    fn wrapping_keys(&self) -> MutexGuard<'_, HashMap<[String; 2], AesKey>> {
        self.wrapping_keys.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unwrap_outer(&self, material: &KeyMaterial) -> Result<AesKey> {
        let name = [material.master_key_id.clone(), material.wrapped_key.clone()];
        if let Some(known) = self.wrapping_keys().get(&name) {
            return Ok(known.clone());
        }
        let key = self.service.unwrap_key(&material.wrapped_key, &material.master_key_id)?;
        if material.inner.is_some() {
            let mut remembered = self.wrapping_keys();
            if remembered.len() == MAX_CACHED {
                remembered.clear();
            }
            remembered.insert(name, key.clone());
        }
        Ok(key)
    }
}

impl KeySource for KeyUnwrapper {
    fn key(&self, request: &KeyRequest) -> Result<AesKey> {
        if !KeyMaterial::is_in(request.metadata()) {
            return Err(request.missing());
        }
        let external = self.load_external(request)?;
        let material = KeyMaterial::parse(request.metadata(), external.as_deref())?;
        material.data_key(self.unwrap_outer(&material)?)
    }
}

impl fmt::Debug for KeyUnwrapper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyUnwrapper").finish_non_exhaustive()
    }
}
