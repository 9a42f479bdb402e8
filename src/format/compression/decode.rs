#![cfg_attr(
    not(all(feature = "snappy", feature = "gzip", feature = "zstd", feature = "lz4")),
    allow(dead_code, reason = "each helper serves some of the codecs")
)]

use std::io::{self, Read};

use super::Compression;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::types::{BufferMut, Bytes};

/// A larger size is believed only as far as the data bears it out.
const TRUSTED_SIZE: usize = 16 << 20;

/// Decompresses `input`, which must give exactly `size` bytes, into a reused buffer.
///
/// # Errors
///
/// `Corrupt` if it does not, `Unsupported` if this build lacks the codec, and `Limit` if the memory
/// cannot be allocated.
pub fn decompress(codec: Compression, input: &[u8], size: usize) -> Result<Bytes> {
    let output: io::Result<BufferMut<u8>> = match codec {
        Compression::Uncompressed => Ok(BufferMut::copy_of(input)),
        #[cfg(feature = "snappy")]
        Compression::Snappy => {
            // Its best case is 64 bytes from three.
            block(size, input.len().saturating_mul(22), |out| {
                Ok(snap::raw::Decoder::new().decompress(input, out)?)
            })
        }
        #[cfg(feature = "gzip")]
        Compression::Gzip => stream(size, flate2::bufread::MultiGzDecoder::new(input)),
        #[cfg(feature = "brotli")]
        Compression::Brotli => stream(size, brotli::Decompressor::new(input, 1 << 16)),
        #[cfg(feature = "zstd")]
        Compression::Zstd => zstandard(input, size),
        #[cfg(feature = "lz4")]
        Compression::Lz4Raw => lz4::bare(input, size),
        #[cfg(feature = "lz4")]
        Compression::Lz4 => lz4::any_layout(input, size),
        _ => Err(codec.unavailable())?,
    };
    let output = output.map_err(|error| match error.downcast::<Error>() {
        Ok(refused_allocation) => refused_allocation,
        Err(error) => {
            Error::wrap(ErrorKind::Corrupt, error).context(format_args!("corrupt {codec} data"))
        }
    })?;
    ensure!(
        output.len() == size,
        Corrupt,
        "the {codec} data does not hold the {size} bytes that the page claims"
    );
    Ok(output.into_bytes())
}

/// The codecs speak `io::Error`, so a refusal travels inside one.
fn allocate(len: usize) -> io::Result<BufferMut<u8>> {
    BufferMut::try_with_len(len).map_err(io::Error::other)
}

/// Decompresses in one call. `most` is all that the input could hold, whatever the page claims.
fn block(
    size: usize,
    most: usize,
    fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<BufferMut<u8>> {
    let mut output = allocate(size.min(most))?;
    let len = fill(&mut output)?;
    output.truncate(len);
    Ok(output)
}

/// Reads to the end, or to one byte more than `size`.
fn stream(size: usize, mut reader: impl Read) -> io::Result<BufferMut<u8>> {
    let mut output = allocate(size.min(TRUSTED_SIZE) + 1)?;
    let mut len = 0;
    while len <= size {
        if len == output.len() {
            let mut larger = allocate(len.saturating_mul(8).min(size.saturating_add(1)))?;
            larger[..len].copy_from_slice(&output);
            output = larger;
        }
        match reader.read(&mut output[len..])? {
            0 => break,
            read => len += read,
        }
    }
    output.truncate(len);
    Ok(output)
}

#[cfg(feature = "zstd")]
fn zstandard(input: &[u8], size: usize) -> io::Result<BufferMut<u8>> {
    use std::cell::RefCell;
    thread_local!(static CONTEXT: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    if size > TRUSTED_SIZE {
        let mut reader = zstd::Decoder::with_buffer(input)?;
        reader.window_log_max(30)?;
        return stream(size, reader);
    }
    block(size, size, |out| {
        CONTEXT.with_borrow_mut(|context| context.decompress_to_buffer(input, out))
    })
}

#[cfg(feature = "lz4")]
mod lz4 {
    use super::{BufferMut, block, io, stream};

    const BEST_RATIO: usize = 255;

    pub(super) fn bare(input: &[u8], size: usize) -> io::Result<BufferMut<u8>> {
        block(size, input.len().saturating_mul(BEST_RATIO), |out| {
            lz4_flex::decompress_into(input, out).map_err(io::Error::other)
        })
    }

    /// Writers disagreed on what the old codec meant, so each layout is tried in turn.
    pub(super) fn any_layout(input: &[u8], size: usize) -> io::Result<BufferMut<u8>> {
        let whole =
            |output: io::Result<BufferMut<u8>>| output.ok().filter(|output| output.len() == size);
        whole(block(size, input.len().saturating_mul(BEST_RATIO), |out| {
            Ok(hadoop(input, out).unwrap_or(0))
        }))
        .or_else(|| whole(stream(size, lz4_flex::frame::FrameDecoder::new(input))))
        .map_or_else(|| bare(input, size), Ok)
    }

    /// Frames of a raw size, then blocks with their packed sizes until the raw size is reached.
    fn hadoop(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
        let size = |input: &mut &[u8]| {
            Some(u32::from_be_bytes(*input.split_off(..4)?.first_chunk()?) as usize)
        };
        let mut len = 0;
        while !input.is_empty() {
            let end = size(&mut input)?.checked_add(len)?;
            while len < end {
                let packed = size(&mut input)?;
                len +=
                    lz4_flex::decompress_into(input.split_off(..packed)?, out.get_mut(len..end)?)
                        .ok()?;
            }
        }
        Some(len)
    }
}
