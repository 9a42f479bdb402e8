//! Zeroed memory from the system.

use std::ops::{Deref, DerefMut};

/// From this size on, memory is asked for in huge pages. A fault then brings in 512 times as much,
/// and a pass over it does not miss the TLB. DuckDB writes a whole chunk as one page, which is often
/// this large.
#[cfg(target_os = "linux")]
const HUGE: usize = 4 << 20;

#[derive(Debug)]
pub(super) enum Memory {
    Heap(Vec<u8>),
    #[cfg(target_os = "linux")]
    Mapped(memmap2::MmapMut),
}

impl Memory {
    /// Exactly `bytes`, or `None` if the system refuses them.
    pub(super) fn try_new(bytes: usize) -> Option<Self> {
        #[cfg(target_os = "linux")]
        if bytes >= HUGE {
            let memory = memmap2::MmapMut::map_anon(bytes).ok()?;
            // A kernel without huge pages turns the advice down, and the memory serves all the same.
            _ = memory.advise(memmap2::Advice::HugePage);
            return Some(Self::Mapped(memory));
        }
        bytemuck::allocation::try_zeroed_vec(bytes).ok().map(Self::Heap)
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

impl Deref for Memory {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            #[cfg(target_os = "linux")]
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for Memory {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            #[cfg(target_os = "linux")]
            Self::Mapped(bytes) => bytes,
        }
    }
}
