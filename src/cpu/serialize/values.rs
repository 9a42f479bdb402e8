//! The second stage: encoding values, as dictionary keys for as long as that pays.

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

/// A first page with no more entries than this, each used so often on average, keeps its dictionary
/// for now. The encodings of values would save too little to pay for their trial.
const FEW_ENTRIES: usize = 256;
const USES_OF_FEW_ENTRIES: usize = 16;

/// Fewer values than this are copied, since they may be a slice that keeps a large batch alive.
/// A page then has room for only a few that are not.
const COPIED_VALUES: usize = 2048;
/// What holding a piece takes beside its values: the column, and its buffers' bookkeeping.
const PIECE_BYTES: usize = size_of::<Column>() + 64;

/// Holds the open page's values, and the chunk's dictionary.
#[derive(Clone)]
pub(super) struct ValueEncoder {
    column: ColumnDescriptor,
    options: ColumnOptions,
    /// The encoding of values outside the dictionary.
    encoding: Encoding,
    key_packing: Packing,
    trial: Option<Trial>,
    /// Whether the trial waits for the dictionary to outgrow [`FEW_ENTRIES`].
    is_trial_put_off: bool,
    /// It outlives its use if a page refers to it.
    dictionary: Option<Dictionary>,
    /// Whether new values still go into the dictionary.
    interns: bool,
    key_map: KeyMap,
    last_dictionary: LastDictionary,
    is_first_page: bool,
    keys: BufferMut<u32>,
    /// Kept beside the keys on a chunk's first page, which may yet turn against its dictionary.
    values: Vec<Column>,
    drafter: Drafter,
}

impl ValueEncoder {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        let data_type = column.data_type();
        let interns = (options.dictionary || options.ordered_dictionary)
            && !matches!(data_type, DataType::Boolean | DataType::Null);
        // A decimal that is stored as a byte array is taken to be as wide as in memory.
        let width = column.physical_type().width().or(data_type.width());
        Self {
            column: column.clone(),
            options: options.clone(),
            encoding: options.encoding,
            key_packing: Packing::Tight,
            trial: None,
            is_trial_put_off: false,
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

    /// The ordered dictionary that `batch` came with, unless it is the one last taken in.
    fn new_order<'a>(&self, batch: &'a LeafBatch) -> Option<&'a Arc<Column>> {
        let follows_batches = self.options.ordered_dictionary && self.options.categories.is_none();
        if !follows_batches || !self.interns {
            return None;
        }
        batch.source_dictionary.as_ref().filter(|entries| !self.last_dictionary.is(entries))
    }

    /// Whether this chunk can keep the order of the dictionary that `batch` came with.
    pub(super) fn keeps_order_of(&self, batch: &LeafBatch) -> Result<bool> {
        match (self.new_order(batch), &self.dictionary) {
            (Some(entries), Some(dictionary)) => Ok(can_follow(&dictionary.entries()?, entries)),
            _ => Ok(true),
        }
    }

    /// Puts an ordered dictionary's entries ahead of the values of `batch` that use them.
    pub(super) fn take_in_order(&mut self, batch: &LeafBatch) -> Result<()> {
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

    /// Adds `values` to the open page. If the dictionary has no room for them it adds none and
    /// returns `false`, and the caller has to [stop interning](Self::stop_interning).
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

    /// Keeps `values` until the page ends. Keys keep their whole dictionary alive, so those into an
    /// earlier one are looked up.
    fn hold(&mut self, values: &Column) -> Result<()> {
        let is_small = values.len() < COPIED_VALUES;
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

    /// Encodes values themselves from now on. An open page of keys has to end first, unless it is
    /// the chunk's first.
    pub(super) fn stop_interning(&mut self) {
        self.interns = false;
        self.key_map = KeyMap::default();
        if self.is_first_page {
            self.dictionary = None;
        }
    }

    /// The keys of the last `count` values, if they went into the dictionary.
    pub(super) fn last_keys(&self, count: usize) -> Option<&[u32]> {
        self.interns.then(|| &self.keys[self.keys.len() - count..])
    }

    /// The open page's values that the dictionary does not hold.
    pub(super) fn outside_dictionary(&self) -> &[Column] {
        if self.interns { &[] } else { &self.values }
    }

    /// Judges by a chunk's first page whether its dictionary will pay, and what else would.
    /// `measure` tells what a draft would take in the file.
    pub(super) fn choose_encoding(
        &mut self,
        page: &PageLevels,
        is_last: bool,
        measure: impl FnMut(&Draft<'_>) -> Result<usize>,
    ) -> Result<()> {
        let outgrown = self.dictionary.as_ref().filter(|entries| entries.len() > FEW_ENTRIES);
        if let Some(dictionary) = outgrown.filter(|_| self.is_trial_put_off && self.interns) {
            self.is_trial_put_off = false;
            self.values = vec![dictionary.entries()?.taken(&self.keys)?];
        } else if !self.is_first_page || self.options.ordered_dictionary {
            return Ok(());
        }
        let keeps_dictionary = if self.options.smallest_encoding {
            self.try_encodings(page, is_last, measure)?
        } else {
            self.dictionary_is_likely_to_pay(page, is_last)
        };
        if !keeps_dictionary {
            self.stop_interning();
        }
        Ok(())
    }

    /// The open page as it would be if it ended now.
    pub(super) fn draft(&mut self, page: &PageLevels) -> Result<Draft<'_>> {
        match &self.dictionary {
            Some(dictionary) if self.interns => {
                self.drafter.keys_page(page, &self.keys, dictionary.len(), self.key_packing)
            }
            _ => self.drafter.values_page(page, self.encoding, &self.values),
        }
    }

    /// Takes the smallest encoding of values and packing of levels, and returns whether the
    /// dictionary is smaller still.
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
            self.is_trial_put_off = true;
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
        // Later pages reuse entries about as often as this one did.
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

    /// Takes the smaller packing of keys, and returns the page's size in it.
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

    /// Packs levels for the codec if `measure` then gives less than `tight`, and returns the lesser.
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

    /// Gives up a dictionary that no longer pays, after a page that took `compressed_size`.
    pub(super) fn review(&mut self, page: &PageLevels, compressed_size: usize) {
        let size = self.dictionary_size();
        if self.trial.as_mut().is_some_and(|trial| !trial.still_pays(page, compressed_size, size)) {
            self.trial = None;
            self.stop_interning();
        }
    }

    fn dictionary_is_likely_to_pay(&self, page: &PageLevels, is_last: bool) -> bool {
        let Some(dictionary) = &self.dictionary else { return false };
        let distinct = dictionary.len();
        if is_last {
            let keys = page.values * bit_width(distinct as u64) / 8;
            return dictionary.size() + keys < narrow(page.plain_size);
        }
        if distinct <= page.values / 8 * 7 {
            return true;
        }
        // By the birthday bound, n values with r repeats come from about n² / 2r different ones.
        let repeats = (page.values - distinct) as f64;
        let all_distinct = (page.values as f64).powi(2) / (2.0 * repeats + 1.0);
        let entry_size = dictionary.size() as f64 / distinct as f64;
        all_distinct * entry_size <= 4.0 * self.options.dictionary_limit(true) as f64
    }

    /// Lets go of the open page's values, once it is sealed.
    pub(super) fn end_page(&mut self) {
        self.keys = BufferMut::default();
        self.values = Vec::new();
        self.is_first_page = false;
    }

    /// The dictionary's entries, if a page refers to it.
    pub(super) fn entries(&self) -> Result<Option<Column>> {
        match &self.dictionary {
            Some(dictionary) if !self.is_first_page => dictionary.entries().map(Some),
            _ => Ok(None),
        }
    }

    /// Whether the entries are exactly the chunk's different values. An ordered dictionary may have
    /// some that no value uses.
    pub(super) fn entries_are_exact(&self) -> bool {
        self.interns && !self.options.ordered_dictionary
    }

    pub(super) fn dictionary_page(&mut self, entries: &Column) -> Result<Draft<'_>> {
        self.drafter.dictionary_page(entries)
    }
}
