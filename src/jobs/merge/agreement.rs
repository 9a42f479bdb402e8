//! Whether files can be read as one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::categories::Longest;
use super::input::{Input, Place, hints_by_place, place_of};
use super::schemas::{self, Difference, Strictness, quoted_name};
use super::{geo, meaning, reshape};
use crate::base::json::Json;
use crate::error::{Error, Result};
use crate::format::metadata::arrow_schema::Hint;
use crate::scan::{ParquetFile, Scan};
use crate::schema::{DataType, Field, Fields};

/// Checks that the columns of several files mean the same, from their footers.
///
/// Two spellings of one type agree, and so do a required and an optional column. Columns that are
/// stored alike still disagree if their Arrow types have other units, their dates other calendars
/// or their shapes other reference systems.
///
/// ```
/// use marquetry::{ParquetFile, merge::Agreement};
///
/// let mut agreement = Agreement::default();
/// for path in ["testdata/trips.parquet", "testdata/trips.parquet"] {
///     let file = ParquetFile::open(path)?;
///     agreement.add(&file, file.schema().fields())?;
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Agreement {
    allows_other_columns: bool,
    files: usize,
    first_name: String,
    /// Fields that hold the rows of all files so far.
    fields: Option<Vec<Field>>,
    said: HashMap<Topic, Said>,
    dictionaries: Option<Longest>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Topic {
    path: String,
    /// The stored type, and which of the columns of that path and type it is.
    data_type: String,
    nth: usize,
    aspect: &'static str,
}

#[derive(Debug)]
struct Said {
    file: String,
    words: String,
}

impl Agreement {
    /// Whether files may differ in their columns and in stored types, for a reader that takes each
    /// file's as they come. Default: they may not.
    #[must_use]
    pub fn allow_other_columns(self, allows_other_columns: bool) -> Self {
        Self { allows_other_columns, ..self }
    }

    /// Whether ordered dictionaries must not contradict one another, for a reader that passes their
    /// order on. That reads their dictionary pages. Default: they are not compared.
    #[must_use]
    pub fn compare_dictionaries(self, compares: bool) -> Self {
        Self { dictionaries: compares.then(Longest::default), ..self }
    }

    /// Holds `fields`, which are those of `file` or parts of them, against the earlier files'.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming both files and the column, if they disagree.
    pub fn add(&mut self, file: &ParquetFile, fields: &Fields) -> Result<()> {
        self.add_values(&Input::new(file, fields, self.files))
    }

    /// As [`Self::add`], for the fields that `scan` yields, which may be a target's. What the target
    /// fills in agrees with anything.
    ///
    /// # Errors
    ///
    /// As [`Self::add`] and [`Scan::reader`].
    pub fn add_scan(&mut self, scan: &Scan) -> Result<()> {
        self.add_values(&reshape::input_of(scan, self.files, true, &mut Vec::new())?)
    }

    fn add_values(&mut self, input: &Input<'_>) -> Result<()> {
        self.add_input(input, Strictness::Values)?;
        self.dictionaries.as_mut().map_or(Ok(()), |longest| longest.add(input))
    }

    pub(super) fn add_input(&mut self, input: &Input<'_>, strictness: Strictness) -> Result<()> {
        let fields = &input.fields;
        self.files += 1;
        match &mut self.fields {
            _ if self.allows_other_columns => {}
            Some(held) => {
                *held = schemas::join(held, fields, strictness)
                    .map_err(|difference| refusal(&input.name, &self.first_name, difference))?;
            }
            None => {
                self.fields = Some(fields.to_vec());
                self.first_name.clone_from(&input.name);
            }
        }
        let mut walk = Walk {
            input,
            said: &mut self.said,
            hints: hints_by_place(input, fields),
            geo: input.json(geo::KEY).unwrap_or_default(),
            seen: HashMap::new(),
        };
        fields.iter().try_for_each(|field| walk.field(field, quoted_name(field), 0))
    }

    pub(super) fn into_fields(self) -> Vec<Field> {
        self.fields.unwrap_or_default()
    }
}

pub(super) fn refusal(name: &str, other: &str, difference: Difference) -> Error {
    let Difference { what, expected } = difference;
    error!(Misuse, "its schema differs from that of {other}: {what}, but in {other} {expected}")
        .in_file(name)
}

struct Walk<'a> {
    input: &'a Input<'a>,
    said: &'a mut HashMap<Topic, Said>,
    hints: HashMap<Place, Hint>,
    geo: Json,
    /// How often each path and type has occurred in this file.
    seen: HashMap<(String, String), usize>,
}

impl Walk<'_> {
    fn field(&mut self, field: &Field, path: String, depth: usize) -> Result<()> {
        let is_filled_in = !field.leaves().is_empty() && self.input.first_source(field).is_none();
        if is_filled_in {
            return Ok(());
        }
        let data_type = match field.data_type() {
            nested if nested.is_nested() => String::new(),
            leaf => leaf.to_string(),
        };
        let nth = self.seen.entry((path.clone(), data_type.clone())).or_default();
        *nth += 1;
        let hint = self.hints.get(&place_of(field));
        let geo_column = self.geo["columns"].get(field.name()).filter(|_| depth == 0);
        for statement in meaning::statements(self.input, field, hint, geo_column) {
            let meaning::Statement { aspect, words } = statement;
            let topic =
                Topic { path: path.clone(), data_type: data_type.clone(), nth: *nth, aspect };
            match self.said.entry(topic) {
                Entry::Vacant(entry) => {
                    _ = entry.insert(Said { file: self.input.name.clone(), words })
                }
                Entry::Occupied(earlier) if earlier.get().words == words => {}
                Entry::Occupied(earlier) => {
                    let Said { file, words: expected } = earlier.get();
                    let error =
                        error!(Misuse, "column {path} {words}, but in {file} it {expected}");
                    return Err(error.in_file(&self.input.name));
                }
            }
        }
        match field.data_type() {
            DataType::Struct(members) => members.iter().try_for_each(|member| {
                self.field(member, format!("{path}.{}", quoted_name(member)), depth + 1)
            }),
            DataType::Map(entry) => {
                let mut parts = entry.data_type().children().iter().zip(["key", "value"]);
                parts.try_for_each(|(part, name)| {
                    self.field(part, format!("{path}.{name}"), depth + 1)
                })
            }
            DataType::List(item) => self.field(item, path, depth + 1),
            _ => Ok(()),
        }
    }
}
