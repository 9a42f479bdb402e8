//! PLAIN byte arrays, each after its four-byte length. Other PLAIN values need no decoder: numbers
//! are [`Buffer::from_bytes`](crate::types::Buffer::from_bytes), and booleans are
//! [`Bitmap::from_bytes`].

use super::{count_fitting, varint};
use crate::base::error::Result;
use crate::base::types::{Bitmap, BufferMut, Bytes, View, Views, ViewsBuilder};
use crate::base::utf8::check_utf8;

/// How many strings are walked before they are validated, while they are in the nearest cache.
const STRETCH: usize = 256;
/// Strings this long on average are worth validating one by one.
const LONG: usize = 512;
/// How many bytes ahead of a skip the page is touched.
const AHEAD: usize = 1024;

/// Decodes byte arrays as views into the page.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    at: usize,
}

/// The length stored at `at`, if that many bytes follow it.
#[inline(always)]
fn length_at(data: &[u8], at: usize) -> Result<usize> {
    let prefix = data.get(at..at + 4).and_then(<[u8]>::first_chunk);
    prefix
        .map(|&len| u32::from_le_bytes(len) as usize)
        .filter(|&len| at as u64 + 4 + len as u64 <= data.len() as u64)
        .ok_or_else(varint::ended)
}

impl Decoder {
    /// Starts on `data`.
    pub fn new(data: Bytes) -> Self {
        Self { data, at: 0 }
    }

    /// The next `count` values.
    pub fn read(&mut self, count: usize) -> Result<Views> {
        let mut out = ViewsBuilder::default();
        self.append(count, false, &mut out).map(|()| out.finish())
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        let data = &self.data[..];
        let mut at = self.at;
        for _ in 0..count {
            // Each length is needed to find the next, so a miss in a large page stalls the walk.
            // Loads that nothing waits for bring the bytes ahead into the cache.
            std::hint::black_box([AHEAD, AHEAD + 64].map(|ahead| data.get(at + ahead).copied()));
            at += 4 + length_at(data, at)?;
        }
        self.at = at;
        Ok(())
    }

    /// The bytes that it has passed.
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// How many of the next `count` values fit in `room`, if each takes `slot` beside its bytes.
    pub(crate) fn fitting(&self, count: usize, slot: usize, room: usize) -> usize {
        if count * slot + self.data.len() - self.at <= room {
            return count;
        }
        let mut at = self.at;
        // A damaged length counts as none here, and is reported when it is read.
        let lengths =
            (0..count).map(|_| length_at(&self.data, at).inspect(|len| at += 4 + len).unwrap_or(0));
        count_fitting(lengths, slot, room)
    }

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
        for views in out.views.grow(count).chunks_mut(STRETCH) {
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
                    let len = length_at(data, at)?;
                    *view = View::new(data, index, at + 4, len);
                    length_bits |= len;
                    at += 4 + len;
                }
            }
            if is_text && length_bits < 0x80 {
                // Such lengths are ASCII, which is valid text and ends any character before it.
                check_utf8(&data[start..at], std::iter::empty())?;
            } else if is_text {
                check_text(&data[start..at], views)?;
            }
        }
        self.at = at;
        Ok(())
    }

    /// Passes over `mask.len()` values, and appends those selected.
    pub(crate) fn pick(
        &mut self,
        mask: &Bitmap,
        is_text: bool,
        out: &mut ViewsBuilder,
    ) -> Result<()> {
        let (index, mut passed) = (out.share(&self.data), 0);
        for (view, position) in out.views.grow(mask.count_ones()).iter_mut().zip(mask.ones()) {
            self.skip(position - passed)?;
            let (start, len) = (self.at + 4, length_at(&self.data, self.at)?);
            if is_text && !self.data[start..start + len].is_ascii() {
                check_utf8(&self.data[start..start + len], std::iter::empty())?;
            }
            *view = View::new(&self.data, index, start, len);
            (self.at, passed) = (start + len, position + 1);
        }
        self.skip(mask.len() - passed)
    }
}

/// Whether the next `count` values all have the length `len`, as identifiers and hashes do. These
/// loads do not wait for one another.
fn is_uniform(data: &[u8], len: usize, count: usize) -> bool {
    let (prefix, values) = ((len as u32).to_le_bytes(), data.get(..count.saturating_mul(4 + len)));
    values.is_some_and(|values| {
        values.chunks_exact(4 + len).all(|value| value.first_chunk() == Some(&prefix))
    })
}

/// Validates the strings of `region`, whose lengths may be anything.
fn check_text(region: &[u8], views: &[View]) -> Result<()> {
    let mut at = 0;
    if region.len() >= views.len() * LONG {
        for view in views {
            check_utf8(&region[at + 4..][..view.len()], std::iter::empty())?;
            at += 4 + view.len();
        }
        return Ok(());
    }
    // A copy with the lengths blanked takes one pass, which costs less than a call for each string.
    let mut copy = BufferMut::copy_of(region);
    let text = &mut copy[..];
    for view in views {
        text[at..at + 4].fill(0);
        at += 4 + view.len();
    }
    check_utf8(text, std::iter::empty())
}

/// Appends `values`.
pub fn encode(values: &Views, out: &mut Vec<u8>) {
    encode_views(&values.views, &values.buffers, out);
}

pub(crate) fn encode_views(views: &[View], buffers: &[Bytes], out: &mut Vec<u8>) {
    out.reserve(views.iter().map(|view| 4 + view.len()).sum::<usize>() + size_of::<View>());
    for view in views {
        if view.len() <= View::INLINE {
            // A short view is its own encoding, and a copy of fixed size is no call.
            let end = out.len() + 4 + view.len();
            out.extend_from_slice(bytemuck::bytes_of(view));
            out.truncate(end);
        } else {
            out.extend_from_slice(&(view.len() as u32).to_le_bytes());
            out.extend_from_slice(view.resolve(buffers));
        }
    }
}

/// Appends the strings that lie between `offsets` in `bytes`.
pub(crate) fn encode_offsets(offsets: &[i32], bytes: &[u8], out: &mut Vec<u8>) {
    const SHORT: usize = 16;
    let count = offsets.len() - 1;
    out.reserve(4 * count + (offsets[count] - offsets[0]) as usize + SHORT);
    for &[start, end] in offsets.array_windows() {
        let len = (end - start) as usize;
        let tail = &bytes[start as usize..];
        out.extend_from_slice(&(len as u32).to_le_bytes());
        match tail.first_chunk::<SHORT>() {
            // A copy of fixed size is no call.
            Some(padded) if len <= SHORT => {
                let end = out.len() + len;
                out.extend_from_slice(padded);
                out.truncate(end);
            }
            _ => out.extend_from_slice(&tail[..len]),
        }
    }
}
