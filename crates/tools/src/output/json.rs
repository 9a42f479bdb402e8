//! JSON that loses nothing.

use std::io::{Result, Write};

use marquetry::column::{Row, Value};
use marquetry::schema::{Field, LogicalType};

/// As [`write_value`], but a string that is annotated as a Variant is JSON already.
pub fn write_row(
    fields: &[Field],
    row: Row<'_>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    write_named(fields.iter().zip(row.iter()), binary_as_string, out)
}

fn write_named<'a>(
    members: impl Iterator<Item = (&'a Field, (&'a str, Value<'a>))>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    write_all(b"{}", members, out, |(field, (name, value)), out| {
        write_string(name, out)?;
        out.write_all(b":")?;
        write_field(field, value, binary_as_string, out)
    })
}

fn write_field(
    field: &Field,
    value: Value<'_>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    let children = field.data_type().children();
    match value {
        Value::String(json)
            if matches!(field.logical_type(), Some(LogicalType::Variant { .. })) =>
        {
            out.write_all(json.as_bytes())
        }
        Value::Struct(row) => write_row(children, row, binary_as_string, out),
        Value::List(items) => write_all(b"[]", items, out, |item, out| {
            write_field(&children[0], item, binary_as_string, out)
        }),
        Value::Map(entries) => write_all(b"[]", entries, out, |entry, out| match entry {
            Value::Struct(entry) => {
                let named = ["key", "value"].into_iter().zip(entry.iter().map(|part| part.1));
                let parts = children[0].data_type().children().iter().zip(named);
                write_named(parts, binary_as_string, out)
            }
            other => write_value(other, binary_as_string, out),
        }),
        other => write_value(other, binary_as_string, out),
    }
}

pub fn write_value(value: Value<'_>, binary_as_string: bool, out: &mut impl Write) -> Result<()> {
    match value {
        Value::Null | Value::Boolean(_) | Value::Int(_) | Value::UInt(_) => write!(out, "{value}"),
        Value::Float16(number) if number.to_f32().is_finite() => write!(out, "{value}"),
        Value::Float32(number) if number.is_finite() => write!(out, "{value}"),
        Value::Float64(number) if number.is_finite() => write!(out, "{value}"),
        Value::String(text) => write_string(text, out),
        Value::Binary(bytes) if binary_as_string => {
            write_string(&String::from_utf8_lossy(bytes), out)
        }
        Value::Interval(span) => write!(
            out,
            r#"{{"months":{},"days":{},"millis":{}}}"#,
            span.months, span.days, span.millis
        ),
        Value::Struct(row) => write_object(row.iter(), binary_as_string, out),
        Value::List(items) => {
            write_all(b"[]", items, out, |item, out| write_value(item, binary_as_string, out))
        }
        Value::Map(entries) => write_all(b"[]", entries, out, |entry, out| match entry {
            Value::Struct(entry) => write_object(
                ["key", "value"].into_iter().zip(entry.iter().map(|part| part.1)),
                binary_as_string,
                out,
            ),
            other => write_value(other, binary_as_string, out),
        }),
        _ => write!(out, "\"{value}\""),
    }
}

pub fn write_object<'a>(
    members: impl Iterator<Item = (&'a str, Value<'a>)>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    write_all(b"{}", members, out, |(name, value), out| {
        write_string(name, out)?;
        out.write_all(b":")?;
        write_value(value, binary_as_string, out)
    })
}

pub fn write_all<T, W: Write>(
    brackets: &[u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut W,
    write: impl Fn(T, &mut W) -> Result<()>,
) -> Result<()> {
    out.write_all(&brackets[..1])?;
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        write(item, out)?;
    }
    out.write_all(&brackets[1..])
}

fn write_string(text: &str, out: &mut impl Write) -> Result<()> {
    Ok(serde_json::to_writer(out, text)?)
}
