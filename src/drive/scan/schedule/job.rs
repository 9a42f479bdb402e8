//! What the machine hands to a driver: bytes to fetch, and jobs to run.

use std::sync::Arc;

use super::morsel_reader::MorselReader;
use super::queue::Ticket;
use crate::base::error::{Error, Result};
use crate::drive::scan::plan::Planner;
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::io::read::Request;
use crate::model::column::Batch;

/// Requests to fetch from the file of `reader`. Answer each with [`Reader::answer`].
pub(crate) struct Needs {
    pub(crate) reader: Reader,
    pub(crate) requests: Vec<Arc<Request>>,
}

impl Needs {
    /// Answers the requests with blocking reads, and stops at the first that fails.
    pub(crate) fn read_blocking(&self) -> Result<()> {
        for request in &self.requests {
            self.reader.answer(request, self.reader.scan().file().read(request.range.clone())?);
        }
        Ok(())
    }

    /// Answers each unanswered request with `error`. The jobs that wait for the request then report
    /// the error.
    pub(crate) fn fail(&self, error: &Error) {
        for request in self.requests.iter().filter(|request| !request.is_answered()) {
            request.answer(Err(error.clone()));
        }
    }
}

/// A piece of CPU work. [Run](Self::run) the job on any thread, and then hand it back to the
/// machine.
pub(crate) enum Job {
    Plan(Box<Planner>),
    Read(ReadJob),
}

pub(crate) struct ReadJob {
    pub(super) ticket: Ticket,
    pub(super) morsel: Box<QueuedMorsel>,
    /// The batches that the job has produced so far.
    pub(super) batches: Vec<Batch>,
}

pub(super) struct QueuedMorsel {
    pub(super) reader: MorselReader,
    /// Whether the morsel's columns are decoded in parallel. Decided when the morsel first decodes.
    pub(super) fans_out: Option<bool>,
}

impl Job {
    pub(crate) fn reader(&self) -> &Reader {
        match self {
            Self::Plan(planner) => planner.reader(),
            Self::Read(job) => job.morsel.reader.reader(),
        }
    }

    /// Returns `true` if the job works on data pages. Other jobs only prune or plan requests, and
    /// are assumed to be quick.
    pub(crate) fn decodes(&self) -> bool {
        matches!(self, Self::Read(job) if job.morsel.reader.decodes_next())
    }

    /// Returns `true` if the job should decode its columns in parallel, on all the threads.
    pub(crate) fn fans_out(&self) -> bool {
        matches!(self, Self::Read(job) if job.morsel.fans_out == Some(true))
    }

    /// Returns the leaves whose chunk metadata the job may read. An async driver loads the
    /// decryption keys of these leaves first.
    #[cfg(feature = "async")]
    pub(crate) fn leaves(&self) -> Vec<usize> {
        let planner = match self {
            Self::Plan(planner) => Some(&**planner),
            Self::Read(job) => job.morsel.reader.planner(),
        };
        planner.map_or_else(|| self.reader().leaves().to_vec(), Planner::leaves)
    }

    /// Returns the requests that have to be answered before the job can run again.
    pub(super) fn requests(&self) -> &[Arc<Request>] {
        match self {
            Self::Plan(planner) => planner.requests(),
            Self::Read(job) => job.morsel.reader.requests(),
        }
    }

    /// Takes one step. A job that decodes takes more steps for as long as `goes_on` returns `true`
    /// for the batches of the last step. With `workers`, columns are decoded in parallel.
    pub(crate) fn run(
        &mut self,
        workers: Option<&Arc<Workers>>,
        mut goes_on: impl FnMut(&[Batch]) -> bool,
    ) -> Result<()> {
        let decodes = self.decodes();
        let job = match self {
            Self::Plan(planner) => return planner.step(),
            Self::Read(job) => job,
        };
        let morsel = &mut job.morsel.reader;
        loop {
            let batches = morsel.step(workers)?;
            let can_go_on = decodes && morsel.decodes_next() && morsel.requests().is_empty();
            let is_last = !(can_go_on && goes_on(&batches));
            job.batches.extend(batches);
            if is_last {
                return Ok(());
            }
        }
    }
}
