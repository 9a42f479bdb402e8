//! Iterates over the chunks of one field in a row group.

use super::{MutStreamingIterator, PageIterator, Source, State, get_page_iterator};
use crate::base::error::{Error, Result};
use crate::format::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use crate::format::page::CompressedPage;
use crate::model::schema::Field;

/// Lends a page iterator for each leaf beneath a field in turn. Pages are read on demand.
#[derive(Debug)]
pub struct ColumnIterator<S> {
    source: S,
    chunks: std::vec::IntoIter<ColumnChunkMetaData>,
    current: Option<(PageIterator<S>, ColumnChunkMetaData)>,
    scratch: Vec<u8>,
}

impl<S: Source + Clone> ColumnIterator<S> {
    /// Creates an iterator over the leaves of `field`, which must belong to the row group's schema.
    /// `source` may be a reference.
    pub fn new(
        source: S,
        row_group: RowGroupMetaData<'_>,
        field: &Field,
        scratch: Vec<u8>,
    ) -> Result<Self> {
        let chunks: Vec<_> =
            field.leaves().map(|leaf| row_group.column(leaf)).collect::<Result<_>>()?;
        Ok(Self { source, chunks: chunks.into_iter(), current: None, scratch })
    }

    /// Reads the remaining chunks into memory, to be decoded on another thread.
    pub fn read_all(self) -> Result<ReadColumnIterator> {
        let read = |chunk| {
            Ok((
                get_page_iterator(&chunk, &self.source, Vec::new())?.collect::<Result<_>>()?,
                chunk,
            ))
        };
        Ok(ReadColumnIterator::new(self.chunks.map(read).collect::<Result<_>>()?))
    }
}

impl<S: Source + Clone> MutStreamingIterator for ColumnIterator<S> {
    type Item = (PageIterator<S>, ColumnChunkMetaData);
    type Error = Error;

    fn advance(mut self) -> Result<State<Self>> {
        let scratch = self
            .current
            .take()
            .map_or_else(|| std::mem::take(&mut self.scratch), |(pages, _)| pages.into_scratch());
        let Some(chunk) = self.chunks.next() else { return Ok(State::Finished(scratch)) };
        self.current = Some((get_page_iterator(&chunk, self.source.clone(), scratch)?, chunk));
        Ok(State::Some(self))
    }

    fn get(&mut self) -> Option<&mut Self::Item> {
        self.current.as_mut()
    }
}

/// Like [`ColumnIterator`], for pages that are already in memory.
#[derive(Debug)]
pub struct ReadColumnIterator {
    chunks: std::vec::IntoIter<(Vec<CompressedPage>, ColumnChunkMetaData)>,
    current: Option<(Vec<CompressedPage>, ColumnChunkMetaData)>,
}

impl ReadColumnIterator {
    /// Creates an iterator over `chunks`, each given as its pages and its metadata.
    pub fn new(chunks: Vec<(Vec<CompressedPage>, ColumnChunkMetaData)>) -> Self {
        Self { chunks: chunks.into_iter(), current: None }
    }
}

impl MutStreamingIterator for ReadColumnIterator {
    type Item = (Vec<CompressedPage>, ColumnChunkMetaData);
    type Error = Error;

    fn advance(mut self) -> Result<State<Self>> {
        self.current = self.chunks.next();
        Ok(if self.current.is_some() { State::Some(self) } else { State::Finished(Vec::new()) })
    }

    fn get(&mut self) -> Option<&mut Self::Item> {
        self.current.as_mut()
    }
}
