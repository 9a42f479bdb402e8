//! Columns that stand in the names of folders, as `key=value`.

use std::borrow::Cow;

use marquetry::column::Value;
use marquetry::evolution::Target;
use marquetry::predicate::{Filter, Literal};
use marquetry::schema::{ColumnPath, DataType, Field, Schema};

use crate::failure::{Failure, Outcome};
use crate::folder::partition_folders;
use crate::input::Input;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys of some files' folders.
pub struct Partitions {
    /// A column for each key: of integers if all its values are written as those are, and otherwise
    /// of strings. So `007` keeps its zeros.
    pub schema: Schema,
    /// Whether every file has a value for every key.
    pub are_complete: bool,
}

/// One folder of a file's path.
struct Folder {
    key: String,
    value: Option<String>,
}

impl Folder {
    fn literal(&self) -> Literal {
        self.value.as_ref().map_or(Value::Null.into(), Literal::from)
    }
}

/// The outermost first. Of folders with one key, the innermost counts.
fn folders_of(input: &Input) -> marquetry::Result<Vec<Folder>> {
    let name = input.name();
    let decode = |text| {
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
        let kind = marquetry::error::ErrorKind::Unsupported;
        let not_text =
            |_| marquetry::Error::new(kind, format_args!("{text} is not UTF-8 once it is decoded"));
        decoded.map(Cow::into_owned).map_err(|error| not_text(error).in_file(&name))
    };
    let mut folders: Vec<Folder> = Vec::new();
    for (key, value) in partition_folders(&name) {
        let key = decode(key)?;
        if folders.iter().all(|inner| inner.key != key) {
            let value = (value != NULL).then(|| decode(value)).transpose()?;
            folders.insert(0, Folder { key, value });
        }
    }
    Ok(folders)
}

impl Partitions {
    pub fn of(inputs: &[Input]) -> Outcome<Self> {
        let mut fields: Vec<Field> = Vec::new();
        let mut folder_count = 0;
        for input in inputs {
            for Folder { key, value } in folders_of(input)? {
                folder_count += 1;
                let place = fields.iter().position(|field| field.name() == key);
                let place = place.unwrap_or_else(|| {
                    fields.push(Field::new(key, DataType::Int64, true));
                    fields.len() - 1
                });
                if value.is_some_and(|text| {
                    !text.parse::<i64>().is_ok_and(|number| number.to_string() == text)
                }) {
                    fields[place] = fields[place].retyped(DataType::String, true);
                }
            }
        }
        let are_complete = folder_count == fields.len() * inputs.len();
        Ok(Self { schema: Schema::new(fields).map_err(Failure::of_file)?, are_complete })
    }

    /// Gives each key the type that `stored` has for it, if all its values in `inputs` fit that.
    /// Polars and others keep the column in the files too.
    pub fn adopt_types(&mut self, stored: &Schema, inputs: &[Input]) -> marquetry::Result<()> {
        let mut fields = self.schema.fields().to_vec();
        for field in &mut fields {
            let path = ColumnPath::new([field.name()]);
            let Ok(leaf) = stored.column(path) else { continue };
            let mut fits = leaf.path().names().len() == 1 && leaf.max_repetition_level() == 0;
            for input in inputs {
                let mut folders =
                    folders_of(input)?.into_iter().filter(|one| one.key == field.name());
                fits = fits && folders.all(|folder| folder.literal().to_value(leaf).is_ok());
            }
            if fits {
                *field = leaf.field().retyped(leaf.data_type().clone(), true);
            }
        }
        self.schema = Schema::new(fields)?;
        Ok(())
    }

    /// Whether its folders leave it possible that a row of `input` passes `filter`, which is for
    /// [`Self::schema`].
    pub fn may_match(&self, filter: &Filter, input: &Input) -> marquetry::Result<bool> {
        let folders = folders_of(input)?;
        filter.may_match(|test| {
            let field = test.column().field();
            // A file outside such a folder may hold the column itself.
            let Some(folder) = folders.iter().find(|folder| folder.key == field.name()) else {
                return Ok(true);
            };
            Ok(test.evaluate(&folder.literal().to_value(test.column())?)?.get(0))
        })
    }

    /// `stored`, with the keys after its columns or in the place of those of their names.
    pub fn add_to(&self, stored: &Schema) -> marquetry::Result<Schema> {
        let mut fields = stored.fields().to_vec();
        for key in self.schema.fields().iter() {
            match stored.fields().positions(key.name()) {
                &[position, ..] => fields[position] = key.clone(),
                [] => fields.push(key.clone()),
            }
        }
        Schema::new(fields)
    }

    /// Reads `input` as `stored`, with the values of its folders.
    pub fn target(&self, stored: &Schema, input: &Input) -> marquetry::Result<Target> {
        let mut target = Target::by_name(&self.add_to(stored)?);
        for folder in folders_of(input)? {
            target = target.constant(ColumnPath::new([&*folder.key]), folder.literal())?;
        }
        Ok(target)
    }
}
