//! Reading a row group again, from its chunks' first pages, once its pages turn out not to be where
//! or what the plan said.

use std::ops::Range;

use super::morsel::{ChunkPart, Part};
use super::planner::Purpose;
use super::{Plan, Planner, Reader};
use crate::base::error::{Error, Remedy, Result};
use crate::model::selection::RowSelection;

/// What is left of a part.
#[derive(Debug)]
pub(super) struct Retry {
    part: Part,
    /// The stretch of the row group that has not been yielded.
    left: Range<u64>,
    /// Whether the page index may have removed rows that pass the filter.
    prunes_again: bool,
}

impl Retry {
    /// The retry that may get past `error`, or else the error. If it is the pages that are
    /// damaged, and not the index, the retry meets that damage too.
    pub(super) fn after(
        error: Error,
        reader: &Reader,
        part: Part,
        left: Range<u64>,
    ) -> Result<Self> {
        if error.would_block() {
            // A chunk is longer than it says, and the rest of it was not fetched.
            return Ok(Self { part, left, prunes_again: false });
        }
        if error.remedy() != Some(Remedy::IgnorePageIndex) {
            return Err(error);
        }
        let group = reader.scan().file.metadata().row_group(part.row_group)?;
        let can_prune_alone = part.span == (0..group.num_rows())
            || borders_no_gap(&part, group.num_rows()) && reader.scan().dynamic_filters.is_empty();
        let pruned_by = reader.pruning_columns();
        // The rows that were wrongly removed may lie between this morsel and another.
        if !can_prune_alone && pruned_by.iter().any(|path| error.column() == Some(path)) {
            return Err(error);
        }
        Ok(Self { part, left, prunes_again: can_prune_alone && !pruned_by.is_empty() })
    }

    /// What has to be run before [`Self::into_part`].
    pub(super) fn planner(&self, reader: &Reader) -> Result<Option<Planner>> {
        if !self.prunes_again {
            return Ok(None);
        }
        let wanted = reader.wanted_rows()?;
        let rows = wanted.rows(self.part.row_group).slice(self.part.span.clone(), 0);
        let plan = wanted.only([(self.part.row_group, &rows)].into_iter());
        Ok(Some(Planner::new(reader, reader.pruning_filter().cloned(), plan, Purpose::Retry)))
    }

    /// The rows that are left, with whole chunks to read them from.
    pub(super) fn into_part(self, reader: &Reader, plan: Option<Plan>) -> Result<Part> {
        let Self { mut part, left, .. } = self;
        if let Some(plan) = plan {
            part.rows = plan.access_plan().rows(part.row_group);
        }
        part.rows = part.rows.intersection(&RowSelection::from_range(left));
        let file = &reader.scan().file;
        let group = file.metadata().row_group(part.row_group)?;
        for ChunkPart { leaf, bytes, pages } in &mut part.chunks {
            let chunk = group.column(*leaf)?;
            let declared = chunk.byte_range();
            *bytes = declared.start..declared.end.max(chunk.furthest_end()).min(file.size());
            *pages = None;
        }
        Ok(part)
    }
}

/// Whether each end of `part` is an end of its row group, or meets the rows of another part.
fn borders_no_gap(part: &Part, group_rows: u64) -> bool {
    let Part { span, rows, .. } = part;
    (span.start == 0 || rows.contains(span.start))
        && (span.end == group_rows || rows.contains(span.end.saturating_sub(1)))
}
