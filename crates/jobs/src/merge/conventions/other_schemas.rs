//! Footer keys in which other programs describe every column in a form of their own.

use super::{Convention, Output, Report, is_same_in_all};
use crate::merge::input::Input;
use marquetry::error::Result;
use marquetry_footer::Json;

/// JSON with a list `fields` of objects that have a `name`. Parquet's own schema has their types
/// and ids too, and their readers fall back on that.
const FIELD_LISTS: [&str; 3] = ["parquet.avro.schema", "avro.schema", "iceberg.schema"];
/// JSON with an object `info.features`, which has the names of class labels.
const HUGGING_FACE: &str = "huggingface";
/// These cannot be edited here, and may be all that says what a column means.
const OPAQUE: [&str; 4] = ["parquet.proto.descriptor", "thrift.descriptor", "pig.schema", "r"];
const KEYS: [&str; 8] = [
    FIELD_LISTS[0],
    FIELD_LISTS[1],
    FIELD_LISTS[2],
    HUGGING_FACE,
    OPAQUE[0],
    OPAQUE[1],
    OPAQUE[2],
    OPAQUE[3],
];

pub(super) struct OtherSchemas;

impl Convention for OtherSchemas {
    fn keys(&self) -> &'static [&'static str] {
        &KEYS
    }

    fn follow_scan(&self, input: &mut Input<'_>, report: &mut Report) {
        if input.keeps_columns {
            return;
        }
        for key in FIELD_LISTS {
            if input.value(key).is_some() {
                let projected = input.json(key).and_then(|schema| project_fields(schema, input));
                if projected.is_none() {
                    report.drop_key(key, "it describes other columns");
                }
                input.set(key, projected);
            }
        }
        if let Some(mut key) = input.json(HUGGING_FACE) {
            let kept = input.kept_columns();
            let mut features = Json::object([]);
            for (name, feature) in key["info"]["features"].members() {
                match kept.get(name) {
                    Some(column) if column.changed_to.is_none() => {
                        features.set(&column.name, feature.clone())
                    }
                    Some(_) if feature["_type"].text() != Some("Value") => {
                        report.lose(
                            HUGGING_FACE,
                            Some(&input.name),
                            format_args!("column {name} would change"),
                        );
                    }
                    _ => {}
                }
            }
            key = Json::object([("info", Json::object([("features", features)]))]);
            input.set(HUGGING_FACE, Some(key));
        }
    }

    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        let holder = |key| inputs.iter().find(|input| input.value(key).is_some());
        for key in FIELD_LISTS.into_iter().filter(|key| holder(key).is_some()) {
            if inputs.iter().any(|input| input.json(key) != inputs[0].json(key)) {
                output.entries.remove(key.as_bytes());
                report.drop_key(key, "the inputs differ in it");
            }
        }
        if holder(HUGGING_FACE).is_some() && !is_same_in_all(inputs, HUGGING_FACE) {
            join_features(inputs, output, report);
        }
        for key in inputs.iter().filter_map(|input| input.json(HUGGING_FACE)) {
            let labelled = key["info"]["features"]
                .members()
                .filter(|(_, feature)| feature.to_string().contains("\"ClassLabel\""));
            output.listed.extend(labelled.map(|(name, _)| (name.clone(), HUGGING_FACE)));
        }
        for key in OPAQUE {
            if let Some(input) = holder(key).filter(|_| !is_same_in_all(inputs, key)) {
                report.lose(key, Some(&input.name), "it describes other columns than the output's");
            }
        }
        Ok(())
    }

    fn follow_variant(
        &self,
        field: &marquetry::schema::Field,
        output: &mut Output,
        report: &mut Report,
    ) {
        for key in FIELD_LISTS {
            if output.entries.remove(key.as_bytes()).is_some() {
                report.drop_key(key, "it describes other columns");
            }
        }
        output.edit_json(HUGGING_FACE, |key| {
            let features =
                key.get_mut("info").and_then(|info| info.get_mut("features")?.members_mut());
            features.map(|features| features.remove(field.name()));
        });
        for key in OPAQUE.into_iter().filter(|key| output.entries.contains_key(key.as_bytes())) {
            report.lose(key, None, format_args!("column {} would change", field.name()));
        }
    }
}

/// The schema of the scan's columns, if each is one of the file's as it is.
fn project_fields(mut schema: Json, input: &Input<'_>) -> Option<Json> {
    let entry_of = |field| {
        let stored = input.source_among(field, input.file.schema().fields())?;
        let is_kept = input.is_unchanged(field, stored) && field.name() == stored.name();
        let mut entries = schema["fields"].items().iter();
        entries.find(|entry| is_kept && entry["name"].text() == Some(stored.name())).cloned()
    };
    let fields: Vec<Json> = input.fields.iter().map(entry_of).collect::<Option<_>>()?;
    // Iceberg's row identifier has to be among the fields.
    let is_there = |id: &Json| fields.iter().any(|field| field["id"] == *id);
    if !schema["identifier-field-ids"].items().iter().all(is_there) {
        schema.members_mut()?.remove("identifier-field-ids");
    }
    schema.set("fields", Json::Array(fields));
    Some(schema)
}

fn join_features(inputs: &[Input<'_>], output: &mut Output, report: &mut Report) {
    let keys =
        Vec::from_iter(inputs.iter().map(|input| input.json(HUGGING_FACE).unwrap_or_default()));
    let mut features = Json::object([]);
    for (name, feature) in keys.iter().flat_map(|key| key["info"]["features"].members()) {
        if features.get(name).is_some() {
            continue;
        }
        let differs = |(input, key): &(&Input<'_>, &Json)| {
            input.stores(name) && key["info"]["features"][name] != *feature
        };
        match inputs.iter().zip(&keys).find(differs) {
            None => features.set(name, feature.clone()),
            Some(_) if feature["_type"].text() == Some("Value") => {}
            Some((input, _)) => report.lose(
                HUGGING_FACE,
                Some(&input.name),
                format_args!("the inputs differ in column {name}"),
            ),
        }
    }
    output
        .set_json(HUGGING_FACE, &Json::object([("info", Json::object([("features", features)]))]));
}
