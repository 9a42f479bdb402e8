//! The scans that a query comes to.

use marquetry::scan::{Order, Scan};

use crate::arguments::Query;
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::table::Table;

/// One scan for each file or, with `--rows`, for each run of rows in one file.
pub struct Scans {
    pub table: Table,
    steps: Vec<Step>,
    limit: Option<u64>,
    order: Order,
    threads: usize,
}

struct Step {
    input: usize,
    rows: Option<Vec<u64>>,
}

impl Scans {
    pub fn new(query: &Query, threads: usize) -> Outcome<Self> {
        // Rows are numbered through all the files, whatever the filter.
        let table = Table::open(&query.files, &query.choice, query.taken.is_none())?;
        let mut steps = match &query.taken {
            Some(rows) => steps_to_take(rows, &table.inputs)?,
            None => (0..table.inputs.len()).map(|input| Step { input, rows: None }).collect(),
        };
        let mut order = Order::Forward;
        if query.reverse {
            order = Order::Reverse;
            steps.reverse();
        }
        Ok(Self { table, steps, limit: query.limit, order, threads })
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

fn steps_to_take(rows: &[u64], inputs: &[Input]) -> Outcome<Vec<Step>> {
    let mut first_rows = vec![0u64];
    let mut total = 0u64;
    for input in inputs {
        total = total.saturating_add(input.peek()?.metadata().num_rows());
        first_rows.push(total);
    }
    let mut steps: Vec<Step> = Vec::new();
    for &row in rows {
        if row >= total {
            let message = format!("there is no row {row} among {total}, which count from 0");
            return Err(Failure::usage(message));
        }
        let input = first_rows.partition_point(|&first| first <= row) - 1;
        let row = row - first_rows[input];
        match steps.last_mut() {
            Some(Step { input: last, rows: Some(rows) }) if *last == input => rows.push(row),
            _ => steps.push(Step { input, rows: Some(vec![row]) }),
        }
    }
    Ok(steps)
}
