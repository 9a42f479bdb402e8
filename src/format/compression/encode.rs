//! Compresses a page.

#![cfg_attr(
    not(all(feature = "snappy", feature = "gzip", feature = "zstd")),
    allow(unused, reason = "each helper serves some of the codecs")
)]

use std::cell::RefCell;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::Compression;
use crate::base::error::Result;
use crate::base::types::BufferMut;

/// Compresses `input` and appends the result to `out`. The default `level` is 1 for zstd and
/// Brotli, and 6 for gzip.
///
/// # Errors
///
/// `Misuse` for a level that the codec lacks, `Unsupported` if this build cannot write the codec,
/// and `Io` if the codec itself fails.
pub fn compress(
    codec: Compression,
    level: Option<i32>,
    input: &[u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    compress_in_sections(codec, level, input, &[], out)
}

/// Like [`compress`], for input made of sections with different kinds of data. `breaks` are the
/// ascending offsets between the sections. Only zstd uses them.
pub(crate) fn compress_in_sections(
    codec: Compression,
    level: Option<i32>,
    input: &[u8],
    breaks: &[usize],
    out: &mut Vec<u8>,
) -> Result<()> {
    let level_in = |levels: RangeInclusive<i32>, default| match level {
        Some(level) if !levels.contains(&level) => {
            Err(error!(Misuse, "{codec} has no level {level}"))
        }
        _ => Ok(level.unwrap_or(default)),
    };
    let has_levels = matches!(codec, Compression::Gzip | Compression::Brotli | Compression::Zstd);
    ensure!(has_levels || level.is_none(), Misuse, "{codec} has no levels");
    match codec {
        Compression::Uncompressed => out.extend_from_slice(input),
        #[cfg(feature = "snappy")]
        Compression::Snappy => {
            thread_local!(static CONTEXT: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new()));
            block(snap::raw::max_compress_len(input.len()), out, |room| {
                Ok(CONTEXT.with_borrow_mut(|context| context.compress(input, room))?)
            })?;
        }
        #[cfg(feature = "gzip")]
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(
                out,
                flate2::Compression::new(level_in(0..=9, 6)? as u32),
            );
            encoder.write_all(input)?;
            encoder.finish()?;
        }
        #[cfg(feature = "brotli")]
        Compression::Brotli => {
            let options = brotli::enc::BrotliEncoderParams {
                quality: level_in(0..=11, 1)?,
                ..Default::default()
            };
            brotli::BrotliCompress(&mut { input }, out, &options)?;
        }
        #[cfg(feature = "zstd")]
        Compression::Zstd => {
            let level = level_in(zstd::compression_level_range(), 1)?;
            zstandard(level, input, breaks, out)?;
        }
        #[cfg(feature = "lz4")]
        Compression::Lz4Raw => {
            block(lz4_flex::block::get_maximum_output_size(input.len()), out, |room| {
                lz4_flex::compress_into(input, room).map_err(io::Error::other)
            })?
        }
        Compression::Lz4 => bail!(Unsupported, "the old lz4 codec is not written: use lz4_raw"),
        _ => return Err(codec.unavailable()),
    }
    Ok(())
}

/// Writes one zstd frame, and ends a block at every break. Each block has its own entropy tables,
/// so each section gets tables that suit its data.
#[cfg(feature = "zstd")]
fn zstandard(level: i32, input: &[u8], breaks: &[usize], out: &mut Vec<u8>) -> io::Result<()> {
    use zstd::stream::{raw, write};
    use zstd::zstd_safe::{CCtx, ResetDirective, compress_bound};
    thread_local!(static CONTEXT: RefCell<CCtx<'static>> = RefCell::default());
    let failure = |code| io::Error::other(zstd::zstd_safe::get_error_name(code));
    CONTEXT.with_borrow_mut(|context| {
        if breaks.is_empty() {
            let fill = |room: &mut [u8]| context.compress(room, input, level).map_err(failure);
            return block(compress_bound(input.len()), out, fill);
        }
        context.reset(ResetDirective::SessionOnly).map_err(failure)?;
        let mut frame = raw::Encoder::with_context(context);
        frame.set_parameter(raw::CParameter::CompressionLevel(level))?;
        frame.set_pledged_src_size(Some(input.len() as u64))?;
        let mut frame = write::Encoder::with_encoder(out, frame);
        let mut start = 0;
        for &end in breaks {
            frame.write_all(&input[start..end])?;
            frame.flush()?;
            start = end;
        }
        frame.write_all(&input[start..])?;
        frame.finish().map(drop)
    })
}

/// Compresses into a pooled buffer, and copies the result to `out`. That copy is cheaper than
/// zeroing `worst_case` bytes of `out`.
fn block(
    worst_case: usize,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<()> {
    let mut room = BufferMut::with_len(worst_case);
    let len = fill(&mut room)?;
    out.extend_from_slice(&room[..len]);
    Ok(())
}
