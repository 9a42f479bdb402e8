//! The traits through which a reader looks up keys that were not given directly.

use std::sync::Arc;

use super::AesKey;
use crate::base::error::{Error, Result};
#[cfg(feature = "async")]
use crate::base::platform::{MaybeSend, MaybeSync};
use crate::model::schema::ColumnPath;

/// The longest key metadata that an error quotes. Anything longer is not an id, and may contain
/// wrapped keys.
const LONGEST_ID: usize = 64;

/// Identifies the key that a reader needs.
#[derive(Debug, Clone)]
pub struct KeyRequest {
    pub(super) metadata: Vec<u8>,
    pub(super) column: Option<ColumnPath>,
    pub(super) file: Option<Arc<str>>,
}

impl KeyRequest {
    /// Returns the key metadata that the writer stored, which may be empty. The bytes come from the
    /// file and, for the footer key, have not been authenticated yet.
    pub fn metadata(&self) -> &[u8] {
        &self.metadata
    }

    /// Returns the path of the first leaf that needed the key, or `None` for the footer.
    pub fn column(&self) -> Option<&ColumnPath> {
        self.column.as_ref()
    }

    /// Returns the path that the file was opened by, or its [given name](crate::OpenOptions::name).
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Returns the `MissingKey` error for a source that lacks this key. The message quotes the key
    /// metadata if that is a short id.
    pub fn missing(&self) -> Error {
        let owner = if self.column.is_some() { "the column" } else { "the footer" };
        match str::from_utf8(&self.metadata) {
            Ok(id) if (1..=LONGEST_ID).contains(&id.len()) => {
                error!(MissingKey, "{owner} needs the key {id:?}, which was not given")
            }
            _ => error!(MissingKey, "{owner} needs a key that was not given"),
        }
    }
}

/// Looks up keys by their metadata. Closures implement this trait.
///
/// An open file asks once for each key, when a column that needs the key is first accessed, and on
/// the accessing thread. Async methods make the call off the executor.
pub trait KeySource: Send + Sync + 'static {
    /// Returns the key for `request`.
    ///
    /// # Errors
    ///
    /// Return [`KeyRequest::missing`] if the key is unavailable, which leaves the other columns
    /// readable. After an `Io` error, the file asks again when the key is next needed. Any other
    /// error is cached.
    fn key(&self, request: &KeyRequest) -> Result<AesKey>;
}

impl<F: Fn(&KeyRequest) -> Result<AesKey> + Send + Sync + 'static> KeySource for F {
    fn key(&self, request: &KeyRequest) -> Result<AesKey> {
        self(request)
    }
}

/// A [`KeySource`] that does not block.
///
/// Async methods request the keys of all the columns to be read concurrently. A blocking call can
/// use only the keys that have been [loaded](crate::ParquetFile::load_keys). In WebAssembly, the
/// source need not be `Send` or `Sync`.
#[cfg(feature = "async")]
pub trait AsyncKeySource: MaybeSend + MaybeSync + 'static {
    /// The async form of [`KeySource::key`].
    fn key(&self, request: &KeyRequest) -> impl Future<Output = Result<AesKey>> + MaybeSend;
}

/// A type-erased key source, blocking or async.
#[derive(Clone)]
pub(super) enum AnySource {
    Blocking(Arc<dyn KeySource>),
    #[cfg(feature = "async")]
    Async(Arc<dyn Fn(KeyRequest) -> KeyFuture + Send + Sync>),
}

#[cfg(feature = "async")]
type KeyFuture = futures_util::future::BoxFuture<'static, Result<AesKey>>;
