//! The blocking driver: the calling thread and rayon's workers carry out the machine's actions.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Poll;

use super::builder::Scan;
use super::fetch::FetchMode;
use super::metrics::Metrics;
use super::reader::Reader;
use super::schedule::{Action, Machine};
use crate::base::error::{Error, Result};
use crate::base::locks::lock;
use crate::drive::workers::Workers;
use crate::model::column::Batch;
use crate::model::schema::Fields;

impl Scan {
    /// Plans the scan, and returns an iterator over the batches. Decoding starts when the first
    /// batch is requested.
    ///
    /// # Errors
    ///
    /// As [`Self::reader`] and [`Reader::plan`].
    pub fn batches(self) -> Result<Batches> {
        Batches::of_files([Ok(self)])
    }
}

/// A running scan. Idle workers take the next morsel, and the calling thread decodes too while
/// waiting for a batch. The iterator ends after the first error. Dropping the iterator stops the
/// work.
///
/// # Errors
///
/// Yields the errors of a [`MorselReader`](super::MorselReader), and any error from planning a
/// later file.
pub struct Batches {
    shared: Arc<Shared>,
    /// The files that have not been started.
    scans: Box<dyn Iterator<Item = Result<Scan>> + Send>,
    first: Reader,
}

struct Shared {
    workers: Arc<Workers>,
    state: Mutex<State>,
    /// Signalled when an action has been carried out, and when a worker leaves.
    changed: Condvar,
}

struct State {
    machine: Machine,
    /// How many actions are being carried out.
    running: usize,
    /// The payload of the first panic in an action. The machine was given an error in its place.
    panic: Option<Box<dyn Any + Send>>,
}

impl Shared {
    /// Carries out one action, releasing the lock meanwhile. Returns `false` if there was no
    /// action.
    fn act<'a>(
        self: &'a Arc<Self>,
        mut state: MutexGuard<'a, State>,
    ) -> (MutexGuard<'a, State>, bool) {
        let Some(mut action) = state.machine.next_action(true) else { return (state, false) };
        state.running += 1;
        // A job that decodes its columns in parallel needs the free threads itself.
        if matches!(&action, Action::Work(job) if job.decodes() && !job.fans_out()) {
            self.recruit(&state);
        }
        drop(state);

        let outcome = catch_unwind(AssertUnwindSafe(|| match &mut action {
            Action::Needs(needs) => needs.read_blocking(),
            Action::Work(job) => job.run(job.fans_out().then_some(&self.workers), |_| false),
        }));

        let mut state = lock(&self.state);
        state.running -= 1;
        let outcome = outcome.unwrap_or_else(|panic| {
            state.panic.get_or_insert(panic);
            Err(error!(Misuse, "a worker panicked"))
        });
        match (action, outcome) {
            (Action::Work(job), outcome) => state.machine.complete(job, outcome),
            (Action::Needs(needs), Err(error)) => needs.fail(&error),
            (Action::Needs(_), Ok(())) => {}
        }
        if self.workers.size() > 1 {
            self.changed.notify_one();
        }
        (state, true)
    }

    /// Starts a worker if an action is available and a thread is free. Each worker that finds work
    /// starts the next worker.
    fn recruit(self: &Arc<Self>, state: &State) {
        if !self.workers.has_permit() || !state.machine.has_action() {
            return;
        }
        let shared = self.clone();
        self.workers.try_spawn(move || {
            let mut state = lock(&shared.state);
            let mut has_acted = true;
            while has_acted && !shared.workers.is_overdrawn() {
                (state, has_acted) = shared.act(state);
            }
            shared.changed.notify_one();
        });
    }
}

impl Batches {
    /// Runs several scans as one, so that workers move on to the next file while the current file
    /// is finishing. Each file is planned shortly before it is needed. The first scan sets the
    /// order, the offset, the limit and the threads. Files always come in the order given.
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
        let machine = Machine::new(&first, FetchMode::OnDemand, workers.size())?;
        let state = Mutex::new(State { machine, running: 0, panic: None });
        let shared = Arc::new(Shared { workers, state, changed: Condvar::new() });
        let mut batches = Self { shared, scans, first };
        batches.plan_first_file().map_err(|error| batches.fail(error))?;
        Ok(batches)
    }

    /// Returns the fields of the first file's batches.
    pub fn fields(&self) -> &Fields {
        self.first.fields()
    }

    /// Returns the scan's metrics so far.
    pub fn metrics(&self) -> Metrics {
        lock(&self.shared.state).machine.metrics()
    }

    fn plan_first_file(&self) -> Result<()> {
        let mut state = lock(&self.shared.state);
        while !state.machine.has_plan() {
            if let Poll::Ready(Some(Err(error))) = state.machine.poll() {
                return Err(error);
            }
            (state, _) = self.shared.act(state);
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Option<Result<Batch>> {
        let shared = &self.shared;
        let mut state = lock(&shared.state);
        loop {
            if state.machine.wants_scan() {
                drop(state);
                // The caller's iterator may open a file, so it runs without the lock.
                let next = self.scans.next();
                state = lock(&shared.state);
                let threads = shared.workers.size();
                match next {
                    Some(scan) => {
                        state.machine.add_scan(scan.map(|scan| scan.shared_among(threads)))
                    }
                    None => state.machine.close(),
                }
            }
            if let Poll::Ready(outcome) = state.machine.poll() {
                shared.recruit(&state);
                return outcome;
            }
            let has_acted;
            (state, has_acted) = shared.act(state);
            if !has_acted && state.running > 0 && !state.machine.wants_scan() {
                state = shared.workers.wait(&shared.changed, state);
            }
        }
    }

    /// Ends the scan and waits for the running actions. Returns the panic payload if an action
    /// panicked.
    fn stop(&mut self) -> Option<Box<dyn Any + Send>> {
        let mut state = lock(&self.shared.state);
        state.machine.stop();
        while state.running > 0 {
            state = self.shared.workers.wait(&self.shared.changed, state);
        }
        state.panic.take()
    }

    /// Ends the scan and returns `error`. If an action panicked, resumes the panic instead.
    fn fail(&mut self, error: Error) -> Error {
        if let Some(panic) = self.stop() {
            resume_unwind(panic);
        }
        error
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let outcome = self.next_batch()?.map_err(|error| self.fail(error));
        if lock(&self.shared.state).machine.is_done() {
            // A panic past the limit is in rows that nobody asked for, so it is dropped.
            self.stop();
        }
        Some(outcome)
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
