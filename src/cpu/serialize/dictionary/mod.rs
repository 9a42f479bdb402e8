//! Assigns a dictionary key to each distinct value. Floats are compared by their bits.

// This file has the hash table and the paths for numbers, and `strings` the paths for strings.
// `intern` chooses among them.
mod intern;
mod strings;

use bytemuck::Pod;

use super::guesses::Guesses;
use super::hash::{hash_wide, hash_word};
use crate::base::error::Result;
use crate::base::kernel::{dispatch, ones};
use crate::base::sizes::narrow;
use crate::base::types::{Buffer, View, Views};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

const EMPTY: u32 = u32::MAX;
const BLOCK: usize = 256;
const WIDEST_DIRECT: u64 = 1 << 18;
/// Filling the direct table must not cost more than hashing the values would.
const DIRECT_PER_VALUE: u64 = 32;
/// With fewer values than this, repeats are seldom frequent enough to be worth a direct table.
const FEWEST_FOR_DIRECT: u64 = 1024;
const SLOTS_PER_ENTRY: usize = 4;

/// An open-addressed hash table of keys, at most a quarter full so that probes rarely mispredict.
#[derive(Clone)]
pub(super) struct Dictionary {
    data_type: DataType,
    slots: Vec<u32>,
    hashes: Vec<u32>,
    /// Entries of 1, 2, 4 or 8 bytes.
    words: Vec<u64>,
    /// Entries of 16 bytes, or views of all other entries. Long views point into `arena`.
    wide: Vec<[u64; 2]>,
    arena: Vec<u8>,
    guesses: Guesses,
    /// The direct table: the key of each integer from `direct_base` on, found with no hashing.
    direct: Vec<u32>,
    direct_base: i64,
    values_seen: u64,
    /// The PLAIN-encoded size of the entries.
    size: usize,
    stored_width: Option<usize>,
}

#[inline(always)]
fn widen<T: Pod>(value: &T) -> [u64; 2] {
    let mut wide = [0; 2];
    bytemuck::bytes_of_mut(&mut wide)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
    wide
}

/// Scales `hash` to the table's size with a multiplication, which uses the hash's high bits.
#[inline(always)]
fn first_slot(slots: &[u32], hash: u32) -> usize {
    ((u64::from(hash) * slots.len() as u64) >> 32) as usize
}

#[inline(always)]
fn is_same_wide(a: [u64; 2], b: [u64; 2]) -> bool {
    a[0] ^ b[0] | a[1] ^ b[1] == 0
}

/// Returns the key whose entry `is_match` accepts, or else `Err` with the free slot for a new key.
#[inline(always)]
fn probe(slots: &[u32], hash: u32, is_match: impl Fn(usize) -> bool) -> Result<u32, usize> {
    let mut slot = first_slot(slots, hash);
    loop {
        match slots[slot] {
            EMPTY => return Err(slot),
            key if is_match(key as usize) => return Ok(key),
            _ => slot = (slot + 1) & (slots.len() - 1),
        }
    }
}

fn narrowed<T: Pod + Send>(words: &[u64], narrow: impl Fn(u64) -> T) -> Data {
    Data::Fixed(Buffer::from_iter(words.iter().map(|&word| narrow(word))).into_bytes())
}

impl Dictionary {
    pub(super) fn new(data_type: DataType, stored_width: Option<usize>) -> Self {
        Self {
            data_type,
            slots: Vec::new(),
            hashes: Vec::new(),
            words: Vec::new(),
            wide: Vec::new(),
            arena: Vec::new(),
            guesses: Guesses::default(),
            direct: Vec::new(),
            direct_base: 0,
            values_seen: 0,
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
        (self.slots.len() + self.hashes.len() + self.direct.len()) * 4
            + self.words.len() * 8
            + self.wide.len() * 16
            + self.arena.len()
            + self.guesses.memory()
    }

    /// Tries the direct table, then hashes. `as_integer` only has to keep distinct values distinct.
    fn intern_numbers<T: Pod>(
        &mut self,
        values: &[T],
        as_integer: impl Fn(&T) -> Option<i64>,
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let mut done = 0;
        while done < values.len() {
            // Hits get their own loop, so that the table's address stays in a register.
            let direct = &self.direct[..];
            let base = self.direct_base;
            let place = |value: &T| {
                as_integer(value)
                    .map_or(usize::MAX, |integer| narrow(integer.wrapping_sub(base) as u64))
            };
            for (key, value) in keys[done..].iter_mut().zip(&values[done..]) {
                match direct.get(place(value)) {
                    Some(&found) if found != EMPTY => *key = found,
                    _ => break,
                }
                done += 1;
            }
            let Some(value) = values.get(done) else { break };
            let place = place(value);
            if place < self.direct.len() {
                if !self.intern_number(value, limit, &mut keys[done]) {
                    return false;
                }
                self.direct[place] = keys[done];
                done += 1;
            } else if !self.cover(values[done..].iter().map(&as_integer)) {
                let mut blocks = values[done..].chunks(BLOCK).zip(keys[done..].chunks_mut(BLOCK));
                return blocks.all(|(values, keys)| self.intern_block(values, limit, keys));
            }
        }
        true
    }

    /// Widens the direct table to cover `integers`. Returns `false` if too few or too far apart.
    fn cover(&mut self, mut integers: impl Iterator<Item = Option<i64>>) -> bool {
        if self.values_seen < FEWEST_FOR_DIRECT {
            return false;
        }
        let covered = (!self.direct.is_empty()).then(|| {
            (self.direct_base, self.direct_base.wrapping_add(self.direct.len() as i64 - 1))
        });
        let widest = WIDEST_DIRECT.min(self.values_seen * DIRECT_PER_VALUE);
        let widen = |(low, high): (i64, i64), integer: Option<i64>| {
            Some((low.min(integer?), high.max(integer?)))
                .filter(|(low, high)| high.abs_diff(*low) < widest)
        };
        let Some((low, high)) = integers.try_fold(covered.unwrap_or((i64::MAX, i64::MIN)), widen)
        else {
            return false;
        };
        // A margin on both sides saves widening the table for every batch.
        let margin = (high - low) / 8;
        let low = low.saturating_sub(margin);
        let high = high.saturating_add(margin);
        let mut direct = vec![EMPTY; narrow(high.abs_diff(low)) + 1];
        if covered.is_some() {
            direct[narrow(self.direct_base.abs_diff(low))..][..self.direct.len()]
                .copy_from_slice(&self.direct);
        }
        self.direct = direct;
        self.direct_base = low;
        true
    }

    /// Runs each step of the lookup on the whole block, without branching on the result, so that
    /// cache misses overlap. Only values found in neither of their first two slots are probed
    /// singly.
    fn intern_block<T: Pod>(&mut self, values: &[T], limit: usize, keys: &mut [u32]) -> bool {
        if self.len() == 0 {
            // Every lookup would miss.
            return values
                .iter()
                .zip(keys)
                .all(|(value, key)| self.intern_number(value, limit, key));
        }
        let slots = &self.slots[..];
        let words = &self.words[..];
        let wide = &self.wide[..];
        let is_entry = |key: u32, value: &T| match size_of::<T>() {
            16 => wide.get(key as usize).is_some_and(|entry| is_same_wide(*entry, widen(value))),
            _ => words.get(key as usize) == Some(&widen(value)[0]),
        };
        let mut places = [0; BLOCK];
        dispatch!(_k => for (place, value) in places.iter_mut().zip(values) {
            let wide = widen(value);
            let hash = if size_of::<T>() == 16 { hash_wide(wide) } else { hash_word(wide[0]) };
            *place = first_slot(slots, hash) as u32;
        });
        for (key, &place) in keys.iter_mut().zip(&places) {
            *key = slots[place as usize];
        }
        // Misses are collected as bits, which takes neither a branch nor a store.
        let mut missed = [0; BLOCK / 64];
        for (group, (keys, values)) in keys.chunks_mut(64).zip(values.chunks(64)).enumerate() {
            let pairs = keys.iter().zip(values).rev();
            let mut word =
                pairs.fold(0, |word, (&key, value)| word << 1 | u64::from(!is_entry(key, value)));
            for index in ones(word) {
                keys[index] = slots[(places[group * 64 + index] as usize + 1) & (slots.len() - 1)];
                word ^= u64::from(is_entry(keys[index], &values[index])) << index;
            }
            missed[group] = word;
        }
        let missed = missed.into_iter().enumerate();
        let mut missed =
            missed.flat_map(|(group, word)| ones(word).map(move |bit| group * 64 + bit));
        missed.all(|index| self.intern_number(&values[index], limit, &mut keys[index]))
    }

    #[inline(always)]
    fn intern_number<T: Pod>(&mut self, value: &T, limit: usize, key: &mut u32) -> bool {
        let wide = widen(value);
        if size_of::<T>() == 16 {
            return self.intern_wide(wide, limit, key);
        }
        let word = wide[0];
        match probe(&self.slots, hash_word(word), |key| self.words[key] == word) {
            Ok(found) => *key = found,
            Err(slot) => {
                self.words.push(word);
                return self.add(slot, hash_word(word), size_of::<T>(), limit, key);
            }
        }
        true
    }

    #[inline(always)]
    fn intern_wide(&mut self, wide: [u64; 2], limit: usize, key: &mut u32) -> bool {
        match probe(&self.slots, hash_wide(wide), |key| is_same_wide(self.wide[key], wide)) {
            Ok(found) => *key = found,
            Err(slot) => {
                self.wide.push(wide);
                // The low 32 bits of a view are the string's length.
                return self.add(slot, hash_wide(wide), wide[0] as u32 as usize, limit, key);
            }
        }
        true
    }

    #[inline]
    fn bytes_of(&self, key: usize) -> &[u8] {
        let view: View = bytemuck::cast(self.wide[key]);
        match view.len() {
            len @ ..=View::INLINE => &bytemuck::bytes_of(&self.wide[key])[4..4 + len],
            len => &self.arena[view.offset()..][..len],
        }
    }

    /// Registers the entry just pushed, and sets `key`. Returns `false` if `limit` is exceeded.
    #[inline]
    fn add(&mut self, slot: usize, hash: u32, len: usize, limit: usize, key: &mut u32) -> bool {
        *key = self.len() as u32;
        self.slots[slot] = *key;
        self.hashes.push(hash);
        self.size += self.stored_width.unwrap_or(len.saturating_add(4));
        if self.is_crowded() && self.size <= limit {
            self.grow();
        }
        self.size <= limit
    }

    fn is_crowded(&self) -> bool {
        // A heavily used table that still fits the L1 cache is kept even emptier.
        let is_hot = self.len() < 512 && self.values_seen >= 1024;
        self.len() * SLOTS_PER_ENTRY * if is_hot { 4 } else { 1 } > self.slots.len()
    }

    #[inline(never)]
    fn grow(&mut self) {
        self.slots = vec![EMPTY; self.slots.len() * 2];
        for (key, &hash) in self.hashes.iter().enumerate() {
            if let Err(slot) = probe(&self.slots, hash, |_| false) {
                self.slots[slot] = key as u32;
            }
        }
    }

    /// Returns the entries in key order.
    pub(super) fn entries(&self) -> Result<Column> {
        let len = self.len();
        let data = match self.data_type.width() {
            Some(1) => narrowed(&self.words[..len], |word| word as u8),
            Some(2) => narrowed(&self.words[..len], |word| word as u16),
            Some(4) => narrowed(&self.words[..len], |word| word as u32),
            Some(8) => narrowed(&self.words[..len], |word| word),
            Some(16) => {
                Data::Fixed(bytemuck::cast_slice::<_, u8>(&self.wide[..len]).to_vec().into())
            }
            Some(_) => Data::Fixed((0..len).flat_map(|key| self.bytes_of(key)).copied().collect()),
            None => {
                let views = self.wide[..len]
                    .iter()
                    .map(|&words| bytemuck::cast::<_, View>(words))
                    .collect();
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
