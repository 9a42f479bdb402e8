//! What a convention has to say, and what it works on.

use std::collections::BTreeMap;

use crate::merge::input::{Entries, Input, InputField};
use marquetry::error::{Error, Remedy, Result};
use marquetry::schema::{ColumnPath, Field, Schema};
use marquetry_footer::Json;
use marquetry_footer::arrow::ArrowSchema;

/// How one convention is compared, and carried through a job.
pub(crate) trait Convention {
    /// Its footer keys. Any key that no convention has is kept unless two inputs differ in it.
    fn keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Compares: says what each of the input's `fields` means.
    fn describe(&self, _input: &Input<'_>, _fields: &[InputField<'_>]) -> Vec<Statement> {
        Vec::new()
    }

    /// Projects, filters and cuts: makes the input's keys true of the columns and the rows that its
    /// scan yields.
    fn follow_scan(&self, _input: &mut Input<'_>, _report: &mut Report) {}

    /// Joins: makes `output` true of the rows of all `inputs`, which agree in their statements.
    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()>;

    /// Makes `output` true of a top-level column of JSON text that has become the Variant `field`.
    fn follow_variant(&self, _field: &Field, _output: &mut Output, _report: &mut Report) {}
}

/// One thing that is said of a field, as the words that follow its name in a message. Files agree
/// if they use the same words for each `aspect` that both speak of.
pub(crate) struct Statement {
    /// The position of the field among those described.
    pub(crate) field: usize,
    pub(crate) aspect: &'static str,
    pub(crate) words: String,
}

/// What a job's output says, besides its rows.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) schema: Schema,
    /// Whether chunks are copied, so that the schema and each dictionary stay as they are.
    pub(crate) copies_chunks: bool,
    /// The footer's keys, but for `ARROW:schema`.
    pub(crate) entries: Entries,
    pub(crate) arrow_schema: Option<ArrowSchema>,
    /// For each leaf with an ordered dictionary, its entries in order.
    pub(crate) categories: BTreeMap<usize, marquetry::Column>,
    /// Columns, each with one whose values give it away.
    pub(crate) derived: Vec<(ColumnPath, ColumnPath)>,
    /// Top-level columns, each with a footer key that lists its values.
    pub(crate) listed: Vec<(String, &'static str)>,
    /// Why the keys would be untrue of a part of the rows.
    pub(crate) objection_to_parts: Option<String>,
}

impl Output {
    pub(super) fn set_json(&mut self, key: &str, value: &Json) {
        self.entries.insert(key.into(), Some(value.to_string().into()));
    }

    /// Does nothing unless it has `key` with JSON.
    pub(super) fn edit_json(&mut self, key: &str, edit: impl FnOnce(&mut Json)) {
        if let Some(mut json) =
            self.entries.get(key.as_bytes()).and_then(|value| Json::parse(value.as_ref()?))
        {
            edit(&mut json);
            self.set_json(key, &json);
        }
    }
}

/// What an output does not keep.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) notes: Vec<String>,
    pub(crate) losses: Vec<Loss>,
}

/// Meaning that cannot be carried. It is refused, unless the caller drops or replaces its key.
#[derive(Debug)]
pub(crate) struct Loss {
    pub(crate) key: &'static str,
    pub(crate) refusal: Error,
}

impl Report {
    pub(crate) fn note(&mut self, sentence: String) {
        self.notes.push(sentence);
    }

    pub(crate) fn lose(
        &mut self,
        key: &'static str,
        file: Option<&str>,
        cause: impl std::fmt::Display,
    ) {
        let refusal = error!(Misuse, "the footer key {key} cannot be carried over: {cause}");
        let refusal = file.into_iter().fold(refusal, Error::in_file).with_remedy(Remedy::RemoveKey);
        self.losses.push(Loss { key, refusal });
    }

    pub(crate) fn drop_key(&mut self, key: &str, reason: &str) {
        self.note(format!("the footer key {key} is dropped, since {reason}"));
    }
}

/// Whether every input has `key` with one value, and is read with its own columns.
pub(super) fn is_same_in_all(inputs: &[Input<'_>], key: &str) -> bool {
    inputs.iter().all(|input| input.keeps_columns && input.value(key) == inputs[0].value(key))
}

/// `fields`, with each at any depth for which `replace` gives another.
pub(crate) fn replace_fields(
    fields: &[Field],
    replace: &impl Fn(&Field) -> Option<Field>,
) -> Vec<Field> {
    use marquetry::schema::DataType::{List, Map, Struct};
    let rebuild = |field: &Field| {
        let mut children = replace_fields(field.data_type().children(), replace);
        let data_type = match field.data_type() {
            Struct(_) => Struct(children.into_iter().collect()),
            List(_) => List(children.remove(0).into()),
            Map(_) => Map(children.remove(0).into()),
            _ => return field.clone(),
        };
        field.retyped(data_type, field.is_nullable())
    };
    fields.iter().map(|field| replace(field).unwrap_or_else(|| rebuild(field))).collect()
}
