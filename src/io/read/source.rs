//! The [`Source`] trait for random-access reads, and its implementations for files and memory.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::base::error::{Error, Result};
use crate::base::sizes::narrow;
use crate::base::types::{BufferMut, Bytes};

/// The default merge gap of a source whose requests are cheap.
pub(super) const LOCAL_GAP: u64 = 512;

pub(crate) fn default_merge_gap(is_remote: bool) -> u64 {
    if is_remote { 256 << 10 } else { LOCAL_GAP }
}

/// A file's bytes, readable at any position from any thread.
pub trait Source: Send + Sync {
    /// Returns the total size in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills all of `buffer` with the bytes from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Returns the bytes of `range`. Override this method if the bytes can be shared without a
    /// copy.
    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        read_into_pool(range, |offset, buffer| {
            // A pooled buffer may still hold another file's decrypted data, which must not reach
            // the user's `read_at`.
            buffer.fill(0);
            self.read_at(offset, buffer)
        })
    }

    /// Returns `true` if each read is a slow round trip, as with an object store. A scan then makes
    /// fewer and larger requests, and fetches a filter's columns before the others. Default:
    /// `false`.
    fn is_remote(&self) -> bool {
        false
    }

    /// Returns the largest gap between two ranges that is worth reading to save a request. Default:
    /// 256 KiB if the source is remote, and otherwise 512 bytes.
    fn merge_gap(&self) -> u64 {
        default_merge_gap(self.is_remote())
    }

    /// Returns a number that changes whenever the bytes change. An open file checks the version
    /// after each read, and fails rather than mix two versions. Default: `None`, which suits
    /// immutable bytes and sources that detect changes themselves.
    fn version(&self) -> io::Result<Option<u64>> {
        Ok(None)
    }
}

/// Derives a version from a file's size and timestamps. Renaming the file, or replacing its path
/// while a descriptor is open, does not change the version.
pub(super) fn version_of(file: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (file.len(), file.modified().ok(), file.created().ok()).hash(&mut hasher);
    hasher.finish()
}

/// Reads `range` into a pooled buffer. The buffer is not zeroed before `read_at` receives it.
pub(super) fn read_into_pool(
    range: Range<u64>,
    read_at: impl FnOnce(u64, &mut [u8]) -> io::Result<()>,
) -> io::Result<Bytes> {
    let len = narrow(range.end.saturating_sub(range.start));
    let mut buffer = BufferMut::try_with_len(len)
        .map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
    read_at(range.start, &mut buffer)?;
    Ok(buffer.into_bytes())
}

/// Reads `range`, and fails if the source returns the wrong number of bytes.
pub(super) fn read_exactly(source: &impl Source, range: Range<u64>) -> io::Result<Bytes> {
    let bytes = source.read_range(range.clone())?;
    if bytes.len() as u64 != range.end - range.start {
        return Err(io::Error::other(format!("the source gave {} bytes", bytes.len())));
    }
    Ok(bytes)
}

/// A function that starts an async read of some ranges.
#[cfg(feature = "async")]
pub(crate) type Fetch = Arc<
    dyn Fn(Vec<Range<u64>>) -> futures_util::future::BoxFuture<'static, io::Result<Vec<Bytes>>>
        + Send
        + Sync,
>;

/// Reads `range`, checks the length, and adds the range to any error.
pub(crate) fn read_bytes(source: &(impl Source + ?Sized), range: Range<u64>) -> Result<Bytes> {
    check_read(range.clone(), source.read_range(range))
}

/// Checks that a source's answer has the length of `range`, and adds the range to any error.
pub(crate) fn check_read(range: Range<u64>, answer: io::Result<Bytes>) -> Result<Bytes> {
    let failed = |error: Error| error.context(format_args!("cannot read bytes {range:?}"));
    let bytes = answer.map_err(|error| failed(error.into()))?;
    if bytes.len() as u64 != range.end - range.start {
        return Err(failed(error!(Io, "the source gave {} bytes", bytes.len())));
    }
    Ok(bytes)
}

impl Source for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn version(&self) -> io::Result<Option<u64>> {
        Ok(Some(version_of(&self.metadata()?)))
    }

    #[cfg(unix)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match std::os::windows::fs::FileExt::seek_read(self, buffer, offset) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(len) => {
                    buffer = &mut buffer[len..];
                    offset += len as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    #[cfg(not(any(unix, windows)))]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        // Without positional reads, a lock has to keep each seek together with its read.
        static CURSORS: Mutex<()> = Mutex::new(());
        let (_held, mut file) = (CURSORS.lock().unwrap_or_else(PoisonError::into_inner), self);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        read_into_pool(range, |offset, buffer| self.read_at(offset, buffer))
    }
}

impl Source for Bytes {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        buffer
            .copy_from_slice(&self.read_range(offset..offset.saturating_add(buffer.len() as u64))?);
        Ok(())
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let within = range.start <= range.end && range.end <= self.len() as u64;
        within
            .then(|| self.slice(narrow(range.start)..narrow(range.end)))
            .ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<S: Source + ?Sized> Source for $pointer {
            fn size(&self) -> io::Result<u64> {
                (**self).size()
            }

            fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
                (**self).read_at(offset, buffer)
            }

            fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
                (**self).read_range(range)
            }

            fn is_remote(&self) -> bool {
                (**self).is_remote()
            }

            fn merge_gap(&self) -> u64 {
                (**self).merge_gap()
            }

            fn version(&self) -> io::Result<Option<u64>> {
                (**self).version()
            }
        }
    )*};
}
forward!(&S, Box<S>, Arc<S>);

/// Adapts any `Read + Seek` to a [`Source`]. A lock allows only one read at a time.
#[derive(Debug)]
pub struct SeekSource<R>(Mutex<R>);

impl<R: Read + Seek + Send> SeekSource<R> {
    /// Wraps `reader`.
    pub fn new(reader: R) -> Self {
        Self(Mutex::new(reader))
    }
}

impl<R: Read + Seek + Send> Source for SeekSource<R> {
    fn size(&self) -> io::Result<u64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).seek(SeekFrom::End(0))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut reader = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        reader.seek(SeekFrom::Start(offset))?;
        reader.read_exact(buffer)
    }
}
