//! The `ARROW:schema` key: an IPC schema message in base 64.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use marquetry::Result;
use marquetry::metadata::{FileMetaData, KeyValue};
use marquetry::types::PhysicalType;
use marquetry::write::FooterDraft;

use super::arrow_ipc::writer::StreamWriter;
use super::arrow_ipc::{self as ipc, Type};
use super::arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use super::unfit;

pub const KEY: &str = "ARROW:schema";

/// It only refines types, so a damaged one is ignored, and so is each field of it that Arrow does
/// not know or that the file contradicts.
pub fn read(metadata: &FileMetaData) -> Option<Schema> {
    let bytes = STANDARD.decode(metadata.key_value(KEY)?).ok()?;
    let with_length = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes);
    let schema = ipc::root_as_message(with_length.get(4..)?).ok()?.header_as_schema()?;
    let fields = schema.fields()?.iter().map(|stored| field(stored, metadata));
    let fields = fields.map(|field| without_false_size(field, metadata));
    let entries = entries(schema.custom_metadata().into_iter().flatten());
    Some(Schema::new_with_metadata(Vec::from_iter(fields), entries))
}

fn without_false_order(field: Field, metadata: &FileMetaData) -> Field {
    use DataType::*;
    let Dictionary(_, values) = field.data_type() else { return field };
    let stored_as = match **values {
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => PhysicalType::ByteArray,
        // Writers treat all types of a fixed width alike.
        _ => PhysicalType::Int64,
    };
    if metadata.keeps_dictionary_order(stored_as) {
        field
    } else {
        field.with_dict_is_ordered(false)
    }
}

fn entries<'a>(stored: impl Iterator<Item = ipc::KeyValue<'a>>) -> HashMap<String, String> {
    stored.filter_map(|entry| Some((entry.key()?.to_owned(), entry.value()?.to_owned()))).collect()
}

/// Arrow's own conversion refuses a whole schema, or panics, for one type that it does not know. So
/// it gets only the leaves that it does know. Any other becomes the null type, which refines nothing.
fn field(stored: ipc::Field<'_>, metadata: &FileMetaData) -> Field {
    let name = stored.name().unwrap_or_default();
    if is_known_leaf(stored) == Some(true) {
        return without_false_order(stored.into(), metadata);
    }
    let children = stored.children().into_iter().flatten();
    let children = Vec::from_iter(children.map(|child| Arc::new(field(child, metadata))));
    let data_type = match (stored.type_type(), &children[..]) {
        (Type::Struct_, _) => DataType::Struct(children.into()),
        (Type::List, [item]) => DataType::List(item.clone()),
        (Type::LargeList, [item]) => DataType::LargeList(item.clone()),
        (Type::ListView, [item]) => DataType::ListView(item.clone()),
        (Type::LargeListView, [item]) => DataType::LargeListView(item.clone()),
        (Type::FixedSizeList, [item]) if let Some(list) = stored.type_as_fixed_size_list() => {
            DataType::FixedSizeList(item.clone(), list.listSize())
        }
        (Type::Map, [entry]) if let Some(map) = stored.type_as_map() => {
            DataType::Map(entry.clone(), map.keysSorted())
        }
        (Type::RunEndEncoded, [_, values]) => values.data_type().clone(),
        _ => return Field::new(name, DataType::Null, true),
    };
    Field::new(name, data_type, stored.nullable())
        .with_metadata(entries(stored.custom_metadata().into_iter().flatten()))
}

fn is_known_leaf(stored: ipc::Field<'_>) -> Option<bool> {
    let is_integer = |integer: ipc::Int<'_>| matches!(integer.bitWidth(), 8 | 16 | 32 | 64);
    if let Some(dictionary) = stored.dictionary()
        && !is_integer(dictionary.indexType()?)
    {
        return Some(false);
    }
    Some(match stored.type_type() {
        Type::Null | Type::Bool | Type::Utf8 | Type::LargeUtf8 | Type::Utf8View => true,
        Type::Binary | Type::LargeBinary | Type::BinaryView => true,
        Type::Int => is_integer(stored.type_as_int()?),
        Type::FloatingPoint => {
            stored.type_as_floating_point()?.precision().variant_name().is_some()
        }
        Type::FixedSizeBinary => stored.type_as_fixed_size_binary()?.byteWidth() >= 0,
        Type::Date => stored.type_as_date()?.unit().variant_name().is_some(),
        Type::Timestamp => stored.type_as_timestamp()?.unit().variant_name().is_some(),
        Type::Duration => stored.type_as_duration()?.unit().variant_name().is_some(),
        Type::Interval => stored.type_as_interval()?.unit().variant_name().is_some(),
        Type::Time => {
            let time = stored.type_as_time()?;
            matches!((time.bitWidth(), time.unit().0), (32, 0 | 1) | (64, 2 | 3))
        }
        Type::Decimal => {
            let decimal = stored.type_as_decimal()?;
            matches!(decimal.bitWidth(), 32 | 64 | 128 | 256)
                && u8::try_from(decimal.precision()).is_ok()
                && i8::try_from(decimal.scale()).is_ok()
        }
        _ => false,
    })
}

/// Makes a plain list of one whose fixed size the footer's counts rule out.
fn without_false_size(hint: Field, metadata: &FileMetaData) -> Field {
    let DataType::FixedSizeList(item, size) = hint.data_type() else { return hint };
    let schema = metadata.schema();
    let Some(&position) = schema.fields().positions(hint.name()).first() else { return hint };
    let leaf = &schema.columns()[schema.fields()[position].leaves().start];
    let mut chunks = metadata.row_groups().filter_map(|group| group.column(leaf.index()).ok());
    // A null list has one entry, and any other has one for each item.
    let extra_per_list = u64::try_from(*size).unwrap_or(0).saturating_sub(1);
    let is_possible = leaf.max_repetition_level() > 1
        // Its counts may need a key, and it may not be read at all.
        || metadata.is_leaf_encrypted(leaf.index())
        || chunks.all(|chunk| {
            let rows = chunk.row_group().num_rows();
            let extra = chunk.num_values() - rows;
            extra.is_multiple_of(extra_per_list) && extra <= rows.saturating_mul(extra_per_list)
        });
    if is_possible { hint } else { hint.clone().with_data_type(DataType::List(item.clone())) }
}

pub fn write(schema: &Schema) -> Result<KeyValue> {
    let writer = StreamWriter::try_new(Vec::new(), schema).map_err(unfit)?;
    Ok(KeyValue::new(KEY, Some(STANDARD.encode(writer.get_ref()).into())))
}

/// The stored form of `original`, if it has to change to match the footer's other keys or the data that
/// was written. `leaves` is the Parquet schema that `original` converts to.
pub fn updated(
    original: &Schema,
    leaves: &marquetry::schema::Schema,
    footer: &FooterDraft<'_>,
) -> Option<Vec<u8>> {
    // The file has other leaves than that schema if the caller has shredded a Variant.
    let outgrew_keys = |leaf: usize| {
        let written = footer.schema().column(leaves.columns()[leaf].path());
        footer.outgrew_keys(written.map_or(leaf, |written| written.index()))
    };
    let mut metadata = original.metadata().clone();
    for key in footer.changed_keys().flat_map(str::from_utf8).filter(|&key| key != KEY) {
        // Arrow's metadata is text.
        match footer.key_value(key).and_then(|value| str::from_utf8(value).ok()) {
            Some(value) => metadata.insert(key.to_owned(), value.to_owned()),
            None => metadata.remove(key),
        };
    }
    let fields = map_dictionaries(original.fields(), &mut 0, &mut |leaf, keys, _| match keys {
        _ if !outgrew_keys(leaf) => keys.clone(),
        // The sign stays, since Polars refuses a nested Enum whose keys are signed.
        DataType::UInt8 | DataType::UInt16 => DataType::UInt32,
        _ => DataType::Int32,
    });
    let updated = Schema::new_with_metadata(fields, metadata);
    // The caller may have removed the key, or stored a schema of their own.
    if updated == *original || footer.key_value(KEY) != write(original).ok()?.value() {
        return None;
    }
    write(&updated).ok()?.value().map(<[u8]>::to_vec)
}

/// The same `fields`, with the key type that `change` returns for each leaf that is a dictionary. It is
/// given the leaf's index, counted on from `next_leaf`, its key type, and whether it is ordered.
pub fn map_dictionaries(
    fields: &[FieldRef],
    next_leaf: &mut usize,
    change: &mut impl FnMut(usize, &DataType, bool) -> DataType,
) -> Fields {
    let map = |field: &FieldRef| {
        let data_type = map_type(field, field.data_type(), next_leaf, change);
        Field::clone(field).with_data_type(data_type)
    };
    fields.iter().map(map).collect()
}

fn map_type(
    field: &Field,
    data_type: &DataType,
    next_leaf: &mut usize,
    change: &mut impl FnMut(usize, &DataType, bool) -> DataType,
) -> DataType {
    use DataType::*;
    let mut child =
        |child| map_dictionaries(std::slice::from_ref(child), next_leaf, change)[0].clone();
    match data_type {
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        FixedSizeList(item, size) => FixedSizeList(child(item), *size),
        Map(entry, is_sorted) => Map(child(entry), *is_sorted),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), child(values)),
        Struct(members) => Struct(map_dictionaries(members, next_leaf, change)),
        Dictionary(keys, values) => {
            let is_ordered = field.dict_is_ordered() == Some(true);
            let keys = if values.is_nested() {
                *keys.clone()
            } else {
                change(*next_leaf, keys, is_ordered)
            };
            Dictionary(keys.into(), map_type(field, values, next_leaf, change).into())
        }
        leaf => {
            *next_leaf += 1;
            leaf.clone()
        }
    }
}
