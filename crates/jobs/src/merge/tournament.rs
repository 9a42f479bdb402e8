//! Choosing which sorted input to read next, and which of the rows at hand are due.
//!
//! The input whose last row at hand is least is the one that holds the others up, so it is read
//! next, and no row yet to be read can come before that row. A round reads about a batch for each
//! input and then gives up all that is due, so its work on each input is paid for by a batch.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::conventions::range_index::IndexColumn;
use super::input_scan::conform;
use crate::sequence::Sequence;
use marquetry::column::{Batch, Column};
use marquetry::error::Result;
use marquetry::metadata::SortingColumn;
use marquetry::scan::{Batches, Scan};
use marquetry::schema::Fields;
use marquetry::write::{KeyDifference, RowKeys};

const BATCH_ROWS: usize = 4096;
/// An input's least share of the budget. Smaller batches would cost more than their rows.
const LEAST_BATCH_BYTES: usize = 16 << 10;

/// One or more scans whose rows are in order from the first to the last, and their name for errors.
pub(super) struct SortedInput {
    pub(super) name: String,
    pub(super) scans: Box<dyn Iterator<Item = Result<Scan>> + Send>,
    pub(super) index_column: Option<IndexColumn>,
}

/// Rows of one input, in order.
pub(super) struct Stretch {
    input: usize,
    pub(super) batch: Batch,
    keys: RowKeys,
    /// The mean size of a row in the batch that it was read with.
    pub(super) row_bytes: usize,
}

/// An input that may have more rows.
struct Stream {
    input: usize,
    name: String,
    batches: Batches,
    index_column: Option<IndexColumn>,
    sequence: Sequence,
}

/// A stream, ordered by the last row that it gave. Of equal rows, the earlier input's is less.
struct Contender {
    last_row: RowKeys,
    stream: Box<Stream>,
}

impl Ord for Contender {
    fn cmp(&self, other: &Self) -> Ordering {
        // All batches have the output's types, so their keys can always be compared.
        let compare = self.last_row.comparator(&other.last_row);
        let by_key = ordering(compare.ok().and_then(|compare| compare(0, 0)));
        by_key.then(self.stream.input.cmp(&other.stream.input))
    }
}

impl PartialOrd for Contender {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Contender {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Contender {}

/// How two rows compare, whichever key decides it.
pub(super) fn ordering(difference: Option<KeyDifference>) -> Ordering {
    difference.map_or(Ordering::Equal, KeyDifference::ordering)
}

pub(super) struct Tournament {
    fields: Fields,
    order: Vec<SortingColumn>,
    /// What a round reads at most.
    budget: usize,
    contenders: BinaryHeap<Reverse<Contender>>,
    at_hand: Vec<Stretch>,
}

impl Tournament {
    /// Reads each input's first batch.
    pub(super) fn new(
        inputs: Vec<SortedInput>,
        fields: &Fields,
        order: &[SortingColumn],
        budget: usize,
    ) -> Result<Self> {
        let mut tournament = Self {
            fields: fields.clone(),
            order: order.to_vec(),
            budget,
            contenders: BinaryHeap::new(),
            at_hand: Vec::new(),
        };
        let share = (budget / inputs.len()).max(LEAST_BATCH_BYTES);
        for (input, SortedInput { name, scans, index_column }) in inputs.into_iter().enumerate() {
            let set_up =
                move |scan: Scan| scan.threads(1).batch_size(BATCH_ROWS).batch_bytes(share);
            let batches = Batches::of_files(scans.map(move |scan| scan.map(set_up)))?;
            tournament.read(Box::new(Stream {
                input,
                name,
                batches,
                index_column,
                sequence: Sequence::default(),
            }))?;
        }
        Ok(tournament)
    }

    /// The rows that come before all others, in the order of their inputs. Empty at the end.
    pub(super) fn next_round(&mut self) -> Result<Vec<Stretch>> {
        let mut bytes = 0;
        for _ in 0..self.contenders.len() {
            let Some(Reverse(least)) = self.contenders.pop() else { break };
            bytes += self.read(least.stream)?;
            if bytes >= self.budget / 2 {
                break;
            }
        }
        let mut due = Vec::new();
        for mut stretch in std::mem::take(&mut self.at_hand) {
            match self.count_due(&stretch)? {
                0 => self.at_hand.push(stretch),
                count if count == stretch.batch.len() => due.push(stretch),
                count => {
                    self.at_hand.push(stretch.split_off(count)?);
                    due.push(stretch);
                }
            }
        }
        due.sort_by_key(|stretch| stretch.input);
        Ok(due)
    }

    /// Takes the next batch of `stream` in hand, and returns about how many bytes that is.
    fn read(&mut self, mut stream: Box<Stream>) -> Result<usize> {
        let has_rows = |batch: &Result<Batch>| !batch.as_ref().is_ok_and(Batch::is_empty);
        let Some(batch) = stream.batches.find(has_rows) else { return Ok(0) };
        let batch = conform(batch?, stream.index_column.as_ref(), &self.fields)?;
        let keys = RowKeys::new(&batch, &self.order)?;
        let input = stream.input;
        if let Some(found) = stream.sequence.first_out_of_order(&keys)? {
            let fault = error!(Corrupt, "row {} is out of the file's order", found.number);
            return Err(fault.in_file(&stream.name));
        }
        let len = batch.len();
        let bytes: usize = batch.columns().iter().map(Column::size).sum();
        self.contenders.push(Reverse(Contender { last_row: keys.slice(len - 1..len)?, stream }));
        self.at_hand.push(Stretch { input, batch, keys, row_bytes: bytes.div_ceil(len) });
        Ok(bytes)
    }

    /// How many of the first rows of `stretch` come before every row that is yet to be read.
    fn count_due(&self, stretch: &Stretch) -> Result<usize> {
        let Some(Reverse(least)) = self.contenders.peek() else { return Ok(stretch.batch.len()) };
        let compare = stretch.keys.comparator(&least.last_row)?;
        let by_input = stretch.input.cmp(&least.stream.input);
        let is_due = |&row: &usize| ordering(compare(row, 0)).then(by_input).is_le();
        Ok((0..stretch.batch.len()).take_while(is_due).count())
    }
}

impl Stretch {
    /// Keeps the first `len` rows, and returns the rest.
    fn split_off(&mut self, len: usize) -> Result<Self> {
        let rest = len..self.batch.len();
        let rest = Self {
            input: self.input,
            batch: self.batch.slice(rest.clone())?,
            keys: self.keys.slice(rest)?,
            row_bytes: self.row_bytes,
        };
        self.batch = self.batch.slice(0..len)?;
        self.keys = self.keys.slice(0..len)?;
        Ok(rest)
    }
}
