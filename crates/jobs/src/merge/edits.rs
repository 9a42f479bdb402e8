//! New names and types for the columns of a job's inputs.

use std::collections::HashMap;

use super::input::{Place, place_of};
use crate::cast::{can_cast, cast};
use marquetry::column::{Batch, Column, Data};
use marquetry::error::Result;
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, DataType, Field, Fields, LogicalType, Schema};

/// The columns that a job renames and casts. Each path names a column as the scans yield it, at any
/// depth. The inputs are compared after their edits, so edits can make them agree, and an input may
/// lack an edited column as long as another has it.
///
/// ```
/// use marquetry::{ParquetFile, schema::DataType};
/// use marquetry_jobs::merge::{Edits, Rewrite};
///
/// let edits = Edits::default().rename("id", "trip").cast("id", DataType::Int8);
/// let job = Rewrite::with_edits(vec![ParquetFile::open("../../testdata/trips.parquet")?], edits)?;
/// assert_eq!(job.batches().next().unwrap()?.column("trip")?.values::<i8>()?[0], 1);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Edits {
    names: Vec<(ColumnPath, String)>,
    types: Vec<(ColumnPath, DataType)>,
}

/// The edits of one input, by the places of its fields.
#[derive(Default)]
struct Resolved<'a> {
    names: HashMap<Place, &'a str>,
    types: HashMap<Place, &'a DataType>,
}

impl Edits {
    /// Gives the column or the struct's field at `path` a new name. Its id stays.
    pub fn rename(mut self, path: impl Into<ColumnPath>, name: impl Into<String>) -> Self {
        self.names.push((path.into(), name.into()));
        self
    }

    /// [Casts](crate::cast::cast) the leaf at `path`, or the items of a list. A time or a timestamp in
    /// UTC stays in UTC, whatever `data_type` says. A value that would change fails the job, with an
    /// error that names its column and its row.
    pub fn cast(mut self, path: impl Into<ColumnPath>, data_type: DataType) -> Self {
        self.types.push((path.into(), data_type));
        self
    }

    /// Checks that each edited column is in at least one of `scans`. A job does this too.
    ///
    /// # Errors
    ///
    /// `Misuse` if one is in none, and otherwise as [`Scan::reader`].
    pub fn check_paths(&self, scans: &[Scan]) -> Result<()> {
        let renamed = self.names.iter().map(|(path, _)| path);
        for path in renamed.chain(self.cast_paths()) {
            let find = |scan: &Scan| {
                Schema::new(scan.clone().reader()?.fields().to_vec())?.field(path).map(drop)
            };
            if let Some(first) = scans.first()
                && !scans.iter().any(|scan| find(scan).is_ok())
            {
                return find(first);
            }
        }
        Ok(())
    }

    /// The columns that `scan` yields, after these edits.
    ///
    /// # Errors
    ///
    /// As [`Rewrite::with_edits`](super::Rewrite::with_edits).
    pub fn schema_of(&self, scan: &Scan) -> Result<Schema> {
        Schema::new(self.apply(scan.clone().reader()?.fields())?)
    }

    pub(super) fn change_nothing(&self) -> bool {
        self.names.is_empty() && self.types.is_empty()
    }

    pub(super) fn cast_paths(&self) -> impl Iterator<Item = &ColumnPath> {
        self.types.iter().map(|(path, _)| path)
    }

    /// Returns the edited `fields`, which have the same leaves in the same order.
    pub(super) fn apply(&self, fields: &Fields) -> Result<Vec<Field>> {
        let schema = Schema::new(fields.to_vec())?;
        let mut resolved = Resolved::default();
        for (path, name) in &self.names {
            let Ok(field) = schema.field(path) else { continue };
            let is_first = resolved.names.insert(place_of(field), name).is_none();
            ensure!(is_first, Misuse, "column {path} is renamed twice");
        }
        for (path, data_type) in self.types.iter().filter(|(path, _)| schema.field(path).is_ok()) {
            let leaf = schema.column(path)?.field();
            let is_first = resolved.types.insert(place_of(leaf), data_type).is_none();
            ensure!(is_first, Misuse, "column {path} is cast twice");
        }
        resolved.edit_all(schema.fields(), None)
    }
}

impl Resolved<'_> {
    /// `top` is the name of the top-level column, unless `fields` are those columns.
    fn edit_all(&self, fields: &[Field], top: Option<&str>) -> Result<Vec<Field>> {
        let edit = |field: &Field| {
            let top = top.unwrap_or(field.name());
            self.edit(field, top).map_err(|error| error.in_column(ColumnPath::new([top])))
        };
        let edited: Vec<Field> = fields.iter().map(edit).collect::<Result<_>>()?;
        for name in fields.iter().filter_map(|field| self.names.get(&place_of(field))) {
            let count = edited.iter().filter(|field| field.name() == *name).count();
            ensure!(count == 1, Misuse, "two columns would be called {name:?}");
        }
        Ok(edited)
    }

    fn edit(&self, field: &Field, top: &str) -> Result<Field> {
        use DataType::*;
        let source = field.data_type();
        let mut children = self.edit_all(source.children(), Some(top))?;
        let data_type = match (source, self.types.get(&place_of(field))) {
            (Struct(_), _) => Struct(children.into_iter().collect()),
            (List(_), _) => List(children.remove(0).into()),
            (Map(entry), _) => {
                // Texts such as "1" and "01" would become one key.
                let keys =
                    entry.data_type().children().iter().zip(children[0].data_type().children());
                let are_parsed = keys.take(1).any(|(old, new)| {
                    *old.data_type() == String && !String.promotes_to(new.data_type())
                });
                ensure!(
                    !are_parsed,
                    Misuse,
                    "a map's keys cannot be parsed, since two could become one"
                );
                Map(children.remove(0).into())
            }
            (Time { utc: true, .. }, Some(&&Time { unit, .. })) => Time { unit, utc: true },
            (
                Timestamp { utc: true, .. } | WideTimestamp { utc: true, .. },
                Some(&&Timestamp { unit, .. }),
            ) => Timestamp { unit, utc: true },
            (_, target) => target.map_or(source, |target| target).clone(),
        };
        let name = self.names.get(&place_of(field)).map_or(field.name(), |name| name);
        if data_type == *source && name == field.name() {
            return Ok(field.clone());
        }
        ensure!(
            field.unknown_annotation().is_none(),
            Misuse,
            "its logical type is not known, so it can only be carried as it is"
        );
        let mut edited = Field::new(name, data_type, field.is_nullable());
        let target = edited.data_type();
        if target != source {
            ensure!(
                source.is_nested() || can_cast(source, target),
                Misuse,
                "{source} cannot be cast to {target}"
            );
            if let Some(annotation) = field.logical_type().filter(|it| gives_meaning(it)) {
                bail!(Misuse, "it is marked {annotation}, which would no longer be true");
            }
        } else if let Some(annotation) = field.logical_type() {
            edited = edited.with_logical_type(annotation.clone());
        }
        Ok(field.id().into_iter().fold(edited, Field::with_id))
    }
}

/// Whether the values would be mere bytes or a mere struct without the annotation.
fn gives_meaning(annotation: &LogicalType) -> bool {
    use LogicalType::*;
    matches!(annotation, Variant { .. } | File | Bson | Geometry { .. } | Geography { .. })
}

/// Gives the first columns of `batch` the `edited` fields, and drops any others.
pub(super) fn convert(
    batch: &Batch,
    edited: &Fields,
    name_row: impl Fn(usize) -> String,
) -> Result<Batch> {
    let mut columns = Vec::new();
    for ((column, old), new) in batch.columns().iter().zip(batch.fields().iter()).zip(edited.iter())
    {
        let edit = |_: &Field, column: &Column| converted(column, new.data_type()).map(Some);
        columns.extend(column.replace_within(old, edit, &name_row)?);
    }
    Batch::new(edited.clone(), columns)
}

/// Fields match by position, since their names may have changed.
fn converted(column: &Column, target: &DataType) -> Result<Column> {
    let children = target.children();
    let data = match column.data() {
        _ if column.data_type() == target => return Ok(column.clone()),
        Data::Struct(members) => {
            let convert = |(member, field): (_, &Field)| converted(member, field.data_type());
            Data::Struct(members.iter().zip(children).map(convert).collect::<Result<_>>()?)
        }
        Data::List { offsets, items } => Data::List {
            offsets: offsets.clone(),
            items: Box::new(converted(items, children[0].data_type())?),
        },
        _ => return cast(column, target),
    };
    Column::new(target.clone(), column.len(), column.validity().cloned(), data)
}
