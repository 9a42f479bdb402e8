//! Parses the indexes, bloom filters and dictionaries that pruners ask for.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::base::ranges::Loading;
use crate::base::types::Bytes;
use crate::cpu::deserialize::{Dictionary, read_dictionary};
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::ColumnChunkMetaData;
use crate::io::cache::{FileCache, Item, Kind, Loaded};
use crate::io::read::{Region, SuppliedBytes, get_page_iterator};
use crate::model::column::{Column, Layout};
use crate::skip::prune::IndexProvider;

/// Serves pruners from the file's cache, and from the bytes that have been supplied to the planner.
pub(super) struct PlannerIndexes {
    pub(super) supplied: SuppliedBytes,
    pub(super) cache: Arc<FileCache>,
    pub(super) is_remote: bool,
    pub(super) reads_dictionaries: bool,
    /// `false` in a retry, after the pages have contradicted the page index.
    pub(super) shows_page_index: bool,
}

impl IndexProvider for PlannerIndexes {
    fn bytes(&self, range: Range<u64>) -> Option<Bytes> {
        self.supplied.get(range)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn dictionary(&self, chunk: &ColumnChunkMetaData, range: Range<u64>) -> Loaded<Column> {
        if !self.reads_dictionaries {
            return Ok(Loading::Ready(None));
        }
        let item = Item::of(chunk, Kind::Dictionary { as_offsets: false });
        if let Some(known) = self.cache.get::<Dictionary>(item) {
            return Ok(Loading::Ready(Some(known.entries.clone())));
        }
        let Some(bytes) = self.supplied.get(range.clone()) else {
            return Ok(Loading::Needs(range));
        };
        let pages = get_page_iterator(chunk, Region::new(range.start, bytes), Vec::new())?;
        let mut page = pages.located(range, Vec::new()).next().transpose()?;
        if let Some(page) = page.as_mut().filter(|_| self.cache.keeps_data()) {
            // Copy the page, or the cache entry would keep the whole merged read alive.
            page.data = Bytes::copy_from_slice(&page.data);
        }
        let entries = read_dictionary(page, chunk.descriptor().data_type(), Layout::Views)?;
        if self.cache.keeps_data() {
            let dictionary = Dictionary::new(entries.clone());
            let bytes = dictionary.bytes();
            self.cache.insert(item, Arc::new(dictionary), bytes);
        }
        Ok(Loading::Ready(Some(entries)))
    }

    fn offset_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<OffsetIndex> {
        if !self.shows_page_index {
            return Ok(Loading::Ready(None));
        }
        self.cache.offset_index(chunk, &self.supplied)
    }

    fn column_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<ColumnIndex> {
        if !self.shows_page_index {
            return Ok(Loading::Ready(None));
        }
        self.cache.column_index(chunk, &self.supplied)
    }

    #[cfg(feature = "bloom_filter")]
    fn bloom_filter(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Loaded<crate::format::bloom_filter::BloomFilter> {
        self.cache.bloom_filter(chunk, &self.supplied)
    }
}

impl fmt::Debug for PlannerIndexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.supplied.fmt(f)
    }
}
