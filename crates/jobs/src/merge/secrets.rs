//! What the inputs of a job have encrypted, and so what its output has to.

use std::collections::BTreeMap;

use super::input::{Input, InputField};
use marquetry::encryption::Encryption;
use marquetry::error::{Error, Remedy, Result};
use marquetry::metadata::FileMetaData;
use marquetry::schema::{Field, Schema};
use marquetry::variant::is_variant;
use marquetry::write::WriteOptions;

#[derive(Debug, Default)]
pub(super) struct Secrets {
    /// For each leaf of the output that an input encrypts, the first such input's.
    leaves: BTreeMap<usize, Source>,
    /// The first input whose footer is encrypted.
    footer: Option<String>,
}

/// An encrypted leaf of an input.
#[derive(Debug)]
struct Source {
    name: String,
    footer: FileMetaData,
    leaf: usize,
}

impl Secrets {
    pub(super) fn of(inputs: &[Input<'_>]) -> Self {
        let mut secrets = Self::default();
        for input in inputs {
            let metadata = input.metadata();
            if metadata.is_footer_encrypted() {
                secrets.footer.get_or_insert_with(|| input.name.clone());
            }
            let encrypted = |leaf| {
                metadata.is_leaf_encrypted(leaf).then(|| Source {
                    name: input.name.clone(),
                    footer: metadata.clone(),
                    leaf,
                })
            };
            // A Variant may be shredded anew, so any leaf's values may go to any other. A writer
            // protects all its leaves as well as it does one.
            for InputField { field, stored, .. } in input.stored_fields() {
                if is_variant(field) {
                    secrets.leaves.extend(
                        input.place_of_leaf(field).zip(stored.leaves().find_map(encrypted)),
                    );
                }
            }
            for (leaf, stored) in input.sources.iter().enumerate() {
                if let Some(source) = stored.as_ref().and_then(|stored| encrypted(stored.index())) {
                    secrets.leaves.entry(leaf).or_insert(source);
                }
            }
        }
        secrets
    }

    /// Follows each leaf to the place that `moved` has at its index.
    pub(super) fn move_leaves(&mut self, moved: &[usize]) {
        let leaves = std::mem::take(&mut self.leaves).into_iter();
        self.leaves = leaves.map(|(leaf, name)| (moved[leaf], name)).collect();
    }

    pub(super) fn has_leaf(&self, leaf: usize) -> bool {
        self.leaves.contains_key(&leaf)
    }

    /// The name of an input that has any.
    pub(super) fn holder(&self) -> Option<&str> {
        self.leaves
            .values()
            .map(|source| &source.name)
            .chain(&self.footer)
            .next()
            .map(String::as_str)
    }

    /// Fails if `options` would write one in the clear, without having been asked to. Asking for a
    /// plaintext footer counts as that, for the footer alone.
    pub(super) fn check(&self, output: &Schema, options: &WriteOptions) -> Result<()> {
        if let Some(encryption) = options.declared_encryption()
            && let Some(variant) = exposed_variants(output, encryption)?.first()
        {
            bail!(
                Misuse,
                "the schema would show the names within the encrypted Variant {:?}: call the job's for_encryption",
                variant.name()
            );
        }
        let Some(holder) = self.holder().filter(|_| !options.allows_decryption()) else {
            return Ok(());
        };
        let refusal = |name: &str| -> Error {
            let error = error!(Misuse, "it is encrypted, and would not be in the output");
            error.in_file(name).with_remedy(Remedy::AllowDecryption)
        };
        let Some(encrypted) = encrypted_leaves(output, options)? else {
            return Err(refusal(holder));
        };
        match self.leaves.iter().find(|&(&leaf, _)| encrypted.get(leaf) != Some(&true)) {
            Some((&leaf, source)) => {
                Err(refusal(&source.name).in_column(output.columns()[leaf].path()))
            }
            None if let Some(encryption) = options.declared_encryption() => {
                self.check_own_keys(output, encryption)
            }
            None => Ok(()),
        }
    }

    /// Fails if the holders of an input's footer key could read a leaf in the output that they cannot there.
    fn check_own_keys(&self, output: &Schema, encryption: &Encryption) -> Result<()> {
        let has_own_key =
            encryption.clone().plaintext_footer(false).leaves_hidden_from_footer(output)?;
        for (&leaf, source) in &self.leaves {
            if !has_own_key[leaf] && source.footer.withholds_leaf_from(source.leaf, encryption) {
                let error = error!(
                    Misuse,
                    "it has a key of its own, and would be under the footer's in the output"
                );
                let error = error.in_file(&source.name).in_column(output.columns()[leaf].path());
                return Err(error.with_remedy(Remedy::AllowDecryption));
            }
        }
        Ok(())
    }
}

/// The Variants that are hidden from a reader of the footer, though the schema has the names of
/// their shredded fields.
pub(super) fn exposed_variants<'a>(
    schema: &'a Schema,
    encryption: &Encryption,
) -> Result<Vec<&'a Field>> {
    fn shreds_object(field: &Field) -> bool {
        let is_object = field.name() == "typed_value"
            && matches!(field.data_type(), marquetry::schema::DataType::Struct(_));
        is_object || field.data_type().children().iter().any(shreds_object)
    }
    let is_hidden = encryption.leaves_hidden_from_footer(schema)?;
    let mut exposed = Vec::new();
    let mut pending = Vec::from_iter(schema.fields().iter());
    while let Some(field) = pending.pop() {
        match is_variant(field) {
            true => exposed
                .extend((is_hidden[field.leaves().start] && shreds_object(field)).then_some(field)),
            false => pending.extend(field.data_type().children()),
        }
    }
    Ok(exposed)
}

/// For each leaf whether `options` encrypt it, or `None` if they encrypt nothing.
fn encrypted_leaves(schema: &Schema, options: &WriteOptions) -> Result<Option<Vec<bool>>> {
    options.declared_encryption().map(|encryption| encryption.encrypted_leaves(schema)).transpose()
}

pub(super) fn is_encrypted(options: &WriteOptions) -> bool {
    options.declared_encryption().is_some()
}

/// Has what gives a column of `output` away be as well protected as it is. A footer key cannot be, so
/// that is refused.
pub(super) fn protect_derived(
    output: &super::conventions::Output,
    options: WriteOptions,
) -> Result<WriteOptions> {
    let Some(mut encryption) = options.declared_encryption().cloned() else { return Ok(options) };
    for (source, derived) in &output.derived {
        encryption = encryption.deriving(source, derived);
    }
    let is_hidden = encryption.leaves_hidden_from_footer(&output.schema)?;
    for (name, key) in output.listed.iter().filter(|(_, key)| !options.removes_key(key)) {
        let mut fields = output.schema.fields().iter().filter(|field| field.name() == name);
        if fields.any(|field| field.leaves().any(|leaf| is_hidden[leaf])) {
            let error = error!(
                Misuse,
                "the footer key {key} would show the labels of the encrypted column {name}"
            );
            return Err(error.with_remedy(Remedy::RemoveKey));
        }
    }
    Ok(options.encryption(encryption))
}
