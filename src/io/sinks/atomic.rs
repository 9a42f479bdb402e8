use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::platform::process_id;

/// The sink of [`FileWriter::create`](crate::write::FileWriter::create): a temporary file that takes its
/// path's place only once it is whole and synced, and is removed otherwise.
#[derive(Debug)]
pub struct AtomicFile {
    /// Closed once it is done, since a rolling writer keeps the sinks of all its files.
    file: Option<BufWriter<File>>,
    /// `None` once it is done, and for a device or a pipe, which is written directly.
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
        // Through a link, the file that it points to is the one to replace.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        loop {
            let temporary = target.with_file_name(format!(
                ".marquetry-{}-{}.tmp",
                process_id(),
                COUNT.fetch_add(1, Relaxed)
            ));
            let file = match File::create_new(&temporary) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let mut created = Self {
                file: Some(BufWriter::with_capacity(64 << 10, file)),
                rename: Some(Rename { temporary, target }),
            };
            if let Some(existing) = existing {
                created.file()?.get_ref().set_permissions(existing.permissions())?;
            }
            return Ok(created);
        }
    }

    /// Where the bytes are meanwhile, for a signal handler to remove. A device or a pipe has no such
    /// place.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|rename| rename.temporary.as_path())
    }

    fn file(&mut self) -> io::Result<&mut BufWriter<File>> {
        self.file.as_mut().ok_or_else(|| io::Error::other("the file has been finished"))
    }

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
