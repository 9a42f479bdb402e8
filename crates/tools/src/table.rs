//! Several files as one table, and what to read of it.

use std::collections::HashMap;

use marquetry::ParquetFile;
use marquetry::predicate::Predicate;
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, DataType, Field, Schema};
use marquetry_jobs::merge::with_arrow_times;

use crate::arguments::{Choice, Files, split_paths};
use crate::failure::{Failure, Outcome};
use crate::hive::{Partitions, is_same_name};
use crate::input::Input;
use crate::listing;

/// What a table is read for, where that bears on the types of its columns.
#[derive(Debug, Clone, Default)]
pub enum Purpose {
    #[default]
    Read,
    CopyChunks,
    /// By a job that will `cast` some columns, and put some `in_folders`.
    Write {
        cast: Vec<ColumnPath>,
        in_folders: Vec<ColumnPath>,
    },
    /// To be compared with a table whose files store these columns.
    Compare(Schema),
}

pub struct Table {
    /// There is at least one.
    pub inputs: Vec<Input>,
    /// Those whose folders the filter rules out.
    pub ruled_out: Vec<Input>,
    partitions: Partitions,
    /// The columns of all inputs together and then their keys, if they are to be read so.
    union: Option<Schema>,
    /// The columns that keep each file's own type in a union, since a cast will make them agree.
    cast: Vec<ColumnPath>,
    columns: Option<Vec<ColumnPath>>,
    filter: Option<Predicate>,
}

impl Table {
    /// Unless it `may_skip_files`, it keeps even those that cannot match.
    pub fn open(
        files: &Files,
        choice: &Choice,
        may_skip_files: bool,
        purpose: Purpose,
    ) -> Outcome<Self> {
        let (columns, filter) = parse(choice)?;
        let inputs = listing::list(files)?;
        let mut partitions = partitions_of(&inputs, filter.as_ref())?;
        let mut cast = &[][..];
        match &purpose {
            Purpose::Write { cast: paths, in_folders } => {
                let names =
                    Vec::from_iter(paths.iter().chain(in_folders).flat_map(ColumnPath::names));
                partitions.keep_digits(|key| names.iter().any(|name| is_same_name(name, key)));
                cast = paths;
            }
            Purpose::Compare(other) => {
                partitions.keep_digits(|_| true);
                partitions.take_types_from(other);
            }
            Purpose::Read | Purpose::CopyChunks => {}
        }
        let filter = filter.map(|predicate| partitions.compare_as_numbers(predicate));
        let mut is_read = vec![true; inputs.len()];
        if let Some(predicate) =
            filter.as_ref().filter(|_| may_skip_files && !partitions.is_empty())
        {
            let filter = partitions.filter(predicate)?;
            is_read = inputs
                .iter()
                .map(|input| Partitions::may_match(&filter, input))
                .collect::<Result<_, _>>()?;
            // No rows still have columns, which only a file can tell.
            is_read[0] |= !is_read.contains(&true);
        }
        let union = files.union_by_name.then(|| union_of(&inputs, &is_read, cast)).transpose()?;

        let mut table = Self {
            inputs: Vec::new(),
            ruled_out: Vec::new(),
            partitions,
            union: None,
            cast: cast.to_vec(),
            columns,
            filter,
        };
        for (input, is_read) in inputs.into_iter().zip(is_read) {
            if is_read { &mut table.inputs } else { &mut table.ruled_out }.push(input);
        }
        if let Some(union) = union {
            table.read_as(union)?;
        }
        Ok(table)
    }

    /// A query may name a column that only remote files which it rules out have. Then those are opened.
    fn read_as(&mut self, mut union: Schema) -> Outcome {
        let mut unopened = self.ruled_out.iter().filter(|input| input.is_remote());
        loop {
            self.union = Some(self.partitions.add_to(&union)?.unwrap_or_else(|| union.clone()));
            let first = &self.inputs[0];
            let Some(input) = unopened.next() else { return Ok(()) };
            if self.scan(first, &first.peek()?)?.reader().is_ok() {
                return Ok(());
            }
            union = input
                .preview()
                .and_then(|file| union.union_by_name(file.schema()).ok())
                .unwrap_or(union);
        }
    }

    /// Whether every file is read with the same columns.
    pub fn is_union(&self) -> bool {
        self.union.is_some()
    }

    /// What is to be read of `file`, which is `input` opened.
    pub fn scan(&self, input: &Input, file: &ParquetFile) -> marquetry::Result<Scan> {
        let mut scan = file.scan();
        let table = match &self.union {
            Some(union) => Some(retyped(union, &self.cast, |path| {
                Some(file.schema().column(path).ok()?.data_type().clone())
            })?),
            None => self.partitions.add_to(file.schema())?,
        };
        if let Some(table) = table {
            let target = Partitions::target(&table, input, file.schema());
            scan = scan.read_as(target.map_err(|error| error.in_file(input.name()))?);
        }
        if self.is_union() {
            scan = with_arrow_times(scan)?;
        }
        Ok(narrowed(scan, self.columns.as_deref(), self.filter.clone()))
    }
}

/// What `choice` leaves of a scan that belongs to no table.
pub fn choose(scan: Scan, choice: &Choice) -> Outcome<Scan> {
    let (columns, filter) = parse(choice)?;
    let scan = narrowed(scan, columns.as_deref(), filter);
    scan.clone().reader()?;
    Ok(scan)
}

fn parse(choice: &Choice) -> Outcome<(Option<Vec<ColumnPath>>, Option<Predicate>)> {
    let filter = choice.filter.as_deref().map(str::parse::<Predicate>).transpose();
    let filter = filter.map_err(Failure::usage)?;
    Ok((choice.columns.as_deref().map(split_paths).transpose()?, filter))
}

fn narrowed(scan: Scan, columns: Option<&[ColumnPath]>, filter: Option<Predicate>) -> Scan {
    filter.into_iter().fold(columns.into_iter().fold(scan, Scan::columns), Scan::filter)
}

/// `schema`, where each leaf at one of `paths` has the type that `type_at` gives, or else the
/// null type.
fn retyped(
    schema: &Schema,
    paths: &[ColumnPath],
    type_at: impl Fn(&ColumnPath) -> Option<DataType>,
) -> marquetry::Result<Schema> {
    if paths.is_empty() {
        return Ok(schema.clone());
    }
    let typed =
        |path| Some((schema.column(path).ok()?.index(), type_at(path).unwrap_or(DataType::Null)));
    let types = HashMap::from_iter(paths.iter().filter_map(typed));
    Schema::new(schema.fields().iter().map(|field| with_leaf_types(field, &types)))
}

fn with_leaf_types(field: &Field, types: &HashMap<usize, DataType>) -> Field {
    let mut children = Vec::from_iter(
        field.data_type().children().iter().map(|child| with_leaf_types(child, types)),
    );
    let nested = match (field.data_type(), types.get(&field.leaves().start)) {
        (DataType::Struct(_), _) => DataType::Struct(children.into_iter().collect()),
        (DataType::List(_), _) => DataType::List(children.remove(0).into()),
        (DataType::Map(_), _) => DataType::Map(children.remove(0).into()),
        (_, None) => return field.clone(),
        (_, Some(data_type)) => {
            let leaf = Field::new(field.name(), data_type.clone(), field.is_nullable());
            return field.id().into_iter().fold(leaf, Field::with_id);
        }
    };
    field.retyped(nested, field.is_nullable())
}

/// Only a file can tell whether it stores a key. Every local one is asked, but of the remote ones
/// only those that `predicate` leaves, which are read anyway.
fn partitions_of(inputs: &[Input], predicate: Option<&Predicate>) -> Outcome<Partitions> {
    let mut partitions = Partitions::of(inputs).map_err(Failure::of_file)?;
    if partitions.is_empty() {
        return Ok(partitions);
    }
    let filter = predicate.and_then(|predicate| {
        partitions.filter(&partitions.compare_as_numbers(predicate.clone())).ok()
    });
    let is_asked = |input: &&Input| {
        !input.is_remote()
            || filter
                .as_ref()
                .is_none_or(|filter| Partitions::may_match(filter, input).unwrap_or(true))
    };
    let mut asked = Vec::from_iter(inputs.iter().filter(is_asked));
    if asked.is_empty() {
        asked.push(&inputs[0]);
    }
    for file in asked.into_iter().filter_map(Input::preview) {
        partitions.note_stored(file.schema());
    }
    inputs.iter().for_each(Input::end_preview);
    Ok(partitions)
}

/// The columns of the inputs that are read. So that no filter changes the columns or their types, it
/// also has those of the other local files, if it can.
fn union_of(inputs: &[Input], is_read: &[bool], cast: &[ColumnPath]) -> Outcome<Schema> {
    let unite = |has_ruled_out: bool, has_arrow_times: bool| {
        let mut union = Schema::new([])?;
        for (input, &is_read) in inputs.iter().zip(is_read) {
            let file = match is_read {
                true => input.peek()?,
                false
                    if has_ruled_out
                        && !input.is_remote()
                        && let Some(file) = input.preview() =>
                {
                    file
                }
                false => continue,
            };
            let scan = if has_arrow_times { with_arrow_times(file.scan())? } else { file.scan() };
            let schema = scan.target().map_or(file.schema(), |target| target.schema());
            // The null type unites with any other.
            let schema = &retyped(schema, cast, |_| None)?;
            union = match union.fields().is_empty() {
                true => schema.clone(),
                false => {
                    union.union_by_name(schema).map_err(|error| error.in_file(input.name()))?
                }
            };
        }
        Ok(union)
    };
    // The bare integers of arrow-rs become times only where other files have them so.
    let either = |has_ruled_out| {
        unite(has_ruled_out, false).or_else(|_: marquetry::Error| unite(has_ruled_out, true))
    };
    either(true).or_else(|_| either(false)).map_err(Failure::of_file)
}
