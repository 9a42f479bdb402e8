//! Reads and writes PKMT1 key material: the JSON that describes how one key is wrapped.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::service::{corrupt, from_base64};
use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};
use marquetry_footer::Json;

const TYPE: &str = "PKMT1";

/// Returns the path of the external key material for the Parquet file at `path`:
/// `_KEY_MATERIAL_FOR_<file name>.json` in the same folder. `path` may be a local path or an object
/// store key.
pub fn external_material_path(path: &str) -> String {
    let name_start = path.rfind(std::path::is_separator).map_or(0, |separator| separator + 1);
    let (folder, name) = path.split_at(name_start);
    format!("{folder}_KEY_MATERIAL_FOR_{name}.json")
}

/// One wrapped key. [`KeyUnwrapper`](super::KeyUnwrapper) parses key material for you. This type
/// does no IO, so you can use it to build an async key source.
#[derive(Clone)]
pub struct KeyMaterial {
    pub(super) master_key_id: String,
    /// The key that the master key wraps: the data key or, with double wrapping, the wrapping key.
    pub(super) wrapped_key: String,
    pub(super) inner: Option<InnerWrapping>,
}

/// The second layer of double wrapping, which lets one call to the key service cover many data
/// keys.
#[derive(Clone)]
pub(super) struct InnerWrapping {
    /// Also the AAD with which the data key is wrapped.
    pub(super) wrapping_key_id: Vec<u8>,
    pub(super) wrapped_data_key: Vec<u8>,
}

fn material_in(bytes: &[u8]) -> Option<Json> {
    Json::parse(bytes).filter(|json| json["keyMaterialType"].text() == Some(TYPE))
}

fn text<'a>(material: &'a Json, name: &str) -> Result<&'a str> {
    material[name].text().ok_or_else(|| corrupt(format!("its key material lacks {name}")))
}

fn is_external(material: &Json) -> bool {
    material["internalStorage"] == Json::Boolean(false)
}

impl KeyMaterial {
    /// Returns `true` if a key's `metadata` is in the PKMT1 format.
    pub fn is_in(metadata: &[u8]) -> bool {
        material_in(metadata).is_some()
    }

    /// Returns `true` if a key's `metadata` is only a reference to material [in another
    /// file](external_material_path).
    pub fn is_external(metadata: &[u8]) -> bool {
        material_in(metadata).is_some_and(|material| is_external(&material))
    }

    /// Parses a key's `metadata`. `external` is the content of the external material file, if any.
    ///
    /// # Errors
    ///
    /// `MissingKey` if `external` is needed and not given, and `Corrupt` if either argument is
    /// malformed.
    pub fn parse(metadata: &[u8], external: Option<&[u8]>) -> Result<Self> {
        let Some(mut material) = material_in(metadata) else {
            return Err(corrupt(format!("its key metadata is not {TYPE}")));
        };
        if is_external(&material) {
            material = look_up(text(&material, "keyReference")?, external)?;
        }
        let master_key_id = text(&material, "masterKeyID")?.to_owned();
        let wrapped_data_key = text(&material, "wrappedDEK")?;
        if material["doubleWrapping"] != Json::Boolean(true) {
            return Ok(Self { master_key_id, wrapped_key: wrapped_data_key.into(), inner: None });
        }
        let inner = InnerWrapping {
            wrapping_key_id: from_base64(text(&material, "keyEncryptionKeyID")?)?,
            wrapped_data_key: from_base64(wrapped_data_key)?,
        };
        let wrapped_key = text(&material, "wrappedKEK")?.to_owned();
        Ok(Self { master_key_id, wrapped_key, inner: Some(inner) })
    }

    /// Returns the id of the master key that unwraps [`Self::wrapped_key`].
    pub fn master_key_id(&self) -> &str {
        &self.master_key_id
    }

    /// Returns the wrapped key to send to the key service.
    pub fn wrapped_key(&self) -> &str {
        &self.wrapped_key
    }

    /// Returns the footer or column key, given the key that the service `unwrapped`.
    ///
    /// # Errors
    ///
    /// `Authentication` if the material is double-wrapped and `unwrapped` is the wrong key.
    pub fn data_key(&self, unwrapped: AesKey) -> Result<AesKey> {
        match &self.inner {
            Some(inner) => unwrapped.unwrap(&inner.wrapping_key_id, &inner.wrapped_data_key),
            None => Ok(unwrapped),
        }
    }

    pub(super) fn to_json(&self, is_for_footer: bool) -> Json {
        let mut json = typed_object();
        json.set("isFooterKey", Json::Boolean(is_for_footer));
        json.set("doubleWrapping", Json::Boolean(self.inner.is_some()));
        let mut set = |name, text: &str| json.set(name, Json::Text(text.to_owned()));
        set("masterKeyID", &self.master_key_id);
        if is_for_footer {
            // "DEFAULT" tells readers to use the service that they were configured with.
            set("kmsInstanceID", "DEFAULT");
            set("kmsInstanceURL", "DEFAULT");
        }
        match &self.inner {
            Some(inner) => {
                set("keyEncryptionKeyID", &STANDARD.encode(&inner.wrapping_key_id));
                set("wrappedKEK", &self.wrapped_key);
                set("wrappedDEK", &STANDARD.encode(&inner.wrapped_data_key));
            }
            None => set("wrappedDEK", &self.wrapped_key),
        }
        json
    }
}

/// Returns a JSON object whose only member is the PKMT1 type marker.
pub(super) fn typed_object() -> Json {
    Json::Object(BTreeMap::from([("keyMaterialType".to_owned(), Json::Text(TYPE.to_owned()))]))
}

/// Finds the material for `reference` in the external file, which is a JSON object whose values are
/// strings that themselves contain JSON.
fn look_up(reference: &str, external: Option<&[u8]>) -> Result<Json> {
    let Some(external) = external else {
        let message = "its key material is in a file of its own, which was not given";
        return Err(Error::new(ErrorKind::MissingKey, message));
    };
    let found =
        Json::parse(external).and_then(|all| material_in(all[reference].text()?.as_bytes()));
    found.ok_or_else(|| corrupt(format!("the external key material lacks {reference:?}")))
}

impl fmt::Debug for KeyMaterial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyMaterial")
            .field("master_key_id", &self.master_key_id)
            .finish_non_exhaustive()
    }
}
