//! Allocates zeroed memory from the system, in huge pages where that helps.

use std::ops::{Deref, DerefMut};

/// Allocations of at least this size ask for huge pages. One page fault then maps 512 times as much
/// memory, and a pass over the buffer does not miss the TLB. This matters because DuckDB writes a
/// whole chunk as one Parquet page, which is often this large.
#[cfg(target_os = "linux")]
const HUGE: usize = 4 << 20;

#[derive(Debug)]
pub(super) enum Memory {
    Heap(Vec<u8>),
    #[cfg(target_os = "linux")]
    Mapped(memmap2::MmapMut),
}

impl Memory {
    /// Allocates exactly `bytes` zeroed bytes. Returns `None` if the allocation fails.
    pub(super) fn try_new(bytes: usize) -> Option<Self> {
        #[cfg(target_os = "linux")]
        if bytes >= HUGE {
            let memory = memmap2::MmapMut::map_anon(bytes).ok()?;
            // A kernel without huge pages rejects the advice, but the mapping still works.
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
