//! SIMD dictionary lookups. Gather instructions are no faster than plain loads, so the gains come
//! from the cases that avoid a load for each key: small dictionaries, and runs of one key.

use fearless_simd::prelude::*;

use super::scalar::Vector;

/// The number of keys that are looked up together.
const BLOCK: usize = 64;

/// Returns the largest number of `width`-byte entries for which shuffling vectors of `len` bytes is
/// faster than loads. Wider entries need more byte planes, which leaves fewer registers for each
/// plane.
pub(super) const fn max_shuffled(len: usize, width: usize) -> usize {
    match width {
        ..=4 => 4 * len,
        5..=8 if len >= 32 => len / 32 * len,
        _ => len / width,
    }
}

impl<S: Simd> Vector<S> {
    /// Looks up whole blocks of keys in a dictionary of `N`-byte entries. Returns the number of
    /// keys done.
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
        let is_small = entries.len() <= max_shuffled(len, N);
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
                // Sorted data has long runs of one key. Comparing the first and last keys first
                // rejects most other blocks cheaply.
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

    /// Looks up keys in a small dictionary that is split into byte planes: plane `i` holds byte `i`
    /// of every entry. A plane fits in `PARTS` registers, so byte shuffles look up a whole vector
    /// of keys at once. The planes' results are then interleaved, as for `BYTE_STREAM_SPLIT`.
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

    /// Looks up keys with byte shuffles, in a dictionary that fits in one register.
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
                // `owners` says which key each output byte belongs to. The inner shuffle finds the
                // start of that key's entry, and the outer one fetches the byte.
                table.swizzle_dyn(starts.swizzle_dyn(owners) + within_value).store_slice(out);
                owners += S::u8s::splat(simd, (len / N) as u8);
            }
        }
    }
}
