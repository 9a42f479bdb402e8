//! SIMD unpacking of bit-packed integers.

use fearless_simd::prelude::*;

use super::lanes::{BitOps, EVERY_BYTE, Lanes};
use super::scalar::{Lane, Vector, low_bits, read_bits, zero_padded};

impl<S: BitOps> Vector<S> {
    /// Unpacks values of up to 8 bits, such as levels. One `pdep` spreads eight values to a byte
    /// each. Returns the number of values written, which may exceed `count`.
    #[inline(always)]
    pub(super) fn unpack_bytes(
        self,
        bits: &[u8],
        start: usize,
        width: usize,
        count: usize,
        out: &mut [u8],
    ) -> usize {
        // The code below relies on a hardware `pdep`.
        if !cfg!(target_arch = "x86_64") {
            return 0;
        }
        let mut done = 0;
        for group in out.as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
            let packed = read_bits(bits, start + done * width, 64);
            *group = self.0.pdep(packed, low_bits(width) * EVERY_BYTE).to_le_bytes();
            done += 8;
        }
        done
    }

    /// Unpacks by shuffling each value's bytes into a lane, then shifting and masking. The shuffle
    /// is computed instead of looked up, so every width and starting bit takes the same few
    /// instructions. Returns the number of values written, which may exceed `count`.
    #[inline(always)]
    pub(super) fn unpack_lanes<V: Lanes<S>>(
        self,
        bits: &[u8],
        start: usize,
        width: usize,
        count: usize,
        out: &mut [u8],
    ) -> usize {
        let simd = self.0;
        let mask = V::of(simd, low_bits(width));
        let mut outs = out.chunks_exact_mut(V::BYTES);
        let mut done = 0;
        if V::LEN >= 8 && width + 7 <= size_of::<V::Element>() * 8 {
            // Eight values fill whole bytes, so every vector starts at the same bit offset. One
            // shuffle then serves the whole loop, which has few branches.
            // Nearly every run starts on a byte, and the compiler lifts that plan out of a loop over
            // runs.
            let (shuffle, shifts) = match start % 8 {
                0 => self.plan_unpacking::<V>(0, width),
                _ => self.plan_unpacking::<V>(start, width),
            };
            let step = (V::LEN * width / 8).min(V::BYTES);
            let mut rest = bits.get(start / 8..).unwrap_or_default();
            let mut padded;
            // Round up, so that all short runs take the same number of iterations and the loop's
            // exit is predicted.
            let rounded = count.next_multiple_of(32);
            loop {
                while done < rounded && rest.len() >= V::BYTES {
                    let Some(out) = outs.next() else { return done };
                    (V::load(simd, rest).swizzle_dyn(shuffle) >> shifts & mask).store(out);
                    rest = &rest[step..];
                    done += V::LEN;
                }
                if done >= count {
                    return done;
                }
                // Run the last bytes through the same loop, from a copy that is padded for a full
                // load.
                padded = zero_padded::<128>(rest, 0);
                rest = &padded;
            }
        }
        for out in outs.take(count.div_ceil(V::LEN)) {
            let bit = start + done * width;
            let Some(window) = bits.get(bit / 8..=bit / 8 + V::BYTES) else { break };
            // A very wide value that starts mid-byte can span one byte more than a lane holds, so a
            // second load fetches the top bits.
            let (shuffle, shifts) = self.plan_unpacking::<V>(bit, width);
            let low = V::load(simd, window).swizzle_dyn(shuffle) >> shifts;
            let high =
                V::load(simd, &window[1..]).swizzle_dyn(shuffle) << (V::of(simd, 8) - shifts);
            ((low | high) & mask).store(out);
            done += V::LEN;
        }
        done
    }

    /// Returns the byte shuffle and the per-lane shifts that unpack one vector of values starting
    /// at `bit`.
    #[inline(always)]
    fn plan_unpacking<V: Lanes<S>>(self, bit: usize, width: usize) -> (S::u8s, V) {
        let simd = self.0;
        let lane_bytes = size_of::<V::Element>();
        let lanes = V::from_fn(simd, |lane| Lane::truncate(lane as u64));
        let starts = lanes * V::of(simd, width as u64) + V::of(simd, bit as u64 % 8);
        let first_byte = S::u8s::from_fn(simd, |byte| (byte / lane_bytes * lane_bytes % 16) as u8);
        let within_lane = S::u8s::from_fn(simd, |byte| (byte % lane_bytes) as u8);
        let shuffle = (starts >> 3).to_bytes().swizzle_dyn_within_blocks(first_byte) + within_lane;
        (shuffle, starts & V::of(simd, 7))
    }
}
