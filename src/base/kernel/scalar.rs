//! The `Kernels` trait, whose plain scalar methods define what each kernel does, and bit helpers.

use bytemuck::Pod;

/// Returns a word with the lowest `count` bits set, for `count` up to 64.
#[inline(always)]
pub(crate) const fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Iterates over the positions of the set bits of `word`.
#[inline(always)]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// Reads `count` bits (at most 64) of `bytes`, starting at bit `start`. Bits past the end are zero.
#[inline(always)]
pub(crate) fn read_bits(bytes: &[u8], start: usize, count: usize) -> u64 {
    // Use two overlapping words instead of one `u128`, which the compiler would spill to memory.
    let join = |window: &[u8; 9]| {
        let [low, high] = [window.first_chunk(), window.last_chunk()]
            .map(|word| word.map_or(0, |&word| u64::from_le_bytes(word)));
        (low >> (start % 8) | high << (8 - start % 8)) & low_bits(count)
    };
    match bytes.get(start / 8..).and_then(<[u8]>::first_chunk) {
        Some(window) => join(window),
        None => join(&zero_padded(bytes, start / 8)),
    }
}

/// Returns `bytes[start..]`, padded with zeros to `N` bytes. At most `N` bytes may remain.
#[cold]
pub(crate) fn zero_padded<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    let mut window = [0; N];
    let rest = bytes.get(start..).unwrap_or_default();
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// Fills `out` from the start of `bytes`, where a fixed-size copy does not apply. If this were
/// inlined, the compiler would merge both copies into one call to `memcpy`.
#[inline(never)]
pub(crate) fn copy_exactly(bytes: &[u8], out: &mut [u8]) {
    out.copy_from_slice(&bytes[..out.len()]);
}

/// An unsigned integer that kernels work on.
pub trait Lane: Pod + Ord + Default + Send + Into<u64> {
    /// Returns the low bits of `value`.
    fn truncate(value: u64) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}
lanes!(u8, u16, u32, u64);

/// Values that each share a prefix with the value before. No prefix is longer than either value.
#[derive(Clone, Copy)]
pub(crate) struct Prefixed<'a> {
    pub(crate) prefixes: &'a [u32],
    pub(crate) lengths: &'a [u32],
    /// From the offset `from` on, the rest of each value.
    pub(crate) suffixes: &'a [u8],
    pub(crate) from: usize,
    /// The length of the value before the first.
    pub(crate) previous: usize,
}

/// Four bytes of a literal, each with its position. A string can only contain the literal where it
/// has these bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Probe {
    pub(super) bytes: [(usize, u8); 4],
    pub(super) len: usize,
}

impl Probe {
    /// Returns `None` for an empty literal.
    pub(crate) fn of(literal: &[u8]) -> Option<Self> {
        let last = literal.len().checked_sub(1)?;
        let places = [0, last / 3, last - last / 3, last];
        let places = if last == 2 { [0, 1, 2, 2] } else { places };
        Some(Self { bytes: places.map(|place| (place, literal[place])), len: literal.len() })
    }

    /// Returns `true` if the probe has every byte of the literal.
    pub(crate) fn is_exact(self) -> bool {
        self.len <= self.bytes.len()
    }
}

/// The kernels. The default methods are the scalar versions, which SIMD versions must match.
pub(crate) trait Kernels: Copy {
    /// Packs the bits of `word` that `mask` selects into the low bits of the result.
    #[inline(always)]
    fn pext(self, word: u64, mask: u64) -> u64 {
        match mask {
            u64::MAX => word,
            _ => ones(mask).enumerate().fold(0, |out, (to, from)| out | (word >> from & 1) << to),
        }
    }

    /// Scatters the low bits of `word` to the positions that `mask` selects.
    #[inline(always)]
    fn pdep(self, word: u64, mask: u64) -> u64 {
        match mask {
            u64::MAX => word,
            _ => ones(mask).enumerate().fold(0, |out, (from, to)| out | (word >> from & 1) << to),
        }
    }

    /// Unpacks `count` values of `width` bits, starting at bit `start`. The rest of `out` may be
    /// overwritten. Spare room at the end of `bits` and `out` makes the SIMD versions faster.
    #[inline(always)]
    fn unpack<T: Lane>(self, bits: &[u8], start: usize, width: usize, count: usize, out: &mut [T]) {
        for (index, slot) in out[..count].iter_mut().enumerate() {
            *slot = T::truncate(read_bits(bits, start + index * width, width));
        }
    }

    /// Bit-packs `values` into the start of `out`. Each value must fit in `width` bits, and `out`
    /// needs 16 spare bytes after the packed data.
    #[inline(always)]
    fn pack<T: Lane>(self, values: &[T], width: usize, out: &mut [u8]) {
        let mut writer = BitWriter::new(out);
        values.iter().for_each(|&value| writer.push(value.into(), width));
        writer.finish();
    }

    /// Replaces each delta with a running sum that starts from `last` and adds `delta + least` at
    /// each step. Returns the final sum. All arithmetic wraps.
    #[inline(always)]
    fn prefix_sum<T: Lane>(self, deltas: &mut [T], least: T, mut last: T) -> T {
        for delta in deltas {
            let step = (*delta).into().wrapping_add(least.into());
            last = T::truncate(last.into().wrapping_add(step));
            *delta = last;
        }
        last
    }

    /// Sets bit `i` of `out` to `passes(values[i])`.
    #[inline(always)]
    fn test<T: Copy>(self, values: &[T], passes: impl Fn(T) -> bool, out: &mut [u64]) {
        for (word, values) in out.iter_mut().zip(values.chunks(64)) {
            *word = values.iter().rev().fold(0, |word, &v| word << 1 | u64::from(passes(v)));
        }
    }

    /// Returns a word in which bit `i` is set if `values[i] == values[i + 1]`.
    #[inline(always)]
    fn equal_to_next<T: Lane>(self, values: &[T; 65]) -> u64 {
        values.array_windows().rev().fold(0, |word, [a, b]| word << 1 | u64::from(a == b))
    }

    /// Spreads values of `width` bytes to the slots of `out` that `mask` selects, and zeroes the
    /// other slots.
    #[inline(always)]
    fn expand(self, mut dense: &[u8], width: usize, mask: &[u64], out: &mut [u8]) {
        out.fill(0);
        for (&word, out) in mask.iter().zip(out.chunks_mut(64 * width.max(1))) {
            for slot in ones(word) {
                out[slot * width..][..width].copy_from_slice(&dense[..width]);
                dense = &dense[width..];
            }
        }
    }

    /// Copies the values of `width` bytes that `mask` selects to the start of `out`. The rest of
    /// `out` may be overwritten.
    #[inline(always)]
    fn compress(self, values: &[u8], width: usize, mask: &[u64], out: &mut [u8]) {
        let mut at = 0;
        for (&word, values) in mask.iter().zip(values.chunks(64 * width.max(1))) {
            for slot in ones(word) {
                out[at..at + width].copy_from_slice(&values[slot * width..][..width]);
                at += width;
            }
        }
    }

    /// Copies `values[key]` to `out` for each key, where a value is `width` bytes. Every key must
    /// be in range.
    #[inline(always)]
    fn gather(self, values: &[u8], width: usize, keys: &[u32], out: &mut [u8]) {
        for (slot, &key) in out.chunks_exact_mut(width.max(1)).zip(keys) {
            slot.copy_from_slice(&values[key as usize * width..][..width]);
        }
    }

    #[inline(always)]
    fn is_ascii(self, bytes: &[u8]) -> bool {
        bytes.is_ascii()
    }

    /// Returns `true` if `a` and `b` have the same first `len` bytes.
    #[inline(always)]
    fn start_alike(self, a: &[u8], b: &[u8], len: usize) -> bool {
        a[..len] == b[..len]
    }

    /// Returns `true` if `probe` finds its bytes within the first `len` of `bytes`.
    #[inline(always)]
    fn has_probe(self, bytes: &[u8], len: usize, probe: Probe) -> bool {
        let has_bytes =
            |window: &[u8]| probe.bytes.iter().all(|&(place, byte)| window[place] == byte);
        let starts = &bytes[..(len + 1).saturating_sub(probe.len)];
        memchr::memchr_iter(probe.bytes[0].1, starts).any(|start| has_bytes(&bytes[start..]))
    }

    /// Writes `values` back to back after the previous value, with which `out` starts. `out` needs 64
    /// spare bytes.
    #[inline(always)]
    fn join_prefixed(self, values: Prefixed<'_>, out: &mut [u8]) {
        let mut before = 0;
        let mut at = values.previous;
        let mut suffixes = &values.suffixes[values.from..];
        for (&prefix, &len) in values.prefixes.iter().zip(values.lengths) {
            let (suffix, rest) = suffixes.split_at((len - prefix) as usize);
            out.copy_within(before..before + prefix as usize, at);
            out[at + prefix as usize..][..suffix.len()].copy_from_slice(suffix);
            suffixes = rest;
            before = at;
            at += len as usize;
        }
    }

    /// Interleaves `width` byte streams, which start `stride` bytes apart, into values of `width`
    /// bytes.
    #[inline(always)]
    fn join_streams(self, streams: &[u8], stride: usize, width: usize, out: &mut [u8]) {
        for (index, value) in out.chunks_exact_mut(width.max(1)).enumerate() {
            for (stream, byte) in value.iter_mut().enumerate() {
                *byte = streams[stream * stride + index];
            }
        }
    }

    /// The inverse of [`Self::join_streams`].
    #[inline(always)]
    fn split_streams(self, values: &[u8], width: usize, stride: usize, out: &mut [u8]) {
        for (index, value) in values.chunks_exact(width.max(1)).enumerate() {
            for (stream, &byte) in value.iter().enumerate() {
                out[stream * stride + index] = byte;
            }
        }
    }
}

/// The kernels without SIMD.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scalar;

impl Kernels for Scalar {}

struct BitWriter<'a> {
    out: &'a mut [u8],
    at: usize,
    pending: u64,
    used: usize,
}

impl<'a> BitWriter<'a> {
    #[inline(always)]
    fn new(out: &'a mut [u8]) -> Self {
        Self { out, at: 0, pending: 0, used: 0 }
    }

    #[inline(always)]
    fn push(&mut self, bits: u64, count: usize) {
        self.pending |= bits << self.used;
        if self.used + count >= 64 {
            self.out[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
            self.at += 8;
            // Shift twice, since a single shift by 64 would overflow.
            self.pending = bits >> 1 >> (63 - self.used);
        }
        self.used = (self.used + count) % 64;
    }

    #[inline(always)]
    fn finish(self) {
        self.out[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
    }
}

/// The kernels for the SIMD instruction set `S`, implemented in `vector.rs`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Vector<S>(pub(crate) S);
