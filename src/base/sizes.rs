//! Sizes that may not fit a `usize`, which has 32 bits on some targets.
//!
//! What does not fit becomes `usize::MAX`, which no limit allows and no allocation grants. It thus
//! ends as a `Limit` error, where a cast would give a small and wrong size.

use super::error::Result;

/// The only way from 64 bits to a `usize`: `scripts/wasm.sh` has clippy refuse a cast.
#[inline(always)]
pub(crate) fn narrow(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

/// For sizes that need not all be in memory at once, such as those of a dictionary entry's uses.
#[inline(always)]
pub(crate) fn total(sizes: impl IntoIterator<Item = usize>) -> usize {
    narrow(sizes.into_iter().fold(0, |total, size| total + size as u64))
}

/// Fails unless a `usize` can count the bits of `bytes`, with room to spare.
pub(crate) fn check_bits_of(bytes: &[u8]) -> Result<()> {
    let len = bytes.len();
    ensure!(len <= 1 << (usize::BITS - 4), Limit, "{len} bytes are too many for this target");
    Ok(())
}
