//! A placeholder source for a file whose bytes are fetched by the caller or by an async source.

use std::io;
use std::ops::Range;

use super::source::Source;
use crate::base::types::Bytes;

/// A source that knows a file's size and the cost of requests, but cannot read. A file that was
/// opened without a source, or async in WebAssembly, has one, so that a blocking read fails with an
/// error that says what to call instead.
#[derive(Debug)]
pub(crate) struct Detached {
    pub(crate) size: u64,
    pub(crate) merge_gap: u64,
    pub(crate) is_remote: bool,
}

impl Source for Detached {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, _: u64, _: &mut [u8]) -> io::Result<()> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "the file has no blocking source: call push or, if it was opened async, stream, \
             plan_async, page_stream, offset_index_async, column_index_async or bloom_filter_async",
        ))
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.read_at(range.start, &mut []).map(|()| Bytes::new())
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn merge_gap(&self) -> u64 {
        self.merge_gap
    }
}
