//! One schema for files that differ by added, missing or reordered fields.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::error::DataFusionError;
use marquetry::error::ErrorKind;
use marquetry::{Error, ParquetFile, Result};
use marquetry_arrow::v59::{ReadOptions, Strings};

/// Strings are views only at the top level, since some of the engine's functions on nested values
/// do not take them.
pub fn of_file(file: &ParquetFile, has_views: bool) -> Fields {
    let fields =
        |strings| ReadOptions::default().strings(strings).file_schema(file.metadata()).fields;
    let offsets = fields(Strings::Offsets);
    let views = fields(Strings::Views);
    let choose = |(offsets, views): (&FieldRef, &FieldRef)| {
        if has_views && !views.data_type().is_nested() { views.clone() } else { offsets.clone() }
    };
    offsets.iter().zip(&views).map(|pair| with_wide_keys(&choose(pair))).collect()
}

/// A row group may outgrow a dictionary's narrow keys, and so may the batches that the engine joins.
fn with_wide_keys(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Dictionary(keys, values) if keys.primitive_width() < Some(4) => {
            Dictionary(Int32.into(), values.clone())
        }
        Struct(members) => Struct(members.iter().map(with_wide_keys).collect()),
        List(item) => List(with_wide_keys(item)),
        LargeList(item) => LargeList(with_wide_keys(item)),
        FixedSizeList(item, len) => FixedSizeList(with_wide_keys(item), *len),
        Map(entry, is_sorted) => Map(with_wide_keys(entry), *is_sorted),
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// A field of bytes as one of text.
pub fn as_text(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Binary => DataType::Utf8,
        DataType::LargeBinary => DataType::LargeUtf8,
        DataType::BinaryView => DataType::Utf8View,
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
    use DataType::*;
    let data_type = match (known.data_type(), own.data_type()) {
        (known, own) if known == own => known.clone(),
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
    Ok(Arc::new(Field::clone(known).with_data_type(data_type).with_nullable(is_nullable)))
}

pub fn in_file(error: Error, file: &ParquetFile) -> DataFusionError {
    crate::external(error.in_file(file.name().unwrap_or_default()))
}
