//! Several files as one table, and what to read of it.

use marquetry::ParquetFile;
use marquetry::evolution::Target;
use marquetry::predicate::{Filter, Predicate};
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, Schema};

use crate::arguments::{Choice, Files, split_list};
use crate::failure::{Failure, Outcome};
use crate::hive::Partitions;
use crate::input::Input;
use crate::{listing, origins};

pub struct Table {
    /// There is at least one.
    pub inputs: Vec<Input>,
    /// Those whose folders the filter rules out.
    pub ruled_out: Vec<Input>,
    partitions: Option<Partitions>,
    /// The columns of all inputs together, if they are to be read so.
    union: Option<Schema>,
    columns: Option<Vec<ColumnPath>>,
    filter: Option<Predicate>,
}

impl Table {
    /// Unless it `may_skip_files`, it keeps even those that cannot match.
    pub fn open(files: &Files, choice: &Choice, may_skip_files: bool) -> Outcome<Self> {
        let filter = choice.filter.as_deref().map(str::parse::<Predicate>);
        let columns = choice.columns.as_deref().map(|list| split_list(list).map(Into::into));
        let mut table = Self {
            filter: filter.transpose().map_err(Failure::usage)?,
            columns: columns.map(Iterator::collect),
            inputs: listing::with_copies(files)?,
            ruled_out: Vec::new(),
            partitions: None,
            union: None,
        };
        table.partitions = files.hive.then(|| table.partitions()).transpose()?;
        // Finding copies opens every file. It can wait, unless a file stands apart from the
        // partitions, as a copy of them all would.
        let skips_first = table.partitions.as_ref().is_some_and(|keys| keys.are_complete);
        if may_skip_files && skips_first {
            table.skip_files()?;
        }
        table.inputs = origins::without_copies(table.inputs);
        if may_skip_files && !skips_first {
            table.skip_files()?;
        }
        table.union = files.union_by_name.then(|| union_of(&table.inputs)).transpose()?;
        table.widen_union_as_needed()?;
        Ok(table)
    }

    /// Their types may come from a file. That is one which is likely to be read anyway.
    fn partitions(&self) -> Outcome<Partitions> {
        let mut partitions = Partitions::of(&self.inputs)?;
        let filter = self
            .filter
            .as_ref()
            .and_then(|predicate| Filter::partial(predicate, &partitions.schema).ok());
        let is_likely = |input: &&Input| {
            filter.as_ref().is_none_or(|filter| partitions.may_match(filter, input).unwrap_or(true))
        };
        let sample = self.inputs.iter().find(is_likely).unwrap_or(&self.inputs[0]);
        if let Some(file) = sample.preview() {
            partitions.adopt_types(file.schema(), &self.inputs).map_err(Failure::of_file)?;
        }
        Ok(partitions)
    }

    /// A query may name a column that only files which it rules out have. Then those are opened.
    fn widen_union_as_needed(&mut self) -> Outcome {
        for index in 0..self.ruled_out.len() {
            let Some(union) = &self.union else { break };
            let first = &self.inputs[0];
            if self.scan(first, &first.peek()?)?.reader().is_ok() {
                break;
            }
            if let Some(file) = self.ruled_out[index].preview()
                && let Ok(wider) = union.union_by_name(file.schema())
            {
                self.union = Some(wider);
            }
        }
        Ok(())
    }

    fn skip_files(&mut self) -> Outcome {
        let Some((partitions, predicate)) = self.partitions.as_ref().zip(self.filter.as_ref())
        else {
            return Ok(());
        };
        let filter = Filter::partial(predicate, &partitions.schema)?;
        for input in std::mem::take(&mut self.inputs) {
            match partitions.may_match(&filter, &input)? {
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
        let stored = self.union.as_ref().unwrap_or(file.schema());
        if let Some(partitions) = &self.partitions {
            let target = partitions.target(stored, input);
            scan = scan.read_as(target.map_err(|error| error.in_file(input.name()))?);
        } else if self.is_union() {
            scan = scan.read_as(Target::by_name(stored));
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

fn union_of(inputs: &[Input]) -> Outcome<Schema> {
    let mut union = inputs[0].peek()?.schema().clone();
    for input in &inputs[1..] {
        let joined = union.union_by_name(input.peek()?.schema());
        union = joined.map_err(|error| Failure::of_file(error.in_file(input.name())))?;
    }
    Ok(union)
}
