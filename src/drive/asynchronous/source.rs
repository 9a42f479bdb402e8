use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::base::error::Result;
use crate::base::platform::{MaybeSend, MaybeSync, sendable};
use crate::base::types::Bytes;
use crate::io::read::{Fetch, Source, check_read, default_merge_gap};

/// Requests that one morsel or one round of planning has open at a time.
pub(super) const CONCURRENT_REQUESTS: usize = 16;

/// A file's bytes, fetched without blocking. In WebAssembly, neither it nor its futures need be
/// `Send` or `Sync`.
pub trait AsyncSource: MaybeSend + MaybeSync + 'static {
    /// How many bytes there are.
    fn size(&self) -> impl Future<Output = io::Result<u64>> + MaybeSend;

    /// The bytes of `range`.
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

/// An [`AsyncSource`] without its type.
#[derive(Clone)]
pub(super) struct Remote(pub(super) Fetch);

impl Remote {
    pub(super) fn new(source: impl AsyncSource) -> Self {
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

    /// Each range's offset and bytes, fetched concurrently.
    pub(super) async fn read_all(&self, ranges: Vec<Range<u64>>) -> Result<Vec<(u64, Bytes)>> {
        let read = |range: Range<u64>| async move { Ok((range.start, self.read(range).await?)) };
        stream::iter(ranges).map(read).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
    }
}
