//! The state machine of one morsel. The `scan` module's documentation has the diagram.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::retry::Retry;
use crate::base::error::{Error, Result};
use crate::cpu::deserialize::BATCH_ROWS;
use crate::drive::scan::builder::Order;
use crate::drive::scan::decode::{
    FilterPass, InOrderReader, PartFailure, Progress, ReverseReader, Strategy, TakeReader,
};
use crate::drive::scan::fetch::{FetchMode, Fetcher, PartTask, Pass, list_known_pages};
use crate::drive::scan::plan::{Morsel, Plan, Planner, Purpose};
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::io::read::Request;
use crate::model::column::Batch;

impl Reader {
    /// Returns an iterator that lazily decodes the batches of one morsel.
    ///
    /// A plan applies the scan's limit and offset itself, unless there is a filter or an
    /// out-of-order [`take`](crate::scan::Scan::take). In those cases one morsel cannot tell how
    /// many rows came before it, so with a limit or an offset the iterator yields `Misuse`. Use
    /// [`Self::read_all`] with a [`MorselQueue`](crate::scan::MorselQueue) instead.
    pub fn read(&self, morsel: Morsel) -> MorselReader {
        let exceeds_limit = self.scan().limit.is_some_and(|limit| morsel.num_rows() > limit);
        let mut reader = self.read_all([morsel]).swap_remove(0);
        if exceeds_limit || self.leaves_rows_to_count() {
            reader.state = State::Refused(error!(
                Misuse,
                "one morsel cannot apply this scan's limit or offset: use Scan::batches, or \
                 Reader::read_all with a MorselQueue"
            ));
        }
        reader
    }

    /// Returns an iterator for each of `morsels`, which will all be run in this process. From a
    /// remote source, the morsels share large requests. Run the iterators through a
    /// [`MorselQueue`](crate::scan::MorselQueue) to apply the limit and [the remaining
    /// offset](Plan::offset).
    pub fn read_all(&self, morsels: impl IntoIterator<Item = Morsel>) -> Vec<MorselReader> {
        MorselReader::start_all(self, morsels.into_iter().collect(), FetchMode::OnDemand)
    }
}

/// An iterator over the batches of one morsel. The iterator ends after the first error.
///
/// # Errors
///
/// Yields `Io` if the source fails, `Corrupt` or `Unsupported` if a page cannot be decoded, `Limit`
/// if one row exceeds the file's [`Limits`](crate::Limits), `Misuse` if the morsel was planned for
/// another scan, and any error of a filter.
pub struct MorselReader {
    reader: Reader,
    state: State,
    /// The parts that still have rows to yield, in the file's order.
    parts: VecDeque<PartTask>,
    strategy: Box<dyn Strategy>,
    fetcher: Fetcher,
    /// Batches that a step has made and [`Iterator::next`] has not yet returned.
    ready: std::vec::IntoIter<Batch>,
}

/// What a morsel's next step does.
enum State {
    /// Looks at the dynamic filters, which may have tightened since the scan was planned.
    Starting,
    /// Runs the pruners: by the dynamic filters or, for a retry, without the page index. The step
    /// waits for the planner's requests.
    Pruning {
        planner: Box<Planner>,
        retry: Option<Box<Retry>>,
    },
    /// Checks the pages that were fetched. The step waits for these requests.
    Fetching(Vec<Arc<Request>>),
    /// Tests rows, with only the filter's columns fetched.
    Filtering(Box<FilterPass>),
    /// Decodes batches.
    Decoding,
    /// Returns this error, because the morsel cannot be read alone.
    Refused(Error),
    Finished,
}

impl MorselReader {
    pub(super) fn start_all(
        reader: &Reader,
        mut morsels: Vec<Morsel>,
        mode: FetchMode,
    ) -> Vec<Self> {
        if mode.plans_requests(reader) {
            let parts = morsels.iter_mut().flat_map(|morsel| &mut morsel.parts);
            parts.for_each(|part| list_known_pages(reader, part));
        }
        let parts = Vec::from_iter(morsels.iter().map(|morsel| &morsel.parts[..]));
        let fetchers = Fetcher::for_morsels(reader, &parts, mode);
        let start = |(Morsel { parts, picks }, fetcher): (Morsel, Fetcher)| Self {
            reader: reader.clone(),
            state: State::Starting,
            parts: parts
                .into_iter()
                .map(|part| PartTask::new(part, fetcher.first_pass()))
                .collect(),
            strategy: match (picks, reader.scan().order) {
                (Some(picks), _) => Box::new(TakeReader::new(picks)),
                (None, Order::Reverse) => Box::new(ReverseReader::default()),
                (None, _) => Box::new(InOrderReader::default()),
            },
            fetcher,
            ready: Default::default(),
        };
        morsels.into_iter().zip(fetchers).map(start).collect()
    }

    pub(super) fn reader(&self) -> &Reader {
        &self.reader
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished)
    }

    /// Returns `true` if the next step works on data pages. The other steps only prune or plan
    /// requests, and are assumed to be quick.
    pub(super) fn decodes_next(&self) -> bool {
        matches!(self.state, State::Fetching(_) | State::Filtering(_) | State::Decoding)
    }

    /// Returns the requests that have to be answered before the next step.
    pub(super) fn requests(&self) -> &[Arc<Request>] {
        match &self.state {
            State::Pruning { planner, .. } => planner.requests(),
            State::Fetching(requests) => requests,
            _ => &[],
        }
    }

    /// Returns the planner that the next step runs, if any.
    #[cfg(feature = "async")]
    pub(super) fn planner(&self) -> Option<&Planner> {
        if let State::Pruning { planner, .. } = &self.state { Some(planner) } else { None }
    }

    /// Returns `true` if the morsel's columns should be decoded in parallel. That is so if a part
    /// is too large for one thread, or if this is the scan's only morsel (`is_alone`) and has more
    /// than a batch of rows.
    pub(super) fn wants_threads(&self, is_alone: bool) -> bool {
        let rows = self.parts.iter().map(|task| task.part.rows.count());
        let is_large = |task: &PartTask| {
            let chunks = task.chunks(&self.reader);
            chunks.is_ok_and(|chunks| self.reader.scan().is_large(task.part.rows.count(), &chunks))
        };
        is_alone && rows.fold(0, u64::saturating_add) > BATCH_ROWS as u64
            || self.parts.iter().any(is_large)
    }

    /// Does a bounded amount of work, and returns any resulting batches. The morsel's
    /// [requests](Self::requests) must have been answered.
    pub(super) fn step(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        let state = std::mem::replace(&mut self.state, State::Finished);
        let outcome = self.advance(state, workers, &mut batches).and_then(|next| {
            let converted = batches.into_iter().map(|batch| self.reader.convert(batch));
            let batches = converted.collect::<Result<_>>()?;
            self.state = next;
            Ok(batches)
        });
        if self.is_finished() {
            // Free the pages now: the morsel itself may be dropped under the scheduler's lock.
            self.parts.clear();
            self.strategy = Box::new(InOrderReader::default());
            self.fetcher.release();
        }
        outcome.map_err(|error| self.reader.scan().file().locate(error))
    }

    /// Takes the step that `state` stands for, and returns the next state.
    fn advance(
        &mut self,
        state: State,
        workers: Option<&Arc<Workers>>,
        out: &mut Vec<Batch>,
    ) -> Result<State> {
        match state {
            State::Starting => match self.dynamic_planner()? {
                Some(planner) => Ok(State::Pruning { planner: Box::new(planner), retry: None }),
                None => self.fetch(),
            },
            State::Pruning { mut planner, retry } => {
                planner.step()?;
                if !planner.requests().is_empty() {
                    return Ok(State::Pruning { planner, retry });
                }
                let plan = planner.finish()?;
                match retry {
                    Some(retry) => self.resume(*retry, Some(plan)),
                    None => self.narrow_to(&plan).and_then(|()| self.fetch()),
                }
            }
            State::Fetching(requests) => {
                requests.iter().try_for_each(|request| request.bytes().map(drop))?;
                self.check_fetched()
            }
            State::Filtering(mut pass) => {
                match pass.step(&self.reader, &mut self.parts, workers)? {
                    Progress::More => Ok(State::Filtering(pass)),
                    Progress::NeedsPages | Progress::Finished => self.fetch(),
                    Progress::PartFailed(failure) => self.retry(*failure),
                }
            }
            State::Decoding => {
                match self.strategy.step(&self.reader, &mut self.parts, workers, out)? {
                    Progress::More => Ok(State::Decoding),
                    Progress::NeedsPages => self.fetch(),
                    Progress::PartFailed(failure) => self.retry(*failure),
                    Progress::Finished => Ok(State::Finished),
                }
            }
            State::Refused(error) => Err(error),
            State::Finished => Ok(State::Finished),
        }
    }

    /// Returns a planner that prunes the morsel by the dynamic filters, if any has been set.
    fn dynamic_planner(&self) -> Result<Option<Planner>> {
        let scan = self.reader.scan();
        let Some(predicate) = scan.dynamic_filters.all() else { return Ok(None) };
        let rows = self.parts.iter().map(|task| (task.part.row_group, &task.part.rows));
        let plan = scan.file().metadata().access_plan().only(rows);
        let filter = self.reader.bind_filter(&predicate)?;
        Ok(Some(Planner::new(&self.reader, Some(filter), plan, Purpose::DynamicFilter)))
    }

    fn narrow_to(&mut self, plan: &Plan) -> Result<()> {
        for task in &mut self.parts {
            let rows = task.part.rows.intersection(&plan.access_plan().rows(task.part.row_group));
            *task = task.narrowed(&self.reader, rows)?;
        }
        self.parts.retain(|task| !task.part.rows.is_empty());
        Ok(())
    }

    fn is_filtering_first(&self) -> bool {
        self.parts.iter().any(|task| task.pass == Pass::Filter)
    }

    /// Chooses the parts to read next, and plans their requests.
    fn fetch(&mut self) -> Result<State> {
        FilterPass::skip_proven_parts(&self.reader, &mut self.parts)?;
        if !self.is_filtering_first() {
            self.strategy.stage(&self.reader, &self.parts)?;
        }
        if !self.fetcher.is_active() {
            return Ok(State::Decoding);
        }
        let (reader, fetcher, staged) = self.staged();
        Ok(State::Fetching(fetcher.fetch(reader, staged)))
    }

    /// Moves on from `Fetching`, unless a chunk turns out to be longer than what was fetched.
    fn check_fetched(&mut self) -> Result<State> {
        let (reader, fetcher, staged) = self.staged();
        if fetcher.extend_short_chunks(reader, staged)? {
            return Ok(State::Fetching(fetcher.fetch(reader, staged)));
        }
        fetcher.cache_fetched(reader, staged);
        if self.is_filtering_first() {
            return Ok(State::Filtering(Box::default()));
        }
        self.fetcher.release();
        Ok(State::Decoding)
    }

    /// Returns the parts that are being fetched, along with the reader and the fetcher.
    fn staged(&mut self) -> (&Reader, &mut Fetcher, &mut [PartTask]) {
        let staged = match self.is_filtering_first() {
            true => self.parts.make_contiguous(),
            false => self.strategy.staged(&mut self.parts),
        };
        (&self.reader, &mut self.fetcher, staged)
    }

    /// Sets up a second attempt at a part, or returns the error if a retry cannot help.
    fn retry(&mut self, failure: PartFailure) -> Result<State> {
        let retry = Retry::after(failure, &self.reader)?;
        match retry.planner(&self.reader)? {
            Some(planner) => {
                Ok(State::Pruning { planner: Box::new(planner), retry: Some(Box::new(retry)) })
            }
            None => self.resume(retry, None),
        }
    }

    /// Puts the part to retry back among the other parts, in the file's order.
    fn resume(&mut self, retry: Retry, plan: Option<Plan>) -> Result<State> {
        let task = retry.into_task(&self.reader, plan)?;
        let start_of = |task: &PartTask| (task.part.row_group, task.part.span.start);
        let position = self.parts.partition_point(|other| start_of(other) < start_of(&task));
        self.parts.insert(position, task);
        self.fetch()
    }
}

/// The simplest driver: answers requests with blocking reads, and takes every step on the calling
/// thread.
impl Iterator for MorselReader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.ready.len() == 0 && !self.is_finished() {
            for request in self.requests() {
                match self.reader.scan().file().read(request.range.clone()) {
                    Ok(bytes) => self.reader.answer(request, bytes),
                    Err(error) => request.answer(Err(error)),
                }
            }
            match self.step(None) {
                Ok(batches) => self.ready = batches.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

impl fmt::Debug for MorselReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MorselReader").field("reader", &self.reader).finish_non_exhaustive()
    }
}
