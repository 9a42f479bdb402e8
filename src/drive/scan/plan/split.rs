//! Splits a plan into morsels: large row groups are split, and small ones are combined.

use std::ops::Range;
use std::sync::Arc;

use super::morsel::{ChunkPart, Morsel, Part};
use crate::format::indexes::{OffsetIndex, PageLocation};
use crate::format::metadata::RowGroupMetaData;
use crate::model::selection::RowSelection;

/// Where one chunk and its pages are in the file.
pub(super) struct ChunkLayout {
    pub(super) leaf: usize,
    pub(super) bytes: Range<u64>,
    pub(super) index: Option<Arc<OffsetIndex>>,
}

/// A morsel's size in rows and compressed bytes, or a budget for that size.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows.saturating_add(other.rows),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    pub(super) fn exceeds(self, budget: Self) -> bool {
        self.rows > budget.rows || self.bytes > budget.bytes
    }
}

#[derive(Default)]
pub(super) struct Splitter {
    morsels: Vec<Morsel>,
    /// The cost of the last morsel, or `None` if no more row groups may be added to that morsel.
    open: Option<Cost>,
}

impl Splitter {
    pub(super) fn finish(self) -> Vec<Morsel> {
        self.morsels
    }

    /// Adds the selected `rows` of `group`. A row group that exceeds `budget` gets morsels of its
    /// own. A smaller row group joins the last morsel if there is room.
    pub(super) fn add(
        &mut self,
        group: RowGroupMetaData<'_>,
        rows: &RowSelection,
        chunks: &[ChunkLayout],
        budget: Cost,
    ) {
        let part = |span: Range<u64>| {
            let rows = rows.slice(span.clone(), 0);
            let chunks = chunks.iter().map(|chunk| chunk.part(&rows)).collect();
            Part { row_group: group.index(), first_row: group.first_row(), span, rows, chunks }
        };
        let whole = part(0..group.num_rows());
        let cost = Cost { rows: rows.count(), bytes: whole.bytes() };
        if cost.exceeds(budget) {
            let parts = Self::spans(rows, chunks, budget)
                .map_or_else(|| vec![whole], |spans| spans.into_iter().map(part).collect());
            self.morsels
                .extend(parts.into_iter().map(|part| Morsel { parts: vec![part], picks: None }));
            self.open = None;
        } else if let (Some(last), Some(open)) =
            (self.morsels.last_mut(), self.open.map(|open| open.plus(cost)))
            && !open.exceeds(budget)
        {
            last.parts.push(whole);
            self.open = Some(open);
        } else {
            self.morsels.push(Morsel { parts: vec![whole], picks: None });
            self.open = Some(cost);
        }
    }

    /// Returns row ranges that each aim to fit the budget, split at the page boundaries of the
    /// column with the most pages. Returns `None` unless every chunk has an offset index.
    fn spans(rows: &RowSelection, chunks: &[ChunkLayout], budget: Cost) -> Option<Vec<Range<u64>>> {
        let indexes: Vec<&[PageLocation]> = chunks
            .iter()
            .map(|chunk| chunk.index.as_deref().map(OffsetIndex::pages))
            .collect::<Option<_>>()?;
        let steps = *indexes.iter().max_by_key(|pages| pages.len())?;
        let mut costs: Vec<Cost> =
            steps.iter().map(|step| Cost { rows: rows.count_in(step.rows()), bytes: 0 }).collect();
        // Charge each page's bytes to the step that holds the page's first selected row.
        for page in indexes.iter().copied().flatten() {
            if let Some(row) = rows.next_from(page.rows.start).filter(|row| page.rows.contains(row))
            {
                costs[steps.partition_point(|step| step.rows.end <= row)].bytes +=
                    page.bytes.end - page.bytes.start;
            }
        }
        let mut spans = Vec::<Range<u64>>::new();
        let mut open = Cost::default();
        for (step, cost) in steps.iter().zip(costs).filter(|(_, cost)| cost.rows > 0) {
            open = open.plus(cost);
            match spans.last_mut() {
                Some(span) if !open.exceeds(budget) => span.end = step.rows.end,
                _ => {
                    spans.push(step.rows());
                    open = cost;
                }
            }
        }
        Some(with_margins(spans, rows, steps.last()?.rows.end))
    }
}

/// Extends the first and last spans to the ends of the row group. Every other edge of a span is
/// extended by one row if that row is not selected. A retry can then tell from a part alone whether
/// pruned rows lie between the part and its neighbours.
fn with_margins(mut spans: Vec<Range<u64>>, rows: &RowSelection, end: u64) -> Vec<Range<u64>> {
    let last = spans.len().saturating_sub(1);
    for (index, span) in spans.iter_mut().enumerate() {
        if index == 0 {
            span.start = 0;
        } else if !rows.contains(span.start - 1) {
            span.start -= 1;
        }
        if index == last {
            span.end = end;
        } else if !rows.contains(span.end) {
            span.end += 1;
        }
    }
    spans
}

impl ChunkLayout {
    fn part(&self, rows: &RowSelection) -> ChunkPart {
        match self.index.as_ref().and_then(|index| Some((index, index.pages().first()?))) {
            Some((index, first)) => ChunkPart {
                leaf: self.leaf,
                bytes: self.bytes.start..first.bytes.start,
                pages: Some(index.pages_for(rows)),
            },
            None => ChunkPart { leaf: self.leaf, bytes: self.bytes.clone(), pages: None },
        }
    }
}
