//! Builds columns from a caller's values and buffers, checking every invariant.

use std::ops::Range;

use super::{Column, Data, Element, Native};
use crate::base::error::Result;
use crate::base::types::{Bitmap, Buffer, Bytes, Views, try_zeros};
use crate::base::utf8::{check_utf8, check_views};
use crate::model::schema::{DataType, Field};

impl Column {
    /// Makes a column, after checking that `data` holds `len` slots of `data_type`. The check reads
    /// every offset, dictionary key and byte of text. The data is copied only if it is misaligned.
    ///
    /// # Errors
    ///
    /// `Misuse` if the data is of another kind or length, an offset or key is out of range, or text
    /// is not UTF-8.
    pub fn new(
        data_type: DataType,
        len: usize,
        validity: Option<Bitmap>,
        data: Data,
    ) -> Result<Self> {
        let data = match data {
            Data::Fixed(bytes)
                if Some(bytes.len())
                    == data_type.width().and_then(|width| width.checked_mul(len)) =>
            {
                Data::Fixed(aligned(bytes, &data_type))
            }
            other => other,
        };
        Self::check_parts(&data_type, len, validity.as_ref(), &data)?;
        Ok(Self::from_parts(data_type, len, validity, data))
    }

    /// Checks every invariant of a column, except those that [`Views`] upholds by itself.
    pub(super) fn check_parts(
        data_type: &DataType,
        len: usize,
        validity: Option<&Bitmap>,
        data: &Data,
    ) -> Result<()> {
        let slots = |found: usize| {
            ensure!(found == len, Misuse, "a buffer has {found} slots, but the column has {len}");
            Ok(())
        };
        if let Some(valid) = validity {
            slots(valid.len())?;
        }
        let is_text = *data_type == DataType::String;
        let not_text = |_| error!(Misuse, "a string is not valid UTF-8");
        match (data, data_type) {
            (Data::Null, DataType::Null) => {}
            (Data::Boolean(bits), DataType::Boolean) => slots(bits.len())?,
            (Data::Fixed(bytes), _) if let Some(width) = data_type.width() => {
                ensure!(
                    len.checked_mul(width) == Some(bytes.len()),
                    Misuse,
                    "{} bytes are not {len} of {data_type}",
                    bytes.len()
                );
            }
            (Data::Views(strings), _) if data_type.is_variable() => {
                slots(strings.len())?;
                if is_text {
                    check_views(strings).map_err(not_text)?;
                }
            }
            (Data::Offsets { offsets, bytes }, _) if data_type.is_variable() => {
                let span = check_offsets(offsets, len, bytes.len())?;
                let starts = offsets.iter().map(|&offset| offset as usize - span.start);
                if is_text {
                    check_utf8(&bytes[span.clone()], starts).map_err(not_text)?;
                }
            }
            (Data::Dictionary { keys, values }, _)
                if values.data_type == *data_type && !data_type.is_nested() =>
            {
                slots(keys.len())?;
                let is_plain =
                    values.validity.is_none() && !matches!(values.data, Data::Dictionary { .. });
                ensure!(
                    is_plain,
                    Misuse,
                    "a dictionary's entries cannot be null or keys themselves"
                );
                let all_null = validity.map_or(len == 0, |valid| !valid.any());
                let largest = keys.iter().copied().max().unwrap_or(0) as usize;
                ensure!(
                    largest < values.len || largest == 0 && all_null,
                    Misuse,
                    "dictionary key {largest} is out of range"
                );
            }
            (Data::List { offsets, items }, DataType::List(item) | DataType::Map(item)) => {
                let is_pair =
                    matches!(item.data_type(), DataType::Struct(parts) if parts.len() == 2);
                ensure!(
                    is_pair || matches!(data_type, DataType::List(_)),
                    Misuse,
                    "a map's entry needs a key and a value"
                );
                check_offsets(offsets, len, items.len)?;
                check_members(std::slice::from_ref(item), std::slice::from_ref(items), items.len)?;
            }
            (Data::Struct(columns), DataType::Struct(fields)) => {
                check_members(fields, columns, len)?
            }
            _ => bail!(Misuse, "that kind of data cannot hold {data_type}"),
        }
        Ok(())
    }

    /// Makes a column with no nulls by copying `values`.
    ///
    /// # Errors
    ///
    /// `Misuse` if a string is 2 GiB or longer.
    pub fn from_values<'a, T: Element<'a>>(values: impl IntoIterator<Item = T>) -> Result<Self> {
        let values = Vec::from_iter(values);
        Ok(Self::from_parts(T::USUAL_TYPE, values.len(), None, T::collect(values)?))
    }

    /// Makes a column by copying `values`, with a null for each `None`.
    ///
    /// # Errors
    ///
    /// As [`Self::from_values`].
    pub fn from_options<'a, T: Element<'a>>(
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Result<Self> {
        let mut validity = Bitmap::default();
        let slots = values
            .into_iter()
            .inspect(|value| validity.push(value.is_some()))
            .map(Option::unwrap_or_default);
        let Self { data_type, len, data, .. } = Self::from_values(slots)?;
        Ok(Self::from_parts(data_type, len, Some(validity), data))
    }

    /// Makes a list column, where list `n` is the `items` in `offsets[n]..offsets[n + 1]`.
    ///
    /// ```
    /// use marquetry::Column;
    ///
    /// let lists = Column::from_lists(vec![0, 2, 2, 3], vec![7, 8, 9].into(), None)?;
    /// assert_eq!(lists.value(0).to_string(), "[7, 8]");
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Misuse` unless the offsets ascend within `items`, and `validity` has a bit for each list.
    pub fn from_lists(offsets: Vec<i32>, items: Self, validity: Option<Bitmap>) -> Result<Self> {
        let data_type = DataType::list(items.data_type.clone(), true);
        let len = offsets.len().saturating_sub(1);
        Self::new(
            data_type,
            len,
            validity,
            Data::List { offsets: offsets.into(), items: Box::new(items) },
        )
    }

    /// Makes a struct column from named `members`. A struct is null where `validity` is not set.
    ///
    /// ```
    /// use marquetry::Column;
    ///
    /// let points = Column::from_structs([("x", vec![1, 2].into()), ("y", vec![3, 4].into())], None)?;
    /// assert_eq!(points.value(1).to_string(), "{x: 2, y: 4}");
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Misuse` if there are no members, or the members and `validity` differ in length.
    pub fn from_structs<'a>(
        members: impl IntoIterator<Item = (&'a str, Self)>,
        validity: Option<Bitmap>,
    ) -> Result<Self> {
        let named = |(name, column): (&str, Self)| {
            (Field::new(name, column.data_type.clone(), true), column)
        };
        let (fields, columns): (Vec<_>, Vec<_>) = members.into_iter().map(named).unzip();
        let Some(len) = columns.first().map(Self::len) else {
            bail!(Misuse, "a struct needs a member")
        };
        Self::new(
            DataType::Struct(fields.into_iter().collect()),
            len,
            validity,
            Data::Struct(columns),
        )
    }

    /// Makes a map column, where map `n` has the `keys` and `values` in
    /// `offsets[n]..offsets[n + 1]`.
    ///
    /// ```
    /// use marquetry::Column;
    ///
    /// let keys = Column::from_values(["a", "b"])?;
    /// let maps = Column::from_maps(vec![0, 0, 2], keys, vec![7, 8].into(), None)?;
    /// assert_eq!(maps.value(1).to_string(), "[{key: a, value: 7}, {key: b, value: 8}]");
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Misuse` if a key is null or `keys` and `values` differ in length, and otherwise as
    /// [`Self::from_lists`].
    pub fn from_maps(
        offsets: Vec<i32>,
        keys: Self,
        values: Self,
        validity: Option<Bitmap>,
    ) -> Result<Self> {
        ensure!(keys.validity.is_none(), Misuse, "a map's key cannot be null");
        let data_type = DataType::map(keys.data_type.clone(), values.data_type.clone(), true);
        let entry = data_type.children()[0].data_type().clone();
        let entries = Self::new(entry, keys.len, None, Data::Struct(vec![keys, values]))?;
        let len = offsets.len().saturating_sub(1);
        Self::new(
            data_type,
            len,
            validity,
            Data::List { offsets: offsets.into(), items: Box::new(entries) },
        )
    }

    /// Reinterprets the column's buffers as another type. Use this to give plain integers or bytes
    /// a logical type, such as `i64` to timestamps, or to remove one. No value is converted:
    /// [`Self::promote`] does that.
    ///
    /// Columns made from `i128` or `I256` count as plain integers, though their types are decimals
    /// of scale 0.
    ///
    /// # Errors
    ///
    /// `Misuse` if the same bits would mean another value, as with milliseconds to microseconds, or
    /// an integer to a float. Otherwise as [`Self::new`], whose checks are repeated.
    pub fn with_type(self, data_type: DataType) -> Result<Self> {
        let stored = self.data_type.clone();
        let relabelled = Self::new(data_type, self.len, self.validity, self.data)?;
        ensure!(
            relabelled.has_same_values_as(&stored)?,
            Misuse,
            "the bits of {stored} are other values as {}: Column::promote converts them",
            relabelled.data_type
        );
        Ok(relabelled)
    }

    /// Returns `true` if the column's bits mean the same values under its type as under `before`.
    fn has_same_values_as(&self, before: &DataType) -> Result<bool> {
        use DataType::*;
        let after = &self.data_type;
        let is_integer = |data_type: &DataType| data_type.integer_range().is_some();
        Ok(match (before, after) {
            _ if before == after => true,
            (Time { unit: from, .. }, Time { unit: to, .. })
            | (Timestamp { unit: from, .. }, Timestamp { unit: to, .. })
            | (WideTimestamp { unit: from, .. }, WideTimestamp { unit: to, .. }) => from == to,
            // Decimals of 38 or 76 digits and scale 0 stand for plain `i128` and `I256`.
            (Decimal { precision: 38 | 76, scale: 0 } | Binary | FixedBinary(_), _)
            | (_, Binary | FixedBinary(_)) => true,
            (Decimal { scale: from, .. }, Decimal { scale: to, .. }) => from == to,
            _ if before.is_float() || after.is_float() => false,
            _ if before.is_unsigned() != after.is_unsigned() => {
                let flat = self.clone().without_keys()?;
                // Signed and unsigned integers agree as long as the top bit is clear.
                let has_top_bit = |slot| flat.bytes_at(slot).last().is_some_and(|&top| top >= 0x80);
                !(0..flat.len).any(|slot| flat.is_valid(slot) && has_top_bit(slot))
            }
            _ => is_integer(before) || is_integer(after) || after.is_nested(),
        })
    }

    /// Makes a column of `len` nulls. Each null takes a whole slot, filled with zeros.
    ///
    /// # Panics
    ///
    /// If the slots cannot be allocated.
    pub fn nulls(data_type: DataType, len: usize) -> Self {
        Self::try_nulls(data_type, len).unwrap_or_else(|error| panic!("{error}"))
    }

    /// As [`Self::nulls`], but returns an error if allocation fails. Use this when the width or the
    /// length comes from a file.
    pub(crate) fn try_nulls(data_type: DataType, len: usize) -> Result<Self> {
        let data = match &data_type {
            DataType::Null => Data::Null,
            DataType::Boolean => Data::Boolean(Bitmap::filled(false, len)),
            DataType::List(item) | DataType::Map(item) => Data::List {
                offsets: Buffer::try_zeroed(len + 1)?,
                items: Box::new(Self::try_nulls(item.data_type().clone(), 0)?),
            },
            DataType::Struct(fields) => {
                let nulls = |field: &Field| Self::try_nulls(field.data_type().clone(), len);
                Data::Struct(fields.iter().map(nulls).collect::<Result<_>>()?)
            }
            _ => match data_type.width() {
                Some(width) => Data::Fixed(try_zeros(len.saturating_mul(width))?),
                None => Data::Views(Views { views: Buffer::try_zeroed(len)?, buffers: Vec::new() }),
            },
        };
        Ok(Self::from_parts(data_type, len, Some(Bitmap::filled(false, len)), data))
    }
}

/// Takes the vector's memory without a copy.
impl<T: Native> From<Vec<T>> for Column {
    fn from(values: Vec<T>) -> Self {
        Self::from_parts(
            T::USUAL_TYPE,
            values.len(),
            None,
            Data::Fixed(Buffer::from(values).into_bytes()),
        )
    }
}

/// Returns `bytes` aligned for values of `data_type`, copying only if needed.
pub(super) fn aligned(bytes: Bytes, data_type: &DataType) -> Bytes {
    match data_type.width() {
        _ if matches!(data_type, DataType::FixedBinary(_) | DataType::Uuid) => bytes,
        Some(2) => Buffer::<u16>::from_bytes(bytes).into_bytes(),
        Some(4 | 12) => Buffer::<u32>::from_bytes(bytes).into_bytes(),
        Some(8) => Buffer::<u64>::from_bytes(bytes).into_bytes(),
        Some(16 | 32) => Buffer::<u128>::from_bytes(bytes).into_bytes(),
        _ => bytes,
    }
}

/// Checks that there are `len + 1` offsets, ascending within `items`. Returns the range that the
/// offsets span.
fn check_offsets(offsets: &[i32], len: usize, items: usize) -> Result<Range<usize>> {
    ensure!(
        offsets.len().checked_sub(1) == Some(len),
        Misuse,
        "{len} slots need one offset more than that, not {}",
        offsets.len()
    );
    let sound = offsets[0] >= 0 && offsets.is_sorted() && offsets[len] as usize <= items;
    ensure!(sound, Misuse, "the offsets do not ascend within the {items} items");
    Ok(offsets[0] as usize..offsets[len] as usize)
}

pub(super) fn check_members(fields: &[Field], columns: &[Column], len: usize) -> Result<()> {
    ensure!(
        fields.len() == columns.len(),
        Misuse,
        "there are {} fields but {} columns",
        fields.len(),
        columns.len()
    );
    for (field, column) in fields.iter().zip(columns) {
        let name = field.name();
        if column.data_type != *field.data_type() {
            let (wanted, found) = field.data_type().contrast(&column.data_type);
            bail!(Misuse, "field {name:?} is {wanted}, but its column is {found}");
        }
        ensure!(column.len == len, Misuse, "column {name:?} has {} slots, not {len}", column.len);
    }
    Ok(())
}
