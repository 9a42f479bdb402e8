//! What a writer is given.

use super::{AesKey, Algorithm, Decryption};
use crate::base::error::Result;
use crate::model::schema::{ColumnPath, Schema};

/// How a file is encrypted, for [`WriteOptions::encryption`](crate::write::WriteOptions::encryption).
/// Each key is stored by its [metadata](AesKey::with_metadata), if it has any.
///
/// ```
/// # #[cfg(feature = "encryption")] {
/// use marquetry::encryption::{AesKey, Encryption};
///
/// let encryption = Encryption::new(AesKey::random(256)?.with_metadata("staff"))
///     .column_key("salary", AesKey::random(256)?.with_metadata("payroll"))
///     .encrypt_all_columns(true)
///     .aad_prefix("staff/2026-12/part-0");
/// # }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Encryption {
    pub(super) footer_key: AesKey,
    column_keys: Vec<(ColumnPath, AesKey)>,
    encrypts_all_columns: bool,
    pub(super) algorithm: Algorithm,
    has_plaintext_footer: bool,
    pub(super) aad_prefix: Option<Vec<u8>>,
    pub(super) stores_aad_prefix: bool,
}

/// What encrypts a leaf.
#[derive(Debug, Clone)]
pub(super) enum LeafKey {
    Footer,
    Own(AesKey),
}

impl Encryption {
    /// Encrypts the footer and every column with one key.
    pub fn new(footer_key: AesKey) -> Self {
        Self {
            footer_key,
            column_keys: Vec::new(),
            encrypts_all_columns: false,
            algorithm: Algorithm::default(),
            has_plaintext_footer: false,
            aad_prefix: None,
            stores_aad_prefix: true,
        }
    }

    /// Gives the leaves at or beneath `path` a key of their own. Once any has one, **the others are
    /// not encrypted**, as in Spark and pyarrow, unless [`Self::encrypt_all_columns`] is on.
    pub fn column_key(mut self, path: impl Into<ColumnPath>, key: AesKey) -> Self {
        self.column_keys.push((path.into(), key));
        self
    }

    /// Whether the footer's key encrypts the columns that have none of their own. Default: only if
    /// no column has one.
    pub fn encrypt_all_columns(self, encrypts: bool) -> Self {
        Self { encrypts_all_columns: encrypts, ..self }
    }

    /// Default: [`Algorithm::AesGcm`].
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Whether the footer is only signed, so that a reader with no keys can read the columns that
    /// are not encrypted. The schema, the sizes and the key-value metadata then show. Default: it is
    /// encrypted.
    pub fn plaintext_footer(self, is_plaintext: bool) -> Self {
        Self { has_plaintext_footer: is_plaintext, ..self }
    }

    /// Says which file this is, so that a reader who [expects](Decryption::aad_prefix) it notices
    /// another in its place.
    pub fn aad_prefix(self, prefix: impl Into<Vec<u8>>) -> Self {
        Self { aad_prefix: Some(prefix.into()), ..self }
    }

    /// Whether the prefix is stored, in the clear. If not, every reader has to give it. Default: it
    /// is.
    pub fn store_aad_prefix(self, stores: bool) -> Self {
        Self { stores_aad_prefix: stores, ..self }
    }

    /// What was given to [`Self::plaintext_footer`].
    pub fn has_plaintext_footer(&self) -> bool {
        self.has_plaintext_footer
    }

    /// For each leaf of `schema`, whether it is encrypted.
    ///
    /// # Errors
    ///
    /// `Misuse` if a key is for a column that the schema lacks.
    pub fn encrypted_leaves(&self, schema: &Schema) -> Result<Vec<bool>> {
        Ok(self.leaf_keys(schema)?.iter().map(Option::is_some).collect())
    }

    pub(super) fn leaf_keys(&self, schema: &Schema) -> Result<Vec<Option<LeafKey>>> {
        let encrypts_others = self.encrypts_all_columns || self.column_keys.is_empty();
        let mut keys = vec![encrypts_others.then_some(LeafKey::Footer); schema.columns().len()];
        for (path, key) in &self.column_keys {
            let leaves =
                schema.leaves_at(path).map_err(|error| error.context("a column key is unused"))?;
            for leaf in leaves {
                keys[leaf] = Some(LeafKey::Own(key.clone()));
            }
        }
        Ok(keys)
    }

    /// What reads all that it writes.
    pub(super) fn to_decryption(&self) -> Decryption {
        Decryption {
            footer_key: Some(self.footer_key.clone()),
            column_keys: self.column_keys.clone(),
            aad_prefix: self.aad_prefix.clone(),
            ..Decryption::default()
        }
    }
}
