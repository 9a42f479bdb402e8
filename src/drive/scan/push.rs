//! The driver with no IO and no threads: the caller fetches the bytes.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use super::builder::Scan;
use super::fetch::FetchMode;
use super::metrics::Metrics;
use super::reader::Reader;
use super::schedule::{Action, Machine};
use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::io::read::{Request, SuppliedBytes};
use crate::model::column::Batch;
use crate::model::schema::Fields;

impl Scan {
    /// Returns a scan that does no IO and starts no thread. It says which ranges of the file it needs,
    /// and you supply them. All of the scan's other options hold.
    ///
    /// It never reads the file's source, so the file may be
    /// [opened without one](crate::OpenOptions::without_source). The source only tells it how to size
    /// requests: see [`Source::is_remote`](crate::read::Source::is_remote).
    ///
    /// ```
    /// use marquetry::scan::PushStep;
    /// use marquetry::{OpenOptions, col, read::footer_range, types::Bytes};
    ///
    /// let stored = Bytes::from(std::fs::read("testdata/trips.parquet")?);
    /// let fetch = |range: std::ops::Range<u64>| stored.slice(range.start as usize..range.end as usize);
    /// let size = stored.len() as u64;
    ///
    /// let options = OpenOptions::default();
    /// let footer = options.parse_metadata(fetch(footer_range(&fetch(size - 8..size), size)?))?;
    /// let file = options.without_source(size, footer);
    ///
    /// let mut scan = file.scan().filter(col("fare").gt(100.0)).push()?;
    /// loop {
    ///     match scan.step()? {
    ///         PushStep::Needs(ranges) => {
    ///             for range in ranges {
    ///                 scan.supply(range.clone(), fetch(range))?;
    ///             }
    ///         }
    ///         PushStep::Batch(batch) => assert_eq!(batch.len(), 2),
    ///         PushStep::Done => break,
    ///     }
    /// }
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Self::reader`] and [`Reader::planner`].
    pub fn push(self) -> Result<PushScan> {
        let supplied = SuppliedBytes::new(self.file.size());
        let reader = self.reader()?;
        let mut machine = Machine::new(&reader, FetchMode::Ahead, 1)?;
        machine.close();
        Ok(PushScan { reader, machine, waiting: Vec::new(), supplied })
    }
}

/// What a [`PushScan`] has come to.
#[derive(Debug, Clone)]
pub enum PushStep {
    /// It cannot go on without some of these ranges, of which the first are the most urgent. Supply
    /// any or all of them, in any order. Those that are left are listed again.
    Needs(Vec<Range<u64>>),
    /// The next batch.
    Batch(Batch),
    /// There are no more batches.
    Done,
}

/// A running scan whose bytes the caller supplies. [`Scan::push`] has an example.
///
/// It asks for the pages of several morsels ahead, up to [`Scan::fetch_bytes`]. The keys of an
/// encrypted file come from the file's options, and a source of keys is asked on the calling thread.
pub struct PushScan {
    reader: Reader,
    machine: Machine,
    /// The requests that have not been answered, oldest first.
    waiting: Vec<Arc<Request>>,
    /// Bytes that were supplied in other pieces than were asked for.
    supplied: SuppliedBytes,
}

impl PushScan {
    /// Plans and decodes, on this thread, until there is a batch or it needs more bytes.
    ///
    /// # Errors
    ///
    /// Those of [`Reader::plan`] and of a [`MorselReader`](super::MorselReader),
    /// except for `Io`. After an error the scan is done.
    pub fn step(&mut self) -> Result<PushStep> {
        loop {
            let next = self.machine.poll();
            if self.machine.is_done() {
                self.waiting.clear();
            }
            match next {
                Poll::Ready(Some(batch)) => return batch.map(PushStep::Batch),
                Poll::Ready(None) => return Ok(PushStep::Done),
                Poll::Pending => {}
            }
            match self.machine.next_action(true) {
                Some(Action::Needs(needs)) => self.waiting.extend(needs.requests),
                Some(Action::Work(mut job)) => {
                    let outcome = job.run(None, |_| false);
                    self.machine.complete(job, outcome);
                }
                None => return Ok(PushStep::Needs(self.needs())),
            }
        }
    }

    /// The ranges that it has asked for and not yet been given. Call this between batches to fetch
    /// ahead of the decoding.
    pub fn needs(&self) -> Vec<Range<u64>> {
        self.waiting.iter().map(|request| request.range.clone()).collect()
    }

    /// Gives it the `bytes` of `range`. That need not be exactly a range that it asked for: one large
    /// range can answer several, and several small ones can answer one. Bytes that it has not asked for
    /// are dropped.
    ///
    /// # Errors
    ///
    /// `Misuse` if the length of `bytes` is not that of `range`. The scan can then go on.
    pub fn supply(&mut self, range: Range<u64>, bytes: Bytes) -> Result<()> {
        let reader = &self.reader;
        if range.end.checked_sub(range.start) != Some(bytes.len() as u64) {
            let error =
                error!(Misuse, "{} bytes were supplied for the range {range:?}", bytes.len());
            return Err(reader.scan().file().locate(error));
        }
        let overlaps = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
        self.supplied.insert(range.start, bytes);
        self.waiting.retain(|request| {
            let bytes =
                overlaps(&request.range, &range).then(|| self.supplied.get(request.range.clone()));
            bytes.flatten().map(|bytes| reader.answer(request, bytes)).is_none()
        });
        self.supplied
            .retain(|piece| self.waiting.iter().any(|request| overlaps(&request.range, &piece)));
        Ok(())
    }

    /// Exactly the fields of its batches.
    pub fn fields(&self) -> &Fields {
        self.reader.fields()
    }

    /// What the scan has done so far. A range counts as a read once it has been supplied.
    pub fn metrics(&self) -> Metrics {
        self.machine.metrics()
    }
}

impl fmt::Debug for PushScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushScan")
            .field("reader", &self.reader)
            .field("needs", &self.waiting)
            .finish_non_exhaustive()
    }
}
