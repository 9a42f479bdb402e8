//! Columns of values in memory, in Arrow's layout.
//!
//! A [`Column`] is a type, a validity bitmap and some buffers ([`Data`]). A column has one *slot*
//! for each value, and one for each null. A [`Batch`] is a set of named columns of equal length:
//! scans yield batches, and writers take them.
//!
//! The same values can be held in more than one [`Layout`]: strings as views or as offsets, and any
//! leaf as keys into a dictionary.
//!
//! There are three ways to read a column, from the fastest to the most general: [`Column::values`]
//! borrows a slice, [`Column::iter`] works in any layout, and [`Column::value`] returns a [`Value`]
//! of any type.

// Every constructor upholds the invariants that `Data` documents, so that buffers can be given to
// Arrow with no copy and no further check. `Column::new` verifies them for a caller's buffers.
// `Column::from_parts` trusts the crate's own, except in debug builds.
//
// A column is *flat* if it holds values and not dictionary keys.
//
// ```text
//           decode                 assemble
// pages  ----------->  LeafBatch  ---------->  Column  (several make a Batch)
//        <-----------  (levels,   <----------
//           encode      values)      shred
// ```
//
// | Files                                     | Job                                           |
// |-------------------------------------------|-----------------------------------------------|
// | `build`, `element`, `value`, `calendar`   | Convert to and from Rust values and text      |
// | `select`, `clip`, `replace`               | Choose or replace slots and struct fields     |
// | `layout`, `flatten`, `strings`, `offsets` | Convert between layouts                       |
// | `physical`, `promote`, `rebase`           | Convert between types, and between calendars  |
// | `leaf`                                    | Hold a leaf's levels and non-null values      |
// | `weight`, `precision`                     | Measure memory, and check decimals' precision |

mod batch;
mod build;
pub(crate) mod calendar;
mod clip;
mod element;
mod flatten;
mod layout;
mod leaf;
mod offsets;
mod physical;
mod precision;
mod promote;
mod rebase;
mod replace;
mod select;
mod strings;
mod value;
mod weight;

pub use batch::Batch;
pub use element::{Element, Native};
pub use layout::Layout;
pub(crate) use leaf::{LeafBatch, Levels};
pub(crate) use physical::storage_type;
pub(crate) use rebase::{ChunkRebaser, Rebase};
pub use value::{Decimal, Items, Row, Value};
pub(crate) use weight::{slot_bytes, weight_of};

use std::sync::Arc;

use self::offsets::item_range;
use crate::base::error::Result;
use crate::base::sizes::total;
use crate::base::types::{Bitmap, Buffer, Bytes, Views};
use crate::model::schema::{ColumnPath, DataType, Fields};

/// A sequence of values of one type, some of which may be null. Clones share their buffers.
///
/// ```
/// use marquetry::Column;
///
/// let fares = Column::from_options([Some(1.5), None, Some(4.0)])?;
/// assert_eq!(fares.iter::<f64>()?.flatten().sum::<f64>(), 5.5);
/// assert!(fares.values::<f64>().is_err()); // The null's slot must not pass for a value.
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct Column {
    data_type: DataType,
    len: usize,
    /// `None` exactly when no slot is null.
    validity: Option<Bitmap>,
    data: Data,
}

/// A column's buffers. Inside a [`Column`], offsets and keys are always in bounds, buffers are
/// aligned, and text is valid UTF-8, even in null slots. The contents of a null slot are otherwise
/// unspecified.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Data {
    /// No buffers, for [`DataType::Null`].
    Null,
    /// One bit for each slot.
    Boolean(Bitmap),
    /// [`DataType::width`] bytes for each slot.
    Fixed(Bytes),
    /// One string view for each slot.
    Views(Views),
    /// Strings stored back to back in one buffer.
    Offsets {
        /// Where each string starts, and where the last one ends.
        offsets: Buffer<i32>,
        /// The bytes of all the strings.
        bytes: Bytes,
    },
    /// Dictionary keys: indices into a column of the same type.
    Dictionary {
        /// One key for each slot. All keys are zero if `values` is empty.
        keys: Buffer<u32>,
        /// The dictionary's entries, which are never null. Batches of one chunk share the same
        /// dictionary.
        values: Arc<Column>,
    },
    /// A list's items, or a map's entries.
    List {
        /// Where each list starts, and where the last one ends.
        offsets: Buffer<i32>,
        /// The items of all lists.
        items: Box<Column>,
    },
    /// One column for each field.
    Struct(Vec<Column>),
}

impl Column {
    /// Makes a column from buffers that are known to be valid. Arrow's unchecked constructors rely
    /// on the invariants of [`Data`], so debug builds verify them and panic on a violation.
    pub(crate) fn from_parts(
        data_type: DataType,
        len: usize,
        validity: Option<Bitmap>,
        data: Data,
    ) -> Self {
        if cfg!(debug_assertions) {
            let views = if let Data::Views(strings) = &data { strings.check() } else { Ok(()) };
            let checked =
                views.and_then(|()| Self::check_parts(&data_type, len, validity.as_ref(), &data));
            assert!(checked.is_ok(), "an unsound column of {data_type}: {checked:?}");
        }
        let validity = match data {
            Data::Null => Some(Bitmap::filled(false, len)),
            _ => validity,
        };
        Self { data_type, len, validity: validity.filter(|valid| !valid.all()), data }
    }

    /// The type of the column's values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The number of slots, including nulls.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns `true` if the column has no slots.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The validity bitmap, with a set bit for each non-null slot. `None` if there are no nulls.
    pub fn validity(&self) -> Option<&Bitmap> {
        self.validity.as_ref()
    }

    /// The number of nulls.
    pub fn null_count(&self) -> usize {
        self.validity.as_ref().map_or(0, |valid| self.len - valid.count_ones())
    }

    /// Returns `true` if `index` is in range and its slot is not null.
    #[inline]
    pub fn is_valid(&self, index: usize) -> bool {
        self.validity.as_ref().map_or(index < self.len, |valid| valid.get(index))
    }

    /// The column's buffers.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Consumes the column, and returns its validity bitmap and buffers.
    pub fn into_parts(self) -> (Option<Bitmap>, Data) {
        (self.validity, self.data)
    }

    /// Borrows the values of a column with no nulls, without copying.
    ///
    /// # Errors
    ///
    /// `Misuse` if the column has a null, and otherwise as [`Self::slots`].
    pub fn values<T: Native>(&self) -> Result<&[T]> {
        ensure!(
            self.validity.is_none(),
            Misuse,
            "the column holds nulls: use iter(), or slots() with validity()"
        );
        self.slots()
    }

    /// Borrows all the slots, without copying. The contents of null slots are unspecified.
    ///
    /// # Errors
    ///
    /// `Misuse` if `T` does not match the column's type, or the column holds dictionary keys.
    pub fn slots<T: Native>(&self) -> Result<&[T]> {
        self.expect::<T>()?;
        ensure!(
            matches!(self.data, Data::Fixed(_)),
            Misuse,
            "the column holds dictionary keys: use iter() or data()"
        );
        Ok(self.fixed())
    }

    /// Iterates over the slots as numbers, `bool`, `&str` or `&[u8]`, with `None` for a null. This
    /// works in any layout, and so is slower than borrowing a slice.
    ///
    /// # Errors
    ///
    /// `Misuse` if `T` does not match the column's type.
    pub fn iter<'a, T: Element<'a>>(
        &'a self,
    ) -> Result<impl ExactSizeIterator<Item = Option<T>> + use<'a, T>> {
        self.expect::<T>()?;
        Ok((0..self.len).map(move |index| {
            self.is_valid(index).then(|| {
                let (column, index) = self.resolve(index);
                T::read(column, index)
            })
        }))
    }

    /// Returns the field called `name` of a struct column.
    ///
    /// # Errors
    ///
    /// `Misuse` if the column is not a struct, or if no field or more than one has that name.
    pub fn field(&self, name: &str) -> Result<&Self> {
        match (&self.data_type, &self.data) {
            (DataType::Struct(fields), Data::Struct(columns)) => {
                column_named(fields, columns, name)
            }
            (_, Data::List { .. }) => {
                bail!(Misuse, "a list has no fields: take its items from list() first")
            }
            _ => bail!(Misuse, "a column of {} has no fields", self.data_type),
        }
    }

    /// Returns the offsets of a list or map column, and the column of items that the offsets index.
    ///
    /// # Errors
    ///
    /// `Misuse` if the column is neither a list nor a map.
    pub fn list(&self) -> Result<(&[i32], &Self)> {
        match &self.data {
            Data::List { offsets, items } => Ok((offsets, items)),
            _ => bail!(Misuse, "a column of {} is not a list", self.data_type),
        }
    }

    /// Estimates the size of the column's values in bytes, not counting a dictionary's entries.
    pub fn size(&self) -> usize {
        let buffers = match &self.data {
            Data::Null | Data::Boolean(_) => 0,
            Data::Fixed(bytes) => bytes.len(),
            Data::Views(strings) => {
                // The buffers may be shared with other batches, so their sizes would overcount.
                // Extrapolate from the lengths of up to 16 strings instead.
                let sample = strings.views.iter().step_by(self.len.div_ceil(16).max(1));
                let strings =
                    total(sample.map(|view| view.len())).saturating_mul(self.len.div_ceil(16));
                strings.saturating_add(self.len * 16)
            }
            Data::Offsets { offsets, .. } => {
                self.len * 4 + (offsets[self.len] - offsets[0]) as usize
            }
            Data::Dictionary { .. } => self.len * 4,
            Data::List { items, .. } => items.size().saturating_add(self.len * 4),
            Data::Struct(columns) => total(columns.iter().map(Self::size)),
        };
        buffers.saturating_add(self.len / 8)
    }

    /// Checks that the column can be read as `T`.
    fn expect<'a, T: Element<'a>>(&self) -> Result<()> {
        let wanted = std::any::type_name::<T>();
        ensure!(
            T::holds(&self.data_type),
            Misuse,
            "a column of {} cannot be read as {wanted}",
            self.data_type
        );
        Ok(())
    }

    /// Casts fixed-width data to a slice of `T`, for which the data must be aligned. Returns an
    /// empty slice for any other kind of data.
    #[inline]
    pub(crate) fn fixed<T: bytemuck::Pod>(&self) -> &[T] {
        match &self.data {
            Data::Fixed(bytes) if !bytes.is_empty() => bytemuck::cast_slice(bytes),
            _ => &[],
        }
    }

    pub(crate) fn has_keys(&self) -> bool {
        matches!(self.data, Data::Dictionary { .. })
    }

    pub(crate) fn dictionary(&self) -> Option<Arc<Self>> {
        match &self.data {
            Data::Dictionary { values, .. } => Some(values.clone()),
            _ => None,
        }
    }

    /// Returns the column and the index that hold a non-null slot's value, following a dictionary
    /// key if there is one.
    #[inline]
    fn resolve(&self, index: usize) -> (&Self, usize) {
        match &self.data {
            Data::Dictionary { keys, values } => (values, keys[index] as usize),
            _ => (self, index),
        }
    }

    /// Returns the bytes of a leaf's slot. A boolean is one byte, 0 or 1.
    #[inline]
    pub(crate) fn bytes_at(&self, index: usize) -> &[u8] {
        match &self.data {
            Data::Boolean(bits) => [&[0], &[1]][usize::from(bits.get(index))],
            Data::Fixed(bytes) => {
                let width = self.data_type.width().unwrap_or(0);
                &bytes[index * width..][..width]
            }
            Data::Views(strings) => &strings[index],
            Data::Offsets { offsets, bytes } => {
                &bytes[offsets[index] as usize..offsets[index + 1] as usize]
            }
            Data::Dictionary { keys, values } if !values.is_empty() => {
                values.bytes_at(keys[index] as usize)
            }
            _ => &[],
        }
    }
}

/// Columns are equal if their types and values are, whatever their layouts. Floats are compared by
/// their bits.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.data_type, self.len) == (&other.data_type, other.len)
            && (0..self.len).all(|index| self.same(index, other, index))
    }
}

impl Column {
    /// Returns `true` if the slot at `index` equals the slot of `other` at `other_index`.
    fn same(&self, index: usize, other: &Self, other_index: usize) -> bool {
        if !self.is_valid(index) || !other.is_valid(other_index) {
            return self.is_valid(index) == other.is_valid(other_index);
        }
        match (&self.data, &other.data) {
            (
                Data::List { offsets, items },
                Data::List { offsets: other_offsets, items: other_items },
            ) => {
                let ours = item_range(offsets, index);
                let theirs = item_range(other_offsets, other_index);
                ours.len() == theirs.len()
                    && ours.zip(theirs).all(|(ours, theirs)| items.same(ours, other_items, theirs))
            }
            (Data::Struct(ours), Data::Struct(theirs)) => {
                ours.iter().zip(theirs).all(|(ours, theirs)| ours.same(index, theirs, other_index))
            }
            _ => self.bytes_at(index) == other.bytes_at(other_index),
        }
    }
}

fn column_named<'a>(fields: &Fields, columns: &'a [Column], name: &str) -> Result<&'a Column> {
    if let [position] = fields.positions(name) {
        return Ok(&columns[*position]);
    }
    fields
        .find(&ColumnPath::new([name]))
        .map_err(|error| error.context("among the columns at hand"))?;
    bail!(Misuse, "more than one column is called {name:?}: take them by position")
}
