//! A remote file as a blocking source.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use marquetry::asynchronous::AsyncSource;
use marquetry::read::Source;
use marquetry::types::Bytes;
use marquetry_object_store::v0_14::ObjectSource;
use tokio::runtime::Runtime;

use super::patience::TIMEOUT_VARIABLE;

/// Servers or buckets beyond this many keep no idle connection, which would hold a descriptor.
pub(super) const MOST_KEPT_CONNECTED: usize = 16;

/// One for all URLs, since a runtime holds descriptors.
fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

/// Runs the requests for one URL.
#[derive(Debug)]
pub(super) struct Driver {
    runtime: &'static Runtime,
    /// What to add when the store denies access.
    denial_hint: Option<&'static str>,
    /// The message of the first timeout. Later reads fail with it at once, since a scan or a check
    /// goes on to other columns and would wait for each in turn.
    timeout: Mutex<Option<String>>,
}

impl Driver {
    pub fn new(denial_hint: Option<&'static str>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { runtime: runtime()?, denial_hint, timeout: Mutex::default() }))
    }

    pub fn run<T>(&self, request: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        if let Some(message) = &*self.timeout() {
            return Err(io::Error::new(io::ErrorKind::TimedOut, message.clone()));
        }
        let outcome = self.runtime.block_on(request).map_err(|error| self.explain(&error));
        if let Err(error) = &outcome
            && error.kind() == io::ErrorKind::TimedOut
        {
            self.timeout().get_or_insert_with(|| error.to_string());
        }
        outcome
    }

    fn timeout(&self) -> MutexGuard<'_, Option<String>> {
        self.timeout.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the cause and what to do about it. The caller names the file.
    fn explain(&self, error: &io::Error) -> io::Error {
        // The store's error says no more than its source, but for a path that may hold a query.
        let cause = std::error::Error::source(error).unwrap_or(error);
        let message = match (error.kind(), self.denial_hint) {
            (io::ErrorKind::TimedOut, _) => {
                format!("{cause} ({TIMEOUT_VARIABLE} sets the seconds to wait)")
            }
            (io::ErrorKind::PermissionDenied, Some(hint)) => format!("{cause} ({hint})"),
            _ => cause.to_string(),
        };
        io::Error::new(error.kind(), message)
    }
}

/// An object that is read on whichever thread asks, so that `--threads` bounds IO too.
#[derive(Debug, Clone)]
pub struct Object {
    /// Its URL, without a password or a query.
    pub name: String,
    pub(super) source: ObjectSource,
    pub(super) driver: Arc<Driver>,
}

impl Object {
    /// Lets reads wait for the server again.
    pub fn forget_timeout(&self) {
        *self.driver.timeout() = None;
    }
}

impl Source for Object {
    fn size(&self) -> io::Result<u64> {
        self.driver.run(self.source.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        Source::read_range(self, offset..offset + buffer.len() as u64)?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            Ok(Bytes::new())
        } else {
            self.driver.run(self.source.read_range(range))
        }
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn merge_gap(&self) -> u64 {
        self.source.merge_gap()
    }
}
