//! Where a job writes.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::Path;

use marquetry::metadata::FileMetaData;
use marquetry::write::{FileWriter, WriteOptions};

use super::job::Job;
use super::parts::Parts;
use crate::failure::{Failure, Outcome};
use crate::output::{note, progress};
use crate::{input, interrupt, remote};

pub enum Destination<'a> {
    File(&'a Path),
    Folder(Parts<'a>),
    StandardOutput,
}

impl<'a> Destination<'a> {
    pub fn file(path: &'a Path) -> Outcome<Self> {
        if path == Path::new("-") {
            if std::io::stdout().is_terminal() {
                return Err(Failure::usage("Parquet is binary: send it to a file or a pipe"));
            }
            return Ok(Self::StandardOutput);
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
            return Err(Failure::file(format_args!("{}: {problem}", input::shown(path))));
        }
        Ok(Self::File(path))
    }

    /// A folder of files of about `file_bytes`, which `flag` has asked for.
    pub fn folder(path: &'a Path, file_bytes: u64, flag: &str) -> Outcome<Self> {
        match Self::file(path)? {
            Self::File(folder) => Ok(Self::Folder(Parts::new(folder, file_bytes, flag)?)),
            _ => Err(Failure::usage(format_args!("{flag} needs a folder to write to"))),
        }
    }

    /// Runs a job that reads about this many `rows`, and returns whether every row group that it
    /// wrote declares an order. Once the options are accepted, whatever is refused is the input's
    /// fault and not the call's.
    pub fn write(self, job: Job, options: WriteOptions, rows: u64) -> Outcome<bool> {
        let (schema, notes) = job.outline();
        let schema = &schema.clone();
        let notes = notes.to_vec();
        let bar = progress(rows);
        let advance = |rows| bar.inc(rows);
        let mut is_ordered = true;
        let mut look = |footer: &FileMetaData| is_ordered &= declares_order(footer);
        match self {
            Self::File(path) => {
                let create = || Ok(FileWriter::create(path, schema, options)?);
                let writer = interrupt::guard(create, |writer| writer.sink_mut().temporary_path())?;
                look(&fill(writer, job, advance).map_err(Failure::of_file)?);
            }
            Self::Folder(parts) => parts.write(job, &options, advance, look)?,
            Self::StandardOutput => {
                let writer = FileWriter::new(BufWriter::new(std::io::stdout()), schema, options)?;
                match fill(writer, job, advance) {
                    Err(error) if is_broken_pipe(&error) => return Err(Failure::ClosedPipe),
                    written => look(&written.map_err(Failure::of_file)?),
                }
            }
        }
        drop(bar);
        notes.iter().for_each(|message| note(message));
        Ok(is_ordered)
    }
}

fn fill(
    mut writer: FileWriter<impl Write>,
    job: Job,
    advance: impl FnMut(u64),
) -> marquetry::Result<FileMetaData> {
    job.run(&mut writer, advance)?;
    writer.finish()
}

pub fn declares_order(footer: &FileMetaData) -> bool {
    footer.row_groups().all(|group| !group.sorting_columns().is_empty())
}

fn is_broken_pipe(error: &marquetry::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    cause.map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe)
}
