//! Decrypts or verifies a footer, and finds the key of each chunk.

use std::collections::HashMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use marquetry_format::{self as format, ColumnCryptoMetaData, EncryptionAlgorithm, Span};

use super::AesKey;
use super::key::GCM_BYTES;
use super::keyring::{KeySlot, Keyring};
use super::module::{Algorithm, ChunkCipher, FileCipher};
use crate::base::error::{Error, ErrorKind, Remedy, Result};
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::format::modules::{is_encrypted_footer, no_keys};
use crate::format::thrift::read_footer_thrift;
use crate::model::schema::{ColumnDescriptor, Schema};

/// The length of the random part of the file id (`aad_file_unique`) that this library writes.
pub(super) const ID_BYTES: usize = 16;

/// Returns the suffix that this library appends to a file id, which puts the algorithm in every
/// AAD.
///
/// An encrypted footer names its algorithm in bytes that no tag covers. Without the suffix, an
/// attacker could change that name to CTR and so turn off the authentication of pages.
pub(super) fn mark(algorithm: Algorithm) -> &'static [u8; 8] {
    match algorithm {
        Algorithm::AesGcm => b"/all-gcm",
        Algorithm::AesGcmCtr => b"/gcm-ctr",
    }
}

/// Returns the AAD prefix for one file of a rolling writer: the common `prefix`, a slash, and the
/// file name of `path`.
pub(super) fn prefix_of_part(prefix: &[u8], path: &str) -> Vec<u8> {
    let name = path.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or(path);
    [prefix, b"/", name.as_bytes()].concat()
}

/// Describes how a file is encrypted. Returned by
/// [`FileMetaData::encryption`](crate::metadata::FileMetaData::encryption).
#[derive(Debug, Clone)]
pub struct FileEncryption {
    algorithm: Option<Algorithm>,
    has_plaintext_footer: bool,
    is_authenticated: bool,
    parameters: format::AesParameters,
}

impl FileEncryption {
    fn new(stored: &EncryptionAlgorithm, has_plaintext_footer: bool) -> Self {
        let (algorithm, parameters) = match stored.clone() {
            EncryptionAlgorithm::AesGcmV1(parameters) => (Some(Algorithm::AesGcm), parameters),
            EncryptionAlgorithm::AesGcmCtrV1(parameters) => {
                (Some(Algorithm::AesGcmCtr), parameters)
            }
            _ => (None, format::AesParameters::default()),
        };
        Self { algorithm, has_plaintext_footer, is_authenticated: false, parameters }
    }

    /// Returns the algorithm, or `None` for an algorithm from a later version of the format.
    pub fn algorithm(&self) -> Option<Algorithm> {
        self.algorithm
    }

    /// Returns `true` if the footer is signed but not encrypted.
    pub fn has_plaintext_footer(&self) -> bool {
        self.has_plaintext_footer
    }

    /// Returns `true` if the footer was verified with its key. A plaintext footer can be read
    /// without the key, and is then unverified.
    pub fn is_authenticated(&self) -> bool {
        self.is_authenticated
    }

    /// Returns the AAD prefix, if the file stores one.
    pub fn aad_prefix(&self) -> Option<&[u8]> {
        self.parameters.aad_prefix.as_deref()
    }

    /// Tries `open` with the caller's AAD prefix, and then with the prefix that a rolling writer
    /// would derive from it for this file name. If both attempts fail, returns the first error.
    fn with_each_cipher<T>(
        &self,
        keyring: &Keyring,
        open: impl Fn(FileCipher) -> Result<T>,
    ) -> Result<T> {
        let given = keyring.given.aad_prefix.as_deref();
        let Some(of_part) =
            given.zip(keyring.file_name()).map(|(given, name)| prefix_of_part(given, name))
        else {
            return open(self.cipher(given)?);
        };
        if self.aad_prefix() == Some(&of_part) {
            return open(self.cipher(Some(&of_part))?);
        }
        let outcome = self.cipher(given).and_then(&open);
        outcome.or_else(|error| self.cipher(Some(&of_part)).and_then(&open).or(Err(error)))
    }

    fn cipher(&self, given_prefix: Option<&[u8]>) -> Result<FileCipher> {
        let Some(algorithm) = self.algorithm else {
            bail!(Unsupported, "the file is encrypted by an unknown algorithm")
        };
        let prefix = self.prefix(given_prefix)?;
        let Some(id) = &self.parameters.aad_file_unique else {
            // DuckDB's files have no id and use no AAD, so a prefix could not be verified.
            let is_duckdb = !self.has_plaintext_footer && algorithm == Algorithm::AesGcm;
            ensure!(is_duckdb && prefix.is_empty(), Authentication, "the file's id is missing");
            return Ok(FileCipher { algorithm, identity: None });
        };
        let identity = [prefix, id].concat();
        let is_marked = |known: &Algorithm| identity.ends_with(mark(*known));
        if let Some(real) = [Algorithm::AesGcm, Algorithm::AesGcmCtr].into_iter().find(is_marked) {
            ensure!(
                algorithm == real,
                Authentication,
                "the file names {algorithm}, but was written with {real}"
            );
            // An AAD does not show where the prefix ends and the id begins. Without this length
            // check, moving a byte into the id would let "part-10" pass for "part-1".
            let is_whole = id.len() == ID_BYTES + mark(real).len();
            ensure!(is_whole, Authentication, "the file's id was changed");
        }
        Ok(FileCipher { algorithm, identity: Some(identity) })
    }

    /// Chooses the AAD prefix from the stored one and the `given` one. Fails if the two disagree,
    /// or if the file needs a prefix that neither supplies.
    fn prefix<'a>(&'a self, given: Option<&'a [u8]>) -> Result<&'a [u8]> {
        let is_withheld = self.parameters.supply_aad_prefix == Some(true);
        match (self.aad_prefix(), given) {
            (Some(stored), Some(given)) if stored != given => {
                let stored = String::from_utf8_lossy(stored);
                bail!(Authentication, "the file's AAD prefix is {stored:?}, not the one given")
            }
            (None, Some([_, ..])) if !is_withheld => {
                bail!(Authentication, "an AAD prefix was given, but the file has none")
            }
            (None, None) if is_withheld => {
                let error = error!(Authentication, "the file does not store its AAD prefix");
                Err(error.with_remedy(Remedy::GiveAadPrefix))
            }
            (stored, given) => Ok(stored.or(given).unwrap_or_default()),
        }
    }
}

fn refusal(problem: &str) -> Error {
    error!(Authentication, "{problem}: the key or the AAD prefix is wrong, or the file was changed")
}

/// A footer in plaintext, decrypted or verified as far as the file and the caller's keys allow.
pub(crate) struct ClearFooter {
    /// The plaintext bytes, which the spans in `stored` point into.
    pub(crate) bytes: Bytes,
    pub(crate) stored: format::FileMetaData<Span>,
    pub(crate) encryption: Option<FileEncryption>,
    pub(crate) keys: Option<FileKeys>,
}

impl ClearFooter {
    /// Parses the footer `bytes`, decrypting or verifying them if there is a `keyring`. `offset` is
    /// the footer's position in the file, for error messages.
    pub(crate) fn open(
        bytes: &Bytes,
        offset: u64,
        limits: Limits,
        keyring: Option<&Arc<Keyring>>,
    ) -> Result<Self> {
        match (keyring, is_encrypted_footer(bytes)) {
            (None, true) => Err(no_keys("the file")),
            (None, false) => Self::unchecked(bytes.clone(), offset, limits),
            (Some(keyring), true) => Self::decrypt(bytes, offset, limits, keyring),
            (Some(keyring), false) => {
                Self::unchecked(bytes.clone(), offset, limits)?.verify(keyring)
            }
        }
    }

    fn unchecked(bytes: Bytes, offset: u64, limits: Limits) -> Result<Self> {
        let stored = read_footer_thrift(&bytes, offset, limits)?;
        let algorithm = stored.encryption_algorithm.as_ref();
        let encryption = algorithm.map(|algorithm| FileEncryption::new(algorithm, true));
        Ok(Self { bytes, stored, encryption, keys: None })
    }

    fn decrypt(bytes: &[u8], offset: u64, limits: Limits, keyring: &Arc<Keyring>) -> Result<Self> {
        let (preamble, len) = format::decode::<format::FileCryptoMetaData>(bytes)
            .map_err(|error| Error::thrift("encrypted footer", offset, error))?;
        let mut encryption = FileEncryption::new(&preamble.encryption_algorithm, false);
        let (keys, plaintext) = encryption.with_each_cipher(keyring, |cipher| {
            let keys = FileKeys::new(cipher, preamble.key_metadata.as_deref(), keyring);
            let plaintext = keys.cipher.decrypt_footer(&keys.footer_key.clone()?, &bytes[len..]);
            Ok((keys, plaintext.ok_or_else(|| refusal("the footer does not decrypt"))?))
        })?;
        encryption.is_authenticated = true;
        let footer = Self::unchecked(plaintext, offset, limits)?;
        Ok(Self { encryption: Some(encryption), keys: Some(keys), ..footer })
    }

    fn verify(mut self, keyring: &Arc<Keyring>) -> Result<Self> {
        let allows_plain = keyring.given.allows_plain_files;
        let Some(encryption) = &mut self.encryption else {
            // Otherwise an attacker could swap in an unencrypted file without being detected.
            let error = error!(Authentication, "keys were given, but the file is not encrypted");
            return if allows_plain {
                Ok(self)
            } else {
                Err(error.with_remedy(Remedy::AllowPlainFiles))
            };
        };
        let key_metadata = self.stored.footer_signing_key_metadata.as_deref();
        let keys = encryption.with_each_cipher(keyring, |cipher| {
            let keys = FileKeys::new(cipher, key_metadata, keyring);
            match keys.footer_key.clone() {
                Ok(key) => {
                    let (signed, signature) =
                        self.bytes.split_at(self.bytes.len().saturating_sub(GCM_BYTES));
                    let verified = key.verify(&keys.cipher.footer_aad(), signed, signature);
                    verified.ok_or_else(|| refusal("the footer's signature does not hold"))?;
                }
                Err(error) if error.kind() != ErrorKind::MissingKey => return Err(error),
                Err(error) if !allows_plain => {
                    return Err(error.with_remedy(Remedy::AllowPlainFiles));
                }
                Err(_) => {}
            }
            Ok(keys)
        })?;
        encryption.is_authenticated = keys.footer_key.is_ok();
        Ok(Self { keys: Some(keys), ..self })
    }
}

/// The keys and parameters needed to decrypt the chunks of one file.
pub(crate) struct FileKeys {
    cipher: Arc<FileCipher>,
    keyring: Arc<Keyring>,
    /// An error if a plaintext footer was read without its key.
    footer_key: Result<AesKey>,
    /// The keys that the caller gave by column path, indexed by leaf.
    column_keys: HashMap<usize, AesKey>,
}

// A footer has to cross `catch_unwind`. That is safe: a key source that panics leaves the key's
// slot empty, and is asked again.
impl UnwindSafe for FileKeys {}
impl RefUnwindSafe for FileKeys {}

impl FileKeys {
    fn new(cipher: FileCipher, key_metadata: Option<&[u8]>, keyring: &Arc<Keyring>) -> Self {
        let cipher = Arc::new(cipher);
        let footer_key = match &keyring.given.footer_key {
            Some(key) => Ok(key.clone()),
            None => keyring.slot(key_metadata.unwrap_or_default(), None).get(),
        };
        Self { cipher, keyring: keyring.clone(), footer_key, column_keys: HashMap::new() }
    }

    pub(crate) fn has_footer_key(&self, other: &AesKey) -> bool {
        self.footer_key.as_ref().is_ok_and(|key| key.secret_bytes() == other.secret_bytes())
    }

    /// Resolves the column paths of the caller's keys to leaves of `schema`.
    pub(crate) fn bind(&mut self, schema: &Schema) {
        for (path, key) in &self.keyring.given.column_keys {
            let leaves = schema.leaves_at(path).unwrap_or_default();
            self.column_keys.extend(leaves.into_iter().map(|leaf| (leaf, key.clone())));
        }
    }

    /// Returns `true` if chunks without crypto metadata are encrypted with the footer key, as in
    /// DuckDB's files.
    pub(crate) fn covers_unmarked_chunks(&self) -> bool {
        self.cipher.identity.is_none()
    }

    /// Returns the slot of a chunk's key, or `None` unless the chunk has a column key that must
    /// come from the key source.
    pub(crate) fn slot(
        &self,
        column: &ColumnDescriptor,
        crypto: &ColumnCryptoMetaData,
    ) -> Option<Arc<KeySlot>> {
        let ColumnCryptoMetaData::ColumnKey(own) = crypto else { return None };
        let metadata = own.key_metadata.as_deref().unwrap_or_default();
        let is_given = self.column_keys.contains_key(&column.index());
        (!is_given).then(|| self.keyring.slot(metadata, Some(column.path())))
    }

    pub(crate) fn chunk_cipher(
        &self,
        row_group: usize,
        column: &ColumnDescriptor,
        crypto: &ColumnCryptoMetaData,
    ) -> Result<ChunkCipher> {
        let leaf = column.index();
        let key = match (crypto, self.slot(column, crypto)) {
            (_, Some(slot)) => slot.get()?,
            (ColumnCryptoMetaData::ColumnKey(_), None) => self.column_keys[&leaf].clone(),
            (ColumnCryptoMetaData::FooterKey(_), None) => self.footer_key.clone()?,
            _ => bail!(Unsupported, "the column is encrypted in an unknown way"),
        };
        Ok(ChunkCipher { file: self.cipher.clone(), key, row_group, leaf })
    }
}
