//! Chooses how to assign keys to a column's values, by their width and layout.

use super::{BLOCK, Dictionary, EMPTY, SLOTS_PER_ENTRY};
use crate::model::column::{Column, Data};

impl Dictionary {
    /// Writes the key of each of `values`, which must not be a dictionary column, to `keys`. If the
    /// entries would exceed `limit` bytes, adds none and returns `false`; do not call this again.
    pub(in crate::cpu::serialize) fn intern(
        &mut self,
        values: &Column,
        limit: usize,
        keys: &mut [u32],
    ) -> bool {
        if self.slots.is_empty() {
            // Allocate enough up front that a small file's table never has to grow.
            let entries = values.len().clamp(16, 256).next_power_of_two();
            self.slots = vec![EMPTY; entries * SLOTS_PER_ENTRY];
            self.hashes.reserve(entries);
            match self.data_type.width() {
                Some(1 | 2 | 4 | 8) => self.words.reserve(entries),
                _ => self.wide.reserve(entries),
            }
        }
        self.values_seen += values.len() as u64;
        let len_before = self.len();
        let size_before = self.size;
        // Views into the arena have 32-bit offsets.
        let limit = limit.min(1 << 30);
        let fits = match (values.data(), self.data_type.width()) {
            (_, Some(1)) => {
                self.intern_numbers(values.fixed(), |&value: &i8| Some(value.into()), limit, keys)
            }
            (_, Some(2)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i16::from_le_bytes(value).into()),
                limit,
                keys,
            ),
            (_, Some(4)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i32::from_le_bytes(value).into()),
                limit,
                keys,
            ),
            (_, Some(8)) => self.intern_numbers(
                values.fixed(),
                |&value| Some(i64::from_le_bytes(value)),
                limit,
                keys,
            ),
            (_, Some(16)) => self.intern_numbers(
                values.fixed(),
                |&value| i128::from_le_bytes(value).try_into().ok(),
                limit,
                keys,
            ),
            (Data::Views(strings), _) => self.intern_views(strings, limit, keys),
            (Data::Offsets { offsets, bytes }, _) => {
                let mut blocks = keys.chunks_mut(BLOCK).zip((0..).step_by(BLOCK));
                blocks.all(|(keys, first)| {
                    self.intern_offsets(&offsets[first..=first + keys.len()], bytes, limit, keys)
                })
            }
            _ => keys
                .iter_mut()
                .enumerate()
                .all(|(index, key)| self.intern_bytes(values.bytes_at(index), limit, key)),
        };
        if !fits {
            self.hashes.truncate(len_before);
            self.size = size_before;
        }
        fits
    }
}
