//! Several files as one table, and what to read of it.

use marquetry::ParquetFile;
use marquetry::predicate::Predicate;
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, Schema};
use marquetry_jobs::merge::with_arrow_times;

use crate::arguments::{Choice, Files, split_paths};
use crate::failure::{Failure, Outcome};
use crate::hive::Partitions;
use crate::input::Input;
use crate::listing;

pub struct Table {
    /// There is at least one.
    pub inputs: Vec<Input>,
    /// Those whose folders the filter rules out.
    pub ruled_out: Vec<Input>,
    partitions: Partitions,
    /// The columns of all inputs together and then their keys, if they are to be read so.
    union: Option<Schema>,
    columns: Option<Vec<ColumnPath>>,
    filter: Option<Predicate>,
}

impl Table {
    /// Unless it `may_skip_files`, it keeps even those that cannot match.
    pub fn open(files: &Files, choice: &Choice, may_skip_files: bool) -> Outcome<Self> {
        let filter = choice.filter.as_deref().map(str::parse::<Predicate>).transpose();
        let filter = filter.map_err(Failure::usage)?;
        let columns = choice.columns.as_deref().map(split_paths).transpose()?;
        let inputs = listing::list(files)?;
        let partitions = partitions_of(&inputs, filter.as_ref())?;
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
        let union = files.union_by_name.then(|| union_of(&inputs, &is_read)).transpose()?;

        let mut table = Self {
            inputs: Vec::new(),
            ruled_out: Vec::new(),
            partitions,
            union: None,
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
            Some(union) => Some(union.clone()),
            None => self.partitions.add_to(file.schema())?,
        };
        if let Some(table) = table {
            let target = Partitions::target(&table, input, file.schema());
            scan = scan.read_as(target.map_err(|error| error.in_file(input.name()))?);
        }
        if self.is_union() {
            scan = with_arrow_times(scan)?;
        }
        if let Some(columns) = &self.columns {
            scan = scan.columns(columns);
        }
        if let Some(filter) = &self.filter {
            scan = scan.filter(filter.clone());
        }
        Ok(scan)
    }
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
fn union_of(inputs: &[Input], is_read: &[bool]) -> Outcome<Schema> {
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
