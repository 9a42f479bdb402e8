use crate::base::error::{Error, Result};
use crate::base::kernel::{Kernels, dispatch, low_bits, ones, read_bits, zero_padded};
use crate::base::sizes::{check_bits_of, narrow};
use crate::base::types::{Bitmap, Bytes};
use crate::format::encoding::{Unsigned, fill_padded, varint};

/// The widest keys that [`Decoder::look_up`] is quick for. With wider ones, lookups mostly miss the
/// cache, and a shorter loop keeps more of them under way.
pub(crate) const FUSED_WIDTH: usize = 14;

/// Decodes values of up to 32 bits.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    position: Position,
}

/// Loops work on a copy of this, which the compiler keeps in registers.
#[derive(Debug, Clone, Copy)]
struct Position {
    width: usize,
    next_header: usize,
    run: RunKind,
    /// Values left in `run`.
    left: usize,
}

#[derive(Debug, Clone, Copy)]
enum RunKind {
    Repeat(u32),
    Packed { bit: usize },
}

impl Decoder {
    /// Starts on `data`, whose values are `width` bits wide.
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

    /// Passes over `count` values. It reads only the header of each run.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first, or a repeated value is too wide.
    pub fn skip(&mut self, mut count: usize) -> Result<()> {
        while count > 0 {
            count -= self.take(count)?.1;
        }
        Ok(())
    }

    /// If a repeat comes next, its value and how many copies are left.
    pub(crate) fn peek_repeat(&mut self) -> Result<Option<(u32, usize)>> {
        Ok(match self.take(0)?.0 {
            RunKind::Repeat(value) => Some((value, self.position.left)),
            RunKind::Packed { .. } => None,
        })
    }

    /// Reads `count` values, and may scribble on the rest of `out`, which is what keeps short runs
    /// on the vector path.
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

    /// Reads `count` keys, and stores the entry of each. It may scribble on the rest of `out`.
    ///
    /// A lookup is a load and a store, and unpacking fits in their shadow. The lookup's own bounds
    /// check is all the validation that a key needs.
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

    /// Appends `count` one-bit values. Packed ones already are a bitmap.
    ///
    /// Most repeats are of one value: present, or in a sparse column null. So the first repeat's
    /// value fills all the rest, and later runs flip only what differs from it.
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

    /// Passes over `mask.len()` values, and picks out those selected one by one: for sparse masks.
    pub(crate) fn pick(&mut self, mask: &Bitmap, out: &mut [u32]) -> Result<()> {
        // `run` holds the values `start..end` of those that the mask covers.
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
    /// Up to `most` values of the current run.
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
            // Nearly every packed run has such a header.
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

/// Fills `out` with the entries of the keys from bit `start` on, or returns a key that has none.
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
    // Eight keys fill whole bytes, and one load holds four of them wherever they start.
    if width <= FUSED_WIDTH || width == 16 {
        let mut rest = &data[start / 8..];
        let mut padded;
        for group in out.as_chunks_mut::<8>().0 {
            if rest.len() < 24 {
                // The last bytes go through the same loop, from a copy with room for its loads.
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
