//! The store of fetched ranges. Readers ask it for pages and indexes, and it serves them from larger
//! requests, each made once and shared by all who planned for it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::source::{LOCAL_GAP, Source};
use crate::base::locks::lock;
use crate::base::ranges::merge_ranges;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;

/// A range that is read in one go, when it is first needed. Its bytes are freed with the last store
/// that holds it.
pub(crate) struct Request {
    pub(crate) range: Range<u64>,
    bytes: Mutex<Option<Bytes>>,
    /// The async read, which anyone who needs it can drive.
    #[cfg(feature = "async")]
    flight: Mutex<Option<Flight>>,
}

#[cfg(feature = "async")]
type Flight = futures_util::future::Shared<
    futures_util::future::BoxFuture<'static, crate::base::error::Result<Bytes>>,
>;

impl Request {
    fn new(range: Range<u64>, bytes: Option<Bytes>) -> Arc<Self> {
        Arc::new(Self {
            range,
            bytes: Mutex::new(bytes),
            #[cfg(feature = "async")]
            flight: Mutex::default(),
        })
    }

    fn read(&self, source: &impl Source) -> io::Result<Bytes> {
        // Held while reading: a thread that waits here would otherwise make the same request.
        match &mut *lock(&self.bytes) {
            Some(bytes) => Ok(bytes.clone()),
            empty => Ok(empty.insert(read_whole(source, self.range.clone())?).clone()),
        }
    }

    /// Awaits the read that `start` begins, or the one that is already under way.
    #[cfg(feature = "async")]
    pub(crate) async fn fetch<F>(&self, start: impl FnOnce() -> F) -> crate::base::error::Result<()>
    where
        F: Future<Output = crate::base::error::Result<Bytes>> + Send + 'static,
    {
        use futures_util::FutureExt;
        let flight = lock(&self.flight).get_or_insert_with(|| start().boxed().shared()).clone();
        let bytes = flight.await?;
        *lock(&self.bytes) = Some(bytes);
        Ok(())
    }
}

fn read_whole(source: &impl Source, range: Range<u64>) -> io::Result<Bytes> {
    let bytes = source.read_range(range.clone())?;
    if bytes.len() as u64 != range.end - range.start {
        return Err(io::Error::other(format!("the source gave {} bytes", bytes.len())));
    }
    Ok(bytes)
}

/// Requests for some ranges of a file, in order and apart.
pub(crate) struct Requests(Vec<Arc<Request>>);

impl Requests {
    /// Covers all of `wanted`, in requests of at most `longest` bytes that bridge each `gap`.
    pub(crate) fn covering(
        wanted: impl Iterator<Item = Range<u64>>,
        gap: u64,
        longest: u64,
    ) -> Self {
        let mut requests = Vec::new();
        for stretch in merge_ranges(wanted, gap, u64::MAX) {
            let len = stretch.end - stretch.start;
            let step = len.div_ceil(len.div_ceil(longest.min(usize::MAX as u64)));
            for start in stretch.clone().step_by(narrow(step)) {
                requests.push(Request::new(start..stretch.end.min(start + step), None));
            }
        }
        Self(requests)
    }

    /// Joins the small ranges of `wanted`, and leaves the others to be read straight from the source.
    pub(crate) fn joining_small(wanted: impl Iterator<Item = Range<u64>>, gap: u64) -> Self {
        let largest = Self::largest_joined(gap);
        let small = wanted.filter(|range| range.end - range.start <= largest);
        let joined = merge_ranges(small, gap, 2 * largest);
        Self(joined.into_iter().map(|range| Request::new(range, None)).collect())
    }

    /// The largest range that counts as small.
    pub(crate) fn largest_joined(gap: u64) -> u64 {
        gap.saturating_mul(4).clamp(64 << 10, 1 << 32)
    }

    fn overlapping(&self, range: &Range<u64>) -> &[Arc<Request>] {
        let rest = &self.0[self.0.partition_point(|request| request.range.end <= range.start)..];
        &rest[..rest.partition_point(|request| request.range.start < range.end)]
    }
}

/// Some parts of a file, addressed by the file's own offsets. What they lack comes from `source`.
pub(crate) struct Fetched<S> {
    source: S,
    file_size: u64,
    /// By their starts. None lies within another.
    held: Mutex<BTreeMap<u64, Held>>,
}

struct Held {
    request: Arc<Request>,
    /// A read that starts here shows that the request has been passed for good.
    passed_at: Range<u64>,
}

impl<S: Source> Fetched<S> {
    pub(crate) fn new(source: S, file_size: u64) -> Self {
        Self { source, file_size, held: Mutex::default() }
    }

    /// Holds those of `requests` that `wanted` needs. If it `is_read_once` from start to end, a long
    /// range lets go of its requests as it is read.
    pub(crate) fn hold(&self, requests: &Requests, wanted: &Range<u64>, is_read_once: bool) {
        let mut held = lock(&self.held);
        for request in requests.overlapping(wanted) {
            let is_inside = wanted.start <= request.range.start && request.range.end <= wanted.end;
            let passed_at =
                if is_read_once && is_inside { request.range.end..wanted.end } else { 0..0 };
            held.insert(request.range.start, Held { request: request.clone(), passed_at });
        }
    }

    /// Adds bytes that were read elsewhere.
    pub(crate) fn insert(&self, offset: u64, bytes: Bytes) {
        let end = offset.saturating_add(bytes.len() as u64);
        let mut held = lock(&self.held);
        let before = held.range(..=offset).next_back();
        if end == offset || before.is_some_and(|(_, before)| before.request.range.end >= end) {
            return;
        }
        held.extract_if(offset..end, |_, inner| inner.request.range.end <= end).for_each(drop);
        let request = Request::new(offset..end, Some(bytes));
        held.insert(offset, Held { request, passed_at: 0..0 });
    }

    /// The requests that it holds for any of `wanted`.
    #[cfg(feature = "async")]
    pub(crate) fn requests_for(
        &self,
        wanted: impl Iterator<Item = Range<u64>>,
    ) -> Vec<Arc<Request>> {
        let all = Requests(lock(&self.held).values().map(|held| held.request.clone()).collect());
        let mut needed = Vec::from_iter(wanted.flat_map(|range| all.overlapping(&range)).cloned());
        needed.sort_unstable_by_key(|request| request.range.start);
        needed.dedup_by_key(|request| request.range.start);
        needed
    }

    /// The part of `range` that the file has.
    pub(crate) fn clip(&self, range: Range<u64>) -> Range<u64> {
        range.start.min(self.file_size)..range.end.min(self.file_size)
    }

    /// The first bytes of `range`: as many as one request has, or as come before the next.
    fn first_piece(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut held = lock(&self.held);
        let is_passed = |held: &Held| held.passed_at.contains(&range.start);
        let mut before = held.range(..=range.start).rev().map(|(_, held)| held);
        let last = before.next();
        let has_passed_some = last.into_iter().chain(before.next()).any(is_passed);
        let request = last.map(|last| last.request.clone());
        if has_passed_some {
            held.extract_if(..=range.start, |_, held| is_passed(held)).for_each(drop);
        }
        let Some(request) = request.filter(|request| request.range.contains(&range.start)) else {
            let next_start = held.range(range.start + 1..).next().map_or(u64::MAX, |next| *next.0);
            drop(held);
            return read_whole(&self.source, range.start..range.end.min(next_start));
        };
        drop(held);
        let start = range.start - request.range.start;
        let end = range.end.min(request.range.end) - request.range.start;
        Ok(request.read(&self.source)?.slice(narrow(start)..narrow(end)))
    }
}

impl<S: Source> Source for Fetched<S> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file_size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64))?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut pieces = Vec::new();
        let mut end = range.start;
        while end < range.end {
            let piece = self.first_piece(end..range.end)?;
            if piece.len() as u64 == range.end - range.start {
                return Ok(piece);
            }
            end += piece.len() as u64;
            pieces.push(piece);
        }
        Ok(pieces.concat().into())
    }

    /// Requests have been merged already, so readers need not look far ahead.
    fn merge_gap(&self) -> u64 {
        self.source.merge_gap().min(if lock(&self.held).is_empty() { u64::MAX } else { LOCAL_GAP })
    }
}

impl<S> fmt::Debug for Fetched<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.held).values().map(|held| &held.request.range)).finish()
    }
}

/// Stands in for a source that the caller reads. It has no bytes, and notes which were asked for.
#[derive(Debug)]
pub(crate) struct Unfetched {
    size: u64,
    merge_gap: u64,
    missed: Mutex<Option<Range<u64>>>,
}

impl Unfetched {
    pub(crate) fn new(size: u64, merge_gap: u64) -> Self {
        Self { size, merge_gap, missed: Mutex::default() }
    }
}

impl Source for Unfetched {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64)).map(drop)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        *lock(&self.missed) = Some(range);
        Err(io::Error::new(
            io::ErrorKind::WouldBlock,
            "the file was opened from an async source, and they were not fetched ahead: call \
             stream, plan_async, page_stream, offset_index_async, column_index_async or \
             bloom_filter_async instead",
        ))
    }

    fn merge_gap(&self) -> u64 {
        self.merge_gap
    }
}

/// A store that holds only what is [inserted](Fetched::insert).
pub(crate) type Supplied = Fetched<Unfetched>;

impl Supplied {
    pub(crate) fn empty(file_size: u64, merge_gap: u64) -> Self {
        Self::new(Unfetched::new(file_size, merge_gap), file_size)
    }

    /// The bytes of `range` as far as the file goes, if it has them.
    pub(crate) fn get(&self, range: Range<u64>) -> Option<Bytes> {
        self.read_range(self.clip(range)).ok()
    }

    /// What the last read that failed was lacking.
    #[cfg(feature = "async")]
    pub(crate) fn take_missed(&self) -> Option<Range<u64>> {
        lock(&self.source.missed).take()
    }

    #[cfg(feature = "async")]
    pub(crate) fn clear(&self) {
        lock(&self.held).clear();
    }
}

/// A part of a file that is already in memory, addressed by the file's own offsets.
#[derive(Debug, Clone)]
pub struct Region(Arc<Supplied>);

impl Region {
    pub(super) fn new(offset: u64, bytes: Bytes) -> Self {
        let store = Supplied::empty(offset + bytes.len() as u64, LOCAL_GAP);
        store.insert(offset, bytes);
        Self(Arc::new(store))
    }
}

impl Source for Region {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64))?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.0.read_range(range).map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_exactly_what_has_been_supplied() {
        let mut rng = fastrand::Rng::with_seed(1);
        let file = Bytes::from_iter(0..100);
        let mut stretch = || {
            let start = rng.usize(..100);
            start..(start + rng.usize(..30)).min(100)
        };
        for _ in 0..200 {
            let fetched = Supplied::empty(100, 0);
            let mut held = [false; 100];
            for _ in 0..12 {
                let new = stretch();
                fetched.insert(new.start as u64, file.slice(new.clone()));
                held[new].fill(true);
                let wanted = stretch();
                let is_held = held[wanted.clone()].iter().all(|&held| held);
                let expected = is_held.then(|| file.slice(wanted.clone()));
                assert_eq!(fetched.get(wanted.start as u64..wanted.end as u64), expected);
            }
        }
    }

    #[test]
    fn a_long_range_lets_go_of_what_has_been_read() {
        let file = Bytes::from_iter(0..100);
        let fetched = Fetched::new(file.clone(), 100);
        let wanted = [0..60, 60..100];
        let requests = Requests::covering(wanted.iter().cloned(), 0, 25);
        wanted.iter().for_each(|range| fetched.hold(&requests, range, true));
        assert_eq!(fetched.read_range(20..55).unwrap(), file.slice(20..55));
        assert_eq!(format!("{fetched:?}"), "[50..75, 75..100]");
    }
}
