//! Values in memory, in Arrow's layout.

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

/// A column's buffers. Inside a [`Column`] they are always in bounds and aligned, and text is valid
/// UTF-8, in null slots too. What a null slot holds is otherwise unspecified.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Data {
    /// Nothing, for [`DataType::Null`].
    Null,
    /// One bit for each slot.
    Boolean(Bitmap),
    /// [`DataType::width`] bytes for each slot.
    Fixed(Bytes),
    /// One view for each slot.
    Views(Views),
    /// Strings back to back.
    Offsets {
        /// Where each string starts, and where the last one ends.
        offsets: Buffer<i32>,
        /// The strings.
        bytes: Bytes,
    },
    /// Keys into a column of the same type.
    Dictionary {
        /// One key for each slot. They are all zero if `values` is empty.
        keys: Buffer<u32>,
        /// The entries, none of them null. Batches of one chunk share them.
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
    /// For buffers that are sound by construction. Arrow's unchecked constructors rely on that, so
    /// debug builds check it.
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

    /// The type of its values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// How many slots it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no slots.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Which slots hold a value, or `None` if all do.
    pub fn validity(&self) -> Option<&Bitmap> {
        self.validity.as_ref()
    }

    /// How many slots are null.
    pub fn null_count(&self) -> usize {
        self.validity.as_ref().map_or(0, |valid| self.len - valid.count_ones())
    }

    /// Whether there is a value at `index`.
    #[inline]
    pub fn is_valid(&self, index: usize) -> bool {
        self.validity.as_ref().map_or(index < self.len, |valid| valid.get(index))
    }

    /// Its buffers.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Gives up its validity and its buffers.
    pub fn into_parts(self) -> (Option<Bitmap>, Data) {
        (self.validity, self.data)
    }

    /// Its values, if none is null. It copies nothing.
    ///
    /// # Errors
    ///
    /// `Misuse` if one is null, and otherwise as [`Self::slots`].
    pub fn values<T: Native>(&self) -> Result<&[T]> {
        ensure!(
            self.validity.is_none(),
            Misuse,
            "the column holds nulls: use iter(), or slots() with validity()"
        );
        self.slots()
    }

    /// Its slots, null ones included, whose contents mean nothing. It copies nothing.
    ///
    /// # Errors
    ///
    /// `Misuse` if `T` is not its type, or it holds dictionary keys.
    pub fn slots<T: Native>(&self) -> Result<&[T]> {
        self.expect::<T>()?;
        ensure!(
            matches!(self.data, Data::Fixed(_)),
            Misuse,
            "the column holds dictionary keys: use iter() or data()"
        );
        Ok(self.fixed())
    }

    /// Every slot in turn, as a number, `bool`, `&str` or `&[u8]`. It works in any layout, and so
    /// is slower than a slice.
    ///
    /// # Errors
    ///
    /// `Misuse` if `T` is not its type.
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

    /// A struct's field, by name.
    ///
    /// # Errors
    ///
    /// `Misuse` if it is not a struct, or has no such field, or more than one.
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

    /// A list's or a map's offsets, and the items that they point into.
    ///
    /// # Errors
    ///
    /// `Misuse` if it is neither.
    pub fn list(&self) -> Result<(&[i32], &Self)> {
        match &self.data {
            Data::List { offsets, items } => Ok((offsets, items)),
            _ => bail!(Misuse, "a column of {} is not a list", self.data_type),
        }
    }

    /// About how many bytes its values take, leaving out a dictionary's entries.
    pub fn size(&self) -> usize {
        let buffers = match &self.data {
            Data::Null | Data::Boolean(_) => 0,
            Data::Fixed(bytes) => bytes.len(),
            Data::Views(strings) => {
                // Buffers may be shared with other batches, so a sample of the lengths stands in.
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

    /// The slots of fixed-width data, as any type that they are aligned for.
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

    /// Where a valid slot's value really is: here, or in the dictionary.
    #[inline]
    fn resolve(&self, index: usize) -> (&Self, usize) {
        match &self.data {
            Data::Dictionary { keys, values } => (values, keys[index] as usize),
            _ => (self, index),
        }
    }

    /// The bytes of a leaf's slot. A boolean has one.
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

/// Equal types and values, whatever the layout. Floats compare by their bits.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.data_type, self.len) == (&other.data_type, other.len)
            && (0..self.len).all(|index| self.same(index, other, index))
    }
}

impl Column {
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
