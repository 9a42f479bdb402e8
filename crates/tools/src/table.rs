//! Several files as one table, and what to read of it.

use marquetry::ParquetFile;
use marquetry::predicate::Predicate;
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, Schema};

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
        let mut table =
            Self { inputs, ruled_out: Vec::new(), partitions, union: None, columns, filter };
        if may_skip_files {
            table.skip_files()?;
        }
        if files.union_by_name {
            table.unite()?;
        }
        Ok(table)
    }

    fn unite(&mut self) -> Outcome {
        let mut union = union_of(&self.inputs)?;
        self.union = Some(self.partitions.add_to(&union)?.unwrap_or_else(|| union.clone()));
        // A query may name a column that only files which it rules out have. Then those are opened.
        for input in &self.ruled_out {
            let first = &self.inputs[0];
            if self.scan(first, &first.peek()?)?.reader().is_ok() {
                break;
            }
            if let Some(file) = input.preview()
                && let Ok(wider) = union.union_by_name(file.schema())
            {
                self.union = Some(self.partitions.add_to(&wider)?.unwrap_or_else(|| wider.clone()));
                union = wider;
            }
        }
        Ok(())
    }

    fn skip_files(&mut self) -> Outcome {
        let Some(predicate) = self.filter.as_ref().filter(|_| !self.partitions.is_empty()) else {
            return Ok(());
        };
        let filter = self.partitions.filter(predicate)?;
        for input in std::mem::take(&mut self.inputs) {
            match Partitions::may_match(&filter, &input)? {
                true => self.inputs.push(input),
                false => self.ruled_out.push(input),
            }
        }
        // No rows still have columns, which only a file can tell.
        if self.inputs.is_empty() {
            self.inputs.push(self.ruled_out.remove(0));
        }
        Ok(())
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

fn union_of(inputs: &[Input]) -> Outcome<Schema> {
    let mut union = inputs[0].peek()?.schema().clone();
    for input in &inputs[1..] {
        let joined = union.union_by_name(input.peek()?.schema());
        union = joined.map_err(|error| Failure::of_file(error.in_file(input.name())))?;
    }
    Ok(union)
}
