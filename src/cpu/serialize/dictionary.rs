//! Giving each distinct value a key. Floats are told apart by their bits.

use std::hash::BuildHasher;
use std::ops::Range;

use bytemuck::Pod;

use crate::base::error::Result;
use crate::base::types::{View, Views};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

const EMPTY: u32 = u32::MAX;
const BLOCK: usize = 256;
const WIDEST_DIRECT: u64 = 1 << 18;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// An open-addressed table of keys, kept at most a quarter full so that probes rarely mispredict.
pub(super) struct Dictionary {
    data_type: DataType,
    slots: Vec<u32>,
    hashes: Vec<u32>,
    /// Entries of up to 8 bytes.
    words: Vec<u64>,
    /// Entries of 16 bytes, or views of longer ones in `arena`.
    wide: Vec<[u64; 2]>,
    arena: Vec<u8>,
    /// For integers in a narrow range: the key of each from `direct_base` on, with no hashing.
    direct: Vec<u32>,
    direct_base: i64,
    /// What the entries take as PLAIN values.
    size: usize,
    stored_width: Option<usize>,
}

#[inline(always)]
fn hash_word(word: u64) -> u32 {
    ((word ^ word >> 32).wrapping_mul(GOLDEN) >> 32) as u32
}

#[inline(always)]
fn hash_wide([low, high]: [u64; 2]) -> u32 {
    hash_word(low ^ high.wrapping_mul(GOLDEN).rotate_left(29))
}

#[inline(always)]
fn widen<T: Pod>(value: &T) -> [u64; 2] {
    let mut wide = [0; 2];
    bytemuck::bytes_of_mut(&mut wide)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
    wide
}

#[inline(always)]
fn first_slot(slots: &[u32], hash: u32) -> usize {
    ((u64::from(hash) * slots.len() as u64) >> 32) as usize
}

/// Most keys are short, and for them a call to `memcmp` costs more than the comparison.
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

/// The key whose entry `is_match` accepts, or else the free slot where it belongs.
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

impl Dictionary {
    pub(super) fn new(data_type: DataType, stored_width: Option<usize>) -> Self {
        Self {
            data_type,
            slots: vec![EMPTY; 256],
            hashes: Vec::new(),
            words: Vec::new(),
            wide: Vec::new(),
            arena: Vec::new(),
            direct: Vec::new(),
            direct_base: 0,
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
    }

    /// Writes the key of each of `values`, which are not keys themselves, to `keys`. If that would
    /// take the entries past `limit` bytes it returns `false`, keeps only the entries that it had,
    /// and must not be called again.
    pub(super) fn intern(&mut self, values: &Column, limit: usize, keys: &mut [u32]) -> bool {
        let len_before = self.len();
        let size_before = self.size;
        // Views into the arena have 32-bit offsets.
        let limit = limit.min(1 << 30);
        let fits = match (values.data(), self.data_type.width()) {
            (_, Some(1)) => {
                self.intern_numbers(values.fixed(), |&value: &i8| Some(value.into()), limit, keys)
            }
            (_, Some(2)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i16::from_le_bytes(value).into()),
                limit,
                keys,
            ),
            (_, Some(4)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i32::from_le_bytes(value).into()),
                limit,
                keys,
            ),
            (_, Some(8)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i64::from_le_bytes(value)),
                limit,
                keys,
            ),
            (_, Some(16)) => self.intern_numbers(
                values.fixed(),
                |&value| i128::from_le_bytes(value).try_into().ok(),
                limit,
                keys,
            ),
            (Data::Views(strings), _) => self.intern_views(strings, limit, keys),
            (Data::Offsets { offsets, bytes }, _) => {
                let mut blocks = keys.chunks_mut(BLOCK).zip((0..).step_by(BLOCK));
                blocks.all(|(keys, first)| {
                    self.intern_offsets(&offsets[first..=first + keys.len()], bytes, limit, keys)
                })
            }
            _ => keys
                .iter_mut()
                .enumerate()
                .all(|(index, key)| self.intern_bytes(values.bytes_at(index), limit, key)),
        };
        if !fits {
            self.hashes.truncate(len_before);
            self.size = size_before;
        }
        fits
    }

    /// `as_integer` only has to tell values apart.
    fn intern_numbers<T: Pod>(
        &mut self,
        values: &[T],
        as_integer: impl Fn(&T) -> Option<i64>,
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let mut done = 0;
        while done < values.len() {
            // Hits run in a loop of their own, where the table's address stays in a register.
            let direct = &self.direct[..];
            let base = self.direct_base;
            let place = |value: &T| {
                as_integer(value).map_or(usize::MAX, |integer| integer.wrapping_sub(base) as usize)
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

    /// Widens the direct table to cover `integers`, unless they lie too far apart.
    fn cover(&mut self, mut integers: impl Iterator<Item = Option<i64>>) -> bool {
        let covered = (!self.direct.is_empty()).then(|| {
            (self.direct_base, self.direct_base.wrapping_add(self.direct.len() as i64 - 1))
        });
        let widen = |(low, high): (i64, i64), integer: Option<i64>| {
            Some((low.min(integer?), high.max(integer?)))
                .filter(|(low, high)| high.abs_diff(*low) < WIDEST_DIRECT)
        };
        let Some((low, high)) = integers.try_fold(covered.unwrap_or((i64::MAX, i64::MIN)), widen)
        else {
            return false;
        };
        // Some room on both sides spares widening it for every batch.
        let margin = (high - low) / 8;
        let low = low.saturating_sub(margin);
        let high = high.saturating_add(margin);
        let mut direct = vec![EMPTY; (high - low) as usize + 1];
        if covered.is_some() {
            direct[(self.direct_base - low) as usize..][..self.direct.len()]
                .copy_from_slice(&self.direct);
        }
        self.direct = direct;
        self.direct_base = low;
        true
    }

    /// Takes each step of a lookup for the whole block before the next, with no branch on what it
    /// finds, so that the cache misses overlap. Only what is not in its first slot goes alone.
    fn intern_block<T: Pod>(&mut self, values: &[T], limit: usize, keys: &mut [u32]) -> bool {
        for (key, value) in keys.iter_mut().zip(values) {
            let wide = widen(value);
            let hash = if size_of::<T>() == 16 { hash_wide(wide) } else { hash_word(wide[0]) };
            *key = self.slots[first_slot(&self.slots, hash)];
        }
        let mut missed = [0; BLOCK];
        let mut count = 0;
        for (index, (&key, value)) in keys.iter().zip(values).enumerate() {
            missed[count % BLOCK] = index as u8;
            count += usize::from(match size_of::<T>() {
                16 => self.wide.get(key as usize) != Some(&widen(value)),
                _ => self.words.get(key as usize) != Some(&widen(value)[0]),
            });
        }
        let mut missed = missed[..count].iter().map(|&index| usize::from(index));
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

    fn intern_views(&mut self, strings: &Views, limit: usize, keys: &mut [u32]) -> bool {
        if strings.views.iter().fold(0, |longest, view| view.len().max(longest)) <= View::INLINE {
            let mut blocks = strings.views.chunks(BLOCK).zip(keys.chunks_mut(BLOCK));
            return blocks.all(|(views, keys)| self.intern_block(views, limit, keys));
        }
        // Equal views are equal strings, so one that recurs in a batch needs no look at its bytes.
        let views = &strings.views[..];
        let mut recent = [0u32; 4096];
        for (index, view) in views.iter().enumerate() {
            let fits = if view.len() <= View::INLINE {
                self.intern_wide(view.words(), limit, &mut keys[index])
            } else {
                let earlier = std::mem::replace(
                    &mut recent[(hash_word(view.words()[1]) >> 20) as usize],
                    index as u32,
                ) as usize;
                keys[index] = keys[earlier];
                earlier < index && views[earlier] == *view
                    || self.intern_bytes(view.resolve(&strings.buffers), limit, &mut keys[index])
            };
            if !fits {
                return false;
            }
        }
        true
    }

    /// Takes one block of strings. A short one is hashed and compared as two words, as its entry is.
    fn intern_offsets(
        &mut self,
        offsets: &[i32],
        bytes: &[u8],
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        let spans = offsets.array_windows().map(|&[start, end]| start as usize..end as usize);
        let words = |span: Range<usize>| View::new(bytes, 0, span.start, span.len()).words();
        if spans.clone().fold(0, |longest, span| span.len().max(longest)) <= View::INLINE {
            let mut block = [[0; 2]; BLOCK];
            for (wide, span) in block.iter_mut().zip(spans) {
                *wide = words(span);
            }
            return self.intern_block(&block[..keys.len()], limit, keys);
        }
        spans.zip(keys).all(|(span, key)| match span.len() {
            ..=View::INLINE => self.intern_wide(words(span), limit, key),
            _ => self.intern_bytes(&bytes[span], limit, key),
        })
    }

    #[inline(always)]
    fn intern_wide(&mut self, wide: [u64; 2], limit: usize, key: &mut u32) -> bool {
        match probe(&self.slots, hash_wide(wide), |key| {
            self.wide[key][0] ^ wide[0] | self.wide[key][1] ^ wide[1] == 0
        }) {
            Ok(found) => *key = found,
            Err(slot) => {
                self.wide.push(wide);
                return self.add(slot, hash_wide(wide), wide[0] as u32 as usize, limit, key);
            }
        }
        true
    }

    #[inline]
    fn intern_bytes(&mut self, bytes: &[u8], limit: usize, key: &mut u32) -> bool {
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

    #[inline]
    fn bytes_of(&self, key: usize) -> &[u8] {
        let view: View = bytemuck::cast(self.wide[key]);
        match view.len() {
            len @ ..=View::INLINE => &bytemuck::bytes_of(&self.wide[key])[4..4 + len],
            len => &self.arena[view.offset()..][..len],
        }
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, hash: u32, len: usize, limit: usize, key: &mut u32) -> bool {
        *key = self.len() as u32;
        self.slots[slot] = *key;
        self.hashes.push(hash);
        self.size += self.stored_width.unwrap_or(4 + len);
        // A table that still fits the nearest cache is kept even emptier.
        let slots_per_entry = if self.len() < 512 { 16 } else { 4 };
        if self.len() * slots_per_entry > self.slots.len() {
            self.slots = vec![EMPTY; self.slots.len() * 2];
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
