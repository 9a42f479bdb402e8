//! What `schema`, `meta` and `stats` print with `--json`: one object on one line for each file.

use std::io::Write;

use marquetry::ParquetFile;
use marquetry::column::Value;
use marquetry::geometry::GeometryStatistics;
use marquetry::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use marquetry::schema::{ColumnDescriptor, DataType, Field, Schema};
use marquetry::statistics::{ColumnSummary, Statistics};
use serde_json::{Value as Json, json};

use super::footer::visible_chunk;
use super::shapes;
use crate::failure::Outcome;
use crate::output::json::{write_all, write_object, write_value};

/// `name` is `None` for the schema of several files.
pub fn schema(name: Option<&str>, schema: &Schema, out: &mut impl Write) -> Outcome {
    let fields = Vec::from_iter(schema.fields().iter().map(|field| describe_field(field, schema)));
    Ok(writeln!(out, "{}", json!({"file": name, "fields": fields}))?)
}

fn describe_field(field: &Field, schema: &Schema) -> Json {
    let data_type = field.data_type();
    let (kind, children) = match data_type {
        DataType::Struct(members) => ("struct".to_owned(), &members[..]),
        DataType::List(_) => ("list".to_owned(), data_type.children()),
        DataType::Map(entry) => ("map".to_owned(), entry.data_type().children()),
        leaf => (leaf.to_string(), &[][..]),
    };
    let mut described = json!({
        "name": field.name(),
        "type": kind,
        "nullable": field.is_nullable(),
        "id": field.id(),
        "logical_type": field.logical_type().map(ToString::to_string),
    });
    if data_type.is_nested() {
        described["fields"] = children.iter().map(|child| describe_field(child, schema)).collect();
    } else {
        let leaf = &schema.columns()[field.leaves().start];
        described["physical_type"] = leaf.physical_type().to_string().into();
    }
    described
}

pub fn meta(file: &ParquetFile, out: &mut impl Write) -> Outcome {
    let metadata = file.metadata();
    let entries = metadata.key_values().iter().map(|entry| {
        let value = entry.value().map(String::from_utf8_lossy);
        json!({"key": String::from_utf8_lossy(entry.key()), "value": value})
    });
    let groups = metadata.row_groups().map(|group| describe_group(group, file.schema()));
    let encryption = metadata.encryption().map(|encryption| {
        json!({
            "algorithm": encryption.algorithm().map(|algorithm| algorithm.to_string()),
            "plaintext_footer": encryption.has_plaintext_footer(),
            "authenticated": encryption.is_authenticated(),
        })
    });
    let described = json!({
        "file": file.name(),
        "encryption": encryption,
        "size": file.size(),
        "created_by": metadata.created_by(),
        "version": metadata.version(),
        "rows": metadata.num_rows(),
        "metadata": Vec::from_iter(entries),
        "row_groups": groups.collect::<Outcome<Vec<_>>>()?,
    });
    Ok(writeln!(out, "{described}")?)
}

fn describe_group(group: RowGroupMetaData<'_>, schema: &Schema) -> Outcome<Json> {
    let order = group.sorting_columns().into_iter().map(|key| {
        let path = schema.columns()[key.column].path().to_string();
        json!({"column": path, "descending": key.descending, "nulls_first": key.nulls_first})
    });
    let chunks = schema.columns().iter().map(|leaf| match visible_chunk(group, leaf.index())? {
        Some(chunk) => describe_chunk(&chunk),
        None => Ok(json!({
            "column": leaf.path().to_string(),
            "physical_type": leaf.physical_type().to_string(),
            "encrypted": true,
            "locked": true,
        })),
    });
    Ok(json!({
        "rows": group.num_rows(),
        "sorted_by": Vec::from_iter(order),
        "columns": chunks.collect::<Outcome<Vec<_>>>()?,
    }))
}

fn describe_chunk(chunk: &ColumnChunkMetaData) -> Outcome<Json> {
    let nulls = Statistics::of_chunk(chunk)?.null_count().iter::<u64>()?.next().flatten();
    Ok(json!({
        "column": chunk.descriptor().path().to_string(),
        "physical_type": chunk.descriptor().physical_type().to_string(),
        "encrypted": chunk.is_encrypted(),
        "locked": chunk.is_locked(),
        "compression": chunk.compression().to_string(),
        "encodings": Vec::from_iter(chunk.encodings().map(|encoding| encoding.to_string())),
        "values": chunk.num_values(),
        "nulls": nulls,
        "offset": chunk.byte_range().start,
        "compressed_size": chunk.compressed_size(),
        "uncompressed_size": chunk.uncompressed_size(),
    }))
}

/// Bounds are written as `jsonl` writes values, which is why this does not go through `serde_json`.
pub fn stats(file: &ParquetFile, leaves: &[&ColumnDescriptor], out: &mut impl Write) -> Outcome {
    let mut columns = Vec::new();
    for leaf in leaves {
        let whole = ColumnSummary::new(file.metadata(), leaf)?;
        let groups = Statistics::of_row_groups(file.metadata(), leaf.field())?;
        columns.push((whole, groups, describe_shapes(file, leaf)?));
    }
    write!(out, r#"{{"file":{},"columns":"#, json!(file.name()))?;
    write_all(b"[]", columns.iter(), out, |(whole, groups, shapes), out| {
        write_column(whole, groups, shapes.as_ref(), out)
    })?;
    Ok(writeln!(out, "}}")?)
}

/// `None` unless the leaf holds shapes.
fn describe_shapes(file: &ParquetFile, leaf: &ColumnDescriptor) -> Outcome<Option<Json>> {
    if !shapes::is_annotated(leaf.field()) {
        return Ok(None);
    }
    let mut groups = Vec::new();
    for group in file.metadata().row_groups() {
        groups.push(shapes::to_json(&GeometryStatistics::of_chunk(&group.column(leaf.index())?)));
    }
    let mut whole = shapes::to_json(&GeometryStatistics::of_column(file.metadata(), leaf)?);
    whole["row_groups"] = groups.into();
    Ok(Some(whole))
}

fn write_column(
    whole: &ColumnSummary,
    groups: &Statistics,
    shapes: Option<&Json>,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let count = |count: Option<u64>| count.map_or(Value::Null, Value::UInt);
    let path = whole.descriptor().path().to_string();
    let members = [
        ("column", Value::String(&path)),
        ("min", whole.min_value().value(0)),
        ("max", whole.max_value().value(0)),
        ("values", Value::UInt(whole.num_values())),
        ("nulls", count(whole.null_count())),
        ("nans", count(whole.nan_count())),
    ];
    out.write_all(b"{")?;
    for (name, value) in members {
        write!(out, r#""{name}":"#)?;
        write_value(value, false, out)?;
        out.write_all(b",")?;
    }
    if let Some(shapes) = shapes {
        write!(out, r#""geometry":{shapes},"#)?;
    }
    out.write_all(br#""row_groups":"#)?;
    write_all(b"[]", 0..groups.min_value().len(), out, |group, out| {
        let members = [
            ("min", groups.min_value()),
            ("max", groups.max_value()),
            ("nulls", groups.null_count()),
            ("nans", groups.nan_count()),
            ("distinct", groups.distinct_count()),
        ];
        let members = members.into_iter().map(|(name, column)| (name, column.value(group)));
        write_object(members, false, out)
    })?;
    out.write_all(b"}")
}
