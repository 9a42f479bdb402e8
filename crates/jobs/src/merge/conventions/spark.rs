//! The footer key from which Spark takes a file's schema. Intervals, user-defined types and the
//! lengths of `VARCHAR` stand nowhere else.

use std::collections::{BTreeMap, HashMap};

use super::{Convention, Output, Report, Statement, is_same_in_all};
use crate::merge::input::{Input, InputField};
use marquetry::error::Result;
use marquetry::schema::{DataType, Field, LogicalType, TimeUnit};
use marquetry_footer::Json;

pub(super) const KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

pub(super) struct SparkSchema;

impl Convention for SparkSchema {
    fn keys(&self) -> &'static [&'static str] {
        &[KEY]
    }

    fn describe(&self, input: &Input<'_>, fields: &[InputField<'_>]) -> Vec<Statement> {
        let schema = input.json(KEY).filter(has_own_type).unwrap_or_default();
        let describe = |(position, field): (usize, &InputField<'_>)| {
            let words = match type_at(&schema, &field.way) {
                Json::Text(name) if name.starts_with("interval") => format!("is {name} in Spark"),
                udt if let Some(class) = udt["class"].text().or(udt["pyClass"].text()) => {
                    format!("is {class} in Spark")
                }
                _ => "has no type of Spark's own".to_owned(),
            };
            Statement { field: position, aspect: "Spark", words }
        };
        fields.iter().enumerate().map(describe).collect()
    }

    fn follow_scan(&self, input: &mut Input<'_>, report: &mut Report) {
        if input.keeps_columns {
            return;
        }
        let Some(schema) = input.json(KEY) else { return };
        let mut lost = Vec::new();
        let projected =
            project_members(input, &input.fields, input.file.schema().fields(), &schema, &mut lost);
        for name in lost {
            report.lose(
                KEY,
                Some(&input.name),
                format_args!("field {name:?} has a type of Spark's own, and would change"),
            );
        }
        input.set(KEY, Some(projected));
    }

    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        if inputs.iter().any(|input| input.value(KEY).is_some()) && !is_same_in_all(inputs, KEY) {
            let schemas = Vec::from_iter(inputs.iter().filter_map(|input| input.json(KEY)));
            rebuild(&schemas, output, report);
        }
        Ok(())
    }

    fn follow_variant(&self, field: &Field, output: &mut Output, _: &mut Report) {
        output.edit_json(KEY, |schema| {
            let members = schema.get_mut("fields").map_or(&mut [][..], Json::items_mut);
            for member in
                members.iter_mut().filter(|member| member["name"].text() == Some(field.name()))
            {
                member.set("type", Json::Text("variant".to_owned()));
            }
        });
    }
}

/// Gives the output a schema with all its columns, since Spark reads no others.
fn rebuild(schemas: &[Json], output: &mut Output, report: &mut Report) {
    output.entries.remove(KEY.as_bytes());
    match struct_type(output.schema.fields(), &Vec::from_iter(schemas)) {
        Some(schema) => output.set_json(KEY, &schema),
        None if schemas.iter().any(has_own_type) => {
            report.lose(KEY, None, "Spark has no type for one of the output's columns")
        }
        None => report.drop_key(KEY, "Spark has no type for one of the output's columns"),
    }
}

/// Whether a type has, at any depth, one that Parquet's schema cannot tell.
fn has_own_type(spark: &Json) -> bool {
    match spark {
        Json::Text(name) => name.starts_with("interval"),
        Json::Object(_) => {
            spark["type"].text() == Some("udt")
                || spark["fields"].items().iter().any(|member| has_own_type(&member["type"]))
                || ["elementType", "keyType", "valueType"]
                    .iter()
                    .any(|part| has_own_type(&spark[part]))
        }
        _ => false,
    }
}

/// The type of the last field of `way`, which leads to it from the top.
fn type_at<'a>(schema: &'a Json, way: &[&Field]) -> &'a Json {
    let mut spark = schema;
    for (depth, field) in way.iter().enumerate() {
        let parent = depth.checked_sub(1).map(|above| way[above].data_type());
        spark = match (spark["type"].text(), parent) {
            (Some("array"), _) => &spark["elementType"],
            // The entry of a map has no type in Spark.
            (Some("map"), Some(DataType::Map(_))) => spark,
            (Some("map"), Some(entry)) if entry.children()[0].name() == field.name() => {
                &spark["keyType"]
            }
            (Some("map"), _) => &spark["valueType"],
            _ => {
                let member = spark["fields"]
                    .items()
                    .iter()
                    .find(|member| member["name"].text() == Some(field.name()));
                member.map_or(&Json::Null, |member| &member["type"])
            }
        };
    }
    spark
}

fn members_by_name(spark: &Json) -> impl Iterator<Item = (&str, &Json)> {
    spark["fields"].items().iter().filter_map(|member| Some((member["name"].text()?, member)))
}

/// The struct type `spark` of the `stored` fields, cut down to `fields` and under their names.
fn project_members(
    input: &Input<'_>,
    fields: &[Field],
    stored: &[Field],
    spark: &Json,
    lost: &mut Vec<String>,
) -> Json {
    let by_name = HashMap::<_, _>::from_iter(members_by_name(spark));
    let mut members = Vec::new();
    for field in fields {
        let Some(stored) = input.source_among(field, stored) else { continue };
        let Some(&member) = by_name.get(stored.name()) else { continue };
        let mut projected = member.clone();
        projected.set("name", Json::Text(field.name().to_owned()));
        projected.set("type", project(input, field, stored, &member["type"], lost));
        members.push(projected);
    }
    Json::object([("type", Json::Text("struct".to_owned())), ("fields", Json::Array(members))])
}

/// Null where the type has changed.
fn project(
    input: &Input<'_>,
    field: &Field,
    stored: &Field,
    spark: &Json,
    lost: &mut Vec<String>,
) -> Json {
    if input.is_unchanged(field, stored) {
        return spark.clone();
    }
    let mut projected = spark.clone();
    match (field.data_type(), stored.data_type(), spark["type"].text()) {
        (DataType::Struct(members), DataType::Struct(stored), Some("struct")) => {
            return project_members(input, members, stored, spark, lost);
        }
        (DataType::List(item), DataType::List(stored), Some("array")) => {
            projected.set("elementType", project(input, item, stored, &spark["elementType"], lost));
        }
        (DataType::Map(entry), DataType::Map(stored), Some("map")) => {
            let parts = entry.data_type().children().iter().zip(stored.data_type().children());
            for ((part, stored), name) in parts.zip(["keyType", "valueType"]) {
                projected.set(name, project(input, part, stored, &spark[name], lost));
            }
        }
        _ => {
            lost.extend(has_own_type(spark).then(|| field.name().to_owned()));
            return Json::Null;
        }
    }
    projected
}

/// The type of a struct of `fields`, from what the inputs have `said` of it and otherwise from
/// Parquet's types. `None` if Spark has no type for a leaf.
fn struct_type(fields: &[Field], said: &[&Json]) -> Option<Json> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (name, member) in said.iter().flat_map(|spark| members_by_name(spark)) {
        by_name.entry(name).or_default().push(member);
    }
    let member = |field: &Field| {
        let said = by_name.get(field.name()).map_or(&[][..], Vec::as_slice);
        let metadata = said.iter().flat_map(|member| member["metadata"].members());
        // A claim such as the length of a VARCHAR has to hold for every input.
        let is_shared = |(key, value): &(&String, &Json)| {
            said.iter().all(|member| member["metadata"].get(key) == Some(value))
        };
        let metadata = BTreeMap::from_iter(
            metadata.filter(is_shared).map(|(key, value)| (key.clone(), value.clone())),
        );
        Some(Json::object([
            ("name", Json::Text(field.name().to_owned())),
            (
                "type",
                field_type(field, &Vec::from_iter(said.iter().map(|member| &member["type"])))?,
            ),
            ("nullable", Json::Boolean(field.is_nullable())),
            ("metadata", Json::Object(metadata)),
        ]))
    };
    let members = fields.iter().map(member).collect::<Option<_>>()?;
    Some(Json::object([
        ("type", Json::Text("struct".to_owned())),
        ("fields", Json::Array(members)),
    ]))
}

fn field_type(field: &Field, said: &[&Json]) -> Option<Json> {
    let is_whole = |spark: &&&Json| spark.text().is_some() || spark["type"].text() == Some("udt");
    if let Some(&whole) = said.iter().find(is_whole) {
        return Some(whole.clone());
    }
    let part = |part: &Field, name| {
        field_type(part, &Vec::from_iter(said.iter().map(|spark| &spark[name])))
    };
    let name = match *field.data_type() {
        _ if matches!(field.logical_type(), Some(LogicalType::Variant { .. })) => "variant",
        DataType::Struct(ref members) => return struct_type(members, said),
        DataType::List(ref item) => {
            return Some(Json::object([
                ("type", Json::Text("array".to_owned())),
                ("elementType", part(item, "elementType")?),
                ("containsNull", Json::Boolean(item.is_nullable())),
            ]));
        }
        DataType::Map(ref entry) => {
            let [key, value] = entry.data_type().children() else { return None };
            return Some(Json::object([
                ("type", Json::Text("map".to_owned())),
                ("keyType", part(key, "keyType")?),
                ("valueType", part(value, "valueType")?),
                ("valueContainsNull", Json::Boolean(value.is_nullable())),
            ]));
        }
        DataType::Boolean => "boolean",
        DataType::Int8 => "byte",
        DataType::Int16 | DataType::UInt8 => "short",
        DataType::Int32 | DataType::UInt16 => "integer",
        DataType::Int64 | DataType::UInt32 => "long",
        DataType::UInt64 => "decimal(20,0)",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Decimal { precision: precision @ ..=38, scale } => {
            &format!("decimal({precision},{scale})")
        }
        DataType::Date => "date",
        DataType::Timestamp { unit: TimeUnit::Nanos, .. } => return None,
        DataType::Timestamp { utc: true, .. } | DataType::Int96 => "timestamp",
        DataType::Timestamp { .. } => "timestamp_ntz",
        DataType::String => "string",
        DataType::Binary | DataType::FixedBinary(_) => "binary",
        _ => return None,
    };
    Some(Json::Text(name.to_owned()))
}
