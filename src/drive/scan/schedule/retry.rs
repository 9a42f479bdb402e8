//! Reads a part again without the offset index, after a page was not where that index said.
//!
//! Verifying an index in advance would take a read for each page that the index lets a scan skip.
//! So the scan trusts the index, and recovers here if the pages contradict it.

use std::ops::Range;

use crate::base::error::{Remedy, Result};
use crate::drive::scan::decode::PartFailure;
use crate::drive::scan::fetch::{PartTask, Pass};
use crate::drive::scan::plan::{ChunkPart, Part, Plan, Planner, Purpose};
use crate::drive::scan::reader::Reader;
use crate::model::selection::RowSelection;

/// What is left to read of a part that failed.
pub(super) struct Retry {
    part: Part,
    pass: Pass,
    /// The range of the row group whose rows have not been yielded.
    rows_left: Range<u64>,
    /// Whether the false index may have pruned rows that pass the filter.
    prunes_again: bool,
}

impl Retry {
    /// Returns a retry that may recover from `failure`, or else the failure's error. If the pages
    /// are damaged rather than the index, the retry meets the same damage and reports it.
    pub(super) fn after(failure: PartFailure, reader: &Reader) -> Result<Self> {
        let PartFailure { error, task, rows_left } = failure;
        if task.is_retry || error.remedy() != Some(Remedy::IgnorePageIndex) {
            return Err(error);
        }
        let group_rows = task.row_group(reader)?.num_rows();
        let part = task.part;
        let pruned_by = reader.pruning_columns();
        let has_pruned = pruned_by.iter().any(|path| error.column() == Some(path));
        if task.pass == Pass::Output && !has_pruned {
            // The filter has already run, and the false index removed no row, so the survivors stand.
            return Ok(Self { part, pass: Pass::Output, rows_left, prunes_again: false });
        }
        let can_prune_alone = part.span == (0..group_rows)
            || borders_no_gap(&part, group_rows) && reader.scan().dynamic_filters.is_empty();
        // Rows that were wrongly pruned may lie between this morsel and another, in neither's span.
        if !can_prune_alone && has_pruned {
            return Err(error);
        }
        let prunes_again = can_prune_alone && !pruned_by.is_empty();
        Ok(Self { part, pass: Pass::Both, rows_left, prunes_again })
    }

    /// Returns a planner that prunes the part again without the page index, if that is needed.
    pub(super) fn planner(&self, reader: &Reader) -> Result<Option<Planner>> {
        if !self.prunes_again {
            return Ok(None);
        }
        let wanted = reader.wanted_rows()?;
        let rows = wanted.rows(self.part.row_group).slice(self.part.span.clone(), 0);
        let plan = wanted.only([(self.part.row_group, &rows)].into_iter());
        Ok(Some(Planner::new(reader, reader.pruning_filter().cloned(), plan, Purpose::Retry)))
    }

    /// Returns a task that reads the remaining rows from whole chunks. `plan` comes from
    /// [`Self::planner`].
    pub(super) fn into_task(self, reader: &Reader, plan: Option<Plan>) -> Result<PartTask> {
        let Self { mut part, pass, rows_left, .. } = self;
        if let Some(plan) = plan {
            part.rows = plan.access_plan().rows(part.row_group);
        }
        part.rows = part.rows.intersection(&RowSelection::from_range(rows_left));
        let group = reader.scan().file().metadata().row_group(part.row_group)?;
        for ChunkPart { leaf, bytes, pages } in &mut part.chunks {
            *bytes = group.column(*leaf)?.byte_range();
            *pages = None;
        }
        Ok(PartTask { is_retry: true, ..PartTask::new(part, pass) })
    }
}

/// Returns `true` if no pruned rows lie between `part` and its neighbours: each end of the part is
/// either an end of the row group, or adjacent to another part's rows.
fn borders_no_gap(part: &Part, group_rows: u64) -> bool {
    let Part { span, rows, .. } = part;
    (span.start == 0 || rows.contains(span.start))
        && (span.end == group_rows || rows.contains(span.end.saturating_sub(1)))
}
