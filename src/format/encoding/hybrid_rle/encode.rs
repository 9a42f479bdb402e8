use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch, low_bits};
use crate::base::types::Bitmap;
use crate::format::encoding::{Unsigned, append_packed, varint};

/// Appends `values`, each of which must fit `width` bits.
///
/// # Errors
///
/// `Misuse` if one does not, or `width` is more than 32.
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

pub(crate) fn encode_fitting<T: Unsigned>(values: &[T], width: usize, out: &mut Vec<u8>) {
    // A repeat costs its header and value, and the header of the packed run after it.
    encode_with_repeats(values, width, (32 / width.max(1)).max(8), out);
}

/// Packs all but the runs of at least `shortest_repeat` equal values, which is eight or more.
pub(crate) fn encode_with_repeats<T: Unsigned>(
    values: &[T],
    width: usize,
    shortest_repeat: usize,
    out: &mut Vec<u8>,
) {
    dispatch!(k => {
        let mut packed_from = 0;
        let mut at = 0;
        // A packed run is whole groups of eight, so a repeat can only start where a group does.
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

/// How many of eight groups come before the first that is all one value, given which of their
/// values equal the next.
#[inline(always)]
fn mixed_groups(equal_to_next: u64) -> usize {
    // Adding one to seven set bits carries into the eighth.
    let alike = (equal_to_next & 0x7f7f_7f7f_7f7f_7f7f) + 0x0101_0101_0101_0101;
    (alike & 0x8080_8080_8080_8080).trailing_zeros() as usize / 8
}

/// Appends one-bit values.
pub(crate) fn encode_bits(bits: &Bitmap, out: &mut Vec<u8>) {
    encode_bits_with_repeats::<4>(bits, out);
}

/// Packs all but the runs of at least `SHORTEST` whole bytes of equal bits.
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
        // The last repeat need not end on a byte.
        let end = bits.find(!bit, at * 8, 0).map_or(bits.len(), |end| end / 8 * 8);
        write_literal(&bytes[literal_from..at], out);
        write_repeat(bit.into(), end - at * 8, 1, out);
        at = end.div_ceil(8);
        literal_from = at;
    }
    write_literal(&bytes[literal_from..], out);
}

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
