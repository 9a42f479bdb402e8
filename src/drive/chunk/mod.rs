//! Methods of `ParquetFile` that inspect or verify a file without a scan.
//!
//! A scan trusts or ignores most metadata, and checks an index only for the pages that it reads.
//! Verification decodes a whole chunk and checks all of the chunk's metadata. `verify` checks the
//! statistics, the page index and the bloom filter, and `sizes` checks the counts and the size
//! statistics.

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
    /// Returns the entries of the chunk's dictionary, or `None` if the chunk has no dictionary. The
    /// entries are in stored order, and have the same type and calendar as in a scan. This reads
    /// the chunk's first page.
    ///
    /// # Errors
    ///
    /// `Io` if the source fails, `Corrupt` or `Unsupported` if the page cannot be decoded, and
    /// `Limit` if the page exceeds the file's [`Limits`](crate::Limits).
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

    /// Decodes a whole chunk, and verifies the counts, sizes, statistics, indexes and bloom filter
    /// against the values. Use this to verify a few chunks, or to verify on your own threads. The
    /// function `verify` of `marquetry-jobs` verifies every chunk of a file.
    ///
    /// # Errors
    ///
    /// `Corrupt` at the first damaged page, wrong metadata, or decimal that exceeds its precision.
    /// `Io`, `Unsupported` and `Limit` as for any read.
    pub fn verify_chunk(&self, chunk: &ColumnChunkMetaData) -> Result<()> {
        let verify = || {
            if chunk.file().rebase(chunk.descriptor()).is_none() {
                return verify::verify(self, chunk);
            }
            // The metadata describes the values as stored, so verify without rebasing the calendar.
            let footer = chunk.file().without_rebase();
            let stored =
                footer.row_group(chunk.row_group().index())?.column(chunk.descriptor().index())?;
            verify::verify(self, &stored)
        };
        verify().map_err(|error| self.in_chunk(chunk, error))
    }

    /// Verifies that the footer's row count equals the sum of the row groups' counts. This does no
    /// IO.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the counts differ, unless the file was opened with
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
