//! A leaf's repetition levels, definition levels and values: the form between pages and columns.
//!
//! Levels are held as bitmaps, not as numbers. Validity, list offsets and row selections then come
//! from bit operations on whole words, and one loop serves both top-level and nested leaves.

use std::ops::Range;
use std::sync::Arc;

use super::Column;
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::types::Bitmap;

/// The repetition or definition levels of some entries. Bitmap `n` has a set bit for each entry
/// whose level is greater than `n`:
///
/// ```text
/// levels, with a maximum of 2    0 2 1 2
/// bitmap 0 (level > 0)           0 1 1 1
/// bitmap 1 (level > 1)           0 1 0 1
/// ```
///
/// If the maximum is 1, the bit-packed levels already are the only bitmap. A leaf that is read
/// without its enclosing structs keeps only the last bitmap, and may have none if there are no
/// nulls.
#[derive(Debug, Clone, Default)]
pub(crate) struct Levels(pub(crate) Vec<Bitmap>);

impl Levels {
    pub(crate) fn new(max: u8) -> Self {
        Self(vec![Bitmap::default(); max.into()])
    }

    /// Makes `len` entries that all have the same `level`.
    pub(crate) fn repeated(level: u8, max: u8, len: usize) -> Self {
        Self((0..max).map(|floor| Bitmap::filled(level > floor, len)).collect())
    }

    /// Converts numeric `levels` to one bitmap for each level in `floors`. `floors.end` is the
    /// maximum level. If any level exceeds the maximum, the error is the highest one.
    pub(crate) fn from_numbers(levels: &[u8], floors: Range<u8>) -> Result<Self, u8> {
        match dispatch!(_k => levels.iter().fold(0, |highest, &level| level.max(highest))) {
            highest if highest > floors.end => Err(highest),
            _ => Ok(Self(
                floors.map(|floor| Bitmap::testing(levels, |level| level > floor)).collect(),
            )),
        }
    }

    /// Marks the entries whose level exceeds `level`. `None` if `level` is the maximum.
    pub(crate) fn above(&self, level: usize) -> Option<&Bitmap> {
        self.0.get(level)
    }

    /// Marks the entries whose level is at least `level`. `None` if `level` is zero.
    pub(crate) fn at_least(&self, level: usize) -> Option<&Bitmap> {
        self.above(level.checked_sub(1)?)
    }

    /// Marks the entries at the maximum level. `None` if there are no bitmaps, so that all entries
    /// are.
    pub(crate) fn at_max(&self) -> Option<&Bitmap> {
        self.0.last()
    }

    /// Validates repetition levels. Returns `true` if every entry that continues a list at `depth`
    /// is set in `items`, and so is the entry before. A null or empty list cannot be continued.
    pub(crate) fn continue_only(&self, depth: usize, items: &Bitmap) -> bool {
        let mut carry = 0;
        let mut faults = 0;
        for (&continues, &is_item) in
            self.at_least(depth).map_or(&[][..], Bitmap::words).iter().zip(items.words())
        {
            faults |= continues & !(is_item & (is_item << 1 | carry));
            carry = is_item >> 63;
        }
        faults == 0
    }

    /// As [`Self::continue_only`], but a null entry may also continue a null list. DuckDB writes a
    /// null fixed-size array that way, with one entry for each item. `lists` marks the entries
    /// whose list is not null.
    pub(crate) fn continue_or_pad(&self, depth: usize, items: &Bitmap, lists: &Bitmap) -> bool {
        let is_padding = |entry: usize| entry > 0 && !lists.get(entry) && !lists.get(entry - 1);
        let is_item = |entry: usize| entry > 0 && items.get(entry) && items.get(entry - 1);
        let mut continuing = self.at_least(depth).into_iter().flat_map(Bitmap::ones);
        continuing.all(|entry| is_item(entry) || is_padding(entry))
    }

    /// Appends the entries of `other` in `range`. With a `mask`, appends only the selected ones.
    pub(crate) fn extend(&mut self, other: &Self, range: Range<usize>, mask: Option<&Bitmap>) {
        for (plane, other) in self.0.iter_mut().zip(&other.0) {
            match mask.map(|mask| other.slice(range.clone()).filter(mask)) {
                Some(kept) => plane.extend_from(&kept, 0..kept.len()),
                None => plane.extend_from(other, range.clone()),
            }
        }
    }

    pub(crate) fn filter(&self, mask: &Bitmap) -> Self {
        Self(self.0.iter().map(|plane| plane.filter(mask)).collect())
    }

    /// Counts the entries at each level, given their total number. Empty if the maximum is zero.
    pub(crate) fn histogram(&self, entries: usize) -> Vec<i64> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let above = self.0.iter().map(Bitmap::count_ones);
        let at_least = Vec::from_iter([entries].into_iter().chain(above).chain([0]));
        at_least.array_windows().map(|[this, next]| (this - next) as i64).collect()
    }

    /// Appends each entry's level as a number, or nothing if the maximum is zero.
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + self.0.first().map_or(0, Bitmap::len), 0);
        dispatch!(k => for plane in &self.0 {
            let (groups, rest) = out[start..].as_chunks_mut::<8>();
            // `pdep` turns eight bits into eight bytes, so one addition updates eight levels.
            let spread = |byte: u8| k.pdep(byte.into(), 0x0101_0101_0101_0101);
            for (group, &byte) in groups.iter_mut().zip(plane.as_bytes()) {
                *group = (u64::from_le_bytes(*group) + spread(byte)).to_le_bytes();
            }
            for (level, bit) in rest.iter_mut().zip(groups.len() * 8..) {
                *level += u8::from(plane.get(bit));
            }
        });
    }
}

/// Some rows of one leaf. The levels have an entry for each value, null or empty list. `values`
/// holds only the non-null values.
#[derive(Debug, Clone)]
pub(crate) struct LeafBatch {
    pub(crate) rows: usize,
    pub(crate) entries: usize,
    pub(crate) repetition: Levels,
    pub(crate) definition: Levels,
    pub(crate) values: Column,
    /// When writing values that came as dictionary keys, the dictionary that the keys refer to.
    pub(crate) source_dictionary: Option<Arc<Column>>,
}

impl LeafBatch {
    /// Returns the rows that `mask` selects.
    pub(crate) fn filter(&self, mask: &Bitmap) -> Result<Self> {
        // In a list a row has several entries, so repeat each row's bit for all of them.
        let stretched =
            self.repetition.above(0).map(|continues| mask.stretch(&!continues.clone(), false));
        let entries = stretched.as_ref().unwrap_or(mask);
        let values = match self.definition.at_max() {
            Some(present) => self.values.filter(&entries.filter(present))?,
            None => self.values.filter(entries)?,
        };
        let repetition = self.repetition.filter(entries);
        let definition = self.definition.filter(entries);
        Ok(Self {
            rows: mask.count_ones(),
            entries: entries.count_ones(),
            repetition,
            definition,
            values,
            source_dictionary: None,
        })
    }

    /// Returns the `entries`, which must be whole rows. `first_value` is the index of their first
    /// value.
    #[cfg(feature = "content_defined")]
    pub(crate) fn slice(&self, entries: Range<usize>, first_value: usize) -> Self {
        let slice = |levels: &Levels| {
            Levels(levels.0.iter().map(|plane| plane.slice(entries.clone())).collect())
        };
        Self {
            rows: self.rows_in(entries.clone()),
            entries: entries.len(),
            repetition: slice(&self.repetition),
            definition: slice(&self.definition),
            values: self.values.sliced(first_value..first_value + self.values_in(entries.clone())),
            source_dictionary: None,
        }
    }

    /// Converts a leaf outside lists to a flat column, which is null wherever the leaf or an
    /// enclosing struct is null.
    pub(crate) fn to_flat(&self) -> Result<Column> {
        let values = self.values.clone().into_flat()?;
        Ok(match self.definition.at_max() {
            Some(present) => values.spread(present.clone())?,
            None => values,
        })
    }

    /// Skips `rows` rows from the row that starts at `entry`. Returns the first entry of the row
    /// reached, or the number of entries if the batch ends first.
    pub(crate) fn entry_after(&self, entry: usize, rows: usize) -> usize {
        match self.repetition.above(0) {
            Some(continues) => continues.find(false, entry, rows).unwrap_or(self.entries),
            None => self.entries.min(entry + rows),
        }
    }

    pub(crate) fn rows_in(&self, entries: Range<usize>) -> usize {
        entries.len()
            - self.repetition.above(0).map_or(0, |continues| continues.count_ones_in(entries))
    }

    pub(crate) fn values_in(&self, entries: Range<usize>) -> usize {
        self.definition.at_max().map_or(entries.len(), |present| present.count_ones_in(entries))
    }
}
