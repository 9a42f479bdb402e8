//! Dictionary lookups. Gather instructions are no faster than plain loads, so the gains are in the
//! cases that need no load for each key.

use fearless_simd::prelude::*;

use super::scalar::Vector;

const BLOCK: usize = 64;

/// The most entries of `width` bytes that shuffles of vectors of `len` bytes look up faster than
/// loads do. Wider entries have more planes, and so leave each fewer registers.
pub(super) const fn most_shuffled(len: usize, width: usize) -> usize {
    match width {
        ..=4 => 4 * len,
        5..=8 if len >= 32 => len / 32 * len,
        _ => len / width,
    }
}

impl<S: Simd> Vector<S> {
    /// Looks up whole blocks of keys, and returns how many keys that was.
    #[inline(always)]
    pub(super) fn gather_blocks<const N: usize>(
        self,
        values: &[u8],
        keys: &[u32],
        out: &mut [u8],
    ) -> usize {
        let simd = self.0;
        let len = S::u8s::LEN;
        let blocks = keys.as_chunks::<BLOCK>().0;
        let entries = values.as_chunks::<N>().0;
        let is_small = entries.len() <= most_shuffled(len, N);
        if N <= 8 && is_small && values.len() > len && blocks.len() >= 8 {
            let keys = blocks.as_flattened();
            match entries.len().div_ceil(len) {
                1 => self.shuffle_planes::<N, 1>(entries, keys, out),
                2 => self.shuffle_planes::<N, 2>(entries, keys, out),
                _ => self.shuffle_planes::<N, 4>(entries, keys, out),
            }
            return keys.len();
        }
        let out = out.as_chunks_mut::<N>().0.as_chunks_mut::<BLOCK>().0;
        let table = (values.len() <= len).then(|| super::zero_padded::<64>(values, 0));
        for (keys, out) in blocks.iter().zip(out) {
            if let Some(table) = &table {
                self.shuffle::<N>(
                    S::u8s::from_slice(simd, &table[..len]),
                    keys,
                    out.as_flattened_mut(),
                );
            } else if keys[0] == keys[BLOCK - 1]
                && keys.iter().fold(0, |differs, key| differs | key ^ keys[0]) == 0
            {
                // Sorted data has long runs of one key. The two ends rule most other blocks out.
                *out = [entries[keys[0] as usize]; BLOCK];
            } else {
                // A fixed count of sixteen lets the compiler unroll the loads.
                for (out, keys) in
                    out.as_chunks_mut::<16>().0.iter_mut().zip(keys.as_chunks::<16>().0)
                {
                    out.iter_mut().zip(keys).for_each(|(slot, &key)| *slot = entries[key as usize]);
                }
            }
        }
        blocks.len() * BLOCK
    }

    /// A small dictionary is split into planes, of each entry's first byte, its second and so on.
    /// A plane fits a few registers, so a byte shuffle looks up a whole vector of keys in it. The
    /// results are then joined as byte streams are.
    #[inline(always)]
    fn shuffle_planes<const N: usize, const PARTS: usize>(
        self,
        entries: &[[u8; N]],
        keys: &[u32],
        out: &mut [u8],
    ) {
        let simd = self.0;
        let len = S::u8s::LEN;
        let mut planes = [[0; 4 * BLOCK]; N];
        for (key, entry) in entries.iter().enumerate() {
            for (plane, &byte) in planes.iter_mut().zip(entry) {
                plane[key] = byte;
            }
        }
        for (keys, out) in keys.as_chunks::<BLOCK>().0.iter().zip(out.chunks_exact_mut(BLOCK * N)) {
            let narrow: [u8; BLOCK] = std::array::from_fn(|index| keys[index] as u8);
            for (keys, out) in narrow.chunks_exact(len).zip(out.chunks_exact_mut(len * N)) {
                let keys = S::u8s::from_slice(simd, keys);
                let places = keys & S::u8s::splat(simd, len as u8 - 1);
                let mut rows = [keys; N];
                for (row, plane) in rows.iter_mut().zip(&planes) {
                    *row = S::u8s::from_slice(simd, &plane[..len]).swizzle_dyn(places);
                    for part in 1..PARTS {
                        let found = S::u8s::from_slice(simd, &plane[part * len..][..len]);
                        let is_here = keys.simd_ge(S::u8s::splat(simd, (part * len) as u8));
                        *row = is_here.select(found.swizzle_dyn(places), *row);
                    }
                }
                self.store_joined(rows, out);
            }
        }
    }

    /// A dictionary that fits one register is looked up by a byte shuffle.
    #[inline(always)]
    fn shuffle<const N: usize>(self, table: S::u8s, keys: &[u32; BLOCK], out: &mut [u8]) {
        let simd = self.0;
        let len = S::u8s::LEN;
        let starts: [u8; BLOCK] = std::array::from_fn(|index| (keys[index] as usize * N) as u8);
        let within_value = S::u8s::from_fn(simd, |byte| (byte % N) as u8);
        for (starts, out) in starts.chunks_exact(len).zip(out.chunks_exact_mut(len * N)) {
            let starts = S::u8s::from_slice(simd, starts);
            let mut owners = S::u8s::from_fn(simd, |byte| (byte / N) as u8);
            for out in out.chunks_exact_mut(len) {
                table.swizzle_dyn(starts.swizzle_dyn(owners) + within_value).store_slice(out);
                owners += S::u8s::splat(simd, (len / N) as u8);
            }
        }
    }
}
