//! Lets other crates update their own key-value metadata just before the footer is written.

use super::distinct_values::DistinctValues;
use crate::format::metadata::KeyValue;
use crate::model::schema::Schema;

/// A file's key-value metadata just before the footer is written. The callback of
/// [`WriteOptions::edit_footer`](super::WriteOptions::edit_footer) receives this.
#[derive(Debug)]
pub struct FooterDraft<'a> {
    pub(super) schema: &'a Schema,
    pub(super) key_values: &'a [KeyValue],
    pub(super) changed_keys: &'a [Vec<u8>],
    pub(super) distinct_values: &'a DistinctValues,
}

impl FooterDraft<'_> {
    /// Returns the file's schema.
    pub fn schema(&self) -> &Schema {
        self.schema
    }

    /// Returns the value of the entry with this key.
    pub fn key_value(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.key_values.iter().find(|entry| entry.key() == key.as_ref())?.value()
    }

    /// Returns the keys that the options [removed](super::WriteOptions::remove_key_value) or
    /// [replaced](super::WriteOptions::replace_key_value).
    pub fn changed_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.changed_keys.iter().map(Vec::as_slice)
    }

    /// Returns `true` if the leaf at this index has too many distinct values for the width of
    /// dictionary keys given to [`read_as_dictionary`](super::ColumnOptions::read_as_dictionary).
    pub fn outgrew_keys(&self, leaf: usize) -> bool {
        self.distinct_values.is_over_capacity(leaf)
    }
}
