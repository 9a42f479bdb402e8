//! Logical type annotations, and their two encodings in the footer: `LogicalType` and the legacy
//! `ConvertedType`.

use std::sync::Arc;

use crate::base::sizes::narrow;
use marquetry_format::{
    self as format, ConvertedType, Empty, LogicalType as Stored, SchemaElement,
};

/// The largest supported decimal precision. A file may claim billions of digits, which could not
/// usefully be printed.
pub(super) const MOST_DIGITS: u32 = 10_000;

/// Returns the fewest bytes that hold every decimal of this precision, including the sign bit.
pub(super) fn decimal_bytes(precision: u32) -> usize {
    narrow(((f64::from(precision) * std::f64::consts::LOG2_10 + 1.0) / 8.0).ceil() as u64)
}

/// The unit of a time or a timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

impl TimeUnit {
    /// Returns the number of nanoseconds in one unit.
    pub fn nanos(self) -> i64 {
        match self {
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }
}

/// The algorithm that interpolates a geography's edges, as a value of the format's
/// `EdgeInterpolationAlgorithm` enum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct EdgeAlgorithm(pub i32);

/// A node's annotation, which says how to interpret the stored values. Legacy converted types are
/// mapped to logical types on reading.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the format's parameters, under its names")]
pub enum LogicalType {
    /// UTF-8 text.
    String,
    /// The name of an enum's member, as text.
    Enum,
    /// A JSON document, as text.
    Json,
    /// A BSON document.
    Bson,
    /// A UUID of sixteen bytes.
    Uuid,
    /// An integer of 8, 16, 32 or 64 bits.
    Integer { bits: u8, signed: bool },
    /// A decimal of up to `precision` digits, of which the last `scale` are after the decimal
    /// point.
    Decimal { precision: u32, scale: u32 },
    /// A 16-bit float.
    Float16,
    /// Days since 1970.
    Date,
    /// Time since midnight.
    Time { unit: TimeUnit, utc: bool },
    /// Time since 1970: an instant if `utc`, and otherwise a local date and time.
    Timestamp { unit: TimeUnit, utc: bool },
    /// Months, days and milliseconds.
    Interval,
    /// Always null. The format calls this type `UNKNOWN`.
    Null,
    /// A group that is a list.
    List,
    /// A group that is a map.
    Map,
    /// A legacy annotation for a map, or for a map's entries.
    MapKeyValue,
    /// A group that holds semi-structured values.
    Variant { version: Option<i8> },
    /// A geometry on a plane, in WKB.
    Geometry { crs: Option<String> },
    /// A geometry on the Earth's surface, in WKB.
    Geography { crs: Option<String>, algorithm: Option<EdgeAlgorithm> },
    /// A group that refers to a file, or holds one.
    File,
    /// An annotation that this version does not know. The node is read as if it had no annotation.
    /// A writer that is given the node's field writes the annotation back.
    Unrecognized,
}

/// The logical type of each converted type. `DECIMAL` is absent because it also needs a precision
/// and a scale.
const CONVERTED: [(ConvertedType, LogicalType); 21] = {
    use {ConvertedType as C, LogicalType as L, TimeUnit::*};
    [
        (C::UTF8, L::String),
        (C::MAP, L::Map),
        (C::MAP_KEY_VALUE, L::MapKeyValue),
        (C::LIST, L::List),
        (C::ENUM, L::Enum),
        (C::DATE, L::Date),
        (C::TIME_MILLIS, L::Time { unit: Millis, utc: true }),
        (C::TIME_MICROS, L::Time { unit: Micros, utc: true }),
        (C::TIMESTAMP_MILLIS, L::Timestamp { unit: Millis, utc: true }),
        (C::TIMESTAMP_MICROS, L::Timestamp { unit: Micros, utc: true }),
        (C::UINT_8, L::Integer { bits: 8, signed: false }),
        (C::UINT_16, L::Integer { bits: 16, signed: false }),
        (C::UINT_32, L::Integer { bits: 32, signed: false }),
        (C::UINT_64, L::Integer { bits: 64, signed: false }),
        (C::INT_8, L::Integer { bits: 8, signed: true }),
        (C::INT_16, L::Integer { bits: 16, signed: true }),
        (C::INT_32, L::Integer { bits: 32, signed: true }),
        (C::INT_64, L::Integer { bits: 64, signed: true }),
        (C::JSON, L::Json),
        (C::BSON, L::Bson),
        (C::INTERVAL, L::Interval),
    ]
};

fn copy_annotation(from: SchemaElement, to: &mut SchemaElement) {
    to.logical_type = from.logical_type;
    to.converted_type = from.converted_type;
    to.precision = from.precision;
    to.scale = from.scale;
}

impl LogicalType {
    /// Reads the annotation of `element`. A known logical type takes precedence over the converted
    /// type.
    pub(super) fn read(element: &SchemaElement) -> Option<Self> {
        let converted = || match element.converted_type? {
            ConvertedType::DECIMAL => Self::decimal(element.precision?, element.scale.unwrap_or(0)),
            id => CONVERTED.into_iter().find(|entry| entry.0 == id).map(|entry| entry.1),
        };
        let annotated = element.logical_type.is_some() || element.converted_type.is_some();
        let known = match element.logical_type.as_ref().and_then(Self::from_thrift) {
            // parquet-java writes the logical type UNKNOWN alongside converted types that have no
            // logical equivalent.
            Some(Self::Null) => converted()
                .filter(|converted| matches!(converted, Self::Interval | Self::MapKeyValue))
                .or(Some(Self::Null)),
            logical => logical.or_else(converted),
        };
        annotated.then(|| known.unwrap_or(Self::Unrecognized))
    }

    /// Serializes the annotation of `element` as Thrift if this version does not know the
    /// annotation, so that a writer can preserve it.
    pub(super) fn keep_unknown(element: &SchemaElement) -> Option<Arc<[u8]>> {
        let is_unknown = match &element.logical_type {
            // An empty union or an invalid decimal is malformed, not a type from a later version.
            Some(Stored::Unrecognized(0, _) | Stored::Decimal(_)) => false,
            Some(stored) => Self::from_thrift(stored).is_none(),
            None => element.converted_type.is_some_and(|id| id.0 > ConvertedType::INTERVAL.0),
        };
        is_unknown.then(|| {
            let mut annotation = SchemaElement::default();
            copy_annotation(element.clone(), &mut annotation);
            let mut bytes = Vec::new();
            format::encode(&annotation, &mut bytes).ok().map(|()| bytes.into())
        })?
    }

    /// Copies to `element` an annotation that [`Self::keep_unknown`] serialized.
    pub(super) fn restore_unknown(kept: &[u8], element: &mut SchemaElement) {
        if let Ok((annotation, _)) = format::decode(kept) {
            copy_annotation(annotation, element);
        }
    }

    fn decimal(precision: i32, scale: i32) -> Option<Self> {
        Some(Self::Decimal { precision: precision.try_into().ok()?, scale: scale.try_into().ok()? })
    }

    fn from_thrift(stored: &Stored) -> Option<Self> {
        let unit = |time: &format::TimeType| match time.unit {
            format::TimeUnit::Millis(_) => Some(TimeUnit::Millis),
            format::TimeUnit::Micros(_) => Some(TimeUnit::Micros),
            format::TimeUnit::Nanos(_) => Some(TimeUnit::Nanos),
            _ => None,
        };
        Some(match stored {
            Stored::String(_) => Self::String,
            Stored::Map(_) => Self::Map,
            Stored::List(_) => Self::List,
            Stored::Enum(_) => Self::Enum,
            Stored::Decimal(decimal) => Self::decimal(decimal.precision, decimal.scale)?,
            Stored::Date(_) => Self::Date,
            Stored::Time(time) => Self::Time { unit: unit(time)?, utc: time.is_adjusted_to_utc },
            Stored::Timestamp(time) => {
                Self::Timestamp { unit: unit(time)?, utc: time.is_adjusted_to_utc }
            }
            Stored::Integer(int) => {
                Self::Integer { bits: int.bit_width as u8, signed: int.is_signed }
            }
            Stored::Null(_) => Self::Null,
            Stored::Json(_) => Self::Json,
            Stored::Bson(_) => Self::Bson,
            Stored::Uuid(_) => Self::Uuid,
            Stored::Float16(_) => Self::Float16,
            Stored::Variant(variant) => Self::Variant { version: variant.specification_version },
            Stored::Geometry(geo) => Self::Geometry { crs: geo.crs.clone() },
            Stored::Geography(geo) => Self::Geography {
                crs: geo.crs.clone(),
                algorithm: geo.algorithm.map(|algorithm| EdgeAlgorithm(algorithm.0)),
            },
            Stored::File(_) => Self::File,
            _ => return None,
        })
    }

    /// Sets both the logical and the converted type, since old readers know only the converted
    /// type.
    pub(super) fn write(&self, element: &mut SchemaElement) {
        let mut converted = self.clone();
        // The format asks for local times to get the same converted type as UTC times.
        if let Self::Time { utc, .. } | Self::Timestamp { utc, .. } = &mut converted {
            *utc = true;
        }
        element.converted_type =
            CONVERTED.into_iter().find(|entry| entry.1 == converted).map(|entry| entry.0);
        // The converted timestamp types are valid only for INT64.
        let is_wide = element.physical_type == Some(format::Type::FIXED_LEN_BYTE_ARRAY);
        if is_wide && matches!(self, Self::Timestamp { .. }) {
            element.converted_type = None;
        }
        let time = |unit, is_adjusted_to_utc| {
            let unit = match unit {
                TimeUnit::Millis => format::TimeUnit::Millis(Empty {}),
                TimeUnit::Micros => format::TimeUnit::Micros(Empty {}),
                TimeUnit::Nanos => format::TimeUnit::Nanos(Empty {}),
            };
            format::TimeType { is_adjusted_to_utc, unit }
        };
        element.logical_type = Some(match self.clone() {
            Self::String => Stored::String(Empty {}),
            Self::Enum => Stored::Enum(Empty {}),
            Self::Json => Stored::Json(Empty {}),
            Self::Bson => Stored::Bson(Empty {}),
            Self::Uuid => Stored::Uuid(Empty {}),
            Self::Integer { bits, signed } => {
                Stored::Integer(format::IntType { bit_width: bits as i8, is_signed: signed })
            }
            Self::Decimal { precision, scale } => {
                let precision = precision as i32;
                let scale = scale as i32;
                element.converted_type = Some(ConvertedType::DECIMAL);
                element.precision = Some(precision);
                element.scale = Some(scale);
                Stored::Decimal(format::DecimalType { scale, precision })
            }
            Self::Float16 => Stored::Float16(Empty {}),
            Self::Date => Stored::Date(Empty {}),
            Self::Time { unit, utc } => Stored::Time(time(unit, utc)),
            Self::Timestamp { unit, utc } => Stored::Timestamp(time(unit, utc)),
            Self::Null => Stored::Null(Empty {}),
            Self::List => Stored::List(Empty {}),
            Self::Map => Stored::Map(Empty {}),
            Self::Variant { version } => {
                Stored::Variant(format::VariantType { specification_version: version })
            }
            Self::Geometry { crs } => Stored::Geometry(format::GeometryType { crs }),
            Self::Geography { crs, algorithm } => Stored::Geography(format::GeographyType {
                crs,
                algorithm: algorithm
                    .map(|algorithm| format::EdgeInterpolationAlgorithm(algorithm.0)),
            }),
            Self::File => Stored::File(Empty {}),
            Self::Interval | Self::MapKeyValue | Self::Unrecognized => return,
        });
    }
}
