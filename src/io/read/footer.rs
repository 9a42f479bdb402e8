//! Locates and reads a file's footer.

use std::ops::Range;
use std::sync::Arc;

use super::{Source, read_bytes};
use crate::base::error::{ErrorKind, Result};
use crate::base::limits::Limits;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::format::encryption::Keyring;
use crate::format::metadata::{FileMetaData, Leniency};
use crate::format::modules::{is_encrypted_footer, no_keys};

pub(crate) const MAGIC: &[u8; 4] = b"PAR1";
/// The magic bytes at both ends of a file whose footer is encrypted.
pub(crate) const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";

fn is_magic(bytes: &[u8]) -> bool {
    bytes == MAGIC || bytes == ENCRYPTED_MAGIC
}

/// Returns the footer's byte range in a file of `file_size` bytes. `tail` must be at least the last
/// eight bytes of the file.
pub fn footer_range(tail: &[u8], file_size: u64) -> Result<Range<u64>> {
    ensure!(file_size > 0, NotParquet, "the file is empty");
    ensure!(file_size >= 12, NotParquet, "not a Parquet file: {file_size} bytes are too few");
    let Some(&[a, b, c, d, ref magic @ ..]) = tail.last_chunk::<8>() else {
        bail!(Misuse, "the file's last eight bytes are needed")
    };
    ensure!(is_magic(magic), NotParquet, "not a Parquet file: it does not end with PAR1");
    let len = u64::from(u32::from_le_bytes([a, b, c, d]));
    ensure!(
        len <= file_size - 12,
        Corrupt,
        "the footer claims {len} bytes, but the whole file has {file_size}"
    );
    Ok(file_size - 8 - len..file_size - 8)
}

/// A speculative first read from the end of a file, which contains the whole footer if that is
/// small. `Tail` does no IO, so blocking and async readers share the logic.
pub(crate) struct Tail {
    bytes: Bytes,
    start: u64,
    footer: Range<u64>,
    limits: Limits,
}

impl Tail {
    /// Returns the range to read first. Unless the caller has `chosen` its length, the more
    /// expensive requests are, the longer the range.
    pub(crate) fn guess(file_size: u64, merge_gap: u64, chosen: Option<u64>) -> Range<u64> {
        let len = chosen.unwrap_or(merge_gap.saturating_mul(16).min(512 << 10));
        file_size.saturating_sub(len.max(8))..file_size
    }

    /// Returns the range of the leading magic bytes if the file's `last` bytes are not a Parquet
    /// ending. The leading bytes distinguish a truncated Parquet file from a file of another
    /// format.
    pub(crate) fn start_to_check(last: &[u8], file_size: u64) -> Option<Range<u64>> {
        let is_foreign =
            footer_range(last, file_size).is_err_and(|error| error.kind() == ErrorKind::NotParquet);
        (is_foreign && file_size >= 4).then_some(0..4)
    }

    /// Locates the footer. `bytes` were read from the range of [`Self::guess`], and `start` from
    /// the range of [`Self::start_to_check`].
    pub(crate) fn new(
        bytes: Bytes,
        start: Option<Bytes>,
        file_size: u64,
        limits: Limits,
    ) -> Result<Self> {
        ensure!(
            !start.is_some_and(|start| is_magic(&start)),
            Corrupt,
            "the file is cut short: it starts as Parquet does, but has no footer at its end (byte {file_size})"
        );
        let footer = footer_range(&bytes, file_size)?;
        limits.footer_bytes.check(narrow(footer.end - footer.start))?;
        Ok(Self { start: file_size - bytes.len() as u64, bytes, footer, limits })
    }

    /// Returns the footer's range if the first read did not cover the whole footer.
    pub(crate) fn missing(&self) -> Option<Range<u64>> {
        (self.footer.start < self.start).then(|| self.footer.clone())
    }

    /// Parses the footer. `missing` has the bytes of [`Self::missing`], if that returned a range.
    pub(crate) fn parse(
        &self,
        missing: Option<Bytes>,
        leniency: Leniency,
        keyring: Option<&Arc<Keyring>>,
    ) -> Result<FileMetaData> {
        let held =
            || self.bytes.slice(narrow(self.footer.start - self.start)..self.bytes.len() - 8);
        let bytes = missing.unwrap_or_else(held);
        let is_encrypted = self.bytes.ends_with(ENCRYPTED_MAGIC);
        if is_encrypted && keyring.is_none() {
            return Err(no_keys("the file"));
        }
        if is_encrypted != is_encrypted_footer(&bytes) {
            let error =
                error!(Corrupt, "corrupt footer: it is not of the kind that the file's end names");
            return Err(error.at(self.footer.start));
        }
        FileMetaData::parse_at(bytes, self.footer.start, self.limits, leniency, keyring)
    }
}

/// Reads a file's footer, within the default [`Limits`].
pub fn read_metadata(source: &(impl Source + ?Sized)) -> Result<FileMetaData> {
    read_footer(source, None, Limits::default(), Leniency::default(), None)
}

pub(crate) fn read_footer(
    source: &(impl Source + ?Sized),
    first_request_bytes: Option<u64>,
    limits: Limits,
    leniency: Leniency,
    keyring: Option<&Arc<Keyring>>,
) -> Result<FileMetaData> {
    let size = source.size()?;
    let read = |range| read_bytes(source, range);
    let last = read(Tail::guess(size, source.merge_gap(), first_request_bytes))?;
    let start = Tail::start_to_check(&last, size).map(read).transpose()?;
    let tail = Tail::new(last, start, size, limits)?;
    let missing = tail.missing().map(read).transpose()?;
    tail.parse(missing, leniency, keyring)
}
