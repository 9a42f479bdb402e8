//! Removing an unfinished output when the user or the system stops the process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::failure::Outcome;

static TEMPORARY: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Calls `create`, and sees to it that a signal to stop removes the temporary file or folder that it
/// makes, which `path_of` tells.
pub fn guard<T>(
    create: impl FnOnce() -> Outcome<T>,
    path_of: impl FnOnce(&mut T) -> Option<&Path>,
) -> Outcome<T> {
    // Held throughout, so that a signal cannot come between making the file and noting it.
    let mut temporary = TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    listen()?;
    let mut created = create()?;
    *temporary = path_of(&mut created).map(Path::to_owned);
    Ok(created)
}

/// Returns at once, unless a signal is ending the process. What that removes makes the job fail, and
/// the process must not end by that failure before it is all gone.
pub fn wait_for_any() {
    drop(TEMPORARY.lock());
}

/// A folder is renamed first, so that the job can neither add to it nor publish a part of it.
#[cfg(unix)]
fn remove(path: &Path) {
    let doomed = path.with_extension("removed");
    if std::fs::remove_file(path).is_err() && std::fs::rename(path, &doomed).is_ok() {
        // A file that was being made at that moment can fail the first try.
        _ = std::fs::remove_dir_all(&doomed).or_else(|_| std::fs::remove_dir_all(&doomed));
    }
}

#[cfg(unix)]
fn listen() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // `nohup` and a script's `&` ignore a signal so that the job outlives it. A handler would undo
    // that, which is worse than a file left behind.
    let Some(ignored) = ignored_signals() else { return Ok(()) };
    let heeded =
        [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored & (1 << (signal - 1)) == 0);
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            // It stays locked until the process has ended.
            let temporary = TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(path) = &*temporary {
                remove(path);
            }
            // A shell has to see that the signal ended the process, or a script would go on.
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// A mask whose lowest bit is signal 1, if the system tells.
#[cfg(unix)]
fn ignored_signals() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}
