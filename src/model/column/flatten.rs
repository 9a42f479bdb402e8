//! Expands dictionary keys to values, and converts string offsets to views.

use super::{Column, Data};
use crate::base::error::Result;
use crate::base::types::{Bitmap, Buffer, BufferMut, Bytes, View, Views};

impl Column {
    /// Replaces dictionary keys by their entries, and string offsets by views. Child columns are
    /// left unchanged.
    pub(crate) fn into_flat(mut self) -> Result<Self> {
        self.data = match &self.data {
            Data::Dictionary { values, .. } if values.is_empty() => {
                Self::try_nulls(self.data_type.clone(), self.len)?.data
            }
            // There are fewer keys than entries, so make views only of the entries that are used.
            Data::Dictionary { keys, values }
                if keys.len() < values.len
                    && let Data::Offsets { offsets, bytes } = &values.data =>
            {
                let span = |&key: &u32| [offsets[key as usize], offsets[key as usize + 1]];
                views_of(keys.iter().map(span), bytes)
            }
            Data::Dictionary { keys, values } if matches!(values.data, Data::Offsets { .. }) => {
                Column::clone(values).into_flat()?.taken(keys)?.data
            }
            Data::Dictionary { keys, values } => values.taken(keys)?.data,
            Data::Offsets { offsets, bytes } => views_of(offsets.array_windows().copied(), bytes),
            _ => return Ok(self),
        };
        Ok(self)
    }

    /// Copies a leaf's values into buffers of their own, looking up any dictionary keys.
    pub(crate) fn unshared(&self) -> Result<Self> {
        let flat = self.clone().without_keys()?;
        let data = match &flat.data {
            Data::Fixed(bytes) => {
                // A `Vec<u128>` is aligned for every type and, unlike a pooled buffer, is not
                // rounded up in size.
                let aligned: Vec<u128> = bytemuck::pod_collect_to_vec(bytes);
                Data::Fixed(Buffer::from(aligned).into_bytes().slice(..bytes.len()))
            }
            Data::Views(strings) => Data::Views(strings.compacted()?),
            Data::Offsets { offsets, bytes } => {
                let first = offsets[0];
                Data::Offsets {
                    bytes: Bytes::copy_from_slice(
                        &bytes[first as usize..offsets[flat.len] as usize],
                    ),
                    offsets: offsets.iter().map(|offset| offset - first).collect(),
                }
            }
            _ => return Ok(flat),
        };
        Ok(Self { data, ..flat })
    }

    /// Replaces dictionary keys by their entries, and leaves any other layout unchanged.
    pub(crate) fn without_keys(self) -> Result<Self> {
        if self.has_keys() { self.into_flat() } else { Ok(self) }
    }

    /// Flattens a leaf's values, but returns each dictionary entry that is used only once. Floats
    /// are expanded in full, so that their NaNs can still be counted.
    pub(crate) fn without_repeated_keys(self) -> Result<Self> {
        let Data::Dictionary { keys, values } = &self.data else { return self.into_flat() };
        if self.data_type.is_float() {
            return self.into_flat();
        }
        let mut used = vec![0u64; values.len.div_ceil(64)];
        keys.iter().for_each(|&key| used[key as usize / 64] |= 1 << (key % 64));
        values.filter(&Bitmap::from_words(used, values.len))
    }
}

/// Makes a view of each `[start, end]` pair of offsets into `bytes`.
fn views_of(spans: impl ExactSizeIterator<Item = [i32; 2]>, bytes: &Bytes) -> Data {
    let mut views = BufferMut::with_len(spans.len());
    let buffer = &bytes[..];
    for (view, [start, end]) in views.iter_mut().zip(spans) {
        *view = View::new(buffer, 0, start as usize, (end - start) as usize);
    }
    Data::Views(Views { views: views.freeze(), buffers: vec![bytes.clone()] })
}
