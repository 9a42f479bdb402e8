//! Finds the rows that pass a scan's filters, before the output columns have been fetched.

use std::collections::VecDeque;
use std::sync::Arc;

use super::conjuncts::Conjunct;
use super::part::PartReader;
use super::strategy::Progress;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::base::types::Bitmap;
use crate::drive::scan::builder::Order;
use crate::drive::scan::fetch::{PartTask, Pass};
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::model::selection::RowSelection;

/// Runs the filter on each part whose pass is `Filter`. The part is then narrowed to the surviving
/// rows, and gets the pass `Output`. A part with no surviving row is removed.
#[derive(Default)]
pub(crate) struct FilterPass {
    current: Option<(PartReader, Survivors)>,
    /// How many rows have passed in the whole morsel.
    passed: u64,
}

/// A bit for each row that has been tested, from row `first` on.
struct Survivors {
    first: u64,
    bits: Bitmap,
}

impl FilterPass {
    /// Lets each part skip the filter if the row group's statistics prove that every row passes.
    pub(crate) fn skip_proven_parts(reader: &Reader, parts: &mut VecDeque<PartTask>) -> Result<()> {
        for task in parts.iter_mut().filter(|task| task.pass == Pass::Filter) {
            let conjuncts = Conjunct::needed(reader, task.row_group(reader)?)?;
            if conjuncts.is_empty() && reader.closures().is_empty() {
                task.pass = Pass::Output;
            }
        }
        Ok(())
    }

    /// Tests the next window of rows, or the next few if there are `workers`.
    pub(crate) fn step(
        &mut self,
        reader: &Reader,
        parts: &mut VecDeque<PartTask>,
        workers: Option<&Arc<Workers>>,
    ) -> Result<Progress> {
        let Some(position) = parts.iter().position(|task| task.pass == Pass::Filter) else {
            return Ok(Progress::Finished);
        };
        let task = &parts[position];
        let (mut decoder, mut survivors) = match self.current.take() {
            Some(current) => current,
            None => {
                let first = task.part.rows.next_from(0).unwrap_or(0);
                let decoder = PartReader::new(reader, task, &task.shared_chunks(reader)?)?;
                (decoder, Survivors { first, bits: Bitmap::filled(false, 0) })
            }
        };
        let batches = match decoder.step(workers) {
            Ok(batches) => batches,
            Err(error) => {
                let task = task.clone();
                parts.remove(position);
                return Ok(Progress::failed(error, task, 0..u64::MAX));
            }
        };
        for window in batches.iter().map(|batch| &batch.window) {
            let Survivors { first, bits } = &mut survivors;
            bits.extend_filled(false, narrow(window.rows.start - *first) - bits.len());
            match &window.mask {
                Some(mask) => bits.extend_from(mask, 0..mask.len()),
                None => bits.extend_filled(true, window.count()),
            }
            self.passed += window.count() as u64;
        }
        let has_enough = rows_wanted(reader).is_some_and(|wanted| self.passed >= wanted);
        if !decoder.is_finished() && !has_enough {
            self.current = Some((decoder, survivors));
            return Ok(Progress::More);
        }
        let rows = RowSelection::from_bitmap_at(survivors.first, survivors.bits);
        if rows.is_empty() {
            parts.remove(position);
        } else {
            let narrowed = task.narrowed(reader, rows)?;
            parts[position] = PartTask { pass: Pass::Output, store: None, ..narrowed };
        }
        if has_enough {
            parts.truncate(position + 1);
        }
        Ok(Progress::More)
    }
}

/// Returns how many passing rows of one morsel are enough for the scan's limit and offset. Returns
/// `None` if there is no limit, or if the rows that the scan uses may not be the morsel's first.
fn rows_wanted(reader: &Reader) -> Option<u64> {
    let scan = reader.scan();
    let takes_first_rows =
        scan.order != Order::Reverse && reader.picks().is_none() && scan.dynamic_filters.is_empty();
    // At least one, so that a part always has a row left when the limit ends the pass.
    Some(scan.limit.filter(|_| takes_first_rows)?.saturating_add(scan.offset).max(1))
}
