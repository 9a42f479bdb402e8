//! Preserves the order of an ordered dictionary from one batch to the next.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::column::Column;

/// The input dictionary most recently added to a chunk. The next batch usually has the same one.
#[derive(Clone, Default)]
pub(super) struct LastDictionary(Option<Arc<Column>>);

impl LastDictionary {
    pub(super) fn is(&self, entries: &Arc<Column>) -> bool {
        self.0.as_ref().is_some_and(|last| Arc::ptr_eq(last, entries) || last == entries)
    }

    pub(super) fn set(&mut self, entries: &Arc<Column>) {
        self.0 = Some(entries.clone());
    }
}

/// Returns `true` if the chunk's dictionary (`held`) can take a batch's ordered dictionary
/// (`entries`) by appending the new values, with the order of `entries` preserved.
///
/// Pages already refer to the keys of `held`, so nothing can be inserted in the middle. New values
/// must also be known to sort after all of `held`, so they must follow the last of `held` in
/// `entries`.
pub(super) fn can_follow(held: &Column, entries: &Column) -> bool {
    let keys: HashMap<&[u8], usize> =
        (0..held.len()).map(|key| (held.bytes_at(key), key)).collect();
    let found = Vec::from_iter((0..entries.len()).map(|index| keys.get(entries.bytes_at(index))));
    let (shared, new) = found.split_at(found.iter().take_while(|key| key.is_some()).count());
    let reaches_end = shared.last().copied().flatten().copied() == held.len().checked_sub(1);
    shared.is_sorted() && (new.is_empty() || reaches_end && new.iter().all(Option::is_none))
}
