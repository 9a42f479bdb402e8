//! Reads and writes the little-endian integers and offset tables of Variant metadata and values.

use crate::base::error::{Error, Result};

/// The maximum nesting of objects and arrays. Traversals recurse, so this bounds their stack use.
pub(super) const MAX_DEPTH: usize = 128;

/// A value's basic type, which is stored in the low two bits of its first byte.
pub(super) mod kind {
    pub const PRIMITIVE: u8 = 0;
    pub const SHORT_STRING: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const ARRAY: u8 = 3;
}

#[cold]
pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    error!(Corrupt, "malformed Variant: {cause}")
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, Limit, "a Variant nests more than {MAX_DEPTH} deep");
    Ok(())
}

#[inline]
pub(super) fn take<'a>(rest: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    rest.split_off(..len).ok_or_else(|| malformed("it ends early"))
}

#[inline]
pub(super) fn take_number(rest: &mut &[u8], width: usize) -> Result<usize> {
    take(rest, width).map(number)
}

#[inline]
fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| malformed("a string is not valid UTF-8"))
}

/// An array of little-endian unsigned integers, each `width` (one to four) bytes long.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Table<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Table<'a> {
    pub(super) fn take(rest: &mut &'a [u8], len: usize, width: usize) -> Result<Self> {
        Ok(Self { bytes: take(rest, len.saturating_mul(width))?, width })
    }

    /// Returns the integer at `index`. Panics if `index` is out of bounds.
    #[inline]
    pub(super) fn get(self, index: usize) -> usize {
        number(&self.bytes[index * self.width..][..self.width])
    }
}

/// Returns the fewest bytes that can store every number up to `greatest`. Fails if that is more
/// than four, so callers also use this function to check the 4 GiB limit.
pub(super) fn width_for(greatest: usize) -> Result<usize> {
    ensure!(u32::try_from(greatest).is_ok(), Limit, "a Variant cannot take more than 4 GiB");
    Ok(greatest.max(1).ilog2() as usize / 8 + 1)
}

pub(super) fn push_number(number: usize, width: usize, out: &mut Vec<u8>) {
    out.extend(number.to_le_bytes().into_iter().take(width));
}
