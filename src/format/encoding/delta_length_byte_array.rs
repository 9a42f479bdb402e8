//! DELTA_LENGTH_BYTE_ARRAY: all the lengths in DELTA_BINARY_PACKED, then all the values' bytes.

use super::{count_fitting, delta_binary_packed, varint};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::sizes::total;
use crate::base::types::{Buffer, BufferMut, Bytes, View, Views, ViewsBuilder};
use crate::base::utf8::check_utf8;

/// Decodes byte arrays as views into the page.
#[derive(Debug, Clone)]
pub struct Decoder {
    lengths: delta_binary_packed::Decoder,
    bytes: Bytes,
    at: usize,
}

impl Decoder {
    /// Creates a decoder for `data`.
    pub fn new(data: Bytes) -> Result<Self> {
        let lengths = delta_binary_packed::Decoder::new(data)?;
        Ok(Self { bytes: lengths.trailing_bytes()?, lengths, at: 0 })
    }

    /// Returns the number of values left.
    pub fn remaining(&self) -> usize {
        self.lengths.remaining()
    }

    /// Decodes the next `count` values.
    pub fn read(&mut self, count: usize) -> Result<Views> {
        let mut out = ViewsBuilder::default();
        self.append(count, false, &mut out).map(|()| out.finish())
    }

    /// Skips `count` values.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        (0..count).step_by(4096).try_for_each(|done| self.take((count - done).min(4096)).map(drop))
    }

    /// Consumes the next `count` values. Returns their lengths, and their range in [`Self::bytes`].
    pub(super) fn take(
        &mut self,
        count: usize,
    ) -> Result<(BufferMut<u32>, std::ops::Range<usize>)> {
        if count > self.remaining() {
            return Err(varint::ended());
        }
        let mut lengths = BufferMut::<u32>::try_with_len(count)?;
        self.lengths.read(&mut lengths)?;
        let size = dispatch!(_k => total(lengths.iter().map(|&len| len as usize)));
        let range = self.at..self.at.saturating_add(size);
        if range.end > self.bytes.len() {
            return Err(varint::ended());
        }
        self.at = range.end;
        Ok((lengths, range))
    }

    /// Returns the total length of the values read or skipped so far.
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// Returns how many of the next `count` values fit in `room` bytes, if each value takes its
    /// length plus `slot` bytes of overhead.
    pub(crate) fn fitting(&self, count: usize, slot: usize, room: usize) -> Result<usize> {
        if count * slot + self.bytes.len() - self.at <= room {
            return Ok(count);
        }
        let (lengths, _) = self.clone().take(count)?;
        Ok(count_fitting(lengths.iter().map(|&len| len as usize), slot, room))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Decodes the next `count` values as offsets and a slice of the page. The values are already
    /// contiguous there, so they are not copied.
    pub(crate) fn read_offsets(
        &mut self,
        count: usize,
        is_text: bool,
    ) -> Result<(Buffer<i32>, Bytes)> {
        let (lengths, range) = self.take(count)?;
        let bytes = self.bytes.slice(range);
        Ok((offsets_in(&bytes, &lengths, is_text)?, bytes))
    }

    /// Appends views of the next `count` values to `out`. Validates UTF-8 if `is_text`.
    pub(crate) fn append(
        &mut self,
        count: usize,
        is_text: bool,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        let (lengths, range) = self.take(count)?;
        let (bytes, index, mut at) = (&self.bytes[..], out.share(&self.bytes), range.start);
        if is_text {
            let starts = lengths
                .iter()
                .scan(0, |end, &len| Some(std::mem::replace(end, *end + len as usize)));
            check_utf8(&bytes[range], starts)?;
        }
        let pairs = out.views.grow(count).iter_mut().zip(lengths.iter().map(|&len| len as usize));
        let shortest = dispatch!(_k => lengths.iter().fold(u32::MAX, |least, &len| len.min(least)));
        if shortest as usize > View::INLINE {
            pairs.for_each(|(view, len)| {
                (*view, at) = (View::of_long(bytes, index, at, len), at + len)
            });
        } else {
            pairs
                .for_each(|(view, len)| (*view, at) = (View::new(bytes, index, at, len), at + len));
        }
        Ok(())
    }
}

/// Returns the offsets of the values that fill `bytes`, given their `lengths`. Validates UTF-8 if
/// `is_text`.
pub(super) fn offsets_in(bytes: &[u8], lengths: &[u32], is_text: bool) -> Result<Buffer<i32>> {
    let mut offsets = BufferMut::<u32>::with_len(lengths.len() + 1);
    offsets[0] = 0;
    offsets[1..].copy_from_slice(lengths);
    dispatch!(k => k.prefix_sum(&mut offsets[1..], 0, 0));
    if is_text {
        check_utf8(bytes, offsets.iter().map(|&start| start as usize))?;
    }
    Ok(Buffer::from_bytes(offsets.into_bytes()))
}

/// Encodes `values` and appends them to `out`.
pub fn encode(values: &Views, out: &mut Vec<u8>) {
    encode_slices(values.iter(), out);
}

pub(super) fn encode_slices<'a>(values: impl Iterator<Item = &'a [u8]> + Clone, out: &mut Vec<u8>) {
    let lengths: Vec<u32> = values.clone().map(|value| value.len() as u32).collect();
    delta_binary_packed::encode(&lengths, out);
    values.for_each(|value| out.extend_from_slice(value));
}
