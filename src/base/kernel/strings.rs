//! SIMD comparisons of short strings. A string comes with the bytes that follow it in its buffer, so
//! one load of a fixed size serves every length up to 64, and no branch depends on the length.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::scalar::{Kernels, Probe, Scalar, Vector, low_bits};

const BLOCK: usize = 64;

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub(super) fn lacks_high_bits(self, bytes: &[u8]) -> bool {
        let simd = self.0;
        // The last block overlaps the one before, which saves a loop for the tail.
        let Some(last) = bytes.last_chunk::<BLOCK>() else { return Scalar.is_ascii(bytes) };
        let mut bits = u8x64::from_slice(simd, last);
        for blocks in bytes.as_chunks::<BLOCK>().0.chunks(32) {
            for block in blocks {
                bits |= u8x64::from_slice(simd, block);
            }
            if u8x64::splat(simd, 0x7f).simd_lt(bits).to_bitmask() != 0 {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    pub(super) fn compare_starts(self, a: &[u8], b: &[u8], len: usize) -> bool {
        match (a.first_chunk::<BLOCK>(), b.first_chunk::<BLOCK>()) {
            (Some(a), Some(b)) if len <= BLOCK => {
                let equal = u8x64::from_slice(self.0, a).simd_eq(u8x64::from_slice(self.0, b));
                !equal.to_bitmask() & low_bits(len) == 0
            }
            _ => Scalar.start_alike(a, b, len),
        }
    }

    /// Tests 64 positions at once, with one load for each byte of `probe`.
    #[inline(always)]
    pub(super) fn search_probe(self, bytes: &[u8], len: usize, probe: Probe) -> bool {
        let simd = self.0;
        let starts = (len + 1).saturating_sub(probe.len);
        let mut done = 0;
        loop {
            let Some(window) = bytes.get(done..done + probe.len - 1 + BLOCK) else {
                return Scalar.has_probe(&bytes[done..], len - done, probe);
            };
            let mut hits = low_bits(starts - done);
            for (place, byte) in probe.bytes {
                let found = u8x64::from_slice(simd, &window[place..place + BLOCK]);
                hits &= found.simd_eq(u8x64::splat(simd, byte)).to_bitmask();
            }
            done += BLOCK;
            if done >= starts || hits != 0 {
                return hits != 0;
            }
        }
    }
}
