//! One schema for files that differ by added, missing or reordered fields.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, SchemaRef, TimeUnit};
use datafusion::error::DataFusionError;
use marquetry::error::ErrorKind;
use marquetry::{Error, ParquetFile, Result};
use marquetry_arrow::v59::ReadOptions;

/// The fields with the types that their writer gave them.
pub fn of_file(file: &ParquetFile) -> Fields {
    ReadOptions::default().file_schema(file.metadata()).fields
}

/// Options that read `schema`. As in DataFusion's reader, an INT96 timestamp loses the digits that
/// are finer than its unit there.
pub fn reading(schema: &SchemaRef) -> ReadOptions {
    ReadOptions::default().schema(schema.clone()).int96_unit(TimeUnit::Nanosecond)
}

/// Strings and bytes as views. As in DataFusion's reader, nested ones stay as they are.
pub fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

const EXTENSION_KEY: &str = "ARROW:extension:name";
const EXTENSION_DETAILS_KEY: &str = "ARROW:extension:metadata";

/// The type of a dictionary's values, or else `data_type` itself.
pub fn plain(data_type: &DataType) -> &DataType {
    if let Dictionary(_, values) = data_type { values } else { data_type }
}

pub fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        Struct(members) => members,
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            std::slice::from_ref(item)
        }
        _ => &[],
    }
}

/// `field`, with `change` applied to each of its children.
pub fn map_children(field: &FieldRef, mut change: impl FnMut(&FieldRef) -> FieldRef) -> Field {
    let data_type = match field.data_type() {
        Struct(members) => Struct(members.iter().map(change).collect()),
        List(item) => List(change(item)),
        LargeList(item) => LargeList(change(item)),
        FixedSizeList(item, len) => FixedSizeList(change(item), *len),
        Map(entry, is_sorted) => Map(change(entry), *is_sorted),
        other => other.clone(),
    };
    Field::clone(field).with_data_type(data_type)
}

/// Keeps only the marks of Variants and geometries, without which a copy would hold bare bytes.
pub fn without_metadata(field: &FieldRef) -> FieldRef {
    let is_marked = is_variant(field)
        || field.extension_type_name().is_some_and(|name| name.starts_with("geoarrow."));
    let mut bare = map_children(field, without_metadata);
    bare.metadata_mut()
        .retain(|key, _| is_marked && [EXTENSION_KEY, EXTENSION_DETAILS_KEY].contains(&&**key));
    Arc::new(bare)
}

fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.parquet.variant")
}

/// Whether `field` is a Variant, or has one at any depth.
pub fn has_variant(field: &FieldRef) -> bool {
    is_variant(field) || children(field.data_type()).iter().any(has_variant)
}

/// A field of bytes as one of text.
pub fn as_text(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        Binary => Utf8,
        LargeBinary => LargeUtf8,
        BinaryView => Utf8View,
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// The table's fields, then those that only the file has. One that either lacks is nullable.
pub fn merge(table: &Fields, file: &Fields) -> Result<Fields> {
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let mut unmatched: HashMap<_, _> = file.iter().map(|field| (field.name(), field)).collect();
    let merge = |known: &FieldRef| match unmatched.remove(known.name()) {
        Some(own) => merge_field(known, own),
        None => Ok(optional(known)),
    };
    let mut fields = table.iter().map(merge).collect::<Result<Vec<_>>>()?;
    fields.extend(file.iter().filter(|field| unmatched.contains_key(field.name())).map(optional));
    Ok(fields.into())
}

pub fn merge_field(known: &FieldRef, own: &FieldRef) -> Result<FieldRef> {
    let data_type = match (known.data_type(), own.data_type()) {
        (known, own) if known == own => known.clone(),
        // A Variant's leaves mean nothing alone, so a scan converts it as a whole.
        (shredded, _) if is_variant(known) && is_variant(own) => shredded.clone(),
        (other, Null) | (Null, other) => other.clone(),
        (Struct(known), Struct(own)) => Struct(merge(known, own)?),
        (List(known), List(own) | LargeList(own)) => List(merge_field(known, own)?),
        (LargeList(known), List(own) | LargeList(own)) => LargeList(merge_field(known, own)?),
        (Map(known, _), Map(own, _))
            if let (Struct(parts), Struct(own)) = (known.data_type(), own.data_type()) =>
        {
            let parts = parts.iter().zip(own).map(|(known, own)| merge_field(known, own));
            let entry = Field::clone(known).with_data_type(Struct(parts.collect::<Result<_>>()?));
            Map(entry.into(), false)
        }
        (Dictionary(..), _) | (_, Dictionary(..)) => {
            let values = |field: &FieldRef| {
                Arc::new(Field::clone(field).with_data_type(plain(field.data_type()).clone()))
            };
            merge_field(&values(known), &values(own))?.data_type().clone()
        }
        (known, own)
            if known.is_string() && own.is_string() || known.is_binary() && own.is_binary() =>
        {
            known.clone()
        }
        (theirs, ours) => {
            let message =
                format!("field {:?} is {ours}, but in the table it is {theirs}", own.name());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    let is_nullable = known.is_nullable() || own.is_nullable();
    let mut merged = Field::clone(known).with_data_type(data_type).with_nullable(is_nullable);
    // Such a mark, with its reference system, would be untrue of one of the files.
    let mark = |field: &Field| {
        [EXTENSION_KEY, EXTENSION_DETAILS_KEY].map(|key| field.metadata().get(key).cloned())
    };
    if mark(known) != mark(own)
        && *own.data_type() != Null
        && !(is_variant(known) && is_variant(own))
    {
        merged.metadata_mut().retain(|key, _| !key.starts_with("ARROW:extension:"));
    }
    Ok(Arc::new(merged))
}

pub fn in_file(error: Error, file: &ParquetFile) -> DataFusionError {
    crate::external(error.in_file(file.name().unwrap_or_default()))
}
