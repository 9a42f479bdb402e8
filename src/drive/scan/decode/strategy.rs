//! The interface shared by the three orders of rows: forward, reverse and `take`.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::drive::scan::fetch::PartTask;
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::model::column::Batch;

/// Decodes a morsel's `parts`, which are in the file's order, and yields their rows in some order.
pub(crate) trait Strategy: Send {
    /// Chooses the parts to fetch next. Called before the first step, after a retry, and whenever a
    /// step returns [`Progress::NeedsPages`].
    fn stage(&mut self, _reader: &Reader, _parts: &VecDeque<PartTask>) -> Result<()> {
        Ok(())
    }

    /// Returns the parts that [`Self::stage`] chose. Default: all the parts.
    fn staged<'a>(&'a mut self, parts: &'a mut VecDeque<PartTask>) -> &'a mut [PartTask] {
        parts.make_contiguous()
    }

    /// Does a bounded amount of decoding, and appends any batches to `out`. With `workers`, columns
    /// are decoded in parallel.
    fn step(
        &mut self,
        reader: &Reader,
        parts: &mut VecDeque<PartTask>,
        workers: Option<&Arc<Workers>>,
        out: &mut Vec<Batch>,
    ) -> Result<Progress>;
}

/// What the caller has to do after a step.
pub(crate) enum Progress {
    /// Take another step.
    More,
    /// Stage and fetch more parts before the next step.
    NeedsPages,
    /// One part could not be decoded, and has been taken out of the list.
    PartFailed(Box<PartFailure>),
    Finished,
}

/// What a retry needs to know about a part that failed.
pub(crate) struct PartFailure {
    pub(crate) error: Error,
    pub(crate) task: PartTask,
    /// The range of the row group whose rows have not been yielded.
    pub(crate) rows_left: Range<u64>,
}

impl Progress {
    pub(super) fn failed(error: Error, task: PartTask, rows_left: Range<u64>) -> Self {
        Self::PartFailed(Box::new(PartFailure { error, task, rows_left }))
    }

    pub(super) fn finished_if(is_finished: bool) -> Self {
        if is_finished { Self::Finished } else { Self::More }
    }
}
