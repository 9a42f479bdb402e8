//! Running one morsel, a step at a time.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::backward::Backward;
use super::fetching::Fetching;
use super::morsel::Part;
use super::part::{PartReader, Task, batch_of};
use super::picking::{Fault, Picking};
use super::planner::Purpose;
use super::retry::Retry;
use super::{Morsel, Order, Plan, Planner, Reader};
use crate::base::error::{Error, Result};
use crate::drive::workers::Workers;
use crate::model::column::Batch;

impl Reader {
    /// The batches of one morsel, decoded as they are asked for.
    ///
    /// A plan applies the scan's limit and offset itself, unless there is a filter or a shuffled
    /// [`take`](super::Scan::take). One morsel then cannot tell how many rows came before it, so it
    /// yields `Misuse`: use [`Self::read_all`] with a [`MorselQueue`](super::MorselQueue).
    pub fn read(&self, morsel: Morsel) -> MorselReader {
        let mut reader = self.start(vec![morsel], Fetching::AsNeeded).swap_remove(0);
        let exceeds_limit = self.scan().limit.is_some_and(|limit| reader.num_rows() > limit);
        if exceeds_limit || self.leaves_rows_to_count() {
            reader.pending = Some(Pending::Refusal);
        }
        reader
    }

    /// The batches of morsels that will all be run in this process. From a remote source they share
    /// large requests, and no byte is fetched twice. Run them through a
    /// [`MorselQueue`](super::MorselQueue), which applies the limit and
    /// [what is left of the offset](Plan::offset).
    pub fn read_all(&self, morsels: impl IntoIterator<Item = Morsel>) -> Vec<MorselReader> {
        self.start(morsels.into_iter().collect(), Fetching::AsNeeded)
    }

    pub(crate) fn start(&self, morsels: Vec<Morsel>, fetching: Fetching) -> Vec<MorselReader> {
        // Picks are fetched a stage at a time.
        let in_order = morsels.iter().filter(|_| self.picks().is_none());
        let parts = Vec::from_iter(in_order.map(|morsel| &morsel.parts[..]));
        let mut stores = self.shared_stores(&parts, fetching).into_iter();
        let start = |Morsel { parts, picks }| {
            let store = stores.next();
            let task = |part| Task { part, store: store.clone(), is_retry: false };
            MorselReader {
                reader: self.clone(),
                fetching,
                tasks: parts.into_iter().map(task).collect(),
                picking: picks.map(Picking::new),
                pending: Some(Pending::Start),
                current: None,
                ready: VecDeque::new(),
            }
        };
        morsels.into_iter().map(start).collect()
    }
}

/// The batches of one morsel. It ends after the first error.
///
/// # Errors
///
/// It yields `Io` if the source fails, `Corrupt` or `Unsupported` if a page cannot be decoded,
/// `Limit` if one row exceeds the file's [`Limits`](crate::Limits), `Misuse` if the morsel was
/// planned for another scan, and any error of a filter.
pub struct MorselReader {
    reader: Reader,
    fetching: Fetching,
    /// In the file's order. Under `picking` they stay until the end.
    tasks: VecDeque<Task>,
    picking: Option<Picking>,
    pending: Option<Pending>,
    current: Option<Box<Current>>,
    ready: VecDeque<Batch>,
}

/// What needs planning before more can be decoded.
enum Pending {
    /// The dynamic filter has yet to have its say.
    Start,
    Retry(Retry),
    /// The next stage of picks.
    Stage,
    /// It was asked for alone, and cannot apply the scan's limit or offset.
    Refusal,
}

struct Current {
    task: Task,
    decoder: Decoder,
}

#[allow(clippy::large_enum_variant, reason = "it is boxed as part of `Current`")]
enum Decoder {
    Forward(PartReader),
    Backward(Backward),
}

impl MorselReader {
    pub(crate) fn is_finished(&self) -> bool {
        let is_retrying = matches!(self.pending, Some(Pending::Retry(_)));
        let has_rows = match &self.picking {
            Some(picking) => !picking.is_finished(),
            None => self.current.is_some() || !self.tasks.is_empty(),
        };
        !is_retrying && !has_rows
    }

    pub(super) fn num_rows(&self) -> u64 {
        self.tasks.iter().map(|task| task.part.rows.count()).fold(0, u64::saturating_add)
    }

    /// Whether what is left of it is too large to leave to one thread.
    pub(crate) fn is_large(&self) -> bool {
        let mut tasks = self.tasks.iter().chain(self.current.iter().map(|current| &current.task));
        tasks.any(|task| {
            let is_large =
                |chunks: Vec<_>| self.reader.scan().is_large(task.part.rows.count(), &chunks);
            task.chunks(&self.reader).is_ok_and(is_large)
        })
    }

    /// Whether it can take a step without [`Self::planner`] and [`Self::prepare`].
    pub(crate) fn is_prepared(&self) -> bool {
        self.pending.is_none()
    }

    /// What has to be run for [`Self::prepare`], if anything.
    pub(crate) fn planner(&self) -> Result<Option<Planner>> {
        match &self.pending {
            Some(Pending::Retry(retry)) => return retry.planner(&self.reader),
            Some(Pending::Stage) => return Ok(None),
            Some(Pending::Refusal) => bail!(
                Misuse,
                "one morsel cannot apply this scan's limit or offset: use Scan::batches, or \
     Reader::read_all with a MorselQueue"
            ),
            _ => {}
        }
        let scan = self.reader.scan();
        let Some(predicate) = scan.dynamic_filters.all() else {
            return Ok(None);
        };
        let rows = self.tasks.iter().map(|task| (task.part.row_group, &task.part.rows));
        let plan = scan.file.metadata().access_plan().only(rows);
        let filter = self.reader.bind_filter(&predicate)?;
        Ok(Some(Planner::new(&self.reader, Some(filter), plan, Purpose::Narrow)))
    }

    /// Goes on with what the planner has left.
    pub(crate) fn prepare(&mut self, plan: Option<Plan>) -> Result<()> {
        if let Some(Pending::Retry(retry)) = self.pending.take() {
            let part = retry.into_part(&self.reader, plan)?;
            let store =
                self.reader.shared_stores(&[std::slice::from_ref(&part)], self.fetching).pop();
            let start_of = |part: &Part| (part.row_group, part.span.start);
            let place = self.tasks.partition_point(|task| start_of(&task.part) < start_of(&part));
            self.tasks.insert(place, Task { part, store, is_retry: true });
        } else if let Some(plan) = plan {
            for Task { part, .. } in &mut self.tasks {
                part.rows = part.rows.intersection(&plan.access_plan().rows(part.row_group));
            }
            self.tasks.retain(|task| !task.part.rows.is_empty());
        }
        match &mut self.picking {
            Some(picking) => picking.stage(&self.reader, &self.tasks, self.fetching),
            None => Ok(()),
        }
    }

    /// The requests that it will read from.
    #[cfg(feature = "async")]
    pub(crate) fn requests(&self) -> Vec<Arc<crate::io::read::Request>> {
        let mut requests = Vec::new();
        let tasks = match &self.picking {
            Some(picking) => Vec::from_iter(picking.staged()),
            None => Vec::from_iter(&self.tasks),
        };
        for Task { part, store, .. } in tasks {
            let wanted = self.reader.ranges_to_fetch(part, self.fetching).into_iter();
            requests
                .extend(store.as_ref().map(|store| store.requests_for(wanted)).unwrap_or_default());
        }
        requests.dedup_by(|next, last| Arc::ptr_eq(next, last));
        requests
    }

    /// Does a bounded amount of work, and returns the batches that came of it.
    pub(crate) fn step(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Batch>> {
        let decoded = self.decode(workers);
        let convert = |batches: Vec<Batch>| {
            batches.into_iter().map(|batch| self.reader.convert(batch)).collect()
        };
        decoded.and_then(convert).map_err(|error| {
            self.tasks.clear();
            self.picking = None;
            self.pending = None;
            self.current = None;
            self.reader.scan().file.locate(error)
        })
    }

    fn decode(&mut self, workers: Option<&Arc<Workers>>) -> Result<Vec<Batch>> {
        if !self.is_prepared() {
            let plan = self.planner()?.map(Planner::run).transpose()?;
            self.prepare(plan)?;
        }
        if let Some(picking) = &mut self.picking {
            return match picking.step(&self.reader, workers) {
                Ok(batch) => {
                    self.pending = picking.needs_stage().then_some(Pending::Stage);
                    Ok(Vec::from_iter(batch))
                }
                Err(Fault { error, row_group }) => {
                    match row_group.and_then(|index| self.take_row_group(index)) {
                        Some(task) => self.retry(error, task, 0..u64::MAX),
                        None => Err(error),
                    }
                }
            };
        }
        let Some(mut current) = self.current_part()? else { return Ok(Vec::new()) };
        let reader = &self.reader;
        let (left, outcome) = match &mut current.decoder {
            Decoder::Forward(decoder) => {
                let left = decoder.next_row()..u64::MAX;
                let batches = decoder.step(workers);
                (
                    left,
                    batches.map(|all| all.into_iter().map(|one| batch_of(reader, one)).collect()),
                )
            }
            Decoder::Backward(decoder) => (0..decoder.end(), decoder.step(reader, workers)),
        };
        match outcome {
            Ok(batches) => {
                let is_finished = match &current.decoder {
                    Decoder::Forward(decoder) => decoder.is_finished(),
                    Decoder::Backward(decoder) => decoder.is_finished(),
                };
                self.current = (!is_finished).then_some(current);
                Ok(batches)
            }
            Err(error) => self.retry(error, current.task, left),
        }
    }

    /// Takes all its tasks in one row group, as one. Its pages are left for a retry to replace.
    fn take_row_group(&mut self, index: usize) -> Option<Task> {
        let group = self.reader.scan().file.metadata().row_group(index).ok()?;
        let start = self.tasks.partition_point(|task| task.part.row_group < index);
        let end = self.tasks.partition_point(|task| task.part.row_group <= index);
        let mut whole = self.tasks.drain(start..end.max(start)).reduce(|mut whole, next| {
            whole.part.rows = whole.part.rows.union(&next.part.rows);
            whole
        })?;
        whole.part.span = 0..group.num_rows();
        Some(whole)
    }

    /// Sets up a second try at the rows `left` of `task`, if one may get past `error`.
    fn retry(&mut self, error: Error, task: Task, left: Range<u64>) -> Result<Vec<Batch>> {
        if task.is_retry {
            return Err(error);
        }
        self.pending = Some(Pending::Retry(Retry::after(error, &self.reader, task.part, left)?));
        Ok(Vec::new())
    }

    /// Takes the part that is under way, or starts the next.
    fn current_part(&mut self) -> Result<Option<Box<Current>>> {
        if self.current.is_some() {
            return Ok(self.current.take());
        }
        let reader = &self.reader;
        let is_reverse = reader.scan().order == Order::Reverse;
        let next = if is_reverse { self.tasks.pop_back() } else { self.tasks.pop_front() };
        let Some(task) = next else { return Ok(None) };
        let decoder = if is_reverse {
            Decoder::Backward(Backward::new(reader, task.clone())?)
        } else {
            Decoder::Forward(PartReader::new(reader, task.clone(), &task.shared_chunks(reader)?)?)
        };
        Ok(Some(Box::new(Current { task, decoder })))
    }
}

impl Iterator for MorselReader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.ready.is_empty() && !self.is_finished() {
            match self.step(None) {
                Ok(batches) => self.ready = batches.into(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl fmt::Debug for MorselReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MorselReader").field("reader", &self.reader).finish_non_exhaustive()
    }
}
