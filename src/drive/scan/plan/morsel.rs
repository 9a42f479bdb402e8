//! [`Morsel`], the unit of work of a scan, and the parts that make up a morsel.

use std::ops::Range;

use crate::format::indexes::PageLocation;
use crate::model::selection::RowSelection;

/// A piece of a plan, as plain data. Any [`Reader`](crate::scan::Reader) made from the same scan of
/// the same file can run a morsel independently, on any thread or in another process.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Morsel {
    pub(crate) parts: Vec<Part>,
    /// For an out-of-order [`Scan::take`](crate::scan::Scan::take), the positions in the list of
    /// row numbers that this morsel yields.
    pub(crate) picks: Option<Range<usize>>,
}

/// A morsel's share of one row group.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Part {
    pub(crate) row_group: usize,
    /// The row group's first row, numbered from the start of the file.
    pub(crate) first_row: u64,
    /// The range of the row group that this part covers. No other part has rows in this range.
    pub(crate) span: Range<u64>,
    /// The rows to read, numbered from the start of the row group.
    pub(crate) rows: RowSelection,
    /// One for each leaf that the scan reads, in order.
    pub(crate) chunks: Vec<ChunkPart>,
}

/// The bytes of one column chunk that a part needs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ChunkPart {
    pub(crate) leaf: usize,
    /// The whole chunk or, if `pages` are listed, the bytes before the first data page, which hold
    /// any dictionary.
    pub(crate) bytes: Range<u64>,
    pub(crate) pages: Option<Vec<PageLocation>>,
}

impl Part {
    /// Returns an upper bound on the compressed bytes to read.
    pub(crate) fn bytes(&self) -> u64 {
        self.byte_ranges().map(|range| range.end - range.start).fold(0, u64::saturating_add)
    }

    pub(crate) fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.chunks.iter().flat_map(ChunkPart::byte_ranges).filter(|range| !range.is_empty())
    }
}

impl ChunkPart {
    /// Returns `bytes`, and then the range of each listed page.
    pub(crate) fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        let pages = self.pages.iter().flatten().map(PageLocation::byte_range);
        [self.bytes.clone()].into_iter().chain(pages)
    }
}

impl Morsel {
    /// Returns the number of rows that the morsel reads, before any filter.
    pub fn num_rows(&self) -> u64 {
        self.parts.iter().fold(0, |rows, part| rows.saturating_add(part.rows.count()))
    }

    /// Returns the first row that the morsel reads, numbered from the start of the file.
    pub fn first_row(&self) -> u64 {
        self.parts
            .first()
            .map_or(0, |part| part.first_row.saturating_add(part.rows.next_from(0).unwrap_or(0)))
    }

    /// Returns an upper bound on the compressed bytes to read.
    pub(crate) fn bytes(&self) -> u64 {
        self.parts.iter().map(Part::bytes).fold(0, u64::saturating_add)
    }

    /// Returns the index of each of the morsel's row groups, with the rows to read there. The rows
    /// are numbered from the start of the row group.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = (usize, &RowSelection)> {
        self.parts.iter().map(|part| (part.row_group, &part.rows))
    }

    /// Returns the byte ranges of the chunks, dictionaries and pages that the morsel may read.
    pub fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.parts.iter().flat_map(Part::byte_ranges)
    }
}
