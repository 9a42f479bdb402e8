//! The rows of sorted scans, as batches in one order.

use std::collections::VecDeque;

use super::tournament::{SortedInput, Stretch, Tournament, ordering};
use marquetry::column::{Batch, Column};
use marquetry::error::Result;
use marquetry::metadata::SortingColumn;
use marquetry::schema::Fields;
use marquetry::write::RowKeys;

/// Rows with equal keys come in the order of their inputs. It ends after the first error.
pub(super) struct Interleaved {
    /// `None` once it has ended.
    tournament: Option<Tournament>,
    fields: Fields,
    order: Vec<SortingColumn>,
    budget: usize,
    round: Option<Round>,
}

/// Rows that are due, and have yet to be yielded.
struct Round {
    joined: Batch,
    /// Slots of `joined`, in order.
    rows: VecDeque<u32>,
    /// For each slot.
    row_bytes: Vec<usize>,
}

impl Interleaved {
    /// Reads each input's first batch. Together they have `budget` bytes, and so does each batch
    /// that it yields.
    pub(super) fn new(
        inputs: Vec<SortedInput>,
        fields: &Fields,
        order: &[SortingColumn],
        budget: usize,
    ) -> Result<Self> {
        Ok(Self {
            tournament: Some(Tournament::new(inputs, fields, order, budget)?),
            fields: fields.clone(),
            order: order.to_vec(),
            budget,
            round: None,
        })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut round = match (self.round.take(), &mut self.tournament) {
            (Some(round), _) => round,
            (None, None) => return Ok(None),
            (None, Some(tournament)) => match &tournament.next_round()?[..] {
                [] => return Ok(None),
                [only] => return Ok(Some(only.batch.clone())),
                several => self.start_round(several)?,
            },
        };
        let mut bytes = 0;
        let first_beyond = round.rows.iter().position(|&row| {
            bytes += round.row_bytes[row as usize];
            bytes > self.budget
        });
        let count = first_beyond.unwrap_or(round.rows.len()).max(1);
        let batch = rows_of(&round.joined, &Vec::from_iter(round.rows.drain(..count)))?;
        self.round = (!round.rows.is_empty()).then_some(round);
        Ok(Some(batch))
    }

    fn start_round(&self, stretches: &[Stretch]) -> Result<Round> {
        let joined = join(&self.fields, stretches.iter().map(|stretch| stretch.batch.clone()))?;
        let keys = RowKeys::new(&joined, &self.order)?;
        let compare = keys.comparator(&keys)?;
        let mut rows = Vec::from_iter(0..joined.len() as u32);
        // The stable sort finds the sorted stretches, and only merges them.
        rows.sort_by(|&a, &b| ordering(compare(a as usize, b as usize)));
        let mut row_bytes = Vec::with_capacity(rows.len());
        for stretch in stretches {
            row_bytes.extend(std::iter::repeat_n(stretch.row_bytes, stretch.batch.len()));
        }
        Ok(Round { joined, rows: rows.into(), row_bytes })
    }
}

impl Iterator for Interleaved {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let outcome = self.next_batch().transpose();
        if !matches!(outcome, Some(Ok(_))) {
            self.tournament = None;
        }
        outcome
    }
}

/// The rows of one or more `batches`, end to end. Strings are shared, not copied, and each column's
/// parts are freed before the next is joined.
pub(super) fn join(fields: &Fields, batches: impl Iterator<Item = Batch>) -> Result<Batch> {
    let mut parts = vec![Vec::new(); fields.len()];
    for batch in batches {
        for (all, column) in parts.iter_mut().zip(batch.into_columns()) {
            all.push(column);
        }
    }
    let columns = parts.into_iter().map(|parts| Column::concat(&parts));
    Batch::new(fields.clone(), columns.collect::<Result<_>>()?)
}

pub(super) fn rows_of(batch: &Batch, rows: &[u32]) -> Result<Batch> {
    let columns = batch.columns().iter().map(|column| column.take(rows));
    Batch::new(batch.fields().clone(), columns.collect::<Result<_>>()?)
}
