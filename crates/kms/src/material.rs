//! PKMT1: the JSON that says how one key is wrapped.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::service::{corrupt, from_base64};
use marquetry::encryption::AesKey;
use marquetry::error::{Error, ErrorKind, Result};
use marquetry_footer::Json;

const TYPE: &str = "PKMT1";

/// Where the external key material of the file at `path` is kept: beside it, as
/// `_KEY_MATERIAL_FOR_<its name>.json`. `path` may be a local one or an object's key.
pub fn external_material_path(path: &str) -> String {
    let name_start = path.rfind(std::path::is_separator).map_or(0, |separator| separator + 1);
    let (folder, name) = path.split_at(name_start);
    format!("{folder}_KEY_MATERIAL_FOR_{name}.json")
}

/// One wrapped key. [`KeyUnwrapper`](super::KeyUnwrapper) reads these itself. This type does no IO,
/// so that an async source of keys can be built on it.
#[derive(Clone)]
pub struct KeyMaterial {
    pub(super) master_key_id: String,
    /// What the master key wraps: the data key, or else the key that wraps that.
    pub(super) wrapped_key: String,
    pub(super) inner: Option<InnerWrapping>,
}

/// Under double wrapping, one call to the key service serves many data keys.
#[derive(Clone)]
pub(super) struct InnerWrapping {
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
    /// Whether a key's metadata is PKMT1 at all.
    pub fn is_in(metadata: &[u8]) -> bool {
        material_in(metadata).is_some()
    }

    /// Whether a key's metadata only refers to material [in another file](external_material_path).
    pub fn is_external(metadata: &[u8]) -> bool {
        material_in(metadata).is_some_and(|material| is_external(&material))
    }

    /// Parses a key's metadata, with the contents of that other file if there is one.
    ///
    /// # Errors
    ///
    /// `MissingKey` if `external` is needed and not given, and `Corrupt` if either is malformed.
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

    /// The master key to unwrap [`Self::wrapped_key`] with.
    pub fn master_key_id(&self) -> &str {
        &self.master_key_id
    }

    /// What the key service has to unwrap.
    pub fn wrapped_key(&self) -> &str {
        &self.wrapped_key
    }

    /// The key of the footer or the column, given what the service `unwrapped`.
    ///
    /// # Errors
    ///
    /// `Authentication` if that is the wrong key, and the material is doubly wrapped.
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
            // Readers take these to mean the service that they were set up with.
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

/// An object that says only that it is PKMT1.
pub(super) fn typed_object() -> Json {
    Json::Object(BTreeMap::from([("keyMaterialType".to_owned(), Json::Text(TYPE.to_owned()))]))
}

/// The external file is an object whose values are JSON inside strings.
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
