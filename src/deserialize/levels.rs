//! Levels as bitmaps, which turns nesting into word-wide bit operations.

use std::ops::Range;

use crate::encoding::{Encoding, bit_packed, bit_width, hybrid_rle};
use crate::error::Result;
use crate::kernel::dispatch;
use crate::types::{Bitmap, BufferMut, Bytes};

/// One bitmap for each level below the maximum, saying which entries exceed it. One-bit levels
/// already are their only bitmap.
#[derive(Debug, Clone, Default)]
pub(crate) struct Levels(Vec<Bitmap>);

impl Levels {
    pub(super) fn new(max: u8) -> Self {
        Self(vec![Bitmap::default(); max.into()])
    }

    /// Which entries exceed `level`, or `None` if that is the maximum.
    pub(crate) fn above(&self, level: usize) -> Option<&Bitmap> {
        self.0.get(level)
    }

    /// Which entries reach `level`, or `None` if that is zero.
    pub(super) fn at_least(&self, level: usize) -> Option<&Bitmap> {
        self.above(level.checked_sub(1)?)
    }

    /// Which entries are at the maximum, or `None` if that is zero.
    pub(crate) fn at_max(&self) -> Option<&Bitmap> {
        self.0.last()
    }

    /// Appends the entries `range` of `other`, or those of them that `mask` selects.
    pub(super) fn extend(&mut self, other: &Self, range: Range<usize>, mask: Option<&Bitmap>) {
        for (plane, other) in self.0.iter_mut().zip(&other.0) {
            match mask.map(|mask| other.slice(range.clone()).filter(mask)) {
                Some(kept) => plane.extend_from(&kept, 0..kept.len()),
                None => plane.extend_from(other, range.clone()),
            }
        }
    }

    pub(super) fn filter(&self, mask: &Bitmap) -> Self {
        Self(self.0.iter().map(|plane| plane.filter(mask)).collect())
    }

    /// Appends each entry's level as a number, or nothing if the maximum is zero.
    pub(super) fn append_to(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + self.0.first().map_or(0, Bitmap::len), 0);
        for plane in &self.0 {
            for (levels, &word) in out[start..].chunks_mut(64).zip(plane.words()) {
                levels
                    .iter_mut()
                    .enumerate()
                    .for_each(|(bit, level)| *level += (word >> bit & 1) as u8);
            }
        }
    }
}

pub(super) enum LevelDecoder {
    Hybrid(hybrid_rle::Decoder),
    BitPacked(bit_packed::Decoder),
}

impl LevelDecoder {
    pub(super) fn new(data: &Bytes, encoding: Encoding, max: u8) -> Result<Self> {
        let width = bit_width(max.into());
        match encoding {
            Encoding::BitPacked if max > 0 => {
                bit_packed::Decoder::new(data.clone(), width).map(Self::BitPacked)
            }
            _ => hybrid_rle::Decoder::new(data.clone(), width).map(Self::Hybrid),
        }
    }

    pub(super) fn read(&mut self, count: usize, max: u8) -> Result<Levels> {
        let mut levels = BufferMut::<u8>::default();
        match self {
            _ if max == 0 => return Ok(Levels::default()),
            Self::Hybrid(decoder) if max == 1 => {
                let mut plane = Bitmap::default();
                decoder.read_bits(count, &mut plane)?;
                return Ok(Levels(vec![plane]));
            }
            Self::Hybrid(decoder) => decoder.read_padded(count, levels.grow_padded(count))?,
            Self::BitPacked(decoder) => decoder.read(levels.grow(count))?,
        }
        let highest = dispatch!(_k => levels.iter().fold(0, |highest, &level| level.max(highest)));
        ensure!(highest <= max, Corrupt, "a level is {highest}, but the column's highest is {max}");
        Ok(Levels((0..max).map(|floor| Bitmap::testing(&levels, |level| level > floor)).collect()))
    }
}
