//! What files say of their types beyond the format's own, when they are made into one.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use marquetry::ParquetFile;
use marquetry::schema::LogicalType;
use marquetry::write::WriteOptions;
use marquetry_arrow::v60::{ReadOptions, WriteConverter};

use crate::failure::{Failure, Outcome};
use crate::output::escape;

const KEY: &str = "ARROW:schema";

/// `field` with `change` applied to every type in it, from the leaves up.
fn retype(field: &FieldRef, change: fn(DataType) -> DataType) -> FieldRef {
    use DataType::*;
    let inner = |field| retype(field, change);
    Arc::new(Field::clone(field).with_data_type(change(match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        FixedSizeList(item, len) => FixedSizeList(inner(item), *len),
        Map(entry, is_sorted) => Map(inner(entry), *is_sorted),
        other => other.clone(),
    })))
}

fn with_wide_keys(data_type: DataType) -> DataType {
    match data_type {
        DataType::Dictionary(keys, values) if keys.primitive_width() < Some(4) => {
            DataType::Dictionary(DataType::Int32.into(), values)
        }
        other => other,
    }
}

/// What values mean, whatever their layout.
fn meaning(data_type: DataType) -> DataType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => meaning(*values),
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        LargeList(item) | FixedSizeList(item, _) => List(item),
        Timestamp(unit, Some(_)) => Timestamp(unit, Some("UTC".into())),
        other => other,
    }
}

/// Adds an Arrow schema that is true of the output, where the inputs' own would not be. If it
/// `joins_chunks`, a dictionary may outgrow narrow keys.
pub fn carry_over(
    files: &[ParquetFile],
    joins_chunks: bool,
    options: WriteOptions,
) -> Outcome<WriteOptions> {
    let (first, name) =
        (&files[0], |file: &ParquetFile| file.name().unwrap_or_default().to_owned());
    for leaf in first.schema().columns() {
        if leaf.field().logical_type() == Some(&LogicalType::Unrecognized) {
            eprintln!(
                "note: column {} loses its logical type, which is not known",
                escape(&leaf.path().to_string())
            );
        }
    }
    let schemas = Vec::from_iter(
        files.iter().map(|file| ReadOptions::default().file_schema(file.metadata())),
    );
    for (file, schema) in files
        .iter()
        .zip(&schemas)
        .filter(|(file, _)| file.schema().fields() == first.schema().fields())
    {
        for (field, expected) in schema.fields().iter().zip(schemas[0].fields()) {
            if !retype(field, meaning)
                .data_type()
                .equals_datatype(retype(expected, meaning).data_type())
            {
                let (found, expected) = (field.data_type(), expected.data_type());
                return Err(Failure::file(format_args!(
                    "{}: column {} holds {found}, but in {} it holds {expected}",
                    name(file),
                    field.name(),
                    name(first)
                )));
            }
        }
    }
    let hint = first.metadata().key_value(KEY);
    let is_shared = files.iter().all(|file| file.metadata().key_value(KEY) == hint);
    let may_outgrow =
        joins_chunks && files.iter().flat_map(|file| file.metadata().row_groups()).count() > 1;
    let [widened, others] = [&schemas[..1], &schemas[1..]].map(|schemas| {
        let change = if may_outgrow || !is_shared { with_wide_keys } else { |same| same };
        Vec::from_iter(schemas.iter().map(|schema| {
            Vec::from_iter(schema.fields().iter().map(|field| retype(field, change)))
        }))
    });
    let is_needless = is_shared && widened[0][..] == schemas[0].fields()[..];
    if is_needless || others.iter().any(|other| *other != widened[0]) {
        return Ok(options);
    }
    let metadata = if is_shared { schemas[0].metadata().clone() } else { Default::default() };
    Ok(WriteConverter::new(&Schema::new_with_metadata(widened[0].clone(), metadata))?
        .options(options))
}
