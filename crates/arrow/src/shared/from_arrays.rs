//! From arrays to columns, sharing their buffers.

use std::collections::VecDeque;
use std::sync::Arc;

use marquetry::column::{Data, Layout};
use marquetry::schema::DataType as Stored;
use marquetry::types::{self, Bitmap, Bytes, Interval, Views};
use marquetry::{Column, Result};

use super::arrow_array::cast::AsArray;
use super::arrow_array::types::{Date64Type, IntervalMonthDayNanoType};
use super::arrow_array::{AnyDictionaryArray, Array, ArrayRef};
use super::arrow_buffer::{BooleanBuffer, Buffer};
use super::arrow_schema::{DataType, IntervalUnit, TimeUnit};
use super::exact::cast_exactly;
use super::from_types::{stored_leaf, stored_leaf_like_arrow_rs};
use super::to_types::{item_of, usual};
use super::{cast, keys_among, unfit};

fn bytes(buffer: &Buffer) -> Bytes {
    struct Owner(Buffer);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Owner(buffer.clone()))
}

fn bitmap(bits: &BooleanBuffer) -> Bitmap {
    Bitmap::from_bytes(bits.values(), bits.offset()..bits.offset() + bits.len())
}

/// Makes a column of type `target` from `array`, which has to be an Arrow type that is stored as
/// that. Buffers are shared where the layouts agree.
///
/// # Errors
///
/// `Unsupported` if a value does not fit `target`, and `Misuse` if the array is not of such a type.
pub fn from_arrow(array: &dyn Array, target: &Stored) -> Result<Column> {
    convert(array, target, &mut Dictionaries::default())
}

/// The dictionaries of a batch, in the order in which they were met. The next batch usually has the
/// same, and a writer hashes entries only once if they come in the same `Arc`.
#[derive(Debug, Default)]
pub(super) struct Dictionaries {
    earlier: VecDeque<Entries>,
    met: VecDeque<Entries>,
}

/// A dictionary's values, and what was made of them.
#[derive(Debug, Clone)]
struct Entries {
    /// Holding it keeps other buffers from taking the addresses of its own.
    given: ArrayRef,
    validity: Option<Bitmap>,
    /// Those that are not null.
    values: Arc<Column>,
}

impl Dictionaries {
    pub(super) fn start_batch(&mut self) {
        self.earlier = std::mem::take(&mut self.met);
    }

    fn entries(&mut self, given: &ArrayRef, target: &Stored) -> Result<Entries> {
        let is_same = |earlier: &Entries| {
            earlier.values.data_type() == target && earlier.given.to_data().ptr_eq(&given.to_data())
        };
        let entries = match self.earlier.pop_front().filter(is_same) {
            Some(earlier) => earlier,
            None => Entries::new(given, target)?,
        };
        self.met.push_back(entries.clone());
        Ok(entries)
    }
}

impl Entries {
    fn new(given: &ArrayRef, target: &Stored) -> Result<Self> {
        let all = from_arrow(given, target)?.with_layout(Layout::Views)?;
        let validity = all.validity().cloned();
        let values = match &validity {
            Some(valid) => all.filter(valid)?,
            None => all,
        };
        Ok(Self { given: given.clone(), validity, values: Arc::new(values) })
    }
}

/// As [`from_arrow`], but a dictionary that the batch before had too is not converted again.
pub(super) fn convert(
    array: &dyn Array,
    target: &Stored,
    dictionaries: &mut Dictionaries,
) -> Result<Column> {
    let mut via = |data_type: &DataType| convert(&cast(array, data_type)?, target, dictionaries);
    let offsets = |offsets: &Buffer| types::Buffer::from_bytes(bytes(offsets));
    let views = |views: &Buffer, buffers: &[Buffer]| {
        Views::new(types::Buffer::from_bytes(bytes(views)), buffers.iter().map(bytes).collect())
            .map(Data::Views)
    };
    let data = match (array.data_type(), target) {
        (DataType::Dictionary(_, value_type), _) => {
            let dictionary = array.as_any_dictionary();
            if dictionary.values().is_empty() || target.is_nested() || *target == Stored::Null {
                return via(value_type);
            }
            return from_dictionary(dictionary, target, dictionaries);
        }
        (DataType::RunEndEncoded(_, values), _) => return via(values.data_type()),
        (DataType::Struct(given), Stored::Struct(fields))
            if given
                .iter()
                .map(|field| &**field.name())
                .eq(fields.iter().map(|field| field.name())) =>
        {
            Data::Struct(members(array.as_struct().columns(), target, dictionaries)?)
        }
        (DataType::Map(..), Stored::Map(entry)) => {
            let map = array.as_map();
            let entry = entry.data_type();
            let entries = Column::new(
                entry.clone(),
                map.entries().len(),
                None,
                Data::Struct(members(map.entries().columns(), entry, dictionaries)?),
            )?;
            Data::List { offsets: offsets(map.offsets().inner().inner()), items: Box::new(entries) }
        }
        (DataType::List(_), Stored::List(item)) => {
            let lists = array.as_list::<i32>();
            let first = lists.offsets()[0];
            let last = lists.offsets()[lists.len()];
            // A slice keeps all its parent's items, which would otherwise be checked for every slice.
            let items = lists.values().slice(first as usize, (last - first) as usize);
            let items = Box::new(convert(&items, item.data_type(), dictionaries)?);
            let offsets = match first {
                0 => offsets(lists.offsets().inner().inner()),
                _ => lists.offsets().iter().map(|end| end - first).collect(),
            };
            Data::List { offsets, items }
        }
        (other, Stored::List(_)) if let Some(item) = item_of(other) => {
            return via(&DataType::List(item.clone()));
        }
        (given, _) if !is_stored_as(given, target) => {
            return Err(marquetry::Error::new(
                marquetry::error::ErrorKind::Misuse,
                format_args!("{given} is not stored as {target}"),
            ));
        }
        (DataType::Null, _) => Data::Null,
        // Checking its slots would read memory that nothing else does.
        (DataType::Utf8View | DataType::BinaryView, _) if array.null_count() == array.len() => {
            return Ok(Column::nulls(target.clone(), array.len()));
        }
        (DataType::Boolean, _) => Data::Boolean(bitmap(array.as_boolean().values())),
        (DataType::Utf8, _) => Data::Offsets {
            offsets: offsets(array.as_string::<i32>().offsets().inner().inner()),
            bytes: bytes(array.as_string::<i32>().values()),
        },
        (DataType::Binary, _) => Data::Offsets {
            offsets: offsets(array.as_binary::<i32>().offsets().inner().inner()),
            bytes: bytes(array.as_binary::<i32>().values()),
        },
        (DataType::Utf8View, _) => {
            views(array.as_string_view().views().inner(), array.as_string_view().data_buffers())?
        }
        (DataType::BinaryView, _) => {
            views(array.as_binary_view().views().inner(), array.as_binary_view().data_buffers())?
        }
        (DataType::LargeUtf8, _) => return via(&DataType::Utf8View),
        (DataType::LargeBinary, _) => return via(&DataType::BinaryView),
        (DataType::Interval(IntervalUnit::MonthDayNano), _) => return intervals(array),
        _ => fixed(array, target)?,
    };
    Column::new(target.clone(), array.len(), array.nulls().map(|nulls| bitmap(nulls.inner())), data)
}

/// A column's dictionary has no null entries, so the keys to those become nulls themselves.
fn from_dictionary(
    array: &dyn AnyDictionaryArray,
    target: &Stored,
    dictionaries: &mut Dictionaries,
) -> Result<Column> {
    let entries = dictionaries.entries(array.values(), target)?;
    let keys = array.normalized_keys().into_iter();
    let keys = match &entries.validity {
        Some(valid) => keys_among(valid, keys).into(),
        None => keys.map(|key| key as u32).collect(),
    };
    let data = Data::Dictionary { keys, values: entries.values };
    let validity = array.logical_nulls().map(|nulls| bitmap(nulls.inner()));
    Column::new(target.clone(), array.len(), validity, data)
}

fn is_stored_as(given: &DataType, target: &Stored) -> bool {
    let fits = |stored: Stored| {
        stored == *target || (&stored, target) == (&Stored::FixedBinary(16), &Stored::Uuid)
    };
    stored_leaf(given).is_ok_and(fits) || stored_leaf_like_arrow_rs(given).is_ok_and(fits)
}

fn members(
    arrays: &[ArrayRef],
    target: &Stored,
    dictionaries: &mut Dictionaries,
) -> Result<Vec<Column>> {
    arrays
        .iter()
        .zip(target.children())
        .map(|(array, field)| convert(array, field.data_type(), dictionaries))
        .collect()
}

fn fixed(array: &dyn Array, target: &Stored) -> Result<Data> {
    if array
        .as_primitive_opt::<Date64Type>()
        .is_some_and(|dates| dates.iter().flatten().any(|millis| millis % 86_400_000 != 0))
    {
        return Err(unfit("a Date64 is not a whole number of days"));
    }
    let exact = match (array.data_type(), usual(target, TimeUnit::Nanosecond)) {
        (DataType::Timestamp(_, zone), DataType::Timestamp(unit, _)) => {
            DataType::Timestamp(unit, zone.clone())
        }
        (_, usual) => usual,
    };
    let array = if *array.data_type() == exact {
        array.slice(0, array.len())
    } else if *target == Stored::Interval {
        cast(array, &exact)?
    } else {
        cast_exactly(array, &exact)?
    };
    if *target == Stored::Interval {
        return Ok(intervals(&array)?.into_parts().1);
    }
    let data = array.to_data();
    let width = target.width().unwrap_or(0);
    Ok(Data::Fixed(bytes(
        &data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width),
    )))
}

fn intervals(array: &dyn Array) -> Result<Column> {
    let convert = |span: super::arrow_array::types::IntervalMonthDayNano| {
        let millis = (span.nanoseconds % 1_000_000 == 0)
            .then_some(span.nanoseconds / 1_000_000)?
            .try_into()
            .ok()?;
        Some(Interval {
            months: span.months.try_into().ok()?,
            days: span.days.try_into().ok()?,
            millis,
        })
    };
    let spans = array
        .as_primitive::<IntervalMonthDayNanoType>()
        .iter()
        .map(|span| span.map(|span| convert(span).ok_or(())).transpose());
    Column::from_options(spans.collect::<Result<Vec<_>, ()>>().map_err(|()| {
        unfit("Parquet holds only intervals of whole milliseconds that are not negative")
    })?)
}
