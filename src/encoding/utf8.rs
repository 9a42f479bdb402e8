//! Validating many strings at once.

use crate::error::Result;
use crate::kernel::{Kernels, dispatch};

pub(super) fn count_non_ascii(bytes: &[u8]) -> usize {
    dispatch!(k => k.count_non_ascii(bytes))
}

/// Checks strings that lie back to back in `bytes` and begin at `starts`. Valid text can still be
/// cut inside a character, so each start is checked too.
pub(crate) fn check_utf8(bytes: &[u8], mut starts: impl Iterator<Item = usize>) -> Result<()> {
    let valid = count_non_ascii(bytes) == 0
        || simdutf8::basic::from_utf8(bytes)
            .is_ok_and(|text| starts.all(|start| text.is_char_boundary(start)));
    ensure!(valid, Corrupt, "a string is not valid UTF-8");
    Ok(())
}
