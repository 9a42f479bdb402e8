//! Giving each distinct value a key. Floats are told apart by their bits.

use std::hash::BuildHasher;

use crate::column::{Column, Data};
use crate::error::Result;
use crate::schema::DataType;
use crate::types::{View, Views};

const EMPTY: u32 = u32::MAX;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// An open-addressed table of keys, kept at most a quarter full so that probes rarely mispredict.
pub(super) struct Dictionary {
    data_type: DataType,
    slots: Vec<u32>,
    hashes: Vec<u32>,
    /// Entries of up to 8 bytes.
    words: Vec<u64>,
    /// Entries of 16 bytes, or views of longer ones in `arena`.
    wide: Vec<u128>,
    arena: Vec<u8>,
    /// What the entries take as PLAIN values.
    size: usize,
    stored_width: Option<usize>,
}

#[inline(always)]
fn hash_word(word: u64) -> u32 {
    ((word ^ word >> 32).wrapping_mul(GOLDEN) >> 32) as u32
}

#[inline(always)]
fn hash_wide(wide: u128) -> u32 {
    hash_word(wide as u64 ^ ((wide >> 64) as u64).wrapping_mul(GOLDEN).rotate_left(29))
}

/// The key whose entry `is_match` accepts, or else the free slot where it belongs.
#[inline(always)]
fn probe(slots: &[u32], hash: u32, is_match: impl Fn(usize) -> bool) -> Result<u32, usize> {
    let mut slot = ((u64::from(hash) * slots.len() as u64) >> 32) as usize;
    loop {
        match slots[slot] {
            EMPTY => return Err(slot),
            key if is_match(key as usize) => return Ok(key),
            _ => slot = (slot + 1) & (slots.len() - 1),
        }
    }
}

impl Dictionary {
    pub(super) fn new(data_type: DataType, stored_width: Option<usize>) -> Self {
        Self {
            data_type,
            slots: vec![EMPTY; 256],
            hashes: Vec::new(),
            words: Vec::new(),
            wide: Vec::new(),
            arena: Vec::new(),
            size: 0,
            stored_width,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn memory(&self) -> usize {
        (self.slots.len() + self.hashes.len()) * 4
            + self.words.len() * 8
            + self.wide.len() * 16
            + self.arena.len()
    }

    /// Writes the key of each of `values` to `keys`. If that would take the entries past `limit`
    /// bytes it returns `false`, keeps only the entries that it had, and must not be called again.
    pub(super) fn intern(&mut self, values: &Column, limit: usize, keys: &mut [u32]) -> bool {
        let (before, limit) = ((self.len(), self.size), limit.min(1 << 30));
        let fits = match (values.data(), self.data_type.width()) {
            (_, Some(1)) => self.intern_words::<1>(values.fixed(), limit, keys),
            (_, Some(2)) => self.intern_words::<2>(values.fixed(), limit, keys),
            (_, Some(4)) => self.intern_words::<4>(values.fixed(), limit, keys),
            (_, Some(8)) => self.intern_words::<8>(values.fixed(), limit, keys),
            (_, Some(16)) => keys
                .iter_mut()
                .zip(values.fixed())
                .all(|(key, &value)| self.intern_wide(u128::from_le_bytes(value), limit, key)),
            (Data::Views(strings), _) => {
                keys.iter_mut().zip(strings.views.iter()).all(|(key, view)| match view.len() {
                    ..=View::INLINE => self.intern_wide(view.bits(), limit, key),
                    _ => self.intern_bytes(view.resolve(&strings.buffers), limit, key),
                })
            }
            _ => keys
                .iter_mut()
                .enumerate()
                .all(|(index, key)| self.intern_bytes(values.bytes_at(index), limit, key)),
        };
        if !fits {
            self.hashes.truncate(before.0);
            self.size = before.1;
        }
        fits
    }

    fn intern_words<const N: usize>(
        &mut self,
        values: &[[u8; N]],
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let mut pairs = keys.iter_mut().zip(values);
        loop {
            // Hits run in a loop of their own, where the table's addresses stay in registers.
            let (slots, words) = (&self.slots[..], &self.words[..]);
            let miss = pairs.find_map(|(key, value)| {
                let mut word = [0; 8];
                word[..N].copy_from_slice(value);
                let word = u64::from_le_bytes(word);
                match probe(slots, hash_word(word), |key| words[key] == word) {
                    Ok(found) => *key = found,
                    Err(slot) => return Some((key, word, slot)),
                }
                None
            });
            let Some((key, word, slot)) = miss else { return true };
            self.words.push(word);
            if !self.add(slot, hash_word(word), N, limit, key) {
                return false;
            }
        }
    }

    #[inline(always)]
    fn intern_wide(&mut self, wide: u128, limit: usize, key: &mut u32) -> bool {
        match probe(&self.slots, hash_wide(wide), |key| self.wide[key] == wide) {
            Ok(found) => *key = found,
            Err(slot) => {
                self.wide.push(wide);
                let len = self.data_type.width().unwrap_or(wide as u32 as usize);
                return self.add(slot, hash_wide(wide), len, limit, key);
            }
        }
        true
    }

    #[inline]
    fn intern_bytes(&mut self, bytes: &[u8], limit: usize, key: &mut u32) -> bool {
        let hash = (foldhash::fast::FixedState::default().hash_one(bytes) >> 32) as u32;
        match probe(&self.slots, hash, |key| {
            self.hashes[key] == hash && self.bytes_of(key) == bytes
        }) {
            Ok(found) => *key = found,
            Err(_) if bytes.len() > limit => return false,
            Err(slot) => {
                self.arena.extend_from_slice(bytes);
                self.wide.push(
                    View::new(&self.arena, 0, self.arena.len() - bytes.len(), bytes.len()).bits(),
                );
                return self.add(slot, hash, bytes.len(), limit, key);
            }
        }
        true
    }

    #[inline]
    fn bytes_of(&self, key: usize) -> &[u8] {
        let view: &View = bytemuck::cast_ref(&self.wide[key]);
        if view.len() <= View::INLINE {
            view.resolve(&[])
        } else {
            &self.arena[view.offset()..][..view.len()]
        }
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, hash: u32, len: usize, limit: usize, key: &mut u32) -> bool {
        *key = self.len() as u32;
        self.slots[slot] = *key;
        self.hashes.push(hash);
        self.size += self.stored_width.unwrap_or(4 + len);
        if self.len() * 4 > self.slots.len() {
            self.slots = vec![EMPTY; self.slots.len() * if self.len() < 1 << 14 { 4 } else { 2 }];
            for (key, &hash) in self.hashes.iter().enumerate() {
                if let Err(slot) = probe(&self.slots, hash, |_| false) {
                    self.slots[slot] = key as u32;
                }
            }
        }
        self.size <= limit
    }

    /// The entries, in the order of their keys.
    pub(super) fn entries(&self) -> Result<Column> {
        let len = self.len();
        let data = match self.data_type.width() {
            Some(width @ (1 | 2 | 4 | 8)) => Data::Fixed(
                self.words[..len]
                    .iter()
                    .flat_map(|word| word.to_le_bytes().into_iter().take(width))
                    .collect(),
            ),
            Some(16) => {
                Data::Fixed(bytemuck::cast_slice::<_, u8>(&self.wide[..len]).to_vec().into())
            }
            Some(_) => Data::Fixed((0..len).flat_map(|key| self.bytes_of(key)).copied().collect()),
            None => {
                let views = bytemuck::cast_slice::<_, View>(&self.wide[..len]).to_vec().into();
                let strings = Views { views, buffers: vec![self.arena.clone().into()] };
                return Ok(Column::from_parts(
                    self.data_type.clone(),
                    len,
                    None,
                    Data::Views(strings),
                ));
            }
        };
        Column::new(self.data_type.clone(), len, None, data)
    }
}
