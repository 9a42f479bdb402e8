//! The page index. A chunk's [`OffsetIndex`] says where each data page is, and its [`ColumnIndex`]
//! has each page's min/max and null count.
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

use crate::base::error::{Error, Result};
use crate::format::metadata::{ColumnChunkMetaData, Fault, RawStatistics};
use crate::format::modules::Module;
use crate::format::statistics::{Entry, Statistics};
use crate::model::ordering::Key;
use crate::model::selection::RowSelection;

/// The byte range of one data page, and the rows that start in that page.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PageLocation {
    pub(crate) ordinal: usize,
    pub(crate) bytes: Range<u64>,
    pub(crate) rows: Range<u64>,
}

impl PageLocation {
    /// Returns the page's byte range in the file, header included.
    pub fn byte_range(&self) -> Range<u64> {
        self.bytes.clone()
    }

    /// Returns the page's rows, numbered from the row group's first. The range may be empty if the
    /// index is not [trusted](OffsetIndex::is_trusted).
    pub fn rows(&self) -> Range<u64> {
        self.rows.clone()
    }
}

/// The locations of a chunk's data pages.
#[derive(Debug, Clone)]
pub struct OffsetIndex {
    pages: Vec<PageLocation>,
    is_trusted: bool,
    is_repeated: bool,
    /// For a leaf of byte arrays: the total length of each page's values.
    pub(crate) value_bytes: Option<Vec<i64>>,
}

/// Parses the Thrift of either index, and decrypts it first if the chunk is encrypted.
fn parse<T: format::Wire>(module: Module, chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<T> {
    let (what, range) = match module {
        Module::OffsetIndex => ("offset index", chunk.offset_index_range()),
        _ => ("column index", chunk.column_index_range()),
    };
    let offset = range.map_or(0, |range| range.start);
    let clear = chunk.cipher().map(|cipher| cipher.open(module, bytes)).transpose();
    let clear = clear.map_err(|error| chunk.locate(error.at(offset)))?;
    let decoded = format::decode(clear.as_deref().unwrap_or(bytes));
    Ok(decoded.map_err(|error| chunk.locate(Error::thrift(what, offset, error)))?.0)
}

impl OffsetIndex {
    /// Parses the bytes of [`ColumnChunkMetaData::offset_index_range`], and checks that the pages
    /// are in order and cover the row group. The bytes are decrypted if the chunk is encrypted.
    pub fn parse(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<Self> {
        let stored: format::OffsetIndex = parse(Module::OffsetIndex, chunk, bytes)?;
        let locations = &stored.page_locations;
        let rows = chunk.row_group().num_rows();
        let ends = locations.iter().skip(1).map(|next| next.first_row_index as u64).chain([rows]);
        let mut pages = Vec::new();
        let mut byte = chunk.byte_range().start;
        let mut row = 0;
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
        let is_trusted =
            fills_chunk(&pages, chunk) && !chunk.file().writer_is_known_for(Fault::OffsetIndex);
        let is_repeated = chunk.descriptor().max_repetition_level() > 0;
        Ok(Self {
            pages,
            is_trusted,
            is_repeated,
            value_bytes: stored.unencoded_byte_array_data_bytes,
        })
    }

    /// Returns `true` if the index can be used to find rows: a row starts in every page, the pages
    /// are contiguous up to the chunk's end, and the writer is not known to write wrong offset
    /// indexes. A scan ignores an index that is not trusted.
    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// Returns the locations of the data pages, in order.
    pub fn pages(&self) -> &[PageLocation] {
        &self.pages
    }

    /// Returns the pages to read for `rows`, which are numbered from the row group's first.
    ///
    /// In a repeated leaf, if the last row of a page is selected, the next page is included too.
    /// Some writers let a list continue into the next page in spite of their offset index.
    pub fn pages_for(&self, rows: &RowSelection) -> Vec<PageLocation> {
        pages_for(&self.pages, rows, self.is_repeated)
    }
}

/// Like [`OffsetIndex::pages_for`], but chooses among the pages in `all`.
pub(crate) fn pages_for(
    all: &[PageLocation],
    rows: &RowSelection,
    is_repeated: bool,
) -> Vec<PageLocation> {
    let mut pages = Vec::new();
    let mut next = 0;
    let mut may_run_on = false;
    while let Some(page) = all.get(next) {
        if !may_run_on {
            let Some(row) = rows.next_from(page.rows.start) else { break };
            if row >= page.rows.end {
                next += all[next..].partition_point(|page| page.rows.end <= row).max(1);
                continue;
            }
        }
        pages.push(page.clone());
        may_run_on = is_repeated && rows.contains(page.rows.end.saturating_sub(1));
        if !may_run_on && rows.next_from(page.rows.end).is_none() {
            break;
        }
        next += 1;
    }
    pages
}

/// Returns `true` if a row starts in every page, and each page ends where the next begins, up to
/// the chunk's end. This catches writers that have left page headers out of the sizes, listed the
/// dictionary page, or started every page at row 0.
fn fills_chunk(pages: &[PageLocation], chunk: &ColumnChunkMetaData) -> bool {
    let declared_end = chunk.byte_range().end;
    pages.iter().all(|page| !page.rows.is_empty())
        && pages.array_windows().all(|[page, next]| page.bytes.end == next.bytes.start)
        && pages.last().is_none_or(|last| last.bytes.end == declared_end)
}

/// The order of a column index's min values, and also of its max values, from page to page.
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

/// The min/max values, null counts and NaN counts of a chunk's data pages.
#[derive(Debug, Clone)]
pub struct ColumnIndex {
    chunk: ColumnChunkMetaData,
    pub(crate) stored: format::ColumnIndex,
}

impl ColumnIndex {
    /// Parses the bytes of [`ColumnChunkMetaData::column_index_range`]. The bytes are decrypted if
    /// the chunk is encrypted.
    pub fn parse(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<Self> {
        let stored: format::ColumnIndex = parse(Module::ColumnIndex, chunk, bytes)?;
        let counts = [&stored.null_counts, &stored.nan_counts].into_iter().flatten().map(Vec::len);
        if counts
            .chain([stored.min_values.len(), stored.max_values.len()])
            .any(|len| len != stored.null_pages.len())
        {
            return Err(chunk.locate(error!(Corrupt, "the column index's lists differ in length")));
        }
        crate::format::statistics::check_room(
            chunk.file(),
            chunk.descriptor(),
            stored.null_pages.len(),
        )
        .map_err(|error| chunk.locate(error))?;
        Ok(Self { chunk: chunk.clone(), stored })
    }

    /// Returns the order that the index claims for its min/max values.
    pub fn boundary_order(&self) -> BoundaryOrder {
        match self.stored.boundary_order {
            format::BoundaryOrder::ASCENDING => BoundaryOrder::Ascending,
            format::BoundaryOrder::DESCENDING => BoundaryOrder::Descending,
            _ => BoundaryOrder::Unordered,
        }
    }

    /// Returns each page's statistics exactly as stored. A page marked as all null has no min/max.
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

    /// Returns the statistics that can be trusted, with an entry for each page. If the index
    /// contradicts itself or the chunk's statistics, all that it stores is treated as unknown.
    pub fn statistics(&self) -> Statistics {
        let entries = self.raw_statistics().enumerate().map(|(page, raw)| self.entry(page, raw));
        let claimed = Statistics::of_entries(&self.chunk, entries.collect());
        if !self.counts_are_sound() || !self.covers_chunk(&claimed) {
            let unknown = vec![Entry::default(); self.stored.null_pages.len()];
            return Statistics::of_entries(&self.chunk, unknown);
        }
        if !self.may_cut_maxima() {
            return claimed;
        }
        // Every truncated max is as long as the writer's length limit, so only the longest ones are
        // suspect. Drop those.
        let longest = self.stored.max_values.iter().map(Vec::len).max().unwrap_or(0);
        let entries = self.raw_statistics().enumerate().map(|(page, mut raw)| {
            raw.max_value.take_if(|max| max.len() == longest);
            self.entry(page, raw)
        });
        Statistics::of_entries(&self.chunk, entries.collect())
    }

    /// arrow-rs before version 60 marks a page of a list as all null if it has as many nulls as
    /// rows, even if it has values too. So in a list, the histogram of levels has to confirm that.
    fn entry<'a>(&self, page: usize, raw: RawStatistics<'a>) -> Entry<'a> {
        let column = self.chunk.descriptor();
        let levels = usize::from(column.max_definition_level()) + 1;
        let histograms = self.stored.definition_level_histograms.as_ref();
        let values = histograms.and_then(|counts| counts.get((page + 1) * levels - 1));
        let is_credible = column.max_repetition_level() == 0 || values == Some(&0);
        Entry { raw, all_null: raw.min_value.is_none() && is_credible }
    }

    /// Returns `true` if the writer is known to truncate a page's max without rounding up, so that
    /// the stored max may be less than the real one.
    pub(crate) fn may_cut_maxima(&self) -> bool {
        self.chunk.descriptor().data_type().is_ordered_as_bytes()
            && self.chunk.file().writer_is_known_for(Fault::PageMaxima)
    }

    /// Returns the statistics that the format lets a reader use, without the consistency checks of
    /// [`Self::statistics`].
    pub(crate) fn claimed_statistics(&self) -> Statistics {
        let entries =
            self.raw_statistics().map(|raw| Entry { raw, all_null: raw.min_value.is_none() });
        Statistics::of_entries(&self.chunk, entries.collect())
    }

    /// Returns `true` if the null counts are consistent: every page marked as all null can have
    /// nulls, and the pages' counts add up to the chunk's count where both are known.
    fn counts_are_sound(&self) -> bool {
        let column = self.chunk.descriptor();
        let in_chunk = match column.max_definition_level() {
            0 => Some(0),
            // Writers differ on which nulls of a list they count.
            _ if column.max_repetition_level() > 0 => None,
            _ => self.chunk.raw_statistics().null_count.filter(|&nulls| nulls >= 0),
        };
        let lacks_its_nulls = |page: RawStatistics<'_>| {
            page.min_value.is_none()
                && (in_chunk == Some(0) || page.null_count.is_some_and(|nulls| nulls <= 0))
        };
        let in_pages = self.raw_statistics().try_fold(0i64, |sum, page| {
            sum.checked_add(page.null_count.filter(|&nulls| nulls >= 0)?)
        });
        !self.raw_statistics().any(lacks_its_nulls)
            && in_chunk.zip(in_pages).is_none_or(|(in_chunk, in_pages)| in_chunk == in_pages)
    }

    /// Returns `true` if the chunk's min and the chunk's max each lie within some page's min/max. A
    /// chunk bound that may be inexact is not checked, unless it shows that a page's max was
    /// truncated.
    fn covers_chunk(&self, pages: &Statistics) -> bool {
        let Ok(chunk) = Statistics::of_chunk(&self.chunk) else { return true };
        let raw = self.chunk.raw_statistics();
        // Only strings and binary values get truncated without being flagged as inexact.
        let is_whole = !self.chunk.descriptor().data_type().is_ordered_as_bytes();
        let least = chunk.min_value().key(0).filter(|_| raw.is_min_value_exact.unwrap_or(is_whole));
        // A page's max that was truncated without rounding up is a prefix of the chunk's max.
        let extends_a_page = |max: &[u8]| {
            self.raw_statistics().filter_map(|page| page.max_value).any(|cut| max.starts_with(cut))
        };
        let greatest = chunk.max_value().key(0).filter(|_| {
            raw.is_max_value_exact.unwrap_or(is_whole)
                || !is_whole && raw.max_value.is_some_and(extends_a_page)
        });
        let has_room_for = |value: Key| {
            (0..self.stored.null_pages.len()).any(|page| {
                !pages.all_null().get(page)
                    && pages.min_value().key(page).is_none_or(|min| min <= value)
                    && pages.max_value().key(page).is_none_or(|max| value <= max)
            })
        };
        least.into_iter().chain(greatest).all(has_room_for)
    }

    /// Returns `true` if this index is consistent with `offsets`: both list the same number of
    /// pages and, unless the leaf is repeated, each page's null count fits its row count.
    pub fn matches(&self, offsets: &OffsetIndex) -> bool {
        let is_list = self.chunk.descriptor().max_repetition_level() > 0;
        let fits = |(raw, page): (RawStatistics<'_>, &PageLocation)| {
            let rows = (page.rows.end - page.rows.start) as i64;
            let is_all_null = raw.min_value.is_none();
            raw.null_count
                .is_none_or(|nulls| if is_all_null { nulls == rows } else { nulls <= rows })
        };
        self.stored.null_pages.len() == offsets.pages.len()
            && (is_list || self.raw_statistics().zip(&offsets.pages).all(fits))
    }
}
