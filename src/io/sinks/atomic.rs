//! Writes a file atomically, by renaming a temporary file, so that readers never see a partial
//! file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::platform::process_id;

/// The sink of [`FileWriter::create`](crate::write::FileWriter::create): a temporary file that is
/// renamed to the target path once complete and synced. If the sink is dropped before that, the
/// temporary file is removed.
#[derive(Debug)]
pub struct AtomicFile {
    /// Closed on commit to free the descriptor, since a rolling writer keeps the sinks of all its
    /// files.
    file: Option<BufWriter<File>>,
    /// `None` after the commit, and for a device or a pipe, which is written directly.
    rename: Option<Rename>,
}

#[derive(Debug)]
struct Rename {
    temporary: PathBuf,
    target: PathBuf,
}

impl AtomicFile {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self { file: Some(BufWriter::new(File::create(path)?)), rename: None });
        }
        // If `path` is a symbolic link, replace the file that the link points to.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        loop {
            let temporary = target.with_file_name(format!(
                ".marquetry-{}-{}.tmp",
                process_id(),
                COUNT.fetch_add(1, Relaxed)
            ));
            let file = match create_new(&temporary, existing.is_some()) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let mut created = Self {
                file: Some(BufWriter::with_capacity(64 << 10, file)),
                rename: Some(Rename { temporary, target }),
            };
            if let Some(existing) = existing {
                copy_access(&existing, created.file()?.get_ref())?;
            }
            return Ok(created);
        }
    }

    /// Returns the path of the temporary file, for a signal handler to remove. Returns `None` once
    /// the file is finished, and for a device or a pipe.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|rename| rename.temporary.as_path())
    }

    fn file(&mut self) -> io::Result<&mut BufWriter<File>> {
        self.file.as_mut().ok_or_else(|| io::Error::other("the file has been finished"))
    }

    /// Flushes and syncs the temporary file, and renames it to the target path.
    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.flush()?;
        let Some(Rename { temporary, target }) = &self.rename else { return Ok(()) };
        if let Some(file) = self.file.take() {
            file.get_ref().sync_all()?;
        }
        fs::rename(temporary, target)?;
        // Not every system can sync a folder, and the file is in place either way.
        _ = target.parent().map(|folder| File::open(folder)?.sync_all());
        self.rename = None;
        Ok(())
    }
}

/// Creates a file, which only its owner can open if `is_private`. The mode is set at creation
/// because narrowing it later would not revoke a descriptor that was opened in between.
#[cfg_attr(not(unix), expect(unused_variables))]
fn create_new(path: &Path, is_private: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    if is_private {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.write(true).create_new(true).open(path)
}

/// Gives `file` the permissions of the `replaced` file and, where possible, its owner and group.
fn copy_access(replaced: &fs::Metadata, file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        // Only root can change a file's owner, so a failure is ignored.
        _ = fchown(file, Some(replaced.uid()), None);
        if fchown(file, None, Some(replaced.gid())).is_err() {
            // The file has a different group, which must not get the old group's permissions.
            return file.set_permissions(fs::Permissions::from_mode(replaced.mode() & !0o070));
        }
    }
    file.set_permissions(replaced.permissions())
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if let Some(Rename { temporary, .. }) = &self.rename {
            _ = fs::remove_file(temporary);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::MetadataExt;

    #[test]
    fn a_replacement_is_private_from_its_first_moment() {
        let folder = tempfile::tempdir().unwrap();
        let file = super::create_new(&folder.path().join("file"), true).unwrap();
        assert_eq!(file.metadata().unwrap().mode() & 0o077, 0);
    }
}
