//! The writer's encryption settings, and the choice of a key for each leaf.

use super::footer::prefix_of_part;
use super::{AesKey, Algorithm, Decryption};
use crate::base::error::Result;
use crate::model::schema::{ColumnDescriptor, ColumnPath, Field, Schema};

/// The settings for encrypting a file. Pass this to
/// [`WriteOptions::encryption`](crate::write::WriteOptions::encryption). The file stores each key's
/// [metadata](AesKey::with_metadata), if there is any.
///
/// ```
/// use marquetry::encryption::{AesKey, Encryption};
///
/// let encryption = Encryption::new(AesKey::random(256)?.with_metadata("staff"))
///     .column_key("salary", AesKey::random(256)?.with_metadata("payroll"))
///     .plain_column("id")
///     .aad_prefix("staff/2026-12/part-0");
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Encryption {
    pub(crate) footer_key: AesKey,
    column_keys: Vec<(ColumnPath, AesKey)>,
    plain_columns: Vec<ColumnPath>,
    /// Pairs of a source column and a column derived from it, which must be as well protected.
    derived: Vec<(ColumnPath, ColumnPath)>,
    encrypts_all_columns: bool,
    pub(super) algorithm: Algorithm,
    has_plaintext_footer: bool,
    pub(super) aad_prefix: Option<Vec<u8>>,
    pub(super) stores_aad_prefix: bool,
}

/// Which key encrypts a leaf.
#[derive(Debug, Clone)]
pub(crate) enum LeafKey {
    Footer,
    Own(AesKey),
}

impl Encryption {
    /// Encrypts the footer and every column with one key.
    pub fn new(footer_key: AesKey) -> Self {
        Self {
            footer_key,
            column_keys: Vec::new(),
            plain_columns: Vec::new(),
            derived: Vec::new(),
            encrypts_all_columns: true,
            algorithm: Algorithm::default(),
            has_plaintext_footer: false,
            aad_prefix: None,
            stores_aad_prefix: true,
        }
    }

    /// Encrypts the leaves at or beneath `path` with `key` instead of the footer key.
    ///
    /// The key also covers columns that would leak those leaves: the rest of the same Variant, and
    /// a geometry's GeoParquet covering.
    pub fn column_key(mut self, path: impl Into<ColumnPath>, key: AesKey) -> Self {
        self.column_keys.push((path.into(), key));
        self
    }

    /// Stores the leaves at or beneath `path` unencrypted. With a [plaintext
    /// footer](Self::plaintext_footer), those leaves can be read without any key.
    pub fn plain_column(mut self, path: impl Into<ColumnPath>) -> Self {
        self.plain_columns.push(path.into());
        self
    }

    /// Sets whether the footer key encrypts the columns that have no column key. With `false`, once
    /// any column has a key, **all the others are unencrypted**, as in Spark and pyarrow. Default:
    /// `true`.
    pub fn encrypt_all_columns(self, encrypts: bool) -> Self {
        Self { encrypts_all_columns: encrypts, ..self }
    }

    /// Sets the algorithm. Default: [`Algorithm::AesGcm`].
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Sets whether the footer is signed instead of encrypted, so that a reader without keys can
    /// read the unencrypted columns. This exposes the schema, the sizes and the key-value metadata.
    /// Default: `false`.
    pub fn plaintext_footer(self, is_plaintext: bool) -> Self {
        Self { has_plaintext_footer: is_plaintext, ..self }
    }

    /// Sets the AAD prefix, which identifies the file. A reader that
    /// [expects](Decryption::aad_prefix) the prefix detects a substituted file. A
    /// [`RollingWriter`](crate::write::RollingWriter) appends the name of each file.
    pub fn aad_prefix(self, prefix: impl Into<Vec<u8>>) -> Self {
        Self { aad_prefix: Some(prefix.into()), ..self }
    }

    /// Sets whether the file stores the AAD prefix, in plaintext. If not, every reader has to
    /// supply the prefix. Default: `true`.
    pub fn store_aad_prefix(self, stores: bool) -> Self {
        Self { stores_aad_prefix: stores, ..self }
    }

    /// Returns the value set by [`Self::plaintext_footer`].
    pub fn has_plaintext_footer(&self) -> bool {
        self.has_plaintext_footer
    }

    /// Returns, for each leaf of `schema`, whether the leaf is encrypted.
    ///
    /// # Errors
    ///
    /// `Misuse` if the settings name a column that the schema lacks, or mark as plain a column that
    /// has to be encrypted.
    pub fn encrypted_leaves(&self, schema: &Schema) -> Result<Vec<bool>> {
        Ok(self.leaf_keys(schema)?.iter().map(Option::is_some).collect())
    }

    /// Returns, for each leaf of `schema`, whether the leaf is hidden from someone who can read the
    /// footer. That is so if the leaf has a column key, or is encrypted under a plaintext footer.
    /// The footer must reveal nothing about the values of such a leaf.
    ///
    /// # Errors
    ///
    /// The same as [`Self::encrypted_leaves`].
    pub fn leaves_hidden_from_footer(&self, schema: &Schema) -> Result<Vec<bool>> {
        let is_hidden = |key: &Option<LeafKey>| match key {
            Some(LeafKey::Own(_)) => true,
            Some(LeafKey::Footer) => self.has_plaintext_footer,
            None => false,
        };
        Ok(self.leaf_keys(schema)?.iter().map(is_hidden).collect())
    }

    /// Declares that the column at `derived` reveals the contents of the column at `source`. The
    /// derived column gets the source's key, unless it is already as well protected. A path that
    /// the schema lacks is ignored.
    pub fn deriving(
        mut self,
        source: impl Into<ColumnPath>,
        derived: impl Into<ColumnPath>,
    ) -> Self {
        self.derived.push((source.into(), derived.into()));
        self
    }

    /// Returns the settings for one file of a rolling writer: appends the file name of `path` to
    /// the AAD prefix, unless the prefix already ends with that name.
    pub(crate) fn for_part(mut self, path: &str) -> Self {
        let name = &prefix_of_part(&[], path)[1..];
        if let Some(prefix) = self.aad_prefix.as_mut().filter(|prefix| !prefix.ends_with(name)) {
            *prefix = prefix_of_part(prefix, path);
        }
        self
    }

    /// Returns the key for each leaf of `schema`, or `None` for a leaf that is not encrypted.
    pub(crate) fn leaf_keys(&self, schema: &Schema) -> Result<Vec<Option<LeafKey>>> {
        let encrypts_others = self.encrypts_all_columns || self.column_keys.is_empty();
        let mut keys = vec![encrypts_others.then_some(LeafKey::Footer); schema.columns().len()];
        let mut plain = Vec::new();
        for path in &self.plain_columns {
            plain.extend(
                schema
                    .leaves_at(path)
                    .map_err(|error| error.context("a plain column is unknown"))?,
            );
        }
        plain.iter().for_each(|&leaf| keys[leaf] = None);
        for (path, key) in &self.column_keys {
            let leaves =
                schema.leaves_at(path).map_err(|error| error.context("a column key is unused"))?;
            for leaf in leaves {
                keys[leaf] = Some(LeafKey::Own(key.clone()));
            }
        }

        // A Variant's leaves are protected together: the metadata has the names of all the fields,
        // and any value may be in the remainder.
        let variants = variants_in(schema.fields())
            .into_iter()
            .map(|variant| Vec::from_iter(variant.leaves()));
        let mut links = Vec::from_iter(variants.map(|leaves| (leaves.clone(), leaves)));
        for (source, derived) in &self.derived {
            links.extend(schema.leaves_at(source).ok().zip(schema.leaves_at(derived).ok()));
        }
        // A leaf that gains a key may be the source of another link.
        while links.iter().any(|(source, derived)| protect_like(&mut keys, source, derived)) {}
        if let Some(&leaf) = plain.iter().find(|&&leaf| keys[leaf].is_some()) {
            let path = schema.columns()[leaf].path();
            bail!(
                Misuse,
                "column {path} cannot be plain: it has a key, or gives away a column that is encrypted"
            );
        }
        Ok(keys)
    }

    /// Returns the settings that decrypt a file of `schema` whose leaves were written with `keys`.
    pub(super) fn to_decryption(&self, keys: &[Option<LeafKey>], schema: &Schema) -> Decryption {
        let own_key = |(key, leaf): (&Option<LeafKey>, &ColumnDescriptor)| match key {
            Some(LeafKey::Own(key)) => Some((leaf.path().clone(), key.clone())),
            _ => None,
        };
        Decryption {
            footer_key: Some(self.footer_key.clone()),
            column_keys: keys.iter().zip(schema.columns()).filter_map(own_key).collect(),
            aad_prefix: self.aad_prefix.clone(),
            ..Decryption::default()
        }
    }
}

impl LeafKey {
    /// Ranks the level of protection: no key, then the footer key, then a column key.
    pub(crate) fn rank(key: &Option<Self>) -> u8 {
        match key {
            None => 0,
            Some(Self::Footer) => 1,
            Some(Self::Own(_)) => 2,
        }
    }
}

/// Gives the highest-ranked key among `sources` to each `derived` leaf whose key ranks lower.
/// Returns `true` if any leaf's key changed.
fn protect_like(keys: &mut [Option<LeafKey>], sources: &[usize], derived: &[usize]) -> bool {
    let mut has_changed = false;
    let best = sources.iter().map(|&leaf| keys[leaf].clone()).max_by_key(LeafKey::rank).flatten();
    for &leaf in derived {
        if LeafKey::rank(&keys[leaf]) < LeafKey::rank(&best) {
            keys[leaf].clone_from(&best);
            has_changed = true;
        }
    }
    has_changed
}

fn variants_in(fields: &[Field]) -> Vec<&Field> {
    let mut variants = Vec::new();
    for field in fields {
        match field.is_variant() {
            true => variants.push(field),
            false => variants.extend(variants_in(field.data_type().children())),
        }
    }
    variants
}
