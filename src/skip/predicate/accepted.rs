//! The set of values that pass a test, with cached forms for fast lookup.

use std::collections::HashSet;
use std::sync::OnceLock;

use foldhash::fast::RandomState;

use super::literal::column_of_keys;
use super::value_set::ValueSet;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::Probe;
use crate::model::column::Column;
use crate::model::ordering::Key;
use crate::model::schema::{ColumnDescriptor, DataType};

/// A [`ValueSet`] for leaves of one logical and physical type. The lookup table, the list of values
/// and the bloom filter hashes are each built on first use, and then serve every batch, row group
/// and file.
#[derive(Debug)]
pub(super) struct Accepted {
    set: ValueSet,
    lookup: OnceLock<Lookup>,
    listed: OnceLock<Option<Column>>,
    #[cfg(feature = "bloom_filter")]
    probe: OnceLock<Option<Probe>>,
}

/// A structure for looking up values in a set of many ranges.
#[derive(Debug)]
pub(super) enum Lookup {
    /// The integer sort keys that pass, as for `IN`. If `negated`, the keys that do not pass.
    Integers { keys: IntegerSet, negated: bool },
    /// The same for strings.
    Bytes { keys: HashSet<Vec<u8>, RandomState>, negated: bool },
    /// Inclusive ranges of integer sort keys, for binary search. Used when there are too many
    /// values to list.
    Ranges(Vec<(i128, i128)>),
}

/// A hash set behind a bitmap prefilter, which rejects most absent keys with one load and no
/// branch.
#[derive(Debug)]
pub(super) struct IntegerSet {
    keys: HashSet<i128, RandomState>,
    prefilter: Vec<u64>,
}

impl IntegerSet {
    fn new(keys: HashSet<i128, RandomState>) -> Self {
        let mut prefilter = vec![0; (keys.len() + 1).next_power_of_two()];
        for &key in &keys {
            let (word, bit) = prefilter_bit(key, prefilter.len());
            prefilter[word] |= bit;
        }
        Self { keys, prefilter }
    }

    #[inline(always)]
    pub(super) fn may_contain(&self, key: i128) -> bool {
        let (word, bit) = prefilter_bit(key, self.prefilter.len());
        self.prefilter[word] & bit != 0
    }

    pub(super) fn contains(&self, key: i128) -> bool {
        self.keys.contains(&key)
    }
}

/// Returns the index of a key's word in the prefilter, and the mask of its bit. `words` must be a
/// power of two.
#[inline(always)]
fn prefilter_bit(key: i128, words: usize) -> (usize, u64) {
    // Fold in bits 32 to 63, since floats with round values differ only in those bits.
    let key = key as u64 ^ (key as u64) >> 32;
    let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 32) as usize & (words - 1), 1 << (hash >> 58))
}

impl Accepted {
    pub(super) fn new(set: ValueSet) -> Self {
        Self {
            set,
            lookup: OnceLock::new(),
            listed: OnceLock::new(),
            #[cfg(feature = "bloom_filter")]
            probe: OnceLock::new(),
        }
    }

    pub(super) fn set(&self) -> &ValueSet {
        &self.set
    }

    pub(super) fn lookup(&self, data_type: &DataType) -> &Lookup {
        self.lookup.get_or_init(|| Lookup::new(&self.set, data_type))
    }

    /// Returns the values that pass, if there are few enough to list.
    pub(super) fn listed(&self, column: &ColumnDescriptor) -> Option<&Column> {
        let list = || column_of_keys(column.data_type(), few_members(&self.set)?).ok();
        self.listed.get_or_init(list).as_ref()
    }

    #[cfg(feature = "bloom_filter")]
    pub(super) fn probe(&self, column: &ColumnDescriptor) -> Option<&Probe> {
        let hash = || Some(Probe::new(self.listed(column)?, column.physical_type()));
        self.probe.get_or_init(hash).as_ref()
    }
}

/// Lists the set's members, unless there are far more members than ranges. Consecutive values of an
/// `IN` list merge into one range, so 64 extra members are allowed.
fn few_members(set: &ValueSet) -> Option<Vec<Key>> {
    set.members(set.ranges().len() + 64)
}

impl Lookup {
    fn new(set: &ValueSet, data_type: &DataType) -> Self {
        let (members, negated) = match few_members(set) {
            Some(members) => (Some(members), false),
            None => (few_members(&set.complement()), true),
        };
        let Some(members) = members else {
            return Self::Ranges(set.integer_ranges(i128::MIN, i128::MAX).collect());
        };
        let members = members.into_iter();
        if data_type.is_ordered_as_bytes() {
            Self::Bytes { keys: members.filter_map(Key::into_bytes).collect(), negated }
        } else {
            let keys = IntegerSet::new(members.filter_map(Key::into_integer).collect());
            Self::Integers { keys, negated }
        }
    }
}
