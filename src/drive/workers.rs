//! Runs work on a bounded number of a rayon pool's threads.
//!
//! The calling thread is one of the workers. The caller only waits for jobs that are already
//! running, never for a job that has not started. So nothing deadlocks inside a rayon task or on a
//! pool of one thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter::repeat_with;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::base::locks::lock;
use crate::base::platform::IS_WASM;

/// The caller's options for threads: which pool to use, and at most how many threads.
#[derive(Debug, Clone, Default)]
pub(crate) struct Threads {
    pub(crate) most: Option<usize>,
    #[cfg(feature = "rayon")]
    pub(crate) pool: Option<Arc<rayon::ThreadPool>>,
}

impl Threads {
    /// Returns how many threads may be busy at once, including the caller's.
    pub(crate) fn count(&self) -> usize {
        #[cfg(feature = "rayon")]
        if !IS_WASM && self.most.is_none_or(|most| most > 1) {
            let pool = self
                .pool
                .as_ref()
                .map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads());
            return pool.min(self.most.unwrap_or(pool));
        }
        1
    }

    /// Runs `job` on the pool, or on a new thread without the feature `rayon`. In WebAssembly, or
    /// if the caller allowed only one thread, `job` runs immediately on this thread.
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        if IS_WASM || self.most.is_some_and(|most| most <= 1) {
            return job();
        }
        #[cfg(feature = "rayon")]
        match &self.pool {
            Some(pool) => pool.spawn(job),
            None => rayon::spawn(job),
        }
        #[cfg(not(feature = "rayon"))]
        std::thread::spawn(job);
    }
}

/// The threads of one scan or writer. A thread needs a permit to work, and the calling thread
/// starts with one.
#[derive(Debug)]
pub(crate) struct Workers {
    threads: Threads,
    size: usize,
    /// How many more threads may be busy. Drops below zero if the caller returns from
    /// [`Self::wait`] while a worker is using the caller's permit.
    permits: AtomicIsize,
}

impl Workers {
    pub(crate) fn new(threads: &Threads) -> Arc<Self> {
        let size = threads.count();
        Arc::new(Self {
            threads: threads.clone(),
            size,
            permits: AtomicIsize::new(size as isize - 1),
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn has_permit(&self) -> bool {
        self.permits.load(SeqCst) > 0
    }

    /// Returns `true` if more threads are busy than allowed, so a worker should stop.
    pub(crate) fn is_overdrawn(&self) -> bool {
        self.permits.load(SeqCst) < 0
    }

    /// Starts `job` and returns `true` if a permit is free. `job` must not panic.
    pub(crate) fn try_spawn(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        let is_permitted =
            self.permits.fetch_update(SeqCst, SeqCst, |free| (free > 0).then(|| free - 1)).is_ok();
        if is_permitted {
            let workers = self.clone();
            self.threads.spawn(move || {
                job();
                workers.permits.fetch_add(1, SeqCst);
            });
        }
    }

    /// Waits on `changed`. Meanwhile, another thread may use the caller's permit.
    pub(crate) fn wait<'a, T>(
        &self,
        changed: &Condvar,
        guard: MutexGuard<'a, T>,
    ) -> MutexGuard<'a, T> {
        self.permits.fetch_add(1, SeqCst);
        let guard = changed.wait(guard).unwrap_or_else(PoisonError::into_inner);
        self.permits.fetch_sub(1, SeqCst);
        guard
    }

    /// Applies `work` to each item, and returns the results in the items' order. The calling thread
    /// does the work, helped if `in_parallel` by any threads that are or become free.
    pub(crate) fn map_if<T: Send + 'static, R: Send + 'static>(
        self: &Arc<Self>,
        in_parallel: bool,
        items: Vec<T>,
        work: impl Fn(T) -> R + Send + Sync + 'static,
    ) -> Vec<R> {
        self.map_heaviest_first(in_parallel, items, |_| 0, work)
    }

    /// As [`Self::map_if`], but in parallel the items with the highest `weight` start first, so
    /// that no long item is left to run alone at the end.
    pub(crate) fn map_heaviest_first<T: Send + 'static, R: Send + 'static>(
        self: &Arc<Self>,
        in_parallel: bool,
        items: Vec<T>,
        weight: fn(&T) -> usize,
        work: impl Fn(T) -> R + Send + Sync + 'static,
    ) -> Vec<R> {
        let len = items.len();
        if !in_parallel || self.size == 1 || len == 1 {
            return items.into_iter().map(work).collect();
        }
        let order = items.iter().map(weight).zip((0..len).map(Reverse)).collect();
        let shared = Arc::new(Map {
            waiting: Mutex::new(Waiting { order, items: items.into_iter().map(Some).collect() }),
            work,
            done: Mutex::new(Done {
                outcomes: repeat_with(|| None).take(len).collect(),
                left: len,
            }),
            changed: Condvar::new(),
        });
        loop {
            while self.has_permit() && lock(&shared.waiting).order.len() > 1 {
                let helper = shared.clone();
                self.try_spawn(move || while helper.step() {});
            }
            if !shared.step() {
                break;
            }
        }
        let done = shared.changed.wait_while(lock(&shared.done), |done| done.left > 0);
        let outcomes = std::mem::take(&mut done.unwrap_or_else(PoisonError::into_inner).outcomes);
        let outcomes = outcomes.into_iter().flatten();
        outcomes.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    }
}

/// The state that the threads of one parallel map share.
struct Map<T, R, W> {
    waiting: Mutex<Waiting<T>>,
    work: W,
    done: Mutex<Done<R>>,
    changed: Condvar,
}

struct Waiting<T> {
    /// The weight and the index of each item that has not started.
    order: BinaryHeap<(usize, Reverse<usize>)>,
    items: Vec<Option<T>>,
}

impl<T> Waiting<T> {
    fn next(&mut self) -> Option<(usize, T)> {
        let (_, Reverse(index)) = self.order.pop()?;
        Some((index, self.items[index].take()?))
    }
}

struct Done<R> {
    /// In the order of the items.
    outcomes: Vec<Option<std::thread::Result<R>>>,
    left: usize,
}

impl<T, R, W: Fn(T) -> R> Map<T, R, W> {
    /// Processes the next item. Returns `false` if no item is waiting.
    fn step(&self) -> bool {
        let Some((index, item)) = lock(&self.waiting).next() else { return false };
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.work)(item)));
        let mut done = lock(&self.done);
        done.outcomes[index] = Some(outcome);
        done.left -= 1;
        // Notify only after the last item: each notification is a system call, even with no waiter.
        if done.left == 0 {
            drop(done);
            self.changed.notify_one();
        }
        true
    }
}
