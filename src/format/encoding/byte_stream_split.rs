//! BYTE_STREAM_SPLIT: the first byte of every value, then the second, and so on.

use super::varint;
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::types::Bytes;

/// Decodes values of a fixed width.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    width: usize,
    count: usize,
    at: usize,
}

impl Decoder {
    /// Creates a decoder for `data`, whose values are `width` bytes each.
    ///
    /// # Errors
    ///
    /// `Corrupt` if `width` is zero or does not divide the length of `data`.
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        let size = data.len();
        ensure!(
            width > 0 && size.is_multiple_of(width),
            Corrupt,
            "{size} bytes do not split into {width} streams"
        );
        Ok(Self { data, width, count: size / width, at: 0 })
    }

    /// Returns the number of values left.
    pub fn remaining(&self) -> usize {
        self.count - self.at
    }

    /// Fills `out` with the bytes of the next `out.len() / width` values.
    ///
    /// # Errors
    ///
    /// `Corrupt` if too few values are left.
    pub fn read(&mut self, out: &mut [u8]) -> Result<()> {
        let start = self.at;
        self.skip(out.len() / self.width)?;
        dispatch!(k => k.join_streams(&self.data[start..], self.count, self.width, out));
        Ok(())
    }

    /// Skips `count` values without decoding them.
    ///
    /// # Errors
    ///
    /// `Corrupt` if too few values are left.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        if count > self.remaining() {
            return Err(varint::ended());
        }
        self.at += count;
        Ok(())
    }
}

/// Encodes `values`, which holds values of `width` bytes each, and appends them to `out`.
///
/// # Errors
///
/// `Misuse` if `width` is zero or does not divide the length of `values`.
pub fn encode(values: &[u8], width: usize, out: &mut Vec<u8>) -> Result<()> {
    ensure!(
        width > 0 && values.len().is_multiple_of(width),
        Misuse,
        "the bytes are not whole values"
    );
    let start = out.len();
    out.resize(start + values.len(), 0);
    dispatch!(k => k.split_streams(values, width, values.len() / width, &mut out[start..]));
    Ok(())
}
