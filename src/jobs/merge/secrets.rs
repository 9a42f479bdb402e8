//! What the inputs of a job have encrypted, and so what its output has to.

use std::collections::BTreeMap;

use super::input::Input;
use crate::error::{Error, Remedy, Result};
use crate::schema::Schema;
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
            for (leaf, source) in input.sources.iter().enumerate() {
                if source.as_ref().is_some_and(|source| metadata.is_leaf_encrypted(source.index()))
                {
                    secrets.leaves.entry(leaf).or_insert_with(|| input.name.clone());
                }
            }
        }
        secrets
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
