//! Finding the least and the greatest of many values.

use std::ops::{BitAnd, BitXor, Shr};

use bytemuck::Pod;

use super::Key;
use crate::base::error::Result;
use crate::base::kernel::{dispatch, zero_padded};
use crate::base::types::{Buffer, Bytes, Views};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

/// A least or a greatest value. Floats are keyed by IEEE total order here, so that each zero and
/// NaN keeps its place.
#[derive(Debug, Clone)]
pub(crate) struct Extreme {
    pub(crate) key: Key,
    pub(crate) stored: Vec<u8>,
}

/// The extremes of floats, with the NaNs apart from the numbers.
pub(crate) struct FloatExtremes {
    pub(crate) numbers: Option<[Extreme; 2]>,
    pub(crate) nans: Option<[Extreme; 2]>,
    pub(crate) nan_count: usize,
}

impl Column {
    /// The slots of the least and the greatest value of a leaf, in the order that filters use. Of
    /// equal values, it gives the first of the least and the last of the greatest.
    pub fn extremes(&self) -> Option<[usize; 2]> {
        if self.data_type().is_nested() {
            return None;
        }
        if self.validity().is_none()
            && let Some(ends) = self.integer_ends()
        {
            let holds = |slot: usize, end: usize| self.bytes_at(slot) == ends.bytes_at(end);
            let least = (0..self.len()).find(|&slot| holds(slot, 0))?;
            let greatest = (0..self.len()).rfind(|&slot| holds(slot, 1))?;
            return Some([least, greatest]);
        }
        self.end_slots()
    }

    /// A column of the least and the greatest value, for a leaf with no nulls. It is slow for floats
    /// and for keys.
    pub(crate) fn ends(&self) -> Result<Option<Self>> {
        if self.is_empty() {
            return Ok(None);
        }
        if let Data::Boolean(bits) = self.data() {
            return Self::from_values([bits.all(), bits.any()]).map(Some);
        }
        if let Some(ends) = self.integer_ends() {
            return Ok(Some(ends));
        }
        let Some([least, greatest]) = self.end_slots() else { return Ok(None) };
        self.taken(&[least as u32, greatest as u32]).map(Some)
    }

    /// `None` unless it is a column of floats. It must have no nulls and no keys.
    pub(crate) fn float_extremes(&self) -> Option<FloatExtremes> {
        match self.data_type() {
            DataType::Float16 => Some(float_extremes::<i16>(self.fixed())),
            DataType::Float32 => Some(float_extremes::<i32>(self.fixed())),
            DataType::Float64 => Some(float_extremes::<i64>(self.fixed())),
            _ => None,
        }
    }

    /// As [`Self::ends`], if its slots are ordered as integers of up to 16 bytes.
    fn integer_ends(&self) -> Option<Self> {
        let data_type = self.data_type();
        if data_type.is_float() || data_type.is_ordered_as_bytes() {
            return None;
        }
        let ends = match (data_type.width()?, data_type.is_unsigned()) {
            (1, false) => integer_ends::<i8>(self.fixed()),
            (2, false) => integer_ends::<i16>(self.fixed()),
            (4, false) => integer_ends::<i32>(self.fixed()),
            (8, false) => integer_ends::<i64>(self.fixed()),
            (16, false) => integer_ends::<i128>(self.fixed()),
            (1, true) => integer_ends::<u8>(self.fixed()),
            (2, true) => integer_ends::<u16>(self.fixed()),
            (4, true) => integer_ends::<u32>(self.fixed()),
            (8, true) => integer_ends::<u64>(self.fixed()),
            _ => None,
        };
        Some(Self::from_parts(data_type.clone(), 2, None, Data::Fixed(ends?)))
    }

    /// As [`Self::extremes`], comparing one value at a time.
    fn end_slots(&self) -> Option<[usize; 2]> {
        let slots = (0..self.len()).filter(|&slot| self.is_valid(slot));
        if !self.data_type().is_ordered_as_bytes() {
            return ends_by(slots, |slot| self.key(slot));
        }
        match (self.data(), self.validity()) {
            (Data::Views(strings), None) => ends_of_views(strings),
            (Data::Offsets { offsets, bytes }, None) => ends_of_offsets(offsets, bytes),
            _ => ends_by(slots, |slot| self.bytes_at(slot)),
        }
    }
}

fn ends_by<K: Ord>(
    slots: impl Iterator<Item = usize> + Clone,
    key: impl Fn(usize) -> K,
) -> Option<[usize; 2]> {
    let least = slots.clone().min_by_key(|&slot| key(slot))?;
    let greatest = slots.max_by_key(|&slot| key(slot))?;
    Some([least, greatest])
}

/// The least and the greatest key. Keeping no positions lets the loop run on vectors.
fn key_range<T: Copy + Ord>(values: &[T], key: impl Fn(T) -> T) -> Option<[T; 2]> {
    let first = key(*values.first()?);
    Some(dispatch!(_k => {
        let mut least = first;
        let mut greatest = first;
        for &value in values {
            least = least.min(key(value));
            greatest = greatest.max(key(value));
        }
        [least, greatest]
    }))
}

fn integer_ends<T: Pod + Ord + Send + Sync>(values: &[T]) -> Option<Bytes> {
    let ends = key_range(values, |value| value)?;
    Some(Buffer::from(ends.to_vec()).into_bytes())
}

/// The bits of a float, as a signed integer of its width.
trait FloatBits:
    Pod + Ord + Into<i128> + BitAnd<Output = Self> + BitXor<Output = Self> + Shr<usize, Output = Self>
{
    /// All bits but the sign.
    const MAGNITUDE: Self;
    const INFINITY: Self;

    /// Its place in IEEE total order. The same step leads from a place back to the bits.
    #[inline(always)]
    fn total_order(self) -> Self {
        let sign = self >> (8 * size_of::<Self>() - 1);
        self ^ (sign & Self::MAGNITUDE)
    }

    fn is_nan(self) -> bool {
        self & Self::MAGNITUDE > Self::INFINITY
    }
}

impl FloatBits for i16 {
    const MAGNITUDE: Self = Self::MAX;
    const INFINITY: Self = 0x7c00;
}

impl FloatBits for i32 {
    const MAGNITUDE: Self = Self::MAX;
    const INFINITY: Self = f32::INFINITY.to_bits() as Self;
}

impl FloatBits for i64 {
    const MAGNITUDE: Self = Self::MAX;
    const INFINITY: Self = f64::INFINITY.to_bits() as Self;
}

fn float_extremes<T: FloatBits>(values: &[T]) -> FloatExtremes {
    let ends_of = |values: &[T]| Some(key_range(values, T::total_order)?.map(T::total_order));
    let extreme = |bits: T| Extreme {
        key: Key::Int(bits.total_order().into()),
        stored: bytemuck::bytes_of(&bits).to_vec(),
    };
    let extremes = |ends: Option<[T; 2]>| ends.map(|ends| ends.map(extreme));

    // In total order a NaN is always at one end, so most batches need no second look.
    let ends = ends_of(values);
    if !ends.into_iter().flatten().any(T::is_nan) {
        return FloatExtremes { numbers: extremes(ends), nans: None, nan_count: 0 };
    }
    let (nans, numbers): (Vec<T>, Vec<T>) = values.iter().partition(|bits| bits.is_nan());
    FloatExtremes {
        numbers: extremes(ends_of(&numbers)),
        nans: extremes(ends_of(&nans)),
        nan_count: nans.len(),
    }
}

fn ends_of_views(strings: &Views) -> Option<[usize; 2]> {
    let views = &strings.views[..];
    let buffers = &strings.buffers[..];
    string_ends(views.iter().map(|view| view.prefix()), |slot| views[slot].resolve(buffers))
}

fn ends_of_offsets(offsets: &[i32], bytes: &[u8]) -> Option<[usize; 2]> {
    let prefix = |&[start, end]: &[i32; 2]| {
        let tail = &bytes[start as usize..];
        let head = tail.first_chunk().copied().unwrap_or_else(|| zero_padded(tail, 0));
        // What follows a short string is masked off, since a branch on its length would mispredict.
        let beyond = u64::from(u32::MAX) >> (8 * (end - start).min(4));
        u32::from_be_bytes(head) & !(beyond as u32)
    };
    let string = |slot: usize| &bytes[offsets[slot] as usize..offsets[slot + 1] as usize];
    string_ends(offsets.array_windows().map(prefix), string)
}

/// The least or the greatest string so far.
#[derive(Clone, Copy)]
struct StringEnd<'a> {
    prefix: u32,
    bytes: &'a [u8],
    slot: usize,
}

/// The slots of the least and the greatest string. `prefixes` are each one's first four bytes,
/// big-endian and padded with zeros, which settle most comparisons without a call to `memcmp`.
fn string_ends<'a>(
    mut prefixes: impl Iterator<Item = u32>,
    string: impl Fn(usize) -> &'a [u8],
) -> Option<[usize; 2]> {
    let mut least = StringEnd { prefix: prefixes.next()?, bytes: string(0), slot: 0 };
    let mut greatest = least;
    for (prefix, slot) in prefixes.zip(1..) {
        if prefix <= least.prefix && string(slot) < least.bytes {
            least = StringEnd { prefix, bytes: string(slot), slot };
        } else if prefix >= greatest.prefix && string(slot) >= greatest.bytes {
            greatest = StringEnd { prefix, bytes: string(slot), slot };
        }
    }
    Some([least.slot, greatest.slot])
}
