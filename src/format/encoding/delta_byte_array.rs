//! DELTA_BYTE_ARRAY: the length of the prefix that each value shares with the one before, then the
//! remaining suffixes in DELTA_LENGTH_BYTE_ARRAY.

use super::{count_fitting, delta_binary_packed, delta_length_byte_array as suffixes};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, Prefixed, dispatch};
use crate::base::limits::{Budget, Limits};
use crate::base::sizes;
use crate::base::types::{Buffer, BufferMut, Bytes, View, Views, ViewsBuilder};

/// Decodes byte arrays into new buffers.
#[derive(Debug, Clone)]
pub struct Decoder {
    streams: Streams,
    /// The latest value, from which the next value takes its prefix.
    last: Vec<u8>,
    /// The total length of the values built so far, prefixes included.
    built: usize,
    /// The lengths that [`Self::peek`] decoded ahead, and the streams' state after them. The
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
        let lengths = self.peek(count)?;
        if lengths.total.saturating_add(count * slot) > room {
            return Ok(count_fitting(lengths.whole.iter().map(|&len| len as usize), slot, room));
        }
        Ok(count)
    }

    /// Returns `true` if most of the next `count` values may repeat the one before, as in sorted
    /// data. [`Self::append`] builds each run of such values only once.
    pub(crate) fn mostly_repeats(&mut self, count: usize) -> Result<bool> {
        Ok(self.peek(count)?.mostly_repeat())
    }

    fn peek(&mut self, count: usize) -> Result<&Lengths> {
        let peeked = match self.peeked.take() {
            Some(peeked) if peeked.0.whole.len() == count => peeked,
            _ => {
                let mut streams = self.streams.clone();
                (streams.take(count, self.last.len())?, streams)
            }
        };
        Ok(&self.peeked.insert(peeked).0)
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

    /// Decodes the next `count` values back to back, and charges their bytes to `budget`. Returns
    /// their offsets and bytes. Validates UTF-8 if `is_text`.
    pub(crate) fn read_offsets(
        &mut self,
        count: usize,
        is_text: bool,
        budget: &mut Budget,
    ) -> Result<(Buffer<i32>, Bytes)> {
        let lengths = self.take(count)?;
        self.built = self.built.wrapping_add(lengths.total);
        self.join(&lengths, is_text, budget)
    }

    /// Like [`Self::read_offsets`], but appends views of the values to `out`.
    pub(crate) fn append(
        &mut self,
        count: usize,
        is_text: bool,
        budget: &mut Budget,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        let lengths = self.take(count)?;
        self.built = self.built.wrapping_add(lengths.total);
        // In sorted data most values repeat the one before. A run of equal values is then built
        // once, and shares one view.
        let firsts = lengths.mostly_repeat().then(|| lengths.run_starts());
        let distinct = firsts.as_ref().map(|firsts| lengths.only(firsts));
        let (offsets, bytes) = self.join(distinct.as_ref().unwrap_or(&lengths), is_text, budget)?;
        let index = out.share(&bytes);
        let bytes = &bytes[..];
        let view = |&[start, end]: &[i32; 2]| {
            View::new(bytes, index, start as usize, (end - start) as usize)
        };
        let views = offsets.array_windows().map(view);
        let slots = out.views.grow(count);
        let Some(firsts) = firsts else {
            slots.iter_mut().zip(views).for_each(|(slot, view)| *slot = view);
            return Ok(());
        };
        let ends = firsts.iter().skip(1).map(|&first| first as usize).chain([count]);
        for ((&first, end), view) in firsts.iter().zip(ends).zip(views) {
            slots[first as usize..end].fill(view);
        }
        Ok(())
    }

    /// Builds values back to back in a new buffer, and returns their offsets and bytes.
    fn join(
        &mut self,
        lengths: &Lengths,
        is_text: bool,
        budget: &mut Budget,
    ) -> Result<(Buffer<i32>, Bytes)> {
        // The buffer starts with a copy of the latest value, which supplies the first prefix.
        let previous = self.last.len();
        let size = previous.saturating_add(lengths.total);
        budget.spend(size)?;
        ensure!(
            size <= i32::MAX as usize,
            Limit,
            "one batch holds 2 GiB of strings: lower the batch size"
        );
        let mut buffer = BufferMut::<u8>::default();
        buffer.try_reserve(size)?;
        let out = buffer.grow_padded(size);
        out[..previous].copy_from_slice(&self.last);
        let values = Prefixed {
            prefixes: &lengths.prefixes,
            lengths: &lengths.whole,
            suffixes: self.streams.suffixes.bytes(),
            from: lengths.start,
            previous,
        };
        dispatch!(k => k.join_prefixed(values, out));
        if let Some(&len) = lengths.whole.last() {
            self.last = out[size - len as usize..size].to_vec();
        }
        let bytes = buffer.into_bytes().slice(previous..);
        Ok((suffixes::offsets_in(&bytes, &lengths.whole, is_text)?, bytes))
    }
}

impl Lengths {
    /// Returns `true` if most values have no suffix. Only those can repeat the one before.
    fn mostly_repeat(&self) -> bool {
        let pairs = self.prefixes.iter().zip(self.whole.iter());
        let without_suffix =
            dispatch!(_k => pairs.map(|(prefix, len)| u32::from(prefix == len)).sum::<u32>());
        without_suffix as usize > self.whole.len() / 2
    }

    /// Returns the index at which each run of equal values starts.
    fn run_starts(&self) -> BufferMut<u32> {
        let mut starts = BufferMut::with_len(self.whole.len());
        let slots = &mut starts[..];
        let found = dispatch!(_k => {
            let mut found = 0;
            let mut before = u32::MAX;
            for (block, lengths) in self.whole.chunks(64).enumerate() {
                let pairs = self.prefixes[block * 64..].iter().zip(lengths);
                // Most blocks lie within one run, which a vectorised test shows.
                if pairs.clone().fold(0, |differs, (prefix, len)| differs | prefix ^ before | len ^ before) == 0 {
                    continue;
                }
                for ((&prefix, &len), index) in pairs.zip(block as u32 * 64..) {
                    // Always store the index, but advance only at a start. That takes no branch.
                    slots[found] = index;
                    found += usize::from((prefix != before) | (len != before));
                    before = len;
                }
            }
            found
        });
        starts.truncate(found);
        starts
    }

    /// Returns the lengths of the values at `indices`. The other values must have no suffix.
    fn only(&self, indices: &[u32]) -> Self {
        let pick =
            |all: &[u32]| Buffer::from_iter(indices.iter().map(|&index| all[index as usize]));
        let whole = pick(&self.whole);
        let total = sizes::total(whole.iter().map(|&len| len as usize));
        Self { prefixes: pick(&self.prefixes), whole, total, start: self.start }
    }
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
