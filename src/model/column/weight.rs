//! What rows count for against a batch's budget.

use std::collections::HashSet;
use std::ops::Range;

use super::{Column, Data};
use crate::base::kernel::dispatch;
use crate::base::sizes::total;
use crate::model::schema::DataType;

/// What each value or null of a leaf counts for, before the bytes of any string.
pub(crate) fn slot_bytes(data_type: &DataType) -> usize {
    const VIEW: usize = 16;
    if data_type.is_variable() { VIEW } else { data_type.width().unwrap_or(1).max(1) }
}

impl Column {
    /// The total length of a leaf's strings, none of them null. It is zero for other types.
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

    /// What these slots count for. It is the same in every layout: keys count as their entries do,
    /// since whoever gets them may look them up.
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

    /// About what it keeps alive, beside a dictionary and the buffers of strings whose addresses are
    /// in `counted`. It adds its own there.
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

/// What these rows of all `columns` count for.
pub(crate) fn weight_of(columns: &[Column], rows: Range<usize>) -> usize {
    total(columns.iter().map(|column| column.weight(rows.clone())))
}
