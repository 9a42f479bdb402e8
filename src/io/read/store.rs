//! A source that serves small reads from large requests.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::requests::{Request, Requests};
use super::source::{LOCAL_GAP, Source, read_exactly};
use crate::base::locks::lock;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;

/// Holds some requests, and answers reads from their bytes. A request that has no bytes yet is read
/// from `source` on first use. A range that no request covers is read directly from `source`.
pub(crate) struct RangeStore<S> {
    source: S,
    file_size: u64,
    /// Keyed by the request's offset.
    held: Mutex<BTreeMap<u64, Held>>,
}

struct Held {
    request: Arc<Request>,
    /// Once a read starts in this range, the request is no longer needed and is released.
    release_at: Range<u64>,
}

impl<S: Source> RangeStore<S> {
    pub(crate) fn new(source: S, file_size: u64) -> Self {
        Self { source, file_size, held: Mutex::default() }
    }

    /// Holds the `requests` that overlap `wanted`. `is_read_once` promises that `wanted` is read
    /// once, from start to end. Each request that serves only `wanted` is then released as soon as
    /// the reader is past it, so a long chunk is never in memory all at once.
    pub(crate) fn hold(&self, requests: &Requests, wanted: &Range<u64>, is_read_once: bool) {
        let mut held = lock(&self.held);
        for request in requests.overlapping(wanted) {
            let is_inside = wanted.start <= request.range.start && request.range.end <= wanted.end;
            let is_shared = held.contains_key(&request.range.start);
            let may_release = is_read_once && is_inside && !is_shared;
            let release_at = if may_release { request.range.end..wanted.end } else { 0..0 };
            held.insert(request.range.start, Held { request: request.clone(), release_at });
        }
    }

    /// Releases the requests that a reader at `offset` has finished with.
    fn release_before(&self, offset: u64) {
        let mut held = lock(&self.held);
        let is_passed = |held: &Held| held.release_at.contains(&offset);
        // Looking at the nearest two first saves walking the whole map for each read.
        if held.range(..=offset).rev().take(2).any(|(_, held)| is_passed(held)) {
            held.extract_if(..=offset, |_, held| is_passed(held)).for_each(drop);
        }
    }

    /// Reads a prefix of `range`: as much as one request covers or, if no request covers the start,
    /// everything up to the next request.
    fn first_piece(&self, range: Range<u64>) -> io::Result<Bytes> {
        let held = lock(&self.held);
        let request = held.range(..=range.start).next_back().map(|(_, last)| last.request.clone());
        let Some(request) = request.filter(|request| request.range.contains(&range.start)) else {
            let next_start = held.range(range.start + 1..).next().map_or(u64::MAX, |next| *next.0);
            drop(held);
            return read_exactly(&self.source, range.start..range.end.min(next_start));
        };
        drop(held);
        let start = range.start - request.range.start;
        let end = range.end.min(request.range.end) - request.range.start;
        Ok(request.read(&self.source)?.slice(narrow(start)..narrow(end)))
    }
}

impl<S: Source> Source for RangeStore<S> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file_size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64))?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.release_before(range.start);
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

    /// The requests have been merged already, so a reader need not look far ahead.
    fn merge_gap(&self) -> u64 {
        self.source.merge_gap().min(if lock(&self.held).is_empty() { u64::MAX } else { LOCAL_GAP })
    }
}

impl<S> fmt::Debug for RangeStore<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.held).values().map(|held| &held.request)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_range_releases_what_has_been_read() {
        let file = Bytes::from_iter(0..100);
        let store = RangeStore::new(file.clone(), 100);
        let wanted = [0..60, 60..100];
        let requests = Requests::covering(wanted.clone(), 0, 25);
        wanted.iter().for_each(|range| store.hold(&requests, range, true));
        assert_eq!(store.read_range(20..55).unwrap(), file.slice(20..55));
        assert_eq!(store.read_range(55..58).unwrap(), file.slice(55..58));
        assert_eq!(format!("{store:?}"), "[50..75, 75..100]");
    }
}
