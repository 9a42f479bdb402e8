//! DELTA_BYTE_ARRAY: how much of each value is shared with the one before, then the rest.

use super::{check_utf8, delta_binary_packed, delta_length_byte_array as suffixes, varint};
use crate::error::Result;
use crate::limits::{Limit, Limits};
use crate::types::{BufferMut, Bytes, View, Views, ViewsBuilder};

/// Decodes byte arrays into new buffers.
#[derive(Debug, Clone)]
pub struct Decoder {
    prefixes: delta_binary_packed::Decoder,
    suffixes: suffixes::Decoder,
    last: Vec<u8>,
}

/// Pieces up to this size are copied whole, since a copy of fixed size is no call.
const STRIDE: usize = 32;

impl Decoder {
    /// Starts on `data`.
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
        Ok(Self { prefixes, suffixes, last: Vec::new() })
    }

    /// How many values are left.
    pub fn remaining(&self) -> usize {
        self.prefixes.remaining()
    }

    /// The next `count` values, within the default [`Limits`].
    pub fn read(&mut self, count: usize) -> Result<Views> {
        let mut out = ViewsBuilder::default();
        self.append(count, false, Limits::default().batch_bytes, &mut out).map(|()| out.finish())
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        for done in (0..count).step_by(4096) {
            let (prefixes, lengths, mut at) = self.take((count - done).min(4096))?;
            for (&prefix, &len) in prefixes.iter().zip(lengths.iter()) {
                let suffix = (len - prefix) as usize;
                self.last.truncate(prefix as usize);
                self.last.extend_from_slice(&self.suffixes.bytes()[at..at + suffix]);
                at += suffix;
            }
        }
        Ok(())
    }

    /// The prefix lengths and whole lengths of the next values, and where their suffixes start.
    fn take(&mut self, count: usize) -> Result<(BufferMut<u32>, BufferMut<u32>, usize)> {
        let (mut lengths, range) = self.suffixes.take(count)?;
        let mut prefixes = BufferMut::<u32>::with_len(count);
        self.prefixes.read(&mut prefixes)?;
        let (mut before, mut sound) = (self.last.len() as u32, true);
        for (len, &prefix) in lengths.iter_mut().zip(prefixes.iter()) {
            sound &= prefix <= before;
            *len = len.wrapping_add(prefix);
            before = *len;
        }
        ensure!(sound, Corrupt, "a shared prefix is longer than the value before it");
        Ok((prefixes, lengths, range.start))
    }

    pub(crate) fn append(
        &mut self,
        count: usize,
        is_text: bool,
        limit: Limit,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        if count > self.remaining() {
            return Err(varint::ended());
        }
        let (mut prefixes, lengths, mut from) = self.take(count)?;
        let size = self.last.len() + lengths.iter().map(|&len| len as usize).sum::<usize>();
        limit.check(size)?;
        ensure!(
            size <= i32::MAX as usize,
            Limit,
            "one batch holds 2 GiB of strings: lower the batch size"
        );

        let mut buffer = BufferMut::<u8>::default();
        let (bytes, suffixes) = (buffer.grow_padded(size), self.suffixes.bytes());
        bytes[..self.last.len()].copy_from_slice(&self.last);
        let (mut before, mut at) = (0, self.last.len());
        // Each prefix's length gives way to where its value starts.
        for (slot, &len) in prefixes.iter_mut().zip(lengths.iter()) {
            let (prefix, suffix) = (*slot as usize, (len - *slot) as usize);
            // A value that repeats the one before shares its bytes.
            if suffix > 0 || prefix < at - before {
                if prefix <= STRIDE {
                    bytes.copy_within(before..before + STRIDE, at);
                } else {
                    bytes.copy_within(before..before + prefix, at);
                }
                match suffixes.get(from..from + STRIDE) {
                    Some(piece) if suffix <= STRIDE => {
                        bytes[at + prefix..][..STRIDE].copy_from_slice(piece)
                    }
                    _ => bytes[at + prefix..][..suffix]
                        .copy_from_slice(&suffixes[from..from + suffix]),
                }
                (before, at, from) = (at, at + len as usize, from + suffix);
            }
            *slot = before as u32;
        }
        self.last = bytes[before..at].to_vec();
        buffer.truncate(at);
        let (buffer, starts) = (buffer.into_bytes(), prefixes);
        if is_text {
            let first = starts.first().map_or(at, |&start| start as usize);
            check_utf8(&buffer[first..], starts.iter().map(|&start| start as usize - first))?;
        }
        let (bytes, index) = (&buffer[..], out.share(&buffer));
        let (mut last, mut last_place) = (View::default(), (0, 0));
        for (view, (&start, &len)) in
            out.views.grow(count).iter_mut().zip(starts.iter().zip(lengths.iter()))
        {
            if (start, len) != last_place {
                (last, last_place) =
                    (View::new(bytes, index, start as usize, len as usize), (start, len));
            }
            *view = last;
        }
        Ok(())
    }
}

/// Appends `values`.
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
