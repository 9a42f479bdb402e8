//! Yielding rows in an order of the caller's.
//!
//! The picks are taken in runs that fit the budget. A run's rows are decoded once each, in the
//! file's order, and batches are then drawn from them. They may lie all over the file, so their
//! pages are fetched in stages, each of about a morsel's bytes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Reader;
use super::fetching::Fetching;
use super::part::{PartReader, Task};
use crate::base::error::{Error, Result};
use crate::base::sizes::narrow;
use crate::cpu::deserialize::{BATCH_ROWS, Categories, rows_within_budget};
use crate::drive::workers::Workers;
use crate::model::column::{Batch, Column, Data, Layout, weight_of};
use crate::model::schema::Field;
use crate::model::selection::RowSelection;

pub(super) struct Picking {
    /// Those of the reader's picks that are in no run yet.
    left: Range<usize>,
    /// How many picks the next run has, once that has been estimated.
    run_len: Option<usize>,
    /// The run that is being decoded.
    run: Option<Run>,
    /// The rows of the last run, once each.
    columns: Vec<Column>,
    /// Where the run's picks that have yet to be yielded are in `columns`.
    slots: VecDeque<u32>,
    budget: usize,
}

/// An error, and the row group that a retry would have to read again.
pub(super) struct Fault {
    pub(super) error: Error,
    pub(super) row_group: Option<usize>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, row_group: None }
    }
}

struct Run {
    picks: Vec<u64>,
    /// What each task has of its rows. The first `staged` are to be decoded next.
    shares: VecDeque<Task>,
    staged: usize,
    decoded: Decoded,
}

/// Rows of the file, in its order.
#[derive(Default)]
struct Decoded {
    batches: Vec<Vec<Column>>,
    numbers: Vec<u64>,
    bytes: usize,
}

impl Picking {
    pub(super) fn new(picks: Range<usize>) -> Self {
        Self {
            left: picks,
            run_len: None,
            run: None,
            columns: Vec::new(),
            slots: VecDeque::new(),
            budget: 0,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.left.is_empty() && self.slots.is_empty()
    }

    /// Whether [`Self::stage`] has to come before the next step.
    pub(super) fn needs_stage(&self) -> bool {
        !self.left.is_empty() && self.slots.is_empty()
    }

    /// Chooses what the next step decodes, and gives it its stores.
    pub(super) fn stage(
        &mut self,
        reader: &Reader,
        tasks: &VecDeque<Task>,
        fetching: Fetching,
    ) -> Result<()> {
        let mut run = match self.run.take() {
            Some(run) => run,
            None => self.start_run(reader, tasks)?,
        };
        let mut parts = Vec::new();
        let mut bytes = 0u64;
        for task in &run.shares {
            bytes = bytes.saturating_add(task.part.bytes());
            if bytes > reader.scan().most_in_morsel().bytes && !parts.is_empty() {
                break;
            }
            parts.push(std::slice::from_ref(&task.part));
        }
        run.staged = parts.len();
        let stores = reader.shared_stores(&parts, fetching);
        for (share, store) in run.shares.iter_mut().zip(stores) {
            share.store = Some(store);
        }
        self.run = Some(run);
        Ok(())
    }

    #[cfg(feature = "async")]
    pub(super) fn staged(&self) -> impl Iterator<Item = &Task> {
        self.run.iter().flat_map(|run| run.shares.range(..run.staged))
    }

    /// The next batch. There is none until a run is decoded, or if a filter left nothing of it.
    pub(super) fn step(
        &mut self,
        reader: &Reader,
        workers: Option<&Arc<Workers>>,
    ) -> Result<Option<Batch>, Fault> {
        if let Some(run) = self.run.take() {
            self.decode_stage(run, reader, workers)?;
        }
        let most_rows = reader.scan().batch_size.unwrap_or(BATCH_ROWS);
        let mut slots = Vec::new();
        let mut bytes = 0;
        while let Some(&slot) = self.slots.front().filter(|_| slots.len() < most_rows) {
            bytes += weight_of(&self.columns, slot as usize..slot as usize + 1);
            if bytes > self.budget && !slots.is_empty() {
                break;
            }
            slots.extend(self.slots.pop_front());
        }
        if slots.is_empty() {
            return Ok(None);
        }
        let columns = self.columns.iter().map(|column| column.taken(&slots));
        let columns = columns.collect::<Result<_>>()?;
        Ok(Some(Batch::from_parts(reader.stored_fields().clone(), columns, slots.len())))
    }

    fn start_run(&mut self, reader: &Reader, tasks: &VecDeque<Task>) -> Result<Run> {
        self.columns.clear();
        let Some(picks) = reader.picks().and_then(|picks| picks.get(self.left.clone())) else {
            bail!(Misuse, "the morsel was planned for another scan or file");
        };
        let run_len = match (self.run_len, tasks.front()) {
            (Some(len), _) => len,
            (None, Some(task)) => {
                narrow(rows_within_budget(&task.chunks(reader)?, reader.scan().batch_bytes))
            }
            (None, None) => picks.len(),
        };
        let picks = picks[..run_len.min(picks.len())].to_vec();
        let rows = RowSelection::from_rows(&picks);
        let mut shares = VecDeque::new();
        for task in tasks {
            let first_row = task.part.first_row;
            let own = first_row..first_row.saturating_add(task.part.span.end);
            let wanted = rows.slice(own, first_row).intersection(&task.part.rows);
            if !wanted.is_empty() {
                shares.push_back(task.narrowed(reader, wanted)?);
            }
        }
        Ok(Run { picks, shares, staged: 0, decoded: Decoded::default() })
    }

    /// After a failure, or if `run` proves too long, the next stage starts a new one.
    fn decode_stage(
        &mut self,
        mut run: Run,
        reader: &Reader,
        workers: Option<&Arc<Workers>>,
    ) -> Result<(), Fault> {
        for task in run.shares.drain(..run.staged) {
            let row_group = Some(task.part.row_group);
            let fits = self.decode(reader, task, workers, &mut run.decoded);
            if !fits.map_err(|error| Fault { error, row_group })? {
                self.run_len = Some((run.decoded.numbers.len() / 2).clamp(1, run.picks.len() / 2));
                return Ok(());
            }
        }
        if !run.shares.is_empty() {
            self.run = Some(run);
            return Ok(());
        }
        Ok(self.finish_run(run, reader)?)
    }

    fn finish_run(&mut self, Run { picks, decoded, .. }: Run, reader: &Reader) -> Result<()> {
        let has_room = decoded.bytes < self.budget / 2;
        self.run_len = Some(if has_room { picks.len() * 2 } else { picks.len() });
        self.left.start += picks.len();

        let found = picks.iter().filter_map(|row| decoded.numbers.binary_search(row).ok());
        self.slots = found.map(|slot| slot as u32).collect();
        if !self.slots.is_empty() {
            for (index, field) in reader.stored_fields().iter().enumerate() {
                let parts = decoded.batches.iter().map(|columns| columns[index].clone());
                self.columns.push(join(reader, field, &Vec::from_iter(parts))?);
            }
        }
        Ok(())
    }

    /// Appends the rows of `task`. Returns `false` if several rows outgrow the budget.
    fn decode(
        &mut self,
        reader: &Reader,
        task: Task,
        workers: Option<&Arc<Workers>>,
        out: &mut Decoded,
    ) -> Result<bool> {
        let first_row = task.part.first_row;
        let shared = task.shared_chunks(reader)?;
        let mut decoder = PartReader::new(reader, task, &shared)?;
        self.budget = decoder.budget();
        while !decoder.is_finished() {
            for batch in decoder.step(workers)? {
                out.numbers.extend(batch.window.wanted(first_row));
                out.bytes += weight_of(&batch.columns, 0..batch.window.count());
                out.batches.push(batch.columns);
            }
            if out.bytes > 2 * self.budget && out.numbers.len() > 1 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// One or more columns of `field` end to end, in the scan's layout.
fn join(reader: &Reader, field: &Field, parts: &[Column]) -> Result<Column> {
    let joined = Column::concat(parts)?;
    if parts.len() > 1 { lay_out(reader, field, joined, &parts[0]) } else { Ok(joined) }
}

/// Gives each leaf of the flat `column` its layout back. Categories start with those of `first`.
fn lay_out(reader: &Reader, field: &Field, column: Column, first: &Column) -> Result<Column> {
    let scan = reader.scan();
    let children = field.data_type().children();
    let data = match (column.data(), first.data()) {
        (Data::List { offsets, items }, Data::List { items: first, .. }) => Data::List {
            offsets: offsets.clone(),
            items: Box::new(lay_out(reader, &children[0], Column::clone(items), first)?),
        },
        (Data::Struct(members), Data::Struct(firsts)) => {
            let members = children.iter().zip(members).zip(firsts);
            let lay =
                |((field, member), first)| lay_out(reader, field, Column::clone(member), first);
            Data::Struct(members.map(lay).collect::<Result<_>>()?)
        }
        // Row numbers, and what is made of Variants, are no leaves of the file.
        _ if field.leaves().is_empty() => return Ok(column),
        _ => {
            let layout = reader.layout_of(&scan.file.schema().columns()[field.leaves().start]);
            let Some(entries) = first.dictionary().filter(|_| layout == Layout::Categories) else {
                return column.with_layout(layout);
            };
            let mut categories = Categories::new(entries);
            return match column.validity() {
                Some(valid) => categories.keys_of(column.filter(valid)?)?.spread(valid.clone()),
                None => categories.keys_of(column),
            };
        }
    };
    let validity = column.validity().cloned();
    Ok(Column::from_parts(column.data_type().clone(), column.len(), validity, data))
}
