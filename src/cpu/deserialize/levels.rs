//! Decodes a page's repetition and definition levels into bitmaps.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::types::{Bitmap, BufferMut, Bytes};
use crate::format::encoding::{Encoding, bit_packed, bit_width, hybrid_rle};
use crate::format::page::Page;
use crate::model::column::Levels;

/// How many levels are decoded at a time, so that a false count in a page header cannot cause a
/// large allocation.
pub(super) const BLOCK: usize = 32 << 10;

/// Counts the rows that start in a data page.
pub(crate) fn rows_starting_in(page: &Page) -> Result<u64> {
    count_rows(page, true).map_err(|error| page.header().locate(error))
}

/// As [`rows_starting_in`], but fails if the page continues a row of the page before.
pub(crate) fn whole_rows_in(page: &Page) -> Result<u64> {
    count_rows(page, false).map_err(|error| page.header().locate(error))
}

fn count_rows(page: &Page, may_start_inside_row: bool) -> Result<u64> {
    let header = page.header();
    let max = header.column().max_repetition_level();
    let [encoding, _] = header.level_encodings();
    let mut decoder = LevelDecoder::new(page.repetition_levels(), encoding, max)?;
    let mut rows = header.num_values();
    for start in (0..header.num_values()).step_by(BLOCK) {
        let levels = decoder.read(BLOCK.min(header.num_values() - start), max)?;
        let Some(continues) = levels.above(0) else { continue };
        let starts_inside_row = start == 0 && continues.get(0);
        ensure!(
            may_start_inside_row || !starts_inside_row,
            Unsupported,
            "the page starts inside a row"
        );
        rows -= continues.count_ones();
    }
    Ok(rows as u64)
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

    /// Skips the next `count` levels if one RLE run of `level` covers them. Returns `true` if so.
    fn skip_if_all(&mut self, level: u8, count: usize) -> Result<bool> {
        let Self::Hybrid(decoder) = self else { return Ok(false) };
        let is_run = |(value, len)| value == u32::from(level) && len >= count;
        let are_all = count > 0 && decoder.peek_repeat()?.is_some_and(is_run);
        if are_all {
            decoder.skip(count)?;
        }
        Ok(are_all)
    }

    pub(super) fn read(&mut self, count: usize, max: u8) -> Result<Levels> {
        if max == 0 || self.skip_if_all(max, count)? {
            return Ok(Levels::repeated(max, max, count));
        }
        self.decode(count, 0..max)
    }

    /// Decodes only the bitmap of entries at level `max`, or no bitmap if one RLE run shows that
    /// all are. Most nullable leaves have no nulls, and so cost no more than required leaves.
    pub(super) fn read_flat(&mut self, count: usize, max: u8) -> Result<Levels> {
        if max == 0 || self.skip_if_all(max, count)? {
            return Ok(Levels::default());
        }
        self.decode(count, max - 1..max)
    }

    /// Decodes `count` levels into one bitmap for each of `floors`, set where the level is higher.
    fn decode(&mut self, count: usize, floors: Range<u8>) -> Result<Levels> {
        let max = floors.end;
        let mut levels = BufferMut::<u8>::default();
        match self {
            Self::Hybrid(decoder) if max == 1 => {
                let mut plane = Bitmap::default();
                decoder.read_bits(count, &mut plane)?;
                return Ok(Levels(vec![plane]));
            }
            Self::Hybrid(decoder) => decoder.read_padded(count, levels.grow_padded(count))?,
            Self::BitPacked(decoder) => decoder.read(levels.grow(count))?,
        }
        Levels::from_numbers(&levels, floors).map_err(|level| {
            error!(Corrupt, "a level is {level}, but the column's highest is {max}")
        })
    }
}
