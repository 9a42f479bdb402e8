//! What an open file can find out from its pages without a scan.

mod sizes;
mod verify;

use std::sync::Arc;

use crate::base::error::Result;
use crate::cpu::deserialize::read_dictionary;
use crate::drive::scan::ParquetFile;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::PageKind;
use crate::io::read::get_page_iterator;
use crate::model::column::{Column, Layout};

impl ParquetFile {
    /// The entries of a chunk's dictionary in their stored order and as a scan yields them, if it
    /// has one. This reads the chunk's first page.
    ///
    /// # Errors
    ///
    /// `Io` if the source fails, `Corrupt` or `Unsupported` if the page cannot be decoded, and
    /// `Limit` if it exceeds the file's [`Limits`](crate::Limits).
    pub fn dictionary(&self, chunk: &ColumnChunkMetaData) -> Result<Option<Column>> {
        let read = || {
            let mut pages = get_page_iterator(chunk, self.source(), Vec::new())?;
            let first = pages.next().transpose()?;
            if first.as_ref().is_none_or(|page| page.header().kind() != PageKind::Dictionary) {
                return Ok(None);
            }
            let entries = read_dictionary(first, chunk.descriptor().data_type(), Layout::Views)?;
            match chunk.file().rebase(chunk.descriptor()) {
                Some(rebase) => rebase.apply(&entries).map(Some),
                None => Ok(Some(Arc::unwrap_or_clone(entries))),
            }
        };
        read().map_err(|error| self.in_chunk(chunk, error))
    }

    /// Decodes a whole chunk, and holds its counts, sizes, statistics, indexes and bloom filter
    /// against its values. [`verify`](crate::inspect::verify) does so for every chunk; this is for
    /// checking a few, or checking on threads of your own.
    ///
    /// # Errors
    ///
    /// `Corrupt` at the first damaged page, false claim or decimal beyond its precision. `Io`,
    /// `Unsupported` and `Limit` as for any read.
    pub fn verify_chunk(&self, chunk: &ColumnChunkMetaData) -> Result<()> {
        let verify = || {
            if chunk.file().rebase(chunk.descriptor()).is_none() {
                return verify::verify(self, chunk);
            }
            let footer = chunk.file().without_rebase();
            let stored =
                footer.row_group(chunk.row_group().index())?.column(chunk.descriptor().index())?;
            verify::verify(self, &stored)
        };
        verify().map_err(|error| self.in_chunk(chunk, error))
    }

    /// Holds the footer's count of rows against those of its row groups. This does no IO.
    ///
    /// # Errors
    ///
    /// `Corrupt` if they differ, unless the file was opened with
    /// [`check_row_count(false)`](crate::OpenOptions::check_row_count).
    pub fn verify_row_count(&self) -> Result<()> {
        let claimed = self.metadata().claimed_rows();
        let rows = self.metadata().num_rows();
        if claimed == rows as i64 || self.metadata().leniency().ignores_row_count {
            return Ok(());
        }
        let fault =
            error!(Corrupt, "the footer claims {claimed} rows, but its row groups hold {rows}");
        Err(self.locate(fault))
    }
}
