//! Rebuilds the values of the `DELTA_BYTE_ARRAY` encoding with SIMD.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::scalar::{Prefixed, Vector};

/// The bytes of a value that stay in registers.
const HEAD: usize = 64;

impl<S: Simd> Vector<S> {
    /// Reading a prefix back from the output would wait for the two stores that wrote it. So the
    /// start of the previous value stays in registers, and is blended with the suffix, which is
    /// loaded from as far before its start as the prefix is long.
    #[inline(always)]
    pub(super) fn blend_prefixes(self, values: Prefixed<'_>, out: &mut [u8]) {
        let Prefixed { prefixes, lengths, suffixes, mut from, previous } = values;
        let simd = self.0;
        let places = u8x64::from_fn(simd, |place| place as u8);
        let mut head = u8x64::from_slice(simd, &out[..HEAD]);
        let mut before = 0;
        let mut at = previous;
        for (&prefix, &len) in prefixes.iter().zip(lengths) {
            let (prefix, len) = (prefix as usize, len as usize);
            let start = from.wrapping_sub(prefix);
            match suffixes.get(start..start.wrapping_add(HEAD)) {
                Some(shifted) if len <= HEAD => {
                    let is_shared = places.simd_lt(u8x64::splat(simd, prefix as u8));
                    head = is_shared.select(head, u8x64::from_slice(simd, shifted));
                    head.store_slice(&mut out[at..at + HEAD]);
                }
                _ => {
                    out.copy_within(before..before + prefix, at);
                    out[at + prefix..at + len].copy_from_slice(&suffixes[from..][..len - prefix]);
                    head = u8x64::from_slice(simd, &out[at..at + HEAD]);
                }
            }
            before = at;
            at += len;
            from += len - prefix;
        }
    }
}
