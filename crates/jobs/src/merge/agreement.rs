//! Whether files can be read as one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::conventions::categories::Longest;
use super::conventions::{Report, Statement, TABLE};
use super::input::Input;
use super::schemas::{self, Difference, Strictness};
use marquetry::error::{Error, Result};
use marquetry::scan::{ParquetFile, Scan};
use marquetry::schema::{Field, Fields};

/// Checks that the columns of several files mean the same, from their footers.
///
/// Two spellings of one type agree, and so do a required and an optional column. Columns that are
/// stored alike still disagree if their Arrow or Spark types have other units, or their
/// geometries other reference systems.
///
/// ```
/// use marquetry::ParquetFile;
/// use marquetry_jobs::merge::Agreement;
///
/// let mut agreement = Agreement::default();
/// for path in ["../../testdata/trips.parquet", "../../testdata/trips.parquet"] {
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

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
        let mut input = Input::of_scan(scan, self.files)?;
        for convention in TABLE {
            convention.follow_scan(&mut input, &mut Report::default());
        }
        self.add_values(&input)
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
        self.compare_meanings(input)
    }

    fn compare_meanings(&mut self, input: &Input<'_>) -> Result<()> {
        let fields = input.stored_fields();
        let mut seen = HashMap::new();
        let mut topics = Vec::new();
        for field in &fields {
            let data_type = match field.field.data_type() {
                nested if nested.is_nested() => String::new(),
                leaf => leaf.to_string(),
            };
            let nth = *seen
                .entry((&field.path, data_type.clone()))
                .and_modify(|nth| *nth += 1)
                .or_default();
            topics.push(Topic { path: field.path.clone(), data_type, nth, aspect: "" });
        }
        for Statement { field, aspect, words } in
            TABLE.iter().flat_map(|convention| convention.describe(input, &fields))
        {
            match self.said.entry(Topic { aspect, ..topics[field].clone() }) {
                Entry::Vacant(entry) => _ = entry.insert(Said { file: input.name.clone(), words }),
                Entry::Occupied(earlier) if earlier.get().words == words => {}
                Entry::Occupied(earlier) => {
                    let Said { file, words: expected } = earlier.get();
                    let path = &fields[field].path;
                    return input.locate(Err(error!(
                        Misuse,
                        "column {path} {words}, but in {file} it {expected}"
                    )));
                }
            }
        }
        Ok(())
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
