//! The reader's decryption settings.

use std::fmt;
use std::sync::Arc;

use super::AesKey;
use super::source::{AnySource, KeySource};
use crate::model::schema::ColumnPath;

/// The keys for reading encrypted files. Pass this to
/// [`OpenOptions::decryption`](crate::OpenOptions::decryption). A key that is given directly takes
/// precedence over the key source.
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
    /// Sets the key for the footer, and for the columns that are encrypted with the footer key.
    pub fn footer_key(self, key: AesKey) -> Self {
        Self { footer_key: Some(key), ..self }
    }

    /// Sets the key for the leaves at or beneath `path`. A path that a file lacks is ignored.
    pub fn column_key(mut self, path: impl Into<ColumnPath>, key: AesKey) -> Self {
        self.column_keys.push((path.into(), key));
        self
    }

    /// Sets the source of all keys that are not given directly, replacing any earlier source.
    pub fn key_source(self, source: impl KeySource) -> Self {
        Self { source: Some(AnySource::Blocking(Arc::new(source))), ..self }
    }

    /// Like [`Self::key_source`], for files that are opened and read asynchronously.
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

    /// Sets the AAD prefix that the file must have been written with, whether or not the file
    /// stores the prefix. Also accepts `prefix` followed by a slash and the file's name, which is
    /// what a [`RollingWriter`](crate::write::RollingWriter) uses. Default: any prefix that the
    /// file stores.
    pub fn aad_prefix(self, prefix: impl Into<Vec<u8>>) -> Self {
        Self { aad_prefix: Some(prefix.into()), ..self }
    }

    /// Sets whether to accept an unencrypted file, or a plaintext footer whose key is missing.
    /// Anyone who can write the file can then control what is read. Default: `false`.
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
