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
    /// Returns a scan that does no IO and starts no thread. The scan says which byte ranges of the
    /// file it needs, and you supply them. All the other options of the scan still apply.
    ///
    /// The file's source is never read, so the file may be [opened without
    /// one](crate::OpenOptions::without_source). The source only determines how requests are sized:
    /// see [`Source::is_remote`](crate::read::Source::is_remote).
    ///
    /// ```
    /// use marquetry::scan::PushStep;
    /// use marquetry::{OpenOptions, col, read::footer_range, types::Bytes};
    ///
    /// let stored = Bytes::from(std::fs::read("testdata/trips.parquet")?);
    /// let fetch =
    ///     |range: std::ops::Range<u64>| stored.slice(range.start as usize..range.end as usize);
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

/// The result of [`PushScan::step`].
#[derive(Debug, Clone)]
pub enum PushStep {
    /// The scan needs some of these byte ranges to continue. The most urgent come first. Supply any
    /// or all of the ranges, in any order. The next step lists the remaining ranges again.
    Needs(Vec<Range<u64>>),
    /// The next batch.
    Batch(Batch),
    /// There are no more batches.
    Done,
}

/// A running scan whose bytes the caller supplies. [`Scan::push`] has an example.
///
/// The scan requests the pages of several morsels ahead, up to [`Scan::fetch_bytes`]. The keys of
/// an encrypted file come from the options that the file was opened with, and any source of keys is
/// called on the calling thread.
pub struct PushScan {
    reader: Reader,
    machine: Machine,
    /// The requests that have not been answered, oldest first.
    waiting: Vec<Arc<Request>>,
    /// Supplied bytes that cover only part of a waiting request, kept until the rest arrives.
    supplied: SuppliedBytes,
}

impl PushScan {
    /// Plans and decodes, on this thread, until a batch is ready or more bytes are needed.
    ///
    /// # Errors
    ///
    /// The errors of [`Reader::plan`] and of a [`MorselReader`](super::MorselReader), except for
    /// `Io`. After an error the scan is done.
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

    /// Returns the ranges that have been requested but not yet supplied. Call this between batches
    /// to fetch ahead of the decoding.
    pub fn needs(&self) -> Vec<Range<u64>> {
        self.waiting.iter().map(|request| request.range.clone()).collect()
    }

    /// Supplies the `bytes` of `range`. The range need not match a requested range exactly: one
    /// large range can answer several requests, and several small ranges can answer one. Bytes that
    /// were not requested are dropped.
    ///
    /// # Errors
    ///
    /// `Misuse` if `bytes` and `range` differ in length. The scan can continue after this error.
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

    /// Returns the fields that every batch of this scan has.
    pub fn fields(&self) -> &Fields {
        self.reader.fields()
    }

    /// Returns the scan's metrics so far. A range counts as a read once it has been supplied.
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
