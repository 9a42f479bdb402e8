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
    write_members(fields, row.iter(), binary_as_string, out)
}

pub fn write_value(value: Value<'_>, binary_as_string: bool, out: &mut impl Write) -> Result<()> {
    write_field(None, value, binary_as_string, out)
}

pub fn write_object<'a>(
    members: impl Iterator<Item = (&'a str, Value<'a>)>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    write_members(&[], members, binary_as_string, out)
}

/// There are no `fields` if the annotations are not known.
fn write_members<'a>(
    fields: &[Field],
    members: impl Iterator<Item = (&'a str, Value<'a>)>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    write_all(b"{}", members.enumerate(), out, |(index, (name, value)), out| {
        write_string(name, out)?;
        out.write_all(b":")?;
        write_field(fields.get(index), value, binary_as_string, out)
    })
}

fn write_field(
    field: Option<&Field>,
    value: Value<'_>,
    binary_as_string: bool,
    out: &mut impl Write,
) -> Result<()> {
    let is_json =
        || matches!(field.and_then(Field::logical_type), Some(LogicalType::Variant { .. }));
    match value {
        Value::Null | Value::Boolean(_) | Value::Int(_) | Value::UInt(_) => write!(out, "{value}"),
        Value::Float16(number) if number.to_f32().is_finite() => write!(out, "{value}"),
        Value::Float32(number) if number.is_finite() => write!(out, "{value}"),
        Value::Float64(number) if number.is_finite() => write!(out, "{value}"),
        Value::String(json) if is_json() => out.write_all(json.as_bytes()),
        Value::String(text) => write_string(text, out),
        Value::Binary(bytes) if binary_as_string => {
            write_string(&String::from_utf8_lossy(bytes), out)
        }
        Value::Interval(span) => write!(
            out,
            r#"{{"months":{},"days":{},"millis":{}}}"#,
            span.months, span.days, span.millis
        ),
        Value::Struct(row) => write_row(children(field), row, binary_as_string, out),
        Value::List(items) => write_all(b"[]", items, out, |item, out| {
            write_field(children(field).first(), item, binary_as_string, out)
        }),
        Value::Map(entries) => write_all(b"[]", entries, out, |entry, out| match entry {
            Value::Struct(entry) => {
                let named = ["key", "value"].into_iter().zip(entry.iter().map(|part| part.1));
                write_members(children(children(field).first()), named, binary_as_string, out)
            }
            other => write_value(other, binary_as_string, out),
        }),
        _ => write!(out, "\"{value}\""),
    }
}

fn children(field: Option<&Field>) -> &[Field] {
    field.map_or(&[], |field| field.data_type().children())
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
