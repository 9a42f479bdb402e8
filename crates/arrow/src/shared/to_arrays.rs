//! From columns to arrays, sharing their buffers.

use std::sync::Arc;

use marquetry::column::{Data, Layout};
use marquetry::error::Remedy;
use marquetry::schema::{self, DataType as Stored};
use marquetry::types::{Bitmap, Interval};
use marquetry::{Column, Result};

use super::arrow_array::types::{Int32Type, IntervalDayTime, IntervalMonthDayNano};
use super::arrow_array::*;
use super::arrow_buffer::{BooleanBuffer, Buffer};
use super::arrow_schema::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use super::exact::cast_exactly;
use super::to_types::{item_of, positions, usual};
use super::unchecked::{self, buffer, nulls};
use super::units::Units;
use super::{cast, keys_among, unfit, within};

/// Gives `column` the Arrow type `target`. Buffers are shared where the layouts agree, and values
/// are cast, exactly, where they do not. A struct's fields match by name, and those that it lacks are null.
///
/// # Errors
///
/// `Unsupported` if the column cannot be cast to `target`, or a value does not fit it.
pub fn to_arrow(column: &Column, target: &DataType) -> Result<ArrayRef> {
    Conversion::default().convert(column, 0, target)
}

/// Nulls in a list of fixed size take as much room as values, though the file has nothing for them.
const MOST_PADDING: usize = 1 << 30;

/// What the conversions of one scan's batches share.
#[derive(Debug, Clone, Default)]
pub struct Conversion {
    /// By the scan's leaves.
    pub units: Units,
    /// Whether intervals may be negative, as arrow-rs stores them, although the format's are
    /// unsigned.
    pub has_signed_intervals: bool,
    /// Whether the caller chose a unit for timestamps of twelve bytes, and so has their finer digits cut.
    pub cuts_int96: bool,
    /// Converted dictionaries, so that the batches of a chunk share one array.
    converted: Vec<(Arc<Column>, ArrayRef)>,
    /// Set when a conversion fails for having more values than its keys can tell apart.
    pub outgrew_keys: bool,
}

impl Conversion {
    pub fn new(units: Units, cuts_int96: bool) -> Self {
        Self { units, cuts_int96, ..Self::default() }
    }

    pub fn forget_unused(&mut self) {
        self.converted.retain(|entry| Arc::strong_count(&entry.0) > 1);
    }

    pub fn members(
        &mut self,
        fields: &[schema::Field],
        columns: &[Column],
        targets: &Fields,
        len: usize,
    ) -> Result<Vec<ArrayRef>> {
        let found = positions(
            targets.iter().map(|target| &**target.name()),
            fields.iter().map(schema::Field::name),
        );
        let convert = |(target, position): (&Arc<Field>, Option<usize>)| match position {
            Some(position) => self
                .convert(&columns[position], first_leaf(&fields[position]), target.data_type())
                .map_err(|error| within(target.name(), &error)),
            None => Ok(new_null_array(target.data_type(), len)),
        };
        targets.iter().zip(found).map(convert).collect()
    }

    /// `index` is that of the first leaf at or beneath `column`.
    pub fn convert(
        &mut self,
        column: &Column,
        index: usize,
        target: &DataType,
    ) -> Result<ArrayRef> {
        if padding_of(target).saturating_mul(column.null_count()) > MOST_PADDING {
            let message = format!("its nulls would take over {MOST_PADDING} bytes as {target}");
            return Err(marquetry::Error::new(marquetry::error::ErrorKind::Limit, message));
        }
        let mismatch = || unfit(format_args!("{} cannot be read as {target}", column.data_type()));
        let array: ArrayRef = match (column.data(), column.data_type(), target) {
            (Data::Null, ..) => new_null_array(target, column.len()),
            (Data::Struct(members), Stored::Struct(fields), DataType::Struct(targets)) => {
                let members = self.members(fields, members, targets, column.len())?;
                Arc::new(
                    StructArray::try_new_with_length(
                        targets.clone(),
                        members,
                        nulls(column),
                        column.len(),
                    )
                    .map_err(unfit)?,
                )
            }
            (Data::List { items, .. }, _, DataType::Map(entry, is_sorted)) => {
                let (Data::Struct(parts), DataType::Struct(targets)) =
                    (items.data(), entry.data_type())
                else {
                    return Err(mismatch());
                };
                let parts = parts
                    .iter()
                    .zip(items.data_type().children())
                    .zip(targets)
                    .map(|((part, field), target)| {
                        self.convert(part, first_leaf(field), target.data_type())
                    })
                    .collect::<Result<_>>()?;
                let entries = StructArray::try_new(targets.clone(), parts, None).map_err(unfit)?;
                let offsets = unchecked::offsets(column).ok_or_else(mismatch)?;
                Arc::new(
                    MapArray::try_new(entry.clone(), offsets, entries, nulls(column), *is_sorted)
                        .map_err(unfit)?,
                )
            }
            (Data::List { items, .. }, ..) => {
                let (item, offsets) =
                    item_of(target).zip(unchecked::offsets(column)).ok_or_else(mismatch)?;
                let items = self.convert(items, index, item.data_type())?;
                Arc::new(
                    ListArray::try_new(item.clone(), offsets, items, nulls(column))
                        .map_err(unfit)?,
                )
            }
            (Data::Struct(_), ..) => return Err(mismatch()),
            (.., DataType::Dictionary(key_type, value_type)) => {
                let array = self.dictionary(column, index, capacity(key_type), value_type)?;
                return cast(&array, target).inspect_err(|_| self.outgrew_keys = true);
            }
            _ => return self.leaf(column, index, target),
        };
        if array.data_type() == target { Ok(array) } else { cast(&array, target) }
    }

    /// An array that casts to a dictionary. Keys keep their entries' order, and keep the unused
    /// entries too if they are no more than `capacity`.
    fn dictionary(
        &mut self,
        column: &Column,
        index: usize,
        capacity: usize,
        value_type: &DataType,
    ) -> Result<ArrayRef> {
        let Data::Dictionary { keys, values } = column.data() else {
            return self.leaf(column, index, value_type);
        };
        let (keys, values) = if values.len() <= capacity {
            (buffer(keys.bytes().clone()), self.entries(values, index, value_type)?)
        } else {
            let (keys, used) = renumber(column, keys, values.len());
            (Buffer::from_vec(keys), self.leaf(&values.filter(&used)?, index, value_type)?)
        };
        let keys = PrimitiveArray::<Int32Type>::new(keys.into(), nulls(column));
        Ok(Arc::new(DictionaryArray::try_new(keys, values).map_err(unfit)?))
    }

    fn entries(
        &mut self,
        entries: &Arc<Column>,
        index: usize,
        value_type: &DataType,
    ) -> Result<ArrayRef> {
        let is_these = |(column, array): &&(Arc<Column>, ArrayRef)| {
            Arc::ptr_eq(column, entries) && array.data_type() == value_type
        };
        if let Some((_, array)) = self.converted.iter().find(is_these) {
            return Ok(array.clone());
        }
        let array = self.leaf(entries, index, value_type)?;
        self.converted.push((entries.clone(), array.clone()));
        Ok(array)
    }

    fn leaf(&self, column: &Column, index: usize, target: &DataType) -> Result<ArrayRef> {
        let mut array = as_stored(column, target, self)?;
        if let Some(unit) = self.units.get(&index).filter(|_| array.data_type() != target) {
            array = cast_exactly(&array, &with_zone_of(unit, target))?;
        }
        if array.data_type() == target { Ok(array) } else { cast_exactly(&array, target) }
    }
}

/// Another zone is only another label for the same instants.
fn with_zone_of(data_type: &DataType, other: &DataType) -> DataType {
    match (data_type, other) {
        (DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(*unit, zone.clone())
        }
        _ => data_type.clone(),
    }
}

/// The bytes that a null of this type takes for its lists of fixed size.
pub fn padding_of(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeList(item, len) => {
            let width =
                item.data_type().primitive_width().unwrap_or(16).max(padding_of(item.data_type()));
            width.saturating_mul(usize::try_from(*len).unwrap_or(0))
        }
        DataType::Struct(members) => members
            .iter()
            .map(|member| padding_of(member.data_type()))
            .fold(0, usize::saturating_add),
        _ => 0,
    }
}

/// How many entries keys of this type can tell apart.
fn capacity(key_type: &DataType) -> usize {
    match key_type {
        DataType::Int8 => 1 << 7,
        DataType::UInt8 => 1 << 8,
        DataType::Int16 => 1 << 15,
        DataType::UInt16 => 1 << 16,
        _ => usize::MAX,
    }
}

/// The column's `keys` as if only the entries that it uses were there, and which those are.
fn renumber(column: &Column, keys: &[u32], entries: usize) -> (Vec<u32>, Bitmap) {
    let mut used = vec![false; entries];
    for slot in (0..keys.len()).filter(|&slot| column.is_valid(slot)) {
        used[keys[slot] as usize] = true;
    }
    let used = Bitmap::from_iter(used);
    (keys_among(&used, keys.iter().map(|&key| key as usize)), used)
}

/// The layout from which `target` takes no copy, or the least.
pub fn layout_for(target: &DataType) -> Layout {
    match target {
        DataType::Dictionary(..) => Layout::Dictionary,
        DataType::Utf8 | DataType::Binary | DataType::LargeUtf8 | DataType::LargeBinary => {
            Layout::Offsets
        }
        _ => Layout::Views,
    }
}

/// A leaf's values in the Arrow type that is nearest to `target` without a cast.
fn as_stored(column: &Column, target: &DataType, conversion: &Conversion) -> Result<ArrayRef> {
    let layout =
        if layout_for(target) == Layout::Offsets { Layout::Offsets } else { Layout::Views };
    let column = match (column.data(), layout) {
        (Data::Boolean(_) | Data::Fixed(_), _)
        | (Data::Views(_), Layout::Views)
        | (Data::Offsets { .. }, Layout::Offsets) => column,
        _ => &column.clone().with_layout(layout)?,
    };
    Ok(match (column.data(), column.data_type()) {
        (_, Stored::Int96) => timestamps(column, 1, target, conversion.cuts_int96)?,
        (_, Stored::WideTimestamp { unit, .. }) => {
            timestamps(column, unit.nanos(), target, conversion.cuts_int96)?
        }
        (_, Stored::Interval) => intervals(column, target, conversion.has_signed_intervals)?,
        (Data::Boolean(bits), _) => Arc::new(BooleanArray::new(
            BooleanBuffer::new(Buffer::from_vec(bits.words().to_vec()), 0, bits.len()),
            nulls(column),
        )),
        (Data::Fixed(bytes), stored) => fixed(
            buffer(bytes.clone()),
            column,
            with_zone_of(&usual(stored, TimeUnit::Nanosecond), target),
        )?,
        _ if matches!(target, DataType::LargeUtf8 | DataType::LargeBinary)
            && let Some(array) = unchecked::large_strings(column) =>
        {
            array
        }
        _ => unchecked::strings(column)
            .ok_or_else(|| unfit(format_args!("{} has no Arrow type", column.data_type())))?,
    })
}

fn fixed(values: Buffer, column: &Column, data_type: DataType) -> Result<ArrayRef> {
    macro_rules! primitive {
        ($type:ty) => {
            Arc::new(
                PrimitiveArray::<$type>::new(values.into(), nulls(column))
                    .with_data_type(data_type),
            )
        };
    }
    Ok(super::arrow_array::downcast_primitive! {
        data_type => (primitive),
        DataType::FixedSizeBinary(width) => Arc::new(FixedSizeBinaryArray::try_new(width, values, nulls(column)).map_err(unfit)?),
        _ => return Err(unfit(format_args!("{data_type} is not of fixed width"))),
    })
}

/// For timestamps of twelve bytes, which count in steps of `stored_step` nanoseconds.
fn timestamps(
    column: &Column,
    stored_step: i64,
    target: &DataType,
    may_cut: bool,
) -> Result<ArrayRef> {
    let (unit, zone) = if let DataType::Timestamp(unit, zone) = target {
        (*unit, zone.clone())
    } else {
        (TimeUnit::Nanosecond, None)
    };
    let step = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    // Each arm divides by a constant, which takes no division instruction.
    let quick = match (column.data(), step) {
        (Data::Fixed(values), _) if step == stored_step.into() => divided::<1>(values, may_cut),
        _ if stored_step > 1 => None,
        (Data::Fixed(values), 1_000) => divided::<1_000>(values, may_cut),
        (Data::Fixed(values), 1_000_000) => divided::<1_000_000>(values, may_cut),
        (Data::Fixed(values), _) => divided::<1_000_000_000>(values, may_cut),
        _ => None,
    };
    if let Some(steps) = quick {
        return fixed(Buffer::from_vec(steps), column, DataType::Timestamp(unit, zone));
    }
    let is_cut = |stored: i128| stored.saturating_mul(stored_step.into()) % step != 0;
    if !may_cut && step > 1 && column.iter()?.flatten().any(is_cut) {
        return Err(unfit(format_args!("a timestamp does not fit {target} exactly")));
    }
    let convert = |stored: Option<i128>| {
        let nanos = stored.unwrap_or(0).saturating_mul(stored_step.into());
        i64::try_from(nanos.div_euclid(step)).ok()
    };
    let Some(steps) = column.iter()?.map(convert).collect::<Option<Vec<_>>>() else {
        let error = unfit(format_args!("a timestamp does not fit {target}"));
        return Err(error.with_remedy(Remedy::CoarserInt96Unit));
    };
    fixed(Buffer::from_vec(steps), column, DataType::Timestamp(unit, zone))
}

/// Divides 128-bit `values` by `STEP` in 64-bit arithmetic. Returns `None` if any value is wider, or
/// leaves a remainder without `may_cut`.
fn divided<const STEP: i64>(values: &[u8], may_cut: bool) -> Option<Vec<i64>> {
    let halves = |value: &[u8; 16]| {
        let value = i128::from_le_bytes(*value);
        (value as i64, (value >> 64) as i64)
    };
    let values = values.as_chunks().0.iter().map(halves);
    let fault = |(low, high): (i64, i64)| {
        let remainder = if may_cut { 0 } else { low % STEP };
        high.wrapping_add((low as u64 >> 63) as i64) | remainder
    };
    let fits = values.clone().fold(0, |faults, value| faults | fault(value)) == 0;
    fits.then(|| values.map(|(low, _)| low.div_euclid(STEP)).collect())
}

/// Row numbers and the paths of Variants are no leaf of the schema, and so have no leaf's unit.
fn first_leaf(field: &marquetry::schema::Field) -> usize {
    field.leaves().next().unwrap_or(usize::MAX)
}

fn intervals(column: &Column, target: &DataType, are_signed: bool) -> Result<ArrayRef> {
    fn collect<T: ArrowPrimitiveType>(
        column: &Column,
        are_signed: bool,
        convert: impl Fn(i32, i32, i64) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let wide = |count: u32| if are_signed { (count as i32).into() } else { i64::from(count) };
        let convert = |Interval { months, days, millis }| {
            convert(wide(months).try_into().ok()?, wide(days).try_into().ok()?, wide(millis))
        };
        let values = column
            .iter::<Interval>()?
            .map(|value| convert(value.unwrap_or_default()))
            .collect::<Option<Vec<_>>>();
        let values = values
            .ok_or_else(|| unfit(format_args!("an interval does not fit {}", T::DATA_TYPE)))?;
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls(column))))
    }
    match target {
        DataType::Interval(IntervalUnit::YearMonth) => {
            collect::<types::IntervalYearMonthType>(column, are_signed, |months, days, millis| {
                (days == 0 && millis == 0).then_some(months)
            })
        }
        DataType::Interval(IntervalUnit::DayTime) => {
            collect::<types::IntervalDayTimeType>(column, are_signed, |months, days, millis| {
                (months == 0).then_some(IntervalDayTime::new(days, millis.try_into().ok()?))
            })
        }
        _ => collect::<types::IntervalMonthDayNanoType>(
            column,
            are_signed,
            |months, days, millis| {
                Some(IntervalMonthDayNano::new(months, days, millis * 1_000_000))
            },
        ),
    }
}
