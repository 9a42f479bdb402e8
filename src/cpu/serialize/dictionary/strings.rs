//! Assigns dictionary keys to strings.

use std::hash::BuildHasher;

use super::{BLOCK, Dictionary, is_same_wide, probe};
use crate::base::kernel::ones;
use crate::base::types::{View, Views};
use crate::cpu::serialize::guesses::{GROUP, Spelled};
use crate::cpu::serialize::hash::hash_wide;

/// If a batch uses its strings' bytes this many times over, most views recur within the batch.
const RECURRING: usize = 12;

/// Compares two strings. Most are short, and calling `memcmp` would cost more than comparing them.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        17..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        _ => a == b,
    }
}

impl Dictionary {
    pub(super) fn intern_views(&mut self, strings: &Views, limit: usize, keys: &mut [u32]) -> bool {
        let views = &strings.views[..];
        if strings.survey().0 <= View::INLINE {
            let mut blocks = views.chunks(BLOCK).zip(keys.chunks_mut(BLOCK));
            return blocks.all(|(views, keys)| self.intern_block(views, limit, keys));
        }
        if strings.sharing() < RECURRING {
            let tails = strings.tails();
            let strings =
                views.iter().enumerate().map(|(index, &view)| (view, tails.of(index, view)));
            return self.intern_strings(strings, limit, keys);
        }
        // Equal views are equal strings, so a view that recurs in a batch needs no byte comparison.
        // That is true of both inline and long views, which saves a branch on the kind of view.
        let mut recent = vec![0u32; views.len().next_power_of_two().min(4096)];
        let mask = recent.len() - 1;
        let buffers = &strings.buffers[..];
        for (index, view) in views.iter().enumerate() {
            let place = (hash_wide(view.words()) >> 20) as usize & mask;
            let earlier = recent[place] as usize;
            if is_same_wide(views[earlier].words(), view.words()) && earlier < index {
                keys[index] = keys[earlier];
                continue;
            }
            recent[place] = index as u32;
            let fits = if view.len() <= View::INLINE {
                self.intern_wide(view.words(), limit, &mut keys[index])
            } else {
                self.intern_after(view.resolve(buffers), limit, &mut keys[..=index])
            };
            if !fits {
                return false;
            }
        }
        true
    }

    /// Sets the last of `keys`. If the two previous keys are equal, tries their entry first.
    #[inline(always)]
    fn intern_after(&mut self, bytes: &[u8], limit: usize, keys: &mut [u32]) -> bool {
        match keys {
            [.., a, b, key] if a == b && is_same(self.bytes_of(*b as usize), bytes) => {
                *key = *b;
                true
            }
            [.., key] => self.intern_bytes(bytes, limit, key),
            [] => true,
        }
    }

    /// Interns one block of strings. Short strings are hashed and compared as two-word inline
    /// views.
    pub(super) fn intern_offsets(
        &mut self,
        offsets: &[i32],
        bytes: &[u8],
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let strings = offsets.array_windows().map(|&[start, end]| {
            (View::new(bytes, 0, start as usize, (end - start) as usize), &bytes[start as usize..])
        });
        let lengths = offsets.array_windows().map(|[start, end]| end - start);
        if lengths.fold(0, i32::max) as usize > View::INLINE {
            return self.intern_strings(strings, limit, keys);
        }
        let mut block = [[0; 2]; BLOCK];
        for (wide, (view, _)) in block.iter_mut().zip(strings) {
            *wide = view.words();
        }
        self.intern_block(&block[..keys.len()], limit, keys)
    }

    /// Interns strings of any length, by guessing their keys and looking up the wrong guesses.
    fn intern_strings<'a>(
        &mut self,
        mut strings: impl Iterator<Item = Spelled<'a>>,
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let mut group = [Spelled::default(); GROUP];
        for keys in keys.chunks_mut(GROUP) {
            let group = &mut group[..keys.len()];
            group.iter_mut().zip(&mut strings).for_each(|(slot, string)| *slot = string);
            for index in ones(self.guesses.guess(group, &self.wide, &self.arena, keys)) {
                let (view, bytes) = group[index];
                let fits = match view.len() {
                    ..=View::INLINE => self.intern_wide(view.words(), limit, &mut keys[index]),
                    len => self.intern_after(&bytes[..len], limit, &mut keys[..=index]),
                };
                if !fits {
                    return false;
                }
                self.guesses.correct(group[index], keys[index]);
            }
        }
        true
    }

    #[inline]
    pub(super) fn intern_bytes(&mut self, bytes: &[u8], limit: usize, key: &mut u32) -> bool {
        let hash = (foldhash::fast::FixedState::default().hash_one(bytes) >> 32) as u32;
        match probe(&self.slots, hash, |key| {
            self.hashes[key] == hash && is_same(self.bytes_of(key), bytes)
        }) {
            Ok(found) => *key = found,
            Err(_) if bytes.len() > limit => return false,
            Err(slot) => {
                self.arena.extend_from_slice(bytes);
                self.wide.push(
                    View::new(&self.arena, 0, self.arena.len() - bytes.len(), bytes.len()).words(),
                );
                return self.add(slot, hash, bytes.len(), limit, key);
            }
        }
        true
    }
}
