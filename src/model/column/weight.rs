//! Measures the *weight* of rows: the bytes that they count for against a batch's budget.

use std::collections::HashSet;
use std::ops::Range;

use super::{Column, Data};
use crate::base::kernel::dispatch;
use crate::base::sizes::total;
use crate::model::schema::DataType;

/// The weight of each value or null of a leaf, not counting the bytes of strings.
pub(crate) fn slot_bytes(data_type: &DataType) -> usize {
    const VIEW: usize = 16;
    if data_type.is_variable() { VIEW } else { data_type.width().unwrap_or(1).max(1) }
}

impl Column {
    /// Returns the total length of a leaf's strings, or zero for other types. The column must have
    /// no nulls.
    pub(crate) fn string_bytes(&self) -> u64 {
        match &self.data {
            Data::Views(strings) => {
                dispatch!(_k => strings.views.iter().map(|view| view.len() as u64).sum())
            }
            Data::Offsets { offsets, .. } => (offsets[self.len] - offsets[0]) as u64,
            Data::Dictionary { keys, values } => {
                let keys = keys.iter().map(|&key| key as usize);
                match &values.data {
                    Data::Views(strings) => {
                        let views = &strings.views[..];
                        keys.map(|key| views[key].len() as u64).sum()
                    }
                    Data::Offsets { offsets, .. } => {
                        let offsets = &offsets[..];
                        keys.map(|key| (offsets[key + 1] - offsets[key]) as u64).sum()
                    }
                    _ => 0,
                }
            }
            _ => 0,
        }
    }

    /// Returns the weight of `slots`, which is the same in every layout. A dictionary key weighs as
    /// much as its entry, since whoever receives the batch may look the keys up.
    pub(crate) fn weight(&self, slots: Range<usize>) -> usize {
        match &self.data {
            Data::Struct(members) => {
                total(members.iter().map(|member| member.weight(slots.clone())))
            }
            Data::List { offsets, items } => {
                items.weight(offsets[slots.start] as usize..offsets[slots.end] as usize)
            }
            _ if self.data_type.is_variable() => {
                let fixed = slots.len() * slot_bytes(&self.data_type);
                let present = slots.filter(|&slot| self.is_valid(slot));
                fixed.saturating_add(total(present.map(|slot| self.bytes_at(slot).len())))
            }
            _ => slots.len().saturating_mul(slot_bytes(&self.data_type)),
        }
    }

    /// Estimates the memory that the column keeps alive, not counting dictionaries.
    ///
    /// String buffers can be shared between columns. A buffer whose address is in `counted` is left
    /// out, and the addresses of the others are added to `counted`.
    pub(crate) fn memory_beside(&self, counted: &mut HashSet<usize>) -> usize {
        match &self.data {
            Data::Struct(members) => members.iter().map(|one| one.memory_beside(counted)).sum(),
            Data::List { offsets, items } => offsets.bytes().len() + items.memory_beside(counted),
            Data::Views(strings) => {
                let new =
                    strings.buffers.iter().filter(|bytes| counted.insert(bytes.as_ptr().addr()));
                strings.views.bytes().len() + new.map(|bytes| bytes.len()).sum::<usize>()
            }
            _ => self.size(),
        }
    }
}

/// Returns the total weight of `rows` in all `columns`.
pub(crate) fn weight_of(columns: &[Column], rows: Range<usize>) -> usize {
    total(columns.iter().map(|column| column.weight(rows.clone())))
}
