//! The scans that a query comes to.

use std::collections::HashMap;

use marquetry::Batch;
use marquetry::scan::{Batches, Order, Scan};
use marquetry::schema::Fields;

use crate::arguments::Query;
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::table::{Purpose, Table};

/// One scan for each file or, with `--rows`, for each that has any of them.
pub struct Scans {
    pub table: Table,
    steps: Vec<Step>,
    /// With `--rows`, each row in the order of the output: its input, and its number there.
    picks: Vec<(usize, u64)>,
    limit: Option<u64>,
    order: Order,
    is_tail: bool,
    threads: usize,
}

struct Step {
    input: usize,
    rows: Option<Vec<u64>>,
}

/// How the rows of the scans come in turn.
pub enum Interleaving {
    OneAfterAnother,
    /// The last row of the last scan first. All are held in memory.
    Backwards,
    /// Each row by the index of its scan and its number in that file, up to a limit.
    Picks(Vec<(usize, u64)>, u64),
}

pub type Rows = Box<dyn Iterator<Item = marquetry::Result<Batch>>>;

impl Interleaving {
    /// The fields of the first scan, and the rows of all.
    pub fn batches(
        self,
        scans: impl Iterator<Item = marquetry::Result<Scan>> + Send + 'static,
    ) -> marquetry::Result<(Fields, Rows)> {
        let Self::Picks(picks, limit) = self else {
            let batches = Batches::of_files(scans)?;
            let fields = batches.fields().clone();
            if let Self::OneAfterAnother = self {
                return Ok((fields, Box::new(batches)));
            }
            let held: Vec<Batch> = batches.collect::<marquetry::Result<_>>()?;
            return Ok((fields, Box::new(held.into_iter().rev().map(reversed))));
        };
        let mut first_fields = None;
        let mut found = HashMap::new();
        for (index, scan) in scans.enumerate() {
            let scan = scan?;
            let fields = scan.clone().reader()?.fields().clone();
            for batch in scan.row_numbers("").batches()? {
                let batch = batch?;
                let rows = batch.clip(&fields)?;
                for (slot, &number) in
                    batch.columns()[fields.len()].values::<u64>()?.iter().enumerate()
                {
                    found.insert((index, number), rows.slice(slot..slot + 1)?);
                }
            }
            first_fields.get_or_insert(fields);
        }
        let rows = picks.into_iter().filter_map(move |pick| found.get(&pick).cloned());
        let rows = rows.take(limit.try_into().unwrap_or(usize::MAX)).map(Ok);
        Ok((first_fields.unwrap_or_default(), Box::new(rows)))
    }
}

fn reversed(batch: Batch) -> marquetry::Result<Batch> {
    let rows = Vec::from_iter((0..batch.len() as u32).rev());
    let columns = batch.columns().iter().map(|column| column.take(&rows));
    Batch::new(batch.fields().clone(), columns.collect::<marquetry::Result<_>>()?)
}

impl Scans {
    pub fn new(query: &Query, threads: usize) -> Outcome<Self> {
        // Rows are numbered through all the files, whatever the filter.
        let purpose = query.compared_with.clone().map_or(Purpose::Read, Purpose::Compare);
        let table = Table::open(&query.files, &query.choice, query.taken.is_none(), purpose)?;
        let mut picks =
            query.taken.as_ref().map_or(Ok(Vec::new()), |rows| locate(rows, &table.inputs))?;
        let mut steps = match &query.taken {
            Some(_) => steps_to_take(&picks),
            None => (0..table.inputs.len()).map(|input| Step { input, rows: None }).collect(),
        };
        let mut order = Order::Forward;
        if query.reverse {
            order = Order::Reverse;
            steps.reverse();
            picks.reverse();
        }
        Ok(Self { table, steps, picks, limit: query.limit, order, is_tail: query.is_tail, threads })
    }

    /// For a caller that wants the rows in their order. If they go back and forth between files,
    /// the result takes over the limit.
    pub fn interleaving(&mut self) -> Interleaving {
        if self.is_tail {
            return Interleaving::Backwards;
        }
        if self.picks.chunk_by(|one, next| one.0 == next.0).count() <= self.steps.len() {
            return Interleaving::OneAfterAnother;
        }
        let steps = HashMap::<_, _>::from_iter(
            self.steps.iter().enumerate().map(|(index, step)| (step.input, index)),
        );
        let picks = self.picks.iter().map(|(input, row)| (steps[input], *row)).collect();
        Interleaving::Picks(picks, self.limit.take().unwrap_or(u64::MAX))
    }

    /// At least one.
    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn input(&self, index: usize) -> &Input {
        &self.table.inputs[self.steps[index].input]
    }

    /// Opens the file of the scan at `index`.
    pub fn open(&self, index: usize) -> marquetry::Result<Scan> {
        let input = self.input(index);
        let mut scan = self.table.scan(input, &input.open()?)?;
        if let Some(rows) = &self.steps[index].rows {
            scan = scan.take(rows.iter().copied());
        }
        if let Some(limit) = self.limit {
            scan = scan.limit(limit);
        }
        Ok(scan.threads(self.threads).order(self.order))
    }

    /// The scans from `start` on. Each file is opened only when its turn comes.
    pub fn starting_at(self, start: usize) -> impl Iterator<Item = marquetry::Result<Scan>> + Send {
        (start..self.count()).map(move |index| self.open(index))
    }
}

/// A step for each input, in the order in which they are first picked from.
fn steps_to_take(picks: &[(usize, u64)]) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut step_of_input = HashMap::new();
    for &(input, row) in picks {
        let index = *step_of_input.entry(input).or_insert_with(|| {
            steps.push(Step { input, rows: None });
            steps.len() - 1
        });
        steps[index].rows.get_or_insert_default().push(row);
    }
    steps
}

/// The input of each of `rows`, and its number there.
fn locate(rows: &[u64], inputs: &[Input]) -> Outcome<Vec<(usize, u64)>> {
    let mut first_rows = vec![0u64];
    let mut total = 0u64;
    for input in inputs {
        total = total.saturating_add(input.peek()?.metadata().num_rows());
        first_rows.push(total);
    }
    let mut picks = Vec::new();
    for &row in rows {
        if row >= total {
            let message = format!("there is no row {row} among {total}, which count from 0");
            return Err(Failure::usage(message));
        }
        let input = first_rows.partition_point(|&first| first <= row) - 1;
        picks.push((input, row - first_rows[input]));
    }
    Ok(picks)
}
