//! The dictionaries and pages that the morsels of one row group share, to avoid decompressing them
//! twice.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::base::locks::lock;
use crate::cpu::deserialize::{Dictionary, FedPage};

/// The state that the morsels of one chunk share.
#[derive(Debug, Default)]
pub(crate) struct SharedChunk {
    pub(super) dictionary: Mutex<Option<Dictionary>>,
    /// Pages that straddle two morsels. The first morsel to decompress one leaves it for the
    /// second.
    pub(super) straddling: Mutex<Vec<FedPage>>,
}

/// One entry for each leaf that the scan reads.
pub(crate) type SharedChunks = Arc<[SharedChunk]>;

pub(super) fn new_chunks(leaves: usize) -> SharedChunks {
    (0..leaves).map(|_| SharedChunk::default()).collect()
}

/// The shared state of the two most recently started row groups that are split into several
/// morsels.
#[derive(Default)]
pub(crate) struct SplitRowGroups(Mutex<VecDeque<(usize, SharedChunks)>>);

impl SplitRowGroups {
    pub(super) fn chunks_of(&self, row_group: usize, leaves: usize) -> SharedChunks {
        let mut recent = lock(&self.0);
        if let Some((_, chunks)) = recent.iter().find(|entry| entry.0 == row_group) {
            return chunks.clone();
        }
        // Morsels start roughly in order, so older row groups have no more morsels to come.
        if recent.len() == 2 {
            recent.pop_front();
        }
        recent.push_back_mut((row_group, new_chunks(leaves))).1.clone()
    }
}
