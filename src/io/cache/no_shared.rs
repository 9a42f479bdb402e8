//! Replaces the module `shared` when the Cargo feature `cache` is off. The types are uninhabited,
//! so no cache can be created.

use super::item::{AnyValue, Item};

#[derive(Debug, Clone)]
pub enum Cache {}

pub(super) struct CacheShare(Cache);

impl CacheShare {
    pub(super) fn new(cache: Cache, _: Option<[u64; 2]>) -> Self {
        Self(cache)
    }

    pub(super) fn capacity(&self) -> usize {
        match self.0 {}
    }

    pub(super) fn has_room(&self, _: usize) -> bool {
        match self.0 {}
    }

    pub(super) fn peek(&self, _: Item) -> Option<AnyValue> {
        match self.0 {}
    }

    pub(super) fn remove(&self, _: Item) -> bool {
        match self.0 {}
    }

    pub(super) fn get(&self, _: Item) -> Option<AnyValue> {
        match self.0 {}
    }

    pub(super) fn insert(&self, _: Item, _: AnyValue, _: usize) {
        match self.0 {}
    }
}
