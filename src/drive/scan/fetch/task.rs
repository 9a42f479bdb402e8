//! `PartTask`: a part that is being read, with the pass to run and the store that holds the bytes.

use std::sync::Arc;

use super::shared::{SharedChunks, new_chunks};
use super::store::PartStore;
use crate::base::error::Result;
use crate::drive::scan::plan::{ChunkPart, Part};
use crate::drive::scan::reader::Reader;
use crate::format::indexes::pages_for;
use crate::format::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use crate::model::selection::RowSelection;

/// When a morsel's pages are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FetchMode {
    /// The decoding thread reads each page from the file's blocking source just before decoding it,
    /// so the bytes are still in that thread's CPU cache.
    OnDemand,
    /// The driver fetches all the pages before any is decoded.
    Ahead,
}

impl FetchMode {
    /// Returns `true` if the source is remote, or the driver does the IO.
    pub(crate) fn plans_requests(self, reader: &Reader) -> bool {
        self == Self::Ahead || reader.scan().file().source().is_remote()
    }
}

/// What one pass over a part does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Tests the rows, and decodes the output columns for the rows that pass.
    Both,
    /// Only tests the rows.
    Filter,
    /// Only decodes the output columns, for rows that have already passed.
    Output,
}

impl Pass {
    /// Returns the leaves that this pass reads, in ascending order.
    pub(crate) fn leaves(self, reader: &Reader) -> &[usize] {
        match self {
            Self::Both => reader.leaves(),
            Self::Filter => reader.filter_leaves(),
            Self::Output => reader.projected().leaves(),
        }
    }

    pub(crate) fn reads(self, reader: &Reader, leaf: usize) -> bool {
        self == Self::Both || self.leaves(reader).binary_search(&leaf).is_ok()
    }
}

#[derive(Clone)]
pub(crate) struct PartTask {
    pub(crate) part: Part,
    pub(crate) pass: Pass,
    /// `None` until the part is fetched. Stays `None` for a local file that is read on demand,
    /// where each `PartReader` makes a store of its own.
    pub(crate) store: Option<Arc<PartStore>>,
    /// Whether this is the retry of a part. A retry is not retried.
    pub(crate) is_retry: bool,
}

impl PartTask {
    pub(crate) fn new(part: Part, pass: Pass) -> Self {
        Self { part, pass, store: None, is_retry: false }
    }

    /// Returns the part's row group. Fails if the part was planned for another scan or file.
    pub(crate) fn row_group<'a>(&self, reader: &'a Reader) -> Result<RowGroupMetaData<'a>> {
        let part = &self.part;
        let group = reader.scan().file().metadata().row_group(part.row_group)?;
        let fits = part.chunks.iter().map(|chunk| &chunk.leaf).eq(reader.leaves())
            && part.first_row == group.first_row()
            && part.rows.next_from(group.num_rows()).is_none();
        ensure!(fits, Misuse, "the morsel was planned for another scan or file");
        Ok(group)
    }

    /// Returns `true` if the part reads one of several rows of its span, or at most one in eight.
    pub(crate) fn is_selective(&self) -> bool {
        let span = self.part.span.end.saturating_sub(self.part.span.start);
        span > 1 && self.part.rows.count() <= (span / 8).max(1)
    }

    /// Returns the metadata of the chunks that the task's pass reads.
    pub(crate) fn chunks(&self, reader: &Reader) -> Result<Vec<ColumnChunkMetaData>> {
        let group = self.row_group(reader)?;
        group.columns_at(self.pass.leaves(reader))
    }

    /// Returns a copy of the task that reads only `rows`, and lists only the pages of those rows.
    pub(crate) fn narrowed(&self, reader: &Reader, rows: RowSelection) -> Result<Self> {
        self.row_group(reader)?;
        let columns = reader.scan().file().schema().columns();
        let narrow = |chunk: &ChunkPart| {
            let is_repeated = columns[chunk.leaf].max_repetition_level() > 0;
            let pages = chunk.pages.as_ref().map(|all| pages_for(all, &rows, is_repeated));
            ChunkPart { leaf: chunk.leaf, bytes: chunk.bytes.clone(), pages }
        };
        let chunks = self.part.chunks.iter().map(narrow).collect();
        let part = Part { rows, chunks, span: self.part.span.clone(), ..self.part };
        Ok(Self { part, store: self.store.clone(), ..*self })
    }

    /// Returns the state that the part shares with the row group's other morsels.
    pub(crate) fn shared_chunks(&self, reader: &Reader) -> Result<SharedChunks> {
        let leaves = self.part.chunks.len();
        if self.part.span == (0..self.row_group(reader)?.num_rows()) {
            return Ok(new_chunks(leaves));
        }
        Ok(reader.split_row_groups().chunks_of(self.part.row_group, leaves))
    }
}
