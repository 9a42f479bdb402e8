//! SIMD transposes between values and the byte streams of the `BYTE_STREAM_SPLIT` encoding.

use fearless_simd::prelude::*;

use super::scalar::Vector;

impl<S: Simd> Vector<S> {
    /// Interleaves `N` byte streams into `N`-byte values, a whole vector of each stream at a time.
    /// Returns the number of values done.
    #[inline(always)]
    pub(super) fn join<const N: usize>(
        self,
        streams: &[u8],
        stride: usize,
        out: &mut [u8],
    ) -> usize {
        let len = S::u8s::LEN;
        let mut done = 0;
        for out in out.chunks_exact_mut(N * len) {
            let mut rows = [S::u8s::splat(self.0, 0); N];
            for (stream, row) in rows.iter_mut().enumerate() {
                *row = S::u8s::from_slice(self.0, &streams[stream * stride + done..][..len]);
            }
            self.store_joined(rows, out);
            done += len;
        }
        done
    }

    /// Transposes `rows` into `out`, by log2(`N`) rounds of interleaving pairs of vectors.
    #[inline(always)]
    pub(super) fn store_joined<const N: usize>(self, mut rows: [S::u8s; N], out: &mut [u8]) {
        let len = S::u8s::LEN;
        for _ in 0..N.ilog2() {
            let before = rows;
            for pair in 0..N / 2 {
                (rows[2 * pair], rows[2 * pair + 1]) =
                    before[pair].interleave(before[pair + N / 2]);
            }
        }
        for (row, out) in rows.iter().zip(out.chunks_exact_mut(len)) {
            row.store_slice(out);
        }
    }

    /// The inverse of [`Self::join`].
    #[inline(always)]
    pub(super) fn split<const N: usize>(
        self,
        values: &[u8],
        stride: usize,
        out: &mut [u8],
    ) -> usize {
        let len = S::u8s::LEN;
        let mut done = 0;
        for values in values.chunks_exact(N * len) {
            let mut rows = [S::u8s::splat(self.0, 0); N];
            for (row, values) in rows.iter_mut().zip(values.chunks_exact(len)) {
                *row = S::u8s::from_slice(self.0, values);
            }
            for _ in 0..N.ilog2() {
                let before = rows;
                for pair in 0..N / 2 {
                    (rows[pair], rows[pair + N / 2]) =
                        before[2 * pair].deinterleave(before[2 * pair + 1]);
                }
            }
            for (stream, row) in rows.iter().enumerate() {
                row.store_slice(&mut out[stream * stride + done..][..len]);
            }
            done += len;
        }
        done
    }
}
