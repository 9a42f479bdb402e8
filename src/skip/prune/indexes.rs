//! Gives a pruner a chunk's indexes, bloom filter and dictionary, parsed and cached.

use std::fmt;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::ranges::Loading;
use crate::base::types::Bytes;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::Column;

/// A parsed structure, `None` if the chunk has none, or the bytes that are needed to parse it.
type Loaded<T> = Result<Loading<Option<Arc<T>>>>;

/// The planner's service to its pruners. This is a trait because the planner implements it with the
/// cache and the decoders, which are in layers that `skip` does not import.
pub(crate) trait IndexProvider: fmt::Debug + Sync + RefUnwindSafe {
    fn bytes(&self, range: Range<u64>) -> Option<Bytes>;

    fn is_remote(&self) -> bool;

    /// The entries of the dictionary page at `range`.
    fn dictionary(&self, chunk: &ColumnChunkMetaData, range: Range<u64>) -> Loaded<Column>;

    fn offset_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<OffsetIndex>;

    fn column_index(&self, chunk: &ColumnChunkMetaData) -> Loaded<ColumnIndex>;

    #[cfg(feature = "bloom_filter")]
    fn bloom_filter(&self, chunk: &ColumnChunkMetaData) -> Loaded<BloomFilter>;
}

/// Looks up indexes, bloom filters and dictionaries for a [`Pruner`](super::Pruner), through the
/// file's cache. Get one from [`Context::indexes`](super::Context::indexes).
///
/// A lookup returns `None` if the structure is absent, is damaged, or has not been fetched yet. In
/// each case, keep the rows. End with [`Self::finish`], which asks for all the missing bytes at
/// once so that the pruner is called again.
#[derive(Debug)]
#[must_use]
pub struct Indexes<'a> {
    provider: &'a dyn IndexProvider,
    pub(super) missing: Vec<Range<u64>>,
    pub(super) failure: Option<Error>,
}

impl<'a> Indexes<'a> {
    pub(super) fn new(provider: &'a dyn IndexProvider) -> Self {
        Self { provider, missing: Vec::new(), failure: None }
    }

    /// The chunk's offset index, if it [can be trusted](OffsetIndex::is_trusted).
    pub fn offset_index(&mut self, chunk: &ColumnChunkMetaData) -> Option<Arc<OffsetIndex>> {
        self.get(self.provider.offset_index(chunk)).filter(|index| index.is_trusted())
    }

    /// The chunk's column index. Before use, check that [`ColumnIndex::matches`] accepts the offset
    /// index.
    pub fn column_index(&mut self, chunk: &ColumnChunkMetaData) -> Option<Arc<ColumnIndex>> {
        self.get(self.provider.column_index(chunk))
    }

    /// The chunk's bloom filter.
    #[cfg(feature = "bloom_filter")]
    pub fn bloom_filter(&mut self, chunk: &ColumnChunkMetaData) -> Option<Arc<BloomFilter>> {
        self.get(self.provider.bloom_filter(chunk))
    }

    /// The entries of the chunk's dictionary, if the footer shows that the whole chunk is
    /// dictionary-encoded. [`ColumnChunkMetaData::complete_dictionary_range`] gives the bytes that
    /// this fetches.
    pub fn dictionary(&mut self, chunk: &ColumnChunkMetaData) -> Option<Arc<Column>> {
        let range = chunk.complete_dictionary_range()?;
        let entries = self.get(self.provider.dictionary(chunk, range))?;
        match chunk.file().rebase(chunk.descriptor()) {
            Some(rebase) => rebase.apply(&entries).ok().map(Arc::new),
            None => Some(entries),
        }
    }

    fn get<T>(&mut self, loaded: Loaded<T>) -> Option<Arc<T>> {
        match loaded {
            Ok(Loading::Ready(value)) => return value,
            Ok(Loading::Needs(range)) => self.missing.push(range),
            // Damage only costs some pruning and is ignored, but tampering must not go unnoticed.
            Err(error) if error.kind() == ErrorKind::Authentication => self.failure = Some(error),
            Err(_) => {}
        }
        None
    }
}
