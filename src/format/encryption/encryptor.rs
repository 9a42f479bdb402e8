//! Encrypting one file: a cipher for each chunk, and the footer.

use std::sync::Arc;

use marquetry_format::{self as format, ColumnCryptoMetaData, EncryptionAlgorithm};

use super::aes::fill_random;
use super::footer::{ID_BYTES, mark};
use super::keyring::Keyring;
use super::module::{Algorithm, ChunkCipher, FileCipher, MODULE_BYTES, Module};
use super::settings::{Encryption, LeafKey};
use crate::base::error::Result;
use crate::format::thrift::write_thrift;
use crate::model::schema::Schema;

pub(crate) struct Encryptor {
    settings: Encryption,
    id: Vec<u8>,
    cipher: Arc<FileCipher>,
    /// `None` for a leaf that is not encrypted.
    leaf_keys: Vec<Option<LeafKey>>,
}

impl Encryptor {
    pub(crate) fn new(settings: &Encryption, schema: &Schema) -> Result<Self> {
        let mut id = vec![0; ID_BYTES];
        fill_random(&mut id)?;
        id.extend(mark(settings.algorithm));
        let identity = [settings.aad_prefix.as_deref().unwrap_or_default(), &id].concat();
        Ok(Self {
            cipher: Arc::new(FileCipher {
                algorithm: settings.algorithm,
                identity: Some(identity),
            }),
            leaf_keys: settings.leaf_keys(schema)?,
            settings: settings.clone(),
            id,
        })
    }

    /// `None` for a leaf that is not encrypted.
    pub(crate) fn chunk_cipher(&self, row_group: usize, leaf: usize) -> Option<Arc<ChunkCipher>> {
        let key = match self.leaf_keys[leaf].as_ref()? {
            LeafKey::Footer => self.settings.footer_key.clone(),
            LeafKey::Own(key) => key.clone(),
        };
        Some(Arc::new(ChunkCipher { file: self.cipher.clone(), key, row_group, leaf }))
    }

    pub(crate) fn encrypts(&self, leaf: usize) -> bool {
        self.leaf_keys[leaf].is_some()
    }

    /// The leaves whose pages get tags, which leave nothing for checksums to find.
    pub(crate) fn authenticated_leaves(&self) -> impl Iterator<Item = usize> {
        let has_tags = self.settings.algorithm == Algorithm::AesGcm;
        (0..self.leaf_keys.len()).filter(move |&leaf| has_tags && self.encrypts(leaf))
    }

    /// About what it adds to a chunk of so many `pages`.
    pub(crate) fn added_bytes(&self, leaf: usize, pages: usize) -> usize {
        // A page and its header are two modules, and up to five more describe the chunk.
        let modules = (2 * pages + 5) * MODULE_BYTES;
        match &self.leaf_keys[leaf] {
            None => 0,
            Some(LeafKey::Footer) => modules,
            Some(LeafKey::Own(key)) => modules + key.metadata().map_or(0, |bytes| bytes.len()),
        }
    }

    /// Names the key of a finished chunk, and seals its metadata unless the footer will.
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
        let mut clear = Vec::new();
        write_thrift(details, &mut clear)?;
        chunk.encrypted_column_metadata = Some(cipher.seal(Module::ColumnMetaData, &clear)?.into());
        if is_plaintext {
            strip_secrets(details);
        } else {
            chunk.meta_data = None;
        }
        Ok(())
    }

    pub(crate) fn settings(&self) -> &Encryption {
        &self.settings
    }

    /// Whether `settings` would give each leaf of `schema` the kind of key that it has.
    pub(crate) fn protects_as(&self, settings: &Encryption, schema: &Schema) -> Result<bool> {
        let wanted = settings.leaf_keys(schema)?;
        Ok(wanted.iter().map(LeafKey::rank).eq(self.leaf_keys.iter().map(LeafKey::rank)))
    }

    pub(crate) fn has_plaintext_footer(&self) -> bool {
        self.settings.has_plaintext_footer()
    }

    /// The footer as it is stored: signed, or encrypted.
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
            let mut clear = Vec::new();
            write_thrift(&footer, &mut clear)?;
            bytes.extend_from_slice(&self.cipher.seal_footer(key, &clear)?);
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

    /// The keys that open what it writes.
    pub(crate) fn keyring(&self, schema: &Schema) -> Arc<Keyring> {
        Keyring::new(self.settings.to_decryption(&self.leaf_keys, schema), None)
    }
}

/// Leaves of an encrypted chunk's metadata only what a reader needs to step over the chunk.
pub(crate) fn strip_secrets(details: &mut format::ColumnMetaData) {
    let whole = std::mem::take(details);
    *details = format::ColumnMetaData {
        physical_type: whole.physical_type,
        encodings: whole.encodings,
        path_in_schema: whole.path_in_schema,
        codec: whole.codec,
        num_values: whole.num_values,
        total_uncompressed_size: whole.total_uncompressed_size,
        total_compressed_size: whole.total_compressed_size,
        data_page_offset: whole.data_page_offset,
        dictionary_page_offset: whole.dictionary_page_offset,
        ..Default::default()
    };
}
