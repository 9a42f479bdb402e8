//! Translates the keys of an input dictionary column into keys of the chunk's dictionary.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::dictionary::Dictionary;
use crate::base::error::Result;
use crate::base::kernel::gather;
use crate::model::column::Column;

const UNUSED: u32 = u32::MAX;
/// The map is built only once one key has been seen for every this many source entries. The cost is
/// then proportional to the rows, however large the source dictionary is.
const ENTRIES_PER_KEY: usize = 16;

/// The chunk's key for each entry of the most recent input dictionary.
#[derive(Clone, Default)]
pub(super) struct KeyMap {
    /// The input dictionary, identified by address. Holding the `Arc` stops the address being
    /// reused.
    source: Option<Arc<Column>>,
    keys_seen: usize,
    keys: Vec<u32>,
}

impl KeyMap {
    pub(super) fn memory(&self) -> usize {
        self.keys.len() * size_of::<u32>()
    }

    /// Like [`Dictionary::intern`], for the entries of `source` at `source_keys`. Entries are added
    /// on first use, so `dictionary` ends up the same as if given the values themselves.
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

    /// Returns the `source_keys` that have not been used before, once each, in order of first use.
    fn first_uses(&mut self, source_keys: &[u32]) -> Vec<u32> {
        let keys = &mut self.keys[..];
        let mut firsts = Vec::new();
        for &source_key in source_keys {
            let key = &mut keys[source_key as usize];
            if *key == UNUSED {
                // Any value but `UNUSED` marks the entry as used, until the real key is known.
                *key = 0;
                firsts.push(source_key);
            }
        }
        firsts
    }
}
