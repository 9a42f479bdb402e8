use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use marquetry::ParquetFile;
use marquetry::asynchronous::AsyncSource;
use marquetry::types::Bytes;

use super::object_store::path::Path;
use super::object_store::{Error, GetOptions, GetRange, ObjectMeta, ObjectStore};

/// As much as the library's first guess at a footer.
const TAIL: u64 = 512 << 10;

/// One object as an [`AsyncSource`]. Reads are pinned to the first version that is seen, so an
/// object that is replaced meanwhile gives an error and never a mix.
#[derive(Debug, Clone)]
pub struct ObjectSource {
    store: Arc<dyn ObjectStore>,
    path: Path,
    size: Option<u64>,
    pinned: Arc<OnceLock<ObjectMeta>>,
    /// The end of the object, if that was fetched to learn its size.
    tail: Arc<OnceLock<Bytes>>,
}

fn replaced() -> io::Error {
    io::Error::other("the object was replaced while it was being read")
}

impl ObjectSource {
    /// An object of unknown size. The request that finds the size also fetches the footer.
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self { store, path, size: None, pinned: Arc::default(), tail: Arc::default() }
    }

    /// An object as a listing described it, pinned to that version.
    pub fn from_meta(store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Self {
        Self {
            size: Some(meta.size),
            pinned: Arc::new(meta.clone().into()),
            ..Self::new(store, meta.location)
        }
    }

    /// Says how large the object is.
    #[must_use]
    pub fn with_size(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Fetches the footer within the default limits, and names the object in every error.
    pub async fn open(self) -> marquetry::Result<ParquetFile> {
        let name = self.path.to_string();
        let file = ParquetFile::open_async(self, Default::default()).await;
        file.map(|file| file.named(&name)).map_err(|error| error.in_file(&name))
    }

    async fn get(&self, range: Option<GetRange>) -> Result<(Bytes, u64), Error> {
        // A weak tag never matches, so those are left to the comparison below.
        let if_match = self
            .pinned
            .get()
            .and_then(|meta| meta.e_tag.clone())
            .filter(|tag| !tag.starts_with("W/"));
        let head = range.is_none();
        let response = self
            .store
            .get_opts(&self.path, GetOptions { range, if_match, head, ..GetOptions::default() })
            .await?;
        let (meta, pinned) = (&response.meta, self.pinned.get_or_init(|| response.meta.clone()));
        let is_same = match (&meta.e_tag, &pinned.e_tag) {
            (Some(tag), Some(pinned)) => tag.trim_matches('"') == pinned.trim_matches('"'),
            _ => meta.last_modified.timestamp() == pinned.last_modified.timestamp(),
        };
        if !is_same || meta.size != self.size.unwrap_or(pinned.size) {
            return Err(Error::Precondition {
                path: self.path.to_string(),
                source: Box::new(replaced()),
            });
        }
        Ok((if head { Bytes::new() } else { response.bytes().await? }, pinned.size))
    }
}

fn to_io(error: Error) -> io::Error {
    if matches!(error, Error::Precondition { .. }) { replaced() } else { error.into() }
}

impl AsyncSource for ObjectSource {
    async fn size(&self) -> io::Result<u64> {
        if let Some(size) = self.size.or(self.pinned.get().map(|meta| meta.size)) {
            return Ok(size);
        }
        match self.get(Some(GetRange::Suffix(TAIL))).await {
            Ok((tail, size)) => {
                _ = (tail.len() as u64 == size.min(TAIL)).then(|| self.tail.set(tail));
                Ok(size)
            }
            // Some stores take no suffix, and none does for an empty object.
            Err(Error::NotSupported { .. } | Error::Generic { .. }) => {
                Ok(self.get(None).await.map_err(to_io)?.1)
            }
            Err(error) => Err(to_io(error)),
        }
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        if let Some((tail, meta)) = self.tail.get().zip(self.pinned.get())
            && let Some(start) = range.start.checked_sub(meta.size - tail.len() as u64)
            && range.start <= range.end
            && range.end <= meta.size
        {
            return Ok(tail.slice(start as usize..(start + range.end - range.start) as usize));
        }
        Ok(self.get(Some(range.into())).await.map_err(to_io)?.0)
    }
}
