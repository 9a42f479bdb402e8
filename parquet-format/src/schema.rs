//! Types and the schema tree.

enums! {
    /// How a leaf's values are stored.
    enum Type {
        0: BOOLEAN, 1: INT32, 2: INT64, 3: INT96, 4: FLOAT, 5: DOUBLE, 6: BYTE_ARRAY,
        7: FIXED_LEN_BYTE_ARRAY,
    }

    /// The annotations that came before [`LogicalType`].
    enum ConvertedType {
        0: UTF8, 1: MAP, 2: MAP_KEY_VALUE, 3: LIST, 4: ENUM, 5: DECIMAL, 6: DATE, 7: TIME_MILLIS,
        8: TIME_MICROS, 9: TIMESTAMP_MILLIS, 10: TIMESTAMP_MICROS, 11: UINT_8, 12: UINT_16,
        13: UINT_32, 14: UINT_64, 15: INT_8, 16: INT_16, 17: INT_32, 18: INT_64, 19: JSON, 20: BSON,
        21: INTERVAL,
    }

    /// How often a field occurs in its parent.
    enum FieldRepetitionType { 0: REQUIRED, 1: OPTIONAL, 2: REPEATED, }

    /// The path that joins two points of a geography.
    enum EdgeInterpolationAlgorithm { 0: SPHERICAL, 1: VINCENTY, 2: THOMAS, 3: ANDOYER, 4: KARNEY, }
}

unions! {
    /// The tick of a time or timestamp.
    union TimeUnit { 1: Millis(Empty), 2: Micros(Empty), 3: Nanos(Empty), }

    /// What stored values mean.
    union LogicalType {
        1: String(Empty),
        2: Map(Empty),
        3: List(Empty),
        4: Enum(Empty),
        5: Decimal(DecimalType),
        6: Date(Empty),
        7: Time(TimeType),
        8: Timestamp(TimeType),
        10: Integer(IntType),
        11: Null(Empty),
        12: Json(Empty),
        13: Bson(Empty),
        14: Uuid(Empty),
        15: Float16(Empty),
        16: Variant(VariantType),
        17: Geometry(GeometryType),
        18: Geography(GeographyType),
        19: File(Empty),
    }
}

structs! {
    /// Stands for each of the format's structures that have no fields.
    struct Empty {}

    /// The digits of a decimal.
    struct DecimalType {
        1: required scale: i32,
        2: required precision: i32,
    }

    /// The parameters of a time, and equally of a timestamp.
    struct TimeType {
        1: required is_adjusted_to_utc: bool,
        2: required unit: TimeUnit,
    }

    /// The width and sign of an integer.
    struct IntType {
        1: required bit_width: i8,
        2: required is_signed: bool,
    }

    /// The version of a Variant's encoding.
    struct VariantType {
        1: optional specification_version: i8,
    }

    /// The coordinate system of planar shapes.
    struct GeometryType {
        1: optional crs: String,
    }

    /// The coordinate system and edges of shapes on a globe.
    struct GeographyType {
        1: optional crs: String,
        2: optional algorithm: EdgeInterpolationAlgorithm,
    }

    /// One node of the schema, which the footer lists depth first.
    struct SchemaElement {
        1: optional physical_type: Type,
        2: optional type_length: i32,
        3: optional repetition_type: FieldRepetitionType,
        4: required name: String,
        5: optional num_children: i32,
        6: optional converted_type: ConvertedType,
        7: optional scale: i32,
        8: optional precision: i32,
        9: optional field_id: i32,
        10: optional logical_type: LogicalType,
    }
}
