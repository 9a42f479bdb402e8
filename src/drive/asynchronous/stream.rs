//! Running a queue of morsels as futures.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};

use super::offload;
use super::source::CONCURRENT_REQUESTS;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::drive::scan::{
    Fetching, Metrics, Morsel, MorselQueue, MorselReader, Order, Reader, Scan, Ticket,
};
use crate::drive::workers::Workers;
use crate::io::read::Request;
use crate::model::column::Batch;
use crate::model::schema::Fields;

/// How many morsels may be fetched beside those that the threads are decoding.
const MORSELS_AHEAD: usize = 8;
/// A morsel's job hands back its batches once they take this much.
const TURN_BYTES: usize = 8 << 20;

impl Scan {
    /// Plans it, and gives its batches as a stream.
    ///
    /// # Errors
    ///
    /// As [`Self::batches`].
    pub async fn stream(self) -> Result<BatchStream> {
        let reader = self.reader()?;
        let plan = reader.plan_async().await?;
        let offset = plan.offset();
        let mut stream = reader.stream(plan.into_morsels());
        stream.queue = stream.queue.offset(offset);
        if let Some(rows) = reader.scan().limit {
            stream.queue = stream.queue.limit(rows);
        }
        Ok(stream)
    }
}

impl Reader {
    /// As [`Self::read_all`], with the batches in the order of the morsels given.
    pub fn stream(&self, morsels: impl IntoIterator<Item = Morsel>) -> BatchStream {
        let workers = Workers::new(&self.scan().threads);
        let mut queue = MorselQueue::new(Order::Forward, workers.size() + MORSELS_AHEAD)
            .read_ahead(TURN_BYTES)
            .most_cost(self.scan().fetch_bytes);
        let morsels = Vec::from_iter(morsels);
        let bytes_of = |morsel: &Morsel| {
            let sizes = morsel.byte_ranges().map(|range| range.end - range.start);
            sizes.fold(0, u64::saturating_add)
        };
        let costs = Vec::from_iter(morsels.iter().map(bytes_of));
        for (morsel, cost) in self.start(morsels, Fetching::Ahead).into_iter().zip(costs) {
            queue.push(Box::new(morsel), cost);
        }
        queue.close();
        BatchStream {
            reader: self.clone(),
            workers,
            queue,
            turns: FuturesUnordered::new(),
            decoding: 0,
        }
    }
}

/// A scan's batches, in order. It fetches morsels ahead within the scan's
/// [`fetch_bytes`](crate::scan::Scan::fetch_bytes), and ends after the first error.
///
/// # Errors
///
/// It yields those of a [`MorselReader`].
pub struct BatchStream {
    reader: Reader,
    workers: Arc<Workers>,
    queue: MorselQueue<Box<MorselReader>>,
    turns: FuturesUnordered<BoxFuture<'static, Turn>>,
    /// How many of the turns take a thread.
    decoding: usize,
}

/// What came of lending a morsel once, to be fetched or to be decoded.
struct Turn {
    ticket: Ticket,
    outcomes: Vec<Result<Batch>>,
    rest: Option<Box<MorselReader>>,
    was_decoding: bool,
}

impl BatchStream {
    /// Exactly the fields of its batches.
    pub fn fields(&self) -> &Fields {
        self.reader.fields()
    }

    /// What the scan has done so far.
    pub fn metrics(&self) -> Metrics {
        self.reader.metrics()
    }

    /// Gives a turn to each morsel that needs fetching, and to as many others as there are threads.
    fn start_turns(&mut self) {
        while let Some((ticket, morsel)) = self
            .queue
            .lend_if(|morsel| !morsel.is_prepared() || self.decoding < self.workers.size())
        {
            if !morsel.is_prepared() {
                self.turns.push(fetching_turn(self.reader.clone(), ticket, morsel).boxed());
                continue;
            }
            let fans_out = self.queue.under_way() == 1 && morsel.is_large();
            let workers = fans_out.then(|| self.workers.clone());
            let threads = &self.reader.scan().threads;
            let turn = offload(threads, move |is_wanted| {
                decoding_turn(ticket, morsel, workers, is_wanted)
            });
            self.turns.push(turn.boxed());
            self.decoding += 1;
        }
    }
}

async fn fetching_turn(reader: Reader, ticket: Ticket, morsel: Box<MorselReader>) -> Turn {
    let (outcomes, rest) = match fetch(&reader, morsel).await {
        Ok(morsel) => (Vec::new(), Some(morsel)),
        Err(error) => (vec![Err(reader.scan().file().locate(error))], None),
    };
    Turn { ticket, outcomes, rest, was_decoding: false }
}

async fn fetch(reader: &Reader, mut morsel: Box<MorselReader>) -> Result<Box<MorselReader>> {
    // A morsel may have been planned elsewhere.
    reader.scan().file().load_keys(reader.leaves()).await?;
    let planner = morsel.planner()?;
    let plan = match planner {
        Some(planner) => Some(reader.run_planner(planner).await?),
        None => None,
    };
    morsel.prepare(plan)?;
    let requests = stream::iter(morsel.requests()).map(Ok);
    requests.try_for_each_concurrent(CONCURRENT_REQUESTS, |request| send(reader, request)).await?;
    Ok(morsel)
}

async fn send(reader: &Reader, request: Arc<Request>) -> Result<()> {
    let start = || {
        let remote = reader.scan().file().remote();
        let metrics = reader.counters().clone();
        let range = request.range.clone();
        async move {
            let bytes = remote.read(range).await?;
            lock(&metrics).add_read(bytes.len() as u64);
            Ok(bytes)
        }
    };
    request.fetch(start).await
}

/// Decodes until the turn's bytes are used up, or the morsel needs fetching again for a retry.
fn decoding_turn(
    ticket: Ticket,
    mut morsel: Box<MorselReader>,
    workers: Option<Arc<Workers>>,
    is_wanted: &dyn Fn() -> bool,
) -> Turn {
    let mut outcomes = Vec::new();
    let mut bytes = 0;
    while !morsel.is_finished() && morsel.is_prepared() && bytes < TURN_BYTES && is_wanted() {
        match morsel.step(workers.as_ref()) {
            Ok(batches) => {
                bytes += batches.iter().map(Batch::footprint).sum::<usize>();
                outcomes.extend(batches.into_iter().map(Ok));
            }
            Err(error) => outcomes.push(Err(error)),
        }
    }
    let rest = (!morsel.is_finished()).then_some(morsel);
    Turn { ticket, outcomes, rest, was_decoding: true }
}

impl Stream for BatchStream {
    type Item = Result<Batch>;

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Batch>>> {
        loop {
            let next = self.queue.poll();
            self.start_turns();
            // Polled even when a batch is ready, since requests make no progress otherwise.
            let mut has_progressed = false;
            while let Poll::Ready(Some(turn)) = self.turns.poll_next_unpin(context) {
                self.decoding -= usize::from(turn.was_decoding);
                self.queue.give_back(turn.ticket, turn.outcomes, turn.rest);
                self.start_turns();
                has_progressed = true;
            }
            if matches!(next, Poll::Ready(None | Some(Err(_))))
                || self.queue.rows_wanted() == Some(0)
            {
                self.turns.clear();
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
