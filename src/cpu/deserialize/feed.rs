//! Supplies a leaf's reader with decompressed data pages and the chunk's dictionary.

use std::ops::Range;
use std::sync::Arc;

use super::dictionary::Dictionary;
use super::gathered::Values;
use super::levels::rows_starting_in;
use super::prefix::decompress_first;
use super::values::ValueDecoder;
use crate::base::error::{Error, Result};
use crate::base::limits::Limit;
use crate::base::sizes::narrow;
use crate::format::encoding::Encoding;
use crate::format::page::{CompressedPage, Page, PageKind};
use crate::model::column::{Column, Layout};
use crate::model::schema::DataType;
use crate::model::selection::RowSelection;

/// What a reader knows of the rows that it will read. By default, it reads every row.
#[derive(Debug, Default)]
pub(crate) struct Wanted {
    /// No other row will be read.
    pub(super) rows: Option<RowSelection>,
    /// Probably, no row from this one on will be read.
    pub(super) likely_end: Option<u64>,
}

impl Wanted {
    /// Returns how many of a page's `rows` there are up to the last wanted one.
    pub(super) fn reach_in(&self, rows: &Range<u64>) -> usize {
        let last = |wanted: &RowSelection| {
            wanted.nth_from(rows.start, wanted.count_in(rows.clone()).checked_sub(1)?)
        };
        let end = self.rows.as_ref().and_then(last).map_or(rows.end, |last| last + 1);
        let end = self
            .likely_end
            .filter(|&likely| likely > rows.start)
            .map_or(end, |likely| likely.min(end));
        narrow(end.saturating_sub(rows.start))
    }
}

/// A decompressed data page, and the rows that start in the page if known.
#[derive(Debug, Clone)]
pub(crate) struct FedPage {
    pub(crate) page: Page,
    pub(crate) rows: Option<Range<u64>>,
    pub(super) cut: Option<Box<Cut>>,
}

/// Says that a page was decompressed only as far as its first `rows` rows.
#[derive(Debug, Clone)]
pub(super) struct Cut {
    pub(super) rows: usize,
    /// Kept in case a later row is wanted after all.
    pub(super) compressed: CompressedPage,
}

impl FedPage {
    pub(crate) fn whole(page: Page, rows: Option<Range<u64>>) -> Self {
        Self { page, rows, cut: None }
    }

    /// Decompresses a page, at least as far as the last wanted one of its `rows`.
    fn new(compressed: CompressedPage, rows: Option<Range<u64>>, wanted: &Wanted) -> Result<Self> {
        let reach = rows.as_ref().map_or(usize::MAX, |rows| wanted.reach_in(rows));
        Ok(match decompress_first(&compressed, reach) {
            Some(page) => Self { page, rows, cut: Some(Box::new(Cut { rows: reach, compressed })) },
            None => Self::whole(compressed.decompress()?, rows),
        })
    }

    /// Decompresses a page, and verifies that it has as many `rows` as the offset index claims.
    pub(crate) fn located(page: CompressedPage, rows: Range<u64>, wanted: &Wanted) -> Result<Self> {
        let fed = Self::new(page, Some(rows.clone()), wanted)?;
        let page = &fed.page;
        let count = rows.end.saturating_sub(rows.start);
        if page.header().kind() == PageKind::Dictionary || rows_starting_in(page)? != count {
            let message = format!("the offset index expects a data page of {count} rows here");
            return Err(page.header().locate(Error::bad_index(message)));
        }
        Ok(fed)
    }
}

/// A source of one chunk's pages.
pub(crate) trait PageFeed {
    /// Returns the next data page. The feed may skip pages that end before `row`, and may stop
    /// decompressing after the last `wanted` row.
    fn next_page(&mut self, row: u64, wanted: &Wanted) -> Result<Option<FedPage>>;

    /// Returns `true` if there is a dictionary left to read. Valid only after the first data page.
    fn has_dictionary(&self) -> bool;

    /// Returns the chunk's dictionary, decoded as `data_type` in a form that suits `layout`.
    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary>;
}

/// Feeds the pages of an iterator in order.
pub(crate) struct Sequential<I> {
    pages: I,
    dictionary: Option<CompressedPage>,
    /// The number of values in the data pages so far, or `None` before the first page.
    values: Option<u64>,
    keeps_row_numbers: bool,
}

impl<I> Sequential<I> {
    /// Creates a feed that numbers rows consecutively from one page to the next.
    pub(crate) fn new(pages: I) -> Self {
        Self { pages, dictionary: None, values: None, keeps_row_numbers: false }
    }

    /// Creates a feed in which a page located by the offset index keeps its row numbers.
    pub(super) fn in_place(pages: I) -> Self {
        Self { keeps_row_numbers: true, ..Self::new(pages) }
    }
}

impl<I: Iterator<Item = Result<CompressedPage>>> PageFeed for Sequential<I> {
    fn next_page(&mut self, row: u64, wanted: &Wanted) -> Result<Option<FedPage>> {
        while let Some(page) = self.pages.next().transpose()? {
            let header = page.header();
            if header.kind() == PageKind::Dictionary {
                if self.values.replace(0).is_some() {
                    return Err(header.locate(error!(Corrupt, "it is not the chunk's first page")));
                }
                self.dictionary = Some(page);
                continue;
            }
            let start = self.values.unwrap_or(0);
            let end = *self.values.insert(start + header.num_values() as u64);
            match header.rows().filter(|_| self.keeps_row_numbers) {
                Some(rows) if rows.end <= row => continue,
                Some(rows) => return FedPage::located(page, rows, wanted).map(Some),
                None => {}
            }
            // Outside lists each value is one row, so a page can be skipped without decompressing.
            let rows = (header.column().max_repetition_level() == 0).then_some(start..end);
            if end > start && (rows.is_none() || end > row) {
                return FedPage::new(page, rows, wanted).map(Some);
            }
        }
        Ok(None)
    }

    fn has_dictionary(&self) -> bool {
        self.dictionary.is_some()
    }

    fn dictionary(&mut self, data_type: &DataType, layout: Layout) -> Result<Dictionary> {
        read_dictionary(self.dictionary.take(), data_type, layout).map(Dictionary::new)
    }
}

/// Decodes a chunk's dictionary page. Converting the entries here saves converting each use.
pub(crate) fn read_dictionary(
    page: Option<CompressedPage>,
    data_type: &DataType,
    layout: Layout,
) -> Result<Arc<Column>> {
    let Some(page) = page else {
        bail!(Corrupt, "the page holds dictionary keys, but its chunk has no dictionary")
    };
    let header = page.header();
    let page = page.decompress()?;
    let read = || {
        let encoding = header.encoding();
        ensure!(
            matches!(encoding, Encoding::Plain | Encoding::PlainDictionary),
            Unsupported,
            "{encoding} is not supported"
        );
        let mut values = Values::new(
            data_type.clone(),
            header.column().physical_type(),
            header.limits().batch_bytes,
        );
        values.check_room(header.num_values())?;
        ValueDecoder::plain(page.values().clone(), header.column().physical_type())
            .read(header.num_values(), &mut values)?;
        let entries = values.finish()?;
        // No limit is needed: this copies one page, which has already passed the page size limit.
        if layout == Layout::Offsets { entries.into_offsets(Limit::NONE) } else { Ok(entries) }
    };
    read().map(Arc::new).map_err(|error| header.locate(error))
}
