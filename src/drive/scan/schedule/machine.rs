//! The state machine of a whole scan, which every driver runs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use super::job::{Job, Needs, QueuedMorsel, ReadJob};
use super::morsel_reader::MorselReader;
use super::queue::MorselQueue;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::drive::scan::builder::{Order, Scan};
use crate::drive::scan::fetch::FetchMode;
use crate::drive::scan::metrics::Metrics;
use crate::drive::scan::plan::{Morsel, Planner};
use crate::drive::scan::reader::Reader;
use crate::io::read::Request;
use crate::model::column::Batch;

/// How many morsels may be fetched ahead, in addition to the morsels that are being decoded.
const MORSELS_AHEAD: usize = 8;
/// Under `FetchMode::Ahead`, a morsel stops decoding while this many bytes of its batches are
/// waiting to be consumed.
pub(crate) const TURN_BYTES: usize = 8 << 20;

/// What a driver has to do for the scan to make progress.
pub(crate) enum Action {
    /// Fetch these ranges, and answer each request.
    Needs(Needs),
    /// Run this job, and pass it to [`Machine::complete`].
    Work(Job),
}

/// Plans files and schedules morsels, without doing IO or starting threads.
///
/// A driver carries out each [action](Self::next_action), any number at once, and
/// [polls](Self::poll) for batches. The machine can read several files as one scan: whenever
/// [`Self::wants_scan`] is true, the driver [adds](Self::add_scan) the next file or
/// [closes](Self::close) the machine.
pub(crate) struct Machine {
    mode: FetchMode,
    threads: usize,
    order: Order,
    planning: Planning,
    /// Whether the first file has been planned.
    has_plan: bool,
    /// Whether no more files will be added.
    is_closed: bool,
    queue: MorselQueue<Box<QueuedMorsel>>,
    /// Requests that the driver has not yet been told about.
    unsent: VecDeque<Needs>,
    /// The metrics of each file that may still have work in progress.
    counters: Vec<Arc<Mutex<Metrics>>>,
    /// The sum of the metrics of the other files.
    finished: Metrics,
}

/// The state of planning. One file is planned at a time.
enum Planning {
    /// The planner's next step can run once its requests have been answered.
    Waiting(Box<Planner>),
    /// The driver is running a step of the planner.
    Running,
    Idle,
}

impl Machine {
    /// Creates a machine with nothing to do yet, for a driver that decodes on up to `threads`
    /// threads.
    fn empty(reader: &Reader, mode: FetchMode, threads: usize) -> Self {
        let scan = reader.scan();
        let queue = match (mode, threads) {
            (FetchMode::Ahead, _) => MorselQueue::new(scan.order, threads + MORSELS_AHEAD)
                .read_ahead(TURN_BYTES)
                .most_cost(scan.fetch_bytes),
            (FetchMode::OnDemand, 1) => MorselQueue::new(scan.order, 1).read_ahead(0),
            // The extra morsel keeps a thread busy while the first morsel's batches are consumed.
            (FetchMode::OnDemand, _) => MorselQueue::new(scan.order, threads + 1),
        };
        Self {
            mode,
            threads,
            planning: Planning::Idle,
            has_plan: false,
            is_closed: false,
            queue,
            unsent: VecDeque::new(),
            order: scan.order,
            counters: vec![reader.counters().clone()],
            finished: Metrics::default(),
        }
    }

    /// Creates a machine that starts by planning the scan of `reader`.
    pub(crate) fn new(reader: &Reader, mode: FetchMode, threads: usize) -> Result<Self> {
        let planning = Planning::Waiting(Box::new(reader.planner()?));
        Ok(Self { planning, ..Self::empty(reader, mode, threads) })
    }

    /// Creates a closed machine that reads `morsels`, and applies no offset or limit.
    #[cfg(feature = "async")]
    pub(crate) fn of_morsels(
        reader: &Reader,
        morsels: Vec<Morsel>,
        mode: FetchMode,
        threads: usize,
    ) -> Self {
        let mut machine = Self { has_plan: true, ..Self::empty(reader, mode, threads) };
        machine.enqueue(reader, morsels);
        machine.close();
        machine
    }

    pub(crate) fn has_plan(&self) -> bool {
        self.has_plan
    }

    pub(crate) fn metrics(&self) -> Metrics {
        let mut total = self.finished.clone();
        self.counters.iter().for_each(|counters| total += &lock(counters));
        total
    }

    /// Returns `true` if another file may be added, and too few morsels are waiting to keep every
    /// thread busy.
    pub(crate) fn wants_scan(&self) -> bool {
        matches!(self.planning, Planning::Idle) && self.queue.wants_more()
    }

    /// Adds the next file. The first file's order, and the remaining offset and limit, replace the
    /// settings of `scan`.
    pub(crate) fn add_scan(&mut self, scan: Result<Scan>) {
        // A file is finished once nothing else refers to its counters.
        for unshared in self.counters.extract_if(.., |counters| Arc::strong_count(counters) == 1) {
            self.finished += &lock(&unshared);
        }
        let offset = self.queue.take_offset();
        let limit = self.queue.rows_wanted();
        let order = self.order;
        let start = |scan: Scan| Scan { order, limit, offset, ..scan }.reader()?.planner();
        match scan.and_then(start) {
            Ok(planner) => {
                self.counters.push(planner.reader().counters().clone());
                self.planning = Planning::Waiting(Box::new(planner));
            }
            Err(error) => self.queue.fail(error),
        }
    }

    /// Signals that no more files will be added.
    pub(crate) fn close(&mut self) {
        self.is_closed = true;
        if matches!(self.planning, Planning::Idle) {
            self.queue.close();
        }
    }

    /// Ends the scan. Running jobs may still be passed to [`Self::complete`], which drops their
    /// batches.
    pub(crate) fn stop(&mut self) {
        self.queue.stop();
        self.planning = Planning::Idle;
        self.unsent.clear();
    }

    /// Returns `true` if every batch has been taken, or the scan has been stopped.
    pub(crate) fn is_done(&self) -> bool {
        self.queue.has_ended()
    }

    /// Returns the next batch, or `None` at the end. The scan also ends after the first error.
    /// Returns `Pending` if an action has to be started or completed first.
    pub(crate) fn poll(&mut self) -> Poll<Option<Result<Batch>>> {
        let next = self.queue.poll();
        if self.is_done() {
            self.stop();
        }
        next
    }

    /// Returns `true` if [`Self::next_action`] has an action for a driver that can decode.
    pub(crate) fn has_action(&self) -> bool {
        !self.unsent.is_empty()
            || matches!(&self.planning, Planning::Waiting(planner) if are_answered(planner.requests()))
            || self.queue.can_lend_if(|morsel| are_answered(morsel.reader.requests()))
    }

    /// Returns the most urgent action. Jobs that decode are returned only if the driver
    /// `can_decode` now.
    pub(crate) fn next_action(&mut self, can_decode: bool) -> Option<Action> {
        if let Some(needs) = self.unsent.pop_front() {
            return Some(Action::Needs(needs));
        }
        // Jobs that do not decode are quick and produce requests, so they go first when fetching
        // ahead. Planning goes last, or a long run of fully pruned files would delay the files
        // before them.
        let quick = (self.mode == FetchMode::Ahead).then(|| self.lend(false)).flatten();
        quick.or_else(|| self.lend(can_decode)).or_else(|| self.lend_planner()).map(Action::Work)
    }

    fn lend_planner(&mut self) -> Option<Job> {
        match std::mem::replace(&mut self.planning, Planning::Running) {
            Planning::Waiting(planner) if are_answered(planner.requests()) => {
                Some(Job::Plan(planner))
            }
            other => {
                self.planning = other;
                None
            }
        }
    }

    fn lend(&mut self, can_decode: bool) -> Option<Job> {
        let (ticket, mut morsel) = self.queue.lend_if(|morsel| {
            let reader = &morsel.reader;
            (can_decode || !reader.decodes_next()) && are_answered(reader.requests())
        })?;
        if morsel.fans_out.is_none() && morsel.reader.decodes_next() {
            let is_alone = self.queue.has_one_job();
            morsel.fans_out = Some(self.threads > 1 && morsel.reader.wants_threads(is_alone));
        }
        Some(Job::Read(ReadJob { ticket, morsel, batches: Vec::new() }))
    }

    /// Takes back a job that the driver has run, with the job's outcome.
    pub(crate) fn complete(&mut self, job: Job, outcome: Result<()>) {
        if self.is_done() {
            return;
        }
        if outcome.is_ok() {
            // A request that several morsels share is sent once, for the first morsel that needs
            // it.
            let requests = Vec::from_iter(job.requests().iter().filter(|one| one.send()).cloned());
            if !requests.is_empty() {
                self.unsent.push_back(Needs { reader: job.reader().clone(), requests });
            }
        }
        match job {
            Job::Read(ReadJob { ticket, morsel, batches }) => {
                let rest = (outcome.is_ok() && !morsel.reader.is_finished()).then_some(morsel);
                let outcomes = batches.into_iter().map(Ok).chain(outcome.err().map(Err));
                self.queue.give_back(ticket, outcomes, rest);
            }
            Job::Plan(planner) if outcome.is_ok() && !planner.requests().is_empty() => {
                self.planning = Planning::Waiting(planner);
            }
            Job::Plan(planner) => {
                self.planning = Planning::Idle;
                if let Err(error) = outcome.and_then(|()| self.accept_plan(*planner)) {
                    self.queue.fail(error);
                }
                if self.is_closed {
                    self.queue.close();
                }
            }
        }
    }

    fn accept_plan(&mut self, planner: Planner) -> Result<()> {
        let reader = planner.reader().clone();
        let plan = planner.finish()?;
        self.queue.add_offset(plan.offset());
        if let Some(rows) = reader.scan().limit.filter(|_| !self.has_plan) {
            self.queue.set_limit(rows);
        }
        self.has_plan = true;
        self.enqueue(&reader, plan.into_morsels());
        Ok(())
    }

    fn enqueue(&mut self, reader: &Reader, morsels: Vec<Morsel>) {
        let cost = |morsel: &Morsel| if self.mode == FetchMode::Ahead { morsel.bytes() } else { 0 };
        let costs = Vec::from_iter(morsels.iter().map(cost));
        for (reader, cost) in
            MorselReader::start_all(reader, morsels, self.mode).into_iter().zip(costs)
        {
            self.queue.push(Box::new(QueuedMorsel { reader, fans_out: None }), cost);
        }
    }
}

fn are_answered(requests: &[Arc<Request>]) -> bool {
    requests.iter().all(|request| request.is_answered())
}
