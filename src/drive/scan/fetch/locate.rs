//! Finds the pages of a chunk that has no offset index, by walking the page headers.

use std::ops::Range;
use std::sync::Arc;

use super::task::PartTask;
use crate::base::error::Result;
use crate::cpu::deserialize::rows_starting_in;
use crate::drive::scan::plan::ChunkPart;
use crate::drive::scan::reader::Reader;
use crate::format::indexes::{PageLocation, pages_for};
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::PageKind;
use crate::io::cache::{Item, Kind};
use crate::io::read::{Source, get_page_iterator};

/// The locations of a chunk's pages, according to the page headers.
struct Walked {
    /// Empty if there is no dictionary.
    dictionary: Range<u64>,
    pages: Vec<PageLocation>,
}

impl PartTask {
    /// Lists the pages of each chunk that has no offset index, if `is_wanted` accepts the chunk.
    pub(crate) fn locate_pages(
        &mut self,
        reader: &Reader,
        is_wanted: impl Fn(&ColumnChunkMetaData) -> bool,
    ) -> Result<()> {
        let scan = reader.scan();
        let group = self.row_group(reader)?;
        let source: Arc<dyn Source> = match &self.store {
            Some(store) => store.bytes.clone(),
            None => Arc::new(reader.counted_source()),
        };
        for ChunkPart { leaf, bytes, pages } in &mut self.part.chunks {
            if pages.is_some() || !self.pass.reads(reader, *leaf) {
                continue;
            }
            let chunk = group.column(*leaf)?;
            if !is_wanted(&chunk) {
                continue;
            }
            let item = Item::of(&chunk, Kind::WalkedPages);
            let walked = match scan.file.cache.get(item) {
                Some(walked) => walked,
                None => {
                    let walked = Arc::new(walk(&chunk, &source)?);
                    scan.file.cache.insert(item, walked.clone(), size_of_val(&walked.pages[..]));
                    walked
                }
            };
            *bytes = walked.dictionary.clone();
            *pages = Some(pages_for(&walked.pages, &self.part.rows, is_repeated(&chunk)));
        }
        Ok(())
    }
}

fn is_repeated(chunk: &ColumnChunkMetaData) -> bool {
    chunk.descriptor().max_repetition_level() > 0
}

/// Locates every page of `chunk`. For a flat column, only the headers are read. A repeated column's
/// pages have to be decompressed, since only the repetition levels give the number of rows.
fn walk(chunk: &ColumnChunkMetaData, source: &impl Source) -> Result<Walked> {
    let pages = get_page_iterator(chunk, source, Vec::new())?;
    let pages = if is_repeated(chunk) { pages } else { pages.without_bodies() };
    let mut walked = Walked { dictionary: 0..0, pages: Vec::new() };
    let mut row = 0;
    for (position, page) in pages.enumerate() {
        let page = page?;
        let header = page.header();
        let bytes = header.byte_range();
        if header.kind() == PageKind::Dictionary {
            if position > 0 {
                return Err(header.locate(error!(Corrupt, "it is not the chunk's first page")));
            }
            walked.dictionary = bytes;
        } else if header.num_values() > 0 {
            let rows = match is_repeated(chunk) {
                true => rows_starting_in(&page.decompress()?)?,
                false => header.num_values() as u64,
            };
            let ordinal = header.ordinal();
            walked.pages.push(PageLocation { ordinal, bytes, rows: row..row + rows });
            row += rows;
        }
    }
    let expected = chunk.row_group().num_rows();
    if row != expected {
        let error = error!(Corrupt, "the chunk holds {row} rows, but its row group {expected}");
        return Err(chunk.locate(error));
    }
    Ok(walked)
}
