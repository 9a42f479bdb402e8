//! Gives every value of a chunk a dictionary key, including values from non-dictionary pages.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::model::column::{Column, Data};

/// A chunk's dictionary, extended with every other value seen so far.
pub(crate) struct Categories {
    entries: Arc<Column>,
    /// The key of each entry. Built only when the first value without a key arrives.
    keys: HashMap<Vec<u8>, u32>,
}

impl Categories {
    pub(crate) fn new(dictionary: Arc<Column>) -> Self {
        Self { entries: dictionary, keys: HashMap::new() }
    }

    /// Converts `values`, which must have no nulls, to keys. New values are added to the entries.
    pub(crate) fn keys_of(&mut self, values: Column) -> Result<Column> {
        let keys = match values.data() {
            Data::Dictionary { keys, .. } => keys.clone(),
            _ => self.look_up(&values)?.into(),
        };
        let data = Data::Dictionary { keys, values: self.entries.clone() };
        Ok(Column::from_parts(values.data_type().clone(), values.len(), None, data))
    }

    fn look_up(&mut self, values: &Column) -> Result<Vec<u32>> {
        if self.keys.is_empty() && !values.is_empty() {
            let entry = |key: usize| (self.entries.bytes_at(key).to_vec(), key as u32);
            self.keys = (0..self.entries.len()).map(entry).collect();
        }
        let mut keys = Vec::with_capacity(values.len());
        let mut new = Vec::new();
        for index in 0..values.len() {
            let value = values.bytes_at(index);
            let key = self.keys.get(value).copied().unwrap_or_else(|| {
                let key = (self.entries.len() + new.len()) as u32;
                new.push(index as u32);
                self.keys.insert(value.to_vec(), key);
                key
            });
            keys.push(key);
        }
        if !new.is_empty() {
            let parts = [Column::clone(&self.entries), values.taken(&new)?];
            self.entries = Arc::new(Column::concat(&parts)?);
        }
        Ok(keys)
    }
}
