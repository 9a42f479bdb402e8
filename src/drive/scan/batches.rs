//! Running a queue of morsels on threads.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Poll;

use super::{Metrics, MorselQueue, MorselReader, Reader, Scan};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::cpu::deserialize::BATCH_ROWS;
use crate::drive::workers::Workers;
use crate::model::column::Batch;
use crate::model::schema::Fields;

impl Scan {
    /// Plans it. Decoding starts with the first batch that is asked for.
    ///
    /// # Errors
    ///
    /// As [`Self::reader`] and [`Reader::plan`].
    pub fn batches(self) -> Result<Batches> {
        Batches::of_files([Ok(self)])
    }
}

/// A running scan. Idle workers take the next morsel, and the calling thread works too while it
/// waits. It ends after the first error, and dropping it stops the work.
///
/// # Errors
///
/// It yields those of a [`MorselReader`], and those of planning a further file.
pub struct Batches {
    shared: Arc<Shared>,
    /// The files yet to be planned.
    scans: Box<dyn Iterator<Item = Result<Scan>> + Send>,
    first: Reader,
    /// The readers that may still have work under way, and the totals of those that cannot.
    readers: VecDeque<Reader>,
    finished: Metrics,
}

struct Shared {
    workers: Arc<Workers>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: MorselQueue<Box<Job>>,
    /// How many jobs are lent.
    running: usize,
    /// What a job panicked with. The queue has an error in its place.
    panic: Option<Box<dyn Any + Send>>,
}

struct Job {
    morsel: MorselReader,
    /// Whether its columns are spread over threads, which is settled when it starts.
    fans_out: Option<bool>,
}

impl State {
    fn push_all(&mut self, morsels: Vec<MorselReader>) {
        for morsel in morsels {
            self.queue.push(Box::new(Job { morsel, fans_out: None }), 0);
        }
    }
}

impl Shared {
    /// Takes one step in the earliest morsel that can, and says whether there was one.
    fn work<'a>(
        self: &'a Arc<Self>,
        mut state: MutexGuard<'a, State>,
    ) -> (MutexGuard<'a, State>, bool) {
        let Some((ticket, mut job)) = state.queue.lend() else { return (state, false) };
        state.running += 1;
        let fans_out = *job.fans_out.get_or_insert_with(|| {
            let is_all_the_work =
                state.queue.has_one_job() && job.morsel.num_rows() > BATCH_ROWS as u64;
            self.workers.size() > 1 && (job.morsel.is_large() || is_all_the_work)
        });
        if !fans_out {
            self.recruit(&state);
        }
        drop(state);

        let step = || job.morsel.step(fans_out.then_some(&self.workers));
        let outcome = catch_unwind(AssertUnwindSafe(step));
        // A finished job is freed here, and not under the lock.
        let rest = (outcome.is_ok() && !job.morsel.is_finished()).then_some(job);

        let mut state = lock(&self.state);
        state.running -= 1;
        match outcome {
            Ok(Ok(batches)) => state.queue.give_back(ticket, batches.into_iter().map(Ok), rest),
            Ok(Err(error)) => state.queue.give_back(ticket, [Err(error)], rest),
            Err(panic) => {
                state.panic.get_or_insert(panic);
                state.queue.give_back(ticket, [Err(error!(Misuse, "a worker panicked"))], rest);
            }
        }
        if self.workers.size() > 1 {
            self.changed.notify_one();
        }
        (state, true)
    }

    /// Starts a worker if there is work for one, and a permit. Each that finds work recruits the next.
    fn recruit(self: &Arc<Self>, state: &State) {
        if !self.workers.has_permit() || !state.queue.can_lend() {
            return;
        }
        let shared = self.clone();
        self.workers.try_spawn(move || {
            let mut state = lock(&shared.state);
            let mut has_worked = true;
            while has_worked && !shared.workers.is_overdrawn() {
                (state, has_worked) = shared.work(state);
            }
            shared.changed.notify_one();
        });
    }
}

impl Batches {
    /// Runs several scans as one, so that workers move on to the next file while one is finishing.
    /// Each is planned when its turn nears. The first sets the order, the offset, the limit and the
    /// threads; files always come in the order given.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no scan, and otherwise as [`Scan::batches`] for the first.
    pub fn of_files(
        scans: impl IntoIterator<Item = Result<Scan>, IntoIter: Send + 'static>,
    ) -> Result<Self> {
        let mut scans = Box::new(scans.into_iter());
        let first = scans.next().ok_or_else(|| error!(Misuse, "there are no files to scan"))??;
        let workers = Workers::new(&first.threads);
        let first = first.shared_among(workers.size()).reader()?;
        let scan = first.scan();
        let plan = first.plan()?;
        let mut queue = match workers.size() {
            1 => MorselQueue::new(scan.order, 1).read_ahead(0),
            // With one more, a thread finds work while the first morsel's batches are taken.
            threads => MorselQueue::new(scan.order, threads + 1),
        };
        queue = queue.offset(plan.offset());
        if let Some(rows) = scan.limit {
            queue = queue.limit(rows);
        }
        let mut state = State { queue, running: 0, panic: None };
        state.push_all(first.read_all(plan.into_morsels()));
        Ok(Self {
            shared: Arc::new(Shared { workers, state: Mutex::new(state), changed: Condvar::new() }),
            scans,
            readers: [first.clone()].into(),
            first,
            finished: Metrics::default(),
        })
    }

    /// The fields of the first file's batches.
    pub fn fields(&self) -> &Fields {
        self.first.fields()
    }

    /// What the scan has done so far.
    pub fn metrics(&self) -> Metrics {
        let mut total = self.finished.clone();
        self.readers.iter().for_each(|reader| total += &reader.metrics());
        total
    }

    /// Plans one more file if there are too few morsels to keep every thread busy. With more at a
    /// time, files that give no morsel would hold up the batches of those before.
    fn top_up(&mut self) {
        if !lock(&self.shared.state).queue.wants_more() {
            return;
        }
        let next = self.scans.next().map(|scan| self.plan(scan?));
        let mut state = lock(&self.shared.state);
        match next {
            Some(Ok(morsels)) => state.push_all(morsels),
            Some(Err(error)) => state.queue.fail(error),
            None => state.queue.close(),
        }
    }

    /// Plans a further file, in the first one's order and within its limit.
    fn plan(&mut self, scan: Scan) -> Result<Vec<MorselReader>> {
        // Letting go of a reader closes its file.
        self.readers.retain(|reader| {
            if !reader.is_shared() {
                self.finished += &reader.metrics();
                return false;
            }
            true
        });
        let mut state = lock(&self.shared.state);
        let offset = state.queue.offset_of_next().map_or(0, std::mem::take);
        let limit = state.queue.rows_wanted();
        drop(state);
        let scan = Scan { order: self.first.scan().order, limit, offset, ..scan };
        let reader = scan.shared_among(self.shared.workers.size()).reader()?;
        let plan = reader.plan()?;
        if let Some(left) = lock(&self.shared.state).queue.offset_of_next() {
            *left += plan.offset();
        }
        let morsels = reader.read_all(plan.into_morsels());
        self.readers.push_back(reader);
        Ok(morsels)
    }

    fn take(&mut self) -> Option<Result<Batch>> {
        loop {
            self.top_up();
            let shared = &self.shared;
            let mut state = lock(&shared.state);
            if let Poll::Ready(outcome) = state.queue.poll() {
                shared.recruit(&state);
                return outcome;
            }
            if let (state, false) = shared.work(state)
                && state.running > 0
                && !state.queue.wants_more()
            {
                drop(shared.workers.wait(&shared.changed, state));
            }
        }
    }

    /// Ends the scan once no job is running, and returns what any panicked with.
    fn stop(&mut self) -> Option<Box<dyn Any + Send>> {
        let mut state = lock(&self.shared.state);
        state.queue.stop();
        while state.running > 0 {
            state = self.shared.workers.wait(&self.shared.changed, state);
        }
        state.panic.take()
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let outcome = self.take();
        let has_failed = matches!(outcome, Some(Err(_)));
        if has_failed || lock(&self.shared.state).queue.rows_wanted() == Some(0) {
            // A panic past the limit is in rows that nobody asked for.
            if let Some(panic) = self.stop().filter(|_| has_failed) {
                resume_unwind(panic);
            }
        }
        outcome
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("first", &self.first).finish_non_exhaustive()
    }
}
