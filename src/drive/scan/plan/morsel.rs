//! The unit of work.

use std::ops::Range;

use crate::format::indexes::PageLocation;
use crate::model::selection::RowSelection;

/// A slice of a plan, as plain data. Any [`Reader`](crate::scan::Reader) made from the same scan of the
/// same file can run it alone, on any thread or in another process.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Morsel {
    pub(crate) parts: Vec<Part>,
    /// Which of the rows given to [`Scan::take`](crate::scan::Scan::take) it yields, if those are out of
    /// order.
    pub(crate) picks: Option<Range<usize>>,
}

/// A morsel's share of one row group.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Part {
    pub(crate) row_group: usize,
    /// The number in the file of the row group's first row.
    pub(crate) first_row: u64,
    /// The stretch of the row group in which no other part has rows.
    pub(crate) span: Range<u64>,
    pub(crate) rows: RowSelection,
    /// One for each leaf that the scan reads, in order.
    pub(crate) chunks: Vec<ChunkPart>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ChunkPart {
    pub(crate) leaf: usize,
    /// The whole chunk; or, if `pages` are listed, what comes before its first data page.
    pub(crate) bytes: Range<u64>,
    pub(crate) pages: Option<Vec<PageLocation>>,
}

impl Part {
    /// How many compressed bytes it may read.
    pub(crate) fn bytes(&self) -> u64 {
        self.byte_ranges().map(|range| range.end - range.start).fold(0, u64::saturating_add)
    }

    pub(crate) fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.chunks.iter().flat_map(ChunkPart::byte_ranges).filter(|range| !range.is_empty())
    }
}

impl ChunkPart {
    /// `bytes`, and then the range of each listed page.
    pub(crate) fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        let pages = self.pages.iter().flatten().map(PageLocation::byte_range);
        [self.bytes.clone()].into_iter().chain(pages)
    }
}

impl Morsel {
    /// How many rows it reads, before any filter.
    pub fn num_rows(&self) -> u64 {
        self.parts.iter().fold(0, |rows, part| rows.saturating_add(part.rows.count()))
    }

    /// The number in the file of the first row that it reads.
    pub fn first_row(&self) -> u64 {
        self.parts
            .first()
            .map_or(0, |part| part.first_row.saturating_add(part.rows.next_from(0).unwrap_or(0)))
    }

    /// How many compressed bytes it may read.
    pub(crate) fn bytes(&self) -> u64 {
        self.parts.iter().map(Part::bytes).fold(0, u64::saturating_add)
    }

    /// Its row groups, each with the rows read of it, numbered from that row group's first.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = (usize, &RowSelection)> {
        self.parts.iter().map(|part| (part.row_group, &part.rows))
    }

    /// The chunks, dictionaries and pages that it may read.
    pub fn byte_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.parts.iter().flat_map(Part::byte_ranges)
    }
}
