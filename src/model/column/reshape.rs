//! The same values in another layout or under another nesting.

use super::{Batch, Column, Data};
use crate::base::error::Result;
use crate::base::limits::Limit;
use crate::base::types::{Bitmap, Buffer, BufferMut, Bytes, View, Views};
use crate::model::schema::{DataType, Field, Fields};

/// How a leaf's values are laid out in a [`Column`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// A slot for each value, with strings as [`Data::Views`].
    #[default]
    Views,
    /// A slot for each value, with strings back to back in [`Data::Offsets`].
    Offsets,
    /// [`Data::Dictionary`] for each batch that is all keys in the file, and otherwise as `Views`.
    Dictionary,
    /// [`Data::Dictionary`] for every batch of a scan, for a dictionary whose order matters. Its
    /// entries are all of the chunk's own, in their order, and then any values stored outside it.
    Categories,
}

impl Column {
    /// The same values with every leaf in `layout`. It builds no dictionary. Looking keys up copies
    /// a slot for each, and `Offsets` copies the strings.
    ///
    /// # Errors
    ///
    /// `Limit` if strings overflow 32-bit offsets, or the memory cannot be allocated.
    pub fn with_layout(mut self, layout: Layout) -> Result<Self> {
        self.data = match self.data {
            Data::List { offsets, items } => {
                Data::List { offsets, items: Box::new(items.with_layout(layout)?) }
            }
            Data::Struct(columns) => Data::Struct(
                columns
                    .into_iter()
                    .map(|column| column.with_layout(layout))
                    .collect::<Result<_>>()?,
            ),
            Data::Dictionary { .. }
                if matches!(layout, Layout::Dictionary | Layout::Categories) =>
            {
                return Ok(self);
            }
            _ if layout == Layout::Offsets => return self.into_offsets(Limit::NONE),
            _ => return self.into_flat(),
        };
        Ok(self)
    }

    /// Replaces keys by their entries, and string offsets by views, at this level only.
    pub(crate) fn into_flat(mut self) -> Result<Self> {
        self.data = match &self.data {
            Data::Dictionary { values, .. } if values.is_empty() => {
                Self::try_nulls(self.data_type.clone(), self.len)?.data
            }
            // A view of every entry would cost more than the lookups.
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

    /// A copy of a leaf's values that shares no buffer with it. Keys are looked up.
    pub(crate) fn unshared(&self) -> Result<Self> {
        let flat = self.clone().without_keys()?;
        let data = match &flat.data {
            Data::Fixed(bytes) => {
                // These are aligned for any type, and not rounded up to a size of the pool.
                let aligned: Vec<u128> = bytemuck::pod_collect_to_vec(bytes);
                Data::Fixed(Buffer::from(aligned).into_bytes().slice(..bytes.len()))
            }
            Data::Views(strings) => Data::Views(Views::copy_of(strings.iter())?),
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

    /// Replaces keys by their entries, and leaves any other layout as it is.
    pub(crate) fn without_keys(self) -> Result<Self> {
        if self.has_keys() { self.into_flat() } else { Ok(self) }
    }

    /// A leaf's values, flat, with each dictionary entry only once. Floats keep every NaN.
    pub(crate) fn without_repeated_keys(self) -> Result<Self> {
        let Data::Dictionary { keys, values } = &self.data else { return self.into_flat() };
        if self.data_type.is_float() {
            return self.into_flat();
        }
        let mut used = vec![0u64; values.len.div_ceil(64)];
        keys.iter().for_each(|&key| used[key as usize / 64] |= 1 << (key % 64));
        values.filter(&Bitmap::from_words(used, values.len))
    }

    /// Gives every struct within it the fields of `target`, in that order. Fields match by name,
    /// and those that are lacking become null. Leaves must already have their target's type. It
    /// allocates only the nulls.
    ///
    /// # Errors
    ///
    /// `Misuse` if a leaf's type or the nesting differs, and `Limit` if the memory cannot be
    /// allocated.
    pub fn clip(&self, target: &DataType) -> Result<Self> {
        let data = match (&self.data, &self.data_type, target) {
            (_, source, _) if source == target => return Ok(self.clone()),
            (Data::Struct(columns), DataType::Struct(fields), DataType::Struct(targets)) => {
                Data::Struct(clip_members(fields, columns, targets, self.len)?)
            }
            (Data::List { offsets, items }, DataType::List(_), DataType::List(item)) => {
                Data::List {
                    offsets: offsets.clone(),
                    items: Box::new(items.clip(item.data_type())?),
                }
            }
            (Data::List { offsets, items }, DataType::Map(_), DataType::Map(entry))
                if let Data::Struct(parts) = &items.data =>
            {
                let parts = parts
                    .iter()
                    .zip(entry.data_type().children())
                    .map(|(part, field)| part.clip(field.data_type()));
                let entries = Data::Struct(parts.collect::<Result<_>>()?);
                let items = Self::new(
                    entry.data_type().clone(),
                    items.len,
                    items.validity.clone(),
                    entries,
                )?;
                Data::List { offsets: offsets.clone(), items: Box::new(items) }
            }
            _ => {
                let (found, wanted) = self.data_type.contrast(target);
                bail!(Misuse, "{found} cannot be clipped to {wanted}")
            }
        };
        Ok(Self::from_parts(target.clone(), self.len, self.validity.clone(), data))
    }
}

impl Batch {
    /// Gives it the columns of `targets`, in that order, each as [`Column::clip`] would.
    ///
    /// # Errors
    ///
    /// As [`Column::clip`].
    pub fn clip(&self, targets: &Fields) -> Result<Self> {
        let columns = clip_members(self.fields(), self.columns(), targets, self.len())?;
        Ok(Self::from_parts(targets.clone(), columns, self.len()))
    }
}

/// A view of each span of `bytes`.
fn views_of(spans: impl ExactSizeIterator<Item = [i32; 2]>, bytes: &Bytes) -> Data {
    let mut views = BufferMut::with_len(spans.len());
    let buffer = &bytes[..];
    for (view, [start, end]) in views.iter_mut().zip(spans) {
        *view = View::new(buffer, 0, start as usize, (end - start) as usize);
    }
    Data::Views(Views { views: views.freeze(), buffers: vec![bytes.clone()] })
}

fn clip_members(
    fields: &Fields,
    columns: &[Column],
    targets: &[Field],
    len: usize,
) -> Result<Vec<Column>> {
    let clip = |(target, position): (&Field, Option<usize>)| match position {
        Some(position) => columns[position].clip(target.data_type()),
        None => Column::try_nulls(target.data_type().clone(), len),
    };
    targets.iter().zip(fields.matching(targets)).map(clip).collect()
}
