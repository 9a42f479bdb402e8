//! Decoding one morsel's share of one row group, from its first row to its last.

use std::sync::Arc;

use super::Reader;
use super::conjuncts::Conjunct;
use super::feed::Feeding;
use super::fetching::Store;
use super::filtering::{Stop, Tester, Verdicts};
use super::morsel::{ChunkPart, Part};
use super::reader::SharedChunks;
#[cfg(feature = "variant")]
use super::variants::Needed;
use super::walk::is_repeated;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::sizes::narrow;
use crate::base::types::Bitmap;
use crate::cpu::deserialize::{
    Assembled, BATCH_BYTES, BATCH_ROWS, Cursor, LeafReader, Leaves, Window, Windows, assemble,
    rows_within_budget,
};
use crate::drive::workers::Workers;
use crate::format::indexes::pages_for;
use crate::format::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use crate::io::read::{Requests, Source};
use crate::model::column::{Batch, Column, slot_bytes};
use crate::model::selection::RowSelection;
use crate::skip::predicate::{Filter, Predicate};

/// Batches decoded in one go when columns are spread over threads, to pay for waking them.
const WINDOWS_PER_FAN_OUT: u64 = 4;
/// A read of no more than one row in this many is a lookup, whose pages the cache keeps.
const SELECTIVE: u64 = 8;

/// A part, and where its bytes are.
#[derive(Clone)]
pub(super) struct Task {
    pub(super) part: Part,
    /// `None` if each reading of it makes its own.
    pub(super) store: Option<Arc<Store>>,
    /// Whether it is what a retry left of a part, and so has no further one.
    pub(super) is_retry: bool,
}

impl Task {
    /// Its row group, unless it was planned for another scan or file.
    fn row_group<'a>(&self, reader: &'a Reader) -> Result<RowGroupMetaData<'a>> {
        let part = &self.part;
        let group = reader.scan().file.metadata().row_group(part.row_group)?;
        let fits = part.chunks.iter().map(|chunk| chunk.leaf).eq(reader.leaves())
            && part.first_row == group.first_row()
            && part.rows.next_from(group.num_rows()).is_none();
        ensure!(fits, Misuse, "the morsel was planned for another scan or file");
        Ok(group)
    }

    pub(super) fn chunks(&self, reader: &Reader) -> Result<Vec<ColumnChunkMetaData>> {
        let group = self.row_group(reader)?;
        reader.leaves().map(|leaf| group.column(leaf)).collect()
    }

    /// The same task for only some of its `rows`, with only their pages.
    pub(super) fn narrowed(&self, reader: &Reader, rows: RowSelection) -> Result<Self> {
        let narrow = |(listed, chunk): (&ChunkPart, ColumnChunkMetaData)| ChunkPart {
            leaf: listed.leaf,
            bytes: listed.bytes.clone(),
            pages: listed.pages.as_ref().map(|all| pages_for(all, &rows, is_repeated(&chunk))),
        };
        let chunks = self.part.chunks.iter().zip(self.chunks(reader)?).map(narrow).collect();
        let part = Part { rows, chunks, span: self.part.span.clone(), ..self.part };
        Ok(Self { part, store: self.store.clone(), is_retry: self.is_retry })
    }

    /// What the morsels of its chunks have in common.
    pub(super) fn shared_chunks(&self, reader: &Reader) -> Result<SharedChunks> {
        let group = self.row_group(reader)?;
        Ok(reader.shared_chunks(&self.part, group.num_rows()))
    }
}

pub(super) struct PartReader {
    reader: Reader,
    row_group: usize,
    first_row: u64,
    group_rows: u64,
    windows: Windows,
    windows_per_fan_out: u64,
    /// What was cut off windows because a filter had no room for it. The last comes first.
    untested: Vec<Untested>,
    leaves: Leaves<'static>,
    /// The row after the last that has been yielded or filtered out.
    next_row: u64,
    /// Of the row filter, in the order in which they run.
    conjuncts: Vec<Conjunct>,
    dynamic: Dynamic,
    verdicts: Verdicts,
    #[cfg(feature = "variant")]
    for_variants: Option<Needed>,
}

struct Untested {
    window: Window,
    /// How many of the filters it has passed: first the predicates together, then each closure.
    stage: usize,
}

/// The dynamic filters as they were last seen.
#[derive(Default)]
struct Dynamic {
    predicates: Vec<Arc<Predicate>>,
    /// Those whose leaves are all read.
    filters: Vec<Filter>,
}

impl PartReader {
    pub(super) fn new(reader: &Reader, task: Task, shared: &SharedChunks) -> Result<Self> {
        let scan = reader.scan();
        let metadata = scan.file.metadata();
        let chunks = task.chunks(reader)?;
        let Task { mut part, store, is_retry } = task;
        let group = metadata.row_group(part.row_group)?;
        let group_rows = group.num_rows();
        let span_rows = part.span.end.saturating_sub(part.span.start);
        let is_selective = part.rows.count() <= (span_rows / SELECTIVE).max(1);
        if is_selective && !is_retry && store.is_none() && scan.file.cache.keeps_data() {
            // This only saves later lookups some work. Damage is left to the read that meets it.
            _ = part.locate_pages(reader, &reader.counted_source(), |chunk| !is_repeated(chunk));
        }
        let feeding = Feeding {
            largest_joined: match store {
                Some(_) => u64::MAX,
                None => Requests::largest_joined(scan.file.source.merge_gap()),
            },
            source: store.unwrap_or_else(|| reader.store(&part, group_rows)),
            cache: scan.file.cache.clone(),
            span: part.span.clone(),
            is_selective,
        };
        let trusts_statistics = scan.pruners.iter().any(|pruner| pruner.trusts_statistics());
        let outputs = reader.projected().leaves();
        #[cfg(feature = "variant")]
        let for_variants = reader.variants().map(|all| all.needed_in(group, trusts_statistics));
        #[cfg(feature = "variant")]
        let outputs = for_variants.as_ref().map_or(outputs, |needed| &needed.leaves);
        let mut cursors = Vec::with_capacity(chunks.len());
        for ((chunk, listed), shared) in chunks.iter().zip(&part.chunks).zip(shared.iter()) {
            let column = chunk.descriptor();
            let feed = feeding.feed(chunk, listed, shared.clone())?;
            let mut leaf =
                LeafReader::new(column, column.data_type().clone(), metadata.limits(), feed);
            leaf.set_layout(reader.layout_of(column));
            leaf.set_rebase(metadata.rebase(column));
            if is_repeated(chunk) {
                // All claims together earn no more room than the file's own size bears out.
                let share = narrow(scan.file.size()) / chunks.len();
                let bytes = share.min(scan.batch_bytes).min(BATCH_BYTES);
                let density = narrow(chunk.num_values().div_ceil(group_rows.max(1)));
                leaf.expect(density, bytes / slot_bytes(column.data_type()).max(4));
            }
            if !column.is_top_level() && !reader.nests(column.index()) {
                leaf.flatten();
            }
            let is_output = outputs.binary_search(&column.index()).is_ok();
            cursors.push(Cursor::new(leaf, is_output));
        }
        let leaves = Leaves::new(cursors, scan.batch_bytes, metadata.limits());
        #[cfg(feature = "variant")]
        let leaves = leaves.growing(for_variants.as_ref().is_some_and(|needed| needed.may_grow));

        let fitting = rows_within_budget(&chunks, leaves.budget());
        let batch_rows = fitting.min(scan.batch_size.unwrap_or(BATCH_ROWS) as u64);
        let mut windows = Windows::new(part.rows, batch_rows);
        windows.spans_runs =
            scan.batch_size.is_none() && reader.fields().is_empty() && !reader.drops_rows();
        let conjuncts = match reader.row_filter() {
            Some(filter) => Conjunct::needed(filter, group, trusts_statistics)?,
            None => Vec::new(),
        };
        Ok(Self {
            reader: reader.clone(),
            row_group: part.row_group,
            first_row: part.first_row,
            group_rows,
            windows,
            windows_per_fan_out: WINDOWS_PER_FAN_OUT.min(fitting / batch_rows),
            untested: Vec::new(),
            leaves,
            next_row: 0,
            conjuncts,
            dynamic: Dynamic::default(),
            verdicts: Verdicts::new(),
            #[cfg(feature = "variant")]
            for_variants,
        })
    }

    pub(super) fn next_row(&self) -> u64 {
        self.next_row
    }

    /// The most bytes in a batch.
    pub(super) fn budget(&self) -> usize {
        self.leaves.budget()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_all_tested() && self.leaves.is_drained()
    }

    fn is_all_tested(&self) -> bool {
        self.untested.is_empty() && self.windows.is_finished()
    }

    /// Decodes the next few batches, which a filter may leave none of. With `workers`, columns are
    /// decoded in parallel.
    pub(super) fn step(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Assembled>> {
        self.decode(workers).map_err(|error| error.in_row_group(self.row_group))
    }

    fn decode(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Assembled>> {
        if self.leaves.is_drained() {
            self.test_windows(if workers.is_some() { self.windows_per_fan_out } else { 1 })?;
        }
        self.advance_leaves(workers)?;
        let mut batches = self.assemble()?;
        if self.reader.scan().row_numbers.is_some() {
            for batch in &mut batches {
                batch.columns.push(Column::from(batch.window.wanted(self.first_row)));
            }
        }

        let untested =
            self.untested.last().map_or(self.windows.next_row, |next| next.window.rows.start);
        self.leaves.forget(untested);
        if self.leaves.is_drained() {
            self.next_row = untested;
        } else if let Some(last) = batches.last() {
            self.next_row = last.window.rows.end;
        }
        Ok(batches)
    }

    fn assemble(&mut self) -> Result<Vec<Assembled>> {
        #[cfg(feature = "variant")]
        if let Some((variants, needed)) = self.reader.variants().zip(self.for_variants.as_ref()) {
            return self.leaves.assemble(|leaves, window| {
                let row = |nth| self.first_row + window.nth_from(window.rows.start, nth);
                let name_row = |nth| format!("row {}", row(nth));
                variants.apply(needed, &Vec::from_iter(leaves), window.count(), &name_row)
            });
        }
        self.leaves.assemble(|leaves, _| assemble(self.reader.projected().fields(), leaves))
    }

    /// Hands the leaves what the filters leave of up to `count` windows.
    fn test_windows(&mut self, count: u64) -> Result<()> {
        // What was decoded for the rest of a window serves only the filter that it was decoded for,
        // and only in the order in which that ran.
        if self.untested.is_empty() {
            Conjunct::reorder(&mut self.conjuncts);
            self.follow_dynamic_filter()?;
        }
        for _ in 0..count {
            let next_window = || self.windows.next().map(|window| Untested { window, stage: 0 });
            let Some(next) = self.untested.pop().or_else(next_window) else { break };
            let window = if self.reader.drops_rows() { self.filter(next)? } else { next.window };
            self.leaves.push(window);
            if !self.untested.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn filter(&mut self, Untested { mut window, mut stage }: Untested) -> Result<Window> {
        let mut removed = 0;
        while stage <= self.reader.closures().len() && window.count() > 0 {
            match self.run_stage(stage, &window) {
                Ok(passed) => {
                    removed += window.count() - passed.count_ones();
                    window = Window::masked(window.rows, passed);
                    stage += 1;
                }
                Err(Stop::Full { at_row }) => {
                    self.untested.push(Untested { window: window.split_off(at_row), stage });
                }
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        lock(self.reader.counters()).rows_filtered += removed as u64;
        Ok(window)
    }

    fn run_stage(&mut self, stage: usize, window: &Window) -> Result<Bitmap, Stop> {
        let mut alive = window.mask.clone().unwrap_or_else(|| Bitmap::filled(true, window.count()));
        let mut tester = Tester {
            allowance: self.leaves.allowance(),
            leaves: &mut self.leaves,
            verdicts: &mut self.verdicts,
            rows: window.rows.clone(),
            first_row: self.first_row,
        };
        if stage > 0 {
            return tester.closure(&self.reader.closures()[stage - 1], &alive);
        }
        let nodes = self.reader.row_filter().map_or(&[][..], Filter::conjuncts);
        for conjunct in &mut self.conjuncts {
            let tested = alive.count_ones();
            alive = tester.filter(conjunct.node(nodes), alive)?;
            conjunct.record(tested, alive.count_ones());
        }
        for node in self.dynamic.filters.iter().flat_map(Filter::conjuncts) {
            alive = tester.filter(node, alive)?;
        }
        Ok(alive)
    }

    fn follow_dynamic_filter(&mut self) -> Result<()> {
        let predicates = self.reader.scan().dynamic_filters.latest();
        if predicates.iter().map(Arc::as_ptr).eq(self.dynamic.predicates.iter().map(Arc::as_ptr)) {
            return Ok(());
        }
        let filters = predicates.iter().map(|predicate| self.reader.bind_filter(predicate));
        let mut filters: Vec<Filter> = filters.collect::<Result<_>>()?;
        let is_read = |index| self.reader.leaves().any(|leaf| leaf == index);
        filters.retain(|filter| filter.leaves().into_iter().all(is_read));
        self.verdicts.clear();
        self.dynamic = Dynamic { predicates, filters };
        Ok(())
    }

    fn advance_leaves(&mut self, workers: Option<&Arc<Workers>>) -> Result<()> {
        let round = self.leaves.round(self.is_all_tested().then_some(self.group_rows));
        let Some(workers) = workers else {
            return self.leaves.cursors.iter_mut().try_for_each(|cursor| cursor.advance(&round));
        };
        let advance = move |mut cursor: Cursor<'static>| cursor.advance(&round).map(|()| cursor);
        let advanced = workers.map_if(true, std::mem::take(&mut self.leaves.cursors), advance);
        self.leaves.cursors = advanced.into_iter().collect::<Result<_>>()?;
        Ok(())
    }
}

/// Gives the columns of a step the reader's stored fields.
pub(super) fn batch_of(reader: &Reader, assembled: Assembled) -> Batch {
    Batch::from_parts(reader.stored_fields().clone(), assembled.columns, assembled.window.count())
}
