//! Evaluates the conjuncts of a filter (the operands of the top `AND`). Decides which conjuncts a
//! row group needs, which order is cheapest, and which rows pass.

use std::sync::Arc;

use super::elements::rows_passing;
use crate::base::error::{Error, Result};
use crate::base::kernel::gather;
use crate::base::types::{Bitmap, BufferMut};
use crate::cpu::deserialize::{Leaves, assemble};
use crate::drive::scan::reader::Reader;
use crate::format::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use crate::format::statistics::Statistics;
use crate::model::column::{Batch, Column, Data, LeafBatch};
use crate::model::schema::ColumnPath;
use crate::skip::predicate::{Node, Test};
use crate::skip::projection::Projected;

/// The cost of testing one row, in the unit used for decoding: bytes of uncompressed page.
const COST_OF_A_TEST: f64 = 1.0;

/// One conjunct, with counts of the rows tested and removed so far in one part.
///
/// The cost is counted in bytes rather than timed, so that a scan reads the same pages each time
/// and needs no clock.
pub(super) struct Conjunct {
    node: Node,
    /// The leaves that the conjunct reads, sorted and without duplicates.
    pub(super) leaves: Vec<usize>,
    matches: Matches,
    bytes_per_row: f64,
    tested: usize,
    removed: usize,
}

impl Conjunct {
    pub(super) fn new(node: Node) -> Self {
        let mut leaves = node.leaves();
        leaves.sort_unstable();
        leaves.dedup();
        Self {
            node,
            leaves,
            matches: Matches::default(),
            bytes_per_row: 0.0,
            tested: 0,
            removed: 0,
        }
    }

    /// Returns the conjuncts of the scan's filter, simplified for `group`. A conjunct is omitted if
    /// the statistics prove that every row passes.
    pub(super) fn needed(reader: &Reader, group: RowGroupMetaData<'_>) -> Result<Vec<Self>> {
        let Some(filter) = reader.row_filter() else { return Ok(Vec::new()) };
        let trusts_statistics = reader.trusts_statistics();
        let is_proven = |test: &Test| {
            let chunk = group.column(test.column().index());
            let statistics = chunk.and_then(|chunk| Statistics::of_chunk(&chunk));
            statistics.is_ok_and(|statistics| test.must_match(&statistics))
        };
        let cost = |chunk: ColumnChunkMetaData| {
            COST_OF_A_TEST + chunk.uncompressed_size() as f64 / group.num_rows().max(1) as f64
        };
        let mut needed = Vec::new();
        for node in filter.conjuncts() {
            let node = if trusts_statistics { node.simplified_for(group) } else { node.clone() };
            if trusts_statistics && node.must_match(&is_proven) {
                continue;
            }
            let costs = node.leaves().into_iter().map(|leaf| group.column(leaf).map(cost));
            needed.push(Self { bytes_per_row: costs.sum::<Result<_>>()?, ..Self::new(node) });
        }
        Ok(needed)
    }

    /// Sorts `conjuncts` by the bytes decoded per row removed, cheapest first.
    pub(super) fn reorder(conjuncts: &mut [Self]) {
        // A conjunct that has not run yet is assumed to remove half the rows.
        let cost =
            |one: &Self| one.bytes_per_row * (one.tested + 2) as f64 / (one.removed + 1) as f64;
        conjuncts.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    }

    /// Returns the rows of `input.alive` that pass.
    pub(super) fn apply(&mut self, input: &mut FilterInput<'_>) -> Result<Bitmap> {
        self.matches.next = 0;
        let passed = input.apply(&self.node, &mut self.matches)?;
        let tested = input.alive.count_ones();
        self.tested += tested;
        self.removed += tested - passed.count_ones();
        Ok(passed)
    }
}

/// Some leaves, decoded for the rows of a window that have passed every test so far.
pub(super) struct FilterInput<'a> {
    pub(super) cursors: &'a mut Leaves<'static>,
    /// Each leaf's index in the schema, with its values.
    pub(super) decoded: Vec<(usize, LeafBatch)>,
    /// A bit for each row of the window, set if the row was decoded.
    pub(super) alive: &'a Bitmap,
    /// The window's first row, numbered from the start of the file.
    pub(super) first_row: u64,
}

/// For each test of a conjunct, in the order in which they run, the results for the last dictionary
/// seen.
#[derive(Default)]
struct Matches {
    of_tests: Vec<Option<DictionaryMatches>>,
    next: usize,
}

impl Matches {
    fn of_next_test(&mut self) -> &mut Option<DictionaryMatches> {
        self.next += 1;
        self.of_tests.resize_with(self.of_tests.len().max(self.next), || None);
        &mut self.of_tests[self.next - 1]
    }
}

impl FilterInput<'_> {
    fn leaf(&self, index: usize) -> &LeafBatch {
        &self.decoded[self.decoded.partition_point(|(leaf, _)| *leaf < index)].1
    }

    /// Builds the columns of `projected` from the decoded leaves.
    pub(super) fn batch(&mut self, projected: &Projected) -> Result<Batch> {
        let mut leaves = Vec::new();
        for &leaf in projected.leaves() {
            let values = self.leaf(leaf).clone();
            leaves.push(self.cursors.cursor(leaf).reader.finish(values)?);
        }
        let columns = assemble(projected.fields(), leaves.into_iter())?;
        Ok(Batch::from_parts(projected.fields().clone(), columns, self.alive.count_ones()))
    }

    fn apply(&mut self, node: &Node, matches: &mut Matches) -> Result<Bitmap> {
        let alive = self.alive;
        match node {
            Node::Test(test) => self.test(test, matches.of_next_test()),
            Node::Elements(test) => {
                let evaluate = |test: &Test, values: &Column| {
                    // The error may come from a dictionary entry that no element uses.
                    evaluate(test, values, matches.of_next_test())
                        .or_else(|_| test.evaluate(&values.clone().into_flat()?))
                };
                Ok(rows_passing(test, |leaf| self.leaf(leaf), evaluate)?.spread(alive))
            }
            Node::Null(test) => Ok(test.evaluate(self.leaf(test.leaf)).spread(alive)),
            Node::Nested(test) => {
                let batch = self.batch(test.columns())?;
                let top = &batch.columns()[0];
                let name = ColumnPath::new([batch.fields()[0].name()]);
                let evaluate = |rows: &Column| test.evaluate(rows);
                let passed = evaluate(top).or_else(|_| self.row_by_row(evaluate, top, &name));
                Ok(passed?.spread(alive))
            }
            Node::All(parts) => {
                let mut passed = alive.clone();
                for part in parts {
                    passed &= &self.apply(part, matches)?;
                }
                Ok(passed)
            }
            Node::Any(parts) => {
                let mut passed = Bitmap::filled(false, alive.len());
                for part in parts {
                    passed |= &self.apply(part, matches)?;
                }
                Ok(passed)
            }
        }
    }

    fn test(&self, test: &Test, matches: &mut Option<DictionaryMatches>) -> Result<Bitmap> {
        let batch = self.leaf(test.column().index());
        let Ok(mut passed) = evaluate(test, &batch.values, matches) else {
            let evaluate = |values: &Column| test.evaluate(values);
            let passed = self.row_by_row(evaluate, &batch.to_flat()?, test.column().path());
            return Ok(passed?.spread(self.alive));
        };
        // Nulls have no value to test, so spread the results over the rows that are not null.
        if let Some(present) = batch.definition.at_max().filter(|_| passed.len() < batch.entries) {
            passed = passed.spread(present);
            if test.accepts_null() {
                passed |= &!present.clone();
            }
        }
        Ok(if passed.len() == self.alive.len() { passed } else { passed.spread(self.alive) })
    }

    /// Repeats a test that returned an error, one row at a time, so that the error can name the
    /// row. This succeeds if the error came from a dictionary entry that no row uses.
    #[cold]
    fn row_by_row(
        &self,
        evaluate: impl Fn(&Column) -> Result<Bitmap>,
        values: &Column,
        path: &ColumnPath,
    ) -> Result<Bitmap> {
        let passes = |(slot, nth): (usize, usize)| {
            let row = self.first_row + nth as u64;
            let locate = |error: Error| error.context(format_args!("row {row}")).in_column(path);
            Ok(evaluate(&values.sliced(slot..slot + 1)).map_err(locate)?.get(0))
        };
        self.alive.ones().enumerate().map(passes).collect()
    }
}

/// Returns which of `values` pass. Each dictionary entry is tested once, however many rows use it.
fn evaluate(
    test: &Test,
    values: &Column,
    matches: &mut Option<DictionaryMatches>,
) -> Result<Bitmap> {
    let Data::Dictionary { keys, values: entries } = values.data() else {
        return test.evaluate(values);
    };
    let known = match matches.take().filter(|known| Arc::ptr_eq(&known.entries, entries)) {
        Some(known) => known,
        None => {
            let passing = Passing::new(&test.evaluate(entries)?);
            DictionaryMatches { entries: entries.clone(), passing }
        }
    };
    Ok(matches.insert(known).passing.evaluate(keys))
}

/// The result of one test on one dictionary.
struct DictionaryMatches {
    entries: Arc<Column>,
    passing: Passing,
}

/// Which entries of a dictionary pass.
enum Passing {
    /// Every entry has this result.
    All(bool),
    /// Only the entry with this key passes, as is usual for `=`.
    Only(u32),
    /// A byte for each entry, which is 1 if the entry passes.
    Some(Vec<u8>),
}

impl Passing {
    fn new(passed: &Bitmap) -> Self {
        let mut entries = passed.ones();
        match passed.count_ones() {
            0 => Self::All(false),
            count if count == passed.len() => Self::All(true),
            1 if let Some(entry) = entries.next() => Self::Only(entry as u32),
            _ => {
                let mut passes = vec![0; passed.len()];
                entries.for_each(|entry| passes[entry] = 1);
                Self::Some(passes)
            }
        }
    }

    fn evaluate(&self, keys: &[u32]) -> Bitmap {
        match self {
            Self::All(passes) => Bitmap::filled(*passes, keys.len()),
            &Self::Only(entry) => Bitmap::testing(keys, |key| key == entry),
            Self::Some(passes) => {
                let mut passed = BufferMut::with_len(keys.len());
                gather(passes, 1, keys, &mut passed);
                Bitmap::testing(&passed, |passed| passed != 0)
            }
        }
    }
}
