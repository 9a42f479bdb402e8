//! Late materialisation: each test decodes only the rows that are still in the running.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::reader::Closure;
use crate::base::error::{Error, Result};
use crate::base::kernel::gather;
use crate::base::types::{Bitmap, BufferMut};
use crate::cpu::deserialize::{Allowance, Leaves, Window, assemble};
use crate::model::column::{Batch, Column, Data, LeafBatch};
use crate::model::schema::ColumnPath;
use crate::skip::predicate::{Node, Test};
use crate::skip::projection::Projected;

/// Why a filter gave no answer.
pub(super) enum Stop {
    /// A leaf had no room for this row. The filter is to be run again on the rows before it.
    Full {
        at_row: u64,
    },
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// For each test's address, what it made of the dictionary that it last met. They have to be
/// cleared before a test is dropped, since another may take its address.
pub(super) type Verdicts = BTreeMap<usize, Verdict>;

pub(super) struct Verdict {
    entries: Arc<Column>,
    passing: Passing,
}

/// Which entries of a dictionary pass.
enum Passing {
    All(bool),
    /// As after `=`.
    Only(u32),
    /// A byte for each entry, which is not zero if it passes.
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

/// Runs filters on one stretch of a row group.
pub(super) struct Tester<'a> {
    pub(super) leaves: &'a mut Leaves<'static>,
    pub(super) verdicts: &'a mut Verdicts,
    pub(super) allowance: Allowance,
    pub(super) rows: Range<u64>,
    /// The number in its file of the row group's first row.
    pub(super) first_row: u64,
}

impl Tester<'_> {
    /// The rows of `alive` that pass `node`.
    pub(super) fn filter(&mut self, node: &Node, alive: Bitmap) -> Result<Bitmap, Stop> {
        if alive.any() { self.apply(node, &alive) } else { Ok(alive) }
    }

    /// Every leaf beneath `node` is decoded for all of `alive`. Beneath an OR, a row that fails one
    /// test may still pass another, and by then that leaf's reader would be past it.
    fn apply(&mut self, node: &Node, alive: &Bitmap) -> Result<Bitmap, Stop> {
        match node {
            Node::Test(test) => self.test(test, alive),
            Node::Null(test) => Ok(test.evaluate(&self.read(test.leaf, alive)?).spread(alive)),
            #[cfg(feature = "variant")]
            Node::Remainder(test) => {
                let batch = self.assemble(&test.remainder.columns, alive)?;
                let top = &batch.columns()[0];
                let name = ColumnPath::new([batch.fields()[0].name()]);
                let evaluate = |rows: &Column| test.evaluate(rows);
                let passed =
                    evaluate(top).or_else(|_| self.row_by_row(evaluate, top, &name, alive));
                Ok(passed?.spread(alive))
            }
            Node::All(parts) => {
                let mut passed = alive.clone();
                for part in parts {
                    passed &= &self.apply(part, alive)?;
                }
                Ok(passed)
            }
            Node::Any(parts) => {
                let mut passed = Bitmap::filled(false, alive.len());
                for part in parts {
                    passed |= &self.apply(part, alive)?;
                }
                Ok(passed)
            }
        }
    }

    fn test(&mut self, test: &Test, alive: &Bitmap) -> Result<Bitmap, Stop> {
        let batch = self.read(test.column().index(), alive)?;
        let Ok(mut passed) = self.evaluate(test, &batch.values) else {
            let evaluate = |values: &Column| test.evaluate(values);
            let passed = self.row_by_row(evaluate, &batch.to_flat()?, test.column().path(), alive);
            return Ok(passed?.spread(alive));
        };
        if let Some(present) = batch.definition.at_max().filter(|_| passed.len() < batch.entries) {
            passed = passed.spread(present);
            if test.accepts_null() {
                passed |= &!present.clone();
            }
        }
        Ok(if passed.len() == alive.len() { passed } else { passed.spread(alive) })
    }

    /// Finds the row that a test fails on. There may be none, if it failed on an unused entry.
    #[cold]
    fn row_by_row(
        &self,
        evaluate: impl Fn(&Column) -> Result<Bitmap>,
        values: &Column,
        path: &ColumnPath,
        alive: &Bitmap,
    ) -> Result<Bitmap> {
        let passes = |(slot, nth): (usize, usize)| {
            let row = self.first_row + self.rows.start + nth as u64;
            let locate = |error: Error| error.context(format_args!("row {row}")).in_column(path);
            Ok(evaluate(&values.sliced(slot..slot + 1)).map_err(locate)?.get(0))
        };
        alive.ones().enumerate().map(passes).collect()
    }

    /// Which of `values` pass. A dictionary's entries are tested once, not each use of them.
    fn evaluate(&mut self, test: &Test, values: &Column) -> Result<Bitmap> {
        let Data::Dictionary { keys, values: entries } = values.data() else {
            return test.evaluate(values);
        };
        let address = std::ptr::from_ref(test).addr();
        if self.verdicts.get(&address).is_none_or(|known| !Arc::ptr_eq(&known.entries, entries)) {
            let passing = Passing::new(&test.evaluate(entries)?);
            self.verdicts.insert(address, Verdict { entries: entries.clone(), passing });
        }
        Ok(self.verdicts[&address].passing.evaluate(keys))
    }

    /// The rows of `alive` that a caller's closure keeps. It is called only once they all fit.
    pub(super) fn closure(&mut self, closure: &Closure, alive: &Bitmap) -> Result<Bitmap, Stop> {
        let len = alive.count_ones();
        let kept = (closure.keep)(&self.assemble(&closure.columns, alive)?)?;
        if kept.len() != len {
            return Err(error!(Misuse, "a filter gave {} bits for {len} rows", kept.len()).into());
        }
        Ok(kept.spread(alive))
    }

    fn assemble(&mut self, columns: &Projected, alive: &Bitmap) -> Result<Batch, Stop> {
        let mut leaves = Vec::new();
        for &leaf in columns.leaves() {
            let batch = self.read(leaf, alive)?;
            leaves.push(self.leaves.cursor(leaf).reader.finish(batch)?);
        }
        let assembled = assemble(columns.fields(), leaves.into_iter())?;
        Ok(Batch::from_parts(columns.fields().clone(), assembled, alive.count_ones()))
    }

    fn read(&mut self, leaf: usize, alive: &Bitmap) -> Result<LeafBatch, Stop> {
        let window = Window::masked(self.rows.clone(), alive.clone());
        let stretch = self.leaves.cursor(leaf).read_and_keep(&window, &self.allowance)?;
        if stretch.end < self.rows.end {
            return Err(Stop::Full { at_row: stretch.end });
        }
        Ok(stretch.batch)
    }
}
