//! A chunk's decoded dictionary, with the sizes that a batch's byte budget needs.

use std::sync::Arc;

use crate::model::column::{Column, Data};

#[derive(Debug, Clone)]
pub(crate) struct Dictionary {
    pub(crate) entries: Arc<Column>,
    /// The length of the longest string entry.
    pub(super) longest: usize,
    /// The dictionary's size in memory.
    bytes: usize,
}

impl Dictionary {
    pub(crate) fn new(entries: Arc<Column>) -> Self {
        let measure =
            |(longest, total): (usize, usize), len: usize| (longest.max(len), total + len);
        let (longest, bytes) = match entries.data() {
            Data::Views(strings) => {
                let lengths = strings.views.iter().map(|view| view.len());
                // Each entry has a 16-byte view, and a 4-byte length prefix in the page.
                lengths.fold((0, entries.len() * 20), measure)
            }
            Data::Offsets { offsets, .. } => {
                let lengths = offsets.array_windows().map(|[start, end]| (end - start) as usize);
                lengths.fold((0, entries.len() * 4), measure)
            }
            _ => (0, entries.size()),
        };
        Self { entries, longest, bytes }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the length of the string that each key refers to. An out-of-range key counts as zero
    /// here, and causes an error later, when the keys are checked.
    pub(super) fn lengths<'a>(&'a self, keys: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        let (views, offsets) = match self.entries.data() {
            Data::Views(strings) => (&strings.views[..], &[][..]),
            Data::Offsets { offsets, .. } => (&[][..], &offsets[..]),
            _ => (&[][..], &[][..]),
        };
        keys.iter().map(move |&key| match offsets.get(key as usize..) {
            Some(&[start, end, ..]) => (end - start) as usize,
            _ => views.get(key as usize).map_or(0, |view| view.len()),
        })
    }
}
