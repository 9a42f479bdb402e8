//! Decides which stored statistics can be trusted, and decodes them into columns.

use crate::base::error::Result;
use crate::base::types::{Bitmap, Buffer, PhysicalType, Views};
use crate::format::metadata::{
    ColumnChunkMetaData, ColumnOrder, Fault, FileMetaData, RawStatistics,
};
use crate::model::column::{Column, Data, Value};
use crate::model::ordering::{Key, is_ordered};
use crate::model::schema::{ColumnDescriptor, DataType};

/// The statistics of some chunks or pages, with every doubtful value replaced by null.
#[derive(Debug, Clone)]
pub(super) struct TrustedStatistics {
    pub(super) min_value: Column,
    pub(super) max_value: Column,
    pub(super) null_count: Column,
    pub(super) distinct_count: Column,
    pub(super) nan_count: Column,
    pub(super) is_min_exact: Column,
    pub(super) is_max_exact: Column,
    /// For a leaf: the entries known to contain only nulls.
    pub(super) all_null: Bitmap,
    /// For a leaf: the entries whose stored min/max were ignored because min is greater than max.
    pub(super) inverted: Bitmap,
    /// For a decimal leaf: the entries whose stored min/max were ignored for exceeding the
    /// precision.
    pub(super) beyond_precision: Bitmap,
}

/// The stored statistics of one chunk or page.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Entry<'a> {
    pub(crate) raw: RawStatistics<'a>,
    pub(crate) all_null: bool,
}

impl<'a> Entry<'a> {
    /// Takes a chunk's stored statistics, and drops any count that other metadata contradicts.
    pub(super) fn of_chunk(chunk: &'a ColumnChunkMetaData) -> Self {
        let mut raw = chunk.raw_statistics();
        let values = chunk.num_values() as i64;
        for count in [&mut raw.null_count, &mut raw.distinct_count, &mut raw.nan_count] {
            count.take_if(|count| *count > values);
        }
        let has_bounds = [raw.min_value, raw.deprecated_min]
            .into_iter()
            .flatten()
            .any(|bound| !bound.is_empty());
        // A chunk that has a min cannot be all null.
        raw.null_count.take_if(|nulls| *nulls == values && values > 0 && has_bounds);
        // The histogram of definition levels gives a second count of the nulls, which must agree.
        let histogram =
            chunk.size_statistics().and_then(|sizes| sizes.definition_level_histogram.as_ref());
        if let Some([below @ .., _]) = histogram.map(Vec::as_slice)
            && below.len() == usize::from(chunk.descriptor().max_definition_level())
        {
            let counted = below.iter().fold(0i64, |sum, &count| sum.saturating_add(count));
            raw.null_count.take_if(|nulls| *nulls != counted);
        }
        Self { raw, all_null: raw.null_count == Some(values) }
    }
}

/// Returns whether `min_value`/`max_value`, and whether the deprecated `min`/`max`, were computed
/// in the column's own sort order and so can be used.
pub(crate) fn usable_bounds(file: &FileMetaData, column: &ColumnDescriptor) -> (bool, bool) {
    let data_type = column.data_type();
    let order = file.column_order(column);
    let is_bytes = matches!(
        column.physical_type(),
        PhysicalType::ByteArray | PhysicalType::FixedLenByteArray(_)
    );
    let is_byte_decimal = is_bytes && matches!(data_type, DataType::Decimal { .. });
    if !is_ordered(column)
        || order == ColumnOrder::Unknown
        || column.lacks_length()
        || is_byte_decimal && file.writer_is_known_for(Fault::DecimalBounds)
    {
        return (false, false);
    }
    let current = match order {
        ColumnOrder::TypeDefined => *data_type != DataType::Int96,
        ColumnOrder::Ieee754Total => data_type.is_float(),
        ColumnOrder::Int96Timestamp => *data_type == DataType::Int96,
        _ => false,
    };
    // The deprecated pair was computed by signed comparison, which is wrong for these types.
    (current, !is_bytes && !data_type.is_unsigned() && *data_type != DataType::Int96)
}

/// Decodes the `entries` of one leaf into columns, with a null for whatever cannot be trusted.
pub(super) fn leaf_statistics(
    file: &FileMetaData,
    column: &ColumnDescriptor,
    entries: Vec<Entry<'_>>,
) -> TrustedStatistics {
    let data_type = column.data_type();
    let [min, max] = stored_bounds(file, column, &entries);

    let is_nan = |bound: &Column, index| as_float(bound.value(index)).is_some_and(f64::is_nan);
    let mut sound = Bitmap::default();
    let mut inverted = Bitmap::default();
    let mut beyond_precision = Bitmap::default();
    let is_too_long = |bound: &Column, index| {
        matches!(data_type, DataType::Decimal { .. })
            && bound.is_valid(index)
            && bound.sliced(index..index + 1).first_beyond_precision().is_some()
    };
    for index in 0..entries.len() {
        let has_nan = is_nan(&min, index) || is_nan(&max, index);
        let is_inverted = min.key(index).zip(max.key(index)).is_some_and(|(min, max)| min > max);
        let is_beyond = is_too_long(&min, index) || is_too_long(&max, index);
        sound.push(!has_nan && !is_inverted && !is_beyond);
        beyond_precision.push(is_beyond);
        inverted.push(!has_nan && is_inverted);
    }

    let mixes_zeros =
        data_type.is_float() && file.column_order(column) != ColumnOrder::Ieee754Total;
    // Legacy-calendar bounds are rebased here, so that every pruner sees Gregorian values. A rebase
    // preserves order, so the results are still bounds.
    let rebase = file.rebase(column);
    let believe = |bound: Column, is_lower: bool| {
        let bound = rebase.into_iter().fold(bound, |bound, rebase| rebase.where_exact(bound));
        let bound = if mixes_zeros { sign_zeros(bound, is_lower) } else { bound };
        let (validity, data) = bound.into_parts();
        let mut valid = sound.clone();
        if let Some(validity) = &validity {
            valid &= validity;
        }
        Column::from_parts(data_type.clone(), entries.len(), Some(valid), data)
    };
    let min = believe(min, true);
    let max = believe(max, false);

    let raw = || entries.iter().map(|entry| &entry.raw);
    let min_exact = exactness(&min, raw().map(|raw| raw.is_min_value_exact), mixes_zeros);
    let max_exact = exactness(&max, raw().map(|raw| raw.is_max_value_exact), mixes_zeros);
    let can_be_null = column.max_definition_level() > 0;
    let nulls = counts(raw().map(|raw| if can_be_null { raw.null_count } else { Some(0) }));
    let distinct = counts(raw().map(|raw| raw.distinct_count));
    let nans = counts(raw().map(|raw| if data_type.is_float() { raw.nan_count } else { Some(0) }));
    TrustedStatistics {
        min_value: min,
        max_value: max,
        null_count: nulls,
        distinct_count: distinct,
        nan_count: nans,
        is_min_exact: min_exact,
        is_max_exact: max_exact,
        inverted,
        beyond_precision,
        all_null: entries.iter().map(|entry| entry.all_null && can_be_null).collect(),
    }
}

/// Decodes each entry's min and max, from whichever stored pair is in the column's sort order.
fn stored_bounds(
    file: &FileMetaData,
    column: &ColumnDescriptor,
    entries: &[Entry<'_>],
) -> [Column; 2] {
    let (current, deprecated) = usable_bounds(file, column);
    let data_type = column.data_type();
    // A truncated decimal or float is a different number, not a bound.
    let can_be_cut =
        data_type.is_ordered_as_bytes() || column.physical_type() != PhysicalType::ByteArray;
    let is_usable = |is_exact: Option<bool>| can_be_cut || is_exact != Some(false);
    let mut lower = Vec::with_capacity(entries.len());
    let mut upper = Vec::with_capacity(entries.len());
    for &Entry { raw, all_null } in entries {
        let mut pair = if all_null {
            [None; 2]
        } else if current && (raw.min_value.is_some() || raw.max_value.is_some()) {
            [
                raw.min_value.filter(|_| is_usable(raw.is_min_value_exact)),
                raw.max_value.filter(|_| is_usable(raw.is_max_value_exact)),
            ]
        } else if deprecated {
            [raw.deprecated_min, raw.deprecated_max]
        } else {
            [None; 2]
        };
        if pair.iter().flatten().any(|bound| is_in_another_form(bound, data_type)) {
            pair = [None; 2];
        }
        lower.push(pair[0]);
        upper.push(pair[1]);
    }
    [decode(column, &lower), decode(column, &upper)]
}

/// Builds a `u64` column of counts, with a null where a count is missing or negative.
fn counts(stored: impl Iterator<Item = Option<i64>> + Clone) -> Column {
    let known = stored.map(|count| count.filter(|&count| count >= 0));
    let valid: Bitmap = known.clone().map(|count| count.is_some()).collect();
    let slots: Buffer<i64> = known.map(Option::unwrap_or_default).collect();
    Column::from_parts(DataType::UInt64, valid.len(), Some(valid), Data::Fixed(slots.into_bytes()))
}

/// Builds the column that says whether each of `bounds` is exact. A zero whose sign was chosen by
/// `sign_zeros` is not exact, since only the other zero may occur.
fn exactness(
    bounds: &Column,
    stored: impl Iterator<Item = Option<bool>>,
    mixes_zeros: bool,
) -> Column {
    let mut valid = Bitmap::default();
    let mut exact = Bitmap::default();
    for (index, flag) in stored.enumerate() {
        let flag = flag.filter(|_| bounds.is_valid(index));
        let is_either_zero = mixes_zeros && bounds.key(index) == Some(Key::Int(0));
        valid.push(flag.is_some());
        exact.push(flag == Some(true) && !is_either_zero);
    }
    Column::from_parts(DataType::Boolean, bounds.len(), Some(valid), Data::Boolean(exact))
}

/// Returns `true` for a nonstandard form that is tolerated in values but makes a bound unusable. An
/// 8-bit or 16-bit integer outside its type's range was compared in another order than the
/// column's, and an empty decimal stands for no bound.
fn is_in_another_form(bound: &[u8], data_type: &DataType) -> bool {
    let number = bound.try_into().map_or(0, i32::from_le_bytes);
    match data_type {
        DataType::Int8 => i8::try_from(number).is_err(),
        DataType::Int16 => i16::try_from(number).is_err(),
        DataType::UInt8 => u8::try_from(number).is_err(),
        DataType::UInt16 => u16::try_from(number).is_err(),
        DataType::Decimal { .. } => bound.is_empty(),
        _ => false,
    }
}

fn as_float(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Float16(value) => Some(value.to_f32().into()),
        Value::Float32(value) => Some(value.into()),
        Value::Float64(value) => Some(value),
        _ => None,
    }
}

/// Makes every zero in `bound` -0.0 if `negative`, and +0.0 otherwise. Writers did not distinguish
/// the two zeros, so a zero bound has to cover both.
fn sign_zeros(bound: Column, negative: bool) -> Column {
    let width = bound.data_type().width().unwrap_or(1);
    let mut bytes = bound.fixed::<u8>().to_vec();
    for index in (0..bound.len()).filter(|&index| bound.key(index) == Some(Key::Int(0))) {
        bytes[(index + 1) * width - 1] = u8::from(negative) << 7;
    }
    Column::new(
        bound.data_type().clone(),
        bound.len(),
        bound.validity().cloned(),
        Data::Fixed(bytes.into()),
    )
    .unwrap_or(bound)
}

/// Decodes stored bounds into a column, with a null for each that is missing or is not a valid
/// value of the column's type.
fn decode(column: &ColumnDescriptor, bounds: &[Option<&[u8]>]) -> Column {
    let decode_known = |bounds: &[Option<&[u8]>]| {
        let values: Vec<&[u8]> = bounds.iter().flatten().copied().collect();
        decode_bounds(column, &values)?.spread(bounds.iter().map(Option::is_some).collect())
    };
    let each_alone = || {
        bounds
            .iter()
            .map(|bound| bound.filter(|&bound| decode_bounds(column, &[bound]).is_ok()))
            .collect::<Vec<_>>()
    };
    // One invalid bound fails the whole batch. Only then is each bound decoded separately.
    let decoded = decode_known(bounds).or_else(|_| decode_known(&each_alone()));
    decoded.unwrap_or_else(|_| Column::nulls(column.data_type().clone(), bounds.len()))
}

/// Decodes stored bounds into a column of the leaf's type. Fails if any bound is invalid.
pub(crate) fn decode_bounds(column: &ColumnDescriptor, values: &[&[u8]]) -> Result<Column> {
    let storage = column.physical_type();
    let is_text = *column.data_type() == DataType::String;
    let is_value = |bytes: &&[u8]| match storage {
        PhysicalType::Boolean => matches!(bytes, [0 | 1]),
        _ => {
            storage.width().is_none_or(|width| width == bytes.len())
                && (!is_text || str::from_utf8(bytes).is_ok())
        }
    };
    ensure!(values.iter().all(is_value), Corrupt, "a bound is not a value of its column");
    let stored = match storage.width() {
        Some(_) => Data::Fixed(values.concat().into()),
        None if storage == PhysicalType::Boolean => {
            Data::Boolean(values.iter().map(|bytes| bytes == &[1]).collect())
        }
        None => Data::Views(Views::copy_of(values)?),
    };
    Column::from_stored(column.data_type(), storage, values.len(), stored)
}
