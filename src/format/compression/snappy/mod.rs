//! Decompresses a raw Snappy block with SIMD. `base::kernel::snappy` describes the elements.
//!
//! A plain decoder mispredicts a branch for nearly every element. This one takes a kilobyte of
//! input at a time, in three loops that hardly branch: find the elements, work out each one's source
//! and target, and copy. The kilobyte is first put behind the output, in the same buffer, so that a
//! literal and a match are the same copy:
//!
//! ```text
//! | output                        | excess of the last copy | this round's input |
//! ```
//!
//! Every copy moves a fixed number of bytes, and the next copy overwrites the excess. A match may
//! only start in output that is already written, so no earlier content of the buffer can show.

use std::io;

use crate::base::kernel::snappy::{
    Heads, LONGEST, ROOM, ROUND, SnappyKernels, input_len, is_short,
};
use crate::base::kernel::{Isa, Kernels, copy_exactly, dispatch};
use crate::base::types::BufferMut;

/// The bytes that the buffer needs after the output.
const SCRATCH: usize = LONGEST + ROUND + 2 * LONGEST;
/// The largest output for which every position in the buffer is below [`RARE`].
const LARGEST: usize = 1 << 30;
/// Most of a shorter block would be left over after the rounds, so `snap` is faster.
const SHORTEST_BLOCK: usize = 256;
/// Snappy's best ratio is 64 bytes from 3.
const BEST_RATIO: usize = 22;
/// The bytes that the copy of an ordinary element moves.
const COPY: usize = 32;
/// Added to the source of an element that is longer than `COPY` or overlaps its own output. The
/// source's bounds check then finds these elements at no extra cost.
const RARE: u32 = 1 << 31;
/// Rounds start again after this many short elements in a row. In data that hardly compresses, a
/// round would stop at once.
const SHORT_RUN: usize = 6;

/// Decompresses a `block` that should hold `size` bytes. May stop anywhere after `wanted` bytes.
pub(super) fn decompress(block: &[u8], size: usize, wanted: usize) -> io::Result<BufferMut<u8>> {
    let (declared, elements) = split_header(block)?;
    if declared != size || size > block.len().saturating_mul(BEST_RATIO) {
        return Err(corrupt(&format!(
            "the block does not hold the {size} bytes that the page claims"
        )));
    }
    let mut output =
        BufferMut::try_with_len(size.saturating_add(SCRATCH)).map_err(io::Error::other)?;
    let len = if is_vectorized() && block.len() >= SHORTEST_BLOCK && size <= LARGEST {
        Decoder { input: elements, size, written: 0 }.run(Isa::chosen(), &mut output, wanted)?
    } else {
        snap::raw::Decoder::new().decompress(block, &mut output)?
    };
    output.truncate(len);
    Ok(output)
}

/// Returns `true` if this decoder is in use. Without fast shuffles, `snap` takes its place.
pub(super) fn is_vectorized() -> bool {
    !matches!(Isa::chosen(), Isa::Scalar) && !cfg!(target_family = "wasm")
}

/// Returns `true` if `block` is a single literal of `size` bytes, which are then its last bytes.
/// That is what a compressor makes of up to 64 KiB that it cannot compress.
pub(super) fn is_one_literal(block: &[u8], size: usize) -> bool {
    let Ok((declared, [tag, rest @ ..])) = split_header(block) else { return false };
    let mut decoder = Decoder { input: rest, size, written: 0 };
    declared == size
        && tag & 3 == 0
        && decoder.literal_len(*tag).is_ok_and(|len| len == size && decoder.input.len() == size)
}

/// Returns the uncompressed size that `block` declares, and the block's elements.
fn split_header(block: &[u8]) -> io::Result<(usize, &[u8])> {
    let size = snap::raw::decompress_len(block)?;
    let header = block.iter().take_while(|&&byte| byte >= 0x80).count() + 1;
    Ok((size, block.get(header..).ok_or_else(|| corrupt("the block is empty"))?))
}

#[cold]
fn corrupt(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// A position in one block.
struct Decoder<'a> {
    /// The elements that are left.
    input: &'a [u8],
    size: usize,
    written: usize,
}

/// Where the elements of a round copy from and to.
struct Copies {
    /// The running totals before each element: output in the low 16 bits, and input in the high.
    totals: [u32; ROOM + 1],
    sources: [u32; ROOM],
    targets: [u32; ROOM],
}

impl Decoder<'_> {
    /// Writes at least `wanted` bytes to `buffer`, and returns how many. `buffer` is [`SCRATCH`]
    /// longer than the whole output.
    fn run(mut self, isa: Isa, buffer: &mut [u8], wanted: usize) -> io::Result<usize> {
        // Input after the last byte of output is an error, so a whole block is read to its end.
        let wanted = if wanted < self.size { wanted } else { usize::MAX };
        dispatch!(isa, k => {
            let mut heads = Heads::EMPTY;
            let mut copies = Copies { totals: [0; _], sources: [0; _], targets: [0; _] };
            while !self.input.is_empty() && self.written < wanted {
                // Leave out the last bytes, so that every element of a round is complete.
                let len = (self.input.len().saturating_sub(LONGEST) / 64 * 64).min(ROUND);
                let found = k.find_elements(self.input, len, &mut heads);
                self.copy_all(k, &mut heads, found.count, &mut copies, buffer)?;
                if found.is_stopped || len == 0 {
                    self.copy_singly(k, buffer, wanted)?;
                }
            }
            Ok::<_, io::Error>(())
        })?;
        if self.written < wanted.min(self.size) {
            return Err(corrupt("the block ends before its last byte"));
        }
        Ok(self.written)
    }

    /// Carries out the first `count` of `heads`, which are the next elements of the input.
    #[inline(always)]
    fn copy_all(
        &mut self,
        k: impl Kernels + SnappyKernels,
        heads: &mut Heads,
        count: usize,
        Copies { totals, sources, targets }: &mut Copies,
        buffer: &mut [u8],
    ) -> io::Result<()> {
        // Pad with one-byte literals, so that the next loops run on whole vectors.
        heads.tags[count..count + 32].fill(0);
        let padded = count.next_multiple_of(32);
        for (total, &tag) in totals[1..=padded].iter_mut().zip(&heads.tags) {
            *total = output_len(tag.into()) | u32::from(input_len(tag)) << 16;
        }
        k.prefix_sum(&mut totals[1..=padded], 0, 0);
        let output = (totals[count] & 0xffff) as usize;
        let (input, rest) = self.input.split_at((totals[count] >> 16) as usize);
        self.check_room(output)?;

        let scratch = self.size + LONGEST;
        let written = self.written as u32;
        let mut faults = 0;
        // With equal lengths, the loop has no bounds checks and vectorises.
        let [tags, seconds, thirds] =
            [&heads.tags[..padded], &heads.seconds[..padded], &heads.thirds[..padded]];
        let [befores, afters] = [&totals[..padded], &totals[1..=padded]];
        let [sources, targets] = [&mut sources[..padded], &mut targets[..padded]];
        for index in 0..padded {
            let [tag, second, third] = [tags[index], seconds[index], thirds[index]].map(u32::from);
            let offset = if tag & 3 == 1 { tag >> 5 } else { third } << 8 | second;
            let len = afters[index].wrapping_sub(befores[index]) & 0xffff;
            let target = written + (befores[index] & 0xffff);
            let is_match = tag & 3 != 0;
            let literal = scratch as u32 + 1 + (befores[index] >> 16);
            let source = if is_match { target.wrapping_sub(offset) } else { literal };
            let is_rare = (len > COPY as u32) | is_match & (offset < len);
            faults |= u32::from(is_match & (offset.wrapping_sub(1) >= target));
            sources[index] = source | if is_rare { RARE } else { 0 };
            targets[index] = target;
        }
        if faults != 0 {
            return Err(bad_offset());
        }

        buffer[scratch..scratch + input.len()].copy_from_slice(input);
        let last = buffer.len() - COPY;
        for (&source, &target) in sources[..count].iter().zip(&targets[..count]) {
            let (source, target) = (source as usize, target as usize);
            if source <= last && target <= last {
                buffer.copy_within(source..source + COPY, target);
            } else {
                k.repeat(buffer, source - RARE as usize, target);
            }
        }
        self.input = rest;
        self.written += output;
        Ok(())
    }

    /// Carries out elements one by one, until [`SHORT_RUN`] in a row have been short.
    #[inline(always)]
    fn copy_singly(
        &mut self,
        k: impl SnappyKernels,
        buffer: &mut [u8],
        wanted: usize,
    ) -> io::Result<()> {
        let mut run = 0;
        while (run < SHORT_RUN || self.input.len() < 2 * LONGEST)
            && self.written < wanted
            && let Some(&tag) = self.input.split_off_first()
        {
            run = if is_short(tag) { run + 1 } else { 0 };
            let upper = usize::from(tag >> 2);
            if tag & 3 == 0 {
                let len = self.literal_len(tag)?;
                self.copy_literal(len, buffer)?;
                continue;
            }
            let offset = match tag & 3 {
                1 => upper >> 3 << 8 | self.number(1)?,
                2 => self.number(2)?,
                _ => self.number(4)?,
            };
            let len = output_len(tag.into()) as usize;
            self.check_room(len)?;
            if offset == 0 || offset > self.written {
                return Err(bad_offset());
            }
            k.repeat(buffer, self.written - offset, self.written);
            self.written += len;
        }
        Ok(())
    }

    #[inline(always)]
    fn copy_literal(&mut self, len: usize, buffer: &mut [u8]) -> io::Result<()> {
        self.check_room(len)?;
        let out = &mut buffer[self.written..];
        match self.input.first_chunk::<LONGEST>() {
            Some(padded) if len <= LONGEST => out[..LONGEST].copy_from_slice(padded),
            _ => copy_exactly(self.input.get(..len).ok_or_else(cut_off)?, &mut out[..len]),
        }
        self.input = &self.input[len..];
        self.written += len;
        Ok(())
    }

    /// Consumes any length bytes after a literal's `tag`, and returns the length.
    #[inline(always)]
    fn literal_len(&mut self, tag: u8) -> io::Result<usize> {
        let upper = usize::from(tag >> 2);
        Ok(if upper < 60 { upper } else { self.number(upper - 59)? }.saturating_add(1))
    }

    /// Consumes a little-endian number of `len` bytes.
    #[inline(always)]
    fn number(&mut self, len: usize) -> io::Result<usize> {
        let bytes = self.input.split_off(..len).ok_or_else(cut_off)?;
        Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    #[inline(always)]
    fn check_room(&self, len: usize) -> io::Result<()> {
        if len > self.size - self.written {
            return Err(corrupt("the block holds more bytes than it declares"));
        }
        Ok(())
    }
}

/// Returns the bytes of output of a match, or of a short literal.
#[inline(always)]
fn output_len(tag: u32) -> u32 {
    if tag & 3 == 1 { (tag >> 2 & 7) + 4 } else { (tag >> 2) + 1 }
}

fn bad_offset() -> io::Error {
    corrupt("a match starts outside the output")
}

fn cut_off() -> io::Error {
    corrupt("the block ends within an element")
}

#[cfg(test)]
mod tests;
