//! Reads and writes a Variant's metadata, which is the dictionary of its objects' field names.

use std::collections::HashMap;

use super::bytes::{Table, malformed, push_number, take, take_number, text, width_for};
use crate::base::error::Result;

const VERSION: u8 = 1;
/// The builder keeps up to this many names from earlier values, so that a recurring name needs no
/// allocation.
const MAX_CACHED: usize = 4096;

/// A view of a Variant's metadata. The default is an empty dictionary.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Names<'a> {
    pub(super) metadata: &'a [u8],
    len: usize,
    offsets: Table<'a>,
    text: &'a [u8],
}

impl<'a> Names<'a> {
    pub(super) fn new(metadata: &'a [u8]) -> Result<Self> {
        let mut rest = metadata;
        let header = take(&mut rest, 1)?[0];
        let version = header & 15;
        ensure!(version == VERSION, Unsupported, "version {version} of Variant is not known");
        let width = usize::from(header >> 6) + 1;
        let len = take_number(&mut rest, width)?;
        let offsets = Table::take(&mut rest, len.saturating_add(1), width)?;
        Ok(Self { metadata, len, offsets, text: rest })
    }

    #[inline]
    pub(super) fn bytes_of(self, id: usize) -> Result<&'a [u8]> {
        if id >= self.len {
            return Err(malformed(format_args!("there is no name {id} among its {}", self.len)));
        }
        let name = self.text.get(self.offsets.get(id)..self.offsets.get(id + 1));
        name.ok_or_else(|| malformed("a name lies outside the metadata"))
    }

    pub(super) fn get(self, id: usize) -> Result<&'a str> {
        text(self.bytes_of(id)?)
    }
}

/// Builds the metadata of one value after another, assigning ids to names in order of first use.
#[derive(Debug, Default)]
pub(super) struct NamesBuilder {
    text: String,
    /// Where each name of the current value ends in `text`, indexed by id.
    ends: Vec<usize>,
    /// For each name, the ordinal of the last value that used the name, and the name's id in that
    /// value.
    seen: HashMap<Box<str>, (u64, usize)>,
    /// The number of values finished so far, which is also the ordinal of the current value.
    finished: u64,
}

impl NamesBuilder {
    pub(super) fn id_of(&mut self, name: &str) -> usize {
        let id = self.ends.len();
        match self.seen.get_mut(name) {
            Some(&mut (value, known)) if value == self.finished => return known,
            Some(stale) => *stale = (self.finished, id),
            None => _ = self.seen.insert(name.into(), (self.finished, id)),
        }
        self.text.push_str(name);
        self.ends.push(self.text.len());
        id
    }

    pub(super) fn get(&self, id: usize) -> &str {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[id]]
    }

    /// Appends the current value's metadata to `out`, and resets the builder for the next value.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let width = width_for(self.text.len().max(self.ends.len()))?;
        out.push((width as u8 - 1) << 6 | VERSION);
        for number in [self.ends.len(), 0].into_iter().chain(self.ends.drain(..)) {
            push_number(number, width, out);
        }
        out.extend_from_slice(self.text.as_bytes());
        self.text.clear();
        self.finished += 1;
        if self.seen.len() > MAX_CACHED {
            self.seen = HashMap::new();
        }
        Ok(())
    }
}
