//! ALP (adaptive lossless floating point): floats that are really decimals, stored as bit-packed
//! integers with a list of exceptions.
//!
//! A page is a header, an offset for each vector, and the vectors. Each vector has a decimal scale,
//! a base, the packed integers less the base, and the positions and values of the floats that the
//! scale cannot reproduce exactly.

use bytemuck::Pod;

use super::{append_packed, bit_width, varint};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, Lane, dispatch};
use crate::base::types::Bytes;

/// The header's size: the mode, the integer encoding, log2 of the vector length, and an `i32`
/// count.
const HEADER: usize = 7;
const LOG_VECTOR_LEN: u8 = 10;

/// `f32` or `f64`.
pub trait Float: sealed::Float {}

mod sealed {
    pub trait Float: bytemuck::Pod + std::ops::Mul<Output = Self> {
        type Bits: super::super::Unsigned;
        /// The powers of ten. These and their inverses are literals, because the format fixes each
        /// constant's rounding.
        const POWERS: &[Self];
        const INVERSES: &[Self];
        fn from_integer(bits: Self::Bits) -> Self;
        fn to_integer(self) -> i64;
    }
}

macro_rules! float {
    ($float:ty, $bits:ty, $signed:ty, $powers:expr, $inverses:expr) => {
        impl Float for $float {}
        impl sealed::Float for $float {
            type Bits = $bits;
            const POWERS: &[Self] = &$powers;
            const INVERSES: &[Self] = &$inverses;

            #[inline(always)]
            fn from_integer(bits: $bits) -> Self {
                bits as $signed as Self
            }

            #[inline(always)]
            fn to_integer(self) -> i64 {
                (self.round_ties_even() as $signed).into()
            }
        }
    };
}
#[rustfmt::skip]
float!(f32, u32, i32,
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10],
    [1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10]);
#[rustfmt::skip]
float!(f64, u64, i64,
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18],
    [1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15,
     1e-16, 1e-17, 1e-18]);

/// A vector's decimal scale: `value = integer * 10^factor * 10^-exponent`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Scale {
    exponent: usize,
    factor: usize,
}

impl Scale {
    #[inline(always)]
    fn decode<T: Float>(self, integer: T::Bits) -> T {
        T::from_integer(integer) * T::POWERS[self.factor] * T::INVERSES[self.exponent]
    }

    /// Returns `value` scaled to an integer, or `None` if that does not decode to the same bits.
    #[inline(always)]
    fn encode<T: Float>(self, value: T) -> Option<i64> {
        let integer = (value * T::POWERS[self.exponent] * T::INVERSES[self.factor]).to_integer();
        let decoded: T = self.decode(Lane::truncate(integer as u64));
        (bytemuck::bytes_of(&decoded) == bytemuck::bytes_of(&value)).then_some(integer)
    }

    /// Estimates the bits that a sample of up to 32 of `values` would take at this scale.
    fn cost<T: Float>(self, values: &[T]) -> usize {
        let mut least = i64::MAX;
        let mut most = i64::MIN;
        let mut count = 0;
        let mut exceptions = 0;
        for &value in values.iter().step_by(values.len().div_ceil(32).max(1)) {
            match self.encode(value) {
                Some(integer) => {
                    least = least.min(integer);
                    most = most.max(integer);
                }
                None => exceptions += 1,
            }
            count += 1;
        }
        count * bit_width(most.max(least).abs_diff(least)) + exceptions * (size_of::<T>() + 2) * 8
    }
}

/// Decodes floats, one vector at a time.
#[derive(Debug, Clone)]
pub struct Decoder<T> {
    /// The offsets and the vectors, without the header.
    body: Bytes,
    vector_len: usize,
    count: usize,
    at: usize,
    vector: Vec<T>,
    vector_index: Option<usize>,
}

fn split_off<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes.split_off(..len).ok_or_else(varint::ended)
}

fn split_value<T: Pod>(bytes: &mut &[u8]) -> Result<T> {
    split_off(bytes, size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

impl<T: Float> Decoder<T> {
    /// Creates a decoder, and parses the header at the start of `data`.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the header is malformed, and `Unsupported` for a mode or an integer encoding
    /// other than 0.
    pub fn new(data: Bytes) -> Result<Self> {
        let mut header = &data[..];
        let [mode, integers, log_len] = split_value::<[u8; 3]>(&mut header)?;
        let count: i32 = split_value(&mut header)?;
        ensure!(
            mode == 0 && integers == 0,
            Unsupported,
            "ALP mode {mode} with integer encoding {integers} is not supported"
        );
        ensure!(
            (3..=15).contains(&log_len) && count >= 0,
            Corrupt,
            "the ALP header has an invalid size or count"
        );
        let body = data.slice(HEADER..);
        let count = count as usize;
        Ok(Self {
            body,
            vector_len: 1 << log_len,
            count,
            at: 0,
            vector: Vec::new(),
            vector_index: None,
        })
    }

    /// Returns the number of values left.
    pub fn remaining(&self) -> usize {
        self.count - self.at
    }

    /// Fills `out` with the next values. Each vector that is needed is decoded once, in full.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first, or a vector is malformed.
    pub fn read(&mut self, mut out: &mut [T]) -> Result<()> {
        let mut at = self.at;
        self.skip(out.len())?;
        while !out.is_empty() {
            let index = at / self.vector_len;
            if self.vector_index != Some(index) {
                self.decode_vector(index)?;
            }
            let values = &self.vector[at % self.vector_len..];
            let (filled, rest) = out.split_at_mut(values.len().min(out.len()));
            filled.copy_from_slice(&values[..filled.len()]);
            at += filled.len();
            out = rest;
        }
        Ok(())
    }

    /// Skips `count` values without decoding them.
    ///
    /// # Errors
    ///
    /// `Corrupt` if too few values are left.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        if count > self.remaining() {
            return Err(varint::ended());
        }
        self.at += count;
        Ok(())
    }

    fn decode_vector(&mut self, index: usize) -> Result<()> {
        let offset: u32 = split_value(&mut self.body.get(index * 4..).unwrap_or_default())?;
        let bytes = &mut self.body.get(offset as usize..).unwrap_or_default();
        let [exponent, factor] = split_value::<[u8; 2]>(bytes)?.map(usize::from);
        let exceptions = usize::from(split_value::<u16>(bytes)?);
        let base = split_value::<T::Bits>(bytes)?;
        let width = usize::from(split_value::<u8>(bytes)?);
        let sound = offset as usize >= self.count.div_ceil(self.vector_len) * 4
            && factor <= exponent
            && exponent < T::POWERS.len()
            && width <= size_of::<T>() * 8;
        ensure!(sound, Corrupt, "ALP vector {index} has an invalid offset, scale or width");

        let len = self.vector_len.min(self.count - index * self.vector_len);
        let packed = *bytes;
        split_off(bytes, (len * width).div_ceil(8))?;
        // Invalidate the cached vector first, so that an error below cannot leave a half-decoded
        // vector under the old index.
        self.vector_index = None;
        self.vector.resize(len, T::zeroed());
        let slots = bytemuck::cast_slice_mut::<T, T::Bits>(&mut self.vector);
        let scale = Scale { exponent, factor };
        // The integers are unpacked into the floats' own slots, and converted there.
        dispatch!(k => {
            k.unpack(packed, 0, width, len, slots);
            for slot in slots {
                let integer = Lane::truncate((*slot).into().wrapping_add(base.into()));
                *slot = bytemuck::cast(scale.decode::<T>(integer));
            }
        });
        for &position in split_off(bytes, exceptions * 2)?.as_chunks().0 {
            let slot = self.vector.get_mut(usize::from(u16::from_le_bytes(position)));
            *slot.ok_or_else(|| error!(Corrupt, "an ALP exception lies outside its vector"))? =
                split_value(bytes)?;
        }
        self.vector_index = Some(index);
        Ok(())
    }
}

/// Encodes `values` and appends them to `out`.
///
/// # Errors
///
/// `Misuse` if the values take 1 GiB or more.
pub fn encode<T: Float>(values: &[T], out: &mut Vec<u8>) -> Result<()> {
    ensure!(
        size_of_val(values) < 1 << 30,
        Misuse,
        "{} values are too many for one page",
        values.len()
    );
    let vectors = values.chunks(1 << LOG_VECTOR_LEN);
    out.extend([0, 0, LOG_VECTOR_LEN]);
    out.extend((values.len() as u32).to_le_bytes());
    let offsets = out.len();
    out.resize(offsets + vectors.len() * 4, 0);

    // Trying every scale on every vector is slow. Find the best scale for up to five sample
    // vectors, and let each vector choose among those.
    let every_scale = (0..T::POWERS.len())
        .flat_map(|exponent| (0..=exponent).map(move |factor| Scale { exponent, factor }));
    let every_scale: Vec<Scale> = every_scale.rev().collect();
    let best = |scales: &[Scale], vector: &[T]| {
        scales.iter().copied().min_by_key(|scale| scale.cost(vector))
    };
    let sampled = vectors.clone().step_by(vectors.len().div_ceil(5).max(1));
    let nominees: Vec<Scale> = sampled.filter_map(|vector| best(&every_scale, vector)).collect();
    for (index, vector) in vectors.enumerate() {
        let offset = (out.len() - offsets) as u32;
        out[offsets + index * 4..][..4].copy_from_slice(&offset.to_le_bytes());
        encode_vector(vector, best(&nominees, vector).unwrap_or(every_scale[0]), out);
    }
    Ok(())
}

fn encode_vector<T: Float>(values: &[T], scale: Scale, out: &mut Vec<u8>) {
    let integers: Vec<Option<i64>> =
        dispatch!(_k => values.iter().map(|&value| scale.encode(value)).collect());
    let base = integers.iter().flatten().copied().min().unwrap_or(0);
    let delta = |integer: &Option<i64>| Lane::truncate(integer.unwrap_or(base).abs_diff(base));
    let deltas: Vec<T::Bits> = integers.iter().map(delta).collect();
    let width = bit_width(deltas.iter().copied().max().map_or(0, Into::into));
    let exceptions: Vec<u16> =
        (0..values.len() as u16).filter(|&at| integers[usize::from(at)].is_none()).collect();

    out.extend([scale.exponent as u8, scale.factor as u8]);
    out.extend((exceptions.len() as u16).to_le_bytes());
    out.extend(&base.to_le_bytes()[..size_of::<T>()]);
    out.push(width as u8);
    dispatch!(k => append_packed(k, &deltas, width, (deltas.len() * width).div_ceil(8), out));
    out.extend(bytemuck::cast_slice::<_, u8>(&exceptions));
    exceptions.iter().for_each(|&at| out.extend(bytemuck::bytes_of(&values[usize::from(at)])));
}
