//! An output that is a folder: of files of one size, of partitions, or both.

use std::cell::RefCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use marquetry::metadata::FileMetaData;
use marquetry::write::{FileWriter, RollingWriter, WriteOptions};

use super::job::Job;
use crate::failure::{Failure, Outcome};
use crate::{input, interrupt};

pub struct Parts<'a> {
    folder: &'a Path,
    file_bytes: u64,
}

impl<'a> Parts<'a> {
    /// Old files left among the new would be read with them, and are not ours to remove.
    pub fn new(folder: &'a Path, file_bytes: u64, flag: &str) -> Outcome<Self> {
        let parts = Self { folder, file_bytes };
        if folder.exists() && fs::read_dir(folder).map_err(|e| parts.failure(e))?.next().is_some() {
            return Err(parts.failure(format_args!("the folder for {flag} has to be new or empty")));
        }
        if folder
            .canonicalize()
            .is_ok_and(|real| std::env::current_dir().is_ok_and(|own| own == real))
        {
            return Err(parts.failure(format_args!(
                "{flag} replaces its folder, so that cannot be the current one"
            )));
        }
        Ok(parts)
    }

    /// Fills a hidden folder, which takes the output's place once all its files are whole. `look`
    /// sees each file's footer.
    pub fn write(
        &self,
        job: Job,
        options: &WriteOptions,
        mut advance: impl FnMut(u64),
        mut look: impl FnMut(&FileMetaData),
    ) -> Outcome {
        let schema = &job.outline().0.clone();
        // Whatever is wrong with the options is the call's fault, and shows here.
        FileWriter::new(std::io::sink(), schema, options.clone())?;
        // Through a link, the folder that it points to is the one to replace.
        let target = self.folder.canonicalize().or_else(|_| std::path::absolute(self.folder))?;
        let temporary = interrupt::guard(
            || {
                let mut builder = tempfile::Builder::new();
                builder.prefix(".marquetry-").suffix(".tmp");
                #[cfg(unix)]
                if let Ok(existing) = fs::metadata(&target) {
                    builder.permissions(existing.permissions());
                }
                builder.tempdir_in(target.parent().unwrap_or(&target)).map_err(|e| self.failure(e))
            },
            |folder| Some(folder.path()),
        )?;
        if let Ok(existing) = fs::metadata(&target) {
            fs::set_permissions(temporary.path(), existing.permissions())?;
        }
        let partition = RefCell::new(PathBuf::new());
        // Files are numbered through all partitions, since a file's name is part of its AAD prefix.
        let start_file = |index: usize| {
            let folder = temporary.path().join(&*partition.borrow());
            FileWriter::create(
                folder.join(format!("part-{index:06}.parquet")),
                schema,
                options.clone(),
            )
        };
        let fill = || {
            let mut writer = RollingWriter::new(self.file_bytes, start_file);
            let mut has_rows = false;
            for batch in job.into_batches()? {
                let (folder, batch) = batch?;
                if folder != *partition.borrow() {
                    writer.roll()?;
                    enter(temporary.path(), &partition.borrow(), &folder)?;
                    partition.replace(folder);
                }
                writer.write(&batch)?;
                writer.take_finished().iter().for_each(|file| look(file.metadata()));
                advance(batch.len() as u64);
                has_rows |= !batch.is_empty();
            }
            writer.finish()?.iter().for_each(|file| look(file.metadata()));
            // With no file at all, the columns would be lost.
            if has_rows { Ok(()) } else { start_file(0)?.finish().map(drop) }
        };
        fill().map_err(|error| Failure::of_file(error).renaming(temporary.path(), self.folder))?;
        fs::rename(temporary.path(), &target).map_err(|error| self.failure(error))?;
        _ = temporary.keep();
        Ok(())
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::file(format_args!("{}: {cause}", input::shown(self.folder)))
    }
}

/// Makes the folders of the `next` partition that it does not share with the `last`. Partitions come
/// in order, so one that exists means that the file system takes two names for one.
fn enter(root: &Path, last: &Path, next: &Path) -> marquetry::Result<()> {
    let new = Vec::from_iter(next.ancestors().take_while(|folder| !last.starts_with(folder)));
    new.into_iter().rev().try_for_each(|folder| {
        fs::create_dir(root.join(folder)).map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::AlreadyExists => io::Error::other(
                    "this file system does not tell the name from another partition's",
                ),
                _ => error,
            };
            marquetry::Error::from(cause).in_file(folder.display().to_string())
        })
    })
}
