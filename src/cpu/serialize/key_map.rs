//! Turning the keys that a column came with into those of the chunk's dictionary.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::dictionary::Dictionary;
use crate::base::error::Result;
use crate::base::kernel::gather;
use crate::model::column::Column;

const UNUSED: u32 = u32::MAX;
/// The map is made once a key has come for this many entries, so that its cost follows the rows.
const ENTRIES_PER_KEY: usize = 16;

/// The chunk's key for each entry of the dictionary that values last came with.
#[derive(Clone, Default)]
pub(super) struct KeyMap {
    /// Holding it keeps another dictionary from taking its address.
    source: Option<Arc<Column>>,
    keys_seen: usize,
    keys: Vec<u32>,
}

impl KeyMap {
    pub(super) fn memory(&self) -> usize {
        self.keys.len() * size_of::<u32>()
    }

    /// As [`Dictionary::intern`], for the entries of `source` at `source_keys`. Entries go in when
    /// they are first used, so `dictionary` ends up as it would from the values themselves.
    pub(super) fn intern(
        &mut self,
        dictionary: &mut Dictionary,
        source: &Arc<Column>,
        source_keys: &[u32],
        limit: usize,
        keys: &mut [u32],
    ) -> Result<bool> {
        if !self.source.as_ref().is_some_and(|last| Arc::ptr_eq(last, source)) {
            *self = Self { source: Some(source.clone()), ..Self::default() };
        }
        self.keys_seen += source_keys.len();
        if self.keys_seen < source.len() / ENTRIES_PER_KEY {
            return Ok(dictionary.intern(&source.taken(source_keys)?, limit, keys));
        }
        self.keys.resize(source.len(), UNUSED);
        let firsts = self.first_uses(source_keys);
        if !firsts.is_empty() {
            let mut new_keys = vec![0; firsts.len()];
            if !dictionary.intern(&source.taken(&firsts)?, limit, &mut new_keys) {
                return Ok(false);
            }
            for (&source_key, key) in firsts.iter().zip(new_keys) {
                self.keys[source_key as usize] = key;
            }
        }
        gather(cast_slice(&self.keys), size_of::<u32>(), source_keys, cast_slice_mut(keys));
        Ok(true)
    }

    /// Those of `source_keys` that were unused so far, each once and in order.
    fn first_uses(&mut self, source_keys: &[u32]) -> Vec<u32> {
        let keys = &mut self.keys[..];
        let mut firsts = Vec::new();
        for &source_key in source_keys {
            let key = &mut keys[source_key as usize];
            if *key == UNUSED {
                // Any other key marks it as used, until its own is known.
                *key = 0;
                firsts.push(source_key);
            }
        }
        firsts
    }
}
