//! The 32-bit offsets of lists and strings.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::types::{Buffer, BufferMut};

pub(super) fn item_range(offsets: &[i32], index: usize) -> Range<usize> {
    offsets[index] as usize..offsets[index + 1] as usize
}

/// Builds the offsets of lists or strings with these `lengths`. Fails if the total overflows `i32`.
#[inline(always)]
pub(super) fn offsets_of(lengths: impl ExactSizeIterator<Item = usize>) -> Result<Buffer<i32>> {
    let mut offsets = BufferMut::try_with_len(lengths.len() + 1)?;
    let mut end = 0;
    offsets[0] = 0;
    for (offset, len) in offsets[1..].iter_mut().zip(lengths) {
        end += len;
        *offset = end as i32;
    }
    check_offset(end).map(|()| offsets.freeze())
}

pub(super) fn check_offset(end: usize) -> Result<()> {
    ensure!(
        end <= i32::MAX as usize,
        Limit,
        "{end} items are too many for 32-bit offsets: lower the batch size"
    );
    Ok(())
}
