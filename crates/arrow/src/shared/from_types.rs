//! Choosing how Arrow types are stored.

use std::sync::Arc;

use marquetry::Result;
use marquetry::schema::{self, DataType as Stored, LogicalType};

use super::arrow_schema::{DataType, Field, TimeUnit};
use super::to_types::item_of;
use super::{EXTENSION_KEY, FIELD_ID_KEY, unfit};

/// `leaf` gives the type of everything that is not nested.
pub fn field(arrow: &Field, leaf: fn(&DataType) -> Result<Stored>) -> Result<schema::Field> {
    let data_type = data_type(arrow.data_type(), leaf)
        .map_err(|error| unfit(format_args!("{}: {error}", arrow.name())))?;
    let new = |data_type| schema::Field::new(&**arrow.name(), data_type, arrow.is_nullable());
    let field = match (arrow.metadata().get(EXTENSION_KEY).map(|name| &**name), data_type) {
        (Some("arrow.uuid"), Stored::FixedBinary(16)) => new(Stored::Uuid),
        (Some("arrow.json"), Stored::String) => {
            new(Stored::String).with_logical_type(LogicalType::Json)
        }
        (Some("arrow.parquet.variant"), group @ Stored::Struct(_)) => {
            new(group).with_logical_type(LogicalType::Variant { version: Some(1) })
        }
        #[cfg(feature = "geometry")]
        (Some("geoarrow.wkb"), Stored::Binary) => {
            let details = arrow.metadata().get(super::EXTENSION_METADATA_KEY);
            let annotation = marquetry::geometry::from_geoarrow(details.map_or("", |text| text));
            let annotation = annotation.map_err(|error| super::within(arrow.name(), &error))?;
            new(Stored::Binary).with_logical_type(annotation)
        }
        (_, Stored::Null) => schema::Field::new(&**arrow.name(), Stored::Null, true),
        (_, other) => new(other),
    };
    Ok(arrow
        .metadata()
        .get(FIELD_ID_KEY)
        .and_then(|id| id.parse().ok())
        .into_iter()
        .fold(field, schema::Field::with_id))
}

fn data_type(arrow: &DataType, leaf: fn(&DataType) -> Result<Stored>) -> Result<Stored> {
    Ok(match (arrow, item_of(arrow)) {
        (DataType::Struct(members), _) => {
            Stored::Struct(members.iter().map(|member| field(member, leaf)).collect::<Result<_>>()?)
        }
        (DataType::Map(entry, _), _) => Stored::Map(Arc::new(field(entry, leaf)?)),
        (_, Some(item)) => Stored::List(Arc::new(field(item, leaf)?)),
        (DataType::Dictionary(_, values), _) => data_type(values, leaf)?,
        (DataType::RunEndEncoded(_, values), _) => data_type(values.data_type(), leaf)?,
        _ => leaf(arrow)?,
    })
}

/// Whether arrow-rs stores the type as a bare integer, because the format lacks its unit.
pub fn is_bare_in_arrow_rs(arrow: &DataType) -> bool {
    use DataType::*;
    matches!(arrow, Timestamp(TimeUnit::Second, _) | Time32(TimeUnit::Second) | Date64)
}

pub fn stored_leaf_like_arrow_rs(arrow: &DataType) -> Result<Stored> {
    match arrow.primitive_width() {
        Some(4) if is_bare_in_arrow_rs(arrow) => Ok(Stored::Int32),
        _ if is_bare_in_arrow_rs(arrow) => Ok(Stored::Int64),
        _ => stored_leaf(arrow),
    }
}

pub fn stored_leaf(arrow: &DataType) -> Result<Stored> {
    // The format has no unit of seconds.
    let unit_of = |unit: &TimeUnit| match unit {
        TimeUnit::Second | TimeUnit::Millisecond => schema::TimeUnit::Millis,
        TimeUnit::Microsecond => schema::TimeUnit::Micros,
        TimeUnit::Nanosecond => schema::TimeUnit::Nanos,
    };
    use DataType::*;
    Ok(match arrow {
        Null => Stored::Null,
        Boolean => Stored::Boolean,
        Int8 => Stored::Int8,
        Int16 => Stored::Int16,
        Int32 => Stored::Int32,
        Int64 | Duration(_) => Stored::Int64,
        UInt8 => Stored::UInt8,
        UInt16 => Stored::UInt16,
        UInt32 => Stored::UInt32,
        UInt64 => Stored::UInt64,
        Float16 => Stored::Float16,
        Float32 => Stored::Float32,
        Float64 => Stored::Float64,
        &(Decimal32(digits, scale @ 0..)
        | Decimal64(digits, scale @ 0..)
        | Decimal128(digits, scale @ 0..)
        | Decimal256(digits, scale @ 0..)) => {
            Stored::Decimal { precision: digits.into(), scale: scale as u32 }
        }
        Date32 | Date64 => Stored::Date,
        Time32(unit) | Time64(unit) => Stored::Time { unit: unit_of(unit), utc: false },
        Timestamp(unit, zone) => Stored::Timestamp {
            unit: unit_of(unit),
            utc: zone.as_ref().is_some_and(|zone| !zone.is_empty()),
        },
        Interval(_) => Stored::Interval,
        Utf8 | LargeUtf8 | Utf8View => Stored::String,
        Binary | LargeBinary | BinaryView => Stored::Binary,
        &FixedSizeBinary(width @ 1..) => Stored::FixedBinary(width as usize),
        _ => return Err(unfit(format_args!("Parquet cannot hold {arrow}"))),
    })
}
