//! Values as the files of expected rows have them.

use marquetry::column::Value;
use serde_json::{Value as Json, json};

/// The form of `tests/write_pyarrow.py`, in which floats are their bits.
pub fn to_json(value: Value<'_>) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Boolean(value) => json!(value),
        Value::Int(value) => json!(value),
        Value::UInt(value) => json!(value),
        Value::Float32(value) => json!(format!("{:08x}", value.to_bits())),
        Value::Float64(value) => json!(format!("{:016x}", value.to_bits())),
        Value::List(items) | Value::Map(items) => items.map(to_json).collect(),
        Value::Struct(row) => row.iter().map(|(name, value)| (name, to_json(value))).collect(),
        other => json!(other.to_string()),
    }
}
