//! The subcommands that write a file.

use std::path::Path;

use marquetry::error::Remedy;
use marquetry::metadata::{FileMetaData, PARTITION_PREFIX_KEY};
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, Schema};
use marquetry::write::{SortKey, WriteOptions};
use marquetry_jobs::merge::{Concat, Edits, Merge, Partition, Rewrite, Sort};

use super::destination::{Destination, declares_order};
use super::job::Job;
use super::sources;
use super::write_options::{check_edits, edit_metadata, options, partition_columns, sort_keys};
use crate::arguments::{Choice, Files, Foreign, Reshaping, Writing, split_list};
use crate::failure::{Failure, Outcome};
use crate::hive::is_same_name;
use crate::import::{self, Imported};
use crate::input::shown;
use crate::output::note;
use crate::stage::{Staging, staged};
use crate::table::{self, Purpose};

/// What a sort into partitions holds, unless `--memory` says otherwise.
const PARTITION_MEMORY: u64 = 256 << 20;
/// Sorted row groups of this many rows or bytes, on average, are worth keeping as they are.
const AMPLE_GROUP_ROWS: u64 = 256 << 10;
const AMPLE_GROUP_BYTES: u64 = 32 << 20;

/// What a call asks of its output.
pub struct Output<'a> {
    choice: &'a Choice,
    writing: &'a Writing,
    reshaping: &'a Reshaping,
    destination: Destination<'a>,
    options: WriteOptions,
}

impl<'a> Output<'a> {
    pub fn new(
        choice: &'a Choice,
        writing: &'a Writing,
        reshaping: &'a Reshaping,
        threads: usize,
    ) -> Outcome<Self> {
        let options = options(writing, reshaping, threads)?;
        let path = &writing.output;
        sources::check_is_no_key_file(path, writing.encrypt_with.as_ref())?;
        let destination = match (&reshaping.partition_by, writing.file_size) {
            (Some(_), bytes) => {
                Destination::folder(path, bytes.unwrap_or(u64::MAX), "--partition-by")?
            }
            (None, Some(bytes)) => Destination::folder(path, bytes, "--file-size")?,
            (None, None) => Destination::file(path)?,
        };
        Ok(Self { choice, writing, reshaping, destination, options })
    }

    fn open(&self, files: &Files) -> Outcome<Vec<Scan>> {
        let output = &self.writing.output;
        sources::check_apart(files, output, matches!(self.destination, Destination::Folder(_)))?;
        let cast = Vec::from_iter(self.reshaping.cast.iter().map(|(path, _)| path.clone()));
        let mut in_folders = partition_columns(self.reshaping)?;
        for (old, new) in &self.reshaping.rename {
            let names_folders =
                in_folders.iter().flat_map(ColumnPath::names).any(|name| is_same_name(name, new));
            in_folders.extend(names_folders.then(|| old.clone()));
        }
        sources::open(files, self.choice, Purpose::Write { cast, in_folders }, output)
    }

    pub fn rewrite(self, files: &Files) -> Outcome {
        let scans = self.open(files)?;
        self.rewrite_scans(scans, Edits::default())
    }

    pub fn merge(self, files: &Files, by_size: bool) -> Outcome {
        let scans = self.open(files)?;
        let job = Merge::new(scans.clone()).map_err(Failure::of_file)?.cut_by_size_alone(by_size);
        self.write(Job::Merge(job), &scans)
    }

    pub fn import(mut self, foreign: &Foreign, threads: usize) -> Outcome {
        sources::check_is_no_input(&self.writing.output, &foreign.files)?;
        let staging = Staging { is_encrypted: self.writing.encrypt_with.is_some(), threads };
        // Only the temporary files can be encrypted, and those are the tool's own.
        self.options = self.options.allow_decryption(true);
        let (scans, stated) = match import::read(foreign, staging)? {
            Imported::Rows(rows)
                if *self.choice == Choice::default() && *self.reshaping == Reshaping::default() =>
            {
                return self.write(Job::Rows(rows), &[]);
            }
            Imported::Rows(rows) => (
                vec![staged(&shown(&foreign.files[0]), &rows.schema, rows.batches, staging)?],
                Vec::new(),
            ),
            Imported::Files(scans, stated) => (scans, stated),
        };
        let scans = scans
            .into_iter()
            .map(|scan| table::choose(scan, self.choice))
            .collect::<Outcome<_>>()?;
        let edits = stated
            .into_iter()
            .fold(Edits::default(), |edits, (path, data_type)| edits.cast(path, data_type));
        self.rewrite_scans(scans, edits)
    }

    fn rewrite_scans(self, scans: Vec<Scan>, mut edits: Edits) -> Outcome {
        let reshaping = self.reshaping;
        for (path, name) in &reshaping.rename {
            edits = edits.rename(path, name);
        }
        for (path, data_type) in &reshaping.cast {
            edits = edits.cast(path, data_type.clone());
        }
        // A wrong column is the call's fault, while what a job refuses is the inputs'.
        edits.check_paths(&scans)?;
        let schema = edits.schema_of(&scans[0])?;
        if reshaping.sort_by.is_some() || reshaping.partition_by.is_some() {
            return self.write(sort(scans.clone(), edits, &schema, reshaping)?, &scans);
        }
        let keeps_groups = self.writing.row_group_rows.is_none()
            && reshaping.sorted_by.is_none()
            && are_groups_worth_keeping(&scans);
        let job = Rewrite::with_edits(scans.clone(), edits).map_err(Failure::of_file)?;
        let mut job = job.keep_row_groups(keeps_groups);
        if let Some(list) = &reshaping.json_to_variant {
            job = job.json_to_variant(split_list(list)).map_err(Failure::of_file)?;
        }
        self.write(Job::Rewrite(job), &scans)
    }

    fn write(self, job: Job, scans: &[Scan]) -> Outcome {
        let Self { choice, writing, destination, options, .. } = self;
        check_edits(writing, scans)?;
        let job = job.prepared(&options, matches!(destination, Destination::Folder(_)))?;
        // The edits come both before and after the job's own options: see `edit_metadata`.
        let options =
            job.options(edit_metadata(writing, options)).map_err(|error| match error.remedy() {
                Some(Remedy::RemoveKey) => Failure::of_file(error),
                _ => error.into(),
            })?;
        run(job, destination, edit_metadata(writing, options), scans, choice)
    }
}

pub fn concat(files: &Files, output: &Path) -> Outcome {
    if files.union_by_name {
        let message = "concat copies chunks as they are: rewrite takes --union-by-name";
        return Err(Failure::usage(message));
    }
    let destination = Destination::file(output)?;
    sources::check_apart(files, output, false)?;
    let scans = sources::open(files, &Choice::default(), Purpose::CopyChunks, output)?;
    let files = scans.iter().map(|scan| scan.file().clone()).collect();
    let job = Job::Concat(Concat::new(files).map_err(Failure::of_file)?);
    let options = job.options(WriteOptions::default().threads(1)).map_err(Failure::of_file)?;
    run(job, destination, options, &scans, &Choice::default())
}

fn run(
    job: Job,
    destination: Destination<'_>,
    options: WriteOptions,
    scans: &[Scan],
    choice: &Choice,
) -> Outcome {
    let rows = match &job {
        Job::Rows(rows) => rows.count,
        _ => total(scans, FileMetaData::num_rows),
    };
    let is_ordered = destination.write(job, options, rows)?;
    if !is_ordered && total(scans, FileMetaData::num_rows) > 0 && footers(scans).all(declares_order)
    {
        let reason = match choice.columns {
            Some(_) => "for its columns",
            None => "across them; merge or rewrite --sort-by keeps it",
        };
        note(&format!(
            "the output does not declare its inputs' sort order, which does not hold {reason}"
        ));
    }
    Ok(())
}

/// A sort by the columns of the partitions, if there are any, and then by those of `--sort-by`.
fn sort(scans: Vec<Scan>, edits: Edits, schema: &Schema, reshaping: &Reshaping) -> Outcome<Job> {
    let columns = partition_columns(reshaping)?;
    let mut keys = Vec::from_iter(columns.iter().map(SortKey::new));
    keys.extend(reshaping.sort_by.as_deref().map(sort_keys).transpose()?.unwrap_or_default());

    for (position, key) in keys.iter().enumerate() {
        let flag = if position < columns.len() { "--partition-by" } else { "--sort-by" };
        key.resolve(schema).map_err(|error| {
            Failure::usage(format_args!("{flag} takes columns of the output: {error}"))
        })?;
    }
    // Within a folder, its own column is the same in every row.
    let leaf_of = |key: &SortKey| key.resolve(schema).ok().map(|key| key.column);
    let within = keys.split_off(columns.len());
    let in_folders = Vec::from_iter(keys.iter().map(leaf_of));
    keys.extend(within.into_iter().filter(|key| !in_folders.contains(&leaf_of(key))));

    let mut job = Sort::with_edits(scans, keys, edits).map_err(Failure::of_file)?;
    if let Some(bytes) = reshaping.memory.or((!columns.is_empty()).then_some(PARTITION_MEMORY)) {
        job = job.memory(bytes.try_into().unwrap_or(usize::MAX));
    }
    Ok(match columns.len() {
        0 => Job::Sort(job),
        levels => Job::Partition(Partition::new(job, levels)?.into()),
    })
}

/// Joining sorted row groups can break their order and their partition prefix. The order alone is
/// a reason to keep them only if they are ample, and are all the rows of one file.
fn are_groups_worth_keeping(scans: &[Scan]) -> bool {
    let groups = total(scans, |footer| footer.row_groups().len() as u64).max(1);
    let has_prefix = footers(scans).any(|footer| footer.key_value(PARTITION_PREFIX_KEY).is_some());
    let are_ample = total(scans, FileMetaData::num_rows) / groups >= AMPLE_GROUP_ROWS
        || total(scans, |footer| footer.file_size().unwrap_or(0)) / groups >= AMPLE_GROUP_BYTES;
    footers(scans).all(declares_order)
        && (has_prefix || are_ample && matches!(scans, [only] if only.yields_every_row()))
}

fn footers(scans: &[Scan]) -> impl Iterator<Item = &FileMetaData> {
    scans.iter().map(|scan| scan.file().metadata())
}

fn total(scans: &[Scan], of: impl Fn(&FileMetaData) -> u64) -> u64 {
    footers(scans).map(of).fold(0, u64::saturating_add)
}
