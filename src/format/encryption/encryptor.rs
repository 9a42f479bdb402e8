//! Encrypts one file as it is written: provides each chunk's cipher, and protects the footer.

use std::sync::Arc;

use marquetry_format::{self as format, ColumnCryptoMetaData, EncryptionAlgorithm};

use super::aes::fill_random;
use super::footer::{ID_BYTES, mark};
use super::keyring::Keyring;
use super::module::{Algorithm, ChunkCipher, FileCipher, MAX_ORDINALS, MODULE_BYTES};
use super::redact_geo::{GEO_KEY, protect_coverings, redact};
use super::settings::{Encryption, LeafKey};
use crate::base::error::Result;
use crate::format::metadata::KeyValue;
use crate::format::modules::{Module, strip_secrets};
use crate::format::thrift::write_thrift;
use crate::model::schema::{Field, Schema};

/// The encryption state of one file that is being written.
pub(crate) struct Encryptor {
    settings: Encryption,
    /// The file's unique id, which is part of every AAD.
    id: Vec<u8>,
    cipher: Arc<FileCipher>,
    /// The key of each leaf, or `None` for a leaf that is not encrypted.
    leaf_keys: Vec<Option<LeafKey>>,
}

impl Encryptor {
    /// Starts a file with a new random id. Also updates `settings` to protect the GeoParquet
    /// covering columns named in `key_values`.
    pub(crate) fn new(
        settings: &mut Encryption,
        schema: &Schema,
        key_values: &[KeyValue],
    ) -> Result<Self> {
        *settings = protect_coverings(settings.clone(), key_values);
        let mut id = vec![0; ID_BYTES];
        fill_random(&mut id)?;
        id.extend(mark(settings.algorithm));
        Ok(Self {
            cipher: file_cipher(settings, &id),
            leaf_keys: settings.leaf_keys(schema)?,
            settings: settings.clone(),
            id,
        })
    }

    /// If there is an AAD prefix, appends the file name of `path`, unless the prefix already ends
    /// with that name. Must be called before anything is encrypted.
    pub(crate) fn become_part(&mut self, path: &str) {
        self.settings = self.settings.clone().for_part(path);
        self.cipher = file_cipher(&self.settings, &self.id);
    }

    pub(crate) fn aad_prefix(&self) -> Option<Vec<u8>> {
        self.settings.aad_prefix.clone()
    }

    /// Returns the maximum number of data pages in a chunk. An AAD numbers pages in 15 bits.
    pub(crate) fn most_pages(&self) -> usize {
        MAX_ORDINALS
    }

    /// Returns the cipher for a chunk, or `None` if the leaf is not encrypted.
    pub(crate) fn chunk_cipher(&self, row_group: usize, leaf: usize) -> Option<Arc<ChunkCipher>> {
        let key = match self.leaf_keys[leaf].as_ref()? {
            LeafKey::Footer => self.settings.footer_key.clone(),
            LeafKey::Own(key) => key.clone(),
        };
        Some(Arc::new(ChunkCipher { file: self.cipher.clone(), key, row_group, leaf }))
    }

    fn encrypts(&self, leaf: usize) -> bool {
        self.leaf_keys[leaf].is_some()
    }

    /// Returns the leaves whose pages get GCM tags, which make page checksums redundant.
    pub(crate) fn authenticated_leaves(&self) -> impl Iterator<Item = usize> {
        let has_tags = self.settings.algorithm == Algorithm::AesGcm;
        (0..self.leaf_keys.len()).filter(move |&leaf| has_tags && self.encrypts(leaf))
    }

    /// Estimates the bytes that encryption adds to a chunk of `leaf` that has this many `pages`.
    pub(crate) fn added_bytes(&self, leaf: usize, pages: usize) -> usize {
        // A page and its header are two modules, and up to five more describe the chunk.
        let modules = (2 * pages + 5) * MODULE_BYTES;
        match &self.leaf_keys[leaf] {
            None => 0,
            Some(LeafKey::Footer) => modules,
            Some(LeafKey::Own(key)) => modules + key.metadata().map_or(0, |bytes| bytes.len()),
        }
    }

    /// Records which key encrypts a finished chunk. Also encrypts the chunk's metadata, unless the
    /// footer will be encrypted with the same key.
    pub(crate) fn protect(
        &self,
        chunk: &mut format::ColumnChunk,
        row_group: usize,
        leaf: usize,
    ) -> Result<()> {
        let Some(cipher) = self.chunk_cipher(row_group, leaf) else { return Ok(()) };
        let Some(details) = &mut chunk.meta_data else { return Ok(()) };
        let has_own_key = matches!(self.leaf_keys[leaf], Some(LeafKey::Own(_)));
        chunk.crypto_metadata = Some(match has_own_key {
            true => ColumnCryptoMetaData::ColumnKey(format::EncryptionWithColumnKey {
                path_in_schema: details.path_in_schema.clone(),
                key_metadata: cipher.key.metadata(),
            }),
            false => ColumnCryptoMetaData::FooterKey(format::Empty {}),
        });
        let is_plaintext = self.settings.has_plaintext_footer();
        if !has_own_key && !is_plaintext {
            return Ok(());
        }
        let mut plaintext = Vec::new();
        write_thrift(details, &mut plaintext)?;
        chunk.encrypted_column_metadata =
            Some(cipher.seal(Module::ColumnMetaData, &plaintext)?.into());
        if is_plaintext {
            // Readers without keys still need the chunk's position and sizes.
            strip_secrets(details);
        } else {
            chunk.meta_data = None;
        }
        Ok(())
    }

    /// Fails if `entry` is GeoParquet's `geo` and names a covering column that is less protected
    /// than its geometry column.
    pub(crate) fn check_key_value(&self, entry: &KeyValue, schema: &Schema) -> Result<()> {
        if entry.key() != GEO_KEY {
            return Ok(());
        }
        let wanted = protect_coverings(self.settings.clone(), std::slice::from_ref(entry));
        let wanted = wanted.leaf_keys(schema)?;
        ensure!(
            wanted.iter().map(LeafKey::rank).eq(self.leaf_keys.iter().map(LeafKey::rank)),
            Misuse,
            "the key geo names a covering that is less protected than its geometry: give it in the options"
        );
        Ok(())
    }

    /// Removes from `key_values` the bounding boxes and types of the geometry columns that are
    /// hidden from readers of the footer.
    pub(crate) fn redact(&self, key_values: &mut Vec<KeyValue>, schema: &Schema) -> Result<()> {
        let hidden_leaves = self.settings.leaves_hidden_from_footer(schema)?;
        let is_hidden = |field: &&Field| field.leaves().any(|leaf| hidden_leaves[leaf]);
        redact(
            key_values,
            &Vec::from_iter(schema.fields().iter().filter(is_hidden).map(Field::name)),
        );
        Ok(())
    }

    pub(crate) fn has_plaintext_footer(&self) -> bool {
        self.settings.has_plaintext_footer()
    }

    /// Serializes the footer, and signs or encrypts the result.
    pub(crate) fn footer_bytes(&self, mut footer: format::FileMetaData) -> Result<Vec<u8>> {
        let key = &self.settings.footer_key;
        let mut bytes = Vec::new();
        if self.has_plaintext_footer() {
            footer.encryption_algorithm = Some(self.stored_algorithm());
            footer.footer_signing_key_metadata = key.metadata();
            write_thrift(&footer, &mut bytes)?;
            bytes.extend(key.sign(&self.cipher.footer_aad(), &bytes)?);
        } else {
            let preamble = format::FileCryptoMetaData {
                encryption_algorithm: self.stored_algorithm(),
                key_metadata: key.metadata(),
            };
            write_thrift(&preamble, &mut bytes)?;
            let mut plaintext = Vec::new();
            write_thrift(&footer, &mut plaintext)?;
            bytes.extend_from_slice(&self.cipher.encrypt_footer(key, &plaintext)?);
        }
        Ok(bytes)
    }

    fn stored_algorithm(&self) -> EncryptionAlgorithm {
        let Encryption { aad_prefix, stores_aad_prefix, algorithm, .. } = &self.settings;
        let parameters = format::AesParameters {
            aad_prefix: aad_prefix.clone().filter(|_| *stores_aad_prefix),
            aad_file_unique: Some(self.id.clone()),
            supply_aad_prefix: aad_prefix.as_ref().map(|_| !stores_aad_prefix),
        };
        match algorithm {
            Algorithm::AesGcm => EncryptionAlgorithm::AesGcmV1(parameters),
            Algorithm::AesGcmCtr => EncryptionAlgorithm::AesGcmCtrV1(parameters),
        }
    }

    /// Returns a keyring that can decrypt the file being written.
    pub(crate) fn keyring(&self, schema: &Schema) -> Arc<Keyring> {
        Keyring::new(self.settings.to_decryption(&self.leaf_keys, schema), None)
    }
}

fn file_cipher(settings: &Encryption, id: &[u8]) -> Arc<FileCipher> {
    let identity = [settings.aad_prefix.as_deref().unwrap_or_default(), id].concat();
    Arc::new(FileCipher { algorithm: settings.algorithm, identity: Some(identity) })
}
