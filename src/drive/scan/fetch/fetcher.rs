//! Chooses the requests for a morsel's pages.

use std::ops::Range;
use std::sync::Arc;

use super::cached::Cached;
use super::store::PartStore;
use super::task::{FetchMode, PartTask, Pass};
use crate::base::error::Result;
use crate::drive::scan::builder::Order;
use crate::drive::scan::plan::{ChunkPart, Part};
use crate::drive::scan::reader::Reader;
use crate::format::metadata::ColumnChunkMetaData;
use crate::io::read::{
    Detached, PageWalk, RangeStore, Request, Requests, Source, UNDERSTATED, Walked,
};

const SHORTEST_REQUEST: u64 = 1 << 20;
const LONGEST_REQUEST: u64 = 16 << 20;
/// Filtering first keeps a bit for each row, so a morsel that spans more rows than this is filtered
/// and decoded in one pass.
const MOST_ROWS_FILTERED_FIRST: u64 = 1 << 26;

/// Plans the requests of one morsel.
pub(crate) struct Fetcher {
    mode: FetchMode,
    /// Whether there are [requests to plan](FetchMode::plans_requests).
    is_active: bool,
    first_pass: Pass,
    /// The requests planned so far, which serve any page that they cover. Some are shared with
    /// neighbouring morsels.
    known: Requests,
    /// Large requests for the output columns of a split row group, shared with the row group's
    /// other morsels. Used only if the filter leaves most of this morsel to be read, or if another
    /// morsel has already sent the request.
    bulk: Requests,
    /// The compressed bytes of the morsel before any filtering.
    planned_bytes: u64,
}

impl Fetcher {
    /// Returns a fetcher for each of `morsels`. The requests of all the morsels are planned
    /// together, so that one request can serve several morsels and no byte is fetched twice.
    pub(crate) fn for_morsels(reader: &Reader, morsels: &[&[Part]], mode: FetchMode) -> Vec<Self> {
        let is_active = mode.plans_requests(reader);
        let new = |parts: &&[Part]| Self {
            mode,
            is_active,
            first_pass: if filters_first(reader, parts) { Pass::Filter } else { Pass::Both },
            known: Requests::default(),
            bulk: Requests::default(),
            planned_bytes: if is_active { total(parts.iter().map(Part::bytes)) } else { 0 },
        };
        let mut fetchers = Vec::from_iter(morsels.iter().map(new));
        // An out-of-order `take` only learns during decoding which pages are needed next.
        if !is_active || reader.picks().is_some() {
            return fetchers;
        }
        let wanted = fetchers.iter().zip(morsels).map(|(one, parts)| one.wanted(reader, parts));
        let wanted = Vec::from_iter(wanted);
        let gap = reader.scan().file().source().merge_gap();
        let cover = |ranges_of: fn(&Wanted) -> &[Range<u64>], gap| {
            let ranges = wanted.iter().flat_map(ranges_of).cloned();
            Requests::covering(ranges, gap, request_bytes(reader, mode))
        };
        let first_pass = cover(|wanted| &wanted.first_pass, gap);
        let dictionaries = cover(|wanted| &wanted.later_dictionaries, 0);
        let bulk = cover(|wanted| &wanted.later_pages, gap);
        for (fetcher, wanted) in fetchers.iter_mut().zip(&wanted) {
            fetcher.known = first_pass.serving(&wanted.first_pass);
            fetcher.known.extend(dictionaries.serving(&wanted.later_dictionaries).into_vec());
            fetcher.bulk = bulk.serving(&wanted.later_pages);
        }
        fetchers
    }

    /// Returns `Filter` if the morsel filters before fetching the other columns, and otherwise
    /// `Both`.
    pub(crate) fn first_pass(&self) -> Pass {
        self.first_pass
    }

    pub(crate) fn is_active(&self) -> bool {
        self.is_active
    }

    fn wanted(&self, reader: &Reader, parts: &[Part]) -> Wanted {
        let mut cached = Cached::new(reader);
        let mut wanted = Wanted::default();
        for part in parts {
            let group = reader.scan().file().metadata().row_group(part.row_group);
            let is_split = group.is_ok_and(|group| part.span != (0..group.num_rows()));
            for chunk in &part.chunks {
                if self.first_pass.reads(reader, chunk.leaf) {
                    self.add_ranges(reader, part, chunk, &mut cached, &mut wanted.first_pass);
                } else if is_split {
                    let dictionary = cached.leading_range(reader, part.row_group, chunk);
                    wanted.later_dictionaries.extend(dictionary);
                    wanted.later_pages.extend(cached.page_ranges(part.row_group, chunk));
                }
            }
        }
        wanted
    }

    fn add_ranges(
        &self,
        reader: &Reader,
        part: &Part,
        chunk: &ChunkPart,
        cached: &mut Cached,
        ranges: &mut Vec<Range<u64>>,
    ) {
        ranges.extend(cached.leading_range(reader, part.row_group, chunk));
        ranges.extend(cached.page_ranges(part.row_group, chunk));
        if chunk.pages.is_none() && self.mode == FetchMode::Ahead {
            // Some writers understate a chunk's size. A few more bytes save a second request.
            let end = chunk.bytes.end;
            ranges.extend(cached.clip(&(end..end.saturating_add(UNDERSTATED))));
        }
    }

    /// Gives a store to each of `tasks` that has none. Returns the requests that the driver has to
    /// answer before the tasks are decoded.
    pub(crate) fn fetch(&mut self, reader: &Reader, tasks: &mut [PartTask]) -> Vec<Arc<Request>> {
        if !self.is_active {
            return Vec::new();
        }
        let scan = reader.scan();
        let mut cached = Cached::new(reader);
        let mut wanted = Vec::new();
        // Freeing a request's bytes early is safe only if the store can read them again. It is wasteful
        // if a chunk is passed over twice: in reverse, or to find its pages for the cache.
        let is_read_once = self.mode == FetchMode::OnDemand
            && !reader.admission().takes_all()
            && (scan.order != Order::Reverse || reader.picks().is_some());
        // Parts that need no filtering wait for those that do, since a `take` fetches them in stages.
        let is_filtering = tasks.iter().any(|task| task.pass == Pass::Filter);
        let is_due =
            |task: &PartTask| task.store.is_none() && (task.pass == Pass::Filter) == is_filtering;
        for PartTask { part, pass, .. } in tasks.iter().filter(|task| is_due(task)) {
            for chunk in part.chunks.iter().filter(|chunk| pass.reads(reader, chunk.leaf)) {
                self.add_ranges(reader, part, chunk, &mut cached, &mut wanted);
            }
        }
        if !is_filtering {
            let is_dense = self.is_mostly_wanted(tasks);
            let bulk = std::mem::take(&mut self.bulk).into_vec().into_iter();
            self.known.extend(bulk.filter(|request| is_dense || request.is_sent()));
        }
        let gap = scan.file().source().merge_gap();
        let gaps = self.known.gaps_in(&wanted);
        self.known
            .extend(Requests::covering(gaps, gap, request_bytes(reader, self.mode)).into_vec());

        let bytes =
            RangeStore::new(cached.in_front_of(self.fallback_source(reader)), scan.file().size());
        wanted
            .iter()
            .for_each(|range| bytes.hold(&self.known, range, is_read_once && !is_filtering));
        let store = Arc::new(PartStore { bytes: Arc::new(bytes), cached, largest_slice: u64::MAX });
        for task in tasks.iter_mut().filter(|task| is_due(task)) {
            task.store = Some(store.clone());
        }
        match self.mode {
            FetchMode::OnDemand => Vec::new(),
            FetchMode::Ahead => self.known.serving(&wanted).into_vec(),
        }
    }

    /// Returns `true` if the filter left rows in the first and last quarters of every part, and in
    /// pages that make up at least half of the morsel's bytes.
    fn is_mostly_wanted(&self, tasks: &[PartTask]) -> bool {
        let is_spread = |PartTask { part, .. }: &PartTask| {
            let quarter = part.span.end.saturating_sub(part.span.start) / 4;
            part.rows.count_in(0..part.span.start + quarter) > 0
                && part.rows.next_from(part.span.end - quarter).is_some()
        };
        let bytes = total(tasks.iter().map(|task| task.part.bytes()));
        tasks.iter().all(is_spread) && bytes >= self.planned_bytes / 2
    }

    /// Returns the source that a store reads from when no request has the bytes yet.
    fn fallback_source(&self, reader: &Reader) -> Arc<dyn Source> {
        match self.mode {
            FetchMode::OnDemand => Arc::new(reader.counted_source()),
            FetchMode::Ahead => {
                let size = reader.scan().file().size();
                Arc::new(Detached { size, merge_gap: 0, is_remote: false })
            }
        }
    }

    /// Extends each fetched chunk whose pages run past the size in the footer, as far as the next
    /// chunk. Some writers understate that size. Returns `true` if any task now needs another
    /// fetch.
    pub(crate) fn extend_short_chunks(
        &self,
        reader: &Reader,
        tasks: &mut [PartTask],
    ) -> Result<bool> {
        if self.mode == FetchMode::OnDemand {
            return Ok(false);
        }
        let size = reader.scan().file().size();
        let mut has_extended = false;
        for task in tasks {
            let Some(store) = task.store.clone() else { continue };
            let group = task.row_group(reader)?;
            for ChunkPart { leaf, bytes, pages } in &mut task.part.chunks {
                if pages.is_some() || !task.pass.reads(reader, *leaf) {
                    continue;
                }
                let chunk = group.column(*leaf)?;
                let is_extended = bytes.end > chunk.byte_range().end;
                if !is_extended && !fits_its_size(&chunk, &store.bytes).unwrap_or(false) {
                    let end = chunk.furthest_end().min(size);
                    if end > bytes.end.saturating_add(UNDERSTATED) {
                        bytes.end = end;
                        task.store = None;
                        has_extended = true;
                    }
                }
            }
        }
        Ok(has_extended)
    }

    /// Caches the pages that the driver has fetched, as they are stored. A filter may skip some of
    /// these pages, and the next scan would have to fetch those again.
    pub(crate) fn cache_fetched(&self, reader: &Reader, tasks: &mut [PartTask]) {
        if self.mode == FetchMode::OnDemand || !reader.admission().takes_all() {
            return;
        }
        let mut cached = Cached::new(reader);
        for task in tasks.iter_mut().filter(|task| !task.is_retry) {
            let Some(store) = task.store.clone() else { continue };
            if let Some(located) = task.located_for_cache(reader, self.mode) {
                *task = located;
            }
            let PartTask { part, pass, .. } = &*task;
            let is_read =
                |chunk: &&ChunkPart| chunk.pages.is_some() && pass.reads(reader, chunk.leaf);
            for chunk in part.chunks.iter().filter(is_read) {
                let mut ranges = Vec::new();
                self.add_ranges(reader, part, chunk, &mut cached, &mut ranges);
                for range in ranges {
                    cached.keep_stored(part.row_group, chunk.leaf, range, &store.bytes);
                }
            }
        }
    }

    /// Drops the fetcher's references to the requests. Only the stores then hold the bytes, which
    /// are freed as decoding proceeds.
    pub(crate) fn release(&mut self) {
        self.known = Requests::default();
    }
}

/// The ranges that one morsel may read.
#[derive(Default)]
struct Wanted {
    first_pass: Vec<Range<u64>>,
    /// The dictionaries of the output columns, if the row group is split and is filtered first.
    later_dictionaries: Vec<Range<u64>>,
    /// The data pages of the same output columns.
    later_pages: Vec<Range<u64>>,
}

/// Returns `true` if fetching the filter's columns before the others may save enough bytes to be
/// worth an extra round trip.
fn filters_first(reader: &Reader, parts: &[Part]) -> bool {
    let source = reader.scan().file().source();
    if reader.filter_leaves().is_empty() || !source.is_remote() {
        return false;
    }
    let mut rows = 0u64;
    let mut filter_bytes = 0u64;
    let mut saving = 0u64;
    for part in parts {
        let span = part.span.end.saturating_sub(part.span.start);
        rows = rows.saturating_add(span);
        // If an index has ruled out most rows, a match is probably among the rest. Each output
        // column then has to fetch its dictionary and one page, whatever the filter finds.
        let expects_match = part.rows.count() < span / 2;
        for chunk in &part.chunks {
            let sizes = chunk.byte_ranges().map(|range| range.end.saturating_sub(range.start));
            if Pass::Filter.reads(reader, chunk.leaf) {
                filter_bytes = filter_bytes.saturating_add(total(sizes));
            } else {
                saving =
                    saving.saturating_add(total(sizes.skip(if expects_match { 2 } else { 0 })));
            }
        }
    }
    // The filter's pages stay in memory until the output is decoded.
    let fits = filter_bytes <= reader.scan().fetch_bytes && rows <= MOST_ROWS_FILTERED_FIRST;
    fits && saving > source.merge_gap()
}

/// Returns the maximum size of one request.
fn request_bytes(reader: &Reader, mode: FetchMode) -> u64 {
    let scan = reader.scan();
    let may_stop_early = scan.limit.is_some() || reader.drops_rows();
    if may_stop_early && mode == FetchMode::OnDemand {
        return 2 * SHORTEST_REQUEST;
    }
    // Each leaf may hold two requests at once: one for the dictionary, and one for the current
    // page.
    let each = scan.fetch_bytes / (2 * reader.leaves().len().max(1) as u64);
    each.clamp(SHORTEST_REQUEST.min(scan.fetch_bytes / 2).max(1 << 10), LONGEST_REQUEST)
}

/// Returns `true` if the page headers show that all the chunk's values lie within the size that the
/// footer gives.
fn fits_its_size(chunk: &ColumnChunkMetaData, fetched: &impl Source) -> Result<bool> {
    let end = chunk.byte_range().end;
    let mut walk = PageWalk::new(chunk, fetched.size()?, 0)?;
    walk.skips_bodies = true;
    loop {
        match walk.next()? {
            Walked::End => return Ok(true),
            Walked::Page(page) if page.header().byte_range().end <= end => {}
            Walked::Needs(range) if range.end <= end => walk.supply(fetched.read_range(range)?),
            Walked::NeedsHeader(range) if range.end <= end => {
                walk.supply_header(&fetched.read_range(range)?)?
            }
            _ => return Ok(false),
        }
    }
}

fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}
