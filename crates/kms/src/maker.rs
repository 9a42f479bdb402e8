//! Making data keys, each with its wrapped form as its metadata.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::KeyService;
use super::material::{InnerWrapping, KeyMaterial, typed_object};
use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};
use marquetry_footer::Json;

/// Makes random keys for an [`Encryption`](marquetry::encryption::Encryption). One maker can serve many
/// files in turn.
#[must_use]
pub struct KeyMaker {
    service: Box<dyn KeyService>,
    bits: usize,
    wraps_twice: bool,
    is_external: bool,
    /// By the id of the master key.
    wrapping_keys: HashMap<String, WrappingKey>,
    /// The material that has yet to be taken, by its reference.
    external: BTreeMap<String, Json>,
    column_keys_made: usize,
}

#[derive(Clone)]
struct WrappingKey {
    key: AesKey,
    id: Vec<u8>,
    wrapped: String,
}

impl KeyMaker {
    /// With the defaults of Spark and pyarrow: 128 bits, double wrapping, and material in the file.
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

    /// The size of the keys: 128, 192 or 256.
    pub fn bits(self, bits: usize) -> Self {
        Self { bits, ..self }
    }

    /// Whether the service wraps one key for each master key, which then wraps the data keys. If
    /// not, the service is called for every data key, by the writer and by each reader.
    pub fn double_wrapping(self, wraps_twice: bool) -> Self {
        Self { wraps_twice, ..self }
    }

    /// Whether the wrapped keys go into a [file of their own](Self::take_external_material), where
    /// they can be wrapped anew without rewriting the data.
    pub fn external_material(self, is_external: bool) -> Self {
        Self { is_external, ..self }
    }

    /// A new key for a footer.
    ///
    /// # Errors
    ///
    /// `Misuse` for a wrong size, or if the external material of an earlier file has not been taken.
    /// Otherwise those of the service.
    pub fn footer_key(&mut self, master_key_id: &str) -> Result<AesKey> {
        const REFERENCE: &str = "footerKey";
        if self.external.contains_key(REFERENCE) {
            let message = "the last file's external key material has not been taken";
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        self.make(master_key_id, true, REFERENCE.to_owned())
    }

    /// A new key for a column.
    ///
    /// # Errors
    ///
    /// `Misuse` for a wrong size, and those of the service.
    pub fn column_key(&mut self, master_key_id: &str) -> Result<AesKey> {
        let key = self.make(master_key_id, false, format!("columnKey{}", self.column_keys_made))?;
        self.column_keys_made += 1;
        Ok(key)
    }

    /// The material of the keys made since the last call, if it is external. **The file cannot be
    /// read unless this is stored**, at [`external_material_path`](super::external_material_path).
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
        // The id only has to be 16 random bytes.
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
