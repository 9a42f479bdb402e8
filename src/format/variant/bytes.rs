//! The numbers and tables of which both the metadata and a value are made.

use crate::base::error::{Error, Result};

/// The most objects and arrays around a value. Whatever walks one recurses.
pub(super) const MOST_DEPTH: usize = 128;

/// A value's kind, in the low two bits of its first byte.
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
    ensure!(depth <= MOST_DEPTH, Limit, "a Variant nests more than {MOST_DEPTH} deep");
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

/// Unsigned numbers of one to four bytes each.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Table<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Table<'a> {
    pub(super) fn take(rest: &mut &'a [u8], len: usize, width: usize) -> Result<Self> {
        Ok(Self { bytes: take(rest, len.saturating_mul(width))?, width })
    }

    /// For an `index` below its length.
    #[inline]
    pub(super) fn get(self, index: usize) -> usize {
        number(&self.bytes[index * self.width..][..self.width])
    }
}

/// The fewest bytes that hold every number up to `greatest`.
pub(super) fn width_for(greatest: usize) -> Result<usize> {
    ensure!(u32::try_from(greatest).is_ok(), Limit, "a Variant cannot take more than 4 GiB");
    Ok(greatest.max(1).ilog2() as usize / 8 + 1)
}

pub(super) fn push_number(number: usize, width: usize, out: &mut Vec<u8>) {
    out.extend(number.to_le_bytes().into_iter().take(width));
}
