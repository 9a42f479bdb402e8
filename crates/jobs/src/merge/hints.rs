//! Matches the hints of an `ARROW:schema` to the fields of a Parquet schema, and keeps that key true
//! while a file is written.

use std::collections::HashMap;

use marquetry::metadata::KeyValue;
use marquetry::schema::{DataType, Field, Schema, TimeUnit};
use marquetry::write::{FooterDraft, WriteOptions};
use marquetry_footer::arrow::ipc::{self, Type};
use marquetry_footer::arrow::{ArrowSchema, Hint, KEY};

/// Has a writer of `schema` keep the `ARROW:schema` among `options` true. The options that a job gives
/// already do, so this is for when you copy that key from one file to another yourself.
///
/// The key's copy of the other footer keys then follows `remove_key_value` and `replace_key_value`, and
/// a dictionary's 8-bit or 16-bit keys are widened if the file has too many distinct values for them.
pub fn maintain_arrow_schema(mut options: WriteOptions, schema: &Schema) -> WriteOptions {
    let stored = options.declared_key_values().iter().rfind(|entry| entry.key() == KEY.as_bytes());
    let mut dictionaries = Vec::new();
    if let Some(mut hints) = stored.and_then(KeyValue::value).and_then(ArrowSchema::parse) {
        visit_hints(&mut hints.fields, schema.fields(), &mut |field, hint| {
            let keys = hint.keys.filter(|_| !field.data_type().is_nested());
            dictionaries.extend(keys.map(|keys| (field.leaves().start, keys)));
        });
    }
    for (leaf, keys) in dictionaries {
        let bits = keys.bits.unsigned_abs().saturating_sub(keys.signed.into());
        options = options.leaf(leaf, move |column| column.read_as_dictionary(bits));
    }
    options.edit_footer(KEY, updated_arrow_schema)
}

fn updated_arrow_schema(footer: &FooterDraft<'_>) -> Option<Vec<u8>> {
    let original = ArrowSchema::parse(footer.key_value(KEY)?)?;
    let mut hints = original.clone();
    for key in footer.changed_keys().filter(|&key| key != KEY.as_bytes()) {
        hints.set_entry(key, footer.key_value(key));
    }
    visit_hints(&mut hints.fields, footer.schema().fields(), &mut |field, hint| {
        if let Some(keys) = hint.keys.as_mut().filter(|_| footer.outgrew_keys(field.leaves().start))
        {
            // The sign stays, since Polars refuses a nested Enum whose keys are signed.
            keys.bits = 32;
        }
    });
    (hints != original).then(|| hints.to_text())
}

/// For each of a struct's `fields`, its position among `hints`. The nth field of a name gets the nth
/// hint of that name.
pub(super) fn positions(fields: &[Field], hints: &[Hint]) -> Vec<Option<usize>> {
    if fields.iter().map(Field::name).eq(hints.iter().map(|hint| &*hint.name)) {
        return (0..fields.len()).map(Some).collect();
    }
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    for (position, hint) in hints.iter().enumerate().rev() {
        by_name.entry(&hint.name).or_default().push(position);
    }
    fields.iter().map(|field| by_name.get_mut(field.name())?.pop()).collect()
}

/// Calls `visit` for each of `fields`, at any depth, that has a hint. Parents come first.
pub(super) fn visit_hints(
    hints: &mut [Hint],
    fields: &[Field],
    visit: &mut impl FnMut(&Field, &mut Hint),
) {
    for (field, position) in fields.iter().zip(positions(fields, hints)) {
        if let Some(position) = position {
            visit_field(&mut hints[position], field, visit);
        }
    }
}

fn visit_field(hint: &mut Hint, field: &Field, visit: &mut impl FnMut(&Field, &mut Hint)) {
    if let (Some(Type::RunEndEncoded(_)), [_, values]) = (&hint.data_type, &mut hint.children[..]) {
        return visit_field(values, field, visit);
    }
    visit(field, hint);
    match (field.data_type(), &mut hint.children[..]) {
        (DataType::Struct(members), hints) => visit_hints(hints, members, visit),
        (DataType::List(item), [hint]) => visit_field(hint, item, visit),
        // Keys and values go by position, whatever they are called.
        (DataType::Map(entry), [hint]) => {
            for (part, hint) in entry.data_type().children().iter().zip(&mut hint.children) {
                visit_field(hint, part, visit);
            }
        }
        _ => {}
    }
}

/// A hint for `field` that has no type and no children yet.
pub(super) fn blank_hint(field: &Field) -> Hint {
    Hint { name: field.name().into(), nullable: field.is_nullable(), ..Hint::default() }
}

/// A hint with the type that Arrow's readers give `field` when they have none. It has no children yet.
pub(super) fn plain_hint(field: &Field) -> Hint {
    Hint { data_type: Some(plain_type(field.data_type())), ..blank_hint(field) }
}

fn plain_type(data_type: &DataType) -> Type {
    use DataType::*;
    let bit_width = 8 * data_type.width().unwrap_or(0) as i32;
    let int = |is_signed| Type::Int(ipc::Int { bit_width, is_signed }.into());
    let float = |precision| Type::FloatingPoint(ipc::FloatingPoint { precision }.into());
    let timestamp = |unit, utc: bool| {
        Type::Timestamp(ipc::Timestamp { unit, timezone: utc.then(|| "UTC".into()) }.into())
    };
    let unit_of = |unit| match unit {
        TimeUnit::Millis => ipc::TimeUnit::Millisecond,
        TimeUnit::Micros => ipc::TimeUnit::Microsecond,
        _ => ipc::TimeUnit::Nanosecond,
    };
    match *data_type {
        Null => Type::Null(Box::default()),
        Boolean => Type::Bool(Box::default()),
        Int8 | Int16 | Int32 | Int64 => int(true),
        UInt8 | UInt16 | UInt32 | UInt64 => int(false),
        Float16 => float(ipc::Precision::Half),
        Float32 => float(ipc::Precision::Single),
        Float64 => float(ipc::Precision::Double),
        Decimal { precision: precision @ ..=76, scale } => Type::Decimal(
            ipc::Decimal { precision: precision as i32, scale: scale as i32, bit_width }.into(),
        ),
        Date => Type::Date(ipc::Date { unit: ipc::DateUnit::Day }.into()),
        Time { unit, .. } => Type::Time(ipc::Time { unit: unit_of(unit), bit_width }.into()),
        Timestamp { unit, utc } | WideTimestamp { unit, utc } => timestamp(unit_of(unit), utc),
        Int96 => timestamp(ipc::TimeUnit::Nanosecond, false),
        Interval | Uuid | FixedBinary(_) => {
            Type::FixedSizeBinary(ipc::FixedSizeBinary { byte_width: bit_width / 8 }.into())
        }
        String => Type::Utf8(Box::default()),
        List(_) => Type::List(Box::default()),
        Map(_) => Type::Map(Box::default()),
        Struct(_) => Type::Struct(Box::default()),
        _ => Type::Binary(Box::default()),
    }
}

/// The time zone of a hint that is a timestamp.
pub(super) fn time_zone(hint: &mut Hint) -> Option<&mut Option<String>> {
    match &mut hint.data_type {
        Some(Type::Timestamp(timestamp)) => Some(&mut timestamp.timezone),
        _ => None,
    }
}
