//! Generates data keys, each with key metadata from which a reader can recover the key.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::KeyService;
use super::material::{InnerWrapping, KeyMaterial, typed_object};
use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};
use marquetry_footer::Json;

/// Generates random keys for an [`Encryption`](marquetry::encryption::Encryption). One maker can
/// serve many files, one after another.
#[must_use]
pub struct KeyMaker {
    service: Box<dyn KeyService>,
    bits: usize,
    wraps_twice: bool,
    is_external: bool,
    /// The wrapping keys for double wrapping, by master key id.
    wrapping_keys: HashMap<String, WrappingKey>,
    /// The external key material that has not been taken yet, by key reference.
    external: BTreeMap<String, Json>,
    column_keys_made: usize,
}

/// A key that wraps data keys, which PKMT1 calls a key encryption key (KEK).
#[derive(Clone)]
struct WrappingKey {
    key: AesKey,
    id: Vec<u8>,
    wrapped: String,
}

impl KeyMaker {
    /// Creates a maker with the defaults of Spark and pyarrow: 128-bit keys, double wrapping, and
    /// key material stored in the Parquet file.
    pub fn new(service: impl KeyService) -> Self {
        Self {
            service: Box::new(service),
            bits: 128,
            wraps_twice: true,
            is_external: false,
            wrapping_keys: HashMap::new(),
            external: BTreeMap::new(),
            column_keys_made: 0,
        }
    }

    /// Sets the key size in bits: 128, 192 or 256. Default: 128.
    pub fn bits(self, bits: usize) -> Self {
        Self { bits, ..self }
    }

    /// Sets whether the service wraps one intermediate key per master key, which in turn wraps the
    /// data keys. If not, the writer and each reader call the service for every data key. Default:
    /// `true`.
    pub fn double_wrapping(self, wraps_twice: bool) -> Self {
        Self { wraps_twice, ..self }
    }

    /// Sets whether the wrapped keys go into a [separate file](Self::take_external_material), so
    /// that master keys can be rotated without rewriting the data. Default: `false`.
    pub fn external_material(self, is_external: bool) -> Self {
        Self { is_external, ..self }
    }

    /// Generates a footer key, protected by the master key `master_key_id`.
    ///
    /// # Errors
    ///
    /// `Misuse` for an invalid key size, or if the external material of an earlier file has not
    /// been taken. Otherwise any error from the service.
    pub fn footer_key(&mut self, master_key_id: &str) -> Result<AesKey> {
        const REFERENCE: &str = "footerKey";
        if self.external.contains_key(REFERENCE) {
            let message = "the last file's external key material has not been taken";
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        self.make(master_key_id, true, REFERENCE.to_owned())
    }

    /// Generates a column key, protected by the master key `master_key_id`.
    ///
    /// # Errors
    ///
    /// `Misuse` for an invalid key size, and any error from the service.
    pub fn column_key(&mut self, master_key_id: &str) -> Result<AesKey> {
        let key = self.make(master_key_id, false, format!("columnKey{}", self.column_keys_made))?;
        self.column_keys_made += 1;
        Ok(key)
    }

    /// Returns the external material of the keys generated since the last call, if there is any.
    /// **The Parquet file cannot be read unless you store this text**, at
    /// [`external_material_path`](super::external_material_path).
    pub fn take_external_material(&mut self) -> Option<String> {
        self.column_keys_made = 0;
        let material = std::mem::take(&mut self.external);
        (!material.is_empty()).then(|| Json::Object(material).to_string())
    }

    fn make(
        &mut self,
        master_key_id: &str,
        is_for_footer: bool,
        reference: String,
    ) -> Result<AesKey> {
        let key = AesKey::random(self.bits)?;
        let mut metadata = self.wrap(&key, master_key_id)?.to_json(is_for_footer);
        if self.is_external {
            self.external.insert(reference.clone(), Json::Text(metadata.to_string()));
            metadata = typed_object();
            metadata.set("keyReference", Json::Text(reference));
        }
        metadata.set("internalStorage", Json::Boolean(!self.is_external));
        Ok(key.with_metadata(metadata.to_string()))
    }

    fn wrap(&mut self, key: &AesKey, master_key_id: &str) -> Result<KeyMaterial> {
        let master_key_id = master_key_id.to_owned();
        if !self.wraps_twice {
            let wrapped_key = self.service.wrap_key(key, &master_key_id)?;
            return Ok(KeyMaterial { master_key_id, wrapped_key, inner: None });
        }
        let outer = self.wrapping_key(&master_key_id)?;
        let wrapped_data_key = outer.key.wrap(&outer.id, key)?;
        let inner = InnerWrapping { wrapping_key_id: outer.id, wrapped_data_key };
        Ok(KeyMaterial { master_key_id, wrapped_key: outer.wrapped, inner: Some(inner) })
    }

    fn wrapping_key(&mut self, master_key_id: &str) -> Result<WrappingKey> {
        if let Some(known) = self.wrapping_keys.get(master_key_id) {
            return Ok(known.clone());
        }
        let key = AesKey::random(self.bits)?;
        // The id is not a key. `AesKey::random` is only a source of 16 random bytes here.
        let id = AesKey::random(128)?.secret_bytes().to_vec();
        let wrapped = self.service.wrap_key(&key, master_key_id)?;
        let made = WrappingKey { key, id, wrapped };
        self.wrapping_keys.insert(master_key_id.to_owned(), made.clone());
        Ok(made)
    }
}

impl fmt::Debug for KeyMaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyMaker").field("bits", &self.bits).finish_non_exhaustive()
    }
}
