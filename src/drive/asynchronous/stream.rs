//! The async driver: each of the machine's actions becomes a future.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};

use super::offload;
use super::source::RANGES_PER_CALL;
use crate::base::error::Result;
use crate::drive::scan::{
    Action, FetchMode, Job, Machine, Metrics, Morsel, Needs, Reader, Scan, TURN_BYTES,
};
use crate::drive::workers::Workers;

use crate::model::column::Batch;
use crate::model::schema::Fields;

impl Scan {
    /// Plans the scan, and returns a stream of the batches.
    ///
    /// # Errors
    ///
    /// As [`Self::batches`].
    pub async fn stream(self) -> Result<BatchStream> {
        let reader = self.reader()?;
        let workers = Workers::new(&reader.scan().threads);
        let mut machine = Machine::new(&reader, fetch_mode(&reader), workers.size())?;
        machine.close();
        let mut stream = BatchStream::new(reader, machine, workers);
        poll_fn(|context| stream.poll_plan(context)).await?;
        Ok(stream)
    }
}

impl Reader {
    /// As [`Self::read_all`], as one stream. The batches come in the order of `morsels`, unless the
    /// scan is [unordered](crate::scan::Order::Unordered). Apply the scan's limit and offset yourself: each
    /// morsel yields at least the rows that those need, and perhaps more.
    pub fn stream(&self, morsels: impl IntoIterator<Item = Morsel>) -> BatchStream {
        let workers = Workers::new(&self.scan().threads);
        let morsels = morsels.into_iter().collect();
        let machine = Machine::of_morsels(self, morsels, fetch_mode(self), workers.size());
        BatchStream::new(self.clone(), machine, workers)
    }
}

/// A local, blocking source is read by the decoding jobs, which run off the executor anyway.
fn fetch_mode(reader: &Reader) -> FetchMode {
    let file = reader.scan().file();
    if file.remote.is_some() || file.source().is_remote() {
        FetchMode::Ahead
    } else {
        FetchMode::OnDemand
    }
}

/// A stream of a scan's batches. The stream fetches morsels ahead, within the scan's
/// [`fetch_bytes`](crate::scan::Scan::fetch_bytes), and ends after the first error.
///
/// # Errors
///
/// Yields the errors of a [`MorselReader`](crate::scan::MorselReader).
pub struct BatchStream {
    reader: Reader,
    machine: Machine,
    workers: Arc<Workers>,
    /// The actions in progress.
    actions: FuturesUnordered<BoxFuture<'static, Finished>>,
    /// How many threads the running jobs occupy.
    busy_threads: usize,
    /// The fetches that wait for fewer requests to be in flight.
    queued: VecDeque<Needs>,
    requests_in_flight: usize,
}

enum Finished {
    Fetch { requests: usize },
    Work { job: Job, outcome: Result<()>, threads: usize },
}

impl BatchStream {
    fn new(reader: Reader, machine: Machine, workers: Arc<Workers>) -> Self {
        Self {
            reader,
            machine,
            workers,
            actions: FuturesUnordered::new(),
            busy_threads: 0,
            queued: VecDeque::new(),
            requests_in_flight: 0,
        }
    }

    /// Returns the fields that every batch of this stream has.
    pub fn fields(&self) -> &Fields {
        self.reader.fields()
    }

    /// Returns the scan's metrics so far.
    pub fn metrics(&self) -> Metrics {
        self.machine.metrics()
    }

    /// Starts every available action. A job that decodes is started only if a thread is free.
    fn start_actions(&mut self) {
        let most = self.reader.scan().requests_in_flight;
        while let Some(action) = self.machine.next_action(self.busy_threads < self.workers.size()) {
            match action {
                Action::Needs(Needs { reader, requests }) => {
                    let call = |part: &[_]| Needs { reader: reader.clone(), requests: part.into() };
                    self.queued.extend(requests.chunks(most.min(RANGES_PER_CALL)).map(call));
                }
                Action::Work(job) if job.decodes() => {
                    let decoding = self.decode(job);
                    self.actions.push(decoding.boxed());
                }
                Action::Work(job) => self.actions.push(run_here(job).boxed()),
            }
        }
        while let Some(needs) =
            self.queued.pop_front_if(|next| self.requests_in_flight + next.requests.len() <= most)
        {
            self.requests_in_flight += needs.requests.len();
            self.actions.push(fetch(needs).boxed());
        }
    }

    /// Decodes off the executor, until there are `TURN_BYTES` of batches or the stream is dropped.
    fn decode(&mut self, mut job: Job) -> impl Future<Output = Finished> + use<> {
        let workers = (job.fans_out() && self.busy_threads == 0).then(|| self.workers.clone());
        let threads = workers.as_ref().map_or(1, |workers| workers.size());
        self.busy_threads += threads;
        offload(&self.reader.scan().threads, move |is_wanted| {
            let mut bytes = 0;
            let outcome = job.run(workers.as_ref(), |batches| {
                bytes += batches.iter().map(Batch::footprint).sum::<usize>();
                bytes < TURN_BYTES && is_wanted()
            });
            Finished::Work { job, outcome, threads }
        })
    }

    /// Hands one finished action back to the machine. Returns `false` if none has finished.
    fn finish_action(&mut self, context: &mut Context<'_>) -> bool {
        let Poll::Ready(Some(finished)) = self.actions.poll_next_unpin(context) else {
            return false;
        };
        match finished {
            Finished::Fetch { requests } => self.requests_in_flight -= requests,
            Finished::Work { job, outcome, threads } => {
                self.busy_threads -= threads;
                self.machine.complete(job, outcome);
            }
        }
        true
    }

    fn poll_plan(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        while !self.machine.has_plan() {
            if let Poll::Ready(Some(Err(error))) = self.machine.poll() {
                return Poll::Ready(Err(error));
            }
            self.start_actions();
            if !self.finish_action(context) {
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(()))
    }
}

async fn fetch(needs: Needs) -> Finished {
    let Needs { reader, requests } = &needs;
    let remote = reader.scan().file().remote(&reader.scan().threads);
    let ranges = requests.iter().map(|request| request.range.clone()).collect();
    match remote.read_together(ranges).await {
        Ok(all) => requests.iter().zip(all).for_each(|(one, bytes)| reader.answer(one, bytes)),
        Err(error) => needs.fail(&error),
    }
    Finished::Fetch { requests: requests.len() }
}

/// Loads the decryption keys of the job's leaves, and then runs the job on the executor. Only for
/// jobs that decode no data pages.
async fn run_here(mut job: Job) -> Finished {
    let reader = job.reader().clone();
    let keys = reader.scan().file().load_keys_on(&reader.scan().threads, job.leaves()).await;
    let outcome = keys.and_then(|()| job.run(None, |_| false));
    Finished::Work { job, outcome, threads: 0 }
}

impl Stream for BatchStream {
    type Item = Result<Batch>;

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Batch>>> {
        loop {
            let next = self.machine.poll();
            if self.machine.is_done() {
                self.actions.clear();
                self.queued.clear();
                return next;
            }
            // Poll the actions even when a batch is ready, or the requests would make no progress.
            let mut has_progressed = false;
            self.start_actions();
            while self.finish_action(context) {
                has_progressed = true;
            }
            if next.is_ready() || !has_progressed {
                return next;
            }
        }
    }
}

impl fmt::Debug for BatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").field("reader", &self.reader).finish_non_exhaustive()
    }
}
