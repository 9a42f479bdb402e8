//! Where keys come from, when the caller does not hold them all.

use std::sync::Arc;

use super::AesKey;
use crate::base::error::{Error, Result};
#[cfg(feature = "async")]
use crate::base::platform::{MaybeSend, MaybeSync};
use crate::model::schema::ColumnPath;

/// Longer key metadata is no id, and may hold wrapped keys.
const LONGEST_ID: usize = 64;

/// Which key is wanted.
#[derive(Debug, Clone)]
pub struct KeyRequest {
    pub(super) metadata: Vec<u8>,
    pub(super) column: Option<ColumnPath>,
    pub(super) file: Option<Arc<str>>,
}

impl KeyRequest {
    /// What the writer stored with the key, which may be nothing. It comes from the file, and for
    /// the footer's key, nothing has vouched for it yet.
    pub fn metadata(&self) -> &[u8] {
        &self.metadata
    }

    /// The first leaf that needed the key, or `None` for the footer.
    pub fn column(&self) -> Option<&ColumnPath> {
        self.column.as_ref()
    }

    /// The path that the file was opened by, or the [name](crate::OpenOptions::name) given for it.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The answer of a source that lacks the key: a `MissingKey` error, which quotes a short id.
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

/// Finds keys by their metadata. A closure is one.
///
/// An open file asks once for each key, when a column that needs it is first looked at, and on the
/// thread that looks. The async methods ask off the executor.
pub trait KeySource: Send + Sync + 'static {
    /// The key for `request`.
    ///
    /// # Errors
    ///
    /// [`KeyRequest::missing`] if the key is not to be had, which leaves the other columns readable.
    /// After an `Io` error the file asks again when it next needs the key. It remembers any other.
    fn key(&self, request: &KeyRequest) -> Result<AesKey>;
}

impl<F: Fn(&KeyRequest) -> Result<AesKey> + Send + Sync + 'static> KeySource for F {
    fn key(&self, request: &KeyRequest) -> Result<AesKey> {
        self(request)
    }
}

/// A [`KeySource`] that does not block. The async methods ask it for the keys of the columns that
/// they read, all at once. A blocking call can use only the keys that have been
/// [loaded](crate::ParquetFile::load_keys). In WebAssembly, it need not be `Send` or `Sync`.
#[cfg(feature = "async")]
pub trait AsyncKeySource: MaybeSend + MaybeSync + 'static {
    /// As [`KeySource::key`].
    fn key(&self, request: &KeyRequest) -> impl Future<Output = Result<AesKey>> + MaybeSend;
}

/// Either kind of source, without its type.
#[derive(Clone)]
pub(super) enum AnySource {
    Blocking(Arc<dyn KeySource>),
    #[cfg(feature = "async")]
    Async(Arc<dyn Fn(KeyRequest) -> KeyFuture + Send + Sync>),
}

#[cfg(feature = "async")]
type KeyFuture = futures_util::future::BoxFuture<'static, Result<AesKey>>;
