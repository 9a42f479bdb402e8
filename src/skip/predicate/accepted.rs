//! The values that pass a test, with each form in which they are looked up.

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

/// A [`ValueSet`] for leaves of one type and storage. Each other form is made when it is first
/// needed, and then serves every batch, row group and file.
#[derive(Debug)]
pub(super) struct Accepted {
    set: ValueSet,
    lookup: OnceLock<Lookup>,
    listed: OnceLock<Option<Column>>,
    #[cfg(feature = "bloom_filter")]
    probe: OnceLock<Option<Probe>>,
}

/// How to find one value in a set of many ranges.
#[derive(Debug)]
pub(super) enum Lookup {
    /// The keys that pass, as after `IN`, or those that do not.
    Integers { keys: IntegerSet, negated: bool },
    /// The same for strings.
    Bytes { keys: HashSet<Vec<u8>, RandomState>, negated: bool },
    /// Too many to list: a search among the ranges of integer keys, with both ends included.
    Ranges(Vec<(i128, i128)>),
}

/// A hash set behind a sieve, which turns most other keys away with one load and no branch.
#[derive(Debug)]
pub(super) struct IntegerSet {
    keys: HashSet<i128, RandomState>,
    sieve: Vec<u64>,
}

impl IntegerSet {
    fn new(keys: HashSet<i128, RandomState>) -> Self {
        let mut sieve = vec![0; (keys.len() + 1).next_power_of_two()];
        for &key in &keys {
            let (word, bit) = place_in_sieve(key, sieve.len());
            sieve[word] |= bit;
        }
        Self { keys, sieve }
    }

    #[inline(always)]
    pub(super) fn may_contain(&self, key: i128) -> bool {
        let (word, bit) = place_in_sieve(key, self.sieve.len());
        self.sieve[word] & bit != 0
    }

    pub(super) fn contains(&self, key: i128) -> bool {
        self.keys.contains(&key)
    }
}

/// A key's word among a power of two of them, and its bit there.
#[inline(always)]
fn place_in_sieve(key: i128, words: usize) -> (usize, u64) {
    // The high half is folded in, since round floats differ only there.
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

    /// The values, if they are few enough to list.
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

/// Neighbours in a list merge into one range, so there may be a few more members than ranges.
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
