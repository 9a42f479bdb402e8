//! A chunk's decoded dictionary, and what keys into it count for.

use std::sync::Arc;

use crate::model::column::{Column, Data};

#[derive(Debug, Clone)]
pub(crate) struct Dictionary {
    pub(crate) entries: Arc<Column>,
    /// The length of its longest string.
    pub(super) longest: usize,
    /// What it takes in memory.
    bytes: usize,
}

impl Dictionary {
    pub(crate) fn new(entries: Arc<Column>) -> Self {
        let measure =
            |(longest, total): (usize, usize), len: usize| (longest.max(len), total + len);
        let (longest, bytes) = match entries.data() {
            Data::Views(strings) => {
                let lengths = strings.views.iter().map(|view| view.len());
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

    /// The length of the string that each key stands for. A key that is out of range counts as
    /// none here, and is reported when it is looked up.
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
