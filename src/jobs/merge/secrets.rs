//! What the inputs of a job have encrypted, and so what its output has to.

use std::collections::BTreeMap;

use super::input::{Input, InputField};
use crate::error::{Error, Remedy, Result};
use crate::schema::{DataType, Field, LogicalType, Schema};
use crate::write::WriteOptions;

#[derive(Debug, Default)]
pub(super) struct Secrets {
    /// For each leaf of the output that an input encrypts, the first such input's name.
    leaves: BTreeMap<usize, String>,
    /// The first input whose footer is encrypted.
    footer: Option<String>,
}

impl Secrets {
    pub(super) fn of(inputs: &[Input<'_>]) -> Self {
        let mut secrets = Self::default();
        for input in inputs {
            let metadata = input.metadata();
            if metadata.is_footer_encrypted() {
                secrets.footer.get_or_insert_with(|| input.name.clone());
            }
            // A Variant may be shredded anew, so any leaf's values may go to any other. A writer
            // protects all its leaves as well as it does one.
            for InputField { field, stored, .. } in input.stored_fields() {
                if is_variant(field) && stored.leaves().any(|leaf| metadata.is_leaf_encrypted(leaf))
                {
                    secrets
                        .leaves
                        .extend(input.place_of_leaf(field).map(|leaf| (leaf, input.name.clone())));
                }
            }
            for (leaf, source) in input.sources.iter().enumerate() {
                if source.as_ref().is_some_and(|source| metadata.is_leaf_encrypted(source.index()))
                {
                    secrets.leaves.entry(leaf).or_insert_with(|| input.name.clone());
                }
            }
        }
        secrets
    }

    /// Follows each leaf to the place that `moved` has at its index.
    #[cfg(feature = "variant")]
    pub(super) fn move_leaves(&mut self, moved: &[usize]) {
        let leaves = std::mem::take(&mut self.leaves).into_iter();
        self.leaves = leaves.map(|(leaf, name)| (moved[leaf], name)).collect();
    }

    #[cfg(feature = "variant")]
    pub(super) fn has_leaf(&self, leaf: usize) -> bool {
        self.leaves.contains_key(&leaf)
    }

    /// The name of an input that has any.
    pub(super) fn holder(&self) -> Option<&str> {
        self.leaves.values().chain(&self.footer).next().map(String::as_str)
    }

    /// Fails if `options` would write one in the clear, without having been asked to. Asking for a
    /// plaintext footer counts as that, for the footer alone.
    pub(super) fn check(&self, output: &Schema, options: &WriteOptions) -> Result<()> {
        #[cfg(feature = "encryption")]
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
            Some((&leaf, name)) => Err(refusal(name).in_column(output.columns()[leaf].path())),
            None => Ok(()),
        }
    }
}

fn is_variant(field: &Field) -> bool {
    matches!(field.logical_type(), Some(LogicalType::Variant { .. }))
}

/// The Variants that are hidden from a reader of the footer, though the schema has the names of
/// their shredded fields.
#[cfg(feature = "encryption")]
pub(super) fn exposed_variants<'a>(
    schema: &'a Schema,
    encryption: &crate::encryption::Encryption,
) -> Result<Vec<&'a Field>> {
    fn shreds_object(field: &Field) -> bool {
        let is_object =
            field.name() == "typed_value" && matches!(field.data_type(), DataType::Struct(_));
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
#[cfg(feature = "encryption")]
fn encrypted_leaves(schema: &Schema, options: &WriteOptions) -> Result<Option<Vec<bool>>> {
    options.declared_encryption().map(|encryption| encryption.encrypted_leaves(schema)).transpose()
}

#[cfg(not(feature = "encryption"))]
fn encrypted_leaves(_: &Schema, _: &WriteOptions) -> Result<Option<Vec<bool>>> {
    Ok(None)
}

#[cfg(feature = "encryption")]
pub(super) fn is_encrypted(options: &WriteOptions) -> bool {
    options.declared_encryption().is_some()
}

#[cfg(not(feature = "encryption"))]
pub(super) fn is_encrypted(_: &WriteOptions) -> bool {
    false
}
