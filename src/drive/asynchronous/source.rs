//! [`AsyncSource`], the trait for fetching a file's bytes without blocking.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::base::error::{Error, Result};
use crate::base::platform::{IS_WASM, MaybeSend, MaybeSync, sendable};
use crate::base::types::Bytes;
use crate::io::read::{Detached, Fetch, Source, check_read, default_merge_gap};

/// The most ranges in one call of [`AsyncSource::read_ranges`]. A call's bytes arrive together, so a
/// larger group would keep the decoders waiting.
pub(super) const RANGES_PER_CALL: usize = 16;

/// A source that fetches a file's bytes without blocking. In WebAssembly, the source and its
/// futures need not be `Send` or `Sync`.
pub trait AsyncSource: MaybeSend + MaybeSync + 'static {
    /// Returns the file's size in bytes.
    fn size(&self) -> impl Future<Output = io::Result<u64>> + MaybeSend;

    /// Fetches the bytes of `range`.
    fn read_range(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + MaybeSend;

    /// Fetches `ranges`, and returns their bytes in the same order. Override this method if the
    /// store has a vectored read. Default: [`Self::read_range`] for all the ranges at once.
    fn read_ranges(
        &self,
        ranges: Vec<Range<u64>>,
    ) -> impl Future<Output = io::Result<Vec<Bytes>>> + MaybeSend {
        try_join_all(ranges.into_iter().map(|range| self.read_range(range)))
    }

    /// Fetches `range` for a blocking call, such as a job or [`Scan::batches`](crate::scan::Scan::batches),
    /// on any thread. Default: polls [`Self::read_range`] on the calling thread. Override this method
    /// if that future can only be polled inside its runtime. A call on the thread that drives that
    /// runtime would wait forever.
    fn read_range_blocking(&self, range: Range<u64>) -> io::Result<Bytes> {
        pollster::block_on(self.read_range(range))
    }

    /// As [`Source::is_remote`]. Default: `true`.
    fn is_remote(&self) -> bool {
        true
    }

    /// As [`Source::merge_gap`].
    fn merge_gap(&self) -> u64 {
        default_merge_gap(self.is_remote())
    }
}

impl AsyncSource for Bytes {
    async fn size(&self) -> io::Result<u64> {
        Source::size(self)
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        Source::read_range(self, range)
    }
}

/// An [`AsyncSource`] as a blocking [`Source`].
pub(super) struct Waiting {
    pub(super) facts: Detached,
    read: Box<dyn Fn(Range<u64>) -> io::Result<Bytes> + Send + Sync>,
}

impl Source for Waiting {
    fn size(&self) -> io::Result<u64> {
        self.facts.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset..offset.saturating_add(buffer.len() as u64))?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match range.is_empty() {
            // The only thread of WebAssembly cannot wait.
            _ if IS_WASM => self.facts.read_range(range),
            true => Ok(Bytes::new()),
            false => (self.read)(range),
        }
    }

    fn is_remote(&self) -> bool {
        self.facts.is_remote
    }

    fn merge_gap(&self) -> u64 {
        self.facts.merge_gap
    }
}

/// Asks `source` for its size, and returns its blocking form and its async form.
pub(super) async fn erase(source: impl AsyncSource) -> Result<(Waiting, Remote)> {
    let size = source.size().await?;
    let facts = Detached { size, merge_gap: source.merge_gap(), is_remote: source.is_remote() };
    // In WebAssembly, `sendable` makes the source and its futures count as `Send`. There is only
    // one thread there, and the scan can then use the same trait bounds on every target.
    let source = Arc::new(sendable(source));
    let shared = source.clone();
    let read = Box::new(move |range| shared.read_range_blocking(range));
    let remote = Remote(Arc::new(move |ranges| {
        let source = source.clone();
        Box::pin(sendable(async move { source.read_ranges(ranges).await }))
    }));
    Ok((Waiting { facts, read }, remote))
}

/// A type-erased [`AsyncSource`].
#[derive(Clone)]
pub(super) struct Remote(pub(super) Fetch);

impl Remote {
    pub(super) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_together(vec![range]).await?.swap_remove(0))
    }

    /// Fetches `ranges` in one call, and returns the bytes of each.
    pub(super) async fn read_together(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let asked = Vec::from_iter(ranges.iter().filter(|range| !range.is_empty()).cloned());
        let answer = if asked.is_empty() { Ok(Vec::new()) } else { self.0(asked.clone()).await };
        let failed = |error| {
            let asked = Vec::from_iter(asked.iter().map(|range| format!("{range:?}")));
            Error::from(error).context(format_args!("cannot read bytes {}", asked.join(", ")))
        };
        let mut answers = answer.map_err(failed)?.into_iter();
        let check = |range: Range<u64>| {
            let bytes = if range.is_empty() { None } else { answers.next() };
            check_read(range, Ok(bytes.unwrap_or_default()))
        };
        ranges.into_iter().map(check).collect()
    }

    /// Fetches `ranges`, at most `in_flight` at a time. Returns each range's offset and bytes.
    pub(super) async fn read_all(
        &self,
        ranges: Vec<Range<u64>>,
        in_flight: usize,
    ) -> Result<Vec<(u64, Bytes)>> {
        let per_call = in_flight.min(RANGES_PER_CALL);
        let calls = Vec::from_iter(ranges.chunks(per_call).map(<[_]>::to_vec));
        let answers = stream::iter(calls).map(|ranges| self.read_together(ranges));
        let answers: Vec<Bytes> = answers.buffered(in_flight / per_call).try_concat().await?;
        Ok(ranges.iter().map(|range| range.start).zip(answers).collect())
    }
}
