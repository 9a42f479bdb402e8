//! The second stage: encodes values, as dictionary keys for as long as a dictionary is worth it.

use std::sync::Arc;

use super::ColumnOptions;
use super::categories::{LastDictionary, can_follow};
use super::cutter::Form;
use super::dictionary::Dictionary;
use super::key_map::KeyMap;
use super::pages::{Draft, Drafter, Packing, PageLevels};
use super::trial::{Growth, Trial};
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::base::types::BufferMut;
use crate::format::encoding::{Encoding, bit_width};
use crate::model::column::{Column, Data, LeafBatch};
use crate::model::schema::{ColumnDescriptor, DataType};

/// The trial is deferred if the first page has at most this many dictionary entries, each used at
/// least [`USES_OF_FEW_ENTRIES`] times on average. Other encodings would save too little to be
/// worth trying.
const FEW_ENTRIES: usize = 256;
const USES_OF_FEW_ENTRIES: usize = 16;

/// A piece with fewer values and bytes than these is copied, because a small slice may keep a large
/// batch alive. Only a few larger, uncopied pieces fit in a page.
const COPIED_VALUES: usize = 2048;
const COPIED_BYTES: u64 = 256 << 10;
/// The memory overhead of holding a piece: the `Column`, and the bookkeeping of its buffers.
const PIECE_BYTES: usize = size_of::<Column>() + 64;

/// Holds the open page's values, and the chunk's dictionary.
#[derive(Clone)]
pub(super) struct ValueEncoder {
    column: ColumnDescriptor,
    options: ColumnOptions,
    /// The encoding of values that are not dictionary-encoded.
    encoding: Encoding,
    key_packing: Packing,
    trial: Option<Trial>,
    /// Whether the trial is deferred until the dictionary outgrows [`FEW_ENTRIES`].
    is_trial_deferred: bool,
    /// The chunk's dictionary. Kept after interning stops, if a finished page refers to it.
    dictionary: Option<Dictionary>,
    /// Whether new values still go into the dictionary.
    interns: bool,
    key_map: KeyMap,
    last_dictionary: LastDictionary,
    is_first_page: bool,
    keys: BufferMut<u32>,
    /// The open page's values, unless only keys are needed. A chunk's first page holds both, in
    /// case the dictionary is abandoned.
    values: Vec<Column>,
    drafter: Drafter,
}

impl ValueEncoder {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        let data_type = column.data_type();
        let interns = (options.dictionary || options.ordered_dictionary)
            && !matches!(data_type, DataType::Boolean | DataType::Null);
        // For the dictionary's size estimate, a BYTE_ARRAY decimal counts as its width in memory.
        let width = column.physical_type().width().or(data_type.width());
        Self {
            column: column.clone(),
            options: options.clone(),
            encoding: options.encoding,
            key_packing: Packing::Tight,
            trial: None,
            is_trial_deferred: false,
            dictionary: interns.then(|| Dictionary::new(data_type.clone(), width)),
            interns,
            key_map: KeyMap::default(),
            last_dictionary: LastDictionary::default(),
            is_first_page: true,
            keys: BufferMut::default(),
            values: Vec::new(),
            drafter: Drafter::new(column, options),
        }
    }

    pub(super) fn form(&self) -> Form {
        match (self.interns, self.is_first_page) {
            (true, true) => Form::Both,
            (true, false) => Form::Keys,
            (false, _) => Form::Values,
        }
    }

    pub(super) fn is_first_page(&self) -> bool {
        self.is_first_page
    }

    pub(super) fn dictionary_size(&self) -> usize {
        self.dictionary.as_ref().map_or(0, Dictionary::size)
    }

    pub(super) fn memory_size(&self) -> usize {
        self.keys.len() * size_of::<u32>()
            + self.values.iter().map(|piece| piece.size() + PIECE_BYTES).sum::<usize>()
            + self.drafter.memory_size()
            + self.key_map.memory()
            + self.dictionary.as_ref().map_or(0, Dictionary::memory)
    }

    pub(super) fn free_scratch(&mut self) {
        self.drafter.free_body();
    }

    /// Returns the ordered dictionary that came with `batch`, unless that is the one last added.
    fn new_order<'a>(&self, batch: &'a LeafBatch) -> Option<&'a Arc<Column>> {
        let follows_batches = self.options.ordered_dictionary && self.options.categories.is_none();
        if !follows_batches || !self.interns {
            return None;
        }
        batch.source_dictionary.as_ref().filter(|entries| !self.last_dictionary.is(entries))
    }

    /// Returns `true` if this chunk can preserve the order of the dictionary that came with
    /// `batch`.
    pub(super) fn keeps_order_of(&self, batch: &LeafBatch) -> Result<bool> {
        match (self.new_order(batch), &self.dictionary) {
            (Some(entries), Some(dictionary)) => Ok(can_follow(&dictionary.entries()?, entries)),
            _ => Ok(true),
        }
    }

    /// Adds an ordered dictionary's entries in order, before the values of `batch` can add them in
    /// order of use.
    pub(super) fn add_ordered_entries(&mut self, batch: &LeafBatch) -> Result<()> {
        if !self.options.ordered_dictionary {
            return Ok(());
        }
        let entries = match self.new_order(batch) {
            Some(entries) => {
                self.last_dictionary.set(entries);
                Some(Column::clone(entries))
            }
            None if self.is_first_page && self.values.is_empty() => self.options.categories.clone(),
            None => None,
        };
        if let (Some(entries), Some(dictionary)) = (entries, &mut self.dictionary) {
            let mut keys = vec![0; entries.len()];
            let fits = dictionary.intern(&entries.without_keys()?, usize::MAX, &mut keys);
            ensure!(fits, Limit, "an ordered dictionary cannot take more than 1 GiB");
        }
        Ok(())
    }

    /// Adds `values` to the open page. If the dictionary has no room, adds nothing and returns
    /// `false`. The caller must then call [`Self::stop_interning`].
    pub(super) fn push(&mut self, values: &Column) -> Result<bool> {
        if self.interns
            && let Some(dictionary) = &mut self.dictionary
        {
            let is_ordered = self.options.ordered_dictionary;
            let limit = if is_ordered {
                usize::MAX
            } else {
                self.options.dictionary_limit(self.is_first_page)
            };
            let before = self.keys.len();
            let keys = self.keys.grow(values.len());
            let fits = match values.data() {
                Data::Dictionary { keys: source_keys, values: source } => {
                    self.key_map.intern(dictionary, source, source_keys, limit, keys)?
                }
                _ => dictionary.intern(values, limit, keys),
            };
            if !fits {
                self.keys.truncate(before);
                return Ok(false);
            }
        }
        if self.form() != Form::Keys {
            self.hold(values)?;
        }
        Ok(true)
    }

    /// Keeps `values` until the page ends. Keys keep their whole input dictionary alive, so when
    /// the input dictionary changes, the keys held so far are replaced by values.
    fn hold(&mut self, values: &Column) -> Result<()> {
        let is_small = values.len() < COPIED_VALUES && values.string_bytes() < COPIED_BYTES;
        let values = &if is_small { values.unshared()? } else { values.clone() };
        let source_of = |values: &Column| values.dictionary().as_ref().map(Arc::as_ptr);
        if self.values.last().and_then(source_of) != source_of(values) {
            for held in self.values.iter_mut().rev().take_while(|held| held.has_keys()) {
                *held = held.clone().without_keys()?;
            }
        }
        self.values.push(values.clone());
        Ok(())
    }

    /// Falls back from dictionary encoding for the rest of the chunk. The caller must first end an
    /// open page that holds only keys.
    pub(super) fn stop_interning(&mut self) {
        self.interns = false;
        self.key_map = KeyMap::default();
        if self.is_first_page {
            self.dictionary = None;
        }
    }

    /// Returns the keys of the last `count` values, or `None` if the dictionary is not in use.
    pub(super) fn last_keys(&self, count: usize) -> Option<&[u32]> {
        self.interns.then(|| &self.keys[self.keys.len() - count..])
    }

    /// Returns the open page's values, unless the page is dictionary-encoded.
    pub(super) fn outside_dictionary(&self) -> &[Column] {
        if self.interns { &[] } else { &self.values }
    }

    /// Decides whether to keep the dictionary and, under `smallest_encoding`, which encoding to use
    /// otherwise. Acts only on a chunk's first page, or when a deferred trial is due. `measure`
    /// returns a draft's compressed size.
    pub(super) fn choose_encoding(
        &mut self,
        page: &PageLevels,
        is_last: bool,
        measure: impl FnMut(&Draft<'_>) -> Result<usize>,
    ) -> Result<()> {
        let outgrown = self.dictionary.as_ref().filter(|entries| entries.len() > FEW_ENTRIES);
        if let Some(dictionary) = outgrown.filter(|_| self.is_trial_deferred && self.interns) {
            self.is_trial_deferred = false;
            // Only keys were held for this page, but the trial needs the values.
            self.values = vec![dictionary.entries()?.taken(&self.keys)?];
        } else if !self.is_first_page || self.options.ordered_dictionary {
            return Ok(());
        }
        let keeps_dictionary = if self.options.smallest_encoding {
            self.try_encodings(page, is_last, measure)?
        } else {
            self.dictionary_looks_worthwhile(page, is_last)
        };
        if !keeps_dictionary {
            self.stop_interning();
        }
        Ok(())
    }

    /// Encodes the open page as if the page ended now.
    pub(super) fn draft(&mut self, page: &PageLevels) -> Result<Draft<'_>> {
        match &self.dictionary {
            Some(dictionary) if self.interns => {
                self.drafter.keys_page(page, &self.keys, dictionary.len(), self.key_packing)
            }
            _ => self.drafter.values_page(page, self.encoding, &self.values),
        }
    }

    /// Runs the trial: selects the smallest encoding of values and packing of levels. Returns
    /// `true` if the dictionary is smaller still, or if the trial is deferred.
    fn try_encodings(
        &mut self,
        page: &PageLevels,
        is_last: bool,
        mut measure: impl FnMut(&Draft<'_>) -> Result<usize>,
    ) -> Result<bool> {
        self.key_packing = Packing::Tight;
        self.drafter.level_packing = Packing::Tight;
        let few = FEW_ENTRIES.min(page.values / USES_OF_FEW_ENTRIES);
        if !is_last && self.dictionary.as_ref().is_some_and(|entries| entries.len() <= few) {
            let keys = self.try_key_packings(page, &mut measure)?;
            self.try_level_packing(page, keys, |this| measure(&this.draft(page)?))?;
            self.is_trial_deferred = true;
            return Ok(true);
        }
        let mut smallest = usize::MAX;
        for encoding in self.options.candidates(&self.column) {
            let size = measure(&self.drafter.values_page(page, encoding, &self.values)?)?;
            if size < smallest {
                smallest = size;
                self.encoding = encoding;
            }
        }
        let smallest = self.try_level_packing(page, smallest, |this| {
            measure(&this.drafter.values_page(page, this.encoding, &this.values)?)
        })?;
        let Some(dictionary) = &self.dictionary else { return Ok(false) };
        let distinct = dictionary.len();
        let entries = measure(&self.drafter.dictionary_page(&dictionary.entries()?)?)?;
        // Charge this page only part of the dictionary, on the assumption that later pages reuse
        // entries about as often as this page did.
        let share = if is_last { entries } else { entries * distinct / page.values.max(1) };
        let size = dictionary.size();
        let keys = self.try_key_packings(page, measure)?;
        self.trial = Some(Trial {
            values_ratio: smallest as f64 / page.plain_size.max(1) as f64,
            entries_ratio: entries as f64 / size.max(1) as f64,
            last: Growth::default(),
        });
        Ok(keys + share < smallest)
    }

    /// Selects the packing of keys that compresses smaller, and returns the page's size with it.
    fn try_key_packings(
        &mut self,
        page: &PageLevels,
        mut measure: impl FnMut(&Draft<'_>) -> Result<usize>,
    ) -> Result<usize> {
        let tight = measure(&self.draft(page)?)?;
        self.key_packing = Packing::ForCodec;
        let for_codec = measure(&self.draft(page)?)?;
        if for_codec >= tight {
            self.key_packing = Packing::Tight;
        }
        Ok(for_codec.min(tight))
    }

    /// Selects [`Packing::ForCodec`] for levels if `measure` then returns less than `tight`, the
    /// size with tight packing. Returns the smaller size.
    fn try_level_packing(
        &mut self,
        page: &PageLevels,
        tight: usize,
        measure: impl FnOnce(&mut Self) -> Result<usize>,
    ) -> Result<usize> {
        if !page.has_nulls_or_lists() || !self.drafter.compresses_levels() {
            return Ok(tight);
        }
        self.drafter.level_packing = Packing::ForCodec;
        let for_codec = measure(self)?;
        if for_codec >= tight {
            self.drafter.level_packing = Packing::Tight;
        }
        Ok(for_codec.min(tight))
    }

    /// Abandons the dictionary if it has stopped saving space. `compressed_size` is the size of the
    /// page that has just ended.
    pub(super) fn review_dictionary(&mut self, page: &PageLevels, compressed_size: usize) {
        let size = self.dictionary_size();
        if self.trial.as_mut().is_some_and(|trial| !trial.should_keep(page, compressed_size, size))
        {
            self.trial = None;
            self.stop_interning();
        }
    }

    /// Predicts from the first page, without compressing anything, whether to keep the dictionary.
    fn dictionary_looks_worthwhile(&self, page: &PageLevels, is_last: bool) -> bool {
        let Some(dictionary) = &self.dictionary else { return false };
        let distinct = dictionary.len();
        if is_last {
            let keys = page.values * bit_width(distinct as u64) / 8;
            return dictionary.size() + keys < narrow(page.plain_size);
        }
        if distinct <= page.values / 8 * 7 {
            return true;
        }
        // By the birthday bound, n values with r repeats are drawn from about n² / 2r distinct
        // values.
        let repeats = (page.values - distinct) as f64;
        let all_distinct = (page.values as f64).powi(2) / (2.0 * repeats + 1.0);
        let entry_size = dictionary.size() as f64 / distinct as f64;
        all_distinct * entry_size <= 4.0 * self.options.dictionary_limit(true) as f64
    }

    /// Releases the open page's values, once the page has been compressed.
    pub(super) fn end_page(&mut self) {
        self.keys = BufferMut::default();
        self.values = Vec::new();
        self.is_first_page = false;
    }

    /// Returns the dictionary's entries, or `None` if no page refers to the dictionary.
    pub(super) fn entries(&self) -> Result<Option<Column>> {
        match &self.dictionary {
            Some(dictionary) if !self.is_first_page => dictionary.entries().map(Some),
            _ => Ok(None),
        }
    }

    /// Returns `true` if the entries are exactly the chunk's distinct values. An ordered dictionary
    /// may have unused entries.
    pub(super) fn entries_are_exact(&self) -> bool {
        self.interns && !self.options.ordered_dictionary
    }

    pub(super) fn dictionary_page(&mut self, entries: &Column) -> Result<Draft<'_>> {
        self.drafter.dictionary_page(entries)
    }
}
