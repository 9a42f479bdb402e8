//! PLAIN byte arrays, each after its four-byte length. Other PLAIN values need no decoder: numbers
//! are [`Buffer::from_bytes`](crate::types::Buffer::from_bytes), and booleans are
//! [`Bitmap::from_bytes`].

use super::{count_fitting, varint};
use crate::base::error::{Error, Result};
use crate::base::kernel::{Kernels, copy_exactly, dispatch, ones};
use crate::base::limits::Budget;
use crate::base::types::{Bitmap, BufferMut, Bytes, View, Views, ViewsBuilder};
use crate::base::utf8::check_utf8;

/// The most strings, and about the most bytes, that are decoded between UTF-8 checks, so that they
/// are still in the L1 cache.
const VALIDATION_BATCH: usize = 256;
const VALIDATION_BYTES: usize = 16 << 10;
/// From this average length on, strings are validated one by one and not in a single pass.
const LONG: usize = 512;
/// How many bytes ahead `skip` prefetches.
const AHEAD: usize = 1024;

/// Decodes byte arrays as views into the page.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    at: usize,
}

/// Reads the length prefix at `at`. Fails unless that many bytes follow the prefix.
#[inline(always)]
fn length_at(data: &[u8], at: usize) -> Result<usize> {
    let prefix = data.get(at..at + 4).and_then(<[u8]>::first_chunk);
    prefix
        .map(|&len| u32::from_le_bytes(len) as usize)
        .filter(|&len| at as u64 + 4 + len as u64 <= data.len() as u64)
        .ok_or_else(varint::ended)
}

/// Returns the start and the length of the value at `at`, and moves `at` past it.
#[inline(always)]
fn step(data: &[u8], at: &mut usize) -> Result<(usize, usize)> {
    let start = *at + 4;
    let len = length_at(data, *at)?;
    *at = start + len;
    Ok((start, len))
}

/// Strings back to back, and the offset of each one's start and of the last one's end.
pub(crate) struct OffsetsBuilder {
    pub(crate) offsets: BufferMut<i32>,
    pub(crate) bytes: BufferMut<u8>,
}

impl OffsetsBuilder {
    pub(crate) fn try_with_capacity(count: usize, size: usize) -> Result<Self> {
        let mut builder = Self { offsets: BufferMut::default(), bytes: BufferMut::default() };
        builder.offsets.try_reserve(count + 1)?;
        builder.offsets.extend_from_slice(&[0]);
        builder.bytes.try_reserve(size + size.min(VALIDATION_BYTES))?;
        Ok(builder)
    }
}

impl Decoder {
    /// Creates a decoder for `data`.
    pub fn new(data: Bytes) -> Self {
        Self { data, at: 0 }
    }

    /// Decodes the next `count` values.
    pub fn read(&mut self, count: usize) -> Result<Views> {
        let mut out = ViewsBuilder::default();
        self.append(count, false, &mut out).map(|()| out.finish())
    }

    /// Skips `count` values.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        let data = &self.data[..];
        let mut at = self.at;
        for _ in 0..count {
            // Each length is needed to find the next, so a cache miss in a large page stalls the
            // loop. These loads act as prefetches, since nothing waits for their results.
            std::hint::black_box([AHEAD, AHEAD + 64].map(|ahead| data.get(at + ahead).copied()));
            step(data, &mut at)?;
        }
        self.at = at;
        Ok(())
    }

    /// Returns the number of bytes read or skipped so far, length prefixes included.
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// Returns how many of the next `count` values fit in `room` bytes, if each value takes its
    /// length plus `slot` bytes of overhead.
    pub(crate) fn fitting(&self, count: usize, slot: usize, room: usize) -> usize {
        if count * slot + self.data.len() - self.at <= room {
            return count;
        }
        let mut at = self.at;
        // A damaged length counts as zero here. The error comes when the value is read.
        let lengths =
            (0..count).map(|_| length_at(&self.data, at).inspect(|len| at += 4 + len).unwrap_or(0));
        count_fitting(lengths, slot, room)
    }

    /// Appends views of the next `count` values to `out`. Validates UTF-8 if `is_text`.
    pub(crate) fn append(
        &mut self,
        count: usize,
        is_text: bool,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        if count > (self.data.len() - self.at) / 4 {
            return Err(varint::ended());
        }
        let data = &self.data[..];
        let index = out.share(&self.data);
        let mut at = self.at;
        let mut rest = out.views.grow(count);
        // The first batch is short, since the strings' length is not known yet.
        let mut batch = VALIDATION_BATCH / 16;
        while let Some(views) =
            rest.split_off_mut(..batch.min(rest.len())).filter(|views| !views.is_empty())
        {
            let start = at;
            let first = length_at(data, at)?;
            let mut length_bits = first;
            if is_uniform(&data[start..], first, views.len()) {
                for view in views.iter_mut() {
                    *view = View::new(data, index, at + 4, first);
                    at += 4 + first;
                }
            } else {
                // Each length is needed to find the next, so the walk waits on every load.
                for view in views.iter_mut() {
                    let (start, len) = step(data, &mut at)?;
                    *view = View::new(data, index, start, len);
                    length_bits |= len;
                }
            }
            if is_text && length_bits < 0x80 {
                // The bytes of a length under 128 are ASCII, which is valid UTF-8 and cannot
                // continue a character. So the strings and their prefixes can be validated in one
                // pass.
                check_utf8(&data[start..at], std::iter::empty())?;
            } else if is_text {
                check_text(&data[start..at], views)?;
            }
            batch = (views.len() * VALIDATION_BYTES / (at - start)).clamp(1, VALIDATION_BATCH);
        }
        self.at = at;
        Ok(())
    }

    /// Estimates the mean length of the next `count` values, erring on the high side.
    pub(crate) fn likely_length(&self, count: usize) -> usize {
        const SAMPLE: usize = 16;
        let mut at = self.at;
        for _ in 0..SAMPLE.min(count) {
            at += length_at(&self.data, at).map_or(0, |len| 4 + len);
        }
        let mean = |end: usize, count: usize| ((end - self.at) / count.max(1)).saturating_sub(4);
        (mean(at, SAMPLE.min(count)) / 2 * 3 + 2).min(mean(self.data.len(), count) + 1)
    }

    /// Copies the next `count` values to the end of `out`, and charges their bytes to `budget`.
    /// Validates UTF-8 if `is_text`.
    pub(crate) fn append_offsets(
        &mut self,
        count: usize,
        is_text: bool,
        budget: &mut Budget,
        out: &mut OffsetsBuilder,
    ) -> Result<()> {
        if count > (self.data.len() - self.at) / 4 {
            return Err(varint::ended());
        }
        let are_short = self.likely_length(count) <= 32;
        out.offsets.try_reserve(count)?;
        let mut ends = out.offsets.grow(count);
        while !ends.is_empty() {
            let before = out.bytes.len();
            let left = self.data.len() - self.at;
            let first = length_at(&self.data, self.at)?;
            budget.spend(first)?;
            let room = VALIDATION_BYTES.min(left).max(first);
            ensure!(before + room <= i32::MAX as usize, Limit, "the strings exceed 2 GiB");
            out.bytes.try_reserve(room)?;
            let bytes = out.bytes.grow_padded(room);
            let (copied, size) = match are_short {
                true => self.copy::<32>(before, room, ends, bytes)?,
                false => self.copy::<128>(before, room, ends, bytes)?,
            };
            budget.spend(size - first)?;
            let (done, rest) = ends.split_at_mut(copied);
            if is_text {
                check_utf8(&bytes[..size], done.iter().map(|&end| end as usize - before))?;
            }
            out.bytes.truncate(before + size);
            ends = rest;
        }
        Ok(())
    }

    /// Copies the values that fit in `room` bytes of `out`, and sets their `ends`, counted from
    /// `before`. Returns how many values and bytes that makes.
    ///
    /// A copy of `COPY` bytes needs no call to `memcpy`, and happens while the loop waits for the
    /// next length. The next value overwrites the excess.
    fn copy<const COPY: usize>(
        &mut self,
        before: usize,
        room: usize,
        ends: &mut [i32],
        out: &mut [u8],
    ) -> Result<(usize, usize)> {
        let data = &self.data[..];
        let first = self.at;
        let (copied, size) = dispatch!(_k => {
            let mut at = first;
            let mut size = 0;
            for (copied, end) in ends.iter_mut().enumerate() {
                let (start, len) = step(data, &mut at)?;
                if size + len > room {
                    return Ok((copied, size));
                }
                match data.get(start..start + COPY) {
                    Some(padded) if len <= COPY => out[size..size + COPY].copy_from_slice(padded),
                    _ => copy_exactly(&data[start..], &mut out[size..size + len]),
                }
                size += len;
                *end = (before + size) as i32;
            }
            Ok::<_, Error>((ends.len(), size))
        })?;
        self.at += 4 * copied + size;
        Ok((copied, size))
    }

    /// Consumes `mask.len()` values, and appends the selected ones to `out`.
    pub(crate) fn pick(
        &mut self,
        mask: &Bitmap,
        is_text: bool,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        let data = &self.data[..];
        let index = out.share(&self.data);
        let mut views = out.views.grow(mask.count_ones()).iter_mut();
        let mut at = self.at;
        // Find 64 values first, so that the walk does not branch on which are selected.
        let mut found = [(0, 0); 64];
        for (&word, first) in mask.words().iter().zip((0..).step_by(64)) {
            for value in &mut found[..64.min(mask.len() - first)] {
                *value = step(data, &mut at)?;
            }
            for (bit, view) in ones(word).zip(&mut views) {
                let (start, len) = found[bit];
                if is_text && !data[start..start + len].is_ascii() {
                    check_utf8(&data[start..start + len], std::iter::empty())?;
                }
                *view = View::new(data, index, start, len);
            }
        }
        self.at = at;
        Ok(())
    }
}

/// Returns `true` if the next `count` values all have the length `len`, as identifiers and hashes
/// do. Unlike a walk from length to length, these loads do not depend on one another.
fn is_uniform(data: &[u8], len: usize, count: usize) -> bool {
    let (prefix, values) = ((len as u32).to_le_bytes(), data.get(..count.saturating_mul(4 + len)));
    values.is_some_and(|values| {
        values.chunks_exact(4 + len).all(|value| value.first_chunk() == Some(&prefix))
    })
}

/// Validates the length-prefixed strings in `region` as UTF-8, when the prefixes may not be ASCII.
fn check_text(region: &[u8], views: &[View]) -> Result<()> {
    if region.len() >= views.len() * LONG {
        return dispatch!(k => {
            let mut at = 0;
            for view in views {
                let string = &region[at + 4..][..view.len()];
                if !k.is_ascii(string) {
                    check_utf8(string, std::iter::empty())?;
                }
                at += 4 + view.len();
            }
            Ok(())
        });
    }
    // Validate a copy with the prefixes zeroed. One pass is cheaper than a call for each string.
    let mut copy = BufferMut::copy_of(region);
    let text = &mut copy[..];
    let mut at = 0;
    for view in views {
        text[at..at + 4].fill(0);
        at += 4 + view.len();
    }
    check_utf8(text, std::iter::empty())
}

/// Encodes `values` and appends them to `out`.
pub fn encode(values: &Views, out: &mut Vec<u8>) {
    encode_views(&values.views, &values.buffers, out);
}

pub(crate) fn encode_views(views: &[View], buffers: &[Bytes], out: &mut Vec<u8>) {
    out.reserve(views.iter().map(|view| 4 + view.len()).sum::<usize>() + size_of::<View>());
    for view in views {
        if view.len() <= View::INLINE {
            // An inline view is a length and then the bytes, which is the PLAIN encoding. Copy the
            // whole view and truncate, since a fixed-size copy needs no call to `memcpy`.
            let end = out.len() + 4 + view.len();
            out.extend_from_slice(bytemuck::bytes_of(view));
            out.truncate(end);
        } else {
            out.extend_from_slice(&(view.len() as u32).to_le_bytes());
            out.extend_from_slice(view.resolve(buffers));
        }
    }
}

/// Encodes the strings that `offsets` delimits in `bytes`, and appends them to `out`.
pub(crate) fn encode_offsets(offsets: &[i32], bytes: &[u8], out: &mut Vec<u8>) {
    const SHORT: usize = 16;
    let count = offsets.len() - 1;
    out.reserve(4 * count + (offsets[count] - offsets[0]) as usize + SHORT);
    for &[start, end] in offsets.array_windows() {
        let len = (end - start) as usize;
        let tail = &bytes[start as usize..];
        out.extend_from_slice(&(len as u32).to_le_bytes());
        match tail.first_chunk::<SHORT>() {
            // Copy a fixed size and truncate, which needs no call to `memcpy`.
            Some(padded) if len <= SHORT => {
                let end = out.len() + len;
                out.extend_from_slice(padded);
                out.truncate(end);
            }
            _ => out.extend_from_slice(&tail[..len]),
        }
    }
}
