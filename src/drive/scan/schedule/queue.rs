//! [`MorselQueue`], which decides which morsel runs next and which batch comes out next.

use std::collections::VecDeque;
use std::fmt;
use std::task::Poll;

use crate::base::error::{Error, Result};
use crate::base::sizes::narrow;
use crate::drive::scan::builder::Order;
use crate::model::column::Batch;

/// Schedules a scan's morsels: handles the order, the offset, the limit, read-ahead and the end of
/// input. The queue starts no thread and does no IO. Every scan that the library runs is built on
/// this queue.
///
/// [Push](Self::push) a job `J` for each morsel, and then [close](Self::close) the queue. Workers
/// [borrow](Self::lend) a job, run part of it, and [give it back](Self::give_back) with the
/// resulting batches. The consumer [polls](Self::poll) for batches. `examples/own_scan.rs` does
/// this on threads.
///
/// ```
/// use marquetry::scan::{MorselQueue, Order};
/// use std::task::Poll;
///
/// let reader = marquetry::ParquetFile::open("testdata/trips.parquet")?.scan().reader()?;
/// let mut queue = MorselQueue::new(Order::Forward, 1).limit(3);
/// for morsel in reader.read_all(reader.plan()?.into_morsels()) {
///     queue.push(morsel, 0);
/// }
/// queue.close();
/// while let Some((ticket, mut morsel)) = queue.lend() {
///     let batch = morsel.next();
///     let rest = batch.is_some().then_some(morsel);
///     queue.give_back(ticket, batch, rest);
/// }
/// assert!(matches!(queue.poll(), Poll::Ready(Some(Ok(batch))) if batch.len() == 3));
/// assert!(matches!(queue.poll(), Poll::Ready(None)));
/// # Ok::<(), marquetry::Error>(())
/// ```
#[must_use]
pub struct MorselQueue<J> {
    is_ordered: bool,
    width: usize,
    read_ahead: usize,
    most_cost: u64,
    rows_to_skip: u64,
    rows_left: Option<u64>,
    waiting: VecDeque<Slot<J>>,
    /// The jobs that have started and are unfinished or still have batches to be taken, in order.
    started: VecDeque<Slot<J>>,
    pushed: u64,
    is_closed: bool,
}

/// Identifies a job that has been lent.
#[derive(Debug)]
#[must_use]
pub struct Ticket(u64);

struct Slot<J> {
    id: u64,
    cost: u64,
    state: State<J>,
    ready: VecDeque<Ready>,
    ready_bytes: usize,
}

enum State<J> {
    Idle(J),
    Lent,
    Finished,
}

struct Ready {
    outcome: Result<Batch>,
    bytes: usize,
}

impl<J> Slot<J> {
    fn is_spent(&self) -> bool {
        matches!(self.state, State::Finished) && self.ready.is_empty()
    }
}

impl<J> MorselQueue<J> {
    /// Creates an empty queue that allows up to `width` jobs in progress, and at least one. Batches
    /// come out in the order of their jobs, unless `order` is [`Order::Unordered`].
    pub fn new(order: Order, width: usize) -> Self {
        Self {
            is_ordered: order != Order::Unordered,
            width: width.max(1),
            read_ahead: 20 << 20,
            most_cost: u64::MAX,
            rows_to_skip: 0,
            rows_left: None,
            waiting: VecDeque::new(),
            started: VecDeque::new(),
            pushed: 0,
            is_closed: false,
        }
    }

    /// Skips this many rows at the start of the output. Default: 0.
    pub fn offset(self, rows: u64) -> Self {
        Self { rows_to_skip: rows, ..self }
    }

    /// Ends the output after this many rows. Default: no limit.
    pub fn limit(mut self, rows: u64) -> Self {
        self.set_limit(rows);
        self
    }

    pub(super) fn set_limit(&mut self, rows: u64) {
        self.rows_left = Some(rows);
        if rows == 0 {
            self.stop();
        }
    }

    /// Pauses a job while about this many bytes of the job's batches are waiting to be taken. With
    /// 0, a job is paused until all its batches have been taken. Default: 20 MiB.
    pub fn read_ahead(self, bytes: usize) -> Self {
        Self { read_ahead: bytes, ..self }
    }

    /// Limits the total cost of the jobs in progress. A job that exceeds the limit still starts if
    /// no other job is in progress. Default: no limit.
    pub fn most_cost(self, cost: u64) -> Self {
        Self { most_cost: cost, ..self }
    }

    /// Adds a job at the back of the queue. `cost` counts towards [`Self::most_cost`], and could be
    /// the bytes that the job fetches. A closed queue drops the job.
    pub fn push(&mut self, job: J, cost: u64) {
        self.add(State::Idle(job), cost, VecDeque::new());
    }

    /// Closes the queue with an error, which comes out after the batches of the jobs pushed so far.
    pub fn fail(&mut self, error: Error) {
        self.add(State::Finished, 0, [Ready { outcome: Err(error), bytes: 0 }].into());
        self.close();
    }

    fn add(&mut self, state: State<J>, cost: u64, ready: VecDeque<Ready>) {
        if !self.is_closed {
            self.waiting.push_back(Slot { id: self.pushed, cost, state, ready, ready_bytes: 0 });
            self.pushed += 1;
        }
    }

    /// Signals that no more jobs will be pushed. Until then, a queue that runs out of jobs is
    /// pending rather than ended.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// Ends the queue at once. Jobs that are lent can still be given back, and are dropped.
    pub fn stop(&mut self) {
        self.close();
        self.waiting.clear();
        self.started.clear();
    }

    /// Returns `true` if the queue is open, and too few jobs are waiting to replace the jobs in
    /// progress.
    pub fn wants_more(&self) -> bool {
        !self.is_closed && self.waiting.len() < self.width
    }

    /// Returns how many more rows the jobs have to produce to satisfy the offset and the limit, or
    /// `None` if there is no limit.
    pub(super) fn rows_wanted(&self) -> Option<u64> {
        self.rows_left.map(|rows| rows.saturating_add(self.rows_to_skip))
    }

    /// Removes and returns the remaining offset if no job is queued, and otherwise returns 0. The
    /// next file's plan can then skip the offset without decoding any rows.
    pub(super) fn take_offset(&mut self) -> u64 {
        let is_empty = self.started.is_empty() && self.waiting.is_empty();
        if is_empty { std::mem::take(&mut self.rows_to_skip) } else { 0 }
    }

    pub(super) fn add_offset(&mut self, rows: u64) {
        self.rows_to_skip += rows;
    }

    /// Returns `true` if exactly one job has ever been pushed.
    pub(super) fn has_one_job(&self) -> bool {
        self.pushed == 1
    }

    pub(super) fn has_ended(&self) -> bool {
        self.is_closed && self.started.is_empty() && self.waiting.is_empty()
    }

    /// Returns `true` if [`Self::lend`] would return a job.
    pub fn can_lend(&self) -> bool {
        self.can_lend_if(|_| true)
    }

    pub(super) fn can_lend_if(&self, can_run: impl Fn(&J) -> bool) -> bool {
        let next = self.waiting.front().filter(|_| self.can_start());
        self.started.iter().chain(next).any(|slot| self.runnable(slot).is_some_and(&can_run))
    }

    /// Lends the earliest job that can make progress. Return the job with [`Self::give_back`].
    pub fn lend(&mut self) -> Option<(Ticket, J)> {
        self.lend_if(|_| true)
    }

    /// Lends the earliest job that can make progress and that `can_run` accepts.
    pub(super) fn lend_if(&mut self, can_run: impl Fn(&J) -> bool) -> Option<(Ticket, J)> {
        let fits = |slot: &Slot<J>| self.runnable(slot).is_some_and(&can_run);
        let position = match self.started.iter().position(fits) {
            Some(position) => position,
            None if self.can_start() && self.waiting.front().is_some_and(fits) => {
                self.started.extend(self.waiting.pop_front());
                self.started.len() - 1
            }
            None => return None,
        };
        let slot = &mut self.started[position];
        match std::mem::replace(&mut slot.state, State::Lent) {
            State::Idle(job) => Some((Ticket(slot.id), job)),
            _ => None,
        }
    }

    fn runnable<'a>(&self, slot: &'a Slot<J>) -> Option<&'a J> {
        let has_room = slot.ready.is_empty() || slot.ready_bytes < self.read_ahead;
        match &slot.state {
            State::Idle(job) if has_room => Some(job),
            _ => None,
        }
    }

    fn can_start(&self) -> bool {
        let costs = self.started.iter().chain(self.waiting.front()).map(|slot| slot.cost);
        self.started.is_empty()
            || self.started.len() < self.width
                && costs.fold(0, u64::saturating_add) <= self.most_cost
    }

    /// Takes back a lent job with the batches or errors that it produced. `rest` is the job itself,
    /// or `None` if the job has finished.
    pub fn give_back(
        &mut self,
        ticket: Ticket,
        outcomes: impl IntoIterator<Item = Result<Batch>>,
        rest: Option<J>,
    ) {
        let Some(slot) = self.started.iter_mut().find(|slot| slot.id == ticket.0) else { return };
        for outcome in outcomes {
            let bytes = match &outcome {
                Ok(batch) if self.read_ahead > 0 => batch.footprint(),
                _ => 0,
            };
            slot.ready_bytes += bytes;
            slot.ready.push_back(Ready { outcome, bytes });
        }
        slot.state = rest.map_or(State::Finished, State::Idle);
        self.started.retain(|slot| !slot.is_spent());
    }

    /// Returns the next batch, or `None` at the end. The queue also ends after the first error.
    /// `Pending` means that a job can be lent, a job is still lent, or the queue [wants
    /// more](Self::wants_more) jobs.
    ///
    /// # Errors
    ///
    /// The errors given to [`Self::give_back`] or [`Self::fail`], in order with the batches.
    pub fn poll(&mut self) -> Poll<Option<Result<Batch>>> {
        while let Some(outcome) = self.take() {
            match outcome.and_then(|batch| self.cut(batch)).transpose() {
                None => continue,
                Some(outcome) => {
                    if outcome.is_err() || self.rows_left == Some(0) {
                        self.stop();
                    }
                    return Poll::Ready(Some(outcome));
                }
            }
        }
        if self.has_ended() { Poll::Ready(None) } else { Poll::Pending }
    }

    fn take(&mut self) -> Option<Result<Batch>> {
        // The slot that `fail` adds is never lent, so start that slot here once all earlier jobs
        // have ended.
        if self.started.is_empty() {
            let is_error = |slot: &mut Slot<J>| matches!(slot.state, State::Finished);
            self.started.extend(self.waiting.pop_front_if(is_error));
        }
        let eligible = if self.is_ordered { 1 } else { usize::MAX };
        let position =
            self.started.iter().take(eligible).position(|slot| !slot.ready.is_empty())?;
        let slot = &mut self.started[position];
        let Ready { outcome, bytes } = slot.ready.pop_front()?;
        slot.ready_bytes -= bytes;
        if slot.is_spent() {
            self.started.remove(position);
        }
        Some(outcome)
    }

    /// Applies the offset and the limit to `batch`. Returns `None` if no row is left.
    fn cut(&mut self, batch: Batch) -> Result<Option<Batch>> {
        let len = batch.len() as u64;
        let skipped = len.min(self.rows_to_skip);
        let kept = (len - skipped).min(self.rows_left.unwrap_or(u64::MAX));
        self.rows_to_skip -= skipped;
        self.rows_left = self.rows_left.map(|rows| rows - kept);
        match kept {
            0 => Ok(None),
            _ if kept == len => Ok(Some(batch)),
            _ => batch.slice(narrow(skipped)..narrow(skipped + kept)).map(Some),
        }
    }
}

impl<J> fmt::Debug for MorselQueue<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MorselQueue")
            .field("waiting", &self.waiting.len())
            .field("started", &self.started.len())
            .finish_non_exhaustive()
    }
}
