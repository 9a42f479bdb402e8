//! Copies strings into the [`Data::Offsets`] layout.

use bytemuck::{Pod, cast_slice};

use super::offsets::{check_offset, offsets_of};
use super::{Column, Data};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, copy_exactly, dispatch};
use crate::base::limits::Limit;
use crate::base::types::{Bitmap, Buffer, BufferMut, Bytes, View, Views};

/// The most bytes that one fixed-size copy moves.
const WIDEST_COPY: usize = 64;
/// The number of strings for which one copying strategy is chosen. In sorted data, a whole block is
/// often one repeated string.
const BLOCK: usize = 256;

impl Column {
    /// Flattens a leaf's values, with strings as offsets. `limit` caps the bytes copied.
    pub(crate) fn into_offsets(self, limit: Limit) -> Result<Self> {
        let data = match (&self.data, &self.validity) {
            (Data::Offsets { .. }, _) => return Ok(self),
            _ if !self.data_type.is_variable() => return self.into_flat(),
            _ if self.is_empty() => {
                Data::Offsets { offsets: Buffer::try_zeroed(1)?, bytes: Bytes::new() }
            }
            // Drop the null slots first, so that whatever strings they point to are not copied.
            (Data::Views(_) | Data::Dictionary { .. }, Some(valid)) => {
                return self.filter(valid)?.into_offsets(limit)?.spread(valid.clone());
            }
            (Data::Views(strings), _) => from_views(strings, limit)?,
            (Data::Dictionary { keys, values }, _) => match &values.data {
                Data::Offsets { offsets, bytes } => pick(offsets, bytes, keys, limit)?,
                _ => return self.into_flat()?.into_offsets(limit),
            },
            _ => return Ok(self),
        };
        Ok(Self { data, ..self })
    }

    /// Concatenates one or more string columns with no nulls, into the offsets layout.
    pub(crate) fn concat_as_offsets(parts: Vec<Self>, limit: Limit) -> Result<Self> {
        let data_type = parts[0].data_type.clone();
        let mut offsets = BufferMut::copy_of(&[0]);
        let mut bytes = BufferMut::default();
        offsets.try_reserve(parts.iter().map(Self::len).sum())?;
        for part in parts {
            let Data::Offsets { offsets: own, bytes: strings } = part.into_offsets(limit)?.data
            else {
                bail!(Misuse, "{data_type} cannot be held as offsets")
            };
            let ends = &own[1..];
            let shift = bytes.len() as i32 - own[0];
            let strings = &strings[own[0] as usize..own[ends.len()] as usize];
            let size = bytes.len() + strings.len();
            limit.check(size).and_then(|()| check_offset(size))?;
            bytes.try_reserve(strings.len())?;
            bytes.extend_from_slice(strings);
            offsets
                .grow(ends.len())
                .iter_mut()
                .zip(ends)
                .for_each(|(slot, end)| *slot = end + shift);
        }
        let len = offsets.len() - 1;
        let bytes = bytes.into_bytes();
        Ok(Self::from_parts(
            data_type,
            len,
            None,
            Data::Offsets { offsets: offsets.freeze(), bytes },
        ))
    }
}

fn from_views(strings: &Views, limit: Limit) -> Result<Data> {
    let tails = strings.tails();
    join(&strings.views, View::len, |index, view| tails.of(index, view), limit)
}

/// Copies the strings at `indices`, which must be in range.
pub(super) fn pick(offsets: &[i32], bytes: &[u8], indices: &[u32], limit: Limit) -> Result<Data> {
    // Pad a small dictionary, or most of its strings would be too near the end for a fixed-size
    // copy.
    let padded = (bytes.len() <= indices.len()).then(|| [bytes, &[0; WIDEST_COPY]].concat());
    let bytes = padded.as_deref().unwrap_or(bytes);
    let ends = &offsets[1..];
    let starts = &offsets[..ends.len()];
    let len = |at: u32| (ends[at as usize] - starts[at as usize]) as usize;
    join(indices, len, |_, at| &bytes[starts[at as usize] as usize..], limit)
}

/// Copies the string of each of `items` into one buffer, back to back.
///
/// `len` returns the length of an item's string. Given an item's position and the item, `tail`
/// returns bytes that start with the string and may continue past its end.
#[inline(always)]
fn join<'a, T: Pod>(
    items: &[T],
    len: impl Fn(T) -> usize,
    tail: impl Fn(usize, T) -> &'a [u8],
    limit: Limit,
) -> Result<Data> {
    let offsets = offsets_of(items.iter().map(|&item| len(item)))?;
    let mut bytes = BufferMut::default();
    let size = offsets[items.len()] as usize;
    limit.check(size)?;
    bytes.try_reserve(size)?;
    let out = bytes.grow_padded(size);
    let bounds = &offsets[..];
    dispatch!(_k => for (block, first) in items.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
        let bounds = &bounds[first..=first + block.len()];
        if is_one_run(block) {
            let run = bounds[0] as usize..bounds[block.len()] as usize;
            repeat(&tail(first, block[0])[..len(block[0])], &mut out[run]);
            continue;
        }
        let tails = block.iter().zip(first..).map(|(&item, index)| tail(index, item));
        // The block's longest string sets the size of every copy in the block.
        match bounds[1..].iter().zip(bounds).fold(0, |most, (end, start)| most.max(end - start)) {
            ..=16 => copy_each::<16>(tails, bounds, out),
            17..=32 => copy_each::<32>(tails, bounds, out),
            _ => copy_each::<WIDEST_COPY>(tails, bounds, out),
        }
    });
    Ok(Data::Offsets { offsets, bytes: bytes.into_bytes() })
}

/// Returns `true` if all `items` are equal, by comparing the slice with itself shifted by one.
fn is_one_run<T: Pod>(items: &[T]) -> bool {
    cast_slice::<T, u8>(&items[1..]) == cast_slice(&items[..items.len() - 1])
}

/// Fills `out` with copies of `string`, doubling the filled part at each step.
fn repeat(string: &[u8], out: &mut [u8]) {
    let mut done = string.len();
    out[..done].copy_from_slice(string);
    while done < out.len() {
        out.copy_within(..done.min(out.len() - done), done);
        done *= 2;
    }
}

/// Copies `N` bytes for each string where possible. A fixed-size copy needs no call to `memcpy`,
/// and the next string overwrites the excess.
#[inline(always)]
fn copy_each<'a, const N: usize>(
    tails: impl Iterator<Item = &'a [u8]>,
    bounds: &[i32],
    out: &mut [u8],
) {
    let mut start = bounds[0] as u32 as usize;
    for (tail, &end) in tails.zip(&bounds[1..]) {
        let end = end as u32 as usize;
        match (tail.first_chunk::<N>(), out.get_mut(start..start + N)) {
            (Some(piece), Some(slot)) if end <= start + N => slot.copy_from_slice(piece),
            _ => copy_exactly(tail, &mut out[start..end]),
        }
        start = end;
    }
}

/// Returns offsets for the same strings, with an empty string inserted wherever `validity` is not
/// set.
pub(super) fn spread(dense: &[i32], validity: &Bitmap) -> Result<Buffer<i32>> {
    if dense.len() == 1 {
        return Buffer::try_zeroed(validity.len() + 1);
    }
    // Spread the lengths, which leaves a zero for each null, and sum them back into offsets.
    let mut lengths = BufferMut::<i32>::with_len(dense.len() - 1);
    let mut offsets = BufferMut::<u32>::try_with_len(validity.len() + 1)?;
    offsets[0] = dense[0] as u32;
    dispatch!(k => {
        for (len, (start, end)) in lengths.iter_mut().zip(dense.iter().zip(&dense[1..])) {
            *len = end - start;
        }
        k.expand(lengths.as_ref(), 4, validity.words(), bytemuck::cast_slice_mut(&mut offsets[1..]));
        k.prefix_sum(&mut offsets[1..], 0, dense[0] as u32);
    });
    Ok(Buffer::from_bytes(offsets.into_bytes()))
}
