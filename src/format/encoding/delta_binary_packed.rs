//! DELTA_BINARY_PACKED: differences between consecutive integers, bit-packed in miniblocks.
//!
//! A header gives the block size, the miniblocks per block, the value count and the first value.
//! Each block then has a minimum delta, a bit width for each miniblock, and the miniblocks, which
//! hold each delta less the minimum.

use super::{Unsigned, append_packed, bit_width, fill_padded, varint};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::sizes::{check_bits_of, narrow};
use crate::base::types::Bytes;

/// Decodes 32-bit or 64-bit integers.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    miniblock_len: usize,
    miniblocks_per_block: usize,
    remaining: usize,
    /// Whether `last` is the first value, from the header, and has not yet been returned.
    at_first: bool,
    last: u64,
    least_delta: u64,
    /// The byte range of the bit widths of this block's remaining miniblocks.
    widths: std::ops::Range<usize>,
    width: usize,
    bit: usize,
    left_in_miniblock: usize,
    /// The byte offset at which the current miniblock ends.
    end: usize,
}

impl Decoder {
    /// Creates a decoder, and parses the header at the start of `data`.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the header is malformed or truncated.
    pub fn new(data: Bytes) -> Result<Self> {
        check_bits_of(&data)?;
        let mut end = 0;
        let mut number =
            || varint::read(&data, &mut end).map(|number| narrow(number.min(u32::MAX.into())));
        let block_len = number()?;
        let miniblocks_per_block = number()?;
        let remaining = number()?;
        let last = varint::read_zigzag(&data, &mut end)?;
        let miniblock_len = block_len.checked_div(miniblocks_per_block).unwrap_or(0);
        ensure!(
            miniblock_len > 0
                && miniblock_len % 8 == 0
                && miniblock_len * miniblocks_per_block == block_len,
            Corrupt,
            "a delta block of {block_len} values cannot have {miniblocks_per_block} miniblocks"
        );
        Ok(Self {
            data,
            miniblock_len,
            miniblocks_per_block,
            remaining,
            at_first: remaining > 0,
            last,
            least_delta: 0,
            widths: 0..0,
            width: 0,
            bit: 0,
            left_in_miniblock: 0,
            end,
        })
    }

    /// Returns the number of values left.
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Fills `out` with the next values.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first, or a miniblock is more than 64 bits wide.
    pub fn read<T: Unsigned>(&mut self, mut out: &mut [T]) -> Result<()> {
        if out.len() > self.remaining {
            return Err(varint::ended());
        }
        if self.at_first
            && let Some(first) = out.split_off_first_mut()
        {
            *first = T::truncate(self.last);
            self.at_first = false;
            self.remaining -= 1;
        }
        dispatch!(k => {
            while !out.is_empty() {
                let (bit, len) = self.take(out.len())?;
                // Fast path for a constant stretch, which is common in lengths and counters.
                if self.width == 0 && self.least_delta == 0 {
                    fill_padded(T::truncate(self.last), len, out);
                    out = &mut std::mem::take(&mut out)[len..];
                    continue;
                }
                k.unpack(&self.data, bit, self.width, len, out);
                let (values, rest) = std::mem::take(&mut out).split_at_mut(len);
                self.last = k.prefix_sum(values, T::truncate(self.least_delta), T::truncate(self.last)).into();
                out = rest;
            }
            Ok(())
        })
    }

    /// Skips `count` values. Each value depends on the one before, so they are still decoded.
    ///
    /// # Errors
    ///
    /// The same as [`Self::read`].
    pub fn skip(&mut self, count: usize) -> Result<()> {
        let mut values = [0u64; 256];
        for done in (0..count).step_by(256) {
            self.read(&mut values[..(count - done).min(256)])?;
        }
        Ok(())
    }

    /// Returns the bytes that follow the last value. Only the block headers are parsed.
    pub(super) fn trailing_bytes(&self) -> Result<Bytes> {
        let mut walker = self.clone();
        walker.remaining -= usize::from(walker.at_first);
        while walker.remaining > 0 {
            walker.take(walker.remaining)?;
        }
        Ok(self.data.slice(walker.end.min(self.data.len())..))
    }

    /// Consumes up to `most` deltas of one miniblock. Returns their bit offset and their count.
    #[inline(always)]
    fn take(&mut self, most: usize) -> Result<(usize, usize)> {
        if self.left_in_miniblock == 0 {
            self.open_miniblock()?;
        }
        let bit = self.bit;
        let len = most.min(self.left_in_miniblock);
        self.bit += len * self.width;
        self.left_in_miniblock -= len;
        self.remaining -= len;
        Ok((bit, len))
    }

    #[inline(always)]
    fn open_miniblock(&mut self) -> Result<()> {
        if self.widths.is_empty() {
            self.least_delta = varint::read_zigzag(&self.data, &mut self.end)?;
            self.widths = self.end..self.end.saturating_add(self.miniblocks_per_block);
            self.end = self.widths.end;
        }
        let widths = self.data.get(self.widths.clone()).ok_or_else(varint::ended)?;
        // Treat adjacent miniblocks of equal width as one long miniblock, to set up only once.
        let is_alike = |&(index, &width): &(usize, &u8)| {
            width == widths[0] && index * self.miniblock_len < self.remaining
        };
        let miniblocks = widths.iter().enumerate().take_while(is_alike).count();
        self.width = widths[0].into();
        ensure!(self.width <= 64, Corrupt, "a delta miniblock is {} bits wide", self.width);
        let bit = self.end as u64 * 8;
        let len = (miniblocks * self.miniblock_len).min(self.remaining);
        // Require only the bits that are used, since some writers do not pad the last miniblock.
        if bit + len as u64 * self.width as u64 > self.data.len() as u64 * 8 {
            return Err(varint::ended());
        }
        self.bit = narrow(bit);
        self.left_in_miniblock = len;
        self.widths.start += miniblocks;
        let groups = (miniblocks * self.miniblock_len / 8) as u64;
        self.end = narrow(self.end as u64 + groups * self.width as u64);
        Ok(())
    }
}

/// Encodes `values`, which are the bit patterns of signed integers, and appends them to `out`.
pub fn encode<T: Unsigned>(values: &[T], out: &mut Vec<u8>) {
    const MINIBLOCKS: usize = 4;
    let unused_bits = 64 - 8 * size_of::<T>();
    let signed = |value: T| (value.into() << unused_bits) as i64 >> unused_bits;
    let miniblock_len = if size_of::<T>() == 8 { 64 } else { 32 };
    let block_len = MINIBLOCKS * miniblock_len;
    for number in [block_len, MINIBLOCKS, values.len()] {
        varint::write(number as u64, out);
    }
    varint::write_zigzag(values.first().copied().map_or(0, signed), out);

    let mut deltas = [T::default(); 256];
    let blocks =
        values.get(1..).unwrap_or_default().chunks(block_len).zip(values.chunks(block_len));
    // The deltas, their minimum and the bit widths are computed in separate loops, so that each
    // loop vectorises.
    dispatch!(k => for (block, before) in blocks {
        let deltas = &mut deltas[..block.len()];
        for ((delta, &value), &before) in deltas.iter_mut().zip(block).zip(before) {
            *delta = T::truncate(value.into().wrapping_sub(before.into()));
        }
        let least = deltas.iter().fold(i64::MAX, |least, &delta| least.min(signed(delta)));
        for delta in deltas.iter_mut() {
            *delta = T::truncate((*delta).into().wrapping_sub(least as u64));
        }
        varint::write_zigzag(least, out);
        let widths = out.len();
        out.extend([0; MINIBLOCKS]);
        for (index, miniblock) in deltas.chunks(miniblock_len).enumerate() {
            let width = bit_width(miniblock.iter().fold(0, |bits, &delta| bits | delta.into()));
            out[widths + index] = width as u8;
            append_packed(k, miniblock, width, miniblock_len / 8 * width, out);
        }
    });
}
