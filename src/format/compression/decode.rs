//! Decompresses a page, without trusting the uncompressed size that its header claims.

#![cfg_attr(
    not(all(feature = "snappy", feature = "gzip", feature = "zstd", feature = "lz4")),
    allow(dead_code, reason = "each helper serves some of the codecs")
)]

use std::io::{self, Read};

use super::Compression;
#[cfg(feature = "snappy")]
use super::snappy;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::types::{BufferMut, Bytes};

/// The most that is allocated up front for gzip, Brotli, zstd or framed LZ4. Beyond this size, the
/// buffer grows only as data is actually decompressed.
const TRUSTED_SIZE: usize = 16 << 20;

/// Decompresses `input` into a pooled buffer. The result must be exactly `size` bytes.
///
/// # Errors
///
/// `Corrupt` if `input` is damaged or decompresses to another size, `Unsupported` if this build
/// lacks the codec, and `Limit` if the memory cannot be allocated.
pub fn decompress(codec: Compression, input: &[u8], size: usize) -> Result<Bytes> {
    let output: io::Result<BufferMut<u8>> = match codec {
        Compression::Uncompressed => Ok(BufferMut::copy_of(input)),
        #[cfg(feature = "snappy")]
        Compression::Snappy => snappy::decompress(input, size, size),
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
    let output = output.map_err(|error| explain(codec, error))?;
    ensure!(
        output.len() == size,
        Corrupt,
        "the {codec} data does not hold the {size} bytes that the page claims"
    );
    Ok(output.into_bytes())
}

/// Like [`decompress`], but returns a slice of `input` if the codec has left the data as it was.
pub(crate) fn decompress_or_borrow(
    codec: Compression,
    input: &Bytes,
    size: usize,
) -> Result<Bytes> {
    #[cfg(feature = "snappy")]
    if codec == Compression::Snappy && snappy::is_one_literal(input, size) {
        return Ok(input.slice(input.len() - size..));
    }
    decompress(codec, input, size)
}

/// Returns `true` if decompressing `wanted` of `size` bytes is less work than decompressing all.
pub(crate) fn can_stop_early(codec: Compression, wanted: usize, size: usize) -> bool {
    const ZSTD_BLOCK: usize = 128 << 10;
    match codec {
        #[cfg(feature = "snappy")]
        Compression::Snappy => snappy::is_vectorized(),
        // zstd decompresses whole blocks, and has to copy each when it may stop between them.
        Compression::Zstd => wanted.next_multiple_of(ZSTD_BLOCK) <= size - size / 8,
        // gzip's own checksum covers the whole output. The other codecs are rare.
        _ => false,
    }
}

/// Like [`decompress`], but stops soon after `wanted` bytes. Fails if the data does not allow that.
pub(crate) fn decompress_prefix(
    codec: Compression,
    input: &[u8],
    size: usize,
    wanted: usize,
) -> Result<Bytes> {
    let output: io::Result<BufferMut<u8>> = match codec {
        #[cfg(feature = "snappy")]
        Compression::Snappy => snappy::decompress(input, size, wanted),
        #[cfg(feature = "zstd")]
        Compression::Zstd if size <= TRUSTED_SIZE && is_unchecked_frame(input, size) => {
            zstandard_prefix(input, wanted)
        }
        _ => Err(error!(
            Unsupported,
            "these {} bytes of {codec} cannot stop at byte {wanted} of {size}",
            input.len()
        ))?,
    };
    output.map(BufferMut::into_bytes).map_err(|error| explain(codec, error))
}

fn explain(codec: Compression, error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(refused_allocation) => refused_allocation,
        Err(error) => {
            Error::wrap(ErrorKind::Corrupt, error).context(format_args!("corrupt {codec} data"))
        }
    }
}

/// Allocates an output buffer. The codecs return `io::Error`, so a failed allocation is wrapped in
/// one, and `decompress` unwraps it again.
fn allocate(len: usize) -> io::Result<BufferMut<u8>> {
    BufferMut::try_with_len(len).map_err(io::Error::other)
}

/// Decompresses with one call to `fill`. `most` is the largest output that the input could produce,
/// and caps the allocation whatever `size` the page claims.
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

/// Decompresses from a streaming `reader`, growing the buffer as needed. Stops at the end of the
/// stream, or at `size + 1` bytes, which is enough to show that `size` is wrong.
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

/// Returns `true` if `input` starts with a zstd frame that has no checksum of its own, and does not
/// declare a size other than `size`.
#[cfg(feature = "zstd")]
fn is_unchecked_frame(input: &[u8], size: usize) -> bool {
    const HAS_CHECKSUM: u8 = 4;
    let declared = zstd::zstd_safe::get_frame_content_size(input);
    matches!(input, [0x28, 0xb5, 0x2f, 0xfd, flags, ..] if flags & HAS_CHECKSUM == 0)
        && declared.is_ok_and(|declared| declared.is_none_or(|declared| declared == size as u64))
}

/// Decompresses the first `wanted` bytes of a frame.
#[cfg(feature = "zstd")]
fn zstandard_prefix(input: &[u8], wanted: usize) -> io::Result<BufferMut<u8>> {
    use std::cell::RefCell;

    use zstd::zstd_safe::{DCtx, ResetDirective, get_error_name};
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::default());
    CONTEXT.with_borrow_mut(|context| {
        let reset = context.reset(ResetDirective::SessionOnly);
        reset.map_err(|code| io::Error::other(get_error_name(code)))?;
        let mut reader = zstd::Decoder::with_context(input, context).single_frame();
        // The context keeps a buffer as large as the frame's window.
        reader.window_log_max(TRUSTED_SIZE.ilog2())?;
        let mut output = allocate(wanted)?;
        reader.read_exact(&mut output)?;
        Ok(output)
    })
}

#[cfg(feature = "lz4")]
mod lz4 {
    use super::{BufferMut, block, io, stream};

    /// The highest compression ratio that an LZ4 block can reach.
    const BEST_RATIO: usize = 255;

    pub(super) fn bare(input: &[u8], size: usize) -> io::Result<BufferMut<u8>> {
        block(size, input.len().saturating_mul(BEST_RATIO), |out| {
            lz4_flex::decompress_into(input, out).map_err(io::Error::other)
        })
    }

    /// Decompresses the deprecated LZ4 codec. Writers disagreed on its framing, so this tries
    /// Hadoop's framing, then the LZ4 frame format, then a raw block.
    pub(super) fn any_layout(input: &[u8], size: usize) -> io::Result<BufferMut<u8>> {
        let whole =
            |output: io::Result<BufferMut<u8>>| output.ok().filter(|output| output.len() == size);
        whole(block(size, input.len().saturating_mul(BEST_RATIO), |out| {
            Ok(hadoop(input, out).unwrap_or(0))
        }))
        .or_else(|| whole(stream(size, lz4_flex::frame::FrameDecoder::new(input))))
        .map_or_else(|| bare(input, size), Ok)
    }

    /// Decompresses Hadoop's framing, and returns the output's length. Each frame is an
    /// uncompressed size, then blocks until that size is reached. Each block starts with its
    /// compressed size. Sizes are four bytes, big-endian.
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
