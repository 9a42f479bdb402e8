//! Ranges of a file that are already in memory, addressed by file offset.

use std::collections::BTreeMap;
use std::ops::Range;
use std::{fmt, io};

use super::source::Source;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;

/// The bytes that a caller has handed to code that does no IO, in pieces that may overlap.
pub(crate) struct SuppliedBytes {
    file_size: u64,
    /// Keyed by offset. No piece lies within another.
    pieces: BTreeMap<u64, Bytes>,
}

impl SuppliedBytes {
    pub(crate) fn new(file_size: u64) -> Self {
        Self { file_size, pieces: BTreeMap::new() }
    }

    pub(crate) fn insert(&mut self, offset: u64, bytes: Bytes) {
        let end_of = |start: u64, piece: &Bytes| start.saturating_add(piece.len() as u64);
        let end = end_of(offset, &bytes);
        let before = self.pieces.range(..=offset).next_back();
        if end == offset || before.is_some_and(|(&start, piece)| end_of(start, piece) >= end) {
            return;
        }
        let is_inside = |&start: &u64, piece: &mut Bytes| end_of(start, piece) <= end;
        self.pieces.extract_if(offset..end, is_inside).for_each(drop);
        self.pieces.insert(offset, bytes);
    }

    /// Keeps only the pieces whose ranges `is_needed` accepts.
    pub(crate) fn retain(&mut self, is_needed: impl Fn(Range<u64>) -> bool) {
        self.pieces.retain(|&start, piece| is_needed(start..start + piece.len() as u64));
    }

    /// Returns the part of `range` that lies within the file.
    pub(crate) fn clip(&self, range: Range<u64>) -> Range<u64> {
        range.start.min(self.file_size)..range.end.min(self.file_size)
    }

    /// Returns the bytes of `range`, clipped to the file, or `None` if any have not been supplied.
    pub(crate) fn get(&self, range: Range<u64>) -> Option<Bytes> {
        let mut rest = self.clip(range);
        let mut found = Vec::new();
        while !rest.is_empty() {
            let (&start, piece) = self.pieces.range(..=rest.start).next_back()?;
            let inside = narrow(rest.start - start)..narrow(rest.end - start).min(piece.len());
            if inside.is_empty() {
                return None;
            }
            rest.start += inside.len() as u64;
            found.push(piece.slice(inside));
        }
        if found.len() == 1 { found.pop() } else { Some(found.concat().into()) }
    }
}

impl fmt::Debug for SuppliedBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.pieces.iter().map(|(&start, piece)| start..start + piece.len() as u64);
        f.debug_list().entries(ranges).finish()
    }
}

/// A source that holds one range of a file in memory, addressed by offsets in the whole file.
#[derive(Debug, Clone)]
pub struct Region {
    offset: u64,
    bytes: Bytes,
}

impl Region {
    pub(crate) fn new(offset: u64, bytes: Bytes) -> Self {
        Self { offset, bytes }
    }
}

impl Source for Region {
    fn size(&self) -> io::Result<u64> {
        Ok(self.offset + self.bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64))?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let start = range.start.checked_sub(self.offset).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.bytes.read_range(start..range.end.saturating_sub(self.offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_exactly_what_has_been_supplied() {
        let mut rng = fastrand::Rng::with_seed(1);
        let file = Bytes::from_iter(0..100);
        let mut stretch = || {
            let start = rng.usize(..100);
            start..(start + rng.usize(..30)).min(100)
        };
        for _ in 0..200 {
            let mut supplied = SuppliedBytes::new(100);
            let mut held = [false; 100];
            for _ in 0..12 {
                let new = stretch();
                supplied.insert(new.start as u64, file.slice(new.clone()));
                held[new].fill(true);
                let wanted = stretch();
                let is_held = held[wanted.clone()].iter().all(|&held| held);
                let expected = is_held.then(|| file.slice(wanted.clone()));
                assert_eq!(supplied.get(wanted.start as u64..wanted.end as u64), expected);
            }
        }
    }
}
