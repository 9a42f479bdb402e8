//! The SIMD kernels, written once for all instruction sets. Each kernel processes whole vectors,
//! and leaves the remaining values to the scalar version.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use super::lanes::{BitOps, EVERY_BYTE, Lanes};
use super::scalar::{Kernels, Lane, Prefixed, Probe, Scalar, Vector, low_bits};

impl<S: BitOps> Kernels for Vector<S> {
    #[inline(always)]
    fn pext(self, word: u64, mask: u64) -> u64 {
        self.0.pext(word, mask)
    }

    #[inline(always)]
    fn pdep(self, word: u64, mask: u64) -> u64 {
        self.0.pdep(word, mask)
    }

    #[inline(always)]
    fn unpack<T: Lane>(self, bits: &[u8], start: usize, width: usize, count: usize, out: &mut [T]) {
        let done = match size_of::<T>() {
            1 if width <= 8 => self.unpack_bytes(bits, start, width, count, cast_slice_mut(out)),
            4 if width <= 32 => {
                self.unpack_lanes::<S::u32s>(bits, start, width, count, cast_slice_mut(out))
            }
            8 => self.unpack_lanes::<S::u64s>(bits, start, width, count, cast_slice_mut(out)),
            _ => 0,
        };
        if done < count {
            Scalar.unpack(bits, start + done * width, width, count - done, &mut out[done..]);
        }
    }

    #[inline(always)]
    fn pack<T: Lane>(self, values: &[T], width: usize, out: &mut [u8]) {
        // The code below relies on a hardware `pext`.
        if !cfg!(target_arch = "x86_64") {
            return Scalar.pack(values, width, out);
        }
        if width > 32 {
            return Scalar.pack(values, width, out);
        }
        // A group of eight values fills exactly `width` bytes, so no bits carry between groups.
        // Each 16-byte store overwrites the excess bytes of the previous store.
        let (groups, rest) = values.as_chunks::<8>();
        let mut store =
            |at: usize, bits: u128| out[at..at + 16].copy_from_slice(&bits.to_le_bytes());
        let starts = (0..).map(|index| index * width);
        match width {
            // Narrowed to `u8` or `u16`, a group is one or two words, from which `pext` removes the
            // unused bits.
            0..=8 => {
                let mut narrow = [0; 256];
                for (block, first) in groups.chunks(32).zip((0..).step_by(32)) {
                    for (byte, &value) in narrow.iter_mut().zip(block.as_flattened()) {
                        *byte = value.into() as u8;
                    }
                    for (&word, group) in narrow.as_chunks().0[..block.len()].iter().zip(first..) {
                        let bits =
                            self.pext(u64::from_le_bytes(word), low_bits(width) * EVERY_BYTE);
                        store(group * width, bits.into());
                    }
                }
            }
            9..=16 => {
                let mask = low_bits(width) * 0x0001_0001_0001_0001;
                let mut narrow = [0; 256];
                for (block, first) in groups.chunks(32).zip((0..).step_by(32)) {
                    for (half, &value) in narrow.iter_mut().zip(block.as_flattened()) {
                        *half = value.into() as u16;
                    }
                    for (&words, group) in
                        narrow.as_chunks::<8>().0[..block.len()].iter().zip(first..)
                    {
                        let [low, high] = bytemuck::cast::<_, [u64; 2]>(words);
                        let [low, high] = [self.pext(low, mask), self.pext(high, mask)];
                        // Shift twice, since a single shift by 64 would overflow.
                        let first_word = low | high << 1 << (4 * width - 1);
                        let second_word = high >> (64 - 4 * width);
                        store(
                            group * width,
                            u128::from(first_word) | u128::from(second_word) << 64,
                        );
                    }
                }
            }
            _ => {
                let join = |low: T, high: T| u128::from(low.into() | high.into() << width);
                for (&[a, b, c, d, e, f, g, h], start) in groups.iter().zip(starts) {
                    let low = join(a, b) | join(c, d) << (2 * width);
                    let high = join(e, f) | join(g, h) << (2 * width);
                    store(start, low);
                    // With an odd width, the two halves share a byte.
                    let shared = if width % 2 == 1 { low >> (width / 2 * 8) } else { 0 };
                    store(start + width / 2, shared | high << (width % 2 * 4));
                }
            }
        }
        Scalar.pack(rest, width, &mut out[groups.len() * width..]);
    }

    #[inline(always)]
    fn prefix_sum<T: Lane>(self, deltas: &mut [T], least: T, mut last: T) -> T {
        let per_vector = S::u8s::LEN / size_of::<T>();
        let done = if size_of::<T>() == 1 { 0 } else { deltas.len() / per_vector * per_vector };
        let (body, tail) = deltas.split_at_mut(done);
        match size_of::<T>() {
            4 => self.sum_lanes::<S::u32s>(cast_slice_mut(body), least.into(), last.into()),
            _ => self.sum_lanes::<S::u64s>(cast_slice_mut(body), least.into(), last.into()),
        }
        last = body.last().copied().unwrap_or(last);
        Scalar.prefix_sum(tail, least, last)
    }

    #[inline(always)]
    fn test<T: Copy>(self, values: &[T], passes: impl Fn(T) -> bool, out: &mut [u64]) {
        let (blocks, rest) = values.as_chunks::<64>();
        for (word, block) in out.iter_mut().zip(blocks) {
            // The compiler vectorises a loop that makes bytes, but not one that makes bits.
            let mut flags = [0; 64];
            for (flag, &value) in flags.iter_mut().zip(block) {
                *flag = u8::from(passes(value)).wrapping_neg();
            }
            *word = self.high_bits(&flags);
        }
        Scalar.test(rest, passes, &mut out[blocks.len()..]);
    }

    #[inline(always)]
    fn equal_to_next<T: Lane>(self, values: &[T; 65]) -> u64 {
        let mut flags = [0; 64];
        for (index, flag) in flags.iter_mut().enumerate() {
            *flag = u8::from(values[index] == values[index + 1]).wrapping_neg();
        }
        self.high_bits(&flags)
    }

    #[inline(always)]
    fn expand(self, dense: &[u8], width: usize, mask: &[u64], out: &mut [u8]) {
        match width {
            1 => self.expand_lanes::<S::u8s, 1>(dense, mask, out),
            2 => self.expand_lanes::<S::u16s, 2>(dense, mask, out),
            4 => self.expand_lanes::<S::u32s, 4>(dense, mask, out),
            8 => self.expand_lanes::<S::u64s, 8>(dense, mask, out),
            16 => self.expand_lanes::<S::u64s, 16>(dense, mask, out),
            _ => Scalar.expand(dense, width, mask, out),
        }
    }

    #[inline(always)]
    fn compress(self, values: &[u8], width: usize, mask: &[u64], out: &mut [u8]) {
        match width {
            1 => self.compress_lanes::<S::u8s, 1>(values, mask, out),
            2 => self.compress_lanes::<S::u16s, 2>(values, mask, out),
            4 => self.compress_lanes::<S::u32s, 4>(values, mask, out),
            8 => self.compress_lanes::<S::u64s, 8>(values, mask, out),
            16 => self.compress_lanes::<S::u64s, 16>(values, mask, out),
            _ => Scalar.compress(values, width, mask, out),
        }
    }

    #[inline(always)]
    fn gather(self, values: &[u8], width: usize, keys: &[u32], out: &mut [u8]) {
        let done = match width {
            1 => self.gather_blocks::<1>(values, keys, out),
            2 => self.gather_blocks::<2>(values, keys, out),
            4 => self.gather_blocks::<4>(values, keys, out),
            8 => self.gather_blocks::<8>(values, keys, out),
            16 => self.gather_blocks::<16>(values, keys, out),
            _ => 0,
        };
        Scalar.gather(values, width, &keys[done..], &mut out[done * width..]);
    }

    #[inline(always)]
    fn is_ascii(self, bytes: &[u8]) -> bool {
        self.lacks_high_bits(bytes)
    }

    #[inline(always)]
    fn start_alike(self, a: &[u8], b: &[u8], len: usize) -> bool {
        self.compare_starts(a, b, len)
    }

    #[inline(always)]
    fn has_probe(self, bytes: &[u8], len: usize, probe: Probe) -> bool {
        self.search_probe(bytes, len, probe)
    }

    #[inline(always)]
    fn join_prefixed(self, values: Prefixed<'_>, out: &mut [u8]) {
        self.blend_prefixes(values, out);
    }

    #[inline(always)]
    fn join_streams(self, streams: &[u8], stride: usize, width: usize, out: &mut [u8]) {
        let done = match width {
            2 => self.join::<2>(streams, stride, out),
            4 => self.join::<4>(streams, stride, out),
            8 => self.join::<8>(streams, stride, out),
            _ => 0,
        };
        Scalar.join_streams(&streams[done..], stride, width, &mut out[done * width..]);
    }

    #[inline(always)]
    fn split_streams(self, values: &[u8], width: usize, stride: usize, out: &mut [u8]) {
        let done = match width {
            2 => self.split::<2>(values, stride, out),
            4 => self.split::<4>(values, stride, out),
            8 => self.split::<8>(values, stride, out),
            _ => 0,
        };
        Scalar.split_streams(&values[done * width..], width, stride, &mut out[done..]);
    }
}

impl<S: BitOps> Vector<S> {
    /// Packs the top bit of each byte into a word.
    #[inline(always)]
    fn high_bits(self, bytes: &[u8; 64]) -> u64 {
        let mut word = 0;
        for (index, part) in cast_slice(bytes).chunks_exact(S::i8s::LEN).enumerate() {
            let negative = S::i8s::from_slice(self.0, part).simd_lt(S::i8s::splat(self.0, 0));
            word |= negative.to_bitmask() << (index * S::i8s::LEN);
        }
        word
    }

    /// Computes a prefix sum within each vector by shifting 1, 2, 4 and 8 lanes. The carry from
    /// earlier vectors is added last, so that only one addition depends on the previous vector.
    #[inline(always)]
    fn sum_lanes<V: Lanes<S>>(self, deltas: &mut [u8], least: u64, last: u64) {
        let simd = self.0;
        let zero = V::Element::default();
        let lane_bytes = size_of::<V::Element>();
        let last_lane =
            S::u8s::from_fn(simd, |byte| (V::BYTES - lane_bytes + byte % lane_bytes) as u8);
        let mut carry = V::of(simd, last);
        for chunk in deltas.chunks_exact_mut(V::BYTES) {
            let mut sums = V::load(simd, chunk) + V::of(simd, least);
            sums += sums.shift_elements_right::<1>(zero);
            if V::LEN > 2 {
                sums += sums.shift_elements_right::<2>(zero);
            }
            if V::LEN > 4 {
                sums += sums.shift_elements_right::<4>(zero);
            }
            if V::LEN > 8 {
                sums += sums.shift_elements_right::<8>(zero);
            }
            (sums + carry).store(chunk);
            carry += sums.swizzle_dyn(last_lane);
        }
    }

    /// Converts the low bits of `word`, one for each value of `WIDTH` bytes, to a mask of lanes.
    #[inline(always)]
    fn lane_mask<V: Lanes<S>, const WIDTH: usize>(self, word: u64) -> V::Mask {
        // A 16-byte value takes two lanes, so each bit is duplicated.
        let doubled = WIDTH > size_of::<V::Element>();
        V::Mask::from_bitmask(self.0, if doubled { self.pdep(word, 0x55) * 3 } else { word })
    }

    /// Expands 64 slots, one word of the mask, at a time. A word of all ones is a plain copy. A
    /// word too close to the end for full vector loads goes to the scalar version.
    #[inline(always)]
    fn expand_lanes<V: Lanes<S>, const WIDTH: usize>(
        self,
        mut dense: &[u8],
        mask: &[u64],
        out: &mut [u8],
    ) {
        let step = V::BYTES / WIDTH;
        // If values are sparse, zeroing `out` once and storing each value is cheaper.
        if dense.len() * step.max(8) < out.len() {
            return Scalar.expand(dense, WIDTH, mask, out);
        }
        for (&word, out) in mask.iter().zip(out.chunks_mut(64 * WIDTH)) {
            let used = word.count_ones() as usize * WIDTH;
            if used == 64 * WIDTH {
                out[..64 * WIDTH].copy_from_slice(&dense[..64 * WIDTH]);
            } else if out.len() == 64 * WIDTH && dense.len() >= used + V::BYTES {
                let mut at = 0;
                for (index, out) in out.chunks_exact_mut(V::BYTES).enumerate() {
                    let bits = word >> (index * step) & low_bits(step);
                    V::load(self.0, &dense[at..])
                        .expand(self.lane_mask::<V, WIDTH>(bits))
                        .store(out);
                    at += bits.count_ones() as usize * WIDTH;
                }
            } else {
                Scalar.expand(dense, WIDTH, &[word], out);
            }
            dense = &dense[used..];
        }
    }

    /// Compresses by storing whole vectors. Each store overwrites the unused lanes of the previous
    /// one.
    #[inline(always)]
    fn compress_lanes<V: Lanes<S>, const WIDTH: usize>(
        self,
        values: &[u8],
        mask: &[u64],
        mut out: &mut [u8],
    ) {
        let step = V::BYTES / WIDTH;
        for (&word, values) in mask.iter().zip(values.chunks(64 * WIDTH)) {
            let kept = word.count_ones() as usize;
            // With fewer selected values than vectors, copying the values one by one is cheaper.
            if kept > 64 / step
                && values.len() == 64 * WIDTH
                && out.len() >= kept * WIDTH + V::BYTES
            {
                let mut at = 0;
                for (index, values) in values.chunks_exact(V::BYTES).enumerate() {
                    let bits = word >> (index * step) & low_bits(step);
                    V::load(self.0, values)
                        .compress(self.lane_mask::<V, WIDTH>(bits))
                        .store(&mut out[at..]);
                    at += bits.count_ones() as usize * WIDTH;
                }
            } else {
                Scalar.compress(values, WIDTH, &[word], out);
            }
            out = &mut out[kept * WIDTH..];
        }
    }
}
