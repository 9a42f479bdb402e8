//! What a reader is given.

use std::fmt;
use std::sync::Arc;

use super::AesKey;
use super::source::{AnySource, KeySource};
use crate::model::schema::ColumnPath;

/// The keys with which files are read, for [`OpenOptions::decryption`](crate::OpenOptions::decryption).
/// One that is given directly comes before the source's.
///
/// ```
/// use marquetry::encryption::{AesKey, Decryption, KeyRequest};
///
/// let payroll = AesKey::new(&[7; 32])?;
/// let decryption = Decryption::default().key_source(move |request: &KeyRequest| match request.metadata() {
///     b"payroll" => Ok(payroll.clone()),
///     _ => Err(request.missing()),
/// });
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Decryption {
    pub(super) footer_key: Option<AesKey>,
    pub(super) column_keys: Vec<(ColumnPath, AesKey)>,
    pub(super) source: Option<AnySource>,
    pub(super) aad_prefix: Option<Vec<u8>>,
    pub(super) allows_plain_files: bool,
}

impl Decryption {
    /// The key of the footer, and of the columns that share it.
    pub fn footer_key(self, key: AesKey) -> Self {
        Self { footer_key: Some(key), ..self }
    }

    /// The key of the leaves at or beneath `path`. A file need not have them.
    pub fn column_key(mut self, path: impl Into<ColumnPath>, key: AesKey) -> Self {
        self.column_keys.push((path.into(), key));
        self
    }

    /// What finds the other keys, in place of any earlier source.
    pub fn key_source(self, source: impl KeySource) -> Self {
        Self { source: Some(AnySource::Blocking(Arc::new(source))), ..self }
    }

    /// As [`Self::key_source`], for files that are opened and read async.
    #[cfg(feature = "async")]
    pub fn async_key_source(self, source: impl super::source::AsyncKeySource) -> Self {
        use futures_util::FutureExt;

        use crate::base::platform::sendable;
        let source = Arc::new(sendable(source));
        let ask = move |request| {
            let source = source.clone();
            sendable(async move { source.key(&request).await }).boxed()
        };
        Self { source: Some(AnySource::Async(Arc::new(ask))), ..self }
    }

    /// The prefix that the file must have been written with, whether or not it stores it. It may
    /// also be followed by a slash and the file's name, as a
    /// [`RollingWriter`](crate::write::RollingWriter) gives its parts. Default: whichever it stores.
    pub fn aad_prefix(self, prefix: impl Into<Vec<u8>>) -> Self {
        Self { aad_prefix: Some(prefix.into()), ..self }
    }

    /// Whether a file that is not encrypted is read, and a plaintext footer whose key is missing.
    /// Whoever can write the file can then choose what is read. Default: both are refused.
    pub fn allow_plain_files(self, allows: bool) -> Self {
        Self { allows_plain_files: allows, ..self }
    }
}

impl fmt::Debug for Decryption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decryption")
            .field("allows_plain_files", &self.allows_plain_files)
            .finish_non_exhaustive()
    }
}
