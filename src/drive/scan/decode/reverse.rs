//! Yields rows in reverse order.
//!
//! Pages can only be decoded forwards. So each part is split into segments that fit the batch's
//! byte budget. The last segment is decoded first, and the rows of each segment are then reversed.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::part::PartReader;
use super::strategy::{Progress, Strategy};
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::cpu::deserialize::{Assembled, rows_within_budget};
use crate::drive::scan::fetch::{PartTask, SharedChunks};
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::model::column::Batch;

#[derive(Default)]
pub(crate) struct ReverseReader {
    /// How far the last part has been read, once decoding has started.
    current: Option<Segments>,
}

impl Strategy for ReverseReader {
    fn step(
        &mut self,
        reader: &Reader,
        parts: &mut VecDeque<PartTask>,
        workers: Option<&Arc<Workers>>,
        out: &mut Vec<Batch>,
    ) -> Result<Progress> {
        let Some(mut task) = parts.pop_back() else { return Ok(Progress::Finished) };
        let mut segments = match self.current.take() {
            Some(segments) => segments,
            None => Segments::new(reader, &task)?,
        };
        let rows_left = 0..segments.end;
        match segments.decode_last(reader, &mut task, workers) {
            Ok(batches) => out.extend(batches),
            Err(error) => return Ok(Progress::failed(error, task, rows_left)),
        }
        if task.part.rows.next_from(0).is_some_and(|first| first < segments.end) {
            self.current = Some(segments);
            parts.push_back(task);
        }
        Ok(Progress::finished_if(parts.is_empty()))
    }
}

/// Splits one part into segments, working back from the end.
struct Segments {
    shared: SharedChunks,
    /// The rows from this one on have been yielded.
    end: u64,
    /// How many rows the footer's sizes say fit in a segment.
    most_rows: u64,
    /// How many rows the next segment gets. Below `most_rows` after a segment has overflowed the
    /// budget.
    segment_rows: u64,
}

impl Segments {
    fn new(reader: &Reader, task: &PartTask) -> Result<Self> {
        let chunks = task.chunks(reader)?;
        let scan = reader.scan();
        let most_rows = match reader.fields().is_empty() && scan.batch_size.is_none() {
            // There are no columns, so the only bound is the largest row count of a batch.
            true => isize::MAX as u64,
            // Row numbers and masks take room too.
            false => rows_within_budget(&chunks, scan.batch_bytes).min(1 << 22),
        };
        let shared = task.shared_chunks(reader)?;
        Ok(Self { shared, end: u64::MAX, most_rows, segment_rows: most_rows })
    }

    /// Decodes the last segment that has not been yielded, and returns the rows in reverse order.
    fn decode_last(
        &mut self,
        reader: &Reader,
        task: &mut PartTask,
        workers: Option<&Arc<Workers>>,
    ) -> Result<Vec<Batch>> {
        let rows = task.part.rows.clone();
        let before = rows.count_in(0..self.end).saturating_sub(self.segment_rows);
        let mut start = task.part.span.start;
        if before > 0 {
            start = rows.nth_from(0, before).unwrap_or(start);
            // Without page locations, every segment would read each chunk from the start.
            task.locate_pages(reader, |_| true)?;
        } else {
            start = start.min(rows.next_from(0).unwrap_or(0));
        }
        let mut segment = task.narrowed(reader, rows.slice(start..self.end, 0))?;
        segment.part.span = start..self.end.min(segment.part.span.end);
        let mut decoder = PartReader::new(reader, &segment, &self.shared)?;

        let mut kept = Kept::default();
        let mut has_overflowed = false;
        while !decoder.is_finished() {
            decoder.step(workers)?.into_iter().for_each(|batch| kept.push(batch));
            // The rows are larger than the footer says. Drop the first batches, to be decoded again
            // in a later segment.
            while kept.bytes() > 2 * decoder.budget()
                && let Some(first) = kept.pop_unless_last()
            {
                start = first.window.rows.end;
                has_overflowed = true;
            }
        }
        self.segment_rows = match has_overflowed {
            true => rows.count_in(start..self.end).div_ceil(2).max(1),
            false if kept.bytes() < decoder.budget() / 2 => {
                self.most_rows.min(self.segment_rows.saturating_mul(2))
            }
            false => self.segment_rows,
        };
        self.end = start;
        kept.batches.into_iter().rev().map(|(batch, _)| reversed(reader, batch)).collect()
    }
}

/// The batches of a segment so far.
#[derive(Default)]
struct Kept {
    /// Each batch, with the bytes that the batch added to `memory`.
    batches: VecDeque<(Assembled, usize)>,
    weight: u64,
    memory: usize,
    /// The addresses of the buffers counted in `memory`, so that a shared buffer counts once.
    counted: HashSet<usize>,
}

impl Kept {
    /// Returns the smaller of two size estimates, since each can be far too high: `weight` counts
    /// every use of a dictionary entry, and `memory` counts the whole of a dictionary that is
    /// hardly used.
    fn bytes(&self) -> usize {
        narrow(self.weight).min(self.memory)
    }

    fn push(&mut self, batch: Assembled) {
        let memory = batch.columns.iter().map(|one| one.memory_beside(&mut self.counted)).sum();
        self.weight += batch.bytes as u64;
        self.memory += memory;
        self.batches.push_back((batch, memory));
    }

    fn pop_unless_last(&mut self) -> Option<Assembled> {
        if self.batches.len() < 2 {
            return None;
        }
        let (first, memory) = self.batches.pop_front()?;
        self.weight -= first.bytes as u64;
        self.memory -= memory;
        // The allocator may reuse the addresses of the freed buffers.
        self.counted.clear();
        Some(first)
    }
}

fn reversed(reader: &Reader, batch: Assembled) -> Result<Batch> {
    let len = batch.window.count();
    let mut columns = batch.columns;
    if !columns.is_empty() {
        let order = Vec::from_iter((0..len as u32).rev());
        columns = columns.iter().map(|column| column.taken(&order)).collect::<Result<_>>()?;
    }
    Ok(Batch::from_parts(reader.stored_fields().clone(), columns, len))
}
