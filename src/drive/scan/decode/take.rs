//! Yields rows in the order given to `Scan::take`, when that is not the file's order.
//!
//! The *picks* are the row numbers that the caller gave. The picks are handled in *runs* that fit
//! the batch's byte budget. A run's rows are decoded once each, in the file's order, and batches
//! are then gathered from the decoded rows. A run's rows may lie all over the file, so the pages
//! are fetched in stages of about [`morsel_bytes`](crate::scan::Scan::morsel_bytes) each.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::part::PartReader;
use super::strategy::{Progress, Strategy};
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::cpu::deserialize::{BATCH_ROWS, Categories, rows_within_budget};
use crate::drive::scan::fetch::{PartTask, Pass};
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::model::column::{Batch, Column, Data, Layout, weight_of};
use crate::model::schema::Field;
use crate::model::selection::RowSelection;

pub(crate) struct TakeReader {
    /// The positions of the picks whose rows have not been decoded yet.
    left: Range<usize>,
    /// How many picks the next run has, once that has been estimated.
    run_len: Option<usize>,
    /// The run that is being decoded.
    run: Option<Run>,
    /// The decoded rows of the last run, in the file's order and without repeats.
    columns: Vec<Column>,
    /// For each pick of the last run that has not been yielded, the row's position in `columns`.
    slots: VecDeque<u32>,
    budget: usize,
}

struct Run {
    picks: Vec<u64>,
    /// The parts that are still to decode, narrowed to the run's rows.
    shares: VecDeque<PartTask>,
    /// How many of `shares` the next step decodes.
    staged: usize,
    decoded: Decoded,
}

/// The rows decoded so far for a run, in the file's order.
#[derive(Default)]
struct Decoded {
    batches: Vec<Vec<Column>>,
    numbers: Vec<u64>,
    bytes: usize,
}

impl Strategy for TakeReader {
    fn stage(&mut self, reader: &Reader, parts: &VecDeque<PartTask>) -> Result<()> {
        let mut run = match self.run.take() {
            Some(run) => run,
            None => self.start_run(reader, parts)?,
        };
        let mut bytes = 0u64;
        let fits = |task: &&PartTask| {
            bytes = bytes.saturating_add(task.part.bytes());
            bytes <= reader.scan().most_in_morsel().bytes
        };
        run.staged = run.shares.iter().take_while(fits).count().max(1).min(run.shares.len());
        self.run = Some(run);
        Ok(())
    }

    fn staged<'a>(&'a mut self, _: &'a mut VecDeque<PartTask>) -> &'a mut [PartTask] {
        self.run.as_mut().map_or(&mut [], |run| &mut run.shares.make_contiguous()[..run.staged])
    }

    fn step(
        &mut self,
        reader: &Reader,
        parts: &mut VecDeque<PartTask>,
        workers: Option<&Arc<Workers>>,
        out: &mut Vec<Batch>,
    ) -> Result<Progress> {
        if let Some(mut run) = self.run.take() {
            for task in run.shares.drain(..run.staged) {
                match self.decode(reader, &task, workers, &mut run.decoded) {
                    Ok(true) => {}
                    Ok(false) => {
                        // The run does not fit the budget. Start again with a shorter one.
                        let decoded = run.decoded.numbers.len();
                        self.run_len = Some((decoded / 2).clamp(1, run.picks.len() / 2));
                        return Ok(Progress::NeedsPages);
                    }
                    Err(error) => {
                        let task = remove_row_group(reader, parts, task)?;
                        return Ok(Progress::failed(error, task, 0..u64::MAX));
                    }
                }
            }
            if run.shares.is_empty() {
                self.finish_run(run, reader)?;
            } else {
                self.run = Some(run);
            }
        }
        out.extend(self.next_batch(reader)?);
        Ok(match self.slots.is_empty() {
            false => Progress::More,
            true if self.left.is_empty() => Progress::Finished,
            true => Progress::NeedsPages,
        })
    }
}

impl TakeReader {
    pub(crate) fn new(picks: Range<usize>) -> Self {
        Self {
            left: picks,
            run_len: None,
            run: None,
            columns: Vec::new(),
            slots: VecDeque::new(),
            budget: 0,
        }
    }

    /// Gathers the next batch from the rows of the last run.
    fn next_batch(&mut self, reader: &Reader) -> Result<Option<Batch>> {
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

    fn start_run(&mut self, reader: &Reader, tasks: &VecDeque<PartTask>) -> Result<Run> {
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

    /// Appends the rows of `task` to `out`. Stops early and returns `false` if `out` holds several
    /// rows and exceeds twice the budget.
    fn decode(
        &mut self,
        reader: &Reader,
        task: &PartTask,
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

/// Removes all the parts that are in the row group of `failed`, and returns them as one part that
/// spans the row group. That part's list of pages is incomplete, but a retry reads whole chunks.
fn remove_row_group(
    reader: &Reader,
    parts: &mut VecDeque<PartTask>,
    mut failed: PartTask,
) -> Result<PartTask> {
    failed.part.span = 0..failed.row_group(reader)?.num_rows();
    parts.retain(|task| {
        let is_same = task.part.row_group == failed.part.row_group;
        if is_same {
            failed.part.rows = failed.part.rows.union(&task.part.rows);
            if task.pass != failed.pass {
                failed.pass = Pass::Both;
            }
        }
        !is_same
    });
    Ok(failed)
}

/// Concatenates one or more columns of `field`, in the scan's layout.
fn join(reader: &Reader, field: &Field, parts: &[Column]) -> Result<Column> {
    let joined = Column::concat(parts)?;
    if parts.len() > 1 { lay_out(reader, field, joined, &parts[0]) } else { Ok(joined) }
}

/// Restores the scan's layout to each leaf of `column`, since concatenation flattens leaves. Under
/// `Layout::Categories`, a leaf's dictionary starts with the entries of the same leaf in `first`.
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
        // Row numbers and converted Variants are not leaves of the file, and have no layout.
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
