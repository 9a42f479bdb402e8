//! A growable bitmap whose operations work on 64 bits at a time.

use std::fmt;
use std::ops::{BitAndAssign, BitOrAssign, Not, Range};

use crate::base::kernel::{Kernels, dispatch, low_bits, ones, read_bits};
use crate::base::sizes::narrow;

/// A sequence of bits in Arrow's layout: bit 0 is the least significant bit of the first byte.
///
/// ```
/// let bits: marquetry::types::Bitmap = [true, false, true].into_iter().collect();
/// assert_eq!(bits.ones().collect::<Vec<_>>(), [0, 2]);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bitmap {
    /// Bits past `len` are always zero.
    words: Vec<u64>,
    len: usize,
}

impl Bitmap {
    /// Creates a bitmap of `len` copies of `bit`.
    pub fn filled(bit: bool, len: usize) -> Self {
        Self::from_words(vec![if bit { u64::MAX } else { 0 }; len.div_ceil(64)], len)
    }

    /// Creates a bitmap from the first `len` bits of `words`, padded with zeros if `words` is too
    /// short.
    pub fn from_words(mut words: Vec<u64>, len: usize) -> Self {
        words.resize(len.div_ceil(64), 0);
        if let Some(last) = words.last_mut() {
            *last &= low_bits((len - 1) % 64 + 1);
        }
        Self { words, len }
    }

    /// Copies the bits of `bytes` that are in `range`. Bits past the end of `bytes` are zero.
    pub fn from_bytes(bytes: &[u8], range: Range<usize>) -> Self {
        let mut bitmap = Self::default();
        bitmap.extend_from_bytes(bytes, range);
        bitmap
    }

    /// Returns the number of bits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns `true` if the bitmap has no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the bit at `index`, or `false` if `index` is past the end.
    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// Returns the bits as 64-bit words. The unused bits of the last word are zero.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Iterates over all bits.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> + DoubleEndedIterator + '_ {
        (0..self.len).map(|index| self.get(index))
    }

    /// Iterates over the positions of the set bits.
    pub fn ones(&self) -> impl Iterator<Item = usize> + '_ {
        (self.words.iter().enumerate())
            .flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
    }

    /// Returns the number of set bits.
    pub fn count_ones(&self) -> usize {
        self.count_ones_in(0..self.len)
    }

    /// Appends one bit.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        if self.len.is_multiple_of(64) {
            self.words.push(0);
        }
        self.words[self.len / 64] |= u64::from(bit) << (self.len % 64);
        self.len += 1;
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len.div_ceil(8)]
    }

    pub(crate) fn all(&self) -> bool {
        let (full, rest) = self.words.split_at(self.len / 64);
        full.iter().all(|&word| word == u64::MAX)
            && rest.iter().all(|&word| word == low_bits(self.len % 64))
    }

    pub(crate) fn any(&self) -> bool {
        self.words.iter().any(|&word| word != 0)
    }

    pub(crate) fn count_ones_in(&self, range: Range<usize>) -> usize {
        if range.is_empty() {
            return 0;
        }
        let words = &self.words[range.start / 64..range.end.div_ceil(64)];
        let before = words[0] & low_bits(range.start % 64);
        let after = words[words.len() - 1] & !low_bits((range.end - 1) % 64 + 1);
        dispatch!(_k => {
            let mut count = 0;
            for word in words {
                count += u64::from(word.count_ones());
            }
            narrow(count - u64::from(before.count_ones() + after.count_ones()))
        })
    }

    /// Returns the position of the `nth` bit (counting from zero) that equals `bit`, searching from
    /// position `from`.
    pub(crate) fn find(&self, bit: bool, from: usize, nth: usize) -> Option<usize> {
        let flip = if bit { 0 } else { u64::MAX };
        let found = dispatch!(k => {
            let mut wanted = !low_bits(from % 64);
            let mut left = nth;
            for (index, word) in self.words.iter().enumerate().skip(from / 64) {
                let word = (word ^ flip) & wanted;
                let count = word.count_ones() as usize;
                if left < count {
                    // `pdep` moves the single bit to the position of the word's `left`th set bit.
                    return Some(index * 64 + k.pdep(1 << left, word).trailing_zeros() as usize);
                }
                left -= count;
                wanted = u64::MAX;
            }
            None
        });
        found.filter(|&index| index < self.len)
    }

    /// Iterates over the runs of consecutive set bits.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(true, end, 0)?;
            end = self.find(false, start, 0).unwrap_or(self.len);
            Some(start..end)
        })
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self::from_bytes(self.as_bytes(), range)
    }

    /// Appends `count` zeros, and returns the position of the first.
    #[inline]
    pub(crate) fn grow(&mut self, count: usize) -> usize {
        self.len += count;
        self.words.resize(self.len.div_ceil(64), 0);
        self.len - count
    }

    #[inline]
    pub(crate) fn set_range(&mut self, range: Range<usize>) {
        self.change_range(range, |word, mask| *word |= mask);
    }

    #[inline]
    pub(crate) fn flip_range(&mut self, range: Range<usize>) {
        self.change_range(range, |word, mask| *word ^= mask);
    }

    /// Calls `change` with each word that overlaps `range`, and a mask of the word's bits that are
    /// in `range`.
    #[inline(always)]
    fn change_range(&mut self, range: Range<usize>, change: impl Fn(&mut u64, u64)) {
        if range.is_empty() {
            return;
        }
        let head = !low_bits(range.start % 64);
        let tail = low_bits((range.end - 1) % 64 + 1);
        match &mut self.words[range.start / 64..range.end.div_ceil(64)] {
            [] => {}
            [only] => change(only, head & tail),
            [first, middle @ .., last] => {
                change(first, head);
                middle.iter_mut().for_each(|word| change(word, u64::MAX));
                change(last, tail);
            }
        }
    }

    /// XORs `bits` into the 64 bits that start at position `at`. No set bit of `bits` may land past
    /// the end of the bitmap.
    #[inline(always)]
    pub(crate) fn flip_word(&mut self, at: usize, bits: u64) {
        self.words[at / 64] ^= bits << (at % 64);
        if let Some(next) = self.words.get_mut(at / 64 + 1) {
            // Shift twice, since a single shift by 64 would overflow.
            *next ^= bits >> 1 >> (63 - at % 64);
        }
    }

    /// Overwrites the bits from position `at` with the bits of `bytes` that are in `range`.
    #[inline(always)]
    pub(crate) fn write_bytes(&mut self, mut at: usize, bytes: &[u8], mut range: Range<usize>) {
        while !range.is_empty() {
            if at.is_multiple_of(64) && range.len() >= 256 {
                let words = &mut self.words[at / 64..][..range.len() / 64];
                let count = copy_words(words, bytes, range.start) * 64;
                at += count;
                range.start += count;
            }
            // Fill the rest of the current word. That also aligns `at` for the bulk copy above.
            let count = range.len().min(64 - at % 64);
            if let Some(word) = self.words.get_mut(at / 64) {
                *word &= !(low_bits(count) << (at % 64));
                *word |= read_bits(bytes, range.start, count) << (at % 64);
            }
            at += count;
            range.start += count;
        }
    }

    /// Clears each set bit for whose position `keep` returns `false`.
    #[inline(always)]
    pub(crate) fn retain(mut self, mut keep: impl FnMut(usize) -> bool) -> Self {
        for (index, word) in self.words.iter_mut().enumerate() {
            for bit in ones(*word) {
                *word ^= u64::from(!keep(index * 64 + bit)) << bit;
            }
        }
        self
    }

    pub(crate) fn extend_from_bytes(&mut self, bytes: &[u8], range: Range<usize>) {
        let at = self.grow(range.len());
        self.write_bytes(at, bytes, range);
    }

    pub(crate) fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        self.extend_from_bytes(other.as_bytes(), range);
    }

    pub(crate) fn extend_filled(&mut self, bit: bool, count: usize) {
        let at = self.grow(count);
        if bit {
            self.set_range(at..at + count);
        }
    }

    /// Returns the bits at the positions where `mask` is set, packed together.
    pub(crate) fn filter(&self, mask: &Self) -> Self {
        if mask.len == self.len && mask.all() {
            return self.clone();
        }
        dispatch!(k => {
            let mut words = vec![0; self.words.len() + 1];
            let mut pending = 0;
            let mut len = 0;
            for (&word, &mask) in self.words.iter().zip(&mask.words) {
                let bits = k.pext(word, mask);
                let used = len % 64;
                let count = mask.count_ones() as usize;
                // Storing on every iteration saves a branch on whether the word is full.
                pending |= bits << used;
                words[len / 64] = pending;
                // Shift twice, since a single shift by 64 would overflow.
                let carried = bits >> 1 >> (63 - used);
                pending = std::hint::select_unpredictable(used + count >= 64, carried, pending);
                len += count;
            }
            words[len / 64] = pending;
            Self::from_words(words, len)
        })
    }

    /// The inverse of [`Self::filter`]: places the bits of `self`, in order, at the positions where
    /// `mask` is set. All other bits are zero.
    pub(crate) fn spread(&self, mask: &Self) -> Self {
        let own = |index: usize| self.words.get(index).copied().unwrap_or(0);
        let mut spread = mask.clone();
        dispatch!(k => {
            let mut at = 0;
            for word in &mut spread.words {
                let count = word.count_ones() as usize;
                // Shift twice, since a single shift by 64 would overflow.
                let bits = own(at / 64) >> (at % 64) | own(at / 64 + 1) << 1 << (63 - at % 64);
                *word = k.pdep(bits, *word);
                at += count;
            }
        });
        spread
    }

    /// Repeats the nth bit of `self` from the nth set bit of `starts` up to the next set bit.
    /// Positions before the first start get `before`. This turns a mask of rows into a mask of list
    /// items.
    ///
    /// ```text
    /// self     1  0 1
    /// starts   1001010
    /// result   1110011
    /// ```
    pub(crate) fn stretch(&self, starts: &Self, before: bool) -> Self {
        let mut stretched = self.spread(starts);
        let mut carry = before;
        for (word, &starts) in stretched.words.iter_mut().zip(&starts.words) {
            // `!starts` has a run of ones after each start. Adding 1 just after a start whose bit
            // is set carries through that run and clears it, so the cleared bits are the ones to
            // fill.
            let sum = (!starts).wrapping_add(*word << 1 | u64::from(carry));
            *word |= !starts & !sum;
            carry = *word >> 63 == 1;
        }
        Self::from_words(stretched.words, stretched.len)
    }

    /// Returns a bit for each set bit of `starts`, set if `self` has a set bit between there and the
    /// next start. The first position must be a start. This turns a mask of list items into a mask of
    /// lists.
    pub(crate) fn any_in_runs(mut self, starts: &Self) -> Self {
        if self.is_empty() {
            return self;
        }
        let mut ends = starts.slice(1..starts.len);
        ends.push(true);
        let mut carry = false;
        for (word, &ends) in self.words.iter_mut().zip(&ends.words) {
            // `!ends` has a run of ones before each end. Adding any bit to that run carries into the
            // end.
            let sum;
            (sum, carry) = (!ends).carrying_add(*word & !ends, carry);
            *word = (*word | sum) & ends;
        }
        self.filter(&ends)
    }

    /// Returns one bit for each of `values`, set if the value passes `test`.
    #[inline(always)]
    pub(crate) fn testing<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Self {
        let mut words = vec![0; values.len().div_ceil(64)];
        dispatch!(k => k.test(values, &test, &mut words));
        Self { words, len: values.len() }
    }
}

/// Copies whole words from `bytes`, starting at bit `start`, in a loop that vectorises. Returns the
/// number of words filled, which is less than `words.len()` if `bytes` runs out.
fn copy_words(words: &mut [u64], bytes: &[u8], start: usize) -> usize {
    let [low, high] =
        [0, 1].map(|skip| bytes.get(start / 8 + skip..).unwrap_or_default().as_chunks().0);
    for (word, (&low, &high)) in words.iter_mut().zip(low.iter().zip(high)) {
        *word =
            u64::from_le_bytes(low) >> (start % 8) | u64::from_le_bytes(high) << (8 - start % 8);
    }
    words.len().min(high.len())
}

impl FromIterator<bool> for Bitmap {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let mut bitmap = Self::default();
        bits.into_iter().for_each(|bit| bitmap.push(bit));
        bitmap
    }
}

/// Keeps the left side's length; the right side counts as zeros past its end.
impl BitAndAssign<&Bitmap> for Bitmap {
    fn bitand_assign(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= other);
        self.words.iter_mut().skip(other.words.len()).for_each(|word| *word = 0);
    }
}

/// Keeps the left side's length; the right side counts as zeros past its end.
impl BitOrAssign<&Bitmap> for Bitmap {
    fn bitor_assign(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
        *self = Self::from_words(std::mem::take(&mut self.words), self.len);
    }
}

impl Not for Bitmap {
    type Output = Self;

    fn not(mut self) -> Self {
        self.words.iter_mut().for_each(|word| *word = !*word);
        Self::from_words(self.words, self.len)
    }
}

impl fmt::Debug for Bitmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|bit| f.write_str(if bit { "1" } else { "0" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_operations_match_bit_by_bit_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let len = rng.usize(1..1000);
            let density = rng.f32();
            let bits: Bitmap = (0..len).map(|_| rng.bool()).collect();
            let mask: Bitmap = (0..len).map(|_| rng.f32() < density * density).collect();

            let filtered: Bitmap = mask.ones().map(|index| bits.get(index)).collect();
            assert_eq!(bits.filter(&mask), filtered);
            let both: Bitmap = bits.iter().zip(mask.iter()).map(|(a, b)| a && b).collect();
            assert_eq!(filtered.spread(&mask), both);

            let before = rng.bool();
            let mut current = before;
            let stretched = (0..len).map(|index| {
                current = if mask.get(index) { bits.get(index) } else { current };
                current
            });
            assert_eq!(filtered.stretch(&mask, before), stretched.collect());

            let start = rng.usize(..len);
            let range = start..rng.usize(start..=len);
            let slice: Bitmap = range.clone().map(|index| bits.get(index)).collect();
            assert_eq!(bits.slice(range.clone()), slice);
            assert_eq!(bits.count_ones_in(range), slice.ones().count());
            let nth = rng.usize(..100);
            let zero = (start..len).filter(|&index| !mask.get(index)).nth(nth);
            assert_eq!(mask.find(false, start, nth), zero);
            assert!(mask.runs().flatten().eq(mask.ones()));
        }
    }
}
