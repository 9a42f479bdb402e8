//! [`AsyncSource`], the trait for fetching a file's bytes without blocking.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::base::error::Result;
use crate::base::platform::{MaybeSend, MaybeSync, sendable};
use crate::base::types::Bytes;
use crate::io::read::{Fetch, Source, check_read, default_merge_gap};

/// The maximum number of concurrent requests for one morsel, one round of planning, or one set of
/// keys.
pub(super) const CONCURRENT_REQUESTS: usize = 16;

/// A source that fetches a file's bytes without blocking. In WebAssembly, the source and its
/// futures need not be `Send` or `Sync`.
pub trait AsyncSource: MaybeSend + MaybeSync + 'static {
    /// Returns the file's size in bytes.
    fn size(&self) -> impl Future<Output = io::Result<u64>> + MaybeSend;

    /// Fetches the bytes of `range`.
    fn read_range(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + MaybeSend;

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

/// A type-erased [`AsyncSource`].
#[derive(Clone)]
pub(super) struct Remote(pub(super) Fetch);

impl Remote {
    pub(super) fn new(source: impl AsyncSource) -> Self {
        // In WebAssembly, `sendable` makes the source and its futures count as `Send`. There is
        // only one thread there, and the scan can then use the same trait bounds on every target.
        let source = Arc::new(sendable(source));
        Self(Arc::new(move |range| {
            let source = source.clone();
            Box::pin(sendable(async move { source.read_range(range).await }))
        }))
    }

    pub(super) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        check_read(
            range.clone(),
            if range.is_empty() { Ok(Bytes::new()) } else { self.0(range).await },
        )
    }

    /// Fetches `ranges` concurrently. Returns each range's offset and bytes, in any order.
    pub(super) async fn read_all(&self, ranges: Vec<Range<u64>>) -> Result<Vec<(u64, Bytes)>> {
        let read = |range: Range<u64>| async move { Ok((range.start, self.read(range).await?)) };
        stream::iter(ranges).map(read).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
    }
}
