//! Finds the min and max of a column.

use std::ops::{BitAnd, BitXor, Shr};

use bytemuck::Pod;

use super::Key;
use crate::base::error::Result;
use crate::base::kernel::{dispatch, zero_padded};
use crate::base::types::{Buffer, Bytes, Views};
use crate::model::column::{Column, Data};
use crate::model::schema::DataType;

/// A min or max value. For floats, `key` follows the IEEE 754 total order, which distinguishes -0
/// from +0, and one NaN from another.
#[derive(Debug, Clone)]
pub(crate) struct Extreme {
    pub(crate) key: Key,
    pub(crate) stored: Vec<u8>,
}

/// The min and max of a float column, kept separately for NaNs and for all other values.
pub(crate) struct FloatExtremes {
    pub(crate) numbers: Option<[Extreme; 2]>,
    pub(crate) nans: Option<[Extreme; 2]>,
    pub(crate) nan_count: usize,
}

impl Column {
    /// Returns the indexes of the min and the max of a leaf column, in the sort order that filters
    /// use. On ties, returns the first min and the last max.
    ///
    /// Nulls are ignored. Returns `None` if the column is nested or has no non-null value.
    pub fn extremes(&self) -> Option<[usize; 2]> {
        if self.data_type().is_nested() {
            return None;
        }
        if self.validity().is_none()
            && let Some(ends) = self.integer_min_max()
        {
            // The vectorised search finds only the values, so look for their positions.
            let holds = |slot: usize, end: usize| self.bytes_at(slot) == ends.bytes_at(end);
            let least = (0..self.len()).find(|&slot| holds(slot, 0))?;
            let greatest = (0..self.len()).rfind(|&slot| holds(slot, 1))?;
            return Some([least, greatest]);
        }
        self.min_max_slots()
    }

    /// Returns a two-row column of the min and the max, for a leaf with no nulls. This is slow for
    /// floats and for columns of dictionary keys.
    pub(crate) fn ends(&self) -> Result<Option<Self>> {
        if self.is_empty() {
            return Ok(None);
        }
        if let Data::Boolean(bits) = self.data() {
            return Self::from_values([bits.all(), bits.any()]).map(Some);
        }
        if let Some(ends) = self.integer_min_max() {
            return Ok(Some(ends));
        }
        let Some([least, greatest]) = self.min_max_slots() else { return Ok(None) };
        self.taken(&[least as u32, greatest as u32]).map(Some)
    }

    /// Returns the min and max of a float column, or `None` for any other type. The column must
    /// have no nulls and no dictionary keys.
    pub(crate) fn float_extremes(&self) -> Option<FloatExtremes> {
        match self.data_type() {
            DataType::Float16 => Some(float_extremes::<i16>(self.fixed())),
            DataType::Float32 => Some(float_extremes::<i32>(self.fixed())),
            DataType::Float64 => Some(float_extremes::<i64>(self.fixed())),
            _ => None,
        }
    }

    /// The fast path of [`Self::ends`], for values that are ordered as integers of up to 16 bytes.
    /// Returns `None` for other types, for dictionary keys and for an empty column.
    fn integer_min_max(&self) -> Option<Self> {
        let data_type = self.data_type();
        if data_type.is_float() || data_type.is_ordered_as_bytes() {
            return None;
        }
        let ends = match (data_type.width()?, data_type.is_unsigned()) {
            (1, false) => integer_min_max::<i8>(self.fixed()),
            (2, false) => integer_min_max::<i16>(self.fixed()),
            (4, false) => integer_min_max::<i32>(self.fixed()),
            (8, false) => integer_min_max::<i64>(self.fixed()),
            (16, false) => integer_min_max::<i128>(self.fixed()),
            (1, true) => integer_min_max::<u8>(self.fixed()),
            (2, true) => integer_min_max::<u16>(self.fixed()),
            (4, true) => integer_min_max::<u32>(self.fixed()),
            (8, true) => integer_min_max::<u64>(self.fixed()),
            _ => None,
        };
        Some(Self::from_parts(data_type.clone(), 2, None, Data::Fixed(ends?)))
    }

    /// The general path of [`Self::extremes`], which compares one value at a time.
    fn min_max_slots(&self) -> Option<[usize; 2]> {
        let slots = (0..self.len()).filter(|&slot| self.is_valid(slot));
        if !self.data_type().is_ordered_as_bytes() {
            return min_max_by(slots, |slot| self.key(slot));
        }
        match (self.data(), self.validity()) {
            (Data::Views(strings), None) => views_min_max(strings),
            (Data::Offsets { offsets, bytes }, None) => offsets_min_max(offsets, bytes),
            _ => min_max_by(slots, |slot| self.bytes_at(slot)),
        }
    }
}

fn min_max_by<K: Ord>(
    slots: impl Iterator<Item = usize> + Clone,
    key: impl Fn(usize) -> K,
) -> Option<[usize; 2]> {
    let least = slots.clone().min_by_key(|&slot| key(slot))?;
    let greatest = slots.max_by_key(|&slot| key(slot))?;
    Some([least, greatest])
}

/// Returns the min and max of `key` over `values`. The loop tracks no positions, so it vectorises.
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

fn integer_min_max<T: Pod + Ord + Send + Sync>(values: &[T]) -> Option<Bytes> {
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

    /// Maps the bits to an integer that sorts in IEEE 754 total order, by flipping the magnitude of
    /// negative floats. The mapping is its own inverse.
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

    // In total order, NaNs sort below or above all numbers. If neither the min nor the max is NaN,
    // there are no NaNs, so most batches need no second pass.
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

fn views_min_max(strings: &Views) -> Option<[usize; 2]> {
    let views = &strings.views[..];
    let buffers = &strings.buffers[..];
    string_min_max(views.iter().map(|view| view.prefix()), |slot| views[slot].resolve(buffers))
}

fn offsets_min_max(offsets: &[i32], bytes: &[u8]) -> Option<[usize; 2]> {
    let prefix = |&[start, end]: &[i32; 2]| {
        let tail = &bytes[start as usize..];
        let head = tail.first_chunk().copied().unwrap_or_else(|| zero_padded(tail, 0));
        // Mask off the bytes after a short string, since a branch on the length would mispredict.
        let beyond = u64::from(u32::MAX) >> (8 * (end - start).min(4));
        u32::from_be_bytes(head) & !(beyond as u32)
    };
    let string = |slot: usize| &bytes[offsets[slot] as usize..offsets[slot + 1] as usize];
    string_min_max(offsets.array_windows().map(prefix), string)
}

/// The min or the max string so far.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    prefix: u32,
    bytes: &'a [u8],
    slot: usize,
}

/// Returns the indexes of the min and the max string. `prefixes` yields each string's first four
/// bytes, big-endian and zero-padded, which decide most comparisons without a call to `memcmp`.
fn string_min_max<'a>(
    mut prefixes: impl Iterator<Item = u32>,
    string: impl Fn(usize) -> &'a [u8],
) -> Option<[usize; 2]> {
    let mut least = Candidate { prefix: prefixes.next()?, bytes: string(0), slot: 0 };
    let mut greatest = least;
    for (prefix, slot) in prefixes.zip(1..) {
        if prefix <= least.prefix && string(slot) < least.bytes {
            least = Candidate { prefix, bytes: string(slot), slot };
        } else if prefix >= greatest.prefix && string(slot) >= greatest.bytes {
            greatest = Candidate { prefix, bytes: string(slot), slot };
        }
    }
    Some([least.slot, greatest.slot])
}
