//! The subcommands that write a file.

use std::io::{IsTerminal, Write};
use std::path::Path;

use marquetry::Batch;
use marquetry::error::Remedy;
use marquetry::metadata::FileMetaData;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry_jobs::merge::{Concat, Merge, Rewrite, Sort};

use super::parts::Parts;
use super::sources;
use super::write_options::{check_edits, edit_metadata, options, sort_keys};
use crate::arguments::{self, Choice, Files};
use crate::failure::{Failure, Outcome};
use crate::output::{note, progress};
use crate::{input, interrupt, remote};

pub fn rewrite(settings: &arguments::Rewrite, threads: usize) -> Outcome {
    let options = options(settings, threads)?;
    let (output, scans) = Output::of_settings(settings)?;
    if let Some(list) = &settings.sort_by {
        return output.write_edited(sort(scans, list, settings)?, options, settings);
    }
    let keeps_claims = output.inputs_are_sorted
        && settings.row_group_rows.is_none()
        && settings.sorted_by.is_none();
    let mut job = Rewrite::new(scans).map_err(Failure::of_file)?.keep_row_groups(keeps_claims);
    if let Some(list) = &settings.json_to_variant {
        job = job.json_to_variant(arguments::split_list(list)).map_err(Failure::of_file)?;
    }
    output.write_edited(Job::Rewrite(job), options, settings)
}

fn sort(scans: Vec<Scan>, list: &str, settings: &arguments::Rewrite) -> Outcome<Job> {
    let keys = sort_keys(list)?;
    // A wrong key is the call's fault, while what the job refuses is the inputs'.
    let schema = Schema::new(scans[0].clone().reader()?.fields().to_vec());
    let schema = schema.map_err(Failure::of_file)?;
    for key in &keys {
        key.resolve(&schema).map_err(|error| {
            Failure::usage(format_args!("--sort-by takes columns of the output: {error}"))
        })?;
    }
    let mut job = Sort::new(scans, keys).map_err(Failure::of_file)?;
    if let Some(bytes) = settings.memory {
        job = job.memory(bytes.try_into().unwrap_or(usize::MAX));
    }
    Ok(Job::Sort(job))
}

pub fn merge(settings: &arguments::Rewrite, by_size: bool, threads: usize) -> Outcome {
    if settings.sort_by.is_some() {
        return Err(Failure::usage("a merge keeps its inputs' order: rewrite takes --sort-by"));
    }
    if settings.json_to_variant.is_some() {
        return Err(Failure::usage(
            "a merge keeps its inputs' types: rewrite takes --json-to-variant",
        ));
    }
    let options = options(settings, threads)?;
    let (output, scans) = Output::of_settings(settings)?;
    let job = Merge::new(scans).map_err(Failure::of_file)?.cut_by_size_alone(by_size);
    output.write_edited(Job::Merge(job), options, settings)
}

pub fn concat(files: &Files, output: &Path) -> Outcome {
    if files.union_by_name {
        let message = "concat copies chunks as they are: rewrite takes --union-by-name";
        return Err(Failure::usage(message));
    }
    let (output, scans) = Output::prepare(files, &Choice::default(), output, true)?;
    let files = scans.iter().map(|scan| scan.file().clone()).collect();
    let job = Job::Concat(Concat::new(files).map_err(Failure::of_file)?);
    let options = job.options(WriteOptions::default().threads(1)).map_err(Failure::of_file)?;
    output.write(&job, options)
}

enum Job {
    Rewrite(Rewrite),
    Merge(Merge),
    Sort(Sort),
    Concat(Concat),
}

type Batches = Box<dyn Iterator<Item = marquetry::Result<Batch>>>;

impl Job {
    /// The output's schema, and the notes on what it loses.
    fn outline(&self) -> (&Schema, &[String]) {
        match self {
            Self::Rewrite(job) => (job.schema(), job.notes()),
            Self::Merge(job) => (job.schema(), job.notes()),
            Self::Sort(job) => (job.schema(), job.notes()),
            Self::Concat(job) => (job.schema(), job.notes()),
        }
    }

    /// The same, for an output that is written with `options`, and perhaps `in_parts`.
    fn prepared(mut self, options: &WriteOptions, in_parts: bool) -> marquetry::Result<Self> {
        if in_parts {
            self = match self {
                Self::Rewrite(job) => Self::Rewrite(job.in_parts()?),
                Self::Merge(job) => Self::Merge(job.in_parts()?),
                Self::Sort(job) => Self::Sort(job.in_parts()?),
                copy => copy,
            };
        }
        let Some(encryption) = options.declared_encryption() else { return Ok(self) };
        Ok(match self {
            Self::Rewrite(job) => Self::Rewrite(job.for_encryption(encryption)?),
            Self::Merge(job) => Self::Merge(job.for_encryption(encryption)?),
            Self::Sort(job) => Self::Sort(job.for_encryption(encryption)?),
            copy => copy,
        })
    }

    fn options(&self, options: WriteOptions) -> marquetry::Result<WriteOptions> {
        match self {
            Self::Rewrite(job) => job.options(options),
            Self::Merge(job) => job.options(options),
            Self::Sort(job) => job.options(options),
            Self::Concat(job) => job.options(options),
        }
    }

    fn batches(&self) -> marquetry::Result<Batches> {
        let kind = marquetry::error::ErrorKind::Misuse;
        Ok(match self {
            Self::Rewrite(job) => Box::new(job.batches()),
            Self::Merge(job) => Box::new(job.batches()?),
            Self::Sort(job) => Box::new(job.batches()?),
            Self::Concat(_) => return Err(marquetry::Error::new(kind, "concat decodes no rows")),
        })
    }

    fn run(
        &self,
        mut writer: FileWriter<impl Write>,
        advance: impl FnMut(u64),
    ) -> marquetry::Result<FileMetaData> {
        match self {
            Self::Rewrite(job) => job.run(&mut writer, advance)?,
            Self::Merge(job) => job.run(&mut writer, advance)?,
            Self::Sort(job) => job.run(&mut writer, advance)?,
            Self::Concat(job) => job.run(&mut writer, advance)?,
        }
        writer.finish()
    }
}

enum Place<'a> {
    File(&'a Path),
    Folder(Parts<'a>),
    StandardOutput,
}

struct Output<'a> {
    place: Place<'a>,
    /// Of the inputs, before any filter.
    rows: u64,
    inputs_are_sorted: bool,
    is_projected: bool,
}

impl<'a> Output<'a> {
    fn of_settings(settings: &'a arguments::Rewrite) -> Outcome<(Self, Vec<Scan>)> {
        sources::check_is_no_key_file(&settings.output, settings.encrypt_with.as_ref())?;
        let (mut output, scans) =
            Self::prepare(&settings.files, &settings.choice, &settings.output, false)?;
        check_edits(settings, &scans)?;
        if let Some(file_bytes) = settings.file_size {
            let Place::File(folder) = output.place else {
                return Err(Failure::usage("--file-size needs a folder to write to"));
            };
            output.place = Place::Folder(Parts::new(folder, file_bytes)?);
        }
        Ok((output, scans))
    }

    /// Opens the inputs of a job that writes to `path`.
    fn prepare(
        inputs: &Files,
        choice: &Choice,
        path: &'a Path,
        copied: bool,
    ) -> Outcome<(Self, Vec<Scan>)> {
        let is_stdout = path == Path::new("-");
        if is_stdout && std::io::stdout().is_terminal() {
            return Err(Failure::usage("Parquet is binary: send it to a file or a pipe"));
        }
        let has_folder =
            path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.exists());
        let text = path.to_string_lossy();
        if remote::may_hold_secrets(&text) && !has_folder {
            let problem = if remote::resembles_url(&text) {
                "the output cannot be a URL"
            } else {
                "its folder does not exist"
            };
            let name = input::shown(path);
            return Err(Failure::file(format_args!("{name}: {problem}")));
        }
        let scans = sources::open(inputs, choice, path, copied)?;
        let footers = scans.iter().map(|scan| scan.file().metadata());
        let output = Self {
            place: if is_stdout { Place::StandardOutput } else { Place::File(path) },
            rows: footers.clone().fold(0, |rows, footer| rows.saturating_add(footer.num_rows())),
            inputs_are_sorted: footers.clone().all(declares_order),
            is_projected: choice.columns.is_some(),
        };
        Ok((output, scans))
    }

    fn write_edited(
        self,
        job: Job,
        options: WriteOptions,
        settings: &arguments::Rewrite,
    ) -> Outcome {
        let job = job.prepared(&options, matches!(self.place, Place::Folder(_)))?;
        let options = job.options(edit_metadata(settings, options)).map_err(|error| match error
            .remedy()
        {
            Some(Remedy::RemoveKey) => Failure::of_file(error),
            _ => error.into(),
        })?;
        self.write(&job, edit_metadata(settings, options))
    }

    /// Once the options are accepted, whatever is refused is the input's fault and not the call's.
    fn write(self, job: &Job, options: WriteOptions) -> Outcome {
        let (schema, notes) = job.outline();
        let bar = progress(self.rows);
        let advance = |rows| bar.inc(rows);
        let footers = match self.place {
            Place::File(path) => {
                let create = || Ok(FileWriter::create(path, schema, options)?);
                let writer = interrupt::guard(create, |writer| writer.sink_mut().temporary_path())?;
                vec![job.run(writer, advance).map_err(Failure::of_file)?]
            }
            Place::Folder(parts) => parts.write(schema, &options, || {
                let count = |batch: &marquetry::Result<Batch>| {
                    advance(batch.as_ref().map_or(0, Batch::len) as u64);
                };
                Ok(job.batches()?.inspect(count))
            })?,
            Place::StandardOutput => {
                let sink = std::io::BufWriter::new(std::io::stdout());
                match job.run(FileWriter::new(sink, schema, options)?, advance) {
                    Err(error) if is_broken_pipe(&error) => return Err(Failure::ClosedPipe),
                    written => vec![written.map_err(Failure::of_file)?],
                }
            }
        };
        drop(bar);
        notes.iter().for_each(|message| note(message));
        if self.inputs_are_sorted && !footers.iter().all(declares_order) {
            let reason = if self.is_projected { "for its columns" } else { "across them" };
            note(&format!(
                "the output does not declare its inputs' sort order, which does not hold {reason}"
            ));
        }
        Ok(())
    }
}

fn declares_order(footer: &FileMetaData) -> bool {
    footer.row_groups().all(|group| !group.sorting_columns().is_empty())
}

fn is_broken_pipe(error: &marquetry::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    cause.map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe)
}
