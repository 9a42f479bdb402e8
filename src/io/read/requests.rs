//! Plans large reads that each cover many pages. A request is read once, and shared by all its
//! users.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::source::{Source, read_exactly};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::ranges::merge_ranges;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;

/// A range of a file that is read in one call. The bytes are freed with the last reference to the
/// request.
pub(crate) struct Request {
    pub(crate) range: Range<u64>,
    status: Mutex<Status>,
}

enum Status {
    Planned,
    /// A driver has been asked to fetch the range.
    Sent,
    Answered(Result<Bytes>),
}

impl Request {
    pub(crate) fn new(range: Range<u64>) -> Arc<Self> {
        Arc::new(Self { range, status: Mutex::new(Status::Planned) })
    }

    /// Marks the request as sent. Returns `false` if the request was already sent or answered.
    pub(crate) fn send(&self) -> bool {
        let mut status = lock(&self.status);
        let is_new = matches!(*status, Status::Planned);
        if is_new {
            *status = Status::Sent;
        }
        is_new
    }

    pub(crate) fn is_sent(&self) -> bool {
        !matches!(*lock(&self.status), Status::Planned)
    }

    pub(crate) fn answer(&self, bytes: Result<Bytes>) {
        *lock(&self.status) = Status::Answered(bytes);
    }

    pub(crate) fn is_answered(&self) -> bool {
        matches!(*lock(&self.status), Status::Answered(_))
    }

    /// Returns the fetched bytes or the fetch's error. Fails if the request has not been answered.
    pub(crate) fn bytes(&self) -> Result<Bytes> {
        match &*lock(&self.status) {
            Status::Answered(bytes) => bytes.clone(),
            _ => bail!(Misuse, "bytes {:?} have not been supplied", self.range),
        }
    }

    /// Returns the request's bytes, reading them from `source` on first use.
    pub(super) fn read(&self, source: &impl Source) -> io::Result<Bytes> {
        // The lock is held while reading: a thread that waits for it wants the same bytes.
        let mut status = lock(&self.status);
        if let Status::Answered(Ok(bytes)) = &*status {
            return Ok(bytes.clone());
        }
        let bytes = read_exactly(source, self.range.clone())?;
        *status = Status::Answered(Ok(bytes.clone()));
        Ok(bytes)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.range.fmt(f)
    }
}

/// Requests sorted by file offset. Two requests may overlap, but none lies within another.
#[derive(Debug, Default)]
pub(crate) struct Requests(Vec<Arc<Request>>);

impl Requests {
    /// Covers all of `wanted` with requests of at most `longest` bytes. Ranges that are at most
    /// `gap` apart are merged.
    pub(crate) fn covering(
        wanted: impl IntoIterator<Item = Range<u64>>,
        gap: u64,
        longest: u64,
    ) -> Self {
        let mut requests = Vec::new();
        for stretch in merge_ranges(wanted, gap, u64::MAX) {
            let len = stretch.end - stretch.start;
            // Split evenly, to avoid a tiny last request.
            let step = len.div_ceil(len.div_ceil(longest.min(usize::MAX as u64)));
            for start in stretch.clone().step_by(narrow(step)) {
                requests.push(Request::new(start..stretch.end.min(start + step)));
            }
        }
        Self(requests)
    }

    /// Merges the small ranges of `wanted` into requests. Large ranges get no request, and so are
    /// read straight from the source into separate buffers.
    pub(crate) fn joining_small(wanted: Vec<Range<u64>>, gap: u64) -> Self {
        let largest = Self::largest_joined(gap);
        let small = wanted.into_iter().filter(|range| range.end - range.start <= largest);
        Self(merge_ranges(small, gap, 2 * largest).into_iter().map(Request::new).collect())
    }

    /// Returns the length of the longest range that [`Self::joining_small`] counts as small.
    pub(crate) fn largest_joined(gap: u64) -> u64 {
        gap.saturating_mul(4).clamp(64 << 10, 1 << 32)
    }

    /// Adds `more`, and drops each request that lies within another.
    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = Arc<Request>>) {
        self.0.extend(more);
        self.0.sort_by_key(|request| (request.range.start, std::cmp::Reverse(request.range.end)));
        self.0.dedup_by(|next, last| next.range.end <= last.range.end);
    }

    pub(crate) fn into_vec(self) -> Vec<Arc<Request>> {
        self.0
    }

    pub(super) fn overlapping(&self, range: &Range<u64>) -> &[Arc<Request>] {
        let rest = &self.0[self.0.partition_point(|request| request.range.end <= range.start)..];
        &rest[..rest.partition_point(|request| request.range.start < range.end)]
    }

    /// Returns the requests that overlap any range of `wanted`.
    pub(crate) fn serving(&self, wanted: &[Range<u64>]) -> Self {
        let mut serving = Self::default();
        serving.extend(wanted.iter().flat_map(|range| self.overlapping(range)).cloned());
        serving
    }

    /// Returns the parts of `wanted` that no request covers.
    pub(crate) fn gaps_in(&self, wanted: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        for range in wanted {
            let mut start = range.start;
            for request in self.overlapping(range) {
                gaps.push(start..request.range.start);
                start = request.range.end;
            }
            gaps.push(start..range.end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}
