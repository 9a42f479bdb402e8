//! An output that is a folder of files of one size.

use std::fs;
use std::path::Path;

use marquetry::Batch;
use marquetry::metadata::FileMetaData;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, RollingWriter, WriteOptions};

use crate::failure::{Failure, Outcome};
use crate::{input, interrupt};

pub struct Parts<'a> {
    folder: &'a Path,
    file_bytes: u64,
}

impl<'a> Parts<'a> {
    /// Old files left among the new would be read with them, and are not ours to remove.
    pub fn new(folder: &'a Path, file_bytes: u64) -> Outcome<Self> {
        let parts = Self { folder, file_bytes };
        if folder.exists() && fs::read_dir(folder).map_err(|e| parts.failure(e))?.next().is_some() {
            return Err(parts.failure("the folder for --file-size has to be new or empty"));
        }
        if folder
            .canonicalize()
            .is_ok_and(|real| std::env::current_dir().is_ok_and(|own| own == real))
        {
            return Err(
                parts.failure("--file-size replaces its folder, so that cannot be the current one")
            );
        }
        Ok(parts)
    }

    /// Fills a hidden folder, which takes the output's place once all its files are whole.
    pub fn write<B: Iterator<Item = marquetry::Result<Batch>>>(
        &self,
        schema: &Schema,
        options: &WriteOptions,
        batches: impl FnOnce() -> marquetry::Result<B>,
    ) -> Outcome<Vec<FileMetaData>> {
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
        let start_file = |index: usize| {
            let path = temporary.path().join(format!("part-{index:06}.parquet"));
            FileWriter::create(path, schema, options.clone())
        };
        let fill = || {
            let mut writer = RollingWriter::new(self.file_bytes, start_file);
            for batch in batches()? {
                writer.write(&batch?)?;
            }
            match &writer.finish()?[..] {
                // With no file at all, the columns would be lost.
                [] => Ok(vec![start_file(0)?.finish()?]),
                files => Ok(files.iter().map(|file| file.metadata().clone()).collect()),
            }
        };
        let footers = fill()
            .map_err(|error| Failure::of_file(error).renaming(temporary.path(), self.folder))?;
        fs::rename(temporary.path(), &target).map_err(|error| self.failure(error))?;
        _ = temporary.keep();
        Ok(footers)
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::file(format_args!("{}: {cause}", input::shown(self.folder)))
    }
}
