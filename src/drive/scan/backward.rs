//! Reading a part from its last row to its first.
//!
//! Pages decode only forwards. So the part is cut into segments that fit the budget, and those are
//! decoded last first and turned round.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::Reader;
use super::part::{PartReader, Task};
use super::reader::SharedChunks;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::cpu::deserialize::{Assembled, rows_within_budget};
use crate::drive::workers::Workers;
use crate::model::column::Batch;

pub(super) struct Backward {
    task: Task,
    shared: SharedChunks,
    /// The rows from this one on have been yielded.
    end: u64,
    /// How many rows the footer's sizes say fit in a segment.
    most_rows: u64,
    /// Fewer, where the last segment has shown that they do not.
    segment_rows: u64,
}

impl Backward {
    pub(super) fn new(reader: &Reader, task: Task) -> Result<Self> {
        let chunks = task.chunks(reader)?;
        let scan = reader.scan();
        let most_rows = match reader.fields().is_empty() && scan.batch_size.is_none() {
            // As many as one batch can count.
            true => isize::MAX as u64,
            // Row numbers and masks take room too.
            false => rows_within_budget(&chunks, scan.batch_bytes).min(1 << 22),
        };
        let shared = task.shared_chunks(reader)?;
        Ok(Self { task, shared, end: u64::MAX, most_rows, segment_rows: most_rows })
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn is_finished(&self) -> bool {
        self.task.part.rows.next_from(0).is_none_or(|first| first >= self.end)
    }

    /// The batches of the next segment.
    pub(super) fn step(
        &mut self,
        reader: &Reader,
        workers: Option<&Arc<Workers>>,
    ) -> Result<Vec<Batch>> {
        let rows = self.task.part.rows.clone();
        let before = rows.count_in(0..self.end).saturating_sub(self.segment_rows);
        let mut start = self.task.part.span.start;
        if before > 0 {
            start = rows.nth_from(0, before).unwrap_or(start);
            // Without that, every segment would go through its chunks from their start.
            match &self.task.store {
                Some(store) => self.task.part.locate_pages(reader, store, |_| true)?,
                None => self.task.part.locate_pages(reader, &reader.counted_source(), |_| true)?,
            }
        } else {
            start = start.min(rows.next_from(0).unwrap_or(0));
        }
        let mut segment = self.task.narrowed(reader, rows.slice(start..self.end, 0))?;
        segment.part.span = start..self.end.min(segment.part.span.end);
        let mut decoder = PartReader::new(reader, segment, &self.shared)?;

        let mut kept = Kept::default();
        let mut has_overflowed = false;
        while !decoder.is_finished() {
            decoder.step(workers)?.into_iter().for_each(|batch| kept.push(batch));
            // The rows are larger than the footer let on. The first are left to a later segment.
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
    /// Each with the memory that it added.
    batches: VecDeque<(Assembled, usize)>,
    weight: u64,
    memory: usize,
    /// The addresses of the buffers in `memory`.
    counted: HashSet<usize>,
}

impl Kept {
    /// Weight counts each use of a dictionary's entry, and memory all of a dictionary that is
    /// hardly used. Neither is a reason to end a segment.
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
        // The addresses of what is freed may be used again.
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
