//! Reads and writes ULEB128 variable-length integers, unsigned and zigzag.

use crate::base::error::Result;

/// Reads the varint at `at`, and advances `at` to the next byte after the varint.
#[inline(always)]
pub(super) fn read(data: &[u8], at: &mut usize) -> Result<u64> {
    // Decode one byte or two without branching on which. Run lengths are close to random, so such a
    // branch would often be mispredicted.
    if let Some(&[low, high, ..]) = data.get(*at..)
        && low & high < 0x80
    {
        let has_second = low >> 7;
        *at += 1 + usize::from(has_second);
        return Ok(u64::from(low & 0x7f) | u64::from(high & has_second.wrapping_neg()) << 7);
    }
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Some(&byte) = data.get(*at) else { return Err(ended()) };
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    bail!(Corrupt, "a number in the encoded data is longer than 64 bits")
}

/// Reads a zigzag varint, and returns the signed number's two's complement bits.
#[inline(always)]
pub(super) fn read_zigzag(data: &[u8], at: &mut usize) -> Result<u64> {
    read(data, at).map(|value| (value >> 1) ^ (value & 1).wrapping_neg())
}

/// Returns the error that every decoder gives for truncated data.
#[cold]
pub(super) fn ended() -> crate::base::error::Error {
    error!(Corrupt, "the encoded data ends before its last value")
}

#[inline]
pub(super) fn write(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn write_zigzag(value: i64, out: &mut Vec<u8>) {
    write(((value << 1) ^ (value >> 63)) as u64, out);
}
