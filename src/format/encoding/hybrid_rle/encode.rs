//! Encodes integers or a bitmap in the RLE/bit-packing hybrid.

use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch, low_bits};
use crate::base::types::Bitmap;
use crate::format::encoding::{Unsigned, append_packed, varint};

/// Encodes `values` and appends them to `out`. Each value must fit in `width` bits.
///
/// # Errors
///
/// `Misuse` if a value does not fit, or `width` is more than 32.
pub fn encode<T: Unsigned>(values: &[T], width: usize, out: &mut Vec<u8>) -> Result<()> {
    let all_bits = dispatch!(_k => values.iter().copied().max()).map_or(0, Into::into);
    ensure!(
        width <= 32 && all_bits <= low_bits(width),
        Misuse,
        "{all_bits} does not fit a width of {width} bits"
    );
    encode_fitting(values, width, out);
    Ok(())
}

/// Like [`encode`], for values that the caller knows to fit in `width` bits.
pub(crate) fn encode_fitting<T: Unsigned>(values: &[T], width: usize, out: &mut Vec<u8>) {
    // An RLE run costs a header, a value, and the header of the bit-packed run after it. So it is
    // worth it only if it replaces about 32 bits or more.
    encode_with_repeats(values, width, (32 / width.max(1)).max(8), out);
}

/// Writes runs of at least `shortest_repeat` equal values as RLE runs, and bit-packs the rest.
/// `shortest_repeat` must be at least eight.
pub(crate) fn encode_with_repeats<T: Unsigned>(
    values: &[T],
    width: usize,
    shortest_repeat: usize,
    out: &mut Vec<u8>,
) {
    dispatch!(k => {
        let mut packed_from = 0;
        let mut at = 0;
        // A bit-packed run is whole groups of eight, so an RLE run can start only where a group
        // does.
        while let Some(group) = values[at..].first_chunk::<8>() {
            if let Some(ahead) = values[at..].first_chunk() {
                let mixed = mixed_groups(k.equal_to_next(ahead));
                if mixed > 0 {
                    at += 8 * mixed;
                    continue;
                }
            }
            let mut len = 0;
            if group.iter().fold(0, |differs, &value| differs | value.into() ^ group[0].into()) == 0 {
                len = 8 * values[at..].as_chunks::<8>().0.iter().take_while(|next| *next == group).count();
                len += values[at + len..].iter().take_while(|&&next| next == group[0]).count();
            }
            if len < shortest_repeat {
                at += 8;
                continue;
            }
            write_packed(k, &values[packed_from..at], width, out);
            write_repeat(group[0].into(), len, width, out);
            at += len;
            packed_from = at;
        }
        write_packed(k, &values[packed_from..], width, out);
    });
}

/// Looks at eight groups of eight values, and returns how many come before the first group whose
/// values are all equal. Bit `i` of `equal_to_next` is set if value `i` equals value `i + 1`.
#[inline(always)]
fn mixed_groups(equal_to_next: u64) -> usize {
    // A group is uniform if the low seven bits of its byte are set. Adding one then carries into
    // the byte's top bit.
    let alike = (equal_to_next & 0x7f7f_7f7f_7f7f_7f7f) + 0x0101_0101_0101_0101;
    (alike & 0x8080_8080_8080_8080).trailing_zeros() as usize / 8
}

/// Encodes a bitmap as values of width 1, and appends them to `out`.
pub(crate) fn encode_bits(bits: &Bitmap, out: &mut Vec<u8>) {
    encode_bits_with_repeats::<4>(bits, out);
}

/// Writes runs of at least `SHORTEST` whole bytes of equal bits as RLE runs, and copies the other
/// bytes as bit-packed runs.
pub(crate) fn encode_bits_with_repeats<const SHORTEST: usize>(bits: &Bitmap, out: &mut Vec<u8>) {
    let bytes = bits.as_bytes();
    let write_literal = |literal: &[u8], out: &mut Vec<u8>| {
        if !literal.is_empty() {
            varint::write((literal.len() as u64) << 1 | 1, out);
            out.extend_from_slice(literal);
        }
    };
    let mut literal_from = 0;
    let mut at = 0;
    while let Some(&head) = bytes[at..].first_chunk::<SHORTEST>() {
        if head != [0; SHORTEST] && head != [0xff; SHORTEST] {
            at += 1;
            continue;
        }
        let bit = head[0] != 0;
        // An RLE run is cut at a byte boundary, unless it reaches the end of the bitmap.
        let end = bits.find(!bit, at * 8, 0).map_or(bits.len(), |end| end / 8 * 8);
        write_literal(&bytes[literal_from..at], out);
        write_repeat(bit.into(), end - at * 8, 1, out);
        at = end.div_ceil(8);
        literal_from = at;
    }
    write_literal(&bytes[literal_from..], out);
}

/// Appends an RLE run of `len` copies of `value`.
pub(crate) fn write_repeat(value: u64, len: usize, width: usize, out: &mut Vec<u8>) {
    varint::write((len as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

#[inline(always)]
fn write_packed<T: Unsigned>(k: impl Kernels, values: &[T], width: usize, out: &mut Vec<u8>) {
    if !values.is_empty() {
        let groups = values.len().div_ceil(8);
        varint::write((groups as u64) << 1 | 1, out);
        append_packed(k, values, width, groups * width, out);
    }
}
