//! Choosing Arrow types: the usual one for each stored type, refined by the writer's Arrow schema.

use std::collections::HashMap;
use std::sync::Arc;

use marquetry::schema::{self, DataType as Stored, LogicalType};

use super::arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use super::{EXTENSION_KEY, EXTENSION_METADATA_KEY, FIELD_ID_KEY};

/// The Arrow type of strings and of bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strings {
    /// What the writer's Arrow schema says, and otherwise offsets.
    #[default]
    AsWritten,
    /// `Utf8View` and `BinaryView`, which point into the pages and are the fastest.
    Views,
    /// `Utf8` and `Binary`.
    Offsets,
    /// Dictionaries with 32-bit keys.
    Dictionaries,
}

/// What the caller has said about types.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choices {
    pub strings: Strings,
    pub int96_unit: Option<TimeUnit>,
}

/// For each of `names`, the position of that name in `among`: for the nth of a name, the nth.
pub fn positions<'a>(
    names: impl Iterator<Item = &'a str>,
    among: impl Iterator<Item = &'a str> + Clone,
) -> Vec<Option<usize>> {
    let names: Vec<_> = names.collect();
    if names.iter().copied().eq(among.clone()) {
        return (0..names.len()).map(Some).collect();
    }
    let mut index = HashMap::<_, std::collections::VecDeque<_>>::new();
    among
        .enumerate()
        .for_each(|(position, name)| index.entry(name).or_default().push_back(position));
    names.iter().map(|name| index.get_mut(name)?.pop_front()).collect()
}

pub fn item_of(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item)
        | Map(item, _) => Some(item),
        _ => None,
    }
}

pub fn fields(stored: &[schema::Field], hints: Option<&Fields>, choices: &Choices) -> Fields {
    let hints = hints.map_or(&[][..], |hints| hints);
    let found =
        positions(stored.iter().map(schema::Field::name), hints.iter().map(|hint| &**hint.name()));
    stored
        .iter()
        .zip(found)
        .map(|(stored, hint)| field(stored, hint.map(|hint| &*hints[hint]), choices))
        .collect()
}

fn field(stored: &schema::Field, hint: Option<&Field>, choices: &Choices) -> Field {
    let data_type = data_type(stored.data_type(), hint.map(Field::data_type), choices);
    let name = hint.map_or(stored.name(), |hint| hint.name());
    let nullable = stored.is_nullable() || data_type == DataType::Null;
    let mut metadata: HashMap<String, String> = hint
        .iter()
        .flat_map(|hint| hint.metadata().iter())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let extension = match (stored.logical_type(), stored.data_type()) {
        (_, Stored::Uuid) => Some(("arrow.uuid", String::new())),
        (Some(LogicalType::Json), Stored::String)
            if !matches!(data_type, DataType::Dictionary(..)) =>
        {
            Some(("arrow.json", String::new()))
        }
        #[cfg(feature = "variant")]
        (Some(LogicalType::Variant { .. }), Stored::Struct(parts))
            if !parts.positions("metadata").is_empty() =>
        {
            Some(("arrow.parquet.variant", String::new()))
        }
        #[cfg(feature = "geometry")]
        (Some(annotation), Stored::Binary) if !matches!(data_type, DataType::Dictionary(..)) => {
            marquetry::geometry::to_geoarrow(annotation).map(|details| ("geoarrow.wkb", details))
        }
        _ => None,
    };
    if let Some((extension, details)) = extension.filter(|_| !metadata.contains_key(EXTENSION_KEY))
    {
        metadata.extend([
            (EXTENSION_KEY.to_owned(), extension.to_owned()),
            (EXTENSION_METADATA_KEY.to_owned(), details),
        ]);
    }
    metadata.extend(stored.id().map(|id| (FIELD_ID_KEY.to_owned(), id.to_string())));
    match hint.and_then(Field::dict_is_ordered) {
        Some(true) if matches!(data_type, DataType::Dictionary(..)) => {
            Field::new(name, data_type, nullable).with_dict_is_ordered(true)
        }
        _ => Field::new(name, data_type, nullable),
    }
    .with_metadata(metadata)
}

pub fn data_type(stored: &Stored, hint: Option<&DataType>, choices: &Choices) -> DataType {
    use DataType::*;
    let item_hint = hint.and_then(item_of).map(|item| &**item);
    match (stored, hint) {
        (Stored::Struct(members), Some(Struct(hints))) => {
            Struct(fields(members, Some(hints), choices))
        }
        (Stored::Struct(members), _) => Struct(fields(members, None, choices)),
        (Stored::List(item), _) => {
            let item = Arc::new(field(item, item_hint, choices));
            match hint {
                Some(LargeList(_)) => LargeList(item),
                Some(&FixedSizeList(_, len @ 0..)) => FixedSizeList(item, len),
                Some(ListView(_)) => ListView(item),
                Some(LargeListView(_)) => LargeListView(item),
                _ => List(item),
            }
        }
        (Stored::Map(entry), _) => {
            let hints = if let Some(Struct(hints)) = item_hint.map(Field::data_type) {
                &hints[..]
            } else {
                &[]
            };
            let parts = entry.data_type().children().iter().enumerate().map(|(index, part)| {
                let part = field(part, hints.get(index).map(|hint| &**hint), choices);
                if index == 0 { part.with_nullable(false) } else { part }
            });
            let name = item_hint.map_or(entry.name(), |hint| hint.name());
            Map(
                Arc::new(Field::new(name, Struct(parts.collect()), false)),
                matches!(hint, Some(Map(_, true))),
            )
        }
        (Stored::String | Stored::Binary, _) if choices.strings != Strings::AsWritten => {
            let (offsets, views) =
                if *stored == Stored::String { (Utf8, Utf8View) } else { (Binary, BinaryView) };
            match choices.strings {
                Strings::Views => views,
                Strings::Dictionaries => Dictionary(Box::new(Int32), Box::new(offsets)),
                _ => offsets,
            }
        }
        (_, Some(Dictionary(keys, values)))
            if keys.is_dictionary_key_type()
                && !matches!(stored, Stored::Null | Stored::Boolean) =>
        {
            Dictionary(keys.clone(), Box::new(refined(stored, Some(values), choices)))
        }
        _ => refined(stored, hint, choices),
    }
}

fn refined(stored: &Stored, hint: Option<&DataType>, choices: &Choices) -> DataType {
    use DataType::*;
    let usual = usual(stored, choices.int96_unit.unwrap_or(TimeUnit::Nanosecond));
    let Some(hint) = hint else { return usual };
    match (&usual, hint) {
        (Timestamp(..), Timestamp(unit, zone)) if *stored == Stored::Int96 => {
            Timestamp(choices.int96_unit.unwrap_or(*unit), zone.clone())
        }
        (Timestamp(unit, Some(_)), Timestamp(_, zone @ Some(_))) => Timestamp(*unit, zone.clone()),
        (
            Decimal128(digits, scale) | Decimal256(digits, scale),
            Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s),
        ) if (digits, scale) == (p, s) => hint.clone(),
        (Utf8, LargeUtf8 | Utf8View)
        | (Binary, LargeBinary | BinaryView)
        | (Date32 | Int64, Date64)
        | (Int64, Duration(_) | Timestamp(..))
        | (Int32, Time32(TimeUnit::Second))
        | (Interval(_), Interval(_)) => hint.clone(),
        _ => usual,
    }
}

/// The type that holds a leaf's values as they are.
pub fn usual(stored: &Stored, int96_unit: TimeUnit) -> DataType {
    let unit_of = |unit| match unit {
        schema::TimeUnit::Millis => TimeUnit::Millisecond,
        schema::TimeUnit::Micros => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    };
    match *stored {
        Stored::Null => DataType::Null,
        Stored::Boolean => DataType::Boolean,
        Stored::Int8 => DataType::Int8,
        Stored::Int16 => DataType::Int16,
        Stored::Int32 => DataType::Int32,
        Stored::Int64 => DataType::Int64,
        Stored::UInt8 => DataType::UInt8,
        Stored::UInt16 => DataType::UInt16,
        Stored::UInt32 => DataType::UInt32,
        Stored::UInt64 => DataType::UInt64,
        Stored::Float16 => DataType::Float16,
        Stored::Float32 => DataType::Float32,
        Stored::Float64 => DataType::Float64,
        Stored::Decimal { precision: precision @ ..=38, scale } => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        Stored::Decimal { precision: precision @ ..=76, scale } => {
            DataType::Decimal256(precision as u8, scale as i8)
        }
        Stored::Date => DataType::Date32,
        Stored::Time { unit: schema::TimeUnit::Millis, .. } => {
            DataType::Time32(TimeUnit::Millisecond)
        }
        Stored::Time { unit, .. } => DataType::Time64(unit_of(unit)),
        Stored::Timestamp { unit, utc } => {
            DataType::Timestamp(unit_of(unit), utc.then(|| "UTC".into()))
        }
        Stored::WideTimestamp { unit, utc } => {
            DataType::Timestamp(unit_of(unit).min(int96_unit), utc.then(|| "UTC".into()))
        }
        Stored::Int96 => DataType::Timestamp(int96_unit, None),
        Stored::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        Stored::Uuid => DataType::FixedSizeBinary(16),
        Stored::FixedBinary(width) => DataType::FixedSizeBinary(width as i32),
        Stored::String => DataType::Utf8,
        _ => DataType::Binary,
    }
}
