//! The two kernels of the Snappy decoder in `format::compression::snappy`.
//!
//! A Snappy block is a series of *elements*. Each starts with a tag byte, whose low two bits give
//! the kind:
//!
//! ```text
//! kind  element  the tag's upper six bits                       after the tag
//! 0     literal  length - 1, or from 60 on, 59 + length bytes   any length bytes, then the data
//! 1     copy     three of length - 4, then three of the offset  the offset's low byte
//! 2     copy     length - 1                                     a two-byte offset
//! 3     copy     length - 1                                     a four-byte offset
//! ```
//!
//! An element is *short* unless it has length bytes or a four-byte offset.

use fearless_simd::prelude::*;

use super::scalar::{Scalar, Vector};

/// The most input that one call to [`SnappyKernels::find_elements`] searches.
pub(crate) const ROUND: usize = 1024;
/// No short element is longer than this, in the input or in the output.
pub(crate) const LONGEST: usize = 64;
/// An element takes at least two bytes of input. The rest is room for whole vector stores.
pub(crate) const ROOM: usize = ROUND / 2 + 64;

/// The first three bytes of each of some short elements.
pub(crate) struct Heads {
    pub(crate) tags: [u8; ROOM],
    pub(crate) seconds: [u8; ROOM],
    pub(crate) thirds: [u8; ROOM],
}

impl Heads {
    pub(crate) const EMPTY: Self = Self { tags: [0; ROOM], seconds: [0; ROOM], thirds: [0; ROOM] };
}

/// The result of [`SnappyKernels::find_elements`].
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub(crate) count: usize,
    /// Whether the search ended early, at an element that is not short.
    pub(crate) is_stopped: bool,
}

/// Returns the bytes of input that a short element takes.
#[inline(always)]
pub(crate) fn input_len(tag: u8) -> u8 {
    if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 }
}

#[inline(always)]
pub(crate) fn is_short(tag: u8) -> bool {
    tag & 3 != 3 && input_len(tag) < 62
}

/// The default methods are the scalar versions, which the SIMD versions must match.
pub(crate) trait SnappyKernels: Copy {
    /// Lists the elements that start in the first `len` bytes of `input`, up to the first that is
    /// not short. `len` is a multiple of 64 and at most [`ROUND`], and two more bytes must follow.
    #[inline(always)]
    fn find_elements(self, input: &[u8], len: usize, out: &mut Heads) -> Found {
        let mut at = 0;
        let mut count = 0;
        while at < len && is_short(input[at]) {
            out.tags[count] = input[at];
            out.seconds[count] = input[at + 1];
            out.thirds[count] = input[at + 2];
            count += 1;
            at += usize::from(input_len(input[at]));
        }
        Found { count, is_stopped: at < len }
    }

    /// Copies [`LONGEST`] bytes from `source` to `target` as if one byte at a time, so that a source
    /// just before the target is repeated. Otherwise the two must be [`LONGEST`] or more apart.
    #[inline(always)]
    fn repeat(self, buffer: &mut [u8], source: usize, target: usize) {
        for index in 0..LONGEST {
            buffer[target + index] = buffer[source + index];
        }
    }
}

impl SnappyKernels for Scalar {}

/// For each period, the shuffle that repeats that many bytes.
static REPEATS: [[u8; LONGEST]; LONGEST + 1] = {
    let mut table = [[0; LONGEST]; LONGEST + 1];
    let mut at = LONGEST;
    while at < (LONGEST + 1) * LONGEST {
        table[at / LONGEST][at % LONGEST] = (at % LONGEST % (at / LONGEST)) as u8;
        at += 1;
    }
    table
};

/// Stands for the position after an element that is not short. Real positions are below 128.
const STOP: u8 = u8::MAX;

impl<S: Simd> SnappyKernels for Vector<S> {
    /// Where an element starts depends on all the elements before, which in a plain loop is a chain
    /// of dependent loads. Here the input is cut into windows at fixed positions, and every byte is
    /// taken for a tag that points to the next tag. Shuffling those pointers by themselves gives
    /// jumps of 2, 4, 8 and more elements. None of that depends on the previous window, which only
    /// says at which byte to enter.
    #[inline(always)]
    fn find_elements(self, input: &[u8], len: usize, out: &mut Heads) -> Found {
        let simd = self.0;
        let lanes = S::u8s::LEN;
        let window = Self::WINDOW;
        let most = window / 2;
        let splat = |byte: u8| S::u8s::splat(simd, byte);
        let own = S::u8s::from_fn(simd, |lane| (lane % window) as u8);
        let is_first_window = S::u8s::from_fn(simd, |lane| (lane / window) as u8).simd_eq(splat(0));
        let mut entry = 0u8;
        let mut count = 0;
        for start in (0..len).step_by(lanes) {
            let bytes = &input[start..start + lanes + 2];
            let tags = S::u8s::from_slice(simd, &bytes[..lanes]);
            let kinds = tags & splat(3);
            let is_literal = kinds.simd_eq(splat(0));
            let lens = is_literal.select((tags >> 2) + splat(2), kinds + splat(1));
            let is_stop = kinds.simd_eq(splat(3)) | splat(61).simd_lt(lens);
            let next = is_stop.select(splat(STOP), own + lens);

            // The window's last element points to itself, so that every jump ends there.
            let mut jumps = [next.simd_lt(splat(window as u8)).select(next, own); 6];
            let rounds = most.ilog2() as usize;
            for round in 0..rounds {
                jumps[round + 1] = self.in_windows(jumps[round], jumps[round]);
            }
            let exits = self.in_windows(next, jumps[rounds]);

            // An entry past the window's end means that a literal covers the whole window.
            let mut entries = [0; 2];
            for (index, own_entry) in entries[..lanes / window].iter_mut().enumerate() {
                *own_entry = entry;
                let exit = exits.as_slice()[index * window + usize::from(entry) % window];
                let is_inside = usize::from(entry) < window;
                entry = std::hint::select_unpredictable(is_inside, exit, entry) - window as u8;
            }

            // Lane `n` of a window jumps `n` elements ahead, by the binary digits of `n`.
            let mut places = is_first_window.select(splat(entries[0]), splat(entries[1]));
            let last = self.in_windows(jumps[rounds], places);
            for (round, &jump) in jumps[..rounds].iter().enumerate() {
                let stays = (own & splat(1 << round)).simd_eq(splat(0));
                places = stays.select(places, self.in_windows(jump, places));
            }
            let is_last = places.simd_eq(last).to_bitmask();
            let tags = self.in_windows(tags, places);
            let seconds = self.in_windows(S::u8s::from_slice(simd, &bytes[1..=lanes]), places);
            let thirds = self.in_windows(S::u8s::from_slice(simd, &bytes[2..]), places);
            for (index, &own_entry) in entries[..lanes / window].iter().enumerate() {
                let from = index * window..index * window + most;
                out.tags[count..count + most].copy_from_slice(&tags.as_slice()[from.clone()]);
                out.seconds[count..count + most].copy_from_slice(&seconds.as_slice()[from.clone()]);
                out.thirds[count..count + most].copy_from_slice(&thirds.as_slice()[from]);
                let found = (is_last >> (index * window)).trailing_zeros() as usize + 1;
                count += std::hint::select_unpredictable(usize::from(own_entry) < window, found, 0);
            }
            if entry >= 128 {
                return Found { count: count - 1, is_stopped: true };
            }
        }
        Found { count, is_stopped: false }
    }

    #[inline(always)]
    fn repeat(self, buffer: &mut [u8], source: usize, target: usize) {
        let simd = self.0;
        let lanes = S::u8s::LEN;
        let period = target.wrapping_sub(source).min(LONGEST);
        if period <= lanes {
            let pattern = S::u8s::from_slice(simd, &buffer[source..source + lanes]);
            let outs = buffer[target..target + LONGEST].chunks_exact_mut(lanes);
            for (out, shuffle) in outs.zip(REPEATS[period].chunks_exact(lanes)) {
                pattern.swizzle_dyn(S::u8s::from_slice(simd, shuffle)).store_slice(out);
            }
            return;
        }
        for done in (0..LONGEST).step_by(lanes) {
            S::u8s::from_slice(simd, &buffer[source + done..][..lanes])
                .store_slice(&mut buffer[target + done..][..lanes]);
        }
    }
}

impl<S: Simd> Vector<S> {
    /// The most bytes that one instruction can shuffle among. An AVX2 vector holds two windows.
    const WINDOW: usize = if S::u8s::LEN == 64 { 64 } else { 16 };

    /// Looks each of `places` up in its own window of `table`.
    #[inline(always)]
    fn in_windows(self, table: S::u8s, places: S::u8s) -> S::u8s {
        match Self::WINDOW {
            16 => table.swizzle_dyn_within_blocks(places),
            _ => table.swizzle_dyn(places),
        }
    }
}
