//! Validates the UTF-8 of many strings at once, which is much faster than one string at a time.

use crate::base::error::{Error, Remedy, Result};
use crate::base::kernel::{Kernels, copy_exactly, dispatch};
use crate::base::sizes::narrow;
use crate::base::types::{BufferMut, View, Views};

fn is_ascii(bytes: &[u8]) -> bool {
    dispatch!(k => k.is_ascii(bytes))
}

/// Returns `true` if `bytes` are valid UTF-8 and use only lead bytes that allow any continuation
/// byte. That covers all characters below U+0800, and most below U+10000. `false` does not mean
/// that the text is invalid.
///
/// This check never branches on the data, whereas a full validator keeps mispredicting on text that
/// is nearly all ASCII.
fn is_simple_text(bytes: &[u8]) -> bool {
    #[inline(always)]
    fn is_faulty(two_back: u8, one_back: u8, byte: u8) -> bool {
        let must_continue = (one_back >= 0xc0) | (two_back >= 0xe0);
        // Lead bytes that are invalid, restrict the next byte, or start a four-byte character.
        let is_special_lead =
            (byte & 0xfe == 0xc0) | (byte == 0xe0) | (byte == 0xed) | (byte >= 0xf0);
        is_special_lead | (must_continue != (byte & 0xc0 == 0x80))
    }
    let &[first, second, ..] = bytes else { return false };
    let &[.., before_last, last] = bytes else { return false };
    let triples = bytes.iter().zip(&bytes[1..]).zip(&bytes[2..]);
    // The triples that extend past either end of `bytes`, padded with ASCII zeros.
    let ends = [[0, 0, first], [0, first, second], [before_last, last, 0]];
    !ends.into_iter().any(|[a, b, c]| is_faulty(a, b, c))
        && dispatch!(_k => triples.fold(0, |faults, ((&a, &b), &c)| faults | u8::from(is_faulty(a, b, c))))
            == 0
}

/// Validates strings that are stored back to back in `bytes` and begin at `starts`. Even if `bytes`
/// are valid as a whole, a string could begin inside a character, so each start is checked too.
pub(crate) fn check_utf8(bytes: &[u8], mut starts: impl Iterator<Item = usize>) -> Result<()> {
    let valid = is_ascii(bytes)
        || (is_simple_text(bytes) || simdutf8::basic::from_utf8(bytes).is_ok())
            && starts.all(|start| bytes.get(start).is_none_or(|byte| byte & 0xc0 != 0x80));
    if !valid {
        let error = error!(Corrupt, "a string is not valid UTF-8");
        return Err(error.with_remedy(Remedy::StringAsBinary));
    }
    Ok(())
}

/// Validates strings that are stored as views, inline or anywhere in their buffers.
pub(crate) fn check_views(strings: &Views) -> Result<()> {
    let (longest, [head_bits, tail_bits]) = strings.survey();
    let inline_is_ascii = (head_bits | tail_bits) & 0x8080_8080_8080_8080 == 0;
    if inline_is_ascii && (longest <= View::INLINE || long_spans_are_ascii(strings)) {
        return Ok(());
    }
    if inline_is_ascii && share_valid_buffers(strings) {
        return Ok(());
    }
    // Copying short strings into one buffer is cheaper than a validator call for each. The zero
    // after each string stops an incomplete character from continuing into the next string.
    const SHORT: usize = 128;
    const LONG: usize = 512;
    const GROUP: usize = 64;
    let mut scratch = BufferMut::<u8>::with_len(GROUP * LONG + SHORT);
    let tails = strings.tails();
    for (views, first) in strings.views.chunks(GROUP).zip((0..).step_by(GROUP)) {
        let out = &mut scratch[..];
        let size = dispatch!(_k => {
            let mut at = 0;
            for (&view, index) in views.iter().zip(first..) {
                let tail = tails.of(index, view);
                let len = view.len();
                match tail.first_chunk::<SHORT>() {
                    Some(padded) if len <= SHORT => out[at..at + SHORT].copy_from_slice(padded),
                    _ if len < LONG => copy_exactly(tail, &mut out[at..at + len]),
                    _ => {
                        check_utf8(&tail[..len], std::iter::empty())?;
                        continue;
                    }
                }
                out[at + len] = 0;
                at += len + 1;
            }
            Ok::<_, Error>(at)
        })?;
        check_utf8(&scratch[..size], std::iter::empty())?;
    }
    Ok(())
}

/// A shortcut for long strings that share their bytes, as after a join, where validating each
/// string would be far more expensive than validating the buffers.
///
/// Returns `true` if the long strings share their bytes, the buffers are valid UTF-8, and every long
/// string starts and ends on a character boundary.
fn share_valid_buffers(strings: &Views) -> bool {
    let buffers = &strings.buffers[..];
    let mut long = strings.views.iter().filter(|view| view.len() > View::INLINE);

    let is_boundary =
        |buffer: &[u8], at: usize| buffer.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    strings.sharing() >= 2
        && buffers.iter().all(|buffer| check_utf8(buffer, std::iter::empty()).is_ok())
        && long.all(|view| {
            let buffer = &buffers[view.buffer()];
            is_boundary(buffer, view.offset()) && is_boundary(buffer, view.offset() + view.len())
        })
}

/// Returns `true` if, in each buffer, the span that covers the long strings is all ASCII. Gives up
/// and returns `false` if a span is much larger than the strings, or if there are many buffers.
/// There must be at least one long string.
fn long_spans_are_ascii(strings: &Views) -> bool {
    let views = &strings.views[..];
    // One pass over the views for each buffer is branch-free, so it vectorises. There is seldom
    // more than one buffer.
    let (first, last, total) = dispatch!(_k => {
        let mut first = u64::MAX;
        let mut last = 0;
        let mut total = 0;
        for view in views {
            let if_long = u64::from(view.len() > View::INLINE).wrapping_neg();
            first = first.min(view.buffer() as u64 | !if_long);
            last = last.max(view.buffer() as u64 & if_long);
            total += view.len() as u64;
        }
        (narrow(first), narrow(last), total)
    });
    let is_ascii_in = |buffer: usize| {
        let (start, end) = dispatch!(_k => {
            let mut start = u64::MAX;
            let mut end = 0;
            for view in views {
                let is_here = (view.len() > View::INLINE) & (view.buffer() == buffer);
                let if_here = u64::from(is_here).wrapping_neg();
                start = start.min(view.offset() as u64 | !if_here);
                end = end.max((view.offset() + view.len()) as u64 & if_here);
            }
            (narrow(start), narrow(end))
        });
        let span = strings.buffers[buffer].get(start..end);
        span.is_none_or(|span| span.len() as u64 <= total * 8 && is_ascii(span))
    };
    last - first < 8 && (first..=last).all(is_ascii_in)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_library() {
        let edges = [
            0, 0x7f, 0x80, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xec, 0xed, 0xee,
            0xef, 0xf0, 0xf4, 0xff,
        ];
        for case in 0..edges.len().pow(4) {
            let bytes =
                [0, 1, 2, 3].map(|place| edges[case / edges.len().pow(place) % edges.len()]);
            let bytes =
                [&[b'a'; 70][..case % 3 * 35], &bytes[..4 - case % 5 / 3], &b"ok"[..case % 2]]
                    .concat();
            let found = super::check_utf8(&bytes, std::iter::empty()).is_ok();
            assert_eq!(found, str::from_utf8(&bytes).is_ok(), "{bytes:x?}");
        }
    }
}
