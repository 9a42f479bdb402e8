//! [`PageDecoder`], which decodes one page at a time, with no footer.

use super::assemble::assemble;
use super::dictionary::Dictionary;
use super::feed::{FedPage, PageFeed, Wanted, read_dictionary};
use super::leaf::LeafReader;
use super::levels::whole_rows_in;
use crate::base::error::Result;
use crate::format::page::{CompressedPage, PageKind};
use crate::model::column::{Column, Layout};
use crate::model::schema::{ColumnDescriptor, DataType, Field};

/// Decodes the pages of one chunk into a [`Column`] each, in any order. Clones share the dictionary,
/// so other threads can take some of the pages.
///
/// For a nested leaf, a column is the top-level field with only that leaf in it, and a map comes as
/// a list of its entries.
#[derive(Debug, Clone)]
pub struct PageDecoder {
    column: ColumnDescriptor,
    field: Field,
    dictionary: Option<Dictionary>,
}

impl PageDecoder {
    /// Creates a decoder for pages of `column`.
    pub fn new(column: &ColumnDescriptor) -> Self {
        Self { column: column.clone(), field: column.lone_field(), dictionary: None }
    }

    /// Returns the rows of a data page. For a dictionary page, keeps the dictionary for later pages
    /// and returns `None`.
    ///
    /// # Errors
    ///
    /// As [`CompressedPage::decompress`]. Also `Corrupt` if the page cannot be decoded or needs a
    /// dictionary that has not been given, and `Misuse` if it belongs to another column.
    /// `Unsupported` if it starts inside a row, as some writers' V1 pages of lists do: the page
    /// before it then ends inside that row, and a [`ColumnReader`](super::ColumnReader) has to read
    /// them together.
    pub fn decode(&mut self, page: &CompressedPage) -> Result<Option<Column>> {
        let column = &self.column;
        let header = page.header();
        let owner = header.column();
        ensure!(
            owner.is_stored_like(column),
            Misuse,
            "the page belongs to column {}",
            owner.path()
        );
        if header.kind() == PageKind::Dictionary {
            let entries = read_dictionary(Some(page.clone()), column.data_type(), Layout::Views)?;
            self.dictionary = Some(Dictionary::new(entries));
            return Ok(None);
        }
        let page = page.decompress()?;
        let rows = 0..whole_rows_in(&page)?;
        if rows.is_empty() {
            return Column::try_nulls(self.field.data_type().clone(), 0).map(Some);
        }
        let page = Some(FedPage::whole(page, Some(rows.clone())));
        // The same feed type as in a scan, so that `LeafReader` is not compiled a second time.
        let feed: Box<dyn PageFeed + Send> =
            Box::new(OnePage { page, dictionary: self.dictionary.clone() });
        let mut reader =
            LeafReader::new(column, column.data_type().clone(), *header.limits(), feed);
        let batch = reader.read(rows, None)?;
        let leaf = reader.finish(batch)?;
        Ok(assemble(std::slice::from_ref(&self.field), [leaf].into_iter())?.pop())
    }
}

struct OnePage {
    page: Option<FedPage>,
    dictionary: Option<Dictionary>,
}

impl PageFeed for OnePage {
    fn next_page(&mut self, _: u64, _: &Wanted) -> Result<Option<FedPage>> {
        Ok(self.page.take())
    }

    fn has_dictionary(&self) -> bool {
        self.dictionary.is_some()
    }

    fn dictionary(&mut self, _: &DataType, _: Layout) -> Result<Dictionary> {
        let missing =
            || error!(Corrupt, "the page holds dictionary keys, but there is no dictionary");
        self.dictionary.take().ok_or_else(missing)
    }
}
