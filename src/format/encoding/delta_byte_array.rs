//! DELTA_BYTE_ARRAY: the length of the prefix that each value shares with the one before, then the
//! remaining suffixes in DELTA_LENGTH_BYTE_ARRAY.

use super::{count_fitting, delta_binary_packed, delta_length_byte_array as suffixes, varint};
use crate::base::error::Result;
use crate::base::kernel::dispatch;
use crate::base::limits::{Budget, Limits};
use crate::base::sizes;
use crate::base::types::{Buffer, BufferMut, Bytes, View, Views, ViewsBuilder};
use crate::base::utf8::check_utf8;

/// Decodes byte arrays into new buffers.
#[derive(Debug, Clone)]
pub struct Decoder {
    streams: Streams,
    /// The latest value, from which the next value takes its prefix.
    last: Vec<u8>,
    /// The total length of the values built so far, prefixes included.
    built: usize,
    /// The lengths that [`Self::fitting`] decoded ahead, and the streams' state after them. The
    /// next read reuses both, so that the lengths are not decoded twice.
    peeked: Option<(Lengths, Streams)>,
}

#[derive(Debug, Clone)]
struct Streams {
    prefixes: delta_binary_packed::Decoder,
    suffixes: suffixes::Decoder,
}

/// The prefix lengths and whole lengths of consecutive values.
#[derive(Debug, Clone)]
struct Lengths {
    prefixes: Buffer<u32>,
    whole: Buffer<u32>,
    total: usize,
    /// The offset of the first value's suffix in the suffix bytes.
    start: usize,
}

impl Streams {
    /// Decodes and validates the lengths of the next `count` values. `last_len` is the length of
    /// the value before them.
    fn take(&mut self, count: usize, last_len: usize) -> Result<Lengths> {
        let (mut lengths, range) = self.suffixes.take(count)?;
        let mut prefixes = BufferMut::<u32>::with_len(count);
        self.prefixes.read(&mut prefixes)?;
        let sound = dispatch!(_k => {
            lengths.iter_mut().zip(prefixes.iter()).for_each(|(len, &prefix)| *len = len.wrapping_add(prefix));
            let later = prefixes.get(1..).unwrap_or_default().iter().zip(lengths.iter());
            later.fold(true, |sound, (prefix, before)| sound & (prefix <= before))
        });
        let sound = sound && prefixes.first().is_none_or(|&first| first as usize <= last_len);
        ensure!(sound, Corrupt, "a shared prefix is longer than the value before it");
        Ok(Lengths {
            total: dispatch!(_k => sizes::total(lengths.iter().map(|&len| len as usize))),
            prefixes: prefixes.freeze(),
            whole: lengths.freeze(),
            start: range.start,
        })
    }
}

/// A prefix or suffix up to this size is copied as exactly this many bytes, since a fixed-size copy
/// compiles inline and needs no call to `memcpy`.
const STRIDE: usize = 32;

impl Decoder {
    /// Creates a decoder for `data`.
    pub fn new(data: Bytes) -> Result<Self> {
        let prefixes = delta_binary_packed::Decoder::new(data)?;
        let suffixes = suffixes::Decoder::new(prefixes.trailing_bytes()?)?;
        let counts = (prefixes.remaining(), suffixes.remaining());
        ensure!(
            counts.0 == counts.1,
            Corrupt,
            "there are {} prefixes but {} suffixes",
            counts.0,
            counts.1
        );
        Ok(Self {
            streams: Streams { prefixes, suffixes },
            last: Vec::new(),
            built: 0,
            peeked: None,
        })
    }

    /// Returns the number of values left.
    pub fn remaining(&self) -> usize {
        self.streams.prefixes.remaining()
    }

    /// Decodes the next `count` values, within the default [`Limits`].
    pub fn read(&mut self, count: usize) -> Result<Views> {
        let mut out = ViewsBuilder::default();
        let budget = &mut Budget::new(Limits::default().batch_bytes);
        self.append(count, false, budget, &mut out).map(|()| out.finish())
    }

    /// Skips `count` values.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        for done in (0..count).step_by(4096) {
            let Lengths { prefixes, whole: lengths, start: mut at, .. } =
                self.take((count - done).min(4096))?;
            for (&prefix, &len) in prefixes.iter().zip(lengths.iter()) {
                let suffix = (len - prefix) as usize;
                self.last.truncate(prefix as usize);
                self.last.extend_from_slice(&self.streams.suffixes.bytes()[at..at + suffix]);
                at += suffix;
            }
        }
        Ok(())
    }

    /// Returns the total length of the values built so far. The count wraps on overflow.
    pub(crate) fn position(&self) -> usize {
        self.built
    }

    /// Returns how many of the next `count` values fit in `room` bytes, if each value takes its
    /// length plus `slot` bytes of overhead.
    pub(crate) fn fitting(&mut self, count: usize, slot: usize, room: usize) -> Result<usize> {
        let mut streams = self.streams.clone();
        let lengths = streams.take(count, self.last.len())?;
        if lengths.total.saturating_add(count * slot) > room {
            return Ok(count_fitting(lengths.whole.iter().map(|&len| len as usize), slot, room));
        }
        self.peeked = Some((lengths, streams));
        Ok(count)
    }

    fn take(&mut self, count: usize) -> Result<Lengths> {
        match self.peeked.take() {
            Some((lengths, streams)) if lengths.whole.len() == count => {
                self.streams = streams;
                Ok(lengths)
            }
            _ => self.streams.take(count, self.last.len()),
        }
    }

    /// Appends the next `count` values to `out`, and charges their bytes to `budget`. Validates
    /// UTF-8 if `is_text`.
    pub(crate) fn append(
        &mut self,
        count: usize,
        is_text: bool,
        budget: &mut Budget,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        if count > self.remaining() {
            return Err(varint::ended());
        }
        let Lengths { prefixes, whole: lengths, total, start: from } = self.take(count)?;
        self.built = self.built.wrapping_add(total);
        // In sorted data most values repeat the one before. A run of equal values is built once,
        // and shares one view.
        let firsts = changes(&prefixes, &lengths);
        let pieces = firsts[..firsts.len() - 1]
            .iter()
            .map(|&first| (prefixes[first as usize] as usize, lengths[first as usize] as usize));
        let (buffer, mut at) = self.join(pieces.clone(), from, budget)?;
        if is_text {
            let starts =
                pieces.clone().scan(0, |end, (_, len)| Some(std::mem::replace(end, *end + len)));
            check_utf8(&buffer[at..], starts)?;
        }
        let (index, views) = (out.share(&buffer), out.views.grow(count));
        for ((_, len), &[first, end]) in pieces.zip(firsts.array_windows()) {
            let view = View::new(&buffer, index, at, len);
            views[first as usize] = view;
            views[first as usize + 1..end as usize].fill(view);
            at += len;
        }
        Ok(())
    }

    /// Builds values back to back in a new buffer. `pieces` gives each value's prefix length and
    /// whole length, and the suffixes start at offset `from`.
    ///
    /// Returns the buffer and the first value's offset. The buffer starts with a copy of
    /// `self.last`, which supplies the first prefix.
    fn join(
        &mut self,
        pieces: impl Iterator<Item = (usize, usize)> + Clone,
        mut from: usize,
        budget: &mut Budget,
    ) -> Result<(Bytes, usize)> {
        let first = self.last.len();
        let size = first.saturating_add(sizes::total(pieces.clone().map(|(_, len)| len)));
        budget.spend(size)?;
        ensure!(
            size <= i32::MAX as usize,
            Limit,
            "one batch holds 2 GiB of strings: lower the batch size"
        );
        let mut buffer = BufferMut::<u8>::default();
        buffer.try_reserve(size)?;
        let bytes = buffer.grow_padded(size);
        let suffixes = self.streams.suffixes.bytes();
        bytes[..first].copy_from_slice(&self.last);
        let (mut before, mut at) = (0, first);
        for (prefix, len) in pieces {
            if prefix <= STRIDE {
                bytes.copy_within(before..before + STRIDE, at);
            } else {
                bytes.copy_within(before..before + prefix, at);
            }
            let suffix = len - prefix;
            match suffixes.get(from..from + STRIDE) {
                Some(piece) if suffix <= STRIDE => {
                    bytes[at + prefix..][..STRIDE].copy_from_slice(piece)
                }
                _ => bytes[at + prefix..][..suffix].copy_from_slice(&suffixes[from..from + suffix]),
            }
            (before, at, from) = (at, at + len, from + suffix);
        }
        self.last = bytes[before..at].to_vec();
        Ok((buffer.into_bytes(), first))
    }
}

/// Returns the index at which each run of equal values starts, followed by the number of values.
fn changes(prefixes: &[u32], lengths: &[u32]) -> BufferMut<u32> {
    let mut buffer = BufferMut::with_len(lengths.len() + 1);
    let (firsts, mut found) = (&mut buffer[..], lengths.len().min(1));
    firsts[0] = 0;
    dispatch!(_k => for start in (1..lengths.len()).step_by(64) {
        let (block, mut before) = (start..lengths.len().min(start + 64), lengths[start - 1]);
        let pairs = prefixes[block.clone()].iter().zip(&lengths[block]);
        if pairs.clone().fold(0, |differs, (prefix, len)| differs | prefix ^ before | len ^ before) != 0 {
            for ((&prefix, &len), index) in pairs.zip(start as u32..) {
                firsts[found] = index;
                found += usize::from((prefix != before) | (len != before));
                before = len;
            }
        }
    });
    firsts[found] = lengths.len() as u32;
    buffer.truncate(found + 1);
    buffer
}

/// Encodes `values` and appends them to `out`.
pub fn encode<'a>(values: impl Iterator<Item = &'a [u8]> + Clone, out: &mut Vec<u8>) {
    let mut before: &[u8] = &[];
    let shared =
        |value: &'a [u8]| common_prefix(std::mem::replace(&mut before, value), value) as u32;
    let prefixes: Vec<u32> = values.clone().map(shared).collect();
    delta_binary_packed::encode(&prefixes, out);
    suffixes::encode_slices(
        values.zip(&prefixes).map(|(value, &prefix)| &value[prefix as usize..]),
        out,
    );
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words =
        a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    words * 8 + a[words * 8..].iter().zip(&b[words * 8..]).take_while(|(a, b)| a == b).count()
}
