//! [`Codec`], the trait for bringing your own implementation of a compression.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

use super::Compression;
use crate::base::error::{Error, Result};
use crate::base::types::Bytes;

/// An implementation of one of the format's codecs: one that this library lacks, or a faster one.
/// Pass it to [`OpenOptions::codec`](crate::OpenOptions::codec) or
/// [`ColumnOptions::codec`](crate::write::ColumnOptions::codec).
pub trait Codec: Send + Sync {
    /// Returns the codec that this implements, as the footer names it.
    fn compression(&self) -> Compression;

    /// Compresses `input`, and appends the result to `out`.
    fn compress(&self, input: &[u8], out: &mut Vec<u8>) -> io::Result<()>;

    /// Decompresses `input`. The page claims to hold `size` bytes, and any other result is an error.
    /// `size` is within [`Limits::page_bytes`](crate::Limits::page_bytes), but may be false.
    fn decompress(&self, input: &[u8], size: usize) -> io::Result<Bytes>;
}

/// A caller's codec, in a form that options and pages can hold.
pub(crate) struct OwnCodec(AssertUnwindSafe<Arc<dyn Codec>>);

impl OwnCodec {
    pub(crate) fn new(codec: Arc<dyn Codec>) -> Self {
        Self(AssertUnwindSafe(codec))
    }

    pub(crate) fn compression(&self) -> Compression {
        self.0.compression()
    }

    pub(crate) fn compress(&self, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let failed = |error| Error::from(error).context(format_args!("{self:?} failed"));
        self.0.compress(input, out).map_err(failed)
    }

    pub(crate) fn decompress(&self, input: &[u8], size: usize) -> Result<Bytes> {
        let output = self.0.decompress(input, size);
        let output = output.map_err(|error| error!(Corrupt, "{self:?} failed: {error}"))?;
        let len = output.len();
        ensure!(len == size, Corrupt, "{self:?} gave {len} bytes, but the page claims {size}");
        Ok(output)
    }
}

impl Clone for OwnCodec {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }
}

impl PartialEq for OwnCodec {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for OwnCodec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the caller's {} codec", self.compression())
    }
}
