//! Which parts of a filter a row group needs, and in which order they cost least.

use crate::base::error::Result;
use crate::format::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use crate::format::statistics::Statistics;
use crate::skip::predicate::{Filter, Node, Test};

/// What testing a row costs beside decoding it, counted in bytes of page.
const COST_OF_A_TEST: f64 = 1.0;

/// One of a filter's [conjuncts](Filter::conjuncts), and what it has done so far.
///
/// Its cost is counted in bytes and not timed, so that a scan reads the same pages each time.
pub(super) struct Conjunct {
    index: usize,
    /// What the row group leaves of it, unless that is all. A box, so that its tests never move.
    reduced: Option<Box<Node>>,
    bytes_per_row: f64,
    tested: usize,
    removed: usize,
}

impl Conjunct {
    /// Those of `filter` that a row of `group` may fail. If it `trusts_statistics`, that leaves out
    /// those that they prove, and tests of remainders that they rule out.
    pub(super) fn needed(
        filter: &Filter,
        group: RowGroupMetaData<'_>,
        trusts_statistics: bool,
    ) -> Result<Vec<Self>> {
        let is_proven = |test: &Test| {
            let chunk = group.column(test.column().index());
            let statistics = chunk.and_then(|chunk| Statistics::of_chunk(&chunk));
            statistics.is_ok_and(|statistics| test.must_match(&statistics))
        };
        let cost = |chunk: ColumnChunkMetaData| {
            COST_OF_A_TEST + chunk.uncompressed_size() as f64 / group.num_rows().max(1) as f64
        };
        let mut needed = Vec::new();
        for (index, node) in filter.conjuncts().iter().enumerate() {
            #[cfg(feature = "variant")]
            let reduced = trusts_statistics.then(|| node.without_remainders(group)).flatten();
            #[cfg(not(feature = "variant"))]
            let reduced = None;
            let node = reduced.as_ref().unwrap_or(node);
            if trusts_statistics && node.must_match(&is_proven) {
                continue;
            }
            let costs = node.leaves().into_iter().map(|leaf| group.column(leaf).map(cost));
            let bytes_per_row = costs.sum::<Result<_>>()?;
            let reduced = reduced.map(Box::new);
            needed.push(Self { index, reduced, bytes_per_row, tested: 0, removed: 0 });
        }
        Ok(needed)
    }

    /// What it tests, given all the filter's `conjuncts`.
    pub(super) fn node<'a>(&'a self, conjuncts: &'a [Node]) -> &'a Node {
        self.reduced.as_deref().unwrap_or(&conjuncts[self.index])
    }

    pub(super) fn record(&mut self, tested: usize, passed: usize) {
        self.tested += tested;
        self.removed += tested - passed;
    }

    /// Until it has run, it is taken to remove half the rows.
    fn cost_per_row_removed(&self) -> f64 {
        self.bytes_per_row * (self.tested + 2) as f64 / (self.removed + 1) as f64
    }

    /// Puts the cheapest first.
    pub(super) fn reorder(conjuncts: &mut [Self]) {
        conjuncts.sort_by(|a, b| a.cost_per_row_removed().total_cmp(&b.cost_per_row_removed()));
    }
}
