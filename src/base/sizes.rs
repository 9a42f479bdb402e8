//! Converts 64-bit sizes to `usize`, which has 32 bits on some targets.
//!
//! A size that does not fit saturates to `usize::MAX`. The limit, bounds check or allocation that
//! follows then fails with an error, whereas a cast would silently give a small, wrong size.

use super::error::Result;

/// Converts `size` to a `usize`, saturating. Always use this instead of a cast: `scripts/wasm.sh`
/// has clippy reject such casts.
#[inline(always)]
pub(crate) fn narrow(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

/// Sums `sizes` in 64 bits, and saturates the result. A sum can overflow a `usize` when the values
/// are not all in memory at once, as when one dictionary entry is used many times.
#[inline(always)]
pub(crate) fn total(sizes: impl IntoIterator<Item = usize>) -> usize {
    narrow(sizes.into_iter().fold(0, |total, size| total + size as u64))
}

/// Fails unless the number of bits in `bytes` fits a `usize`, with room to spare. Decoders that
/// track a position in bits call this first.
pub(crate) fn check_bits_of(bytes: &[u8]) -> Result<()> {
    let len = bytes.len();
    ensure!(len <= 1 << (usize::BITS - 4), Limit, "{len} bytes are too many for this target");
    Ok(())
}
