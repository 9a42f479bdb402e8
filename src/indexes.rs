//! The page index: where a chunk's pages are, and what each holds.
//!
//! ```
//! let file = marquetry::ParquetFile::open("testdata/trips.parquet")?;
//! let chunk = file.metadata().row_group(0)?.column(0)?;
//! if let (Some(offsets), Some(bounds)) = (file.offset_index(&chunk)?, file.column_index(&chunk)?) {
//!     let statistics = bounds.statistics();
//!     for (index, page) in offsets.pages().iter().enumerate() {
//!         println!("rows {:?} reach {}", page.rows(), statistics.max_value().value(index));
//!     }
//! }
//! # Ok::<(), marquetry::Error>(())
//! ```

use std::ops::Range;

use marquetry_format as format;

use crate::error::{Error, Result};
use crate::metadata::{ColumnChunkMetaData, RawStatistics};
use crate::statistics::{Entry, Statistics};

/// Where one data page is, and which rows start in it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PageLocation {
    pub(crate) ordinal: usize,
    pub(crate) bytes: Range<u64>,
    pub(crate) rows: Range<u64>,
}

impl PageLocation {
    /// Its bytes in the file, header included.
    pub fn byte_range(&self) -> Range<u64> {
        self.bytes.clone()
    }

    /// Its rows, numbered from the row group's first. Some writers list pages that have none.
    pub fn rows(&self) -> Range<u64> {
        self.rows.clone()
    }
}

/// The locations of a chunk's data pages.
#[derive(Debug, Clone)]
pub struct OffsetIndex {
    pages: Vec<PageLocation>,
}

fn parse<T: format::Wire>(
    what: &str,
    chunk: &ColumnChunkMetaData,
    range: Option<Range<u64>>,
    bytes: &[u8],
) -> Result<T> {
    let offset = range.map_or(0, |range| range.start);
    Ok(format::decode(bytes).map_err(|error| chunk.locate(Error::thrift(what, offset, error)))?.0)
}

impl OffsetIndex {
    /// Parses the bytes of [`ColumnChunkMetaData::offset_index_range`], and checks that the pages
    /// follow one another and cover the row group.
    pub fn parse(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<Self> {
        let stored: format::OffsetIndex =
            parse("offset index", chunk, chunk.offset_index_range(), bytes)?;
        let (locations, rows) = (&stored.page_locations, chunk.row_group().num_rows());
        let ends = locations.iter().skip(1).map(|next| next.first_row_index as u64).chain([rows]);
        let (mut pages, mut byte, mut row) = (Vec::new(), chunk.byte_range().start, 0);
        for (ordinal, (page, end)) in locations.iter().zip(ends).enumerate() {
            let sound = page.offset >= byte as i64
                && (page.offset as u64) < chunk.byte_range().end
                && page.compressed_page_size > 0
                && page.first_row_index as u64 == row;
            if !sound || end > rows || end < row {
                return Err(chunk.locate(error!(
                    Corrupt,
                    "the offset index is out of order or outside its chunk at page {ordinal}"
                )));
            }
            byte = page.offset as u64 + page.compressed_page_size as u64;
            pages.push(PageLocation { ordinal, bytes: page.offset as u64..byte, rows: row..end });
            row = end;
        }
        if row != rows {
            return Err(chunk.locate(error!(Corrupt, "the offset index lists no pages")));
        }
        Ok(Self { pages })
    }

    /// The data pages, in order.
    pub fn pages(&self) -> &[PageLocation] {
        &self.pages
    }
}

/// Whether a column index's lower bounds, and also its upper ones, are in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BoundaryOrder {
    /// No order is claimed.
    Unordered,
    /// No bound is less than the one before.
    Ascending,
    /// No bound is greater than the one before.
    Descending,
}

/// The bounds and counts of a chunk's data pages.
#[derive(Debug, Clone)]
pub struct ColumnIndex {
    chunk: ColumnChunkMetaData,
    pub(crate) stored: format::ColumnIndex,
}

impl ColumnIndex {
    /// Parses the bytes of [`ColumnChunkMetaData::column_index_range`].
    pub fn parse(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<Self> {
        let stored: format::ColumnIndex =
            parse("column index", chunk, chunk.column_index_range(), bytes)?;
        let counts = [&stored.null_counts, &stored.nan_counts].into_iter().flatten().map(Vec::len);
        if counts
            .chain([stored.min_values.len(), stored.max_values.len()])
            .any(|len| len != stored.null_pages.len())
        {
            return Err(chunk.locate(error!(Corrupt, "the column index's lists differ in length")));
        }
        crate::statistics::check_room(chunk.file(), chunk.descriptor(), stored.null_pages.len())
            .map_err(|error| chunk.locate(error))?;
        Ok(Self { chunk: chunk.clone(), stored })
    }

    /// The order that it claims its bounds are in.
    pub fn boundary_order(&self) -> BoundaryOrder {
        match self.stored.boundary_order {
            format::BoundaryOrder::ASCENDING => BoundaryOrder::Ascending,
            format::BoundaryOrder::DESCENDING => BoundaryOrder::Descending,
            _ => BoundaryOrder::Unordered,
        }
    }

    /// Each page's entry as stored. A page marked as all null has no bounds.
    pub fn raw_statistics(&self) -> impl ExactSizeIterator<Item = RawStatistics<'_>> {
        let stored = &self.stored;
        stored.null_pages.iter().enumerate().map(|(page, &all_null)| RawStatistics {
            min_value: (!all_null).then(|| &stored.min_values[page][..]),
            max_value: (!all_null).then(|| &stored.max_values[page][..]),
            null_count: stored.null_counts.as_ref().map(|counts| counts[page]),
            nan_count: stored.nan_counts.as_ref().map(|counts| counts[page]),
            ..RawStatistics::default()
        })
    }

    /// What can be trusted of it, with an entry for each page.
    pub fn statistics(&self) -> Statistics {
        let mut entries: Vec<_> = self
            .raw_statistics()
            .map(|raw| Entry { raw, all_null: raw.min_value.is_none() })
            .collect();
        let required = self.chunk.descriptor().max_definition_level() == 0;
        if entries.iter().any(|entry| {
            entry.all_null && (required || entry.raw.null_count.is_some_and(|nulls| nulls <= 0))
        }) {
            // An index that contradicts itself says nothing.
            entries.fill(Entry::default());
        }
        Statistics::of_entries(&self.chunk, entries)
    }
}
