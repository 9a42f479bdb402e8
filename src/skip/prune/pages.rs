//! Prunes pages by the page index.

use super::{Context, Indexes, Pruner, Step};
use crate::base::error::Result;
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::selection::{AccessPlan, RowSelection};
use crate::skip::predicate::Test;

/// Skips the rows of pages that the column index rules out.
#[derive(Debug, Clone, Copy, Default)]
pub struct PageIndexPruner;

impl Pruner for PageIndexPruner {
    fn name(&self) -> &str {
        "page_index"
    }

    fn needs_filter(&self) -> bool {
        true
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut pruned = plan.clone();
        let mut indexes = context.indexes();
        for index in plan.row_groups() {
            let group = context.metadata().row_group(index)?;
            let rows_for = |test: &Test| {
                let chunk = group.column(test.column().index())?;
                Ok(candidates(test, &chunk, &mut indexes))
            };
            if let Some(rows) = context.filter().candidates(rows_for)? {
                pruned.select(index, &rows);
            }
        }
        indexes.finish(pruned)
    }
}

/// Returns the rows of the pages that may pass `test`, or `None` if the page index cannot tell.
fn candidates(
    test: &Test,
    chunk: &ColumnChunkMetaData,
    indexes: &mut Indexes<'_>,
) -> Option<RowSelection> {
    if test.is_ruled_out_in(chunk) {
        return Some(RowSelection::from_range(0..0));
    }
    // Neither index is worth fetching without the other.
    chunk.column_index_range().and(chunk.offset_index_range())?;
    // Look up both indexes before using either, so that they are fetched together.
    let bounds = indexes.column_index(chunk);
    let offsets = indexes.offset_index(chunk)?;
    let bounds = bounds.filter(|index| index.matches(&offsets))?;
    let may_match = test.may_match(&bounds.statistics()).ok()?;
    // Real files let a list continue into the next page, so a page may hold elements of the row
    // before its first.
    let before = u64::from(chunk.descriptor().max_repetition_level() > 0);
    let rows = may_match.ones().map(|page| offsets.pages()[page].rows());
    Some(RowSelection::from_ranges(rows.map(|rows| rows.start.saturating_sub(before)..rows.end)))
}
