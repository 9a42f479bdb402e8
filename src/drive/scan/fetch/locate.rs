//! Finds the pages of a chunk that has no offset index, by walking the page headers.

use std::ops::Range;
use std::sync::Arc;

use super::cached::Cached;
use super::task::{FetchMode, PartTask, Pass};
use crate::base::error::Result;
use crate::cpu::deserialize::rows_starting_in;
use crate::drive::scan::plan::{ChunkPart, Part};
use crate::drive::scan::reader::Reader;
use crate::format::indexes::{PageLocation, pages_for};
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::page::PageKind;
use crate::io::cache::{Item, Kind};
use crate::io::read::{Source, get_page_iterator};
use crate::model::selection::RowSelection;

/// The locations of a chunk's pages, according to the page headers.
struct Walked {
    /// Empty if there is no dictionary.
    dictionary: Range<u64>,
    pages: Vec<PageLocation>,
}

impl Walked {
    /// Gives `chunk` the pages that hold `rows`.
    fn list_in(&self, chunk: &mut ChunkPart, rows: &RowSelection, is_repeated: bool) {
        chunk.bytes = self.dictionary.clone();
        chunk.pages = Some(pages_for(&self.pages, rows, is_repeated));
    }
}

/// Lists the pages of each of the part's chunks that an earlier scan has walked, so that cached
/// pages are not requested.
pub(crate) fn list_known_pages(reader: &Reader, part: &mut Part) {
    let file = reader.scan().file();
    for chunk in part.chunks.iter_mut().filter(|chunk| chunk.pages.is_none()) {
        let item = Item { row_group: part.row_group, leaf: chunk.leaf, kind: Kind::WalkedPages };
        if file.cache.keeps_data()
            && let Some(walked) = file.cache.get::<Walked>(item)
        {
            let is_repeated = file.schema().columns()[chunk.leaf].max_repetition_level() > 0;
            walked.list_in(chunk, &part.rows, is_repeated);
        }
    }
}

impl PartTask {
    /// Returns the task with the pages of its chunks listed, where caching them is worth a walk.
    /// Only pages with known locations are cached. `mode` says whether the pages are in memory.
    pub(crate) fn located_for_cache(&self, reader: &Reader, mode: FetchMode) -> Option<Self> {
        let takes_all = reader.admission().takes_all();
        let is_selective = self.is_selective();
        let is_worth_it = reader.scan().file().cache.keeps_data() && (takes_all || is_selective);
        if !is_worth_it
            || self.is_retry
            || self.part.chunks.iter().all(|chunk| chunk.pages.is_some())
        {
            return None;
        }
        // A walk reads all of a remote chunk, and decompresses all of a repeated one.
        let reads_all = takes_all && reader.scan().limit.is_none();
        let walks_flat = reads_all || self.store.is_none() || mode == FetchMode::Ahead;
        // The plan counted on reading every row that a filter has since removed.
        let walks_repeated = reads_all && (!is_selective || self.pass == Pass::Output);
        let mut task = self.clone();
        list_known_pages(reader, &mut task.part);
        // Decoding will hit the same error.
        _ = task.locate_pages(
            reader,
            |chunk| if is_repeated(chunk) { walks_repeated } else { walks_flat },
        );
        Some(task)
    }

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
        for part in &mut self.part.chunks {
            if part.pages.is_some() || !self.pass.reads(reader, part.leaf) {
                continue;
            }
            let chunk = group.column(part.leaf)?;
            if !is_wanted(&chunk) {
                continue;
            }
            let item = Item::of(&chunk, Kind::WalkedPages);
            let walked = match scan.file.cache.get(item) {
                Some(walked) => walked,
                None => {
                    let cached = reader.admission().takes_all().then(|| Cached::new(reader));
                    let walked = Arc::new(walk(&chunk, &source, cached.as_ref())?);
                    scan.file.cache.insert(item, walked.clone(), size_of_val(&walked.pages[..]));
                    walked
                }
            };
            walked.list_in(part, &self.part.rows, is_repeated(&chunk));
        }
        Ok(())
    }
}

fn is_repeated(chunk: &ColumnChunkMetaData) -> bool {
    chunk.descriptor().max_repetition_level() > 0
}

/// Locates every page of `chunk`. For a flat column, only the headers are read. A repeated column's
/// pages have to be decompressed, since only the repetition levels give the number of rows.
/// They are kept in `cached`, if that is given.
fn walk(
    chunk: &ColumnChunkMetaData,
    source: &impl Source,
    cached: Option<&Cached>,
) -> Result<Walked> {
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
            let decompressed = is_repeated(chunk).then(|| page.decompress()).transpose()?;
            let rows =
                decompressed.as_ref().map_or(Ok(header.num_values() as u64), rows_starting_in)?;
            let location = PageLocation { ordinal: header.ordinal(), bytes, rows: row..row + rows };
            if let Some((cached, page)) = cached.zip(decompressed)
                && cached.admits(chunk, header, false)
            {
                cached.keep_page(chunk, &location, &page);
            }
            walked.pages.push(location);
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
