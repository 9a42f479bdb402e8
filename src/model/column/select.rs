//! Slices, filters, gathers and concatenates columns.

use std::ops::Range;

use super::offsets::{item_range, offsets_of};
use super::{Column, Data, strings};
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch, gather};
use crate::base::limits::Limit;
use crate::base::types::{Bitmap, Buffer, BufferMut, Bytes, View, ViewsBuilder, try_zeros};

pub(super) fn check_range(range: &Range<usize>, len: usize) -> Result<()> {
    ensure!(
        range.start <= range.end && range.end <= len,
        Misuse,
        "{range:?} is not within {len} rows"
    );
    Ok(())
}

impl Column {
    /// Returns the slots in `range`, sharing this column's buffers. Only bitmaps are copied.
    ///
    /// # Errors
    ///
    /// `Misuse` if `range` is not within the column.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        check_range(&range, self.len).map(|()| self.sliced(range))
    }

    /// Returns the slots whose bits are set in `mask`. The slots are copied, but dictionaries and
    /// the buffers behind string views are shared.
    ///
    /// # Errors
    ///
    /// `Misuse` unless `mask` has a bit for each slot, and `Limit` if the memory cannot be
    /// allocated.
    pub fn filter(&self, mask: &Bitmap) -> Result<Self> {
        ensure!(
            mask.len() == self.len,
            Misuse,
            "the mask has {} bits for {} slots",
            mask.len(),
            self.len
        );
        let len = mask.count_ones();
        if len == self.len {
            return Ok(self.clone());
        }
        let compress = |values: &[u8], width| {
            let mut out = BufferMut::default();
            dispatch!(k => k.compress(values, width, mask.words(), out.grow_padded(len * width)));
            Ok(out.into_bytes())
        };
        let data = match (self.map_slots(compress)?, &self.data) {
            (Some(data), _) => data,
            (_, Data::Boolean(bits)) => Data::Boolean(bits.filter(mask)),
            _ => return self.taken(&mask.ones().map(|index| index as u32).collect::<Vec<_>>()),
        };
        Ok(Self::from_parts(
            self.data_type.clone(),
            len,
            self.validity.as_ref().map(|valid| valid.filter(mask)),
            data,
        ))
    }

    /// Returns the slots at `indices`, in that order. The slots are copied, but dictionaries and
    /// the buffers behind string views are shared.
    ///
    /// # Errors
    ///
    /// `Misuse` if an index is out of range, and `Limit` if the result overflows 32-bit offsets or
    /// cannot be allocated.
    pub fn take(&self, indices: &[u32]) -> Result<Self> {
        match indices.iter().max() {
            Some(&index) if index as usize >= self.len => {
                bail!(Misuse, "there is no slot {index} among {}", self.len)
            }
            _ => self.taken(indices),
        }
    }

    /// Concatenates columns of one type. A single column is returned unchanged. Otherwise the slots
    /// are copied, dictionary keys are looked up, and strings become views.
    ///
    /// # Errors
    ///
    /// `Misuse` if `columns` is empty or the types differ, and `Limit` if the result overflows
    /// 32-bit offsets or cannot be allocated.
    pub fn concat(columns: &[Self]) -> Result<Self> {
        let Some((first, rest)) = columns.split_first() else {
            bail!(Misuse, "there are no columns to join")
        };
        if let Some(other) = rest.iter().find(|other| other.data_type != first.data_type) {
            let (found, wanted) = other.data_type.contrast(&first.data_type);
            bail!(Misuse, "{found} cannot be joined to {wanted}");
        }
        if rest.is_empty() {
            return Ok(first.clone());
        }
        let mut validity = Bitmap::default();
        let mut bits = Bitmap::default();
        let mut fixed = BufferMut::default();
        let mut views = ViewsBuilder::default();
        let mut lengths = Vec::new();
        let mut children = vec![Vec::new(); first.data_type.children().len()];
        let mut joined = Data::Null;
        for column in columns {
            match &column.validity {
                Some(valid) => validity.extend_from(valid, 0..column.len),
                None => validity.extend_filled(true, column.len),
            }
            joined = column.clone().into_flat()?.data;
            match &joined {
                Data::Boolean(more) => bits.extend_from(more, 0..column.len),
                Data::Fixed(more) => {
                    fixed.try_reserve(more.len())?;
                    fixed.extend_from_slice(more);
                }
                Data::Views(more) => views.append(more),
                Data::List { offsets, items } => {
                    lengths.extend((0..column.len).map(|index| item_range(offsets, index).len()));
                    children[0]
                        .push(items.sliced(offsets[0] as usize..offsets[column.len] as usize));
                }
                Data::Struct(members) => {
                    children.iter_mut().zip(members).for_each(|(all, one)| all.push(one.clone()))
                }
                _ => {}
            }
        }
        let data = match joined {
            Data::Boolean(_) => Data::Boolean(bits),
            Data::Fixed(_) => Data::Fixed(fixed.into_bytes()),
            Data::Views(_) => Data::Views(views.finish()),
            Data::List { .. } => Data::List {
                offsets: offsets_of(lengths.into_iter())?,
                items: Box::new(Self::concat(&children[0])?),
            },
            Data::Struct(_) => Data::Struct(
                children.iter().map(|parts| Self::concat(parts)).collect::<Result<_>>()?,
            ),
            _ => Data::Null,
        };
        Ok(Self::from_parts(first.data_type.clone(), validity.len(), Some(validity), data))
    }

    /// Rebuilds data whose slots have a fixed size: values, views or dictionary keys. `change` gets
    /// the slots' bytes and the width of one slot. Returns `None` for booleans, offsets, lists and
    /// structs.
    fn map_slots(
        &self,
        change: impl FnOnce(&[u8], usize) -> Result<Bytes>,
    ) -> Result<Option<Data>> {
        Ok(Some(match (&self.data, self.data_type.width()) {
            (Data::Null, _) => Data::Null,
            (Data::Fixed(bytes), Some(width)) => Data::Fixed(change(bytes, width)?),
            (Data::Views(strings), _) => {
                let views = change(strings.views.bytes(), size_of::<View>())?;
                Data::Views(strings.with_views(Buffer::from_bytes(views)))
            }
            (Data::Dictionary { keys, values }, _) => Data::Dictionary {
                keys: Buffer::from_bytes(change(keys.bytes(), size_of::<u32>())?),
                values: values.clone(),
            },
            _ => return Ok(None),
        }))
    }

    /// As [`Self::slice`], for a range known to be within the column.
    pub(crate) fn sliced(&self, range: Range<usize>) -> Self {
        if range.len() == self.len {
            return self.clone();
        }
        let Range { start, end } = range;
        let data = match &self.data {
            Data::Null => Data::Null,
            Data::Boolean(bits) => Data::Boolean(bits.slice(start..end)),
            Data::Fixed(bytes) => Data::Fixed(
                bytes.slice(start * (bytes.len() / self.len)..end * (bytes.len() / self.len)),
            ),
            Data::Views(strings) => {
                Data::Views(strings.with_views(strings.views.slice(start..end)))
            }
            Data::Offsets { offsets, bytes } => {
                Data::Offsets { offsets: offsets.slice(start..end + 1), bytes: bytes.clone() }
            }
            Data::Dictionary { keys, values } => {
                Data::Dictionary { keys: keys.slice(start..end), values: values.clone() }
            }
            Data::List { offsets, items } => {
                Data::List { offsets: offsets.slice(start..end + 1), items: items.clone() }
            }
            Data::Struct(columns) => {
                Data::Struct(columns.iter().map(|column| column.sliced(start..end)).collect())
            }
        };
        Self::from_parts(
            self.data_type.clone(),
            end - start,
            self.validity.as_ref().map(|valid| valid.slice(start..end)),
            data,
        )
    }

    /// As [`Self::take`], for indices known to be in range.
    pub(crate) fn taken(&self, indices: &[u32]) -> Result<Self> {
        let pick_bits = |bits: &Bitmap| Bitmap::testing(indices, |index| bits.get(index as usize));
        let pick_slots = |values: &[u8], width| {
            let mut out = BufferMut::try_with_len(indices.len().saturating_mul(width))?;
            gather(values, width, indices, &mut out);
            Ok(out.into_bytes())
        };
        let data = match (self.map_slots(pick_slots)?, &self.data) {
            (Some(data), _) => data,
            (_, Data::Boolean(bits)) => Data::Boolean(pick_bits(bits)),
            (_, Data::Struct(columns)) => Data::Struct(
                columns.iter().map(|column| column.taken(indices)).collect::<Result<_>>()?,
            ),
            (_, Data::List { offsets, items }) => {
                let ranges = indices.iter().map(|&index| item_range(offsets, index as usize));
                let offsets = offsets_of(ranges.clone().map(|range| range.len()))?;
                let items =
                    items.taken(&ranges.flatten().map(|index| index as u32).collect::<Vec<_>>())?;
                Data::List { offsets, items: Box::new(items) }
            }
            (_, Data::Offsets { offsets, bytes }) => {
                strings::pick(offsets, bytes, indices, Limit::NONE)?
            }
            _ => Data::Null,
        };
        Ok(Self::from_parts(
            self.data_type.clone(),
            indices.len(),
            self.validity.as_ref().map(pick_bits),
            data,
        ))
    }

    /// Inserts nulls: moves a leaf's non-null values to the set bits of `validity`.
    ///
    /// A null takes a whole slot, so a few bytes of definition levels can demand any amount of
    /// memory. Allocation is therefore fallible.
    pub(crate) fn spread(self, validity: Bitmap) -> Result<Self> {
        if self.len == validity.len() {
            return Ok(self);
        }
        let expand = |dense: &[u8], width| {
            let size = validity.len().saturating_mul(width);
            if dense.is_empty() {
                return try_zeros(size);
            }
            let mut out = BufferMut::try_with_len(size)?;
            dispatch!(k => k.expand(dense, width, validity.words(), &mut out));
            Ok(out.into_bytes())
        };
        let data = match &self.data {
            Data::Boolean(bits) => Data::Boolean(bits.spread(&validity)),
            Data::Offsets { offsets, bytes } => Data::Offsets {
                offsets: strings::spread(offsets, &validity)?,
                bytes: bytes.clone(),
            },
            _ => self.map_slots(expand)?.unwrap_or(Data::Null),
        };
        Ok(Self::from_parts(self.data_type, validity.len(), Some(validity), data))
    }
}
