//! Decodes the RLE/bit-packing hybrid into integers, dictionary entries or a bitmap.

use crate::base::error::{Error, Result};
use crate::base::kernel::{Kernels, dispatch, low_bits, ones, read_bits, zero_padded};
use crate::base::sizes::{check_bits_of, narrow};
use crate::base::types::{Bitmap, Bytes};
use crate::format::encoding::{Unsigned, fill_padded, varint};

/// The largest bit width of dictionary keys for which [`Decoder::look_up`] is faster than unpacking
/// and looking up in separate loops. In a larger dictionary most lookups miss the cache, and a
/// shorter loop keeps more of those loads in flight.
pub(crate) const FUSED_WIDTH: usize = 14;

/// Decodes values of up to 32 bits.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    position: Position,
}

/// The decoder's state. Hot loops work on a local copy, which the compiler keeps in registers.
#[derive(Debug, Clone, Copy)]
struct Position {
    width: usize,
    /// The byte offset of the next run's header.
    next_header: usize,
    run: RunKind,
    /// Values left in `run`.
    left: usize,
}

#[derive(Debug, Clone, Copy)]
enum RunKind {
    /// An RLE run of this value.
    Repeat(u32),
    /// A bit-packed run, whose next value starts at this bit of the data.
    Packed { bit: usize },
}

impl Decoder {
    /// Creates a decoder for `data`, whose values are `width` bits wide.
    ///
    /// # Errors
    ///
    /// `Corrupt` if `width` is more than 32.
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        ensure!(width <= 32, Corrupt, "a bit width of {width} is more than 32");
        check_bits_of(&data)?;
        let position = Position { width, next_header: 0, run: RunKind::Repeat(0), left: 0 };
        Ok(Self { data, position })
    }

    /// Fills `out` with the next values.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first or a repeated value is too wide, and `Misuse` if `T` is
    /// narrower than the values.
    pub fn read<T: Unsigned>(&mut self, out: &mut [T]) -> Result<()> {
        ensure!(
            self.position.width <= size_of::<T>() * 8,
            Misuse,
            "the output type is narrower than the values"
        );
        self.read_padded(out.len(), out)
    }

    /// Skips `count` values. Bit-packed runs are skipped without being unpacked.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first, or a repeated value is too wide.
    pub fn skip(&mut self, mut count: usize) -> Result<()> {
        /// The longest bit-packed run with a one-byte header, at which most writers end a run.
        const GROUPS: usize = 63;
        let stride = 1 + GROUPS * self.position.width;
        while count > 0 {
            count -= self.take(count)?.1;
            // With a fixed stride, the processor fetches many headers at once. Otherwise each header
            // of a page that is not in the CPU's cache would wait for the one before.
            while count >= GROUPS * 8
                && let Some(run) = self.data.get(self.position.next_header..)
                && run.len() >= stride
                && usize::from(run[0]) == GROUPS << 1 | 1
            {
                self.position.next_header += stride;
                count -= GROUPS * 8;
            }
        }
        Ok(())
    }

    /// If the next value is in an RLE run, returns the value and how many repeats are left.
    pub(crate) fn peek_repeat(&mut self) -> Result<Option<(u32, usize)>> {
        Ok(match self.take(0)?.0 {
            RunKind::Repeat(value) => Some((value, self.position.left)),
            RunKind::Packed { .. } => None,
        })
    }

    /// Reads `count` values into the start of `out`, and may overwrite the rest of `out`. That
    /// slack lets even short runs use whole SIMD stores.
    pub(crate) fn read_padded<T: Unsigned>(&mut self, count: usize, out: &mut [T]) -> Result<()> {
        dispatch!(k => {
            let data = &self.data[..];
            let mut position = self.position;
            let mut done = 0;
            while done < count {
                let (run, len) = position.take(data, count - done)?;
                let out = &mut out[done..];
                match run {
                    RunKind::Repeat(value) => fill_padded(T::truncate(value.into()), len, out),
                    RunKind::Packed { bit } => k.unpack(data, bit, position.width, len, out),
                }
                done += len;
            }
            self.position = position;
            Ok(())
        })
    }

    /// Reads `count` dictionary keys, and writes the entry of each to `out`. The rest of `out` may
    /// be overwritten.
    ///
    /// Unpacking and lookup are fused, which suits medium-sized dictionaries. There, the load and the
    /// store of each lookup are the bottleneck and hide the cost of unpacking. (Small dictionaries
    /// are shuffled in registers instead.) The lookup's bounds check also validates the key.
    pub(crate) fn look_up<const N: usize>(
        &mut self,
        entries: &[[u8; N]],
        count: usize,
        out: &mut [[u8; N]],
    ) -> Result<()> {
        dispatch!(_k => {
            let data = &self.data[..];
            let mut position = self.position;
            let mut done = 0;
            while done < count {
                let (run, len) = position.take(data, count - done)?;
                let out = &mut out[done..];
                let outcome = match run {
                    RunKind::Repeat(key) => match entries.get(key as usize) {
                        Some(&entry) => {
                            fill_padded(entry, len, out);
                            Ok(())
                        }
                        None => Err(key as usize),
                    },
                    RunKind::Packed { bit } => {
                        look_up_packed(data, bit, position.width, entries, &mut out[..len])
                    }
                };
                outcome.map_err(|key| unknown_key(key, entries.len()))?;
                done += len;
            }
            self.position = position;
            Ok(())
        })
    }

    /// Appends `count` one-bit values to `out`. Bit-packed runs already have a bitmap's layout.
    ///
    /// Most RLE runs in a page have the same value: present, or null in a sparse column. So the
    /// first RLE run's value is written to all the remaining bits, and later runs flip only the
    /// bits that differ.
    pub(crate) fn read_bits(&mut self, count: usize, out: &mut Bitmap) -> Result<()> {
        dispatch!(_k => {
            let mut at = out.grow(count);
            let end = out.len();
            let data = &self.data[..];
            let mut position = Position { width: 1, ..self.position };
            let mut usual = None;
            while at < end {
                let (run, len) = position.take(data, end - at)?;
                match run {
                    RunKind::Repeat(value) if usual == Some(value) => {}
                    RunKind::Repeat(value) if usual.is_none() => {
                        usual = Some(value);
                        if value == 1 {
                            out.set_range(at..end);
                        }
                    }
                    RunKind::Repeat(_) => out.flip_range(at..at + len),
                    RunKind::Packed { bit } if len <= 64 => {
                        let background = if usual == Some(1) { low_bits(len) } else { 0 };
                        out.flip_word(at, read_bits(data, bit, len) ^ background);
                    }
                    RunKind::Packed { bit } => out.write_bytes(at, data, bit..bit + len),
                }
                at += len;
            }
            self.position = position;
            Ok(())
        })
    }

    /// Consumes `mask.len()` values, and writes the selected ones to `out`. Each is extracted
    /// separately, which suits sparse masks.
    pub(crate) fn pick(&mut self, mask: &Bitmap, out: &mut [u32]) -> Result<()> {
        // `run` covers the positions `start..end` of the mask.
        let width = self.position.width;
        let mut run = self.position.run;
        let mut start = 0;
        let mut end = 0;
        let mut picked = 0;
        for (index, &word) in mask.words().iter().enumerate() {
            for position in ones(word).map(|bit| index * 64 + bit) {
                while position >= end {
                    let (next, len) = self.take(mask.len() - end)?;
                    run = next;
                    start = end;
                    end += len;
                }
                out[picked] = match run {
                    RunKind::Repeat(value) => value,
                    RunKind::Packed { bit } => {
                        read_bits(&self.data, bit + (position - start) * width, width) as u32
                    }
                };
                picked += 1;
            }
        }
        self.skip(mask.len() - end)
    }

    #[inline(always)]
    fn take(&mut self, most: usize) -> Result<(RunKind, usize)> {
        self.position.take(&self.data, most)
    }
}

impl Position {
    /// Consumes up to `most` values of the current run, or of the next if none are left. Returns
    /// the run as it was before, and the number of values consumed.
    #[inline(always)]
    fn take(&mut self, data: &[u8], most: usize) -> Result<(RunKind, usize)> {
        while self.left == 0 {
            self.start_run(data)?;
        }
        let run = self.run;
        let len = self.left.min(most);
        self.left -= len;
        if let RunKind::Packed { bit } = &mut self.run {
            *bit += len * self.width;
        }
        Ok((run, len))
    }

    #[inline(always)]
    fn start_run(&mut self, data: &[u8]) -> Result<()> {
        if self.width == 0 {
            // Every value is zero, and some writers leave out the header that says so.
            self.left = usize::MAX;
            return Ok(());
        }
        let header = match data.get(self.next_header) {
            // Fast path: nearly every bit-packed run has a one-byte header.
            Some(&short) if short & 0x81 == 1 => {
                self.next_header += 1;
                short.into()
            }
            _ => varint::read(data, &mut self.next_header)?,
        };
        let count = (header >> 1).min(u32::MAX.into());
        let start = self.next_header;
        if header & 1 == 1 {
            self.run = RunKind::Packed { bit: start * 8 };
            self.left = narrow(count * 8);
            self.next_header = narrow(start as u64 + count * self.width as u64);
            if self.next_header > data.len() {
                // Some writers do not pad the last group.
                self.left = (data.len() - start) * 8 / self.width;
            }
        } else {
            let size = self.width.div_ceil(8);
            self.next_header += size;
            if self.next_header > data.len() {
                return Err(varint::ended());
            }
            let word = data[start..].first_chunk().copied();
            let word = word.unwrap_or_else(|| zero_padded(data, start));
            let value = u64::from_le_bytes(word) & low_bits(size * 8);
            if value > low_bits(self.width) {
                return Err(too_wide(value, self.width));
            }
            self.run = RunKind::Repeat(value as u32);
            self.left = narrow(count);
        }
        Ok(())
    }
}

#[cold]
pub(crate) fn unknown_key(key: usize, entries: usize) -> Error {
    error!(Corrupt, "dictionary key {key} is out of range ({entries} entries)")
}

/// Unpacks keys from bit `start` on, and fills `out` with their entries. A key that is out of range
/// is returned as the error.
#[inline(always)]
fn look_up_packed<T: Copy>(
    data: &[u8],
    start: usize,
    width: usize,
    entries: &[T],
    out: &mut [T],
) -> Result<(), usize> {
    let mask = low_bits(width);
    let mut done = 0;
    // Eight keys fill a whole number of bytes. At these widths, one 64-bit load holds four keys at
    // whichever bit they start.
    if width <= FUSED_WIDTH || width == 16 {
        let mut rest = &data[start / 8..];
        let mut padded;
        for group in out.as_chunks_mut::<8>().0 {
            if rest.len() < 24 {
                // Copy the last bytes to a padded buffer, so that the same loads stay in bounds.
                padded = zero_padded::<48>(rest, 0);
                rest = &padded;
            }
            let window = &rest[..24];
            for (half, slots) in group.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let bit = start % 8 + half * 4 * width;
                let word: u64 = bytemuck::pod_read_unaligned(&window[bit / 8 % 16..][..8]);
                let mut keys = word >> (bit % 8);
                for slot in slots {
                    let key = narrow(keys & mask);
                    *slot = *entries.get(key).ok_or(key)?;
                    keys >>= width;
                }
            }
            rest = &rest[width..];
            done += 8;
        }
    }
    for (slot, index) in out[done..].iter_mut().zip(done..) {
        let key = narrow(read_bits(data, start + index * width, width));
        *slot = *entries.get(key).ok_or(key)?;
    }
    Ok(())
}

#[cold]
fn too_wide(value: u64, width: usize) -> Error {
    error!(Corrupt, "the repeated value {value} does not fit its {width} bits")
}
