//! Quick multiplicative hashes of one and two words.

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
pub(super) fn hash_word(word: u64) -> u32 {
    ((word ^ word >> 32).wrapping_mul(GOLDEN) >> 32) as u32
}

#[inline(always)]
pub(super) fn hash_wide([low, high]: [u64; 2]) -> u32 {
    hash_word(low ^ high.wrapping_mul(GOLDEN).rotate_left(29))
}
