//! Filters the windows of one part. Each test decodes only the rows that passed the earlier tests.

use std::sync::Arc;

use super::conjuncts::{Conjunct, FilterInput};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::types::Bitmap;
use crate::cpu::deserialize::{Allowance, Leaves, Window};
use crate::drive::scan::fetch::Pass;
use crate::drive::scan::reader::Reader;
use crate::format::metadata::RowGroupMetaData;
use crate::skip::predicate::Predicate;

/// The filters of a scan, as they apply to one part.
///
/// The filters run in stages. Stage 0 is all the predicates, and each of the caller's closures is a
/// further stage. If a leaf's values for a window exceed the batch's byte budget, the window is
/// split there and the stage is run again on the first piece. The second piece waits in
/// `postponed`.
pub(super) struct PartFilter {
    reader: Reader,
    pass: Pass,
    /// The row group's first row, numbered from the start of the file.
    first_row: u64,
    /// The conjuncts of the scan's filter, in the order in which they run.
    conjuncts: Vec<Conjunct>,
    /// The conditions of the dynamic filters, as of the last call to `adapt`.
    dynamic_predicates: Vec<Arc<Predicate>>,
    /// The conjuncts of each dynamic condition whose leaves are all read by this pass.
    dynamic_conjuncts: Vec<Conjunct>,
    /// Pieces of windows, each with the stage that it has reached. The last is the next to test.
    postponed: Vec<(Window, usize)>,
}

/// The result of running one stage on a window.
enum Tested {
    /// A bit for each row of the window, set if the row passed.
    Passed(Bitmap),
    /// A leaf had no room for this row, so the window has to end before it.
    FullAt(u64),
}

impl PartFilter {
    pub(super) fn new(reader: &Reader, group: RowGroupMetaData<'_>, pass: Pass) -> Result<Self> {
        Ok(Self {
            reader: reader.clone(),
            pass,
            first_row: group.first_row(),
            conjuncts: match pass {
                Pass::Output => Vec::new(),
                Pass::Both | Pass::Filter => Conjunct::needed(reader, group)?,
            },
            dynamic_predicates: Vec::new(),
            dynamic_conjuncts: Vec::new(),
            postponed: Vec::new(),
        })
    }

    /// Returns the first row of the next postponed piece, if there is one.
    pub(super) fn postponed_row(&self) -> Option<u64> {
        self.postponed.last().map(|(window, _)| window.rows.start)
    }

    /// Reorders the conjuncts by cost, and picks up the latest dynamic filters.
    pub(super) fn adapt(&mut self) -> Result<()> {
        // The tests must not change while a piece is postponed: the leaves have already decoded
        // rows of that piece for the current order of tests.
        if !self.postponed.is_empty() {
            return Ok(());
        }
        Conjunct::reorder(&mut self.conjuncts);
        let latest = self.reader.scan().dynamic_filters.for_rows();
        if latest.iter().map(Arc::as_ptr).eq(self.dynamic_predicates.iter().map(Arc::as_ptr)) {
            return Ok(());
        }
        self.dynamic_conjuncts.clear();
        let is_read = |leaf| self.pass.leaves(&self.reader).contains(&leaf);
        for predicate in &latest {
            let filter = self.reader.bind_filter(predicate)?;
            let testable =
                filter.conjuncts().iter().filter(|node| node.leaves().into_iter().all(is_read));
            self.dynamic_conjuncts.extend(testable.cloned().map(Conjunct::new));
        }
        self.dynamic_predicates = latest;
        Ok(())
    }

    /// Filters the next postponed piece, or else the next of `windows`. Returns the rows that pass.
    pub(super) fn next(
        &mut self,
        windows: &mut impl Iterator<Item = Window>,
        leaves: &mut Leaves<'static>,
    ) -> Result<Option<Window>> {
        let next = self.postponed.pop().or_else(|| Some((windows.next()?, 0)));
        let Some((mut window, mut stage)) = next else { return Ok(None) };
        let closures = if self.pass == Pass::Output { 0 } else { self.reader.closures().len() };
        if closures == 0 && self.conjuncts.is_empty() && self.dynamic_conjuncts.is_empty() {
            return Ok(Some(window));
        }
        let mut removed = 0;
        while stage <= closures && window.count() > 0 {
            match self.run_stage(stage, &window, leaves)? {
                Tested::Passed(passed) => {
                    removed += window.count() - passed.count_ones();
                    window = Window::masked(window.rows, passed);
                    stage += 1;
                }
                Tested::FullAt(row) => self.postponed.push((window.split_off(row), stage)),
            }
        }
        lock(self.reader.counters()).rows_filtered += removed as u64;
        Ok(Some(window))
    }

    fn run_stage(
        &mut self,
        stage: usize,
        window: &Window,
        leaves: &mut Leaves<'static>,
    ) -> Result<Tested> {
        let mut alive = window.mask.clone().unwrap_or_else(|| Bitmap::filled(true, window.count()));
        let allowance = leaves.allowance();
        let mut decoder = WindowDecoder { window, leaves, allowance, first_row: self.first_row };
        if let Some(closure) = stage.checked_sub(1).map(|index| &self.reader.closures()[index]) {
            return decoder.test(closure.columns.leaves(), &alive, |input| {
                let batch = input.batch(&closure.columns)?;
                let kept = (closure.keep)(&batch)?;
                let len = batch.len();
                ensure!(
                    kept.len() == len,
                    Misuse,
                    "a filter gave {} bits for {len} rows",
                    kept.len()
                );
                Ok(kept.spread(&alive))
            });
        }
        for conjunct in self.conjuncts.iter_mut().chain(&mut self.dynamic_conjuncts) {
            if !alive.any() {
                break;
            }
            match decoder.test(&conjunct.leaves.clone(), &alive, |input| conjunct.apply(input))? {
                Tested::Passed(passed) => alive = passed,
                full @ Tested::FullAt(_) => return Ok(full),
            }
        }
        Ok(Tested::Passed(alive))
    }
}

/// Decodes leaves for the tests of one window.
struct WindowDecoder<'a> {
    window: &'a Window,
    leaves: &'a mut Leaves<'static>,
    allowance: Allowance,
    first_row: u64,
}

impl WindowDecoder<'_> {
    /// Decodes the `alive` rows of each of the `wanted` leaves and, if all fit the budget, runs
    /// `test`.
    ///
    /// Every leaf is decoded for all the `alive` rows, even beneath an `OR`. A row that fails one
    /// operand may still pass another, and a decoder cannot go back to that row.
    fn test(
        &mut self,
        wanted: &[usize],
        alive: &Bitmap,
        test: impl FnOnce(&mut FilterInput<'_>) -> Result<Bitmap>,
    ) -> Result<Tested> {
        let rows = Window::masked(self.window.rows.clone(), alive.clone());
        let mut decoded = Vec::with_capacity(wanted.len());
        for &leaf in wanted {
            let stretch = self.leaves.cursor(leaf).read_and_keep(&rows, &self.allowance)?;
            if stretch.end < rows.rows.end {
                return Ok(Tested::FullAt(stretch.end));
            }
            decoded.push((leaf, stretch.batch));
        }
        let first_row = self.first_row + rows.rows.start;
        test(&mut FilterInput { cursors: self.leaves, decoded, alive, first_row })
            .map(Tested::Passed)
    }
}
