//! A shortcut in front of a dictionary's hash table, for strings that are too long to be inline.
//!
//! Hashing and comparing a whole string both branch on its length, and mispredict. Here a string's
//! length and its first and last bytes give a guess at its key, which one vector comparison then
//! confirms. A wrong guess only adds to the usual lookup, so strings that differ only in the middle
//! are still handled well.

use std::hint::select_unpredictable;

use super::hash::hash_wide;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::types::View;

/// The strings that are guessed together, one for each bit of a word.
pub(super) const GROUP: usize = 64;
/// There is no probing, so the table has to be sparse for collisions to be rare.
const SLOTS_PER_ENTRY: usize = 16;
const MOST_SLOTS: usize = 1 << 16;

/// A string's view, and bytes that start with the string and may run on past its end.
pub(super) type Spelled<'a> = (View, &'a [u8]);

/// The key of the latest string in each slot.
#[derive(Clone, Default)]
pub(super) struct Guesses(Vec<u32>);

impl Guesses {
    pub(super) fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// Guesses the `keys` of up to [`GROUP`] `strings`, and returns a set bit for each wrong guess.
    /// `entries` are the dictionary's views, into `arena`.
    pub(super) fn guess(
        &mut self,
        strings: &[Spelled<'_>],
        entries: &[[u64; 2]],
        arena: &[u8],
        keys: &mut [u32],
    ) -> u64 {
        let slots = (entries.len() * SLOTS_PER_ENTRY).next_power_of_two().min(MOST_SLOTS);
        if slots > self.0.len() {
            self.0 = vec![0; slots];
        }
        let table = &self.0[..];
        dispatch!(k => {
            // Two short loops keep more loads in flight than one long one.
            for (key, &string) in keys.iter_mut().zip(strings) {
                *key = table[slot_of(string, table.len())];
            }
            let mut wrong = 0;
            for (&key, &(view, bytes)) in keys.iter().zip(strings).rev() {
                let [head, tail] = view.words();
                let entry = entries.get(key as usize).copied().unwrap_or([u64::MAX; 2]);
                // An inline string is all in its view, and so has no bytes to compare.
                let is_long = view.len() > View::INLINE;
                let is_alike = (entry[0] == head) & (is_long | (entry[1] == tail));
                let place = ((entry[1] >> 32) as usize, view.len());
                let (offset, len) = select_unpredictable(is_alike & is_long, place, (0, 0));
                let is_same = is_alike & k.start_alike(bytes, &arena[offset..], len);
                wrong = wrong << 1 | u64::from(!is_same);
            }
            wrong
        })
    }

    pub(super) fn correct(&mut self, string: Spelled<'_>, key: u32) {
        let slot = slot_of(string, self.0.len());
        self.0[slot] = key;
    }
}

#[inline(always)]
fn slot_of((view, bytes): Spelled<'_>, slots: usize) -> usize {
    let [head, tail] = view.words();
    let last = bytes.get(view.len().max(8) - 8..).and_then(<[u8]>::first_chunk);
    let last = last.map_or(0, |&word| u64::from_le_bytes(word));
    let end = select_unpredictable(view.len() > View::INLINE, last, tail);
    hash_wide([head, end]) as usize & (slots - 1)
}
