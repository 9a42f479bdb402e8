//! Decodes one part, from its first row to its last.

use std::sync::Arc;

use super::filter::PartFilter;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::cpu::deserialize::{
    Assembled, BATCH_BYTES, BATCH_ROWS, Cursor, LeafReader, Leaves, PageFeed, Windows, assemble,
    rows_within_budget,
};
use crate::drive::scan::fetch::{
    FetchMode, PageSourceConfig, PartStore, PartTask, Pass, SharedChunks,
};
use crate::drive::scan::plan::Assembly;
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::{Column, slot_bytes};

/// The most windows that one step decodes when columns are decoded in parallel. Several windows
/// make waking the threads worth it.
const WINDOWS_PER_FAN_OUT: u64 = 4;

pub(super) struct PartReader {
    reader: Reader,
    row_group: usize,
    /// The row group's first row, numbered from the start of the file.
    first_row: u64,
    group_rows: u64,
    windows: Windows,
    windows_per_fan_out: u64,
    filter: PartFilter,
    leaves: Leaves<'static>,
    output: Output,
    /// The row after the last one that has been yielded or filtered out.
    next_row: u64,
}

/// How a batch's columns are made from the decoded leaves.
enum Output {
    /// There are no columns: only the numbers of the rows that pass are wanted.
    Nothing,
    Projected,
    Custom(Assembly),
}

impl PartReader {
    pub(super) fn new(reader: &Reader, task: &PartTask, shared: &SharedChunks) -> Result<Self> {
        let scan = reader.scan();
        let group = task.row_group(reader)?;
        let chunks = task.chunks(reader)?;
        let span = task.part.span.clone();
        let located = task.located_for_cache(reader, FetchMode::OnDemand);
        let task = located.as_ref().unwrap_or(task);
        let is_lookup = scan.taken.is_some() && task.is_selective();
        let local_store = || PartStore::local(reader, &task.part, group.num_rows());
        let store = task.store.clone().unwrap_or_else(local_store);
        let pages = Arc::new(PageSourceConfig { store, span, shared: shared.clone(), is_lookup });

        let output = match reader.assembler() {
            _ if task.pass == Pass::Filter => Output::Nothing,
            Some(custom) => {
                Output::Custom(custom.clone().for_row_group(group, reader.trusts_statistics()))
            }
            None => Output::Projected,
        };
        let output_leaves = match &output {
            Output::Nothing => &[],
            Output::Projected => reader.projected().leaves(),
            Output::Custom(assembly) => &assembly.leaves[..],
        };
        let listed = task.part.chunks.iter().enumerate();
        let listed = listed.filter(|(_, chunk)| task.pass.reads(reader, chunk.leaf));
        let mut cursors = Vec::with_capacity(chunks.len());
        for (chunk, (position, listed)) in chunks.iter().zip(listed) {
            let feed = pages.feed(chunk, listed, position)?;
            let is_output = output_leaves.binary_search(&listed.leaf).is_ok();
            let mut leaf = leaf_reader(reader, chunk, feed);
            if task.part.rows.count() < group.num_rows() {
                leaf.read_only(task.part.rows.clone());
            }
            cursors.push(Cursor::new(leaf, is_output));
        }
        let may_grow = matches!(&output, Output::Custom(assembly) if assembly.may_grow);
        let leaves = Leaves::new(cursors, scan.batch_bytes, scan.file().metadata().limits())
            .growing(may_grow);

        let fitting = rows_within_budget(&chunks, leaves.budget());
        let batch_rows = fitting.min(scan.batch_size.unwrap_or(BATCH_ROWS) as u64);
        let mut windows = Windows::new(task.part.rows.clone(), batch_rows);
        windows.spans_runs =
            scan.batch_size.is_none() && reader.fields().is_empty() && !reader.drops_rows();
        Ok(Self {
            reader: reader.clone(),
            row_group: group.index(),
            first_row: group.first_row(),
            group_rows: group.num_rows(),
            windows,
            windows_per_fan_out: WINDOWS_PER_FAN_OUT.min(fitting / batch_rows),
            filter: PartFilter::new(reader, group, task.pass)?,
            leaves,
            output,
            next_row: 0,
        })
    }

    pub(super) fn next_row(&self) -> u64 {
        self.next_row
    }

    /// Returns the maximum bytes in a batch.
    pub(super) fn budget(&self) -> usize {
        self.leaves.budget()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_all_filtered() && self.leaves.is_drained()
    }

    fn is_all_filtered(&self) -> bool {
        self.filter.postponed_row().is_none() && self.windows.is_finished()
    }

    /// Decodes the next few batches. There may be none, if no row passed the filter. With
    /// `workers`, the columns are decoded in parallel.
    pub(super) fn step(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Assembled>> {
        self.decode(workers).map_err(|error| error.in_row_group(self.row_group))
    }

    fn decode(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Assembled>> {
        if self.leaves.is_drained() {
            self.filter_windows(if workers.is_some() { self.windows_per_fan_out } else { 1 })?;
        }
        self.advance_leaves(workers)?;
        let batches = self.assemble()?;

        let unfiltered = self.filter.postponed_row().unwrap_or(self.windows.next_row);
        self.leaves.forget(unfiltered);
        if self.leaves.is_drained() {
            self.next_row = unfiltered;
        } else if let Some(last) = batches.last() {
            self.next_row = last.window.rows.end;
        }
        Ok(batches)
    }

    /// Filters up to `count` windows, and queues the rows that pass for the output leaves.
    fn filter_windows(&mut self, count: u64) -> Result<()> {
        self.filter.adapt()?;
        for _ in 0..count {
            let Some(window) = self.filter.next(&mut self.windows, &mut self.leaves)? else {
                break;
            };
            self.leaves.push(window);
            if self.filter.postponed_row().is_some() {
                break;
            }
        }
        Ok(())
    }

    fn advance_leaves(&mut self, workers: Option<&Arc<Workers>>) -> Result<()> {
        let round = self.leaves.round(self.is_all_filtered().then_some(self.group_rows));
        let Some(workers) = workers else {
            return self.leaves.cursors.iter_mut().try_for_each(|cursor| cursor.advance(&round));
        };
        let advance = move |mut cursor: Cursor<'static>| cursor.advance(&round).map(|()| cursor);
        let advanced = workers.map_if(true, std::mem::take(&mut self.leaves.cursors), advance);
        self.leaves.cursors = advanced.into_iter().collect::<Result<_>>()?;
        Ok(())
    }

    fn assemble(&mut self) -> Result<Vec<Assembled>> {
        let mut batches = self.leaves.assemble(|leaves, window| match &self.output {
            Output::Nothing => Ok(Vec::new()),
            Output::Projected => assemble(self.reader.projected().fields(), leaves),
            Output::Custom(assembly) => {
                let row = |nth| self.first_row + window.nth_from(window.rows.start, nth);
                let name_row = |nth| format!("row {}", row(nth));
                (assembly.build)(&Vec::from_iter(leaves), window.count(), &name_row)
            }
        })?;
        if let Some(field) = &self.reader.scan().row_numbers
            && !matches!(self.output, Output::Nothing)
        {
            for batch in &mut batches {
                // A file has fewer than 2^63 rows, so the bits are the same with or without a sign.
                let numbers = Column::from(batch.window.wanted(self.first_row));
                let len = numbers.len();
                let (_, data) = numbers.into_parts();
                batch.columns.push(Column::from_parts(field.data_type().clone(), len, None, data));
            }
        }
        Ok(batches)
    }
}

/// Sets up the decoder of one chunk.
fn leaf_reader(
    reader: &Reader,
    chunk: &ColumnChunkMetaData,
    feed: Box<dyn PageFeed + Send>,
) -> LeafReader<dyn PageFeed + Send> {
    let scan = reader.scan();
    let metadata = scan.file().metadata();
    let column = chunk.descriptor();
    let mut leaf = LeafReader::new(column, column.data_type().clone(), metadata.limits(), feed);
    leaf.set_layout(reader.layout_of(column));
    leaf.set_rebase(metadata.rebase(column));
    if column.max_repetition_level() > 0 {
        // Cap preallocation by the file's size, since the footer's counts may be false.
        let share = narrow(scan.file().size()) / reader.leaves().len();
        let bytes = share.min(scan.batch_bytes).min(BATCH_BYTES);
        let density = narrow(chunk.num_values().div_ceil(chunk.row_group().num_rows().max(1)));
        leaf.expect(density, bytes / slot_bytes(column.data_type()).max(4));
    }
    if !column.is_top_level() && !reader.needs_struct_levels(column.index()) {
        // Nothing builds the structs above this leaf, so read it like a top-level leaf. A shredded
        // path or a filter on a struct member then costs the same as a plain column.
        leaf.flatten();
    }
    leaf
}
